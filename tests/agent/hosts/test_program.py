"""The adapters, fed what Claude Code 2.1.358 and Codex 0.177.4 printed. record_streams.py has the scenes."""

import json
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.hosts.claude_code import ClaudeCode
from skilltrial.agent.hosts.codex import Codex
from skilltrial.agent.hosts.interface import Task
from skilltrial.agent.trace import Message, Trace
from skilltrial.errors import MeasurementError

STREAMS = Path(__file__).with_name("streams")
EXECUTABLES = {"claude-code": "claude", "codex": "codex"}
PATHS = {"claude-code": "/v1/messages", "codex": "/v1/responses"}
CODEX = """#!/usr/bin/env python3
import os, tomllib, urllib.request as web
url = tomllib.load(open(os.path.expanduser("~/.codex/config.toml"), "rb"))["model_providers"]["trial"]["base_url"]
web.urlopen(web.Request(url + "/responses", b'{{"input": []}}', {{"x-api-key": os.environ["TRIAL_API_KEY"]}}))
print({events!r})
"""


@pytest.fixture
def replay(bench, program):
    """Stands in for the program: sends one request, prints a recording, and exits 0."""

    async def run(scene, prompt="Go.", request=None, lines=slice(None), calls_model=True, **task):
        host = scene.split("/")[0]
        bench.install(bench.skills_dir(host), "apple", "Run `scripts/number.sh`.")
        bench.install(bench.skills_dir(host), "forked", "Run `scripts/number.sh` apart.", "context: fork\n")
        bench.play("Unused.")
        stream = "\n".join((STREAMS / f"{scene}.jsonl").read_text().splitlines()[lines])
        call = f"post({request or {}!r}, {PATHS[host]!r})" if calls_model else ""
        program(f"{call}\nprint('A warning.\\n[]')\nprint({stream!r})", EXECUTABLES[host])
        return await bench.run(host, prompt, **task)

    return run


def calls(trace):
    return [(use.name, *use.arguments.values(), use.failed, use.exit_code) for use in trace.tool_uses]


async def test_claude_codes_tools_and_skills(replay, loads):
    trace = await replay("claude-code/work")
    assert calls(trace) == [
        ("Skill", "quince", True, None),
        ("Skill", "apple", False, None),
        ("Bash", "scripts/number.sh", True, 127),
        ("Bash", ".claude/skills/apple/scripts/number.sh", False, 0),
        ("Read", ".claude/skills/forked/SKILL.md", False, None),
    ]
    assert loads(trace) == [("apple", "tool"), ("forked", "read")]
    assert {"Bash", "Skill", "Agent", "Grep", "WebFetch"}.intersection(trace.only_tools) == {"Bash", "Skill", "Agent"}
    assert (trace.answer, trace.ending, trace.tool_uses[3].output) == ("4127", "answered", "4127")


async def test_codexs_commands_go_by_claude_codes_names(replay, loads):
    trace = await replay("codex/work")
    assert calls(trace) == [
        ("Bash", "ls .agents/skills/forked/SKILL.md", False, 0),
        ("Bash", "cat SKILL.md", False, 0),
        ("Bash", "scripts/number.sh", True, 127),
        ("Bash", 'echo "it\'s $(.agents/skills/apple/scripts/number.sh)"', False, 0),
        ("Write", "/project/note.txt", False, None),
        ("Bash", "sleep 60", False, None),
    ]
    assert (trace.answer, trace.ending, loads(trace)) == ("4127", "answered", [("apple", "read")])


async def test_a_forked_skill_is_seen_in_the_request_and_its_commands_in_the_stream(replay, loads):
    body = "Base directory for this skill: /project/.claude/skills/forked\n\nRun it."
    earlier = [{"role": "user", "content": body.replace("forked", "apple")}, {"role": "assistant", "content": "Yes."}]
    request = {"messages": [*earlier, {"role": "user", "content": [{"type": "text", "text": body}]}]}
    trace = await replay("claude-code/fork", "/forked", request)
    assert (trace.answer, trace.ending, loads(trace)) == ("4127", "answered", [("forked", "slash")])
    assert calls(trace) == [("Bash", ".claude/skills/forked/scripts/number.sh", False, 0)]


@pytest.mark.parametrize("injected", [True, False])
async def test_codex_is_given_a_mention_and_counts_as_loading_only_what_it_sends(replay, injected):
    text = "<skill>\n<name>forked</name>\n<path>/project/.agents/skills/forked/SKILL.md</path>\nRun it.\n</skill>"
    request = {"input": [{"role": "user", "content": [{"type": "input_text", "text": text if injected else "Hi."}]}]}
    request["messages"] = []
    trace = await replay("codex/work", "/forked a /b", request)
    assert trace.steps[0] == Message(role="user", text="$forked a /b")
    assert ("forked" in trace.loaded_skills) is injected


@pytest.mark.parametrize("host", EXECUTABLES)
async def test_a_trigger_case_ends_when_its_skill_loads(replay, host):
    trace = await replay(f"{host}/work", stop_on_skills=("apple",))
    assert (trace.ending, trace.loaded_skills, len(trace.tool_uses)) == ("skill-loaded", ["apple"], 2)


@pytest.mark.parametrize("host", EXECUTABLES)
async def test_a_trigger_case_goes_on_past_a_neighbour(replay, host):
    trace = await replay(f"{host}/work", stop_on_skills=("forked",))
    expected = ("skill-loaded", ["apple", "forked"]) if host == "claude-code" else ("answered", ["apple"])
    assert (trace.ending, trace.loaded_skills) == expected


def test_claude_codes_thoughts_and_its_call_of_a_missing_tool():
    program = ClaudeCode(Task("Go.", ()), SimpleNamespace(outside=None, clock=None, shared=()), trace := Trace())
    error = "<tool_use_error>Error: No such tool available: Read</tool_use_error>"
    for role, block in [
        ("assistant", {"type": "thinking", "thinking": "First."}),
        ("assistant", {"type": "tool_use", "id": "a", "name": "Read", "input": {}}),
        ("user", {"type": "tool_result", "tool_use_id": "a", "content": error, "is_error": True}),
        ("assistant", {"type": "text", "text": "41?</think>42"}),
    ]:
        program.read_event({"type": role, "message": {"content": [block]}})
    program.read_event({"type": "result", "is_error": False, "result": "41?</think>42"})
    said = [(step.role, step.text) for step in trace.steps if step.kind == "message"]
    assert said == [("thoughts", "First."), ("thoughts", "41?"), ("assistant", "42")]
    assert (trace.answer, trace.tool_uses[0].rejected) == ("42", "no-such-tool")


def test_codexs_call_of_a_missing_tool_is_read_once_from_its_requests():
    program = Codex(Task("Go.", ()), SimpleNamespace(outside=None, clock=None, shared=()), trace := Trace())
    call = {"type": "function_call", "call_id": "a", "name": "Bash", "arguments": '{"command": "ls"}'}
    for _ in range(2):
        program.read_request({"input": [call, {"call_id": "a", "output": "unsupported call: Bash"}]})
    [use] = trace.tool_uses
    assert (use.name, use.arguments, use.rejected) == ("Bash", {"command": "ls"}, "no-such-tool")


async def test_a_skill_that_claude_code_cannot_expand_is_not_an_error(replay):
    trace = await replay("claude-code/aborted", "/broken", calls_model=False)
    assert trace.ending == "skill-aborted"
    assert "exit 3" in trace.answer


@pytest.mark.parametrize("host", EXECUTABLES)
async def test_a_reported_error_is_an_error_despite_exit_code_0(replay, host):
    with pytest.raises(MeasurementError, match="The trial is over") as raised:
        await replay(f"{host}/outage")
    assert raised.value.cause == "host-error"


@pytest.mark.parametrize("host", EXECUTABLES)
async def test_a_stream_that_stops_short_is_an_error(replay, host):
    with pytest.raises(MeasurementError, match="before it had finished"):
        await replay(f"{host}/work", lines=slice(-1))


def test_half_a_surrogate_pair_from_a_host_is_stored(apple, outcomes, cli, tmp_path, monkeypatch):
    """JavaScript cuts long output between the halves."""
    events = [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "cut \ud83d"}},
        {"type": "turn.completed"},
    ]
    (program := tmp_path / "codex").write_text(CODEX.format(events="\n".join(map(json.dumps, events))))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert outcomes("--host", "codex", "--model", "scripted/careful") == {"careful": "skill-not-loaded"}
    assert "cut" in cli("show 1").text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "name"), [(ClaudeCode, "claude-code"), (Codex, "codex")])
@settings(settings.get_profile("fuzz"))
@given(random=st.randoms(use_true_random=True))
def test_a_hosts_events(kind, name, damage, random):
    events = [json.loads(line) for line in (STREAMS / name / "work.jsonl").read_text().splitlines()]
    program = kind(Task("Go.", ()), SimpleNamespace(outside=None, clock=None, shared=()), trace := Trace())
    with suppress(MeasurementError):
        for event in events:
            program.read_line(json.dumps(damage(event, random) if random.random() < 0.3 else event))
    assert Trace.model_validate(trace.model_dump()) == trace
