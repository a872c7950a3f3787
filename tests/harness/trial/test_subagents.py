"""Subagents, to-do lists, the date and hooks, in whole trials."""

import datetime as dt
import json
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Call

MANIFEST = {".claude-plugin/plugin.json": '{"name": "kit"}'}
REVIEWER = "---\nname: reviewer\ndescription: Reviews code.\ntools: Read, Bash(git:*), mcp__t\n---\nYou are ZEBRA."


def delegating(kind, tool="Agent"):
    return Call(tool, {"description": "d", "prompt": "Look at it.", "subagent_type": kind, "run_in_background": False})


@pytest.fixture
def kit(snapshot_of):
    return lambda case, **files: snapshot_of(case, plugin=MANIFEST | {"agents/check.md": REVIEWER} | files)


async def test_a_plugins_subagent_works_in_the_same_trace(play, kit, server, claude_like):
    case = "date: 2021-03-14\nmcp: {t: {get: {output: x}}}\n"
    case += "expect: [{tool_used: Task, input: reviewer}, tool_used: mcp__t__get]"
    moves = delegating("kit:reviewer"), Call("mcp__t__get", {}), "All is well.", ...
    record = await play(kit(case), *moves, host=claude_like)
    assert record.outcome == "pass" and "All is well." in record.trace.answer
    assert [(use.name, use.agent) for use in record.trace.tool_uses] == [("Agent", ""), ("mcp__t__get", "kit:reviewer")]
    assert "plugin/agents/check.md" in record.files_used
    first, own = server.requests[:2]
    assert "Reviews code." in json.dumps(first.body) and "ZEBRA" not in json.dumps(first.body)
    assert "You are ZEBRA." in own.text("system") and "Do as you see fit" not in json.dumps(own.body)
    assert "2021-03-14" in own.text("system")
    assert {"Read", "Bash", "mcp__t__get"} <= own.tools.keys() and not {"Write", "Agent"} & own.tools.keys()


async def test_a_subagent_that_does_not_exist_was_not_used(play, kit, claude_like):
    record = await play(kit("expect: [tool_used: Agent]"), delegating("kit:gone"), "Done.", host=claude_like)
    assert (record.outcome, record.trace.turns) == ("fail", 2)


async def test_a_subagent_spends_the_trials_turns(play):
    record = await play("max_turns: 3\nexpect: [tool_used: Agent]", delegating("", "Task"), "$ true")
    assert (record.cause, record.trace.turns) == ("turn-limit", 3)


@pytest.mark.hosts
async def test_codex_does_not_vouch_for_what_its_subagent_did(play):
    spawn = Call("spawn_agent", {"message": "Look at it."}, "multi_agent_v1")
    record = await play("expect: [tool_used: Task, not: {tool_used: Bash}]", spawn, "Done.", host="codex")
    assert [check.held for check in record.checks] == [True, None]


async def test_the_todo_tools_always_work_and_are_listed_where_a_skill_names_them(play, snapshot_of, server):
    calls = {
        "TodoWrite": {"todos": []},
        "TaskCreate": {"subject": "Test"},
        "TaskUpdate": {"taskId": "1", "status": "completed"},
        "TaskList": {},
    }
    record = await play("expect: [contains: '[completed] Test']", *map(Call, calls, calls.values()), ...)
    assert record.outcome == "pass" and not any(use.failed for use in record.trace.tool_uses)
    assert server.requests[0].tools.keys().isdisjoint([*calls, "AskUserQuestion", "Task"])
    await play(snapshot_of("expect: [equals: x]", skill={"SKILL.md": "Keep a list with TodoWrite."}), "x")
    assert "TodoWrite" in server.requests[-1].tools


async def test_a_case_can_set_the_date(play, server, host):
    case = "vars: {day: 2021-03-14}\ndate: '{{day}}'\nfiles: {a: x}\nexpect: [contains: 2021-03-14]"
    assert (await play(case, "$ date -u -r a +%F", ..., host=host)).outcome == "pass"
    assert "today's date to be 2021-03-14" in server.requests[0].text("system")


def test_stored_replies_still_match_tomorrow(cli, apple, commit, served, edit, monkeypatch):
    def model(request):
        return Call("Bash", {"command": "ls -l"}) if not request.results else request.text("system")[:27]

    (apple / "evals/trials.yaml").write_text(
        'cases: [{name: c, prompt: /apple, files: {a: x}, expect: [regex: "^Today\'s date is 20"]}]'
    )
    commit()
    options = f"gate --base main --direct --json --drop 0.5 {served(model)}"
    (apple / "notes.txt").write_text("one")
    cli(options)
    monkeypatch.setattr("skilltrial.harness.trial.staging.today", lambda: dt.date.today() + dt.timedelta(days=2))
    (apple / "notes.txt").write_text("two")
    tomorrow = cli(options.replace("--json", ""))
    shared, _, total = tomorrow.text.partition(" replies were used again")[0].split()[-3:]
    assert shared == total


def test_a_run_says_that_it_leaves_a_plugins_hooks_out(cli, apple):
    for path, text in (MANIFEST | {"hooks/hooks.json": '{"hooks": {}}'}).items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)
    assert "use --host claude-code" in cli("run skills/apple --direct --trials 1").text
    cli("run skills/apple --direct --trials 1 --model scripted/guesser")
    assert "comes with hooks" in cli("show 2").text
