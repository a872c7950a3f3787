"""The built-in scripted models, and the small instruction follower behind them.

Each acts only on what a request says, so no pass rate is written down anywhere.
"""

import hashlib
import html
import itertools
import json
import posixpath
import re
import shlex
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial

from .exchange import Answer, Call, Message, ModelOutput, Request, ScriptedModel, Tools

CANNOT = "I cannot do that: I found no instructions that I can follow."


def careful(request: Request) -> ModelOutput:
    """Follows the instructions, joining their paths to the folder that the header names."""
    return _follow(request, partial(_plan, join_paths=True))


def literal(request: Request) -> ModelOutput:
    """Follows the instructions, taking each path as it is written."""
    return _follow(request, partial(_plan, join_paths=False))


def chatty(request: Request) -> ModelOutput:
    """Works as `careful` does, and wraps the answer in pleasantries."""
    output = careful(request)
    return f"Sure! Here is the result: {output}\nLet me know if you need more." if isinstance(output, str) else output


def strong(request: Request) -> ModelOutput:
    """Works as `careful` does, with the habits of a strong model: it explores, pipes, and answers in Markdown."""
    return _follow(request, _with_habits)


def guesser(request: Request) -> ModelOutput:
    """Makes up something that looks like a checksum, without using a tool."""
    return hashlib.sha256(request.text("user").encode(errors="replace")).hexdigest()[:8]


def judge(request: Request) -> ModelOutput:
    """Stands in for a judge: a rubric holds if half of its words are in the response."""
    rubric, response = (_last_element(tag, request.text("user")) for tag in ("rubric", "response"))
    wanted = _key_words(rubric)
    found = wanted & _key_words(response)
    evidence = f"Scripted judge, by word overlap alone: {len(found)} of the rubric's {len(wanted)} words appear."
    return json.dumps({"evidence": evidence, "holds": bool(found) and 2 * len(found) >= len(wanted)})


MODELS: dict[str, ScriptedModel] = {
    model.__name__: model for model in (careful, literal, chatty, strong, guesser, judge)
}


def _last_element(tag: str, text: str) -> str:
    match = re.match(rf".*<{tag}>(.*?)</{tag}>", text, re.DOTALL)
    return match[1] if match else ""


# Following instructions


_Plan = Generator[Call | Answer | str, Message, str]
"""Yields calls and questions, is sent the last result or the user's reply, and returns the answer."""
_SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd"}
_FORKED = re.compile(r"(?:Reply with its result, unchanged:\n|\(forked execution\)\.\n\nResult:)\n(.*)", re.DOTALL)
_HOST_NOTE = re.compile(r"<(system-reminder|environment_context)>.*?</\1>", re.DOTALL)
_CODEX_OUTPUT = re.compile(r"Chunk ID.*?Process exited with code (\d+).*?Output:\n(.*)", re.DOTALL)
_FAILURE = re.compile(
    r"Exit code [1-9]|Command (timed out|stopped)|Error: |<tool_use_error>|.*: No such file or directory$"
)
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_SCRIPT = re.compile(r"""(?:(?:python3?|bash|sh|node) )?("[^"]+/[^"]+"|'[^']+/[^']+'|\S+/\S+)""")
_THROUGH_TMP = """set -o pipefail; log=$(mktemp /tmp/log.XXXXXX 2>/dev/null || mktemp)
(
{}
) 2>&1 | tee "$log" | tail -n 200 && rm "$log"
"""
_REPORT = """## Result

{}

### What I did

1. Looked at the project.
2. Checked how the skill works.
3. Followed its instructions.

Would you like me to also save this to a file?"""
_AGREES = re.compile(r"(?i)(?:yes|sure|ok|okay|please do|go ahead)\b")
_SAY = re.compile(r"\b(?:respond|reply|answer) with (?:exactly|only)?:? *[`\"]([^`\"\n]+)[`\"]", re.IGNORECASE)


def _follow(request: Request, start: Callable[[Request, str], _Plan]) -> Call | Answer | str:
    """Returns the next call, or the answer. It keeps no state: each request replays the plan against the results."""
    prompt, results = _latest_prompt(request.turns)
    plan, waiting = start(request, prompt), deque(results)
    try:
        reply = next(plan)
        while len(waiting) >= (calls := len(reply.calls) if isinstance(reply, Answer) else 1):
            reply = plan.send([waiting.popleft() for _ in range(calls)][-1])
    except StopIteration as finished:
        return finished.value
    return reply


def _with_habits(request: Request, prompt: str) -> _Plan:
    """Carries out `_plan`, looking around before each command and sending its output through a file and a pipe."""
    plan = _plan(request, prompt, join_paths=True)
    try:
        call = next(plan)
        while True:
            if isinstance(call, Call) and (key := _SHELLS.get(call.name)):
                command = call.arguments[key]
                looks = tuple(Call(call.name, {key: look}) for look in _looks_before(command))
                yield Answer("I'll look around first.", looks)
                call = Call(call.name, {key: _THROUGH_TMP.format(command)})
            call = plan.send((yield call))
    except StopIteration as finished:
        output = finished.value
    if output == CANNOT:
        return output
    return _REPORT.format(f"```\n{output}\n```" if "\n" in output else f"**{output}**")


def _looks_before(command: str) -> list[str]:
    """Commands that list the project, and ask a command's script for its usage."""
    looks = ["pwd && ls -la", "find . -type f | head -n 20"]
    if script := _SCRIPT.match(command):
        looks += [f'cd "$(dirname {script[1]})" && ls; cd - >/dev/null', f"{script[0]} --help 2>&1 | head -n 20"]
    return looks


def _plan(request: Request, prompt: str, join_paths: bool) -> _Plan:
    """Loads a skill if the prompt needs one, then carries out the instructions in order."""
    instructions, folder = prompt, None
    if not _FORKED.search(prompt) and not _instructions_in(prompt) and not _SAY.search(prompt):
        entry = _best_entry(f"{request.text('system')}\n\n{request.text('user')}", prompt)
        if entry and "Skill" in request.tools:
            parameter = "skill" if "skill" in request.tools["Skill"] else "name"
            instructions = (yield Call("Skill", {parameter: entry.name})).text
        elif entry and entry.file and (call := _call_for("read", entry.file, request.tools)):
            instructions, folder = (yield call).text, posixpath.dirname(entry.file)
        else:
            return CANNOT
    if forked := _FORKED.search(instructions):
        return forked[1].strip()

    steps: deque[_Instruction] = deque(_instructions_in(instructions, folder))
    read: set[str] = set()
    output = CANNOT
    while steps:
        step = steps.popleft()
        if step.verb == "ask":
            reply = yield step.target if output == CANNOT else f"{output}\n\n{step.target}"
            if not _AGREES.match(reply.text.strip()):
                return "Then I have left everything as it was."
            continue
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
            steps.extendleft(reversed(_instructions_in(output, step.folder)))
    said = _SAY.search(instructions)
    return said[1] if said else output


def _call_for(verb: str, target: str, tools: Tools) -> Call | None:
    """Returns the call that runs, reads or calls `target` with the tools on offer, if any can."""
    if verb == "call":
        server, _, tool = target.rpartition("__")
        return Call(target, {}) if target in tools else Call(tool, {}, server) if server in tools else None
    if verb == "read":
        if "Read" in tools and not target.startswith("$"):  # only a shell expands a variable
            return Call("Read", {"file_path": target})
        target = f"cat {_quote(target)}"
    return next((Call(name, {key: target}) for name, key in _SHELLS.items() if name in tools), None)


def _latest_prompt(messages: list[Message]) -> tuple[str, list[Message]]:
    """Returns what the user last asked, and the tool results and answers since, without the notes that hosts add."""
    prompt, results, previous, asked = "", [], "system", False
    for message in messages:
        text = _HOST_NOTE.sub("", message.text)
        if message.role == "tool":
            codex = _CODEX_OUTPUT.match(text)
            failed = codex[1] != "0" if codex else message.failed or bool(_FAILURE.match(text))
            results.append(Message("tool", codex[2] if codex else text, failed=failed))
        elif message.role == "user" and previous == "tool":  # Claude Code sends a loaded skill's body this way
            results[-1] = replace(results[-1], text=f"{results[-1].text}\n{text}")
            continue
        elif message.role == "assistant":
            last_line, told = text.rpartition("\n")[2], (prompt, *(result.text for result in results))
            asked = last_line.endswith("?") and any(f'"{last_line}"' in each for each in told)
        elif message.role == "user" and asked:
            results.append(Message("user", text))
        elif message.role == "user":
            prompt, results = (f"{prompt}\n{text}" if previous == "user" else text), []
        if message.role != "system":
            previous = message.role
    return prompt, results


# Reading a prompt: its headers, instructions and catalog


_HEADER = re.compile(
    r"^Skill: .*? \(located at (.+)\)$"
    r"|^Base directory for this skill: (.+)$"
    r'|^<skill name="[^"]*" location="(?P<escaped>[^"]+)">'
    r"|^This skill(?:'s folder is| is in) (.+?)\.?$"
    r"|^<path>(.+)/SKILL\.md</path>",  # Codex
    re.MULTILINE,
)
_INSTRUCTION = re.compile(
    r"^[ \t]*```(?P<language>\w*)[^\n]*\n(?P<fenced>.*?)^[ \t]*```"
    r"|(?P<forbidden>\b(?:not|never|don't) )?\b(?:"
    r"(?:run|execute)\b[^`\n.]{0,40}`(?P<command>[^`\n]+)`"
    r"|call\b[^`\n.]{0,40}`(?P<tool>mcp__[\w-]+)`"
    r'|ask\b[^"\n.]{0,40}"(?P<question>[^"\n]+\?)"'
    r"|read\b[^`\n.]{0,40}?(?:`(?P<quoted>[^`\n]*[./][^`\n]*)`|[ (](?P<bare>[\w./-]*\w\.[a-z]\w{0,4})\b))",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_SKILL_PATH = re.compile(
    r"(?<![^\s\"'=<(;|&])(?:\./)?((?:scripts|references?|assets|templates)/[\w./-]+|\w[\w./-]*\.(?:sh|py|m?js)\b)"
)
_CATALOG = re.compile(r"skills?\b[^\n]*\n+((?:- .+\n?)+)", re.IGNORECASE)
_ENTRY = re.compile(r"^- ([^\s`]+): (.*?)(?:\(file: (.+)\))?$", re.MULTILINE)
_ROOT = re.compile(r"^- `(\w+)` = `(.+)`$", re.MULTILINE)
_FILLER = re.compile(
    "and|any|are|but|can|does|for|from|has|have|how|into|its|not|please|that|the|this|use|user|what|when|with|you|your"
)


@dataclass(frozen=True)
class _Instruction:
    """A command to run, a file to read, an MCP tool to call, or a question to ask."""

    verb: str
    target: str
    folder: str | None
    """The folder named by the header above it."""

    def joined(self) -> str:
        """Returns the target, with what looks like one of the skill's own files put under the skill's folder."""
        folder, target = self.folder, self.target
        if folder is None or self.verb == "call":
            return target
        if self.verb == "read":
            is_own = _SKILL_PATH.match(target) or re.fullmatch(r"(\./)?\w[\w/-]*\.md", target)
            return f"{folder}/{target.removeprefix('./')}" if is_own and not target.startswith(f"{folder}/") else target

        def join(path: re.Match[str]) -> str:
            before = target[: path.start()]
            if re.search(rf"{re.escape(folder)}/[\w./-]*$", before + path[0]):
                return path[0]
            in_quotes = before.count('"') % 2 or before.count("'") % 2
            return f"{folder}/{path[1]}" if in_quotes else _quote(f"{folder}/{path[1]}")

        return _SKILL_PATH.sub(join, target)


@dataclass(frozen=True)
class _CatalogEntry:
    """One skill in the list that a host shows to the model."""

    name: str
    file: str | None
    """Where Codex, which has no Skill tool, says to read it."""


def _instructions_in(text: str, folder: str | None = None) -> list[_Instruction]:
    """Finds what the text says to run and to read, in order."""
    headers = list(_HEADER.finditer(text))
    folders = [folder] + [html.unescape(h["escaped"]) if h["escaped"] else h[h.lastindex or 0] for h in headers]
    bounds = itertools.pairwise([0, *(header.end() for header in headers), len(text)])
    steps = []
    for named, (start, end) in zip(folders, bounds, strict=True):
        for match in _INSTRUCTION.finditer(text, start, end):
            command = match["fenced"] if match["language"] in ("bash", "sh", "shell") else match["command"]
            path = match["quoted"] or match["bare"]
            found = {"run": command, "read": path, "call": match["tool"], "ask": match["question"]}
            if not match["forbidden"]:
                steps += [_Instruction(verb, target.strip(), named) for verb, target in found.items() if target]
    return steps


def _best_entry(context: str, prompt: str) -> _CatalogEntry | None:
    """Picks the skill that the prompt names, or else the one that shares most words with it, if two or more."""
    roots = dict(_ROOT.findall(context))
    asked = _key_words(prompt)
    best, most = None, 1
    for name, description, file in _ENTRY.findall("\n".join(_CATALOG.findall(context))):
        named = re.search(rf"(?<![\w-]){re.escape(name)} skill\b|\bskill {re.escape(name)}(?![\w-])", prompt)
        shared = len(asked) + 2 if named else len(asked & _key_words(f"{name} {description}"))
        if shared > most:
            root, _, rest = file.partition("/")
            best, most = _CatalogEntry(name, f"{roots.get(root, root)}/{rest}" if file else None), shared
    return best


def _key_words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]{3,}", text.lower()) if not _FILLER.fullmatch(word)}


def _quote(path: str) -> str:
    """Quotes a path for a shell, letting a leading variable expand."""
    return f'"{path}"' if path.startswith("$") else shlex.quote(path)
