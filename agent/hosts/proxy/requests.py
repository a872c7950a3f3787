"""What the proxy needs to know of a request, in any of the three APIs."""

import re
from collections.abc import Iterator
from typing import Any

_HOSTED_OPTIONS = ("mcp_servers", "container", "web_search_options", "plugins", "models", "fallbacks", "background")
_OWN_TOOL = re.compile(r"custom|function|namespace|local_shell|apply_patch|(bash|text_editor)_\d+|tool_search\w*")
_PROSE = ("system", "instructions", "content", "text", "output")
_FREE_FORM = {"input_schema", "parameters", "schema", "metadata", "client_metadata", "arguments"}
"""Keys under which anything may stand, and means nothing to the provider."""


def hosted_feature(request: dict[str, Any]) -> str | None:
    """The first thing that would have the provider act for the trial: a way to the network around the sandbox."""
    for option in _HOSTED_OPTIONS:
        if request.get(option):
            return option
    for field in _fields(request):
        match field:
            case ("tools", {"type": str(kind)}) if not _OWN_TOOL.fullmatch(kind):
                return kind
            case ("url" | "image_url" | "file_url" | "file_data" as key, str(url)) if re.match(r"(?i)\s*https?:", url):
                return key
    return None


def prose_of(request: dict[str, Any]) -> str:
    """Text that the model must have been shown, in no order."""
    return "\n".join(value for key, value in _fields(request) if key in _PROSE and isinstance(value, str))


def _fields(request: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each value with its key, at any depth. The items of a list have the list's key."""
    pending: list[tuple[str, Any]] = [("", request)]
    while pending:
        key, value = pending.pop()
        yield key, value
        if isinstance(value, list):
            pending += [(key, item) for item in value]
        elif isinstance(value, dict):
            skipped = _FREE_FORM | {"input"} if value.get("type") == "tool_use" else _FREE_FORM
            pending += [(name, item) for name, item in value.items() if name not in skipped]
