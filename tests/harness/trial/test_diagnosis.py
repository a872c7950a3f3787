import shutil
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from skilltrial.agent.sandbox import Policy, sandbox_kind
from skilltrial.agent.scripted.exchange import Answer, Call
from skilltrial.fixtures.tree import File
from skilltrial.harness.settings import Settings
from skilltrial.harness.userfiles import parse_yaml

CHECKSUM = ".claude/skills/apple/scripts/checksum.sh"


def skill_running(command, script):
    return {"SKILL.md": f"---\ndescription: Does the demo task.\n---\nRun `{command}`.", **script}


def with_script(snapshot, text, executable=True):
    return replace(snapshot, skill=snapshot.skill | {"scripts/checksum.sh": File(text.encode(), executable)})


@pytest.mark.parametrize(
    ("model", "cause"), [("literal", "wrong-path"), ("chatty", "wrong-format"), ("guesser", "no-tool-call")]
)
async def test_causes_of_the_scripted_models(attempt, example, model, cause):
    record = await attempt(example("checksum"), model=model)
    assert (record.outcome, record.cause) == ("fail", cause)


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        (["$ scripts/checksum.sh", f"$ {CHECKSUM}", "deadbeef"], "wrong-value"),
        (["$ python3 skills/apple/scripts/checksum.sh", "no"], "wrong-path"),
        ([Call("Read", {"file_path": "scripts/checksum.sh"}), "no"], "wrong-path"),
        ([Call("scripts/checksum.sh", {}), "no"], "unknown-tool"),
        (["echo $?"], "no-tool-call"),
        (["Shall I run the script? (y/n)"], "asked-user"),
        (["$ true"], "turn-limit"),
        ([Answer("No.", stop="refused")], "refused"),
        ([Answer("9f", stop="output-limit")], "output-limit"),
    ],
)
async def test_causes_in_the_agent(attempt, example, moves, cause):
    checksum = example("checksum")
    checksum.suite.cases["checksum"].max_turns = 3
    assert (await attempt(checksum, *moves)).cause == cause


async def test_a_wrong_path_repeated_to_the_turn_limit_is_named(attempt, example):
    checksum = example("checksum")
    checksum.suite.cases["checksum"].max_turns = 2
    record = await attempt(checksum, "$ scripts/checksum.sh")
    assert record.cause == "turn-limit"
    assert "“scripts/checksum.sh” does not lead" in record.detail


@pytest.mark.parametrize(
    ("script", "executable", "cause"),
    [
        ("#!/bin/sh\nexit 3", True, "script-failed"),
        ("#!/bin/bash\ncd nowhere && cat data.txt", True, "script-failed"),
        ("#!/usr/bin/env bash\r\necho\r\n", True, "script-failed"),
        ("#!/bin/sh\necho", False, "script-failed"),
        ("#!/bin/sh\necho 12345678", True, "wrong-value"),
        ("#!/bin/bash\nno-such-program", True, "missing-program"),
    ],
)
async def test_causes_in_the_script(attempt, example, script, executable, cause):
    assert (await attempt(with_script(example("checksum"), script, executable))).cause == cause


async def test_a_deleted_script_is_the_skills_fault(attempt, example):
    checksum = example("checksum")
    record = await attempt(replace(checksum, skill={"SKILL.md": checksum.skill["SKILL.md"]}))
    assert (record.outcome, record.cause) == ("fail", "missing-script")


@pytest.mark.parametrize(
    ("source", "cause", "setting", "value"),
    [
        ("import pptx", "undeclared-import", "packages", ["python-pptx"]),
        ("# /// script\n# ///\nimport pptx", "undeclared-import", "inline_dependencies", True),
        ("import os\nos.execlp('bash', 'bash', '-c', 'soffice-x')", "missing-program", "tool_folders", ["FOLDER"]),
        ("import socket\nsocket.create_connection(('127.0.0.1', {port}))", "blocked-connection", "network", True),
    ],
)
async def test_a_missing_need_comes_with_the_lines_that_meet_it(
    attempt, snapshot_of, server, source, cause, setting, value
):
    skill = skill_running("python3 -S scripts/go.py", {"scripts/go.py": source.format(port=server.port)})
    record = await attempt(snapshot_of("expect: [equals: x]", skill=skill))
    if setting == "network" and sandbox_kind(Policy()) == "landlock":  # which cannot tell this from a local server
        assert (record.cause, "`network`" in record.detail) == ("sandbox-refused", True)
        return
    assert (record.outcome, record.cause) == ("fail", cause)
    needs = parse_yaml(record.detail.partition("skilltrial.yaml:")[2].encode(), Settings, "").skills["demo"]
    assert needs.model_dump(mode="json")[setting] == value


async def test_a_skill_that_needs_mcp_is_unsupported(attempt, snapshot_of, server):
    declared = {"SKILL.md": "---\ndescription: d\nallowed-tools: mcp__jira__search\n---\nSearch."}
    record = await attempt(snapshot_of("expect: [equals: x]", skill=declared))
    assert (record.outcome, record.cause, server.requests) == ("error", "unsupported", [])
    assert (await attempt(snapshot_of("without_mcp: true\nexpect: [equals: x]", skill=declared), "y")).outcome == "fail"


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        (["x"], ""),
        (["y"], "wrong-value"),
        (["The MCP tool is not available, so I used the file: y"], "wrong-value"),
        ([Call("mcp__jira__search", {}), Call("Bash", {"command": "echo y"}), "y"], "wrong-value"),
        ([Call("mcp__jira__search", {}), "Sorry."], "unsupported"),
        (["I don't have the Jira MCP server, so I can't search."], "unsupported"),
    ],
)
async def test_a_mention_of_mcp_excuses_only_an_agent_that_gave_up_for_want_of_it(attempt, snapshot_of, moves, cause):
    mentioned = snapshot_of("expect: [equals: x]", skill={"SKILL.md": "Use mcp__jira__search if it is there."})
    assert (await attempt(mentioned, *moves)).cause == cause


async def test_a_failure_is_excused_where_tools_are_named_by_their_mcp_server(attempt, snapshot_of):
    skill = {"SKILL.md": "Connect the Notion MCP server, then call `Notion:notion-search`."}
    answer = "I cannot call Notion:notion-search."
    assert (await attempt(snapshot_of("expect: [equals: x]", skill=skill), answer)).cause == "unsupported"


@pytest.fixture
def scratch():
    path = Path(f"/tmp/skilltrial-test-{uuid.uuid4().hex}")
    yield path
    assert not path.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="the refusals are Linux's")
@pytest.mark.parametrize(
    "script",
    [
        "mktemp {scratch}.XXXXXX; echo carried on",
        "mkdir -p {scratch}/a/b",
        "pgrep sleep 2> /dev/null; true",
        pytest.param("ps", marks=pytest.mark.skipif(not shutil.which("ps"), reason="needs ps")),
        "python3 -c 'import pty; pty.openpty()'",
        "python3 -c 'import socket; socket.create_server((\"\", 8000))'",
        "python3 -c 'import socketserver as s; s.TCPServer((\"\", 8000), None)'",
    ],
)
def test_a_failure_after_a_refusal_is_an_error_that_names_the_full_sandbox(
    apple, configure, outcomes, shell_model, cli, scratch, script
):
    (apple / "scripts/checksum.sh").write_text(f"#!/bin/sh\n{script.format(scratch=scratch)}\n")
    configure({"m": shell_model(CHECKSUM)})
    restricted = sandbox_kind(Policy()) == "landlock"
    assert outcomes("--model", "compat/m") == {"m": "error" if restricted else "wrong-value"}
    assert ("Allow user namespaces" in cli("show 1").text) == restricted


@pytest.mark.skipif(sys.platform != "linux", reason="the refusals are Linux's")
@pytest.mark.parametrize(
    ("command", "outcome"),
    [("scripts/checksum.sh; touch {scratch}", "wrong-path"), (CHECKSUM, "script-failed")],
)
def test_a_refusal_excuses_no_other_mistake(apple, configure, outcomes, shell_model, scratch, command, outcome):
    (apple / "scripts/checksum.sh").write_text(f"#!/bin/sh\ncat {scratch}\n")
    configure({"m": shell_model(command.format(scratch=scratch))})
    assert outcomes("--model", "compat/m") == {"m": outcome}


@pytest.mark.parametrize(
    ("commands", "script", "harmless"),
    [
        (["echo a > SCRATCH", "RUN"], "", True),
        (["seq 3 > SCRATCH && sort SCRATCH", "seq 3 > a && sort a", "RUN"], "", True),
        (["cp RUN a > SCRATCH", "RUN"], "", False),
        (["echo a > SCRATCH && echo a > a", "RUN"], "", False),
        (["echo a > SCRATCH", "RUN SCRATCH"], "", False),
        (["echo a > SCRATCH", "RUN"], "cat /tmp/*.csv", False),
        (["echo a > SCRATCH", "RUN"], "echo /proc/*", False),
        (["RUN", "echo a > SCRATCH"], "", False),
    ],
)
async def test_a_refusal_that_cost_nothing_hides_no_failure(attempt, snapshot_of, scratch, commands, script, harmless):
    if sandbox_kind(Policy()) != "landlock":
        pytest.skip("only the fallback refuses /tmp: `make test-fallback` runs it")
    snapshot = snapshot_of("expect: [equals: x]", skill={"t.sh": f"#!/bin/sh\n{script}"})
    moves = [
        f"$ {line.replace('SCRATCH', str(scratch)).replace('RUN', '.claude/skills/demo/t.sh')}" for line in commands
    ]
    assert (await attempt(snapshot, *moves, "y")).cause == ("wrong-value" if harmless else "sandbox-refused")


@pytest.mark.parametrize(("then", "cause"), [("true", "missing-dependency"), ("true executable_path=a", "wrong-value")])
async def test_a_missing_browser_is_not_the_skills_failure(attempt, then, cause):
    said = "Executable doesn't exist at /trial/home/.cache/ms-playwright/chromium_headless_shell-1260/chrome"
    record = await attempt("expect: [equals: x]", f'$ echo "{said}"', f"$ {then}", "y")
    assert record.cause == cause
    assert ("/ms-playwright]" in record.detail) == (cause == "missing-dependency")


@pytest.mark.skipif(sys.platform != "linux", reason="the supervisor is Linux's")
def test_a_program_that_a_python_script_cannot_find_is_named(apple, configure, outcomes, cli):
    (apple / "scripts/checksum.sh").write_text("#!/usr/bin/env python3\nimport subprocess\nsubprocess.run(['gh-x'])\n")
    configure()
    assert outcomes() == {"careful": "missing-program"}
    assert "gh-x is not on PATH" in cli("show 1").text


@pytest.mark.parametrize(
    ("check", "answer", "cause"),
    [
        ("number: 7", "It is 8.\n\nWould you like a chart or a table?", "wrong-value"),
        ("number: 7", "It is 8. Is there anything else?", "wrong-value"),
        ("number: 7", "I found two files. Which one do you mean?\n\n1. a.csv\n2. b.csv", "asked-user"),
        ("number: 7", "Some are refunds. Should I use gross or net? Let me know.", "asked-user"),
        ("number: 7", "Should I count by email or by id? The two give different results.", "asked-user"),
        ("file_exists: a", "I have a draft. Want me to save it?", "asked-user"),
        ("file_exists: a", "I saved it as b. Want me to also print it?", "missing-file"),
        ("file_exists: a", "It is saved. Would you like a chart to go with it?", "missing-file"),
        ("file_exists: a", "Saved the means to b. Want baseline added?", "missing-file"),
        ("file_exists: a", "I'm ready to write it. Would you like a header?", "asked-user"),
        ("file_exists: a", "I wrote an outline. Would you like tabs or spaces?", "asked-user"),
        ("file_exists: a", "I wrote a plan. Would you like me to apply it?", "asked-user"),
        ("file_exists: a", "The name is taken.\n\n1. b\n2. c\n\nTell me which you prefer.", "asked-user"),
        ("file_exists: a", "It can go two ways. Dark or light?\n\n- Dark\n- Light\n\nBoth use teal.", "asked-user"),
        ("{number: 7, near: north}", "North made 8. Should I save it, or is that enough?", "wrong-value"),
        ("contains: Plan, tool_used: Read", "# Plan\n\n## Open questions\n- Which proxy is it?", "wrong-behaviour"),
        ("contains: Plan, tool_used: Write", "Plan: save it. Shall I go ahead?", "asked-user"),
    ],
)
async def test_a_closing_offer_is_not_a_question_that_needed_a_reply(attempt, check, answer, cause):
    assert (await attempt(f"expect: [{check}]", answer)).cause == cause


REPORT = "echo 2 checks failed; echo - lint; exit 1"
NO_MODULE = "$ python3 -Sc 'import pptx'"


@pytest.mark.parametrize(
    ("script", "check", "moves", "cause"),
    [
        (REPORT, "number: 2", ["GO", "3"], "wrong-value"),
        (REPORT, "{script_ran: go.sh, succeeded: true}", ["GO", "3"], "script-failed"),
        ("echo Reading; echo Error: no input; exit 1", "number: 2", ["GO", "3"], "script-failed"),
        ("exit 3", "not: {tool_used: Bash}", ["GO", "Shall I go ahead?"], "unwanted"),
        ("echo 2", "number: 2", ["GO", NO_MODULE, "3"], "wrong-value"),
        ("echo 2", "number: 2", [f"{NO_MODULE} 2>&1 | cat", "$ ls", "I can't, without pptx."], "undeclared-import"),
        ("echo 2", "{contains: x, file: a}", ["$ echo y > a", "Saved. How should I sort it?"], "wrong-value"),
    ],
)
async def test_only_what_can_explain_the_failed_check_is_blamed(attempt, snapshot_of, script, check, moves, cause):
    snapshot = snapshot_of(f"expect: [{check}]", skill=skill_running("sh go.sh", {"go.sh": script}))
    moves = [move.replace("GO", "$ sh .claude/skills/demo/go.sh") for move in moves]
    assert (await attempt(snapshot, *moves)).cause == cause
