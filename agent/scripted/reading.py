"""The little that a scripted model understands of a prompt: headers, steps and catalogs."""

import html
import itertools
import re
import shlex
from dataclasses import dataclass
from typing import Literal

_HEADER = re.compile(
    r"^Skill: .*? \(located at (.+)\)$"
    r"|^Base directory for this skill: (.+)$"
    r'|^<skill name="[^"]*" location="(?P<escaped>[^"]+)">'
    r"|^This skill's folder is (.+)$"
    r"|^<path>(.+)/SKILL\.md</path>",  # Codex
    re.MULTILINE,
)
_STEP = re.compile(
    r"^[ \t]*```(?P<language>\w*)[^\n]*\n(?P<fenced>.*?)^[ \t]*```"
    r"|(?P<forbidden>\b(?:not|never|don't) )?\b(?:"
    r"(?:run|execute)\b[^`\n.]{0,40}`(?P<command>[^`\n]+)`"
    r"|read\b[^`\n.]{0,40}?(?:`(?P<quoted>[^`\n]*[./][^`\n]*)`|[ (](?P<bare>[\w./-]*\w\.[a-z]\w{0,4})\b))",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_SKILL_PATH = re.compile(
    r"(?<![^\s\"'=<(;|&])(?:\./)?((?:scripts|references?|assets|templates)/[\w./-]+|\w[\w./-]*\.(?:sh|py|m?js)\b)"
)
_CATALOG = re.compile(r"skills?\b[^\n]*\n+((?:- .+\n?)+)", re.IGNORECASE)
_ENTRY = re.compile(r"^- ([^\s`]+): (.*?)(?:\(file: (.+)\))?$", re.MULTILINE)
_ROOT = re.compile(r"^- `(\w+)` = `(.+)`$", re.MULTILINE)
_FILLER = re.compile(
    "and|any|are|but|can|does|for|from|has|have|how|into|its|not|please|that|the|this|use|user|what|when|with|you|your"
)


@dataclass(frozen=True)
class Step:
    verb: Literal["run", "read"]
    target: str
    folder: str | None
    """The folder named by the header above this step."""

    def joined(self) -> str:
        """The target, with what looks like one of the skill's own files put under the skill's folder."""
        folder, target = self.folder, self.target
        if folder is None:
            return target
        if self.verb == "read":
            is_own = _SKILL_PATH.match(target) or re.fullmatch(r"(\./)?\w[\w/-]*\.md", target)
            return f"{folder}/{target.removeprefix('./')}" if is_own and not target.startswith(f"{folder}/") else target

        def join(path: re.Match[str]) -> str:
            before = target[: path.start()]
            if re.search(rf"{re.escape(folder)}/[\w./-]*$", before + path[0]):
                return path[0]
            in_quotes = before.count('"') % 2 or before.count("'") % 2
            return f"{folder}/{path[1]}" if in_quotes else quote(f"{folder}/{path[1]}")

        return _SKILL_PATH.sub(join, target)


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    file: str | None
    """Where Codex, which has no Skill tool, says to read it."""


def steps_in(text: str, folder: str | None = None) -> list[Step]:
    headers = list(_HEADER.finditer(text))
    folders = [folder] + [html.unescape(h["escaped"]) if h["escaped"] else h[h.lastindex or 0] for h in headers]
    bounds = itertools.pairwise([0, *(header.end() for header in headers), len(text)])
    steps = []
    for named, (start, end) in zip(folders, bounds, strict=True):
        for match in _STEP.finditer(text, start, end):
            command = match["fenced"] if match["language"] in ("bash", "sh", "shell") else match["command"]
            path = match["quoted"] or match["bare"]
            if (command or path) and not match["forbidden"]:
                steps.append(Step("run" if command else "read", (command or path).strip(), named))
    return steps


def best_entry(context: str, prompt: str) -> Entry | None:
    """The catalog entry that the prompt names, or else the one that shares most words with it, if two or more."""
    roots = dict(_ROOT.findall(context))
    asked = key_words(prompt)
    best, most = None, 1
    for name, description, file in _ENTRY.findall("\n".join(_CATALOG.findall(context))):
        named = re.search(rf"(?<![\w-]){re.escape(name)} skill\b|\bskill {re.escape(name)}(?![\w-])", prompt)
        shared = len(asked) + 2 if named else len(asked & key_words(f"{name} {description}"))
        if shared > most:
            root, _, rest = file.partition("/")
            best, most = Entry(name, description, f"{roots.get(root, root)}/{rest}" if file else None), shared
    return best


def key_words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]{3,}", text.lower()) if not _FILLER.fullmatch(word)}


def quote(path: str) -> str:
    """Quotes for a shell, letting a leading variable expand."""
    return f'"{path}"' if path.startswith("$") else shlex.quote(path)
