"""Repairs and parses JSON that may hold half of a surrogate pair.

Servers and JavaScript programs cut text between the halves, and UTF-8 cannot store one alone.
"""

import json
import re
from typing import Any

_ANY_HALF = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<alone>\\ud[89a-f][0-9a-f]{2})")


def parse_object(source: str | bytes) -> dict[str, Any] | None:
    """Parses a JSON object that another program wrote. Returns None for anything else."""
    try:
        value = json.loads(without_half_pairs(source if isinstance(source, str) else source.decode()))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def without_half_pairs(json_text: str) -> str:
    """Replaces the escape of each lone surrogate with that of U+FFFD."""
    if not _ANY_HALF.search(json_text):
        return json_text
    return _ESCAPE.sub(lambda escape: "\\ufffd" if escape["alone"] else escape[0], json_text)
