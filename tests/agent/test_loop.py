import asyncio

import pytest
from skilltrial.agent.providers.conversation import Reply, ToolCall
from skilltrial.agent.sandbox import Sandbox
from skilltrial.agent.trace import SkillLoad, Usage
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

LIST = ("Bash", {"command": "ls"})


def loads(trace):
    return [(step.name, step.via) for step in trace.steps if isinstance(step, SkillLoad)]


async def test_the_catalog_has_descriptions_and_nothing_else(agent):
    agent.install("a", "BODY", "when_to_use: On Mondays.\n", files={"references/r.md": "REFERENCE"})
    agent.install("b", fields="user-invocable: false\n", description="x" * 2000)
    agent.install("manual", fields="disable-model-invocation: true\n")
    agent.install("broken", files={"SKILL.md": "---\nname"})
    await agent.run("Hello", system_suffix="Be brief.")
    system = agent.model.seen[0].system
    opening, entries, _, suffix = system.split("\n\n")
    assert opening == "You have access to the following skills:"
    assert entries == f"- a: Does a thing. - On Mondays.\n- b: {'x' * 1535}…"
    assert (suffix, agent.said("system"), agent.said("user")) == ("Be brief.", [system], ["Hello"])


async def test_without_skills_there_is_no_catalog_and_no_skill_tool(agent):
    await agent.run("Hello")
    assert agent.model.seen[0].system == ""
    assert {tool.name for tool in agent.model.seen[0].tools} == {
        "Read",
        "Write",
        "Edit",
        "Bash",
        "Glob",
        "Grep",
        "Agent",
    }


@pytest.mark.parametrize(
    ("prompt", "messages"),
    [
        ("/a /b x y", ["a[x y]", "b[x y]"]),
        ("/a\n/b\nx", ["a[x]", "b[x]"]),
        ("/a /nope /b", ["a[/nope /b]"]),
        ("/a /fork x", ["a[/fork x]"]),
        ("/a /hidden x", ["a[/hidden x]"]),
        ("/a " * 7, ["a[/a]"] * 6),
        ("/manual", ["manual[]"]),
        ("/declared", ["folder[]"]),
        *((text, [text]) for text in ("/etc/hosts is empty", "/a/b", "/a, x", "/A", "/", "see /a")),
    ],
)
async def test_slash_commands(agent, prompt, messages):
    fields = {"fork": "context: fork\n", "hidden": "user-invocable: no\n", "manual": "disable-model-invocation: on\n"}
    for name in ("a", "b", *fields):
        agent.install(name, f"{name}[$ARGUMENTS]", fields.get(name, ""))
    agent.install("folder", "folder[$ARGUMENTS]", "name: declared\n")
    await agent.run(prompt, header="none")
    assert agent.said("user") == messages


@pytest.mark.parametrize(("name", "reason"), [("hidden", "user-invocable"), ("broken", "never closed")])
async def test_a_skill_that_cannot_be_invoked_says_why(agent, name, reason):
    agent.install("hidden", fields="user-invocable: false\n")
    agent.install("broken", files={"SKILL.md": "---\nname"})
    trace = await agent.run(f"/{name}")
    assert (trace.ending, trace.turns) == ("skill-aborted", 0)
    assert reason in trace.answer


async def test_the_skill_tool(agent):
    agent.install("a", "a[$ARGUMENTS]")
    agent.install("manual", "SECRET", "disable-model-invocation: true\n")
    agent.install("failing", "!`exit 3`")
    calls = [{"name": "a", "args": "x"}, {"name": "/a", "args": 7}, {"name": "manual"}, {}, {"name": "failing"}]
    trace = await agent.run("/a x", *(("Skill", call) for call in calls), "Done.", header="none")
    again, other, manual, unnamed, failing = (use for use in trace.tool_uses if use.name == "Skill")
    assert "already loaded" in again.output
    assert other.output == "a[7]"
    assert manual.failed and "SECRET" not in manual.output
    assert unnamed.failed and "a, failing" in unnamed.output
    assert failing.failed and "exit code 3" in failing.output
    assert (trace.answer, trace.loaded_skills) == ("Done.", ["a", "failing"])


@pytest.mark.parametrize(("hint", "sent"), [("", "BODY"), ("argument-hint: [file]\n", "BODY\n\nARGUMENTS: x")])
async def test_a_fork_shares_only_its_answer_and_the_limits(agent, hint, sent):
    agent.install("f", "BODY", f"context: fork\n{hint}")
    moves = ("Skill", {"name": "f", "args": "x"}), Reply("CHILD", seconds=5), "PARENT"
    trace = await agent.run("QUESTION", *moves, header="none")
    _, child, parent = agent.model.seen
    assert (child.system, [item.text for item in child.items]) == ("", [sent])
    assert "Skill" not in {tool.name for tool in child.tools}
    assert parent.items[-1].text.endswith("CHILD") and "BODY" not in repr(parent)
    assert (trace.answer, trace.turns, trace.seconds) == ("PARENT", 3, 5)


async def test_disallowed_tools_last_until_the_user_speaks(agent):
    agent.install("a", fields="disallowed-tools: Write Bash(rm *)\n")
    write = ("Write", {"file_path": "f", "content": ""})
    trace = await agent.run(
        "/a", write, ("Bash", {"command": "rm -f x"}), LIST, "May I?", write, "Done.", replies=("Yes",)
    )
    assert [use.failed for use in trace.tool_uses] == [True, True, False, False]


@pytest.mark.parametrize("name", ["kit:a", "a"])
async def test_a_plugins_skill(agent, name):
    root = agent.sandbox.home / "plugin"
    agent.skills_dir = root / "skills"
    agent.sandbox.write(root / ".claude-plugin/plugin.json", '{"name": "kit"}')
    agent.install("a", "${CLAUDE_PLUGIN_ROOT}/shared.md !`test -d ${CLAUDE_PLUGIN_DATA} && echo made`")
    trace = await agent.run(f"/{name}", header="none", plugin_root=root)
    assert "\n- kit:a: " in agent.said("system")[0]
    assert (agent.said("user"), trace.loaded_skills) == ([f"{root}/shared.md made"], ["a"])


@pytest.mark.parametrize(
    ("call", "loaded"),
    [
        (("Skill", {"name": "pdf"}), [("pdf", "tool")]),
        (("Read", {"file_path": ".claude/skills/pdf/SKILL.md"}), [("pdf", "read")]),
        ("cat .claude/skills/my-pdf/SKILL.md", [("my-pdf", "read")]),
        ("sed -n '1,200p' .claude/skills/pdf/SKILL.md; false", [("pdf", "read")]),
        ("cd .claude/skills/pdf && cat -n SKILL.md", [("pdf", "read")]),
        ("cat .claude/skills/p*/*.md", [("pdf", "read")]),
        (("Read", {"file_path": "skills/pdf/SKILL.md"}), []),
        ("ls -l .claude/skills/pdf/SKILL.md; find . -name SKILL.md | xargs wc", []),
        ("head -3 .claude/skills/pdf/SKILL.md", []),
        ("cat elsewhere/skills/pdf/SKILL.md", []),
    ],
)
async def test_a_trigger_case_stops_when_a_skill_loads_at_any_turn(agent, call, loaded):
    for name in ("pdf", "my-pdf"):
        agent.install(name, "The same opening words in both.", description=f"About {name}.")
    call = ("Bash", {"command": call}) if isinstance(call, str) else call
    trace = await agent.run("Help", LIST, call, "Done.", stop_on_skills=("pdf", "my-pdf"))
    assert loads(trace) == loaded
    assert (trace.ending, trace.turns) == (("skill-loaded", 2) if loaded else ("answered", 3))


async def test_scripted_replies_continue_the_conversation(agent):
    agent.install("a", "BODY")
    trace = await agent.run("Start", "Shall I?", "Which?", "Done.", replies=("Yes", "/a"), header="none")
    assert [item.text for item in agent.model.seen[-1].items] == ["Start", "Shall I?", "Yes", "Which?", "BODY"]
    assert trace.answer == "Done."


async def test_a_models_mistakes_go_back_to_it(agent):
    garbled = Reply("", (ToolCall("1", "Bash", {}, problem="the arguments are not JSON"),))
    trace = await agent.run("Go", ("Shell", {}), garbled, ("Bash", {"command": "exit 4"}), "Done.")
    assert [(use.failed, use.exit_code) for use in trace.tool_uses] == [(True, None), (True, None), (True, 4)]
    assert "not JSON" in agent.model.seen[2].items[-1].text


@pytest.mark.parametrize(
    ("move", "ending", "turns"),
    [
        (("Skill", {"name": "f"}), "turn-limit", 4),
        (("Bash", {"command": "sleep 30"}), "timeout", 1),
        (Reply("No.", stop="refused"), "refused", 1),
        (Reply("Cut", (ToolCall("1", *LIST),), stop="output-limit"), "output-limit", 1),
    ],
)
async def test_endings(agent, move, ending, turns):
    agent.install("f", fields="context: fork\n")
    trace = await agent.run("Go", move, max_turns=4, timeout=0.1 if ending == "timeout" else 60)
    assert (trace.ending, trace.turns) == (ending, turns)


async def test_a_flood_of_calls_is_answered_but_not_run(agent):
    trace = await agent.run("Go", Reply("", tuple(ToolCall(str(n), "Nope", {}) for n in range(1000))), "Done.")
    assert (len(trace.tool_uses), len(agent.model.seen[1].items)) == (50, 1002)


async def test_waiting_for_a_retry_is_not_counted(agent):
    async def slow_reply(conversation):
        await asyncio.sleep(0.1)
        return Reply("Done.", seconds=0.01)

    trace = await agent.run("Go", slow_reply, timeout=0.05)
    assert (trace.ending, trace.seconds) == ("answered", 0.01)


async def test_waiting_for_the_model_is_not_counted_even_in_a_forked_skill(agent, monkeypatch):
    now = [0]
    monkeypatch.setattr(Sandbox, "clock", lambda _: now[0])

    async def slow_reply(conversation):
        now[0] += 100
        return Reply("Done.", seconds=100)

    agent.install("f", fields="context: fork\n")
    trace = await agent.run("Go", ("Skill", {"name": "f"}), slow_reply, slow_reply, timeout=60)
    assert (trace.ending, trace.seconds) == ("answered", 200)


async def test_what_was_spent_survives_an_outage(agent):
    first = Reply("", (ToolCall("1", *LIST),), usage=Usage(input_tokens=7))
    with pytest.raises(MeasurementError):
        await agent.run("Go", first, MeasurementError(Cause.SERVER_ERROR, "Down."))
    assert (agent.trace.usage.input_tokens, len(agent.trace.tool_uses)) == (7, 1)


@pytest.mark.parametrize(("counted", "unavailable"), [(0, ["tokens"]), (9, [])])
async def test_tokens_that_the_server_did_not_count_are_unavailable(agent, counted, unavailable):
    trace = await agent.run("Hello", Reply("Hi.", usage=Usage(input_tokens=counted)))
    assert trace.unavailable == unavailable
