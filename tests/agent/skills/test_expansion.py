import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.skills.expansion import INJECTION, split_arguments, substitute

# What Claude Code 2.1.358 sent to a loopback server for `claude -p "/s ARGUMENTS"`. Null: it sent nothing.
CAPTURED = Path(__file__).with_name("claude_code_expansions.jsonl").read_text(encoding="utf-8").splitlines()

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("line", CAPTURED, ids=range(1, len(CAPTURED) + 1))
async def test_expansion_agrees_with_claude_code(agent, line):
    case = json.loads(line)
    folder = agent.install("s", case["body"], case["fields"])
    trace = await agent.run(f"/s {case['arguments']}", header="base-directory")
    if case["sent"] is None:
        assert (trace.ending, agent.model.seen) == ("skill-aborted", [])
    else:
        body = case["sent"].replace("<PROJECT>", str(agent.sandbox.project))
        assert agent.said("user") == [f"Base directory for this skill: {folder}\n\n{body}"]


@quick
@given(st.lists(st.text(" \t\n'\"\\$ab!", max_size=6), max_size=5))
def test_words_quoted_for_a_shell_come_back(words):
    assert split_arguments(shlex.join(words)) == words


@quick
@given(st.text("!` \na'\"\\", max_size=14), st.sampled_from(["plain", "a $ARGUMENTS b", "a $0 and $1 b"]))
def test_arguments_never_become_a_command(arguments, body):
    assert not INJECTION.search(substitute(body, arguments))


async def test_an_injected_command_is_confined(agent, tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    agent.install("s", f"!`cat {tmp_path}/secret`")
    trace = await agent.run("/s")
    assert trace.ending == "skill-aborted"
    assert "hunter2" not in trace.model_dump_json()


async def test_an_injected_command_counts_towards_the_time_limit(agent):
    agent.install("s", "!`sleep 30`")
    assert (await agent.run("/s", timeout=0.1)).ending == "timeout"


@pytest.mark.parametrize(("body", "arguments"), [("!`true` " * 101, ""), ("$0" * 30_000, "x" * 1000)], ids=["!", "$"])
async def test_a_body_that_would_explode_is_refused(agent, body, arguments):
    agent.install("s", body)
    trace = await agent.run(f"/s {arguments}")
    assert (trace.ending, trace.tool_uses) == ("skill-aborted", [])
