"""What a trial made of the skill's own files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from posixpath import basename

from ..agent.skills.frontmatter import Document, FrontmatterError, parse_document
from ..agent.trace import Trace
from ..fixtures.tree import File, Tree
from .footprints import Contact
from .snapshot import Snapshot

_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")


@dataclass(frozen=True)
class SkillUse:
    loaded: bool | None
    """None where the host does not say."""
    contacts: list[tuple[str, Contact]]
    """Each mention of one of the skill's or plugin's files, with that file as `skill/PATH` or `plugin/PATH`."""
    scripts: list[str]
    """The scripts that the instructions name, in the same form."""
    absent_scripts: list[str]
    """What the agent tried to run because the instructions name it, although the skill has no such file."""

    @property
    def files_used(self) -> list[str]:
        return sorted({path for path, contact in self.contacts if contact.found})

    @property
    def ran_a_script(self) -> bool:
        return any(contact.ran for _, contact in self.contacts)


def own_skills(snapshot: Snapshot) -> set[str]:
    """The skill under test, or all of a plugin's skills where the suite is the plugin's."""
    return {snapshot.name} if snapshot.skill else set(snapshot.siblings)


def loaded_skills(trace: Trace) -> list[str]:
    return [name.rpartition(":")[2] for name in trace.loaded_skills]


def skill_use(snapshot: Snapshot, trace: Trace, contacts: list[Contact]) -> SkillUse:
    by_name: dict[str, list[Contact]] = defaultdict(list)
    for contact in contacts:
        by_name[basename(contact.word)].append(contact)
    ours = [
        (f"{prefix}/{path}", contact)
        for prefix, folder, tree in _trees(snapshot)
        for path in tree
        for contact in by_name.get(basename(path), ())
        # A call that found nothing may have guessed any folder.
        if contact.names(path, folder) or not contact.found
    ]
    words = _words_in(instructions(snapshot.skill).body)
    scripts = [f"skill/{path}" for path in _scripts_among(words, snapshot.skill)]
    loaded = None if "skills" in trace.unavailable else not own_skills(snapshot).isdisjoint(loaded_skills(trace))
    unknown = (by_name.keys() & words).difference(basename(path) for path, _ in ours)
    absent = [
        name
        for name in sorted(unknown)
        if name.endswith(_SCRIPT_SUFFIXES) and not any(contact.found for contact in by_name[name])
    ]
    return SkillUse(loaded, ours, scripts, absent)


def named_scripts(skill: Tree) -> list[str]:
    return _scripts_among(_words_in(instructions(skill).body), skill)


def _scripts_among(words: frozenset[str], skill: Tree) -> list[str]:
    return [path for path, file in skill.items() if _is_script(path, file) and basename(path) in words]


def instructions(skill: Tree) -> Document:
    """SKILL.md, or an empty document where it is missing or broken: the host reports that."""
    content = next((file.content for path, file in skill.items() if path.lower() == "skill.md"), b"")
    try:
        return parse_document(content.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    except FrontmatterError:
        return Document({}, "", 1)


@lru_cache(maxsize=64)
def _words_in(body: str) -> frozenset[str]:
    return frozenset(word.rstrip(".") for word in re.findall(r"[\w.-]+", body))


def _trees(snapshot: Snapshot) -> Iterator[tuple[str, str | None, Tree]]:
    yield "skill", snapshot.name, snapshot.skill
    if snapshot.plugin:
        yield "plugin", None, snapshot.plugin
        for name, tree in snapshot.siblings.items():
            yield f"plugin/skills/{name}", name, tree


def _is_script(path: str, file: File) -> bool:
    return path.endswith(_SCRIPT_SUFFIXES) or file.content.startswith(b"#!")
