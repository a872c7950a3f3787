"""The source's regular expressions mean the same on every supported Python."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ("agent", "benchmarks", "cli", "fixtures", "flows", "harness", "reports", "skilltrial")
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_group_has_a_possessive_quantifier():
    """Debian 12's Python 3.11.2 mismatches `(?:...)*+` (CPython gh-106052). Write `(?>(?:...)*)` instead."""
    found = [
        f"{file.relative_to(ROOT)}:{number}"
        for folder in SOURCE
        for file in (ROOT / folder).rglob("*.py")
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if POSSESSIVE_GROUP.search(line)
    ]
    assert found == []
