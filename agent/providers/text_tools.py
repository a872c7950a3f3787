"""Tool calls for a model that has none: the tools are described in the prompt, and calls are read from its text."""

import itertools
import json
from dataclasses import replace
from typing import Any

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .conversation import Conversation, Model, Reply, ToolResult, ToolSpec, UserText
from .text_calls import CLOSE, OPEN, find_calls
from .wires.parts import read_calls

# No path or command is shown as an example: small models copy examples, and that would favour one header.
_FORMAT = f'{OPEN}{{"name": "tool name", "arguments": {{"argument name": "value"}}}}{CLOSE}'
_CONVENTION = (
    f"To call a tool, your reply must be exactly in this format, with no other text:\n{_FORMAT}\n"
    "You cannot know what a tool returns until you call it. After you get the result, give your final answer in "
    "plain text."
)
_UNREADABLE = f"The call could not be read. Write it as {_FORMAT}"


class TextTools:
    def __init__(self, model: Model) -> None:
        self.name = model.name
        self._model = model

    async def preflight(self) -> None:
        await self._model.preflight()

    async def reply(self, conversation: Conversation) -> Reply:
        reply = await self._model.reply(self._as_text(conversation))
        tools = [tool.name for tool in conversation.tools]
        written = find_calls(reply.text, tools) if tools and reply.stop != "refused" else None
        if written is None or (reply.stop == "output-limit" and written.end == len(reply.text)):
            return replace(reply, native=reply)
        if not written.calls:  # an empty list is how some models say that they need no tool
            return replace(reply, text=(reply.text[: written.start] + reply.text[written.end :]).strip(), native=reply)

        calls = read_calls([(None, call.name, call.arguments) for call in written.calls], conversation)
        invented_result = written.end < len(reply.text)
        return replace(
            reply,
            text=reply.text[: written.start].strip(),
            calls=tuple(call if call.name else replace(call, name="unnamed", problem=_UNREADABLE) for call in calls),
            stop="complete",
            native=replace(reply, text=reply.text[: written.end].rstrip(), native=None) if invented_result else reply,
        )

    def _as_text(self, conversation: Conversation) -> Conversation:
        items: list[UserText | Reply | ToolResult] = []
        names: dict[str, str] = {}
        # Many chat templates insist that turns alternate, so all that lies between two replies is one message.
        for is_reply, group in itertools.groupby(conversation.items, lambda item: isinstance(item, Reply)):
            texts = []
            for item in group:
                match item:
                    case Reply():
                        names = {call.id: call.name for call in item.calls}
                        items.append(item.native or item)
                    case UserText():
                        texts.append(item.text)
                    case ToolResult():
                        texts.append(self._result(names[item.call_id], item))
            if not is_reply:
                items.append(UserText("\n\n".join(texts)))
        return Conversation(_with_tools(conversation.system, conversation.tools), (), items)

    def _result(self, tool: str, result: ToolResult) -> str:
        if result.images:
            raise MeasurementError(
                Cause.IMAGES_UNSUPPORTED, f"{self.name} read an image, which `tools: text` cannot pass on to it."
            )
        # Not in tags, which small models would imitate, inventing results or wrapping their answer.
        return f"{tool} {'failed' if result.failed else 'returned'}:\n{result.text}"


def _with_tools(system: str, tools: tuple[ToolSpec, ...]) -> str:
    if not tools:
        return system
    parts = [system, "You can call these tools:", *map(_describe, tools), _CONVENTION]
    return "\n\n".join(filter(None, parts))


def _describe(tool: ToolSpec) -> str:
    """Shown as the call to write. Small models take the items of a plain list for skills, and skills for tools."""
    required = tool.parameters.get("required", ())
    properties = tool.parameters.get("properties", {})
    notes = {name: _explain(name, schema) for name, schema in properties.items()}
    groups = {
        "Required": [notes[name] for name in required if properties[name] != {"type": "string"}],
        "Optional": [note for name, note in notes.items() if name not in required],
    }
    sentences = [tool.description, *(f"{title}: {', '.join(group)}." for title, group in groups.items() if group)]
    return f"{' '.join(sentences)}\n{json.dumps({'name': tool.name, 'arguments': dict.fromkeys(required, '...')})}"


def _explain(name: str, schema: dict[str, Any]) -> str:
    shape = {key: value for key, value in schema.items() if key != "description"}
    kind = shape["type"] if shape.keys() == {"type"} else json.dumps(shape, ensure_ascii=False)
    return f"{name} ({kind}: {schema['description']})" if "description" in schema else f"{name} ({kind})"
