"""The real Claude Code and Codex, against the scripted server. `make test-hosts` installs them."""

import json
import os
import socket

import pytest
from skilltrial.agent.scripted.exchange import Answer, Call, Raw
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError

pytestmark = pytest.mark.hosts

RUN = "Run `scripts/number.sh`."


@pytest.fixture(params=["claude-code", "codex"])
def host(request):
    return request.param


@pytest.fixture
def shell(host):
    return lambda line: Call("exec_command", {"cmd": line}) if host == "codex" else Call("Bash", {"command": line})


@pytest.mark.parametrize("location", ["project", "personal"])
async def test_an_invoked_skill_runs_its_script(bench, host, location, loads):
    folder = bench.skills_dir(host, location)
    bench.install(folder, "apple", RUN)
    trace = await bench.run(host, "/apple now", "careful", skills_dirs=(folder,))
    assert (trace.answer, trace.ending, trace.turns, loads(trace)) == ("4127", "answered", 2, [("apple", "slash")])
    [use] = trace.tool_uses
    assert (use.name, use.arguments, use.exit_code) == ("Bash", {"command": f"{folder}/apple/scripts/number.sh"}, 0)
    assert trace.usage.input_tokens > 1000


@pytest.mark.parametrize(("prompt", "manifest"), [("/apple", False), ("/apple", True), ("/orchard:apple", True)])
async def test_a_plugins_skill_is_found(bench, host, prompt, manifest, loads):
    root = bench.skills_dir(host).parent / "plugin"
    bench.install(root / "skills", "apple", RUN)
    if manifest:
        bench.sandbox.write(root / ".claude-plugin/plugin.json", '{"name": "orchard"}')
    trace = await bench.run(host, prompt, "careful", skills_dirs=(root / "skills",), plugin_root=root)
    assert (trace.answer, loads(trace)) == ("4127", [("apple", "slash")])


async def test_a_plugins_command_is_seen_to_load(bench, host, loads):
    root = bench.skills_dir(host).parent / "plugin"
    bench.install(root / "skills", "apple", "Reply with `ripe`.")
    bench.sandbox.write(root / "commands/apple.md", "Reply with `ripe`.")
    bench.sandbox.write(root / ".claude-plugin/plugin.json", '{"name": "orchard"}')
    bench.play("ripe")
    trace = await bench.run(host, "/apple", skills_dirs=(root / "skills",), plugin_root=root)
    assert loads(trace) == [("apple", "slash")]


async def test_a_skill_whose_frontmatter_has_another_name_is_invoked(bench, host, loads):
    text = "---\nname: malus\ndescription: A fruit.\n---\nReply with `ripe`."
    bench.sandbox.write(bench.skills_dir(host) / "apple/SKILL.md", text)
    trace = await bench.run(host, "/apple", "careful")
    assert (trace.answer, loads(trace)) == ("ripe", [("apple", "slash")])


async def test_a_trigger_case_stops_once_the_skill_loads(bench, host, loads):
    bench.install(bench.skills_dir(host), "apple", RUN)
    trace = await bench.run(host, "Use the apple skill.", "careful", stop_on_skills=("apple",))
    assert (trace.ending, trace.turns) == ("skill-loaded", 1)
    assert loads(trace) == [("apple", "read" if host == "codex" else "tool")]


async def test_a_trigger_case_goes_on_past_a_neighbour(bench, host, shell):
    folder = bench.skills_dir(host)
    for name in ("pear", "apple"):
        bench.install(folder, name, f"All about the {name}.")
    loading = [
        shell(f"cat {folder}/{name}/SKILL.md") if host == "codex" else Call("Skill", {"skill": name})
        for name in ("pear", "apple")
    ]
    bench.play(*loading, "Done.")
    trace = await bench.run(host, "Help.", stop_on_skills=("apple",))
    assert (trace.ending, trace.loaded_skills) == ("skill-loaded", ["pear", "apple"])


async def test_a_missing_tool_is_not_used_and_thoughts_are_not_the_answer(bench, host):
    bench.play(Call("Abacus", {"sum": "6 * 7"}), "Perhaps 41.</think>42")
    trace = await bench.run(host, "Go.")
    [use] = trace.tool_uses
    assert (use.name, use.arguments, use.rejected) == ("Abacus", {"sum": "6 * 7"}, "no-such-tool")
    assert (trace.answer, trace.steps[-2].role, trace.steps[-2].text) == ("42", "thoughts", "Perhaps 41.")


async def test_a_call_left_in_the_text_is_an_error(bench, host):
    bench.play('<tool_call>{"name": "Bash", "arguments": {"command": "ls"}}</tool_call>')
    with pytest.raises(MeasurementError) as raised:
        await bench.run(host, "Go.")
    assert (raised.value.cause, len(bench.server.requests)) == ("unreadable-tool-call", 1)


@pytest.mark.long_wait
async def test_a_reply_may_take_over_five_minutes(bench, host):
    bench.play("42")
    bench.server.delay = 370
    trace = await bench.run(host, "Go.")
    assert (trace.answer, trace.turns, len(bench.server.requests)) == ("42", 1, 1)


async def test_replies_continue_one_conversation(bench, host, loads, talker):
    bench.install(bench.skills_dir(host), "apple", "Ask which.")
    bench.play("Which one?", "Done.")
    trace = await bench.run(host, "/apple", user=talker("--the red one"), system_suffix='Be "brief".\nAlways.')
    assert (trace.answer, trace.turns, loads(trace)) == ("Done.", 2, [("apple", "slash")])
    last = bench.server.requests[-1]
    assert last.text("assistant") == "Which one?"
    assert "--the red one" in last.text("user")
    assert 'Be "brief".\nAlways.' in last.text("system")


async def test_the_turn_limit_keeps_every_tool_result(bench, host, shell):
    bench.play(shell("echo again"))
    trace = await bench.run(host, "Go.", max_turns=3)
    assert (trace.ending, trace.turns, len(bench.server.requests)) == ("turn-limit", 3, 3)
    assert [use.output.strip() for use in trace.tool_uses] == ["again"] * 3


async def test_a_time_out_keeps_the_command_and_the_tokens(bench, host, shell):
    bench.play(shell("tail -f /dev/null"))
    trace = await bench.run(host, "Go.", timeout=8)
    assert trace.ending == "timeout"
    assert trace.tool_uses[0].arguments == {"command": "tail -f /dev/null"}
    assert trace.usage.input_tokens


async def test_claude_code_has_answered_though_it_waits_for_a_server_that_it_started(bench):
    bench.play(Call("Bash", {"command": "tail -f /dev/null", "timeout": 500}), "Started.")
    trace = await bench.run("claude-code", "Go.", timeout=8)
    assert (trace.ending, trace.answer) == ("answered", "Started.")
    assert (trace.tool_uses[0].timed_out, trace.tool_uses[0].exit_code) == (True, None)


@pytest.mark.parametrize(
    ("host", "model"),
    [("claude-code", "claude-haiku-4-5"), ("claude-code", "claude-opus-5-5"), ("codex", "gpt-5.5")],
)
async def test_the_requests_shaped_for_a_known_model_pass_the_proxy(bench, host, model, loads):
    bench.install(bench.skills_dir(host), "apple", RUN)
    bench.server.models[model] = bench.server.models["careful"]
    trace = await bench.run(host, "/apple", model)
    assert (trace.answer, loads(trace)) == ("4127", [("apple", "slash")])


async def test_codex_reports_commands_that_newer_models_run_from_javascript(bench):
    def stream(item):
        events = [{"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": done}]
        return Raw(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events))

    done = {"id": "r", "usage": {"input_tokens": 99_000, "output_tokens": 1, "total_tokens": 99_001}}
    code = "text((await tools.exec_command({cmd: 'echo 4127'})).output)"
    bench.play(stream({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": code}), "Done.")
    bench.server.models["gpt-6.1-sol"] = bench.server.models["played"]
    [use] = (await bench.run("codex", "Go.", "gpt-6.1-sol")).tool_uses
    assert (use.arguments, use.output) == ({"command": "echo 4127"}, "4127\n")
    assert "x-openai-internal-codex-responses-lite" in bench.server.requests[0].headers


@pytest.mark.parametrize("stop", ["refused", "output-limit"])
async def test_a_cut_reply_is_the_models_doing(bench, host, stop):
    bench.play(Answer("No", stop=stop))
    assert (await bench.run(host, "Go.")).ending == stop


@pytest.mark.parametrize(
    ("reply", "retry", "cause"),
    [
        (Raw(503, "down"), Retry.AT_END, "server-error"),
        (Raw(401, "who?"), Retry.STOP_MODEL, "bad-key"),
        (Raw(400, {"error": {"message": "prompt is too long"}}), Retry.NO, "context-overflow"),
    ],
)
async def test_an_outage_midway_is_an_error(bench, host, shell, reply, retry, cause):
    bench.play(shell("true"), reply)
    with pytest.raises(MeasurementError) as raised:
        await bench.run(host, "Go.")
    assert (raised.value.retry, raised.value.cause) == (retry, cause)
    assert bench.trace.usage.input_tokens


async def test_commands_reach_neither_the_key_nor_the_users_files_nor_another_server(bench, host, shell, tmp_path):
    (tmp_path / "secret").write_text("the user's own")
    with socket.create_server(("127.0.0.1", 0)) as other:
        connect = f"python3 -c 'import socket; socket.create_connection({json.dumps(other.getsockname())})'"
        reads = [shell(f"cat {tmp_path}/secret"), shell(f"cat /proc/{os.getpid()}/environ > /dev/null")]
        bench.play(shell("env"), *reads, shell(connect), "Done.")
        trace = await bench.run(host, "Go.")
    variables, *reads, connected = trace.tool_uses
    assert f"HOME={bench.sandbox.home}" in variables.output
    assert bench.key not in trace.model_dump_json()
    assert ["Permission denied" in read.output or "No such file" in read.output for read in reads] == [True, True]
    assert connected.failed and connected.output.strip().endswith(("Network is unreachable", "Connection refused"))


async def test_the_users_skills_and_memory_stay_out(bench, host, tmp_path, monkeypatch):
    for path in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".claude/skills/a/SKILL.md", ".agents/skills/a/SKILL.md"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("---\nname: quince\ndescription: quince\n---\nquince")
    for variable, folder in {"HOME": "", "CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex"}.items():
        monkeypatch.setenv(variable, str(tmp_path / folder))
    bench.play("Hello.")
    await bench.run(host, "Hello.")
    [request] = bench.server.requests
    assert "quince" not in json.dumps(request.body)


async def test_commands_get_the_trials_path_and_may_write_beside_the_skill(bench, host, shell):
    bench.sandbox.write(bench.sandbox.bin / "stub", "#!/bin/sh\necho stubbed\n", executable=True)
    bench.install(bench.skills_dir(host), "apple", RUN)
    bench.play(shell(f"cd {bench.skills_dir(host)}/apple && stub > out.txt && cat out.txt"), "Done.")
    [use] = (await bench.run(host, "Go.")).tool_uses
    assert use.output.strip() == "stubbed"


@pytest.mark.parametrize(("body", "frontmatter"), [("Now: !`exit 3`", ""), (RUN, "user-invocable: false\n")])
async def test_claude_code_declining_a_skill_is_the_skills_doing(bench, body, frontmatter, loads):
    bench.install(bench.skills_dir("claude-code"), "apple", body, frontmatter)
    trace = await bench.run("claude-code", "/apple", "careful")
    assert (trace.ending, trace.turns, loads(trace)) == ("skill-aborted", 0, [])


async def test_claude_code_forks_a_skill(bench, loads):
    bench.install(bench.skills_dir("claude-code"), "apple", RUN, "context: fork\n")
    trace = await bench.run("claude-code", "/apple", "careful")
    assert (trace.answer, trace.ending, loads(trace)) == ("4127", "answered", [("apple", "slash")])
    assert trace.tool_uses[0].output == "4127"
