"""Works out whether a trial loaded the skill, and which of its files it read or ran."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename

from ...agent.trace import ToolUse, Trace
from ...fixtures.tree import Tree
from ..checks.file_access import FileAccess
from ..instructions import SCRIPT_SUFFIXES, instructions, scripts_among, words_in
from ..skills.snapshot import Snapshot


@dataclass(frozen=True)
class SkillUse:
    """What the agent did with the skill in one trial."""

    loaded: bool | None
    """Whether the skill loaded. None where the host does not say."""
    accesses: list[tuple[str, FileAccess]]
    """Each mention of one of the skill's or plugin's files, with that file as in `Record.files_used`."""
    scripts: list[str]
    """The scripts that the instructions name, in the same form."""
    missing_scripts: list[str]
    """What the agent tried to run because the instructions name it, although the skill has no such file."""

    @property
    def files_used(self) -> list[str]:
        return sorted({path for path, access in self.accesses if access.found})

    @property
    def scripts_run(self) -> list[str]:
        return sorted({path for path, access in self.accesses if access.ran})

    @property
    def scripts_failed(self) -> list[str]:
        """The scripts that failed at least once, or that the instructions name and the skill lacks."""
        runs = [(path, access.use) for path, access in self.accesses if access.launched and access.found]
        failed = {path for path, use in runs if use.failed or _shows_failure(path, use)}
        return sorted(failed.union(self.missing_scripts))


def _shows_failure(script: str, use: ToolUse) -> bool:
    """Whether a command that exited with 0 printed a script's crash, as it does behind `| tail` or `|| true`."""
    name = re.escape(basename(script))
    return bool(re.search(rf'File "[^"\n]*{name}", line \d|{name}: line \d+: |{name}:\d+:\d+\)', use.output))


def own_skills(snapshot: Snapshot) -> set[str]:
    """The skill under test, or all of a plugin's skills where the suite is the plugin's."""
    return {snapshot.name} if snapshot.skill else set(snapshot.siblings)


def loaded_skills(trace: Trace) -> list[str]:
    return [name.rpartition(":")[2] for name in trace.loaded_skills]


def skill_use(snapshot: Snapshot, trace: Trace, accesses: list[FileAccess]) -> SkillUse:
    """Matches the trial's file accesses to the files of the skill, its plugin and its tools."""
    by_name: dict[str, list[FileAccess]] = defaultdict(list)
    for access in accesses:
        by_name[basename(access.word)].append(access)
    ours = [
        (f"{prefix}/{path}", access)
        for prefix, folder, tree in _trees(snapshot)
        for path in tree
        for access in by_name.get(path.rpartition("/")[2], ())
        # A call that found nothing may have guessed any folder.
        if access.names(path, folder) or not access.found
    ]
    words = words_in(instructions(snapshot.skill).body)
    scripts = [f"skill/{path}" for path in scripts_among(words, snapshot.skill)]
    loaded = None if "skills" in trace.unavailable else not own_skills(snapshot).isdisjoint(loaded_skills(trace))
    unknown = (by_name.keys() & words).difference(basename(path) for path, _ in ours)
    absent = [
        name
        for name in sorted(unknown)
        if name.endswith(SCRIPT_SUFFIXES) and not any(access.found for access in by_name[name])
    ]
    return SkillUse(loaded, ours, scripts, absent)


def _trees(snapshot: Snapshot) -> Iterator[tuple[str, str | None, Tree]]:
    yield "skill", snapshot.name, snapshot.skill
    yield "tools", None, snapshot.tools
    if snapshot.plugin:
        yield "plugin", None, snapshot.plugin
        for name, tree in snapshot.siblings.items():
            yield f"plugin/skills/{name}", name, tree
