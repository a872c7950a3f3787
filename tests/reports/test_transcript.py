import subprocess
import sys

import pytest
from skilltrial.agent.trace import Message, ToolUse, Trace
from skilltrial.cli.stored import show
from skilltrial.harness.record import PlannedTrial, Record


def test_show_makes_a_failure_plain(store, stored, capsys):
    stored(({}, "F"))
    assert show(1, store=store.folder) == 0
    text = capsys.readouterr().out
    order = [
        "Trial 1 failed: wrong-path",
        "scripted: a program",
        "Prompt:\n  | Run scripts/checksum.sh.",
        "Bash:\n  | bash scripts/checksum.sh",
        "Output (exit 127):\n  | bash: scripts/checksum.sh: No such file",
        "Expected:\n  | 00123456\nActual:\n  | I could not find it.",
        "skilltrial replay 1 --run ",
    ]
    assert sorted(order, key=text.index) == order


def test_show_points_from_a_retried_attempt_to_the_result(store, stored, attempt, capsys):
    run = stored(({}, "E"))
    store.add(run, Record(trial=PlannedTrial(cell=run.plan.cells[0], number=1, seed=1), **attempt("P")))
    show(1, store=store.folder)
    assert "Trial 2 is the one that counts" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["--help"], ["report", "--format", "html"]])
def test_help_and_reports_do_not_import_pandas(store, stored, arguments):
    stored(({}, "F"))
    command = [sys.executable, "-P", "-X", "importtime", "-m", "skilltrial.cli", *arguments, "--store", store.folder]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "cyclopts" in imports
    assert "pandas" not in imports


def test_json_in_a_calls_arguments_is_not_escaped_again(store, stored, attempt, capsys):
    call = ToolUse(name="mcp__tracker__add", arguments={"items": [{"body": '{"a": "b"}'}], "count": 2})
    steps = [Message(role="assistant", text="Shall I?"), Message(role="user", text="Yes."), call]
    stored(({}, [attempt("P", trace=Trace(steps=steps))]))
    show(1, store=store.folder)
    assert (
        'User\'s reply:\n  | Yes.\nmcp__tracker__add:\n  | items[0].body: {"a": "b"}\n  | count: 2'
        in capsys.readouterr().out
    )
