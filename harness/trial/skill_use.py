"""Works out whether a trial loaded the skill, and which of its files it read or ran."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename
from typing import NamedTuple

from ...agent.sandbox.interpreters import is_interpreter
from ...agent.subagents import read_subagent
from ...agent.trace import FileEvent, ToolUse, Trace
from ...fixtures.spec import parts_of
from ...fixtures.tree import inside
from ..checks.check import Check
from ..checks.conduct import deciding_runs
from ..checks.file_access import FileAccess, file_accesses, missing_names
from ..checks.text import TextCheck
from ..instructions import SCRIPT_SUFFIXES, instructions, scripts_among, words_in
from ..skills.snapshot import Snapshot
from ..suites.case import Case

_LOADS_CODE = re.compile(r"\b(?:import|require|source)\b|(?<![^\s;&|(])\.\s")


class Attempt(NamedTuple):
    """An attempt to run one of the skill's scripts, with the tool call behind it."""

    event: FileEvent
    use: ToolUse


@dataclass(frozen=True)
class SkillUse:
    """What the agent did with the skill in one trial. Files are named as in `Record.files_used`."""

    loaded: bool | None
    """Whether the skill loaded. None where the host does not say."""
    scripts: list[str]
    """The scripts that the instructions name."""
    files_used: list[str]
    scripts_run: list[str]
    scripts_failed: list[str]
    """The scripts that failed at least once, or that the agent tried to run and never found."""
    script_skipped: bool
    """The instructions name scripts, and it is certain that none ran."""
    last_runs: dict[str, Attempt]
    """The last attempt at each script."""
    wrong_paths: dict[str, str]
    """Each file that the agent sought and never found, with the first path that it tried."""
    missing_scripts: list[str]
    """What the agent tried to run because the instructions name it, although the skill has no such file."""


def own_skills(snapshot: Snapshot, case: Case | None = None) -> set[str]:
    """The skill under test. In a plugin's own suite, the one that the case names, or else all of them."""
    if case and case.skill and not snapshot.skill:
        return {case.skill}
    return {snapshot.name} if snapshot.skill else set(snapshot.siblings)


def loaded_skills(trace: Trace) -> list[str]:
    return [name.rpartition(":")[2] for name in trace.loaded_skills]


def skill_use(snapshot: Snapshot, trace: Trace, case: Case | None = None) -> SkillUse:
    """Sums up the trace's events on the files of the skill, its plugin and its tools."""
    shipped, named = snapshot.shipped, snapshot.shipped_by_name
    events = [event for event in trace.file_events or () if event.certain and event.file in shipped]
    asked = {event.file: event for event in events if event.kind == "help"}
    events = [event for event in events if event.kind != "help"]
    # A request for help is no use of a script. It counts only if it is all that shows the script to be broken.
    tried = {event.file for event in events if event.kind == "run"}
    events += [event for event in asked.values() if event.failed and event.file not in tried]
    used, run = {event.file for event in events}, {event.file for event in events if event.ran}
    typed: dict[str, list[FileAccess]] = defaultdict(list)
    for access in file_accesses(trace):
        typed[basename(access.word)].append(access)
    mentions = [(path, access) for name in typed for path in named.get(name, ()) for access in typed[name]]
    mentions.sort(key=lambda mention: mention[0])

    # An imported module shares the exit code of the script that imported it, which is the one to name.
    starts = [event for event in events if event.kind != "read" and (event.kind, event.by) != ("import", "script")]
    starts = sorted([*starts, *_without_interpreter(mentions, starts)], key=lambda event: event.step)
    wrong_paths = _wrong_paths(mentions, used.union(asked), trace)
    never_found = {path for path, access in mentions if access.launched and not access.found} - run - asked.keys()
    words = words_in(instructions(snapshot.skill).body)
    absent = [
        name
        for name in sorted(typed.keys() & words)
        if name not in named and name.endswith(SCRIPT_SUFFIXES) and not any(access.found for access in typed[name])
    ]
    scripts = [path for path in scripts_among(words, snapshot.shipped_scripts) if path.startswith("skill/")]
    return SkillUse(
        loaded=None
        if "skills" in trace.unavailable
        else not own_skills(snapshot, case).isdisjoint(loaded_skills(trace)),
        scripts=scripts,
        files_used=sorted(used.union(_subagent_files(snapshot, trace))),
        scripts_run=sorted({event.file for event in events if event.ran and event.failed is not None}),
        scripts_failed=sorted({*absent, *never_found, *(event.file for event in starts if event.failed)}),
        script_skipped=bool(scripts) and not run and not _may_have_run(scripts, trace),
        last_runs={event.file: Attempt(event, _call_at(event.step, trace)) for event in deciding_runs(starts)},
        wrong_paths=wrong_paths,
        missing_scripts=absent,
    )


def scripts_named_by(check: Check, snapshot: Snapshot) -> list[str]:
    """The skill's scripts that a check's command names. The case then tests them whether or not the skill loads."""
    commands = [part.command for part in parts_of(check) if isinstance(part, TextCheck) and part.command]
    return scripts_among(words_in(" ".join(commands)), snapshot.shipped_scripts)


def _subagent_files(snapshot: Snapshot, trace: Trace) -> Iterator[str]:
    """The plugin's files that define the subagents which worked. A host reads them all as it starts."""
    worked = {step.agent.partition(":")[2] for step in trace.steps} - {""}
    for path, file in inside("agents", snapshot.plugin).items() if worked else ():
        if (subagent := read_subagent(path, file.content, "plugin")) and subagent.name.partition(":")[2] in worked:
            yield f"plugin/agents/{path}"


def _without_interpreter(mentions: list[tuple[str, FileAccess]], starts: list[FileEvent]) -> Iterator[FileEvent]:
    """The attempts that started nothing, because the script's interpreter is not installed."""
    started = {(event.file, event.step) for event in starts}
    for path, access in mentions:
        is_lost = access.launched and access.found and (path, access.step) not in started
        if is_lost and access.names(path) and any(map(is_interpreter, missing_names(access.use.output))):
            yield FileEvent(kind="denied", file=path, step=access.step, exit_code=127, failed=True)


def _wrong_paths(mentions: list[tuple[str, FileAccess]], used: set[str], trace: Trace) -> dict[str, str]:
    # Where two files share a name, reaching either is enough.
    reached = set(map(basename, used))
    if trace.observed != "files":  # a file may have been opened unseen
        reached |= {basename(path) for path, access in mentions if access.found and access.names(path)}
    wrong: dict[str, str] = {}
    for path, access in mentions:
        if not access.found and basename(path) not in reached:
            wrong.setdefault(path, access.word)
    return wrong


def _may_have_run(scripts: list[str], trace: Trace) -> bool:
    if any(event.ran and not event.certain for event in trace.file_events or ()):
        return True
    # An import or `source` shows only as an open.
    commands = [str(use.arguments.get("command")) for use in trace.tool_uses if trace.observed == "programs"]
    stems = [basename(path).rpartition(".")[0] for path in scripts]
    return any(_LOADS_CODE.search(command) and any(stem in command for stem in stems) for command in commands)


def _call_at(step: int, trace: Trace) -> ToolUse:
    """The tool call at a step. A script that the host ran by itself has none, and gets an empty one."""
    found = trace.steps[step] if step < len(trace.steps) else None
    return found if isinstance(found, ToolUse) else ToolUse(name="Bash", arguments={})
