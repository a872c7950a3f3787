"""Checks the frontmatter against the Agent Skills specification, and against what hosts do with it."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches

from ..skill import BOOLEANS, Skill
from .finding import Finding

_LIMITS = {"name": 64, "description": 1024, "compatibility": 500}
_FLAGS = ("disable-model-invocation", "user-invocable")
_KNOWN = (*_LIMITS, *_FLAGS, "when_to_use", "arguments", "argument-hint", "allowed-tools", "disallowed-tools")


def check_fields(skill: Skill) -> Iterator[Finding]:
    fields = skill.document.fields
    if skill.file.name != "SKILL.md":
        yield Finding("file-name", f"most hosts will not find {skill.file.name}; rename it to SKILL.md")
    yield from _check_name(skill)
    if not fields.get("description", "").strip():
        yield Finding("description", "no `description`, so a model cannot tell when to use the skill; add one")
    for key, limit in _LIMITS.items():
        if (length := len(fields.get(key, ""))) > limit:
            yield Finding("too-long", f"`{key}` has {length:,} characters; the specification allows {limit:,}")
    for key in _FLAGS:
        if key in fields and fields[key].strip().lower() not in BOOLEANS:
            yield Finding("flag", f"`{key}` is ignored, as {fields[key]!r} is neither true nor false")
    if not skill.model_invocable and not skill.user_invocable:
        yield Finding("flag", f"nobody can invoke the skill; remove `{_FLAGS[0]}` or `{_FLAGS[1]}`")
    for key in skill.document.repaired:
        # Claude Code's own manual leaves a hint's brackets unquoted, and a repeated key has a finding of its own.
        if key != "argument-hint" and skill.document.keys.count(key) == 1:
            yield Finding("yaml", f"other hosts' YAML parsers will refuse or cut `{key}`; put its value in quotes")
    yield from _check_keys(skill.document.keys)


def _check_name(skill: Skill) -> Iterator[Finding]:
    name, folder = (unicodedata.normalize("NFKC", text) for text in (skill.declared_name, skill.name))
    if not name:
        yield Finding("name", f"no `name`, which the specification requires; add `name: {folder}`")
    elif name != name.lower() or not all(_is_word(part) for part in name.split("-")):
        yield Finding("name", f"`name` is {name!r}; use only lower-case letters, digits and single hyphens")
    elif name != folder:
        yield Finding("name", f"`name` is {name!r} but the folder is {folder!r}, and hosts differ on which counts")


def _is_word(text: str) -> bool:
    """In any script: vowel signs are marks, which `isalnum` refuses."""
    return bool(text) and all(unicodedata.category(character)[0] in "LMN" for character in text)


def _check_keys(keys: tuple[str, ...]) -> Iterator[Finding]:
    for key, count in Counter(keys).items():
        if count > 1:
            yield Finding("key", f"`{key}` is set {count} times and only the last counts; keep one")
        # Unknown keys are common and harmless. Only a near miss of a known one is worth a word.
        if key not in _KNOWN and (meant := get_close_matches(key.lower().replace("_", "-"), _KNOWN, 1, 0.8)):
            yield Finding("key", f"hosts do not know `{key}`; did you mean `{meant[0]}`?")
