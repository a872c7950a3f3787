"""What a trial made of the skill's own files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename

from ...agent.trace import Trace
from ...fixtures.tree import Tree
from ..sources.instructions import SCRIPT_SUFFIXES, instructions, scripts_among, words_in
from ..sources.snapshot import Snapshot
from .footprints import Contact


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
        for contact in by_name.get(path.rpartition("/")[2], ())
        # A call that found nothing may have guessed any folder.
        if contact.names(path, folder) or not contact.found
    ]
    words = words_in(instructions(snapshot.skill).body)
    scripts = [f"skill/{path}" for path in scripts_among(words, snapshot.skill)]
    loaded = None if "skills" in trace.unavailable else not own_skills(snapshot).isdisjoint(loaded_skills(trace))
    unknown = (by_name.keys() & words).difference(basename(path) for path, _ in ours)
    absent = [
        name
        for name in sorted(unknown)
        if name.endswith(SCRIPT_SUFFIXES) and not any(contact.found for contact in by_name[name])
    ]
    return SkillUse(loaded, ours, scripts, absent)


def _trees(snapshot: Snapshot) -> Iterator[tuple[str, str | None, Tree]]:
    yield "skill", snapshot.name, snapshot.skill
    if snapshot.plugin:
        yield "plugin", None, snapshot.plugin
        for name, tree in snapshot.siblings.items():
            yield f"plugin/skills/{name}", name, tree
