"""Works out whether a trial loaded the skill, and which of its files it read or ran."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename

from ...agent.trace import Trace
from ...fixtures.tree import Tree
from ..checks.file_access import FileAccess, program_of
from ..instructions import SCRIPT_SUFFIXES, instructions, is_script, scripts_among, words_in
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
    scripts_failed: list[str]
    """The scripts that failed at least once, or that the agent tried to run and never found."""

    @property
    def files_used(self) -> list[str]:
        return sorted({path for path, access in self.accesses if access.found})

    @property
    def scripts_run(self) -> list[str]:
        return sorted({path for path, access in self.accesses if access.ran})


def own_skills(snapshot: Snapshot) -> set[str]:
    """The skill under test, or all of a plugin's skills where the suite is the plugin's."""
    return {snapshot.name} if snapshot.skill else set(snapshot.siblings)


def loaded_skills(trace: Trace) -> list[str]:
    return [name.rpartition(":")[2] for name in trace.loaded_skills]


def skill_use(
    snapshot: Snapshot, trace: Trace, accesses: list[FileAccess], failed: Iterable[Sequence[str]]
) -> SkillUse:
    """Matches the trial's file accesses to the files of the skill, its plugin and its tools.

    `failed` has the arguments of the programs that were seen to exit with an error.
    """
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
    return SkillUse(loaded, ours, scripts, absent, sorted({*absent, *_failed_scripts(snapshot, ours, failed)}))


def _failed_scripts(
    snapshot: Snapshot, accesses: list[tuple[str, FileAccess]], failed: Iterable[Sequence[str]]
) -> Iterator[str]:
    starts = [(path, access) for path, access in accesses if access.launched]
    found = {path for path, access in starts if access.found}
    yield from (path for path, access in starts if path not in found or (access.found and access.use.failed))
    # An interpreter also exits with an error when it is given a wrong path, which is no fault of the script.
    wrong_paths = {access.word for _, access in starts if not access.found}
    programs = [program for program in map(program_of, failed) if program and program.word not in wrong_paths]
    for prefix, folder, tree in _trees(snapshot) if programs else ():
        for path, file in tree.items():
            if is_script(path, file) and any(program.names(path, folder) for program in programs):
                yield f"{prefix}/{path}"


def _trees(snapshot: Snapshot) -> Iterator[tuple[str, str | None, Tree]]:
    yield "skill", snapshot.name, snapshot.skill
    yield "tools", None, snapshot.tools
    if snapshot.plugin:
        yield "plugin", None, snapshot.plugin
        for name, tree in snapshot.siblings.items():
            yield f"plugin/skills/{name}", name, tree
