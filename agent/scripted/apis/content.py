"""What the APIs have in common: content as text or as a list of parts, and tools with a schema."""

from typing import Any

from ..exchange import Tools


def texts_in(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]


def images_in(content: Any) -> int:
    return 0 if isinstance(content, str) else sum("image" in part["type"] for part in content or ())


def tools_in(tools: Any, schema: str) -> Tools:
    return {tool["name"]: list(tool.get(schema, {}).get("properties", ())) for tool in tools or () if "name" in tool}
