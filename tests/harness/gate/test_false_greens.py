"""Changes that a careless gate would pass, through the command line. Every model here is scripted."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Call, Raw
from skilltrial.agent.scripted.models import MODELS

SKILL, SCRIPT, SUITE = (Path("skills/count", name) for name in ("SKILL.md", "scripts/count.sh", "evals/trials.yaml"))
BODY = (
    "---\nname: count\ndescription: Counts the lines of a ledger file.\n---\nRun `bash scripts/count.sh $ARGUMENTS`.\n"
)
# Starting a program is most of a trial's cost, so the scripts use only what is built into the shell.
COUNT = "lines=0; while read -r _; do lines=$((lines + 1)); done < data.txt"
RIGHT = f"{COUNT}; echo $lines\n"
EASY = [
    {"script_ran": "scripts/count.sh"},
    {"skill_loaded": True},
    {"tool_used": "Bash"},
    {"max_turns": 10},
    {"regex": r"\d"},
    {"not": {"contains": "sorry"}},
]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def case(name="lines", prompt=None, more=(), **fields):
    """The script's argument is the case's name."""
    files = {"data.txt": {"generate": "text", "lines": "1-100"}}
    expect = [{"number": {"count": "lines", "in": "data.txt"}}, *more]
    return {"name": name, "prompt": prompt or f"/count {name}", "files": files, "expect": expect} | fields


def suite(*cases):
    write(SUITE, json.dumps({"cases": cases}))


def sometimes(percent, command="echo 0", only="*"):
    """A script that does something else on this share of the inputs of the matching cases."""
    chance = f"[ $lines -gt {100 - percent} ]"
    return f'{COUNT}\ncase "$1" in {only}) if {chance}; then {command}; exit; fi;; esac\necho $lines\n'


def resourceful(request):
    """Counts the lines itself when the skill's script fails, or when no skill offers to."""
    move, results = MODELS["careful"](request), request.results
    if isinstance(move, str) and not move.isdigit() and request.tools.get("Bash"):
        own = any(call.arguments.get("command") == RIGHT for turn in request.turns for call in turn.calls)
        return results[-1].text.strip() if own else Call("Bash", {"command": RIGHT})
    return move


class Verdict:
    def __init__(self, result):
        self.code, self.json = result.code, result.json
        self.headline, self.trials = self.json["headline"], self.json["trials"]
        findings = self.json["findings"] + self.json["notes"]
        self.text = " ".join([self.headline, *(f"{found['subject']}: {found['text']}" for found in findings)])


@pytest.fixture
def gate(cli, commit):
    """Gates the work tree against a first commit that holds the skill with one case."""
    write(SKILL, BODY)
    write(SCRIPT, RIGHT)
    suite(case())
    commit()

    def call(more=""):
        model = "" if "--model" in more else "--model scripted/careful"
        seed = "" if "--seed" in more else "--seed 1"
        return Verdict(cli(f"gate --base main --direct --json {model} {seed} {more}"))

    return call


@pytest.fixture
def as_new_skill(gate, git):
    git("rm", "-r", "--cached", "skills")
    git("commit", "--message=Remove")


@pytest.mark.parametrize("more", ["", "--floor 0.9"])
def test_easy_checks_do_not_hide_a_script_that_is_wrong_on_half_the_inputs(gate, commit, more):
    suite(case(more=EASY))
    commit()
    write(SCRIPT, sometimes(50))
    assert gate(more).code == 1


def test_deleting_the_input_in_a_third_of_trials_is_a_regression(gate, commit):
    suite(case(more=[*EASY, {"unchanged": "data.txt"}]))
    commit()
    write(SCRIPT, sometimes(33, "echo $lines; rm data.txt"))
    verdict = gate()
    assert (verdict.code, "changed-input" in verdict.text) == (1, True)


def test_one_case_among_many_that_falls_is_named(gate, commit):
    suite(*(case(f"c{number}", more=[{"max_turns": 10}]) for number in range(10)))
    write(SCRIPT, sometimes(10, only="c7"))
    commit()
    write(SCRIPT, sometimes(100, only="c7"))
    verdict = gate()
    assert (verdict.code, bool(re.search(r"case c7 broke|lost: c7\.", verdict.text))) == (1, True)


def test_trigger_cases_and_new_cases_do_not_dilute_a_drop(gate, commit, edit):
    negatives = [{"name": f"no{number}", "prompt": "Hello.", "trigger": False} for number in range(4)]
    suite(case(), *negatives)
    commit()
    suite(case(), *negatives, *(case(f"easy{number}") for number in range(4)))
    edit(SKILL, "Counts", "Quickly counts")
    write(SCRIPT, sometimes(40, only="lines"))
    assert gate().code == 1


def test_losing_one_judged_statement_is_a_regression_where_no_trial_passes_in_full(gate, commit):
    words = ["alpha", "bravo", "charlie", "delta", "foxtrot", "hotel", "india"]
    SUITE.unlink()
    write(SUITE.with_name("evals.json"), json.dumps([{"prompt": "Go", "assertions": words}]))
    write(SCRIPT, f"cat <<< '{' '.join(words[1:])}'")
    commit()
    write(SCRIPT, f"echo {' '.join(words[1:])}")
    assert gate("--judge scripted/judge --drop 0.3").code == 0
    write(SCRIPT, f"echo {' '.join(words[2:])}")
    verdict = gate("--judge scripted/judge")
    assert (verdict.code, "“bravo” failed" in verdict.text) == (1, True)


def test_a_new_skill_that_seldom_passes_is_blocked_until_it_is_accepted(gate, as_new_skill):
    assert gate().code == 0
    write(SCRIPT, sometimes(90))
    assert [gate().code, gate("--allow-inconclusive").code] == [4, 4]
    accepted = gate("--accept-suite")
    assert (accepted.code, "Accepted: count (a new skill under the default floor)" in accepted.headline) == (0, True)


def test_each_case_of_a_new_skill_must_pass_unless_it_is_a_known_failure(gate, as_new_skill):
    write(SCRIPT, sometimes(100, only="hard*"))
    suite(case(), *(case(f"hard{number}") for number in range(4)))
    assert gate().code == 4
    suite(*(case(f"c{number}") for number in range(4)), case("hard"))
    verdict = gate()
    assert (verdict.code, "tries: hard (“number" in verdict.text) == (4, True)
    suite(case(), *(case(f"hard{number}", known_failure=True) for number in range(4)))
    assert gate().code == 0


@pytest.mark.parametrize("wanted", [[], [{"name": "yes", "prompt": "How long is it?", "trigger": True}]])
def test_a_new_skill_that_never_triggers_is_no_pass(gate, as_new_skill, wanted):
    suite({"name": "no", "prompt": "Hello.", "trigger": False}, *wanted)
    assert gate().code == 4


def rename_skill(name="tally"):
    folder = SKILL.parent.rename(f"skills/{name}")
    for file in folder / "SKILL.md", folder / "evals/trials.yaml":
        file.write_text(re.sub(r"(name: |\"/|skills/)count\b", rf"\1{name}", file.read_text()))
    return folder


@pytest.mark.parametrize("more", ["", "--accept-suite", "skills/tally --accept-suite"])
def test_a_renamed_skill_is_compared_with_its_old_self(gate, commit, cli, more):
    write(SKILL, BODY.replace("scripts/count.sh", "$CTX_SKILLS_DIR/count/scripts/count.sh"))
    commit()
    folder = rename_skill()
    broken = gate(more)  # the body still leads to the old name
    assert (broken.code, "compared with count" in broken.text) == (1, True)
    old, new = (cli(f"show {trial} --json").json for trial in broken.json["findings"][0]["trials"])
    assert old["checks"][0]["expected"] == new["checks"][0]["expected"]
    write(folder / "SKILL.md", BODY.replace("name: count", "name: tally"))
    assert gate(f"{more} --drop 0.5").code == 0


def test_a_renamed_skill_keeps_its_settings(gate, commit, monkeypatch):
    monkeypatch.setenv("LEDGER", "data.txt")
    write("skilltrial.yaml", "skills: {count: {variables: [LEDGER]}}")
    write(SCRIPT, 'wc -l < "$LEDGER"')
    commit()
    rename_skill()
    assert gate("--drop 0.5").code == 0


def test_an_unrelated_skill_is_not_taken_for_a_renamed_one(gate, apple):
    shutil.rmtree(SKILL.parent)
    verdict = gate()
    assert (verdict.code, "Is gone" in verdict.text, "renamed" in verdict.text) == (4, True, False)


@pytest.mark.parametrize("kept", [[], [case()]])
def test_a_renamed_or_new_case_also_runs_against_the_old_skill(gate, kept):
    suite(*kept, case("rows"))
    write(SCRIPT, sometimes(100, only="rows"))
    assert gate("--accept-suite").code == 1


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("exit 1", "bash scripts/count.sh"),
        ("exit 1", "bash scripts/count.sh 2>/dev/null | tail -1"),
        ("exit 1", "bash scripts/count.sh || true"),
        ("kill -SEGV $$", "bash scripts/count.sh || true"),
        ("kill -ABRT $$", "bash scripts/count.sh | tail -1"),
        ("echo usage; exit 2", "echo x | xargs bash scripts/count.sh; true"),
    ],
)
def test_a_script_that_now_fails_is_a_regression_although_the_model_copes(gate, served, commit, script, command):
    write(SKILL, BODY.replace("bash scripts/count.sh $ARGUMENTS", command))
    commit()
    write(SCRIPT, script)
    verdict = gate(served(resourceful))
    assert (verdict.code, "count.sh failed in 0 trials before" in verdict.text) == (1, True)
    assert {cell["rate"] for cell in verdict.json["cells"]} == {1}


def test_a_script_that_now_fails_can_be_accepted(gate, served):
    write(SCRIPT, "exit 1")
    verdict = gate(f"{served(resourceful)} --accept-suite --drop 0.5")
    assert verdict.code == 0
    assert "Accepted: count · compat/stand-in (a script that now fails)" in verdict.headline


def test_a_skill_that_now_seldom_loads_is_a_regression_although_the_model_copes(gate, served, commit, edit):
    topic = {"topic": {"generate": "choice", "from": ["file", "zebra stripes"], "weights": [9, 1]}}
    suite(case(prompt="How many lines has my ledger {{topic}}?", vars=topic))
    commit()
    edit(SKILL, "Counts the lines of a ledger file.", "For zebra stripes.")
    verdict = gate(served(resourceful))
    assert (verdict.code, "The skill did not load in 0 trials before" in verdict.text) == (1, True)
    assert {cell["rate"] for cell in verdict.json["cells"]} == {1}


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("other.py", "print(1)", "print(1"),
        ("other.sh", "echo 1", "if true; then"),
        ("other", "#!/usr/bin/env python3\nprint(1)", "#!/usr/bin/env python3\ndef"),
        pytest.param(
            *("other.js", "import fs from 'fs'", "let = = 1"),
            marks=pytest.mark.skipif(not shutil.which("node"), reason="needs Node"),
        ),
    ],
)
def test_a_script_that_no_longer_parses_is_a_regression_for_free(gate, commit, name, before, after):
    write(SCRIPT.with_name(name), before)
    commit()
    write(SCRIPT.with_name(name), after)
    verdict = gate()
    assert (verdict.code, verdict.trials, "was not tested" in verdict.text) == (1, 0, True)
    commit()
    write(SCRIPT.with_name(name), f"{after}\n")
    assert gate("--drop 0.5").code == 0


@pytest.mark.parametrize("name", ["scripts/other.py", "references/guide.md"])
def test_a_change_that_no_trial_met_is_never_ruled_out(gate, served, name):
    write(SKILL.parent / name, "print(1)")
    model = f"{served()} --drop 0.5"
    verdict = gate(model)
    assert (verdict.code, "ruled out" in verdict.text) == (0, False)
    assert verdict.headline == f"No regression in what was tested. Not tested: count ({name})."
    assert gate(f"{model} --require-suite --allow-inconclusive").code == 4
    accepted = gate(f"{model} --require-suite --accept-suite")
    assert (accepted.code, "Not tested, and accepted" in accepted.headline) == (0, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only the sandbox on Linux observes")
def test_what_a_script_imports_or_opens_is_tested(gate, commit):
    write(SCRIPT, f'python3 -S "${{0%/*}}/main.py"; {RIGHT}')
    write(SCRIPT.with_name("main.py"), "import helper, sys\nopen(sys.path[0] + '/words.txt')\n")
    for part in ("helper.py", "words.txt"):
        write(SCRIPT.with_name(part), "")
    commit()
    for part in ("helper.py", "words.txt"):
        write(SCRIPT.with_name(part), "# A comment.\n")
    verdict = gate("--drop 0.5")
    assert (verdict.code, "was seen" in verdict.text) == (0, False), verdict.text


def test_a_sourced_script_whose_shell_fails_is_not_tested(gate, served, commit):
    write(SKILL, BODY.replace("bash scripts/count.sh $ARGUMENTS", "(. scripts/count.sh) | tail -1"))
    commit()
    write(SCRIPT, "exit 3")
    assert "Not tested: count (scripts/count.sh)" in gate(f"{served(resourceful)} --drop 0.5").headline


def test_reading_a_script_does_not_test_it(gate, served, commit):
    write(SKILL, BODY.replace("Run", "Read `scripts/other.py`. Run"))
    write(SCRIPT.with_name("other.py"), "print(1)")
    commit()
    write(SCRIPT.with_name("other.py"), "print(2)")
    assert "Not tested: count (scripts/other.py)" in gate(f"{served()} --drop 0.5").headline


def test_a_scripted_model_tests_scripts_and_no_prose(gate, served, git):
    write(SKILL, BODY + "Be brief.")
    verdict = gate("--drop 0.5")
    assert (verdict.code, "Not tested: count (SKILL.md)" in verdict.headline) == (0, True)
    assert "ruled out" not in verdict.text
    assert gate("--drop 0.5 --require-suite").code == 4
    assert "ruled out" in gate(f"{served()} --drop 0.5 --require-suite").headline
    git("restore", ".")
    write(SCRIPT, f"# Tidied.\n{RIGHT}")
    assert "ruled out" in gate("--drop 0.5 --require-suite").headline


def test_a_tracked_tool_folder_is_part_of_the_skill(gate, commit, git):
    write("skilltrial.yaml", "skills: {count: {tool_folders: [tools]}}")
    write(".gitignore", "/tools/vendor")
    write("tools/vendor/how", RIGHT)
    write("tools/bin/tally", '#!/bin/sh\n. "$(dirname "$0")/../vendor/how"\n')
    Path("tools/bin/tally").chmod(0o755)
    write(SKILL, BODY.replace("bash scripts/count.sh", "tally"))
    commit()
    assert gate().trials == 0
    write("tools/bin/tally", Path("tools/bin/tally").read_text() + "# Tidied.\n")
    assert "ruled out" in gate("--drop 0.5").headline
    write("tools/bin/tally", "#!/bin/sh\necho 0\n")
    assert gate().code == 1
    shutil.rmtree("tools")
    write("tools/vendor/how", RIGHT)
    assert gate().code == 1


@pytest.mark.parametrize("percent", [100, 20])
def test_an_overflow_on_the_new_side_alone_is_a_regression(gate, served, percent):
    def model(request):
        if request.results and len(request.results[-1].text) > 5000:
            error = {
                "message": "This model's maximum context length is 8192 tokens.",
                "code": "context_length_exceeded",
            }
            return Raw(400, {"error": error})
        return MODELS["careful"](request)

    write(SCRIPT, sometimes(percent, "seq 3000"))
    verdict = gate(served(model))
    assert (verdict.code, "context-overflow" in verdict.text, verdict.trials < 200) == (1, True, True)


def test_a_passing_mention_of_mcp_excuses_nothing(gate, cli):
    write(SKILL, BODY + "If mcp__ledger__count is there, you may use that.")
    write(SCRIPT, sometimes(50))
    [cell] = cli("run skills --direct --json --seed 1 --trials 6").json["cells"]
    assert (cell["errors"], 0 < cell["rate"] < 1) == (0, True)
    write(SCRIPT, sometimes(100))
    assert gate().code == 1


def test_ten_times_the_tokens_is_blocked_until_it_is_accepted(gate, served):
    write(SKILL, BODY + "Take great care. " * 2500)
    model = f"{served()} --drop 0.5"
    verdict = gate(model)
    assert (verdict.code, "Not accepted: count · compat/stand-in (a rise in cost)" in verdict.headline) == (4, True)
    assert re.search(r"tokens went from [\d.]+k to [\d.]+k \(\+\d{3,4}%\)", verdict.text)
    assert [gate(f"{model} {more}").code for more in ("--allow-inconclusive", "--cost-ratio 50")] == [4, 0]
    accepted = gate(f"{model} --accept-suite")
    assert (accepted.code, "Accepted" in accepted.headline) == (0, True)


@pytest.mark.parametrize("target", [".", "skills/count"])
def test_a_plugins_own_cases_cover_its_skills(gate, commit, served, target):
    write(".claude-plugin/plugin.json", '{"name": "kit"}')
    write("skills/idle/SKILL.md", "---\ndescription: Waits.\n---\nWait.")
    SUITE.parent.rename("evals")
    commit()
    model = f"{target} {served()} --drop 0.5 --require-suite"
    write(SKILL, BODY + "Be brief.")
    write(SCRIPT, f"# Tidied.\n{RIGHT}")
    verdict = gate(model)
    assert (verdict.code, "ruled out" in verdict.headline, "no suite" in verdict.text) == (0, True, False)
    write("skills/idle/SKILL.md", "---\ndescription: Waits.\n---\nRest.")
    assert gate(model).code == (4 if target == "." else 0)
    write(SCRIPT, "echo 0")
    assert gate(model).code == 1


def test_a_script_that_handles_an_error_or_is_cut_short_has_not_failed(gate, commit):
    write(SKILL, BODY.replace("bash scripts/count.sh $ARGUMENTS", "python3 scripts/count.py 2>/dev/null | head -1"))
    count = "print(open('data.txt').read().count(chr(10)), flush=True)\n"
    write(SCRIPT.with_suffix(".py"), count)
    write(SCRIPT, "(exit 3); grep -q nothing scripts/count.py; " + RIGHT)
    commit()
    handled = "import logging\ntry: 1 / 0\nexcept Exception: logging.exception('Handled')\n"
    write(SCRIPT.with_suffix(".py"), f"{handled}{count}for _ in range(10**5): print('more')\n")
    assert gate("--drop 0.5").code == 0


def test_a_subshell_that_fails_is_not_its_script_failing(gate):
    write(SCRIPT, f"(exit 3); found=$(grep nothing $0 | cat; false); {RIGHT}")
    assert gate("--drop 0.5").code == 0


def test_instructions_that_lead_to_the_wrong_folder_are_a_regression(gate, served, edit):
    edit(SKILL, "scripts/count.sh", "script/count.sh")
    verdict = gate(served(resourceful))
    assert (verdict.code, "count.sh failed in 0 trials before" in verdict.text) == (1, True)


@pytest.mark.parametrize("name", ["scripts/count.sh", "guide.md"])
def test_removing_a_file_that_the_instructions_still_name_is_a_regression(gate, commit, edit, name):
    write(SKILL, BODY + "There is more in guide.md.")
    write(SKILL.with_name("guide.md"), "Be brief.")
    commit()
    moved = SKILL.parent / "references" / name
    moved.parent.mkdir(parents=True)
    (SKILL.parent / name).rename(moved)
    verdict = gate()
    assert (verdict.code, verdict.trials, f"{name} was removed" in verdict.text) == (1, 0, True)
    edit(SKILL, name, f"references/{name}")
    assert gate("--drop 0.5").code == 0


def test_a_new_skill_whose_script_always_fails_is_blocked_although_the_model_copes(gate, as_new_skill, served):
    write(SCRIPT, "exit 1")
    verdict = gate(served(resourceful))
    assert (verdict.code, "count.sh failed in each of the" in verdict.text) == (4, True)


def test_cases_that_were_left_out_are_not_ruled_out(gate, commit):
    suite(case(), case("other"))
    commit()
    write(SCRIPT, sometimes(100, only="other"))
    verdict = gate("--case lines --drop 0.5")
    assert (verdict.code, "--case left out" in verdict.headline, "ruled out" in verdict.text) == (0, True, False)
