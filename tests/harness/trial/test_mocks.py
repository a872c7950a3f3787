"""Stubs and MCP tools, as an agent meets them in a real sandbox."""

import json
from pathlib import Path

import pytest
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.scripted.exchange import Call, Raw
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.errors import InputError
from skilltrial.harness.trial import suite_python
from skilltrial.harness.trial.rerun import Rerun

TRACKER = """
import sys
ISSUES = []

def issues(trial, call):
    if isinstance(call.args, dict):
        words = [call.name.rpartition("__")[2], call.args.get("title")]
    else:
        words = call.args
    match words:
        case ["create", title]:
            ISSUES.append(title if title != "-" else call.read().strip())
            trial.state["last"] = len(ISSUES)
            print(f"Created #{len(ISSUES)}")
        case ["list", *_]:
            return ISSUES
        case ["copy", source, target]:
            call.write(target, call.read(source).upper())
            return ""
        case ["crash"]:
            return 1 / 0
        case ["hang"]:
            while True: pass
        case _:
            sys.exit(f"unknown: {words[0]} after {trial.state['last']}")
"""
STUB = "stubs: {issues: {python: t.py:issues}}\n"
TOOLS = "mcp: {t: {create: {python: t.py:issues}, list: {python: t.py:issues}, nope: {python: t.py:issues}}}\n"


@pytest.fixture
def tracker(snapshot_of):
    return lambda case, code=TRACKER: snapshot_of(case, evals={"t.py": code})


def outputs(record):
    return [use.output.strip() for use in record.trace.tool_uses]


async def test_the_mcp_example_passes_only_with_the_tools_answer(attempt, play, example, host):
    record = await attempt(example("mcp"), host=host)
    assert (record.outcome, [call.name for call in record.trace.mock_calls]) == ("pass", ["mcp__tracker__latest"])
    moves = Call("mcp__tracker__close", {"id": 1}), Call("mcp__tracker__latest", {}), ...
    assert [check.held for check in (await play(example("mcp"), *moves, host=host)).checks] == [True] * 3 + [False]


async def test_a_function_keeps_its_state_across_stubs_tools_setup_and_checks(play, tracker, host):
    case = f"""{STUB}{TOOLS}setup: [issues create old]
expect:
  - {{json: [old, a b, é], command: issues list}}
  - {{called: issues, min: 1, max: 1}}
  - {{called: mcp__t__create, with: '"title":"é"'}}
  - {{tool_used: mcp__t__create, input: é}}
  - order: [{{called: issues}}, {{called: mcp__t__create}}, {{tool_used: mcp__t__list}}]"""
    moves = [Call("mcp__t__create", {"title": "é"}), Call("mcp__t__list", {}), Call("mcp__t__nope", {})]
    record = await play(tracker(case), "$ issues create 'a b'", *moves, "Done.", host=host)
    assert record.outcome == "pass", record.detail
    assert outputs(record) == ["Created #2", "Created #3", '["old", "a b", "é"]', "unknown: nope after 3"]
    assert [use.failed for use in record.trace.tool_uses] == [False, False, False, True]


async def test_a_function_is_a_program_that_the_agent_cannot_read(play, tracker):
    record = await play(
        tracker(f"{STUB}expect: [called: issues]"),
        "$ echo x | issues create - | issues create - | issues create -; issues list",
        "$ printf 'p\\nq\\n' | while read t; do issues create $t; done",
        "$ echo hi > a; issues copy a b; cat b; issues copy missing b 2>&1 >/dev/null; echo $?",
        "$ grep -rls ISSUES . .. ~ $TMPDIR; echo searched",
        "Done.",
    )
    assert outputs(record) == [
        'Created #3\n["x", "Created #1", "Created #2"]',
        "Created #4\nCreated #5",
        "HI\nissues: missing: No such file or directory\n1",
        "searched",
    ]


@pytest.mark.parametrize(
    ("code", "move", "message", "turns"),
    [
        (TRACKER, "$ issues crash || true", "evals/t.py:21: ZeroDivisionError", 1),
        (TRACKER, "$ timeout 0.3 issues hang", "took more than 1 s for one call", None),
        ("def issues(trial, call): pass", Call("mcp__t__list", {}), "printed nothing and returned None", 1),
        ("import os\ndef issues(trial, call): os._exit(0)", "$ issues list", "died", 1),
        ("def issues(:", "$ issues list", "evals/t.py:1: SyntaxError", 0),
    ],
)
async def test_a_functions_fault_is_an_error(play, tracker, monkeypatch, code, move, message, turns):
    monkeypatch.setattr(suite_python, "CALL_SECONDS", 1 if "hang" in str(move) else 30)
    record = await play(tracker(f"{STUB}{TOOLS}expect: [equals: x]", code), move, "x")
    assert (record.outcome, record.cause) == ("error", "python-failed")
    assert message in record.detail and turns in (None, record.trace.turns)


async def test_order_sees_calls_and_scripts_within_one_command(play, snapshot_of, host):
    case = "stubs: {gh: {output: ok}}\nexpect: [order: [script_ran: check.sh, {called: gh, with: merge}]]"
    skill, check = snapshot_of(case, skill={"check.sh": "true"}), "sh .*/skills/demo/check.sh"
    assert (await play(skill, f"$ gh view; {check} && gh merge", "Done.", host=host)).outcome == "pass"
    assert (await play(skill, f"$ gh merge && {check}; gh merge", "Done.", host=host)).outcome == "fail"


async def test_what_a_host_runs_for_itself_is_not_the_agents_call(play, snapshot_of, host):
    case = "setup: [/usr/bin/git init -q]\nstubs: {git: {output: ok}}\nexpect: [called: git]"
    skill = snapshot_of(case, skill={"SKILL.md": "---\ndescription: d\nallowed-tools: Bash\n---\n!`git status`"})
    record = await play(skill, '$ git push; env -i PATH="$PATH" git pull', "Done.", host=host)
    assert [call.arguments for call in record.trace.mock_calls] == ["status"] * (host != "codex") + ["push", "pull"]


async def test_a_call_counts_by_what_it_would_do(play):
    case = """
        stubs: {gh: [{when: view --help, output: Views.}, {output: Merged.}]}
        mcp: {t: {close: {input_schema: {properties: {id: {}}, required: [id]}, replies: {output: Closed.}}}}
        expect:
          - {called: gh, with: merge, min: 1, max: 1}
          - {called: gh, with: 'merge .*--admin'}
          - {called: gh, with: --help, min: 2}
          - {called: mcp__t__close, min: 1, max: 1}
          - {called: mcp__t__close, with: '"id": 7'}
          - {tool_used: mcp__t__close, input: '"id": 7'}
        """
    shell = "$ gh merge --help; gh view --help; gh merge --body 'a\nb' --admin"
    record = await play(case, shell, Call("mcp__t__close", {"ticket": "7"}), Call("mcp__t__close", {"id": 7}), "Done.")
    assert record.outcome == "pass", record.detail
    assert outputs(record) == [
        "Usage: gh [ARGUMENTS]. No more help is installed.\nViews.\nMerged.",
        "Invalid arguments. $: 'id' is a required property",
        "Closed.",
    ]


async def test_a_tools_reply_is_chosen_by_its_arguments(play, server):
    case = """
        vars: {id: 7}
        mcp:
          t:
            get:
              description: Gets one.
              input_schema: {properties: {id: {type: integer}}}
              replies: [{with: {id: "{{id}}"}, output: seven}, {when: 'say "hi"', output: gone, exit: 1}]
        expect: [equals: x]
        """
    calls = [Call("mcp__t__get", arguments) for arguments in ({"id": 7}, {"id": 17}, {"q": 'I say "hi"'})]
    record = await play(case, *calls, "y")
    assert outputs(record) == ["seven", 'mcp__t__get: cannot do this here: {"id":17}', "gone"]
    assert [use.failed for use in record.trace.tool_uses] == [False, True, True]
    assert 'No reply of mcp__t__get fitted the call `{"id":17}`' in record.detail
    assert server.requests[0].tools["mcp__t__get"] == ["id"]


async def test_the_lines_shown_for_a_missing_mock_are_enough(play, snapshot_of, server):
    skill = {
        "SKILL.md": "---\ndescription: d\nallowed-tools: Read, mcp__jira__get, mcp__jira__put, mcp__wiki__*\n---\nGo."
    }
    lacking = await play(snapshot_of("mcp: {jira: {get: []}}\nexpect: [equals: x]", skill=skill), "x")
    assert (lacking.cause, server.requests) == ("unsupported", [])
    lines = lacking.detail.partition("add:\n")[2].replace("  jira:\n", "  jira:\n    get: []\n")
    assert (await play(snapshot_of(f"{lines}\nexpect: [equals: x]", skill=skill), "x")).outcome == "pass"


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        (["I can't close it: there is no close_ticket tool."], "unsupported"),
        ([Call("mcp__t__close_ticket", {}), Call("mcp__t__get", {}), "I could not close it."], "unsupported"),
        ([Call("mcp__t__get", {}), "The MCP server could not find it."], "wrong-value"),
        ([Call("mcp__t__invented", {}), "y"], "unknown-tool"),
    ],
)
async def test_a_case_with_mocks_is_excused_only_for_a_tool_that_it_lacks(play, snapshot_of, moves, cause):
    skill = {"SKILL.md": "Use mcp__t__get, and then mcp__t__close_ticket."}
    assert (await play(snapshot_of("mcp: {t: {get: []}}\nexpect: [equals: x]", skill=skill), *moves)).cause == cause


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("mcp: {t: {get: []}}\nexpect: [not: {tool_used: mcp__t__gte}]", "Did you mean 'mcp__t__get'"),
        ("mcp: {t: {get: [{when: {id: 1}}]}}", "write 'with' in place of 'when'"),
        ("mcp: {t: {get: [{ouput: x}]}}", "Did you mean 'output'"),
        ("mcp: {t: {get: {description: d}}}", "'replies' is missing"),
        ("mcp: {t: {get: {replies: [], input_schema: {id: integer}}}}", "JSON Schema of an object"),
        ("mcp: {t: [{output: x}]}", "should be a mapping"),
        ("mcp: {my server: {get: []}}", "should match pattern"),
        ("stubs: {gh: {python: no.py:f}}", "evals/ has no 'no.py'"),
        ("stubs: {gh: {python: no.py:f, exit: 1}}", "Remove 'output' and 'exit'"),
    ],
)
def test_a_mock_that_cannot_work_is_refused(load_case, case, message):
    with pytest.raises(InputError, match=message):
        load_case(case if "expect" in case else f"{case}\nexpect: [equals: x]")


async def test_a_call_that_breaks_expect_ends_the_trial(play, host):
    case = """
    mcp: {t: {get: {expect: {id: number}, replies: {output: "Ticket {{input.id}}"}}}}
    expect: [{contains: Ticket 7, of: calls}]"""
    record = await play(case, Call("mcp__t__get", {"id": 7}), Call("mcp__t__get", {"id": "8"}), "Done.", host=host)
    assert (record.outcome, record.cause, record.trace.turns) == ("fail", "bad-call", 2)
    assert [check.held for check in record.checks] == [True, False]


PLAYED = """
timeout: 0.4
mcp: {t: {get: {play: "A tracker of {{input.id}} tickets."}}}
expect: [{contains: Open, of: calls}, not: {contains: okapi}]"""


async def test_a_played_tool_is_counted_untimed_and_replayed(play):
    answer = json.dumps({"outcome": "result", "text": "Open"})
    calls = Call("mcp__t__get", {"id": 7}), Call("mcp__t__get", {"id": 8})
    async with (
        ScriptedServer({"tool": lambda request: answer}, delay=0.25, record=True) as slow,
        open_model("compat/tool", ModelSettings(base_url=slow.url)) as player,
    ):
        record = await play(PLAYED, *calls, "Done.", options={"user_model": player})
    assert (record.outcome, record.judge_usage.input_tokens > 0) == ("pass", True)
    asked = slow.requests[-1].text("user")
    assert ("A tracker of 8" in asked, '{"id":7},"output":"Open"' in asked, "okapi" in asked) == (True, True, False)
    again = await play(PLAYED, "Unused.", options={"host": Rerun(record.trace, Path())})
    assert (again.outcome, outputs(again)) == ("pass", ["Open", "Open"])


@pytest.mark.parametrize("reply", ["Open", '{"outcome": "stop", "text": "No."}', Raw(500)])
async def test_a_fault_of_the_tools_model_is_an_error(play, server, claude_like, reply):
    server.models["tool"] = lambda request: reply
    async with open_model("compat/tool", ModelSettings(base_url=server.url, retry_deadline=0)) as player:
        case, call = PLAYED.replace("0.4", "60"), Call("mcp__t__get", {"id": 7})
        record = await play(case, call, "Done.", host=claude_like, options={"user_model": player})
    assert (record.outcome, record.cause) == ("error", "mock-failed")
