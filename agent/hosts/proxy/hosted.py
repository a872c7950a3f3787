"""Finds what in a request would have the provider act for the trial: a way to the network around the sandbox."""

import re
from typing import Any

_HOSTED_OPTIONS = ("mcp_servers", "container", "web_search_options", "plugins", "models", "fallbacks", "background")
_OWN_TOOL = re.compile(r"custom|function|namespace|local_shell|apply_patch|(bash|text_editor)_\d+|tool_search\w*")
_FREE_FORM = {"input_schema", "parameters", "schema", "metadata", "client_metadata", "arguments"}
"""Keys under which anything may stand, and means nothing to the provider."""


def hosted_feature(request: dict[str, Any]) -> str | None:
    """The first such feature's name."""
    for option in _HOSTED_OPTIONS:
        if request.get(option):
            return option
    pending: list[tuple[str, Any]] = [("", request)]
    while pending:
        match pending.pop():
            case (key, list(values)):
                pending += [(key, value) for value in values]
            case ("tools", {"type": str(kind)}) if not _OWN_TOOL.fullmatch(kind):
                return kind
            case (_, {"type": "tool_use"}):
                pass
            case (_, dict(fields)):
                pending += [(key, value) for key, value in fields.items() if key not in _FREE_FORM]
            case ("url" | "image_url" | "file_url" | "file_data" as key, str(url)) if re.match(r"(?i)\s*https?:", url):
                return key
    return None
