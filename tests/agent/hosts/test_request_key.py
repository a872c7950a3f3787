"""Which requests count as the same. Codex's are cut down from those of version 0.177.4."""

import copy

import pytest
from skilltrial.agent.hosts.claude_code import ClaudeCode
from skilltrial.agent.hosts.codex import Codex
from skilltrial.agent.hosts.proxy.meter import request_key

WHOLE = "text(await tools.exec_command({cmd: 'x', max_output_tokens: 9}))"
PRINTED = '{{"chunk_id":"{run}","wall_time_seconds":0.{run},"exit_code":0,"output":"7"}}'
HEADER = "Chunk ID: {run}\nWall time: 0.{run} seconds\nProcess exited with code 0\nOutput:\n"


def codex(run, skill="Run it.", tool="exec", header=HEADER, output="7", code=WHOLE, printed=PRINTED, day=4, item="m"):
    parts = [f"Script completed\nWall time 0.{run} seconds\nOutput:\n", printed.format(run=run)]
    items = [
        {"role": "user", "content": f"<current_date>2027-01-0{day}</current_date> {skill}"},
        {"call_id": "a", "output": (header + output).format(run=run)},
        {"call_id": "b", "output": f"Exit code: 0\nWall time: {run} seconds\nOutput:\nSuccess."},
        {"call_id": "c", "name": "exec", "input": code},
        {"call_id": "c", "output": [{"type": "input_text", "text": text} for text in parts]},
    ]
    request = {
        "input": [*(each | {"id": f"id_{run}"} for each in items), {"type": "item_reference", "id": item}],
        "tools": [{"name": tool}],
        "prompt_cache_key": run,
        "client_metadata": {"session_id": run},
    }
    sent = copy.deepcopy(request)
    found = request_key("responses", request, Codex.drop_volatile)
    assert request == sent
    return found


def test_two_runs_of_codex_make_the_same_request():
    assert codex("111").content == codex("222").content
    assert codex("111").left_out == {"111", "0.111"}


@pytest.mark.parametrize(
    "change",
    [
        {"skill": "Run it twice."},
        {"tool": "other"},
        {"output": "8"},
        {"day": 5},
        {"item": "another"},
        {"header": HEADER.replace("code 0", "code 1")},
        {"printed": PRINTED.replace("7", "8")},
    ],
)
def test_what_the_task_depends_on_stays(change):
    assert codex("111").content != codex("111", **change).content


@pytest.mark.parametrize(
    "both",
    [
        {"output": HEADER},
        {"printed": HEADER},
        {"code": "text((await tools.exec_command({cmd: 'x'})).output)"},
        {"header": "Process running with session ID {run}\n"},
    ],
)
def test_a_commands_own_output_stays_even_if_it_looks_like_a_header(both):
    assert codex("111", **both).content != codex("222", **both).content


def test_another_program_loses_only_its_bookkeeping():
    def of(session, text, api="messages"):
        request = {"metadata": {"user_id": session}, "messages": [{"role": "user", "content": text}]}
        return request_key(api, request, ClaudeCode.drop_volatile)

    assert of("a", "Go.") == of("b", "Go.") != of("a", "Go.", "chat")
    assert of("a", HEADER.format(run=1)) != of("a", HEADER.format(run=2))


@pytest.mark.parametrize("items", [None, "text", [None, 1, {"output": []}, {"call_id": "c", "output": [None]}]])
def test_a_request_of_any_shape_has_a_key(items):
    assert not request_key("responses", {"input": items}, Codex.drop_volatile).left_out
