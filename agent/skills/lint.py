"""Lints one skill: finds what stops it from loading, and what will go wrong once it has loaded."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from skilltrial.errors import InputError

from .expansion import AWK_PRINT, INJECTION, POSITIONAL
from .skill import BOOLEANS, PLUGIN_MANIFEST, Skill, load_skill

Rule = Literal[
    "load", "name", "description", "too-long", "file-name", "empty-body", "long-body", "yaml", "key", "flag",
    "missing-file", "not-executable", "crlf", "hard-coded-path", "placeholder", "overwritten", "injection",
    "suite-invalid", "suite-unhonoured", "answer-leak", "ignored-file", "unknown-script", "unknown-file",
    "unknown-sibling", "unknown-skill", "unknown-variable", "unknown-tool", "weak-check", "weak-case",
    "circular-oracle",
]  # fmt: skip


@dataclass(frozen=True)
class Finding:
    """One problem in a skill or in its suite."""

    rule: Rule
    message: str
    """The cause, then the fix."""
    line: int | None = None
    file: str | None = None
    """Relative to the skill's folder, where it is not SKILL.md."""
    severity: Literal["error", "warning"] = "warning"
    """An error stops the skill or its suite from loading."""


@dataclass(frozen=True)
class SkillReport:
    """What lint found in one skill."""

    path: str
    name: str
    """The frontmatter's, or else the folder's."""
    description: str
    loaded: bool
    findings: list[Finding]


def lint_skill(folder: Path) -> SkillReport:
    """Runs every check on the skill in `folder`. A skill that does not load gets one finding, which says why."""
    try:
        skill = load_skill(folder)
    except InputError as error:
        return SkillReport(
            str(folder), folder.absolute().name, "", False, [Finding("load", error.message, severity="error")]
        )
    lines = _body_lines(skill)
    findings = [*_check_fields(skill)]
    for check in (_check_text, _check_dollars, _check_files):
        findings += dict.fromkeys(check(skill, lines))
    return SkillReport(str(folder), skill.declared_name or skill.name, skill.description, True, findings)


# The frontmatter


MAX_DESCRIPTION = 1024
_LIMITS = {"name": 64, "description": MAX_DESCRIPTION, "compatibility": 500}
_FLAGS = ("disable-model-invocation", "user-invocable")
_KNOWN = (*_LIMITS, *_FLAGS, "when_to_use", "arguments", "argument-hint", "allowed-tools", "disallowed-tools")


def _check_fields(skill: Skill) -> Iterator[Finding]:
    """Checks the frontmatter against the Agent Skills specification, and against what hosts do with it."""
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
    """Whether text is letters and digits, in any script. Vowel signs are marks, which `isalnum` refuses."""
    return bool(text) and all(unicodedata.category(character)[0] in "LMN" for character in text)


def _check_keys(keys: tuple[str, ...]) -> Iterator[Finding]:
    for key, count in Counter(keys).items():
        if count > 1:
            yield Finding("key", f"`{key}` is set {count} times and only the last counts; keep one")
        # Unknown keys are common and harmless. Only a near miss of a known one is worth a word.
        if key not in _KNOWN and (meant := get_close_matches(key.lower().replace("_", "-"), _KNOWN, 1, 0.8)):
            yield Finding("key", f"hosts do not know `{key}`; did you mean `{meant[0]}`?")


# The body's text


_MAX_LINES = 500
_SHELLS = {"", "!", "sh", "bash", "shell", "zsh", "console"}
_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)\s*+([^`\s]*+)[^`]*+$")
_NEVER_SUBSTITUTED = re.compile(
    r"\{baseDir\}|\$(?P<brace>\{)?(?P<name>CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT|PLUGIN_DATA))\b(?(brace)[^}\n]{1,80}\})"
)


@dataclass(slots=True)
class _Line:
    """A line of the body, which is either prose or code."""

    number: int
    text: str
    language: str | None
    """The code block's language, which may be empty. None in prose."""


def _body_lines(skill: Skill) -> list[_Line]:
    lines: list[_Line] = []
    opening, language = "", None
    for number, text in enumerate(skill.body.split("\n"), skill.document.body_line):
        fence = _FENCE.match(text)
        if fence and not opening:
            opening, language = fence[1], fence[2].lower()
        elif fence and fence[1].startswith(opening) and not fence[2]:
            opening, language = "", None
        elif text:
            lines.append(_Line(number, text, language))
    return lines


def _check_text(skill: Skill, lines: list[_Line]) -> Iterator[Finding]:
    """Finds text that a host will treat otherwise than its author meant."""
    body, first_line = skill.body, skill.document.body_line
    if not lines:
        yield Finding("empty-body", "there are no instructions below the frontmatter; add them")
    if (count := body.rstrip().count("\n") + 1) > _MAX_LINES:
        yield Finding("long-body", f"the body has {count:,} lines; the specification advises under {_MAX_LINES}")
    for number, message in _hard_coded_paths(skill, body, first_line):
        yield Finding(
            "hard-coded-path", f"{message}; use a path relative to the skill, or ${{CLAUDE_SKILL_DIR}}", number
        )
    if found := _NEVER_SUBSTITUTED.search(body):
        number = first_line + body.count("\n", 0, found.start())
        exact = f"${{{found['name'] or 'CLAUDE_SKILL_DIR'}}}"
        yield Finding("placeholder", f"Claude Code does not fill in {found[0]}; write exactly {exact}", number)
    for line in lines:
        if "!`" in line.text and any(map(_ends_code_span, islice(INJECTION.finditer(line.text), 20))):
            yield Finding("injection", "the text after !` will be run as a command; reword the code span", line.number)


def _hard_coded_paths(skill: Skill, text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Finds the first place where `text` says where this skill is installed. Other skills' folders do not count."""
    if f"/{skill.name}" not in text:
        return
    install = r"(?<![^\s`'\"(=])(?:[~$/.][^\s`'\"]{0,200}/)?(?:\.\w+|mnt|\.yao/\S{1,80})/skills/(?:\w+/)?"
    absolute = r"(?<![^\s`'\"(=])(?:~|/home|/Users|/root|/opt)/(?:[^\s`'\"]{0,200}/)?"
    if found := re.search(rf"(?:{install}|{absolute}){re.escape(skill.name)}(?![\w-]|\.\w)", text):
        yield (
            first_line + text.count("\n", 0, found.start()),
            f"{found[0]} works only if the skill is installed there",
        )


def _ends_code_span(injection: re.Match[str]) -> bool:
    return bool(injection["inline"]) and injection.string.count("`", 0, injection.start()) % 2 == 1


# Dollar signs


_PLACEHOLDER = re.compile(rf"(?<!\\)\$({POSITIONAL})")
_MONEY = re.compile(
    r"\$[0-9](?:[0-9]|[.,][0-9]|[km]\b|[-–]\$?[0-9]{2}|/(?:mo|day|week|y|h|user|seat)|\+| (?:per|each|a month|fee)\b)"
    r"|\b(?:costs?|price|fee|charges?|pays?|spend|budget)(?: is)?[:* ]{1,4}(?:only |just |about )?\$[0-9]",
    re.IGNORECASE,
)
_SHELL_PARAMETER = re.compile(r"\b(?:awk|perl)\b|\w=\"?\$[1-9]|dirname \"?\$0|Usage: \$0")


def _check_dollars(skill: Skill, lines: list[_Line]) -> Iterator[Finding]:
    """Finds a literal `$5`, such as a price, that an argument would overwrite."""
    texts = [(line, re.sub(AWK_PRINT, "", line.text)) for line in lines if "$" in line.text]
    found = [(line, text, digits) for line, text in texts if (digits := list(map(int, _PLACEHOLDER.findall(text))))]
    used = {0} | {digit for _, _, digits in found for digit in digits}
    takes_arguments = bool(skill.argument_names) or "argument-hint" in skill.document.fields
    hits: list[tuple[int, int]] = []
    for line, text, digits in found:
        is_code = (line.language or "") not in _SHELLS or _SHELL_PARAMETER.search(text)
        is_literal = _MONEY.search(text) or (is_code and not takes_arguments)
        # Nobody means the sixth argument without having used the fifth.
        hits += [(line.number, digit) for digit in digits if is_literal or (digit and digit - 1 not in used)]
    if hits:
        number, digit = hits[0]
        more = f" (and {len(hits) - 1} more like it)" if len(hits) > 1 else ""
        yield Finding("overwritten", f"an argument would replace ${digit}{more}; write \\${digit} to keep it", number)


# The files that the body names


_OWN_FOLDERS = ("scripts", "references", "assets")
_PATH = re.compile(
    r"(?P<anchor>\$\{CLAUDE_SKILL_DIR\}\"?/|\$\{?CTX_SKILLS_DIR\}?\"?/(?P<owner>[\w-]++)/|(?<![\w./~$}>\\:@-])(?>(?:\./)?))"
    r"(?P<path>\w[\w./-]*+)(?![*{<$\[])"
)
_LINK = re.compile(r"\]\((?:\./)?(?P<path>[^\s()<>{}\[\]:#?$*/][^\s()<>{}\[\]:#?$*]*+)(?:#[^\s()]*+)?\)")
_CODE_SPAN = re.compile(r"`[^`]*+`")
_COMMAND_START = re.compile(r"(?:^\s*(?:\$ )?|(?:&&|[|;]|\$\()\s*)[\"']?$")
_TOLD_TO_RUN = re.compile(r"(?:\b(?:run|execute|call|invoke)s?(?: the)?(?: script)?:? `?|!`)[\"']?$", re.IGNORECASE)
_TOLD_TO_WRITE = re.compile(r"\b(?:create|write|save|generate|output)\b|>\s*$", re.IGNORECASE)
_EXAMPLE_FOLLOWS = re.compile(r"\b(?:e\.g|examples?|such as|for instance)\b", re.IGNORECASE)
_OPEN_LIST = re.compile(r"`?(?>(?:, `[^`]*+`)*),? (?:etc\b|…|\.\.\.|and so on)")
_PLUGIN_ROOT = re.compile(
    r"(?:plugin|repo(?:sitory)?)(?:'s)?[ _-](?:root|dir|folder)|root of th(?:e|is) plugin", re.IGNORECASE
)
_SCRIPT_BYTES = 200_000


def _check_files(skill: Skill, lines: list[_Line]) -> Iterator[Finding]:
    """Checks that the files which the body names exist, and that scripts can start."""
    present: dict[tuple[str, bool], int] = {}
    missing: dict[str, int] = {}
    for line in lines:
        for path, claimed, called in _mentions(skill, line) if "/" in line.text or "](" in line.text else ():
            if os.path.isfile(skill.folder / path):
                present.setdefault((path, called), line.number)
            elif claimed and not os.path.exists(skill.folder / path):
                missing.setdefault(path, line.number)
    for (path, called), number in present.items():
        yield from _check_script(skill, path, number, called=called)
    others = [*_named_siblings(skill), *_named_plugin_root(skill)] if missing else []
    if paths := [path for path in missing if not any(os.path.exists(folder / path) for folder in others)]:
        message = f"not in the skill's folder: {', '.join(paths)}; add each file, or fix its path"
        yield Finding("missing-file", message, missing[paths[0]])


def _mentions(skill: Skill, line: _Line) -> Iterator[tuple[str, bool, bool]]:
    """Yields each path, whether it is presented as one of the skill's files, and whether it is used as a command."""
    links = list(_LINK.finditer(_CODE_SPAN.sub("", line.text))) if line.language is None else []
    for link in links:
        if os.path.splitext(link["path"])[1] and not link["path"].startswith(("..", "www.")):
            yield unquote(link["path"]), True, False
    if line.language is not None and line.language not in _SHELLS:
        return
    for found in _PATH.finditer(_LINK.sub("", line.text)):
        path, before = found["path"].rstrip("."), found.string[max(0, found.start() - 80) : found.start()]
        if "/" not in found[0] or ".." in path or found["owner"] not in (None, skill.name):
            continue
        top = path.partition("/")[0]
        # A command in a code block may be about the user's project, which can have a scripts/ of its own.
        conventional = top in _OWN_FOLDERS and (line.language is None or os.path.isdir(skill.folder / top))
        is_file = bool(os.path.splitext(path)[1])
        illustrates = _EXAMPLE_FOLLOWS.search(
            found.string, max(0, found.start() - 200), found.start()
        ) or _OPEN_LIST.match(found.string, found.end())
        claimed = is_file and ("$" in found["anchor"] or conventional)
        claimed = claimed and not illustrates and not _TOLD_TO_WRITE.search(before)
        yield path, claimed, bool((_TOLD_TO_RUN if line.language is None else _COMMAND_START).search(before))


def _named_siblings(skill: Skill) -> list[Path]:
    """Returns the neighbouring skills that the body names, as in: see `other-skill`'s references/guide.md."""
    parent, names = skill.folder.parent, set(re.findall(r"[`*]([\w-]{1,64})[`*]", skill.body))
    return [parent / name for name in names if os.path.isdir(f"{parent}/{name}")]


def _named_plugin_root(skill: Skill) -> list[Path]:
    """Returns the root of the skill's plugin, if the body sends its reader there."""
    roots = [folder for folder in skill.folder.parents if os.path.isdir((folder / PLUGIN_MANIFEST).parent)]
    return roots[:1] if _PLUGIN_ROOT.search(skill.body) else []


def _check_script(skill: Skill, path: str, line: int, *, called: bool) -> Iterator[Finding]:
    file = skill.folder / path
    if not os.access(file, os.R_OK) or not file.resolve().is_relative_to(skill.folder.resolve()):
        return
    with file.open("rb") as stream:
        content = stream.read(_SCRIPT_BYTES)
    if not content.startswith(b"#!") and file.suffix not in (".sh", ".bash", ".py", ".js", ".mjs", ".rb"):
        return
    if called and not file.stat().st_mode & 0o100:
        yield Finding("not-executable", f"{path} is called directly but is not executable; run chmod +x {path}", line)
    # Python and Node accept CRLF; shells and the #! line do not.
    if b"\r\n" in content and (called or file.suffix in (".sh", ".bash")):
        yield Finding("crlf", "has Windows line endings, which stop it from running; save it with LF", file=path)
    for number, message in _hard_coded_paths(skill, content.decode(errors="replace"), first_line=1):
        yield Finding("hard-coded-path", f"{message}; find the folder from the script's own path", number, path)
