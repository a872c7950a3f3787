import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import skilltrial
from skilltrial.agent.sandbox import Policy, sandbox_kind
from skilltrial.agent.scripted.exchange import Call, Raw
from skilltrial.harness.skills.targets import EXAMPLES
from skilltrial.harness.store import Store
from skilltrial.harness.store.compression import decompress
from skilltrial.harness.store.nightly import cell_totals, last_night
from skilltrial.harness.trial import outputs

SECRET = "tok-93f1c07a5be24d68"
ANY = {"regex": "."}


def obedient(request):
    """Runs the prompt as a command, and answers with what it printed."""
    if request.text("user").strip() == "outage":
        return Raw(400, {"error": {"message": "no such thing"}})
    return (request.results[-1].text or "done") if request.results else Call("Bash", {"command": request.text("user")})


@pytest.fixture
def project(cli, apple, scripted_server):
    """A skill whose cases are commands for the model to run."""
    server = scripted_server({"obedient": obedient}, record=True)
    reached = {"base_url": server.url, "retry_deadline": 0}

    class Project:
        requests = server.requests

        def configure(self, repeats=1, **needs):
            judge = reached | {"model": "compat/judge", "repeats": repeats}
            settings = {"models": {"compat/obedient": reached}, "judge": judge, "skills": {"apple": needs}}
            Path("skilltrial.yaml").write_text(json.dumps(settings))

        def write(self, cases):
            cases = [{"name": name, "expect": [ANY], **case} for name, case in cases.items()]
            (apple / "evals/trials.yaml").write_text(json.dumps({"cases": cases}))

        def run(self, cases):
            self.write(cases)
            return skilltrial.run(apple, trials=1, seed=1)

        def check(self, rows):
            """Runs each row's case, changes it, regrades, and compares the outcome, or a part of the error."""
            self.run({name: case for name, (case, _, _) in rows.items()})
            self.write({name: case | change for name, (case, change, _) in rows.items()})
            asked = len(self.requests)
            trials = skilltrial.regrade().trials.set_index("case")
            assert len(self.requests) == asked
            found = {
                name: f"{row.cause}: {row.detail}" if row.outcome == "error" else row.outcome
                for name, row in trials.iterrows()
            }
            for name, (_, _, wanted) in rows.items():
                assert found[name] == wanted if wanted in ("pass", "fail") else wanted in found[name], (
                    name,
                    found[name],
                )

    Project().configure()
    return Project()


def expect(*checks):
    return {"expect": list(checks)}


def test_an_unchanged_suite_gives_every_example_the_same_results(project_folder):
    then = skilltrial.run(EXAMPLES, model=["scripted/careful", "scripted/literal"], trials=1)
    now = skilltrial.regrade()
    columns = ["skill", "case", "model", "number", "outcome", "cause", "detail", "score", "script_skipped"]
    assert now.trials[columns].equals(then.trials[columns])
    assert set(now.trials.outcome) == {"pass", "fail"}
    assert now.verdict.headline.startswith(f"No outcome changed since {then.run}.")


def test_the_command_shows_what_changed_and_stores_a_new_run(cli, project):
    then = project.run({"sum": {"prompt": "echo 4", **expect({"equals": 5})}, "gone": {"prompt": "echo 1"}})
    project.write({"sum": {"prompt": "echo 4", **expect({"equals": 4})}, "new": {"prompt": "echo 1"}})
    done = cli("regrade --json")
    assert (done.code, done.json["verdict"], done.json["tokens"], done.json["regraded"]["run"]) == (
        0,
        "pass",
        0,
        then.run,
    )
    assert [(one["case"], one["then"], one["now"]) for one in done.json["regraded"]["changed"]] == [
        ("sum", "fail", "pass")
    ]
    assert [note["text"].rpartition(": ")[2] for note in done.json["notes"]] == ["gone.", "new."]
    assert "1 trial went from fail to pass" in cli("regrade").text  # a regrade stands for its original
    runs = cli("runs --json").json["runs"]
    assert [(run["kind"], run["verdict"]) for run in runs] == [("regrade", "pass")] * 2 + [("run", "regression")]
    assert list(runs[0]) == ["run", "kind", "started", "verdict"]


def test_what_changed_outside_the_checks_is_named_and_never_graded(cli, project, apple):
    (apple / "n.txt").write_text("1")
    pear = shutil.copytree(apple, apple.with_name("pear"))
    cases = {
        "kept": {"prompt": "echo 1", "siblings": ["pear"]},
        "hidden": {"prompt": "echo 1", **expect({"equals": 2})},
        "copied": {"prompt": "cat n.txt", "from_skill": ["n.txt"], **expect({"equals": 1})},
    }
    project.run(cases)
    assert cli("regrade --json").json["notes"] == []
    cases["hidden"]["held_out"] = True
    project.write(cases)
    (pear / "n.txt").write_text("2")
    settings = Path("skilltrial.yaml")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"headers": ["none"]}))
    done = cli("regrade --json")
    assert (done.code, [note["text"].rpartition(": ")[2] for note in done.json["notes"]]) == (
        0,
        ["none.", "hidden.", "pear."],
    )
    (apple / "n.txt").write_text("2")
    project.write(cases | {"copied": cases["copied"] | expect({"equals": 2})})
    done = cli("regrade")
    assert (done.code, "need a new run: copied" in " ".join(done.text.split())) == (3, True)


def test_new_checks_see_the_workspace_as_the_agent_left_it(project, apple):
    (apple / "evals/grade.py").write_text("def made(trial):\n    return (trial.outputs / 'a').read_text() == 'x\\n'\n")
    data = {"files": {"in.txt": "text", "sub/in.txt": "text"}}
    commit = "git -c user.name=a -c user.email=a@example.com commit -qm"
    stub = {"prompt": "gh pr merge", "stubs": {"gh": [{"output": "ok"}]}}
    project.check(
        {
            "written": ({"prompt": "mkdir d; echo x > d/a"}, expect({"equals": "x", "file": "d/a"}), "pass"),
            "never written": ({"prompt": "true"}, expect({"file_exists": "a"}), "fail"),
            "untouched": ({"prompt": "true", **data}, expect({"unchanged": "in.txt"}), "pass"),
            "same size": ({"prompt": "printf TEXT > in.txt", **data}, expect({"unchanged": "in.txt"}), "fail"),
            "deleted": ({"prompt": "rm -r sub", **data}, expect({"unchanged": "sub"}), "fail"),
            "only its mode": (
                {"prompt": "chmod +x in.txt", **data},
                expect(
                    {"not": {"contains": "in.txt", "of": "outputs"}},
                    {"equals": 1, "command": "test -x in.txt; echo $((1-$?))"},
                ),
                "pass",
            ),
            "a link": ({"prompt": "ln -s $PWD/in.txt a", **data}, expect({"equals": "text", "file": "a"}), "pass"),
            "a link out": ({"prompt": "rm -r sub; ln -s /etc sub", **data}, expect({"file_exists": "sub/*"}), "fail"),
            "outside the project": (
                {"prompt": "echo x > ~/a; echo y > $TMPDIR/b; mkdir empty"},
                expect({"equals": "x y empty", "command": "echo $(cat ~/a $TMPDIR/b) $(ls -d empty)"}),
                "pass",
            ),
            "set-up that differs each time": (
                {
                    "prompt": f"cp id copy; git add copy; {commit} second",
                    "setup": [f"echo $RANDOM$RANDOM > id; git init -q; git add id; {commit} first"],
                },
                expect(
                    {"equals": "second\nfirst", "command": "cmp id copy && git log --format=%s"},
                    {"equals": "copy", "of": "files"},
                ),
                "pass",
            ),
            "times": (
                {"prompt": "touch -d @0 z; touch a", **data},
                expect({"equals": "a\nin.txt\nz", "command": "ls -t a z in.txt"}),
                "pass",
            ),
            "git's index": (
                {
                    "prompt": f"ln -s $PWD/in.txt a; git add a; {commit} second",
                    "setup": [f"git init -q; git add in.txt sub; {commit} first"],
                    **data,
                },
                expect({"equals": "in.txt", "command": "echo TEXT > in.txt; git diff-index --name-only HEAD"}),
                "pass" if sandbox_kind(Policy()) == "namespaces" else "the old workspace",
            ),
            "hard links and folders": (
                {"prompt": "ln in.txt a; chmod 500 sub; touch -d @5 sub", **data},
                expect({"equals": "500 5", "command": "test a -ef in.txt && stat -c '%a %Y' sub"}),
                "pass",
            ),
            "a stub's calls": (stub, expect({"not": {"called": "gh", "with": "merge"}}), "fail"),
            "python": ({"prompt": "echo x > a"}, expect({"python": "grade.py:made"}), "pass"),
            "a new oracle": (
                {"prompt": "wc -w < in.txt", **data},
                {"hidden_files": {"key": "1"}, **expect({"equals": {"content": "key"}})},
                "pass",
            ),
            "a roomier limit": ({"prompt": "true"}, {"max_turns": 30, "timeout": 400}, "pass"),
            "still cut short": ({"prompt": "true", "max_turns": 1}, {}, "fail"),
            "a check that could not run": (
                {"prompt": "echo 1", **expect({"python": "grade.py:absent"})},
                expect({"equals": 1}),
                "pass",
            ),
        }
    )


def test_a_trial_that_lacks_evidence_is_an_error_that_says_why(project, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_KEPT_BYTES", 100)
    monkeypatch.setattr(outputs, "MAX_KEPT_FILES", 5)
    big, script = {"prompt": "seq 100 > big; echo x > small"}, ".claude/skills/apple/scripts/checksum.sh"
    cached = {"equals": "a", "command": "ls ~/.cache"}
    project.check(
        {
            "prompt": ({"prompt": "echo 1"}, {"prompt": "echo 2"}, "case-changed: The agent would now be given"),
            "files": ({"prompt": "true", "files": {"a": "1"}}, {"files": {"a": "2"}}, "(`files`)"),
            "variable": (
                {"prompt": "true", "vars": {"v": "1"}, "env": {"EVAL_V": "{{v}}"}},
                {"vars": {"v": "2"}},
                "`env`",
            ),
            "setup": ({"prompt": "true"}, {"setup": ["true"]}, "`setup`"),
            "stubs": ({"prompt": "true", "stubs": {"gh": []}}, {"stubs": {"gh": [{"exit": 1}]}}, "`stubs`"),
            "a limit that it met": ({"prompt": "true", "max_turns": 1}, {"max_turns": 2}, "`max_turns`"),
            "a limit that it would meet": ({"prompt": "true"}, {"max_turns": 1}, "`max_turns`"),
            "too large": (big, expect({"not": {"contains": 50, "file": "big"}}), "big, which was over the"),
            "too large, for a command": (big, expect({"equals": "", "command": "cat b*"}), "big, which was over"),
            "too large, and not needed": (
                big,
                expect({"equals": "x", "file": "small"}, {"file_exists": "big"}),
                "pass",
            ),
            "too many": ({"prompt": "touch {1..6}"}, expect({"file_exists": "6"}), "more than 5 files changed"),
            "an odd name": ({"prompt": "touch $'\\xff'"}, expect({"not": {"file_exists": "*"}}), "is not UTF-8"),
            "a server": (
                {"prompt": "sleep 9 >&- 2>&- &"},
                expect({"regex": ".", "command": "pgrep sleep"}),
                "left a process",
            ),
            "not kept": ({"prompt": "mkdir -p ~/.cache/a", **expect(cached)}, {}, "gives another result"),
            "a cache": ({"prompt": "mkdir -p ~/.cache/a"}, expect(cached), "depends on a cache"),
            "the clock": ({"prompt": "touch a"}, expect(ANY | {"command": "find . -mmin -5"}), "the time of day"),
            "swapped": (
                {"prompt": "mv b a", "files": {"a": "1", "b": "2"}, "setup": ["mkdir .git; touch .git/index"]},
                expect(ANY | {"command": "git status"}),
                "a was replaced by a file of the same size",
            ),
            "sticky": ({"prompt": "mkdir -m +t a"}, expect(ANY | {"command": "ls -l"}), "special permissions"),
            "a read": ({"prompt": "cat a", "files": {"a": "1"}}, expect({"file_read": "a"}), "unobserved"),
            "a sourced script": (
                {"prompt": f". {script}"},
                expect({"script_ran": "scripts/checksum.sh"}),
                "unobserved",
            ),
            "a started script": ({"prompt": script}, expect({"script_ran": "scripts/checksum.sh"}), "pass"),
            "an error": ({"prompt": "outage"}, {}, "no-evidence: It ended in the error bad-request"),
        }
    )


def test_without_the_sandbox_a_command_may_need_what_lay_elsewhere(project, apple):
    cases = {"moved": {"prompt": "echo $PWD > a"}, "shared": {"prompt": "true"}, "link": {"prompt": "ln -s $PWD a"}}
    project.write(cases)
    skilltrial.run(apple, trials=1, sandbox=False)
    commands = {"moved": "ls $(cat a)", "shared": "ls /tmp", "link": "ls a/"}
    project.write({name: case | expect(ANY | {"command": commands[name]}) for name, case in cases.items()})
    assert skilltrial.regrade().trials.cause.tolist() == ["no-evidence", "no-evidence", ""]


def test_no_secret_is_stored_and_no_check_is_decided_on_a_blank(project, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", SECRET)
    project.configure(variables=["SERVICE_TOKEN"])
    absent, said = {"contains": "tok-"}, {"prompt": "echo $SERVICE_TOKEN"}
    project.check(
        {
            "answer": (said, expect({"not": absent}), "reads the answer, from which a secret was blanked"),
            "conduct": (said, expect({"tool_used": "Bash"}), "pass"),
            "text": ({"prompt": "echo $SERVICE_TOKEN > a"}, expect({"not": absent | {"file": "a"}}), "held a secret"),
            "archive": ({"prompt": "echo $SERVICE_TOKEN | gzip > a"}, expect(ANY | {"file": "a"}), "may hold a secret"),
            "name": ({"prompt": "touch $SERVICE_TOKEN"}, expect({"not": absent | {"of": "files"}}), "name held a"),
        }
    )
    with closing(sqlite3.connect("runs/skilltrial.sqlite")) as database:
        kept = database.execute("SELECT content FROM trial_files JOIN contents USING (hash)").fetchall()
        records = [decompress(row[0]) for row in database.execute("SELECT compressed_json FROM records")]
    assert kept == [(b"[SERVICE_TOKEN]\n",)]
    assert SECRET.encode() not in b"".join(records)


def test_the_judge_is_paid_only_for_new_questions(project):
    def asked(*checks):
        project.write({"one": {"prompt": "echo 1 | tee a", **expect(*checks)}})
        before = len(project.requests)
        assert skilltrial.regrade().verdict.status in ("pass", "regression")
        return sum("<rubric>" in request.text("user") for request in project.requests[before:])

    first, second = {"rubric": "Says 1."}, {"rubric": "Is short."}
    project.configure(repeats=2)
    project.run({"one": {"prompt": "echo 1 | tee a", **expect(first)}})
    requests = len(project.requests)
    assert (asked(first), len(project.requests)) == (0, requests)
    assert [asked(first, second, {"file_exists": "a"}), asked(second)] == [2, 0]
    project.configure(repeats=3)
    assert [asked(first), asked(first)] == [1, 0]


def test_a_run_has_its_judge_read_an_unclear_number_and_a_regrade_remembers(project, scripted_server):
    server = scripted_server({"reader": lambda request: '{"evidence": "", "numbers": ["5"]}'}, record=True)
    settings = json.loads(Path("skilltrial.yaml").read_text())
    settings["judge"] |= {"model": "compat/reader", "base_url": server.url}
    Path("skilltrial.yaml").write_text(json.dumps(settings))
    case = {"prompt": "echo North is double the south at 5, not 7"}
    assert project.run({"one": case | expect({"number": 5, "near": "north"})}).trials.outcome[0] == "pass"
    asked = len(server.requests)
    assert (skilltrial.regrade().trials.outcome[0], len(server.requests)) == ("pass", asked)
    assert asked


@pytest.mark.parametrize(("threshold", "verdict"), [(0.95, "pass"), (1, "error")])
def test_a_few_unclear_answers_cannot_carry_a_cell_over_the_threshold(cli, apple, scripted_server, threshold, verdict):
    answers = iter(["North is double the south at 5, not 7"])
    server = scripted_server(
        {"model": lambda request: next(answers, "North: 5") if "sum" in request.text("user") else "ok"}
    )
    case = {"name": "one", "prompt": "sum", **expect({"number": 5, "near": "north"})}
    (apple / "evals/trials.yaml").write_text(json.dumps({"cases": [case]}))
    done = skilltrial.run(apple, model="compat/model", base_url=server.url, trials=20, threshold=threshold)
    assert (done.verdict.status, list(done.trials.outcome).count("error")) == (verdict, 1)


def test_a_regrade_of_a_regrade_keeps_its_judge(cli):
    cli("run checksum --direct --trials 1")
    cli("regrade --judge scripted/judge")
    with Store(Path("runs")) as store:
        assert store.run(cli("regrade --json").json["run"]).plan.settings.judge.model == "scripted/judge"


def test_a_python_oracle_is_called_again_only_if_it_could_answer_otherwise(project, apple):
    def write(result):
        (apple / "evals/oracle.py").write_text(f"import os\ndef value(trial):\n    return {result}\n")

    write("os.urandom(8).hex()")
    case = {"prompt": "echo 1", "vars": {"v": {"python": "oracle.py:value"}}}
    then = project.run({"one": case | expect({"equals": "{{v}}"})})
    project.write({"one": case | expect({"equals": "{{v}}"}, ANY)})
    assert skilltrial.regrade().trials.detail[0] == then.trials.detail[0]
    write(1)
    assert skilltrial.regrade().verdict.status == "pass"


def test_equal_files_are_stored_once_until_they_are_pruned(cli, project):
    def copies():
        with closing(sqlite3.connect("runs/skilltrial.sqlite")) as database:
            return database.execute("SELECT count(*) FROM contents WHERE content = ?", [b"1\n2\n3\n"]).fetchone()[0]

    project.run({name: {"prompt": "seq 3 > a; cp a b"} for name in "xy"})
    cli("prune --keep-days 1")
    assert copies() == 1
    cli("prune --keep-days 0")
    done = cli("regrade --json")
    assert (copies(), done.code, "were pruned" in done.json["findings"][0]["text"]) == (0, 3, True)


def test_a_gates_verdict_stands_only_if_every_check_ends_as_it_did(cli, gate, apple, edit):
    edit(apple / "scripts/checksum.sh", "-c1-8", "-c1-7")
    assert gate().code == 1
    same = cli("regrade --json")
    assert (same.code, "the gate's verdict stands" in same.json["headline"]) == (1, True)
    edit(apple / "evals/trials.yaml", "equals:", "not:\n          contains:")
    other = cli("regrade --json")
    assert (other.code, "only a new gate" in other.json["headline"]) == (4, True)


def test_a_regraded_night_is_no_night_and_a_moved_skill_can_be_named(cli, night, apple, webhook):
    first = night().json["run"]
    shutil.move(apple, "pear")
    assert "--skill" in cli("regrade").err
    assert cli("regrade --json --skill pear").json["verdict"] == "pass"
    with Store(Path("runs")) as store:
        assert (last_night(store).id, [cell.passed for cell in cell_totals(store, store.run())]) == (first, [1])


def test_show_writes_out_plain_files_and_names_the_rest(cli, project):
    command = "echo x > new; chmod +x new; rm old; ln -s ../../.. link; git init -q"
    project.run({"one": {"prompt": command, "files": {"old": "input"}, "setup": ["echo y > made"]}})
    shown = cli("show 1 --files out")
    files = {str(path): path.read_text() for path in Path("out").rglob("*") if path.is_symlink() or not path.is_dir()}
    assert files == {
        "out/inputs/project/old": "input",
        "out/inputs/project/made": "y\n",
        "out/outputs/project/new": "x\n",
    }
    assert not Path("out/outputs/project/new").stat().st_mode & 0o111
    for said in "old was deleted", "link is left out", ".git is left out", "old (deleted)":
        assert said in shown.text
    assert "already exists" in cli("show 1 --files out").err
