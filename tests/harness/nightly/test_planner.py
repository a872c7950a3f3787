"""Nights on a budget, through the command line, with the requests counted at a scripted server."""

import shutil
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.run import Verdict
from skilltrial.harness.store import Store
from skilltrial.harness.store.nightly import CellNight, save_night


class Nights:
    """A skill whose trials take one request each, and a model that gives its `moves` and then the right answer."""

    def __init__(self, cli, scripted_server):
        self.cli, self.moves, self.version, self.requests = cli, [], "v1", 0
        Path("skills/echo/evals").mkdir(parents=True)
        Path("skills/echo/SKILL.md").write_text("---\nname: echo\ndescription: Says yes.\n---\nSay yes.\n")
        Path("skills/echo/evals/trials.yaml").write_text("cases: [{name: a, prompt: Agree., expect: [equals: right]}]")
        model = f"{{base_url: '{scripted_server({'m': self._reply}).url}', retry_deadline: 0}}"
        Path("skilltrial.yaml").write_text(f"trials: 12\nmodels: {{compat/m: {model}}}")

    def _reply(self, request):
        is_trial = request.turns[-1].text == "Agree."
        self.requests += is_trial
        move = self.moves.pop(0) if is_trial and self.moves else "right"
        reply = {"model": self.version, "choices": [{"message": {"content": move}, "finish_reason": "stop"}]}
        return move if isinstance(move, Raw) else Raw(200, reply)

    def steady_week(self):
        draft = draft_matrix([], {}, "nightly")
        with Store(Path("runs"), create=True) as store:
            for _ in range(7):
                run = store.start_run(draft.plan(), [])
                save_night(store, run, [(cell.axes, self._perfect(run, cell)) for cell in draft.cells])
                run.verdict = Verdict(status="pass", headline="")
                store.save_run(run)

    def _perfect(self, run, cell):
        version = run.plan.versions[cell.snapshot]
        return CellNight(run.id, 12, 12, 1, True, version.skill_digest[:12], version.suite_digest[:12], self.version)

    def __call__(self, more="", *moves, line="nightly"):
        """Runs a night, and returns how many requests its trials made."""
        self.moves, self.requests = list(moves), 0
        self.last = self.cli(f"{line} --direct --json {more}")
        return self.requests


@pytest.fixture
def nights(cli, scripted_server):
    return Nights(cli, scripted_server)


def test_a_steady_cell_gets_a_few_trials_and_lacks_none(cli, nights):
    nights.steady_week()
    assert nights() == 3
    report = nights.last.json
    assert report["headline"].endswith(
        "Cells: 1 steady. 3 of 3 measured trials passed. Steady cells stopped early, which saved 9 trials."
    )
    assert [(cell["not_run"], cell["spared"]) for cell in report["cells"]] == [(0, 9)]
    assert nights(line=f"run --resume {report['run']}") == 0
    assert cli("regrade --threshold 0.9 --json").json["verdict"] == "pass"


def test_failures_bring_more_trials_and_a_break_is_caught_that_night(nights):
    nights.steady_week()
    assert nights("", "wrong") == 10
    assert (nights("", *["wrong"] * 12), nights.last.code) == (12, 1)
    assert (nights(), nights.last.code) == (12, 1)


def test_a_changed_skill_runs_in_full_until_it_has_been_steady_for_three_nights(nights, edit):
    nights.steady_week()
    edit("skills/echo/SKILL.md", "Say yes.", "Agree.")
    assert [nights() for _ in range(4)] == [12, 12, 12, 3]


def test_a_new_model_version_is_noticed_the_same_night(nights):
    nights.steady_week()
    nights.version = "v2"
    assert nights() == 12


def test_a_cell_with_an_error_runs_in_full_and_can_be_resumed(nights):
    nights.steady_week()
    assert (nights("", Raw(400, "no")), nights.last.code) == (12, 3)
    assert (nights(line=f"run --resume {nights.last.json['run']}"), nights.last.code) == (1, 0)
    assert [(cell["passed"], cell["spared"]) for cell in nights.last.json["cells"]] == [(12, 0)]


def test_a_missed_threshold_is_found_and_cleared_by_whole_nights(nights):
    nights.steady_week()
    seen = [(nights("--threshold 0.8", *["wrong"] * failures), nights.last.code) for failures in (0, 3, 0)]
    assert seen == [(9, 0), (12, 1), (12, 0)]


def test_a_cap_rotates_through_short_nights_and_finishes_a_bad_one_first(nights):
    shutil.copytree("skills/echo", "skills/more")
    nights.steady_week()

    def ran(cap, *moves):
        nights(f"--max-trials {cap}", *moves)
        return [cell["passed"] + cell["failed"] for cell in nights.last.json["cells"]]

    assert [ran(3), ran(3), ran(12, *["wrong"] * 12)] == [[3, 0], [0, 3], [12, 0]]


def test_a_night_that_a_cap_cut_short_is_resumed_to_what_its_failures_call_for(nights):
    nights.steady_week()
    nights("--max-trials 7", "wrong")
    assert "3 did not run" in nights.last.json["headline"]
    assert nights(line=f"run --resume {nights.last.json['run']}") == 3


def test_the_arm_without_the_skill_keeps_pace_and_lift_uses_the_first_trials_alone(nights):
    nights.steady_week()
    assert nights("--lift") == 6
    nights("--lift", *["wrong"] * 24)
    assert [cell["failed"] for cell in nights.last.json["cells"]] == [12, 12]
    assert [lift["pairs"] for lift in nights.last.json["lifts"]] == [3]


def test_a_dry_run_counts_the_trials_that_steady_cells_are_spared(cli, nights):
    assert "12 trials. " in cli("nightly --dry-run").out
    nights.steady_week()
    assert "About 6 trials if steady cells stay steady, and at most 24." in cli("nightly --dry-run --lift").out


def test_the_trend_counts_spared_trials_at_the_usual_rate(cli, nights, page_data):
    nights.steady_week()
    nights("", "wrong")
    [[trend]] = page_data(cli("report --format html").out)["trend"]
    assert trend["series"][0]["points"][-1] == [9, 10, round(100 * 11 / 12)]
    assert "90%" not in cli("report").out
