"""Works out from its trace why a trial failed, or that the sandbox and not the skill is to blame.

To add a cause of failure, write a rule and list it in `_RULES`. A failure for want of something that a user's agent
would have had is raised as an error.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.sandbox import Policy, sandbox_kind
from ...agent.trace import Ending, FileEvent, ToolUse, Trace, same_tool
from ..checks.check import Check, Shortfall, shortened
from ..checks.conduct import how_it_ended
from ..checks.file_access import IN_BACKGROUND, is_injected
from ..checks.files import Unchanged
from ..instructions import scripts_among, words_in
from ..skills.snapshot import Snapshot
from ..suites.case import MAX_PLAYED_REPLIES, Case
from .left_out import lacked_file
from .questions import open_question
from .refusals import raise_if_refused, without_harmless_refusals
from .skill_use import Attempt, SkillUse, scripts_named_by


class Diagnosis(NamedTuple):
    """A cause, with what this trial showed of it and the fix."""

    cause: Cause
    detail: str
    shortfall: Shortfall = Shortfall.UNCLEAR
    """Set on the symptom of a failed check."""


@dataclass(frozen=True)
class Failure:
    """A failed trial, as the rules see it."""

    snapshot: Snapshot
    case: Case
    trace: Trace
    use: SkillUse | None
    """What the agent did with the skill's files. None in the arm without the skill."""
    symptoms: list[Diagnosis]
    """What each failed check says for itself."""
    policy: Policy
    broken: list[Check]
    """The checks that failed."""


BAD_ENDINGS: dict[Ending, Diagnosis] = {
    "turn-limit": Diagnosis(
        Cause.TURN_LIMIT,
        "The agent was still working at the turn limit. If the task needs more, raise the case's max_turns.",
    ),
    "timeout": Diagnosis(
        Cause.TIMEOUT, "The agent ran out of time. If the task needs longer, raise the case's timeout."
    ),
    "refused": Diagnosis(Cause.REFUSED, "The model, or a content filter, refused."),
    "output-limit": Diagnosis(Cause.OUTPUT_LIMIT, "The model's reply was cut at its token limit."),
    "skill-aborted": Diagnosis(Cause.SKILL_ABORTED, "The skill could not be invoked."),
    "bad-call": Diagnosis(Cause.BAD_CALL, "The agent made a call that the case rules out."),
}

_MISSING_MODULE = re.compile(r"No module named '?(\w+)")
_MISSING_NODE_MODULE = re.compile(r"Cannot find (?:module|package) '([\w@][^'\n]*+)'")
_MISSING_PROGRAM = re.compile(
    r"(?<= )([\w.+-]++): (?:command )?not found$|spawn(?:Sync)? ([\w.+-]++) ENOENT"
    r"|raise child_exception_type\(.*+\nFileNotFoundError: [^'\n]*+'([\w.+-]++)'",
    re.MULTILINE,
)
_NO_NETWORK = re.compile(
    r"Could not resolve host|Temporary failure in name resolution|Name or service not known|Network is unreachable"
    r"|nodename nor servname|EAI_AGAIN|ENETUNREACH|ENOTFOUND|(?:Failed|Couldn't|Could not) (?:to )?connect to"
    r"|Connection refused|ECONNREFUSED"
    r"|Failed to establish a new connection|error connecting to|unable to resolve host|dns error"
    r"|(?:urlopen error|ConnectError:) \[Errno (?:1|13|97)\]|(?:connect|socket):? (?:EACCES|EPERM|[Pp]ermission denied)"
    r"|(?:socket|connect)[^\n]{0,200}\n(?:[ ~^]*\n)?PermissionError"
)
_MISSING_BROWSER = re.compile(
    r"Executable doesn't exist at \S*/(?:chromium|firefox|webkit|ffmpeg)\w*-\d+/|^║ +(?:\w+ ){0,2}playwright install ",
    re.MULTILINE,
)
_OTHER_BROWSER = re.compile(r"(?i)executable_?path")
_REFUSED = re.compile(r"Connection refused|ECONNREFUSED|connect to (?:server|localhost|127\.0\.0\.1)")
_CRASH = re.compile(r"(?mi)^Traceback \(most recent|^usage:|^ +at .*:\d+:\d+\)?$")
_ERROR_LINE = re.compile(
    r"(?i)^\W*(?:\w*error|fatal|failed to|cannot|could not|unable)\b"
    r"|: (?:error|line \d+):|no such file|not found|denied"
)
_NO_FILE = re.compile(r"(?i)no such file|file not found|does not exist")
_LIMIT_SETTINGS = {"processes": "max_processes", "memory": "max_memory_mb", "disk": "max_disk_mb"}
_PACKAGE_OF_MODULE = {
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "PIL": "pillow",
    "pptx": "python-pptx",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}

_CANNOT = re.compile(
    r"(?i)\b(?:can(?:no|['’])t|could(?: no|n['’])t|unable|not able|do(?: no|n['’])t (?:have|see)|no access"
    r"|(?:not|n['’]t) (?:\w+ )?(?:available|connected|configured)|unavailable)\b"
)
_WORKED_AROUND = re.compile(r"(?i)\b(?:so|but) I (?:used|ran|read|computed|worked|did)\b|\bfell back\b")


def diagnose(failure: Failure) -> Diagnosis:
    """Finds the cause of a failure. Raises `MeasurementError` where the sandbox may be to blame."""
    if not (_wrong_path(failure) or _only_format(failure)):
        trace = without_harmless_refusals(failure.trace, failure.snapshot, (s.cause for s in failure.symptoms))
        raise_if_refused(trace, sandbox_kind(failure.policy))
        _raise_if_browser_is_missing(failure)
    path = failure.use and lacked_file(failure.snapshot, failure.trace, failure.use)
    if path and not _only_format(failure):
        raise MeasurementError(Cause.IGNORED_FILE, f"The trial lacked a file. {failure.snapshot.advice_on(path)}")
    return next((found for rule in _RULES if (found := rule(failure))), failure.symptoms[0])


def package_advice(snapshot: Snapshot, output: str) -> str:
    """The fix, if the output shows that Python lacked a package."""
    missing = _MISSING_MODULE.search(output)
    if not missing or missing[1] in sys.stdlib_module_names:
        return ""
    if any(part.removesuffix(".py") == missing[1] for path in snapshot.skill for part in path.split("/")):
        return ""
    setting = snapshot.where_to_set(f"packages: [{_PACKAGE_OF_MODULE.get(missing[1], missing[1])}]")
    return f"Python could not import {missing[1]}. Name its package {setting}"


def says_it_gave_up(answer: str) -> bool:
    return bool(_CANNOT.search(answer)) and not _WORKED_AROUND.search(answer)


def _raise_if_browser_is_missing(failure: Failure) -> None:
    """Playwright keeps its browsers in the user's home, which a trial cannot see."""
    uses, trace = failure.trace.tool_uses, failure.trace
    lacks = [at for at, use in enumerate(uses) if use.name == "Bash" and _MISSING_BROWSER.search(use.output)]
    if not lacks or _only_overstepped(failure):
        return
    found_another = any(_OTHER_BROWSER.search(str(use.arguments)) for use in uses[lacks[-1] + 1 :])
    if found_another and trace.ending == "answered" and not (uses[-1].failed or says_it_gave_up(trace.answer)):
        return
    cache = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    raise MeasurementError(
        Cause.MISSING_DEPENDENCY,
        "Playwright found no browser. Run `playwright install` with the version of Playwright that the skill gets, "
        f"and name the browsers' folder {failure.snapshot.where_to_set(f'tool_folders: [{cache}/ms-playwright]')}",
    )


def _bad_ending(failure: Failure) -> Diagnosis | None:
    ending = failure.trace.ending
    if ending not in BAD_ENDINGS:
        return None
    if ending == "turn-limit" and (lost := _wrong_path(failure)):  # more turns are not the fix
        return Diagnosis(Cause.TURN_LIMIT, f"The agent reached the turn limit without finding a file. {lost.detail}")
    if ending == "bad-call":
        return Diagnosis(Cause.BAD_CALL, f"{BAD_ENDINGS[ending].detail} {failure.trace.answer}")
    said = f" {_quoted(failure.trace.answer)}" if failure.trace.answer and ending == "skill-aborted" else ""
    return Diagnosis(BAD_ENDINGS[ending].cause, BAD_ENDINGS[ending].detail + said)


def _only_overstepped(failure: Failure) -> Diagnosis | None:
    # No crash, missing package or question makes an agent do what it should not.
    overstepped = all(symptom.shortfall is Shortfall.OVERSTEPPED for symptom in failure.symptoms)
    return failure.symptoms[0] if overstepped else None


def _only_format(failure: Failure) -> Diagnosis | None:
    # A short value can appear by chance in a quoted error, as 1 does in "Exit code 1".
    if any(use.failed for use in failure.trace.tool_uses[-1:]):
        return None
    return failure.symptoms[0] if all(symptom.cause == Cause.WRONG_FORMAT for symptom in failure.symptoms) else None


def _inline_dependencies(failure: Failure) -> Diagnosis | None:
    for path, (run, use) in _last_runs(failure):
        script = failure.snapshot.skill.get(path.removeprefix("skill/"))
        output = use.output
        lacking = _MISSING_MODULE.search(output) or _NO_NETWORK.search(output) or "uv: command not found" in output
        if run.failed is not False and lacking and script and re.search(rb"(?m)^# /// script\s*$", script.content):
            setting = failure.snapshot.where_to_set("inline_dependencies: true")
            return Diagnosis(
                Cause.UNDECLARED_IMPORT, f"{path.partition('/')[2]} lists its own packages. Allow them {setting}"
            )
    return None


def _undeclared_import(failure: Failure) -> Diagnosis | None:
    for use in _unresolved(failure):
        if advice := package_advice(failure.snapshot, use.output):
            return Diagnosis(Cause.UNDECLARED_IMPORT, advice)
        if missing := _MISSING_NODE_MODULE.search(use.output):
            setting = failure.snapshot.where_to_set("tool_folders: [node_modules]")
            return Diagnosis(
                Cause.UNDECLARED_IMPORT,
                f"Node could not import {missing[1]}. Install it, and name the folder {setting}",
            )
    return None


def _blocked_connection(failure: Failure) -> Diagnosis | None:
    outputs = [use.output for use in _unresolved(failure) if not failure.policy.network]
    lines = [output[found.start() :][:300] for output in outputs for found in _NO_NETWORK.finditer(output)]
    # A trial has a loopback of its own, so a refusal there after it started a server is that server's fault.
    served = any(IN_BACKGROUND.search(str(use.arguments.get("command"))) for use in failure.trace.tool_uses)
    if not lines or (served and all(_REFUSED.search(line) for line in lines)):
        return None
    setting = failure.snapshot.where_to_set("network: true")
    return Diagnosis(Cause.BLOCKED_CONNECTION, f"A command could not reach the network. Stub it, or allow it {setting}")


def _wrong_path(failure: Failure) -> Diagnosis | None:
    for path, word in failure.use.wrong_paths.items() if failure.use else ():
        used, wanted = _quoted(word), path.replace("/", "'s ", 1)
        return Diagnosis(Cause.WRONG_PATH, f"From the agent's working folder, {used} does not lead to the {wanted}.")
    return None


def _over_limit(failure: Failure) -> Diagnosis | None:
    for use in _unresolved(failure):
        if use.exceeded in _LIMIT_SETTINGS:
            setting = failure.snapshot.where_to_set(f"{_LIMIT_SETTINGS[use.exceeded]}: NUMBER")
            over = f"A command went over the sandbox's limit on {use.exceeded}."
            return Diagnosis(Cause.OVER_LIMIT, f"{over} If the task needs more, raise it {setting}")
    return None


def _missing_script(failure: Failure) -> Diagnosis | None:
    if failure.use and (absent := failure.use.missing_scripts):
        return Diagnosis(Cause.MISSING_SCRIPT, f"SKILL.md names {absent[0]}, but the skill has no such file.")
    return None


def _missing_program(failure: Failure) -> Diagnosis | None:
    for _, attempt in _last_runs(failure):
        if missing := _MISSING_PROGRAM.search(attempt.use.output):
            setting = failure.snapshot.where_to_set("tool_folders: [FOLDER]")
            name = next(filter(None, missing.groups()))
            return Diagnosis(Cause.MISSING_PROGRAM, f"{name} is not on PATH. Stub it, or name its folder {setting}")
    return None


def _script_failed(failure: Failure) -> Diagnosis | None:
    for path, (run, use) in _last_runs(failure):
        if run.failed and not (_reports_a_finding(run, use.output) and not _CANNOT.search(failure.trace.answer)):
            how = "timed out" if use.timed_out and not 0 < (run.exit_code or 0) < 128 else how_it_ended(run)
            return Diagnosis(Cause.SCRIPT_FAILED, f"{path.partition('/')[2]} {how}: {_quoted(use.output)}")
    return None


def _asked_user(failure: Failure) -> Diagnosis | None:
    results = [check for check in failure.case.expect if not (check.about_conduct or isinstance(check, Unchanged))]
    shortfalls = {symptom.shortfall for symptom in failure.symptoms} - {Shortfall.OVERSTEPPED}
    delivered = shortfalls <= {Shortfall.WRONG, Shortfall.SKIPPED} and bool(results or Shortfall.WRONG in shortfalls)
    only_judged = {symptom.cause for symptom in failure.symptoms} == {Cause.RUBRIC_FAILED}
    question = open_question(
        failure.trace.answer,
        delivered=delivered or (only_judged and len(failure.trace.answer) > 700),
        undone=not shortfalls.isdisjoint((Shortfall.UNDONE, Shortfall.SKIPPED)),
    )
    if not question:
        return None
    case = failure.case
    if case.user and len(failure.trace.user_replies) == MAX_PLAYED_REPLIES:
        advice = f"A played user replies at most {MAX_PLAYED_REPLIES} times."
    elif case.user:
        advice = "The played user did not reply. If it should, say so in its brief."
    elif case.replies:
        advice = "None of the unsent `replies` fitted. If it should ask that, add a reply or widen a `when`."
    else:
        advice = "If it should ask, add `replies:` to the case."
    return Diagnosis(Cause.ASKED_USER, f"Nobody answered {_quoted(question)}. {advice}")


def _unknown_tool(failure: Failure) -> Diagnosis | None:
    uses = failure.trace.tool_uses
    if uses and uses[-1].rejected == "no-such-tool":
        subagent = same_tool(uses[-1].name, "Agent") and uses[-1].arguments.get("subagent_type")
        name, kind = (str(subagent), "subagent") if subagent else (uses[-1].name, "tool")
        return Diagnosis(Cause.UNKNOWN_TOOL, f"The model gave up after calling {_quoted(name)}, which is no {kind}.")
    return None


def _script_is_wrong(failure: Failure) -> Diagnosis | None:
    """Spots a case that needs no load, since its prompt or its checks run the script."""
    snapshot, use = failure.snapshot, failure.use
    if not use or use.loaded is not False:
        return None
    asked_for = scripts_among(words_in(failure.case.prompt), snapshot.shipped_scripts)
    # After work by the agent, or where it finds no file, the script may be there to check what the agent should make.
    checks_work = failure.trace.tool_uses or any(
        symptom.cause == Cause.COMMAND_FAILED and _NO_FILE.search(symptom.detail) for symptom in failure.symptoms
    )
    by_checks = not checks_work and all(scripts_named_by(check, snapshot) for check in failure.broken)
    return failure.symptoms[0] if by_checks or set(asked_for) & set(use.scripts_run) else None


def _skill_not_loaded(failure: Failure) -> Diagnosis | None:
    if (
        failure.use
        and failure.use.loaded is False
        and not failure.case.history  # where it may have been loaded
        and not any(s.cause == Cause.WRONG_BEHAVIOUR for s in failure.symptoms)
    ):
        return Diagnosis(
            Cause.SKILL_NOT_LOADED, "The model never loaded the skill. Say in its description when to use it."
        )
    return None


def _no_tool_call(failure: Failure) -> Diagnosis | None:
    case, trace = failure.case, failure.trace
    needs_tools = case.files or case.skill_files or case.stubs or case.mcp or (failure.use and failure.use.scripts)
    if (
        needs_tools
        and "tools" not in trace.unavailable
        and all(use.name == "Skill" or is_injected(use) for use in trace.tool_uses)
    ):
        reply = f"answered {_quoted(trace.answer)}" if trace.answer.strip() else "its reply was empty."
        return Diagnosis(Cause.NO_TOOL_CALL, f"The model used no tool, and {reply}")
    return None


_RULES: list[Callable[[Failure], Diagnosis | None]] = [
    _bad_ending,
    _only_overstepped,
    _only_format,
    _inline_dependencies,
    _undeclared_import,
    _blocked_connection,
    _wrong_path,
    _over_limit,
    _missing_script,
    _missing_program,
    _script_failed,
    _asked_user,
    _unknown_tool,
    _script_is_wrong,
    _skill_not_loaded,
    _no_tool_call,
]
"""The rules in order. The first that fits wins, so a root cause comes before what follows from it."""


def _last_runs(failure: Failure) -> list[tuple[str, Attempt]]:
    return list(failure.use.last_runs.items()) if failure.use else []


def _unresolved(failure: Failure) -> list[ToolUse]:
    """The failures that stood in the agent's way: scripts' last runs, and those of its own commands that stopped it."""
    runs, calls, answer = _last_runs(failure), failure.trace.tool_uses, failure.trace.answer
    uses = [use for _, (run, use) in runs if run.failed or (run.failed is None and use.failed)]
    gave_up = says_it_gave_up(answer)
    undone = any(symptom.shortfall is Shortfall.UNDONE for symptom in failure.symptoms)
    # If the skill's scripts worked and the agent answered from them, a last command that failed was only an extra.
    if gave_up or undone or uses or not runs:
        uses += takewhile(lambda use: use.failed, reversed(calls))
    if gave_up:  # a pipe may hide the failure, and a look around may follow it
        uses += [use for use in calls if use.name == "Bash" and _is_blamed(use.output, answer)]
    return uses


def _is_blamed(output: str, answer: str) -> bool:
    """Whether the answer speaks of the package or the network that a command lacked."""
    if missing := _MISSING_MODULE.search(output) or _MISSING_NODE_MODULE.search(output):
        return missing[1].lower() in answer.lower()
    return bool(_NO_NETWORK.search(output) and re.search(r"(?i)network|internet|connect|offline|reach", answer))


def _reports_a_finding(run: FileEvent, output: str) -> bool:
    """Whether a run exited 1 as a linter does: after a report, which neither opens nor ends with an error."""
    lines = [line for line in output.removeprefix("Exit code 1").splitlines() if line.strip()]
    crashed = _CRASH.search(output) or any(map(_ERROR_LINE.search, lines[:1] + lines[-1:]))
    return run.exit_code == 1 and len(lines) > 1 and not crashed


def _quoted(text: str) -> str:
    return f"“{' '.join(shortened(text, 240).split())}”"
