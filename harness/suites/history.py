"""The conversation that comes before a case's prompt: how a case writes it, and how a Claude Code session is read."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator
from skilltrial.errors import InputError

from ...agent.providers.conversation import Reply, ToolCall, ToolResult, UserText
from ...fixtures.spec import Spec, Text
from .imported_files import located, read_json_lines
from .mocks import as_json


class Turn(Spec):
    """What the user or the agent said, or a call that the agent made, with its result."""

    user: Text | None = Field(None, pattern=r"\S")
    assistant: Text | None = Field(None, pattern=r"\S")
    tool: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]+$")
    """The tool that it called."""
    input: dict[str, Any] = Field({})
    output: Text = ""
    failed: bool = False

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if [self.user, self.assistant, self.tool].count(None) != 2:
            raise ValueError("give one of 'user', 'assistant' and 'tool'. Start each turn with '- '")
        if self.tool is None and self.model_fields_set & {"input", "output", "failed"}:
            raise ValueError("'input', 'output' and 'failed' go with 'tool'")
        return self


def _begun_by_user(turns: list[Turn]) -> list[Turn]:
    if turns and turns[0].user is None:
        raise ValueError("a conversation starts with what the user said")
    return turns


History = Annotated[list[Turn], AfterValidator(_begun_by_user)]


def as_items(turns: list[Turn]) -> tuple[UserText | Reply | ToolResult, ...]:
    """Writes the turns as a model is sent them. What the agent says before a call is one reply with it."""
    items: list[UserText | Reply | ToolResult] = []
    for number, turn in enumerate(turns):
        if turn.user is not None:
            items.append(UserText(turn.user))
            continue
        said = items.pop().text if isinstance(items[-1], Reply) else ""
        if turn.tool is None:
            items.append(Reply(f"{said}\n\n{turn.assistant}".strip()))
        else:
            call = ToolCall(f"past{number:05}", turn.tool, turn.input)  # Mistral wants nine letters and digits
            items += [Reply(said, (call,)), ToolResult(call.id, turn.output, turn.failed)]
    return tuple(items)


def written_out(turns: list[Turn]) -> str:
    """Writes the turns for a person to read."""

    def written(turn: Turn) -> str:
        if turn.tool:
            return f"tool call: {turn.tool} {as_json(turn.input)}\ntool result: {turn.output}"
        return f"user: {turn.user}" if turn.user else f"assistant: {turn.assistant}"

    return "\n".join(map(written, turns))


def read_session(content: bytes, filename: str) -> tuple[list[Turn], set[str]]:
    """Reads the conversation in a session file of Claude Code. Also names the kinds of content that are left out."""
    entries = [entry for entry in read_json_lines(content, filename) if isinstance(entry, dict)]
    entries = [entry for entry in entries if not entry.get("isSidechain")]
    # The results of calls that were made together can lie on branches of their own.
    results = {str(part.get("tool_use_id")): part for entry in entries for part in _parts(entry.get("message"))}
    turns, left_out = [], set()

    def text_of(parts: list[dict[str, Any]]) -> str:
        left_out.update({str(part.get("type")) for part in parts} - {"text"})
        return "\n".join(str(part.get("text") or "") for part in parts if part.get("type") == "text")

    with located(filename):
        for entry in _last_branch(entries):
            if (role := entry.get("type")) not in ("user", "assistant") and entry.keys() & {"message", "attachment"}:
                left_out.add(str(role))
            for part in _parts(entry.get("message")) if role in ("user", "assistant") else ():
                if part.get("type") == "tool_use":
                    result = results.get(str(part.get("id")), {"content": "The call was cut short.", "is_error": True})
                    call = {"tool": part.get("name"), "input": part.get("input") or {}}
                    turns.append(Turn(**call, output=text_of(_parts(result)), failed=bool(result.get("is_error"))))
                elif part.get("type") != "tool_result" and (text := text_of([part])).strip():
                    turns.append(Turn.model_validate({role: text}))
    if not turns or turns[0].user is None:
        raise InputError(
            "holds no conversation that starts with the user. Copy a session's file from ~/.claude/projects/.",
            file=filename,
        )
    return turns, left_out


def _parts(message: Any) -> list[dict[str, Any]]:
    match message:
        case {"content": str(text)}:
            return [{"type": "text", "text": text}]
        case {"content": list(parts)}:
            return [part for part in parts if isinstance(part, dict)]
    return []


def _last_branch(entries: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yields what led to the last message, and so nothing that the user took back or that a summary replaced."""
    messages = [entry for entry in entries if entry.get("type") in ("user", "assistant")]
    if not messages or "parentUuid" not in messages[-1]:
        yield from entries
        return
    unvisited = {str(entry["uuid"]): entry for entry in entries if "uuid" in entry}
    branch = [messages[-1]]
    while parent := unvisited.pop(str(branch[-1].get("parentUuid")), None):
        branch.append(parent)
    kept = set(map(_reply_id, branch))
    yield from (entry for entry in entries if _reply_id(entry) in kept)


def _reply_id(entry: dict[str, Any]) -> str:
    """What the entries of one reply share, as each holds one of its parts."""
    match entry:
        case {"message": {"id": str(reply)}}:
            return reply
    return str(entry.get("uuid", id(entry)))
