"""A small instruction follower. It keeps no state: each request replays its plan against the results so far."""

import posixpath
import re
from collections import deque
from collections.abc import Generator
from dataclasses import replace

from .exchange import Call, Request, Tools, Turn
from .reading import Step, best_entry, quote, steps_in

Plan = Generator[Call, Turn, str]
"""Yields calls, is sent their results, and returns the answer."""

CANNOT = "I cannot do that: I found no instructions that I can follow."

_SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd"}
_FORKED = re.compile(r"(?:Reply with its result, unchanged:\n|\(forked execution\)\.\n\nResult:)\n(.*)", re.DOTALL)
_HOST_NOTE = re.compile(r"<(system-reminder|environment_context)>.*?</\1>", re.DOTALL)
_CODEX_OUTPUT = re.compile(r"Chunk ID.*?Process exited with code (\d+).*?Output:\n(.*)", re.DOTALL)
_FAILURE = re.compile(
    r"Exit code [1-9]|Command (timed out|stopped)|Error: |<tool_use_error>|.*: No such file or directory$"
)
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_SAY = re.compile(r"\b(?:respond|reply|answer) with (?:exactly|only)?:? *[`\"]([^`\"\n]+)[`\"]", re.IGNORECASE)


def follow(request: Request, *, join_paths: bool) -> Call | str:
    prompt, results = _latest_exchange(request.turns)
    plan = _plan(request, prompt, join_paths)
    try:
        call = next(plan)
        for result in results:
            call = plan.send(result)
    except StopIteration as finished:
        return finished.value
    return call


def _plan(request: Request, prompt: str, join_paths: bool) -> Plan:
    instructions, folder = prompt, None
    if not _FORKED.search(prompt) and not steps_in(prompt) and not _SAY.search(prompt):
        entry = best_entry(f"{request.text('system')}\n\n{request.text('user')}", prompt)
        if entry and "Skill" in request.tools:
            parameter = "skill" if "skill" in request.tools["Skill"] else "name"
            instructions = (yield Call("Skill", {parameter: entry.name})).text
        elif entry and entry.file and (call := _call_for("read", entry.file, request.tools)):
            instructions, folder = (yield call).text, posixpath.dirname(entry.file)
        else:
            return CANNOT
    if forked := _FORKED.search(instructions):
        return forked[1].strip()

    steps: deque[Step] = deque(steps_in(instructions, folder))
    read: set[str] = set()
    output = CANNOT
    while steps:
        step = steps.popleft()
        call = _call_for(step.verb, step.joined() if join_paths else step.target, request.tools)
        if call is None:
            return CANNOT
        result = yield call
        if result.failed:
            return f"That failed: {result.text}"
        numbered = call.name == "Read" and re.match(r" *1[\t→]", result.text)  # as Claude Code shows a file
        output = (_LINE_NUMBER.sub("", result.text) if numbered else result.text).strip()
        if step.verb == "read" and step.target.endswith(".md") and step.target not in read:
            read.add(step.target)
            steps.extendleft(reversed(steps_in(output, step.folder)))
    said = _SAY.search(instructions)
    return said[1] if said else output


def _call_for(verb: str, target: str, tools: Tools) -> Call | None:
    if verb == "read":
        if "Read" in tools and not target.startswith("$"):  # only a shell expands a variable
            return Call("Read", {"file_path": target})
        target = f"cat {quote(target)}"
    return next((Call(name, {key: target}) for name, key in _SHELLS.items() if name in tools), None)


def _latest_exchange(turns: list[Turn]) -> tuple[str, list[Turn]]:
    """What the user last asked, and the tool results since, without the notes that hosts add."""
    prompt, results, previous = "", [], "system"
    for turn in turns:
        text = _HOST_NOTE.sub("", turn.text)
        if turn.role == "tool":
            codex = _CODEX_OUTPUT.match(text)
            failed = codex[1] != "0" if codex else turn.failed or bool(_FAILURE.match(text))
            results.append(Turn("tool", codex[2] if codex else text, failed=failed))
        elif turn.role == "user" and previous == "tool":  # Claude Code sends a loaded skill's body this way
            results[-1] = replace(results[-1], text=f"{results[-1].text}\n{text}")
            continue
        elif turn.role == "user":
            prompt, results = (f"{prompt}\n{text}" if previous == "user" else text), []
        if turn.role != "system":
            previous = turn.role
    return prompt, results
