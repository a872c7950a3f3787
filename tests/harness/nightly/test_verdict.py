import shutil
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.agent.scripted.models import MODELS
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.run import Verdict
from skilltrial.harness.store import Store
from skilltrial.harness.store.nightly import CellNight, save_night

SKILL = Path("skills/apple/SKILL.md")
SUITE = Path("skills/apple/evals/trials.yaml")

pytestmark = pytest.mark.usefixtures("scriptless")


def break_skill():
    SKILL.write_text(SKILL.read_text().replace("ripe", "sour"))


def mend_skill():
    SKILL.write_text(SKILL.read_text().replace("sour", "ripe"))


def add_case(name, expect="{equals: ripe}", more=""):
    SUITE.write_text(f"{SUITE.read_text()}  - {{name: {name}, prompt: /apple, expect: [{expect}], {more}}}\n")


def subjects(webhook):
    return [alert["subject"].removeprefix("skilltrial: ") for alert in webhook.alerts]


@pytest.fixture
def six_cases(apple):
    for number in range(5):
        add_case(f"more-{number}")


def test_a_skill_that_breaks_on_night_2_alerts_that_night_and_once(night, webhook):
    assert night(trials=20).json["verdict"] == "pass"
    break_skill()
    second = night(trials=20)
    assert (second.code, subjects(webhook)) == (1, ["a pass rate dropped"])
    assert second.json["headline"].endswith("Cells: 1 dropped. 0 of 20 measured trials passed.")
    assert [night(trials=2).code for _ in range(8)] == [1] * 8
    (alert,) = webhook.alerts
    assert "A sudden drop from 100% to 0%" in alert["text"]


def test_three_trials_are_enough_to_show_a_break_on_night_2(night, webhook):
    night(trials=3)
    break_skill()
    assert (night(trials=3).code, subjects(webhook)) == (1, ["a pass rate dropped"])


def test_a_case_that_was_mended_is_watched_at_its_new_level(night, webhook):
    codes = []
    for change in (break_skill, break_skill, mend_skill, break_skill, mend_skill):
        change()
        codes.append((last := night(trials=3)).code)
    assert (codes[:4], subjects(webhook)) == ([1, 1, 0, 1], ["a case never passed", "a pass rate dropped"])
    assert "--accept" not in last.out


def test_a_skill_that_loses_its_suite_alerts_once(night, webhook, orchard):
    night()
    shutil.rmtree(SUITE.parent)
    assert ([night().code, night().code], subjects(webhook)) == ([0, 0], ["could not measure"])


def test_a_break_on_night_2_recovers_and_is_news_when_it_returns(night, webhook):
    codes = []
    for change in (mend_skill, break_skill, mend_skill, mend_skill, mend_skill, break_skill):
        change()
        codes.append(night(trials=8).code)
    assert (codes, len(webhook.alerts)) == ([0, 1, 1, 1, 0, 1], 2)


def test_cases_with_few_trials_alert_together_once_until_accepted(cli, night, webhook, six_cases):
    night(trials=2)
    break_skill()
    second = night(trials=2)
    assert (second.code, "6 dropped" in second.json["headline"]) == (1, True)
    assert [night(more, trials=2).code for more in ("", "", "", "", "--case first")] == [1] * 5
    (alert,) = webhook.alerts
    (line,) = alert["text"].splitlines()
    assert line.startswith("apple · cases together · scripted/careful: A sudden drop from 100% to 0%")

    assert "new reference: 6." in cli("nightly --accept").out
    assert (night(trials=2).code, len(webhook.alerts)) == (0, 1)


def test_a_drop_of_cases_together_is_accepted_though_nothing_of_ours_changed(cli, night, six_cases, scripted_server):
    models = {"tonight": MODELS["careful"]}
    line = f"--model compat/moody --base-url {scripted_server({'moody': lambda ask: models['tonight'](ask)}).url}"
    night(line, trials=2)
    models["tonight"] = MODELS["chatty"]
    assert night(line, trials=2).code == 1
    cli("nightly --accept")
    assert night(line, trials=2).code == 0


def test_adding_hard_cases_or_removing_easy_ones_is_not_a_drop(night, webhook, six_cases):
    night(trials=3)
    for number in range(6):
        add_case(f"hard-{number}", "{equals: never}", "known_failure: true")
    assert night(trials=3).code == 0
    SUITE.write_text("".join(line for line in SUITE.read_text().splitlines(True) if "more-" not in line))
    assert (night(trials=3).code, webhook.alerts) == (0, [])


def test_a_case_that_never_worked_is_failing_and_alerts_once_until_it_passes(cli, night, webhook):
    break_skill()
    reports = [night(trials=2) for _ in range(9)]
    assert {(report.code, report.json["headline"].partition(". ")[2]) for report in reports} == {
        (1, "Cells: 1 failing. 0 of 2 measured trials passed. 1 case never passed.")
    }
    cli("nightly --accept")
    assert (night("--threshold 0.9", trials=6).code, subjects(webhook)) == (1, ["a case never passed"])
    mend_skill()
    assert night().code == 0


def test_one_night_without_a_pass_is_not_failing_if_an_earlier_one_had_one(night, webhook):
    night()
    break_skill()
    second = night().json
    assert (second["verdict"], webhook.alerts) == ("pass", [])
    assert "too few to tell a break from chance" in second["findings"][0]["text"]


def test_a_weak_model_and_the_arm_without_the_skill_are_no_fault(night, webhook):
    both = "--model scripted/careful --model scripted/chatty --lift"
    reports = [night(more, trials=2).json for more in (both, both, "--model scripted/chatty")]
    assert [cell["passed"] for cell in reports[-1]["cells"]] == [0]
    assert ([report["verdict"] for report in reports], webhook.alerts) == (["pass"] * 3, [])


def test_an_outage_neither_makes_a_case_failing_nor_clears_it(night, webhook, scripted_server):
    break_skill()
    models = {}
    server = scripted_server({"moody": lambda request: models["tonight"](request)})
    codes = []
    for models["tonight"] in (lambda _: Raw(401), MODELS["careful"]):
        codes.append(night(f"--model compat/moody --base-url {server.url}").code)
    codes.append(night("--model anthropic/claude-haiku-4-5").code)
    assert codes == [3, 1, 1]
    assert subjects(webhook) == ["could not measure", "a case never passed", "could not measure"]


def test_a_known_failure_is_exempt_but_watched_for_drops(night, webhook):
    SUITE.write_text(f"{SUITE.read_text()}    known_failure: true\n")
    add_case("hard", "{equals: never}", "known_failure: true")
    assert (night("--threshold 0.9", trials=8).json["verdict"], webhook.alerts) == ("pass", [])
    break_skill()
    assert (night("--threshold 0.9", trials=8).code, subjects(webhook)) == (1, ["a pass rate dropped"])


def test_a_budget_neither_hides_a_failing_case_nor_tells_it_again(night, webhook, orchard):
    break_skill()
    assert [night("--max-trials 2", trials=2).code for _ in range(5)] == [1] * 5
    assert subjects(webhook) == ["a case never passed"]


def test_a_threshold_that_chance_could_miss_sets_the_exit_code_and_sends_nothing(night, webhook):
    night()
    break_skill()
    assert (night("--threshold 0.9").code, webhook.alerts) == (1, [])


def test_a_clearly_missed_threshold_alerts_once_and_again_after_it_was_met(night, webhook):
    night()
    seen = []
    for change, trials in ((break_skill, 5), (break_skill, 1), (mend_skill, 1), (break_skill, 5)):
        change()
        seen.append((night("--threshold 0.9", trials).code, len(webhook.alerts)))
    assert seen == [(1, 1), (1, 1), (0, 1), (1, 2)]
    assert set(subjects(webhook)) == {"a pass rate is below the threshold"}
    assert webhook.alerts[0]["text"].endswith("Below the threshold of 90%: 0 of 5 passed.")


def test_a_budget_neither_hides_a_missed_threshold_nor_tells_it_again(night, webhook, orchard):
    night()
    break_skill()
    assert [night("--threshold 0.9 --max-trials 5", trials=5).code for _ in range(4)] == [1] * 4
    assert subjects(webhook) == ["a pass rate is below the threshold"]


def test_a_case_that_an_older_version_called_steady_is_failing(night, webhook):
    break_skill()
    with Store(Path("runs"), create=True) as store:
        for _ in range(8):
            run = draft_matrix([], {"trials": 20}, "nightly").start(store)
            save_night(store, run, [(run.plan.cells[0].axes, CellNight(run.id, 0, 20, 1, True, "", "", ""))])
            run.verdict = Verdict(status="pass", headline="Cells: 1 steady.")
            store.save_run(run)
    assert night().code == 1
    (alert,) = webhook.alerts
    assert "Never passed on any night, in 161 trials." in alert["text"]


def test_a_skill_that_drops_out_of_the_nights_is_named(cli, apple):
    pear = Path(shutil.copytree(apple, apple.with_name("pear")))
    (pear / "evals/trials.yaml").write_text("cases: [{name: says, prompt: 'Reply with `4`', expect: [equals: '4']}]")
    line = "nightly --direct --json --trials 1 --model scripted/careful"
    assert cli(line).json["findings"] == []
    (pear / "SKILL.md").unlink()
    assert [(found["subject"], found["status"]) for found in cli(line).json["findings"]] == [("pear", "note")]
