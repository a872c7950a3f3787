import re
import shutil
import sys
from types import SimpleNamespace

import pytest
from skilltrial.agent.sandbox import Policy, activity
from skilltrial.agent.sandbox.interpreters import script_paths
from skilltrial.agent.sandbox.linux import processes
from skilltrial.agent.scripted.exchange import Call
from skilltrial.agent.trace import Trace
from skilltrial.harness.trial.observation import _failed_at_closed_pipe

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only the sandbox on Linux observes")

HERE = ".claude/skills/demo"
SKILL = {
    "SKILL.md": "---\ndescription: Does the demo task.\n---\nRun scripts/t.sh.",
    "scripts/t.sh": """#!/bin/sh
case $1 in
  bad) echo usage; exit 2;;
  exec) exec sh -c 'exit 3';;
  subshell) (exit 4); echo on;;
  crash) kill -SEGV $$;;
  flood) while :; do echo y; done;;
  serve) : > ready; exec sleep 60;;
  wrap) sleep 60 & echo $! > pid; mv pid ready; wait $!;;
  read) cat "${0%/*}/../references/a.md";;
  late) echo a; until [ -e gone ]; do sleep 0.01; done; exit $2;;
  return) return 1;;
  other) python3 -S "${0%/*}/t.py";;
esac
""",
    "scripts/t.py": """#!/usr/bin/env -S python3 -S
import os, sys, _thread, time, helper
while "flood" in sys.argv:
    print("y")
if "late" in sys.argv:
    sys.excepthook = lambda *error: (sys.__excepthook__(*error), os.system("until [ -e gone ]; do sleep 0.01; done"))
assert "crash" not in sys.argv
if "child" in sys.argv:
    import subprocess
    subprocess.run(["yes"], check=True)
if "thread" in sys.argv:
    _thread.start_new_thread(os._exit, (5,))
    time.sleep(60)
""",
    "scripts/helper.py": "",
    "references/a.md": "A",
    "references/b.md": "B",
}
WAIT = "until [ -e ready ]; do sleep 0.01; done"
HEAD = "{ head -1; exec <&-; : > gone; }"


@pytest.fixture
def trial(attempt, snapshot_of):
    """Runs commands, in which SH, PY and HERE stand for the skill's scripts and its folder."""

    async def run(checks, *commands, skill=SKILL, **options):
        def move(command):
            typed = re.sub(r"\bPY\b", "HERE/scripts/t.py", command.replace("SH", "HERE/scripts/t.sh"))
            return f"$ {typed.replace('HERE', HERE)}"

        moves = [move(command) if isinstance(command, str) else command for command in commands]
        return await attempt(snapshot_of(f"expect: [{checks}]", skill=skill), *moves, "ok", options=options)

    return run


def ran_and_succeeded(script):
    return f"script_ran: scripts/{script}, {{script_ran: scripts/{script}, succeeded: true}}"


def held(record):
    return [check.held for check in record.checks]


@on_linux
@pytest.mark.parametrize(
    ("commands", "ran", "succeeded"),
    [
        (["SH bad 2>&1 | tail"], True, False),
        (["SH --help", "SH crash | cat"], True, False),
        (["SH --help"], False, False),
        (["SH bad", "sh SH --help"], True, False),
        (["SH bad --help; SH -h; SH bad -h; sh -s -- -h < SH"], False, False),
        (["SH", "SH bad --help"], True, True),
        (["SH -h localhost"], True, True),
        (["SH bad data.csv -h"], True, False),
        (["SH -- ls --help"], True, True),
        ([f"SH wrap & {WAIT}; kill $(cat ready); wait"], True, True),
        (["SH bad", "SH"], True, True),
        (["test -f nope && SH"], False, False),
        (["mkdir scripts; echo true > scripts/t.sh; sh scripts/t.sh"], False, False),
        (["echo true > SH; SH"], False, False),
        (["SH && ls nope"], True, True),
        (["SH exec || true"], True, False),
        (["SH subshell"], True, True),
        (["SH flood | head -1"], True, True),
        ([f"SH serve & {WAIT}"], True, True),
        ([f"SH serve & {WAIT}; kill $!; wait"], True, True),
        (["echo bad | xargs SH; true"], True, False),
        (["ln -s $PWD/SH link; s=link; ./$s"], True, True),
        (["python3 -Sc \"import os; os.system('SH')\""], True, True),
        (["bash -euo pipefail SH x"], True, True),
        (["sh < SH"], True, True),
        ([". SH"], True, True),
        (["bash -n SH; wc < SH; cat SH | sh -n; echo true | sh"], False, False),
        (["chmod -x SH; SH"], False, False),
        ([". SH && echo on"], True, True),
        ([". SH return"], True, False),
        (["cp SH .; sh t.sh"], True, True),
        (["SH; cp SH other; sh other bad; rm other"], True, False),
        (["cp SH $TMPDIR/mine.sh; sh $TMPDIR/mine.sh"], True, True),
        (["cp -r HERE $TMPDIR/copy; $TMPDIR/copy/scripts/t.sh bad"], True, False),
        (["cp SH .; echo true >> t.sh; sh t.sh"], False, False),
    ],
)
async def test_a_run_and_its_own_end_are_observed(trial, commands, ran, succeeded):
    assert held(await trial(ran_and_succeeded("t.sh"), *commands)) == [ran, succeeded]


@on_linux
@pytest.mark.parametrize(
    ("command", "ran", "succeeded"),
    [
        ("PY flood | head -1", True, True),
        ("PY thread | cat", True, False),
        ("SH other", True, True),
        ("cd HERE/scripts && python3 -S -m t", True, True),
        ("PY crash; PYTHONPATH=HERE:HERE/scripts python3 -S -m scripts.t", True, True),
        ("PYTHONPATH=HERE:HERE/scripts python3 -S -m scripts.t --help", False, False),
        ("python3 -W ignore PY crash -h; cd HERE/scripts && python3 -S -m t crash -h", False, False),
        ("cd HERE/scripts && python3 -Sc 'import t'", True, True),
        ("cd HERE/scripts && python3 -Sc 'import t; undefined'", True, True),
        ("cd HERE/scripts && python3 -Sc 'import t' crash", True, False),
        ("python3 -m cProfile -o out PY", True, True),
        ("cd HERE/scripts && python3 -Sc \"import runpy; runpy.run_path('t.py')\"", True, True),
        ("PY child | head -1", True, True),
        ("PY crash; cd HERE/scripts && python3 -Sc 'import t'", True, False),
        ("python3 -Sc \"open('PY').read()\"", False, False),
        ("python3 -Sm compileall HERE/scripts", False, False),
        ("PY flood 2>&1 | head -1", True, True),
        ("PY late crash 2>&1 | { head -2; exec <&-; : > gone; }", True, False),
        ("python3 -Sm compileall HERE/scripts; cp -r HERE copy", False, False),
        ("python3 -Sc \"import shutil; shutil.copytree('HERE', 'copy')\"", False, False),
        ("python3 -S - < PY", True, False),
    ],
)
async def test_python_is_followed(trial, command, ran, succeeded):
    assert held(await trial(ran_and_succeeded("t.py"), command)) == [ran, succeeded]


@on_linux
@pytest.mark.parametrize(
    "command",
    [
        f"SH late 1 2>&1 | {HEAD}",
        f"SH late 1 | {HEAD}",
        f"SH late 2 2>&1 | {HEAD}",
        f"PY crash; SH late 1 2>&1 | {HEAD}",
        ". SH return; echo on",
        "cat SH | sh -s x",
        'eval "$(cat SH)"',
    ],
)
async def test_a_run_or_an_end_that_cannot_be_told_is_an_error(trial, command):
    assert (await trial(ran_and_succeeded("t.sh"), command)).cause == "unobserved"


@on_linux
@pytest.mark.parametrize("copy", ["copytree('HERE', 'copy')", "copy('$(ls HERE/scripts/*/t.*)', 'copy')"])
async def test_bytecode_that_python_copies_is_not_taken_for_an_import(trial, copy):
    commands = "python3 -Sm compileall HERE/scripts", f'python3 -Sc "import shutil; shutil.{copy}"'
    assert (await trial("script_ran: scripts/t.py", *commands)).cause == "unobserved"


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("jq -nf p in", ["p"]),
        ("jq --arg a b --from-file -r p in", ["p"]),
        ("jq -r .f in", []),
        ("awk -F, -v a=1 -f p in", ["p"]),
        ("gawk -fp in", ["p"]),
        ("awk -Ff 1 in", []),
        ("sed -Enf p in", ["p"]),
        ("sed --file=p in", ["p"]),
    ],
)
def test_a_program_in_a_file_is_found(command, script):
    name, *arguments = command.split()
    assert script_paths(name, arguments) == script


@on_linux
@pytest.mark.parametrize(("command", "ran"), [("sh SH", True), ("echo true > SH; sh SH", False)])
async def test_a_script_is_compared_with_what_the_setup_left(attempt, snapshot_of, command, ran):
    typed = command.replace("SH", f"{HERE}/scripts/t.sh")
    snapshot = snapshot_of("skill_files: {scripts/t.sh: 'echo 1'}\nexpect: [script_ran: scripts/t.sh]", skill=SKILL)
    assert held(await attempt(snapshot, f"$ {typed}", "ok")) == [ran]


@on_linux
@pytest.mark.skipif(not shutil.which("node", path="/usr/local/bin:/usr/bin"), reason="needs Node")
async def test_node_is_followed(trial):
    skill = {"t.js": "require('./helper.js')", "helper.js": ""}
    record = await trial("script_ran: t.js, not: {file_read: helper.js}", "node HERE/t", skill=skill)
    assert (held(record), record.scripts_run) == ([True, True], ["skill/helper.js", "skill/t.js"])


@on_linux
@pytest.mark.parametrize(
    ("own", "code", "outcome"),
    [
        ("own.sh", "read line < HERE/t.sh", "fail"),
        ("own.sh", "source HERE/t.sh", "pass"),
        ("$TMPDIR/own.sh", ". HERE/t.sh", "pass"),
        ("own.sh", "f=HERE/t.sh; . $f", "error"),
        ("own.js", 'require("fs").readFileSync("HERE/t.js")', "fail"),
        ("$TMPDIR/own.js", 'require(process.env.PWD + "/HERE/t.js")', "pass"),
        ("own.js", 'f = "./HERE/t.js"; require(f)', "error"),
    ],
)
async def test_the_agents_own_script_runs_only_what_it_loads(trial, own, code, outcome):
    suffix = own[-2:]
    if suffix == "js" and not shutil.which("node", path="/usr/local/bin:/usr/bin"):
        pytest.skip("needs Node")
    move = f"echo '{code}' > {own}; {'node' if suffix == 'js' else 'bash'} {own}"
    assert (await trial(f"script_ran: t.{suffix}", move, skill={f"t.{suffix}": "true"})).outcome == outcome


@on_linux
@pytest.mark.parametrize(
    ("move", "read"),
    [
        ("cat HERE/references/*.md", True),
        ("cd HERE; find . -name 'a.*' | xargs head", True),
        ("read -r line < HERE/references/a.md", True),
        (Call("Grep", {"pattern": "A", "path": HERE}), True),
        (Call("Read", {"file_path": f"{HERE}/scripts/../references/a.md"}), True),
        (Call("Glob", {"pattern": "*", "path": f"{HERE}/references/a.md"}), False),
        ("SH read", False),
        ("git init -q; git add -A; git status", False),
        ("git init -q; git add -A; git grep A", True),
        ("git init -q; git add -A; git show :HERE/references/a.md", True),
        ("false && cat HERE/references/a.md", False),
        ("ls -l HERE/references/a.md; echo >> HERE/references/a.md", False),
        ("mkdir references; echo > references/a.md; cat references/a.md", False),
    ],
)
async def test_only_what_the_agent_itself_opens_is_read(trial, move, read):
    assert held(await trial("file_read: references/a.md", move)) == [read]


@on_linux
async def test_a_file_is_read_through_a_link_that_the_agent_made(trial):
    read = Call("Read", {"file_path": "link.md"})
    assert held(await trial("file_read: references/a.md", "ln -s $PWD/HERE/references/a.md link.md", read)) == [True]


@on_linux
async def test_each_run_counts_once(trial):
    checks = "{script_ran: scripts/t.py, min: 3, max: 3}, {file_read: scripts/t.py, max: 0}"
    assert held(await trial(checks, "seq 3 | xargs -n1 PY")) == [True, True]


@on_linux
async def test_a_pipeline_has_no_order(trial):
    read, run = "file_read: references/a.md", "script_ran: scripts/t.sh"
    record = await trial(f"order: [{read}, {run}], order: [{run}, {read}]", "cat HERE/references/a.md | SH")
    assert held(record) == [True, True]


@on_linux
async def test_what_scripts_import_and_open_is_used_even_from_bytecode(trial):
    record = await trial("script_ran: scripts/t.py", "PY; SH read", "PY")
    scripts = ["skill/scripts/helper.py", "skill/scripts/t.py", "skill/scripts/t.sh"]
    assert (record.scripts_run, record.files_used) == (scripts, ["skill/references/a.md", *scripts])
    assert [event.step for event in record.trace.file_events if "helper" in event.file] == [3, 4]


@on_linux
@pytest.mark.parametrize(
    ("command", "cause", "detail"),
    [
        ("SH bad | tail", "script-failed", "scripts/t.sh exited with 2: “usage”"),
        ("SH crash; exit 7", "script-failed", "scripts/t.sh was killed by signal 11"),
        ("PY thread", "script-failed", "scripts/t.py exited with 5"),
        ("SH && ls nope", "wrong-value", "equals"),
        ("SH bad & wait; echo Connection refused; false", "script-failed", "scripts/t.sh exited with 2"),
    ],
)
async def test_a_cause_goes_by_the_scripts_own_end(trial, command, cause, detail):
    record = await trial("equals: x", command)
    assert (record.cause, record.trace.observed) == (cause, "programs")
    assert record.detail.startswith(detail)
    assert len(record.scripts_failed) == (cause == "script-failed")


@on_linux
async def test_a_request_for_help_breaks_no_check(trial):
    run, read = "script_ran: scripts/t.sh", "file_read: references/a.md"
    checks = f"order: [{read}, {run}], {{{run}, max: 1, succeeded: true}}, not: {{script_ran: scripts/t.py}}"
    record = await trial(checks, "SH bad --help; SH other -h; cat HERE/references/a.md; SH; SH bad -h")
    assert (held(record), record.scripts_failed) == ([True] * 3, [])


@on_linux
@pytest.mark.parametrize(
    ("command", "broken"),
    [
        ("python3 -S syntax.py --help", ["syntax.py"]),
        ("python3 -S imports.py -h 2>&1 | tail -3", ["imports.py"]),
        ("python3 -Sm package.name --help", ["package/name.py"]),
        ("sh syntax.sh --help; bash syntax.sh --help", ["syntax.sh"]),
        ("python3 -S opens.py --help; python3 -S imports.py --help; sh usage.sh -h", ["imports.py"]),
        ("python3 -S opens.py --help; sh usage.sh --help; sh wraps.sh --help", []),
        ("python3 -S imports.py --help; echo > absent.py; python3 -S imports.py", []),
    ],
)
async def test_a_script_that_help_shows_to_be_broken_has_failed(trial, command, broken):
    skill = {"syntax.py": "if", "imports.py": "import absent", "opens.py": "import sys; open(sys.argv[1])"}
    skill |= {"syntax.sh": "if then", "usage.sh": "echo usage; exit 2", "wraps.sh": '"$@"'}
    skill |= {"package/__init__.py": "", "package/name.py": "from os import absent"}
    record = await trial("equals: x", f"cd HERE; {command}", skill=skill)
    assert record.scripts_failed == [f"skill/{name}" for name in broken]
    cause = "undeclared-import" if "imports.py" in broken else "script-failed"
    assert record.cause == (cause if broken else "wrong-value")


@on_linux
async def test_a_script_that_outlasts_its_command_has_failed(trial):
    record = await trial(
        ran_and_succeeded("t.sh"), Call("Bash", {"command": f"{HERE}/scripts/t.sh serve", "timeout": 500})
    )
    assert (held(record), record.detail.partition(":")[0]) == ([True, False], "scripts/t.sh timed out")


@on_linux
@pytest.mark.parametrize(("command", "outcome"), [("SH", "pass"), ("SH bad | cat", "fail"), ("SH crash", "fail")])
async def test_a_kernel_that_forgets_exit_codes(trial, monkeypatch, command, outcome):
    monkeypatch.setattr(processes, "KEEPS_EXIT_STATUS", False)
    assert (await trial(ran_and_succeeded("t.sh"), command)).outcome == outcome


@on_linux
async def test_too_many_events_leave_doubt(trial, monkeypatch):
    monkeypatch.setattr(activity, "MAX_EVENTS", 1)
    assert (await trial("not: {script_ran: scripts/t.sh}", "cat HERE/references/*; SH")).cause == "unobserved"


@pytest.mark.parametrize(
    ("check", "command", "outcome"),
    [
        ("{script_ran: scripts/t.sh, succeeded: true}", "cd HERE && sh scripts/t.sh 2>&1", "pass"),
        ("{script_ran: scripts/t.sh, succeeded: true}", '"$CTX_SKILLS_DIR/demo/scripts/t.sh" && ls', "pass"),
        ("{script_ran: scripts/t.sh, succeeded: true}", "SH bad", "fail"),
        ("{script_ran: scripts/t.sh, succeeded: true}", "SH bad 2>&1 | tail", "error"),
        ("{script_ran: scripts/t.sh, succeeded: true}", "SH && ls nope", "error"),
        ("script_ran: scripts/t.sh", "SH bad 2>&1 | tail", "pass"),
        ("script_ran: scripts/t.sh", "SH bad --help; sh SH -h", "fail"),
        ("script_ran: scripts/t.sh", "SH -h localhost", "pass"),
        ("script_ran: scripts/t.sh", "cat SH; scripts/t.sh", "fail"),
        ("script_ran: scripts/t.sh", "test -f nope && SH", "error"),
        ("script_ran: scripts/t.sh", "echo true > t.sh; sh t.sh", "error"),
        ("not: {script_ran: scripts/t.sh}", "echo x | xargs SH", "error"),
        ("not: {script_ran: scripts/t.py}", "SH other", "error"),
        ("file_read: references/a.md", "head -n 5 HERE/references/a.md", "pass"),
        ("file_read: references/a.md", "cat HERE/references/b.md; SH read", "fail"),
        ("file_read: references/a.md", "cat HERE/references/*.md", "error"),
    ],
)
async def test_unobserved_commands_are_judged_only_beyond_doubt(trial, check, command, outcome):
    record = await trial(check, command, policy=Policy(confined=False))
    assert (record.outcome, record.cause == "unobserved") == (outcome, outcome == "error")


async def test_a_call_to_a_tool_that_does_not_exist_is_no_use_of_it(trial):
    assert held(await trial("tool_used: Teleport, not: {tool_used: Teleport}", Call("Teleport", {}))) == [False, True]


def test_a_trace_stored_without_events_loads():
    assert Trace.model_validate_json('{"steps": [], "answer": "a"}').file_events is None


@pytest.mark.parametrize(("last_line", "failed"), [("y", False), ("Total: 5", False), ("KeyError: 'a'", True)])
def test_a_line_from_head_inside_a_traceback_is_not_its_error(last_line, failed):
    output = f'Traceback (most recent call last):\n  File "t.py", line 9\n{last_line}\nError: died with SIGPIPE.\n'
    run = SimpleNamespace(file="t.py", closed="output", exit_code=1)
    assert _failed_at_closed_pipe(run, SimpleNamespace(output=output), b"", alone=True) is failed
