"""Message content, which every API gives either as text or as a list of parts."""

from typing import Any


def texts_in(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]


def images_in(content: Any) -> int:
    return 0 if isinstance(content, str) else sum("image" in part["type"] for part in content or ())
