"""What a trial made of the skill's own files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename

from ...agent.trace import ToolUse, Trace
from ...fixtures.tree import Tree
from ..instructions import SCRIPT_SUFFIXES, instructions, scripts_among, words_in
from ..skills.snapshot import Snapshot
from .footprints import Contact


@dataclass(frozen=True)
class SkillUse:
    loaded: bool | None
    """None where the host does not say."""
    contacts: list[tuple[str, Contact]]
    """Each mention of one of the skill's or plugin's files, with that file as in `Record.files_used`."""
    scripts: list[str]
    """The scripts that the instructions name, in the same form."""
    absent_scripts: list[str]
    """What the agent tried to run because the instructions name it, although the skill has no such file."""

    @property
    def files_used(self) -> list[str]:
        return sorted({path for path, contact in self.contacts if contact.found})

    @property
    def scripts_run(self) -> list[str]:
        return sorted({path for path, contact in self.contacts if contact.ran})

    @property
    def scripts_failed(self) -> list[str]:
        """Those that failed at least once, or that the instructions name and the skill lacks."""
        runs = [(path, contact.use) for path, contact in self.contacts if contact.launched and contact.found]
        failed = {path for path, use in runs if use.failed or _shows_failure(path, use)}
        return sorted(failed.union(self.absent_scripts))


def _shows_failure(script: str, use: ToolUse) -> bool:
    """Whether a command that exited with 0 printed a script's crash, as it does behind `| tail` or `|| true`."""
    name = re.escape(basename(script))
    return bool(re.search(rf'File "[^"\n]*{name}", line \d|{name}: line \d+: |{name}:\d+:\d+\)', use.output))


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
    yield "tools", None, snapshot.tools
    if snapshot.plugin:
        yield "plugin", None, snapshot.plugin
        for name, tree in snapshot.siblings.items():
            yield f"plugin/skills/{name}", name, tree
