"""Observes a trial, and writes into its trace which scripts ran, how they ended and which files were read."""

import re
import signal
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from posixpath import basename

from ...agent.sandbox import sandbox_kind
from ...agent.sandbox.activity import MAX_EVENTS, Activity, Lacked, MaybeImported, Opened, Run, Shell, Watch, letters
from ...agent.sandbox.interpreters import STDIN, is_interpreter, script_paths
from ...agent.trace import FileEvent, ToolUse, Trace
from ...fixtures.spec import parts_of
from ..checks.check import Check
from ..checks.conduct import FileRead, ScriptRan
from ..checks.file_access import IN_BACKGROUND, launched_names, missing_names, pipelines, simple_commands
from ..record import Record
from .help_runs import showed_a_fault
from .unobserved import typed_events
from .watched_files import WatchedFiles

_STOPPING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
_STOPS_OR_LEAVES_RUNNING = re.compile(rf"\b(?:p?kill|killall|send_signal|terminate)\b|{IN_BACKGROUND.pattern}")
_CLOSED_PIPE_CODES = (120, 128 + signal.SIGPIPE)
"""Python's when it flushes as it exits, and a shell's."""
_TRACEBACK = "Traceback (most recent"
_TRACEBACK_PARTS = re.compile(rf"{re.escape(_TRACEBACK)}.*\n?((?: .*\n?)*)(.*)")
_LOGS_TRACEBACKS = re.compile(rb"traceback|exc_info|\.exception\(")
_EXCEPTION = re.compile(r"[\w.]*[A-Z][a-z]+[A-Z]\w*(:|$)|Exception\b")
_BROKEN_PIPE = re.compile(r"Broken ?[Pp]ipe|\bEPIPE\b|\bSIGPIPE\b")
_RUNS_A_SUBSTITUTION = r"""(?:\b(?:eval|source|\w*sh|python[\d.]*|node)|\s-[ce]|\B\.)\s+"?[$<]\([^)]*"""
_KINDS = {"started": "run", "imported": "import", "sourced": "import", "denied": "denied"}


def watch_for(checks: list[Check], *, for_coverage: bool) -> Watch:
    """Chooses how much to observe. Opens cost the most, so they are watched only where they can decide something."""
    return (
        "files"
        if for_coverage or any(isinstance(part, FileRead | ScriptRan) for part in parts_of(checks))
        else "programs"
    )


@contextmanager
def observing(trace: Trace, files: WatchedFiles, watch: Watch) -> Iterator[None]:
    """Observes the commands that start in the block, and then fills in `trace.file_events`."""
    sandbox = files.sandbox
    if sandbox_kind(sandbox.policy) in ("none", "macos"):
        watch = "nothing"
    elif files.left_out:
        watch = "lookups"
    activity = Activity(
        watch, files.name_of, lambda: max(len(trace.steps) - 1, 0), files.left_out_at, files.left_out_in
    )
    sandbox.activity = activity
    try:
        yield
    finally:
        activity.finish()
    trace.refusals, trace.interrupted = activity.refusals, activity.interrupted
    events = list(_read_tool_events(trace, files))
    if watch == "nothing":
        events += typed_events(trace, files, hosted=activity.hosted)
    else:
        observed = list(_observed_events(trace, activity, files))
        if activity.hosted:
            _place_calls(trace, observed)
        events += [*observed, *_shown_by_git(trace, files)]
    events = [event for event in events if not _stands_in_for_shipped(event.file, files)]
    events = [event for event in events if event.kind != "lacked" or files.is_absent(event.file)]
    trace.observed, trace.file_events = "files" if watch == "lookups" else watch, _numbered(trace, events)


@contextmanager
def observing_checks(record: Record, files: WatchedFiles, named: list[str]) -> Iterator[None]:
    """Fills in `record.run_by_checks`. Where nothing can be observed, the scripts that the checks name stand in."""
    seen = Trace()
    with observing(seen, files, "files"):
        yield
    record.trace.interrupted |= seen.interrupted
    events = (event for event in seen.file_events or () if event.certain and event.file in files.shipped)
    used = {event.file for event in events if event.ran or event.by == "script"}
    record.run_by_checks = sorted(named if seen.observed == "nothing" else used)


def _read_tool_events(trace: Trace, files: WatchedFiles) -> Iterator[FileEvent]:
    """The files that Read opened. The host does that itself, where it would look like its scan for skills."""
    for step, use in enumerate(trace.steps):
        if not isinstance(use, ToolUse) or use.name != "Read" or use.failed:
            continue
        if file := files.name_of_typed(str(use.arguments.get("file_path"))):
            yield FileEvent(kind="read", file=file, step=step)


def _shown_by_git(trace: Trace, files: WatchedFiles) -> Iterator[FileEvent]:
    """The files that `git show REVISION:PATH` takes from git's store, and so never opens."""
    for step, use in enumerate(trace.steps):
        if not isinstance(use, ToolUse) or "git " not in (typed := _typed(use)):
            continue
        for _, words, _ in simple_commands(typed):
            shows = words[0] == "git" and not {"show", "cat-file"}.isdisjoint(words)
            for path in (word.partition(":")[2] for word in words if shows and ":" in word):
                if file := path and files.name_of_typed(path):
                    text = files.shipped[file].content.decode(errors="replace") if file in files.shipped else ""
                    start = text.strip()[:200]
                    shown = bool(start) and start in use.output
                    yield FileEvent(kind="read", file=file, step=step, sequence=MAX_EVENTS, certain=shown)


def _observed_events(trace: Trace, activity: Activity, files: WatchedFiles) -> Iterator[FileEvent]:
    runs = [event for event in activity.events if isinstance(event, Run) and event.how == "started"]
    failures = {(run.shell, run.file) for run in runs if run.exit_code and _is_outermost(run)}
    closed_pipes = Counter(run.shell for run in runs if run.closed != "none" and not run.within)
    shells = list(dict.fromkeys(event.shell for event in activity.events))
    calls = _calls_behind(shells, trace) if activity.hosted else {shell: shell.step for shell in shells}
    unreported = "tools" in trace.unavailable
    for sequence, event in enumerate(activity.events):
        step = calls.get(event.shell, event.step)
        found = trace.steps[step] if step < len(trace.steps) else None
        use = found if isinstance(found, ToolUse) else None
        # Claude Code runs a skill's injected commands with `eval`, as it does the model's, but does not report them.
        by_agent = event.shell in calls or "eval " in event.shell.text or (use is not None and use.name == "Grep")
        by = "script" if _is_in_a_script(event) else "agent" if by_agent or unreported else "host"
        asked = _request_for_help(event)
        if isinstance(event, Lacked):
            if _was_needed(event, use) and not (asked and asked.exit_code == 0):
                yield FileEvent(kind="lacked", file=event.file, step=step, sequence=sequence, by=by)
        elif asked:
            if asked is event and _is_outermost(asked):
                file, code = asked.file, asked.exit_code
                alone = all(other == file for shell, other in failures if shell is event.shell)
                broken = showed_a_fault(file, code, use.output if use else "", alone=alone)
                yield FileEvent(kind="help", file=file, step=step, sequence=sequence, exit_code=code, failed=broken)
        elif isinstance(event, MaybeImported):
            yield FileEvent(
                kind="import", file=event.file, step=step, sequence=sequence, by=by, certain=False, failed=None
            )
        elif isinstance(event, Run):
            fields = {"kind": _KINDS[event.how], "file": event.file, "step": step, "sequence": sequence, "by": by}
            code = 126 if event.how == "denied" else event.exit_code
            own_call = use if event.shell in calls else None
            if event.closed != "none" and event.how not in ("denied", "sourced"):
                source = files.shipped[event.file].content if event.file in files.shipped else b""
                failed = _failed_at_closed_pipe(event, own_call, source, alone=closed_pipes[event.shell] < 2)
            else:
                failed = _failed(event, own_call, trace, step)
            yield FileEvent.model_validate(fields | {"exit_code": code, "failed": failed})
        elif not (by == "host" and event.shell.is_host) and not (use and use.name == "Glob"):
            # With no tool calls to go by, what the host opens itself may be its scan or its tool for reading.
            doubtful = unreported and by == "agent" and event.shell.is_host
            yield FileEvent(kind="read", file=event.file, step=step, sequence=sequence, by=by, certain=not doubtful)
            if by == "agent" and _is_passed_on(basename(event.file), _typed(use)):
                yield FileEvent(kind="run", file=event.file, step=step, sequence=sequence, certain=False, failed=None)
    if not activity.complete:
        for kind in ("read", "run"):
            yield FileEvent(kind=kind, file="", step=max(len(trace.steps) - 1, 0), sequence=MAX_EVENTS, certain=False)


def _place_calls(trace: Trace, observed: list[FileEvent]) -> None:
    """Keeps each mock call's step between those of the events around it, as a host reports its steps early or late."""
    timed = [event for event in observed if event.file and event.by != "host"]
    for call in trace.mock_calls:
        at = bisect_left(timed, call.sequence, key=lambda event: event.sequence)
        earliest, latest = timed[at - 1].step if at else 0, timed[at].step if at < len(timed) else call.step
        replies = (reply.step for reply in trace.user_replies if reply.step <= call.step)
        call.step = max(earliest, min(call.step, latest), *replies)


def _calls_behind(shells: list[Shell], trace: Trace) -> dict[Shell, int]:
    """Finds the Bash call for which a host started each shell.

    Time alone cannot tell, since a host may run calls side by side, and report one only after it has begun.
    """
    commands = {
        step: _typed(use) for step, use in enumerate(trace.steps) if isinstance(use, ToolUse) and use.name == "Bash"
    }
    calls: dict[Shell, int] = {}
    for shell in shells:
        if fitting := {step: len(letters(command)) for step, command in commands.items() if shell.runs(command)}:
            calls[shell] = min(fitting, key=lambda at: (-fitting[at], at in calls.values(), abs(at - shell.step)))
    return calls


def _is_in_a_script(event: Opened) -> bool:
    """Whether a script that the agent did not write is behind the event."""
    run = event.within
    while run and run.file.startswith("created/"):
        run = run.within
    return run is not None


def _is_outermost(run: Run) -> bool:
    """Whether a script was started, and not by another of the skill's. `python -m` imports its package first."""
    outer = run.within
    while outer and (outer.how == "imported" or outer.file.startswith("created/")):
        outer = outer.within
    return run.how == "started" and outer is None


def _typed(use: ToolUse | None) -> str:
    return str(use.arguments.get("command", "")) if use else ""


def _was_needed(lack: Lacked, use: ToolUse | None) -> bool:
    """Whether a script sought a left-out file, or the agent tried to run it. To look around is not to need it."""
    if basename(lack.file) != "node_modules":
        return _is_in_a_script(lack) or lack.sought in launched_names(_typed(use))
    # npm looks there first for every program, also for those that it then finds elsewhere.
    return use is not None and (
        lack.sought in missing_names(use.output) or (use.failed and f"npx {lack.sought}" in _typed(use))
    )


def _request_for_help(event: Opened) -> Run | None:
    """The start of a script that the event is, or is part of, if that only asked for help."""
    run = event if isinstance(event, Run) else event.within
    while run and not (run.for_help and run.how != "denied"):
        run = run.within
    return run


def _is_passed_on(name: str, typed: str) -> bool:
    """Whether a command gives a file's text to an interpreter, as `cat run.sh | bash` does."""
    if name not in typed:
        return False
    in_pipe = False
    for command in simple_commands(typed):
        program, *arguments = map(basename, command.words)
        in_pipe &= command.before == "|"
        if in_pipe and is_interpreter(program) and script_paths(program, arguments) == [STDIN]:
            return True
        in_pipe |= name in arguments
    return bool(re.search(_RUNS_A_SUBSTITUTION + re.escape(name), typed))


def _failed_at_closed_pipe(run: Run, use: ToolUse | None, source: bytes, *, alone: bool) -> bool | None:
    """Says whether a run that outlived its reader, such as `head`, failed by itself. None if that cannot be told.

    The exit code does not tell: a program can answer a closed pipe with any, and say nothing, as those that use click
    do. `alone` says that no other run of its command outlived its reader, which the output could speak of.
    """
    output = use.output if use else ""
    tracebacks = _TRACEBACK_PARTS.findall(output)
    if _BROKEN_PIPE.search(output):  # the reader's own last line may have landed inside the traceback
        tracebacks = [(frames, error) for frames, error in tracebacks if _EXCEPTION.match(error)]
    if not any(_BROKEN_PIPE.search(error) for _, error in tracebacks):
        # One that has lost its last line may be about the pipe, unless it went through that pipe.
        for frames, error in tracebacks:
            if f'{basename(run.file)}", line' in frames and (error or run.closed == "both"):
                return True if alone and not _LOGS_TRACEBACKS.search(source) else None
    return False if run.exit_code in _CLOSED_PIPE_CODES or (alone and _BROKEN_PIPE.search(output)) else None


def _sourcing_failed(run: Run, use: ToolUse | None) -> bool | None:
    """Says whether a sourced script failed. Only the shell's exit code is seen, and the shell may have gone on."""
    if _is_in_a_script(run):
        return False if run.exit_code == 0 else None
    commands = list(simple_commands(_typed(use) or run.shell.text))
    places = [at for at, (_, words, _) in enumerate(commands) if basename(run.file) in map(basename, words[1:2])]
    places = [at for at in places if commands[at].words[0] in ("source", ".")]
    if not places:
        return None
    later = commands[places[0] + 1 :]
    if run.exit_code == 0:
        return False if all(command.before == "&&" for command in later) else None
    return None if later else True


def _failed(run: Run, use: ToolUse | None, trace: Trace, step: int) -> bool | None:
    """Says whether a run failed, or returns None if that cannot be told."""
    code, output = run.exit_code, use.output if use else ""
    if code is not None and code - 128 in _STOPPING_SIGNALS:  # a shell reports its child's signal this way
        code = 128 - code
    if run.how == "denied":
        return True
    if run.how == "sourced" and code not in (None, -signal.SIGPIPE):
        return _sourcing_failed(run, use)
    if code in (0, -signal.SIGPIPE):
        return False
    if run.how == "imported" and not _is_in_a_script(run) and _TRACEBACK in output:
        return f'/{run.file.rpartition("/")[2]}"' in output  # otherwise the fault is in the agent's own code
    if code is not None and code > 0:
        return True
    if code is not None and -code not in _STOPPING_SIGNALS:
        return True
    if use and (use.timed_out or use.exceeded):
        return not (trace.ending == "timeout" and use is trace.tool_uses[-1])
    if code is None and not run.lost:
        return False  # it was still running at the end
    later = (str(call.arguments.get("command")) for call in trace.steps[step:] if isinstance(call, ToolUse))
    if use is None or use.exit_code is None or any(map(_STOPS_OR_LEAVES_RUNNING.search, later)):
        return False  # it ran in the background until the agent or the host stopped it
    return None if run.lost and not use.failed else True


def _stands_in_for_shipped(file: str, files: WatchedFiles) -> bool:
    """Whether the agent made this file under a name that a check would take for one of the skill's."""
    if not file.startswith("created/"):
        return False
    tail = file.removeprefix("created")
    return any(f"/{name}".endswith(tail) for name in files.shipped)


def _numbered(trace: Trace, events: list[FileEvent]) -> list[FileEvent]:
    """Puts events and mock calls in order. A pipeline's events share a number, as chance decides which starts first."""
    # So far, a call's number is how many events had been observed, so it comes before the event with that number.
    timeline = sorted([*trace.mock_calls, *events], key=lambda each: (each.step, each.sequence))
    firsts: dict[tuple[int, int], int] = {}
    typed = {step: pipelines(trace.steps[step]) for step in {each.step for each in timeline} if trace.steps}
    for number, each in enumerate(timeline):
        pipeline = typed.get(each.step, {}).get(each.file.rpartition("/")[2]) if isinstance(each, FileEvent) else None
        each.sequence = number if pipeline is None else firsts.setdefault((each.step, pipeline), number)
    return [each for each in timeline if isinstance(each, FileEvent)]
