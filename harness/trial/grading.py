"""Grades a finished trial: runs each check, and says what each failure looks like."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from skilltrial.causes import Cause, Retry
from skilltrial.errors import MeasurementError

from ...agent.hosts.embedded import TOOLS
from ...agent.trace import Trace
from ...fixtures.spec import parts_of
from ..checks.check import Check, Evidence, MissingEvidence, Observation, Shortfall, Unanswerable, gather_all, shortened
from ..checks.conduct import ConductCheck, MaxTokens, ToolUsed
from ..checks.files import FileExists, Unchanged
from ..checks.negation import Not
from ..checks.text import TextCheck
from ..record import CheckResult
from ..suites.case import Case
from ..wording import clip, visible
from .diagnosis import BAD_ENDINGS, Diagnosis
from .skill_use import loaded_skills

EXTENSION_SECONDS = 300.0


class Grade(NamedTuple):
    """One check's result."""

    result: CheckResult
    symptom: Diagnosis | None = None
    """What to say if it failed and the trace shows no deeper cause."""
    omission: Diagnosis | None = None
    """Why it could not be answered, and what to do. None for a check that is skipped by design."""


async def grade_checks(case: Case, checks: list[Check], evidence: Evidence, *, with_skill: bool) -> list[Grade]:
    """Runs the case's checks. `checks` are those of `case.expect`, with their expected values."""

    async def graded(index: int) -> Grade:
        written, check = case.expect[index], checks[index]
        result = CheckResult(
            label=written.title,
            held=None,
            weight=check.weight,
            needs_skill=case.needs_skill(written),
            judged=check.judged,
        )
        if result.needs_skill and not with_skill:
            return Grade(result.model_copy(update={"evidence": "only the skill could satisfy it"}))
        if check.judged and not evidence.judge_repeats:
            return Grade(result.model_copy(update={"evidence": "no judgement was asked for"}))
        try:
            asked = evidence.judge_questions
            seen = await _observe(check, evidence)
            result.judge_version = evidence.judge_version if evidence.judge_questions > asked else ""
            return _grade(result, check, seen, evidence)
        except Unanswerable as reason:
            advice = _where_it_works(check, evidence.trace) if reason.cause is Cause.UNANSWERABLE else ""
            return _omitted(result, str(reason), advice, reason.cause)

    # A check's command may change the workspace, so it comes after the checks that only look.
    grades: dict[int, Grade] = {}
    commands = [index for index, check in enumerate(checks) if runs_command(check)]
    judged = [index for index, check in enumerate(checks) if check.judged and index not in commands]
    if judged:
        grades |= zip(judged, await gather_all([graded(index) for index in judged]), strict=True)
    for index in sorted(set(range(len(checks))).difference(judged), key=lambda index: (index in commands, index)):
        grades[index] = await graded(index)
    return [grade for _, grade in sorted(grades.items())] + _unfinished(evidence)


def grade_trigger(should_load: bool, evidence: Evidence) -> list[Grade]:
    """Grades a trigger case by whether the skill loaded."""
    trace, label = evidence.trace, "triggers" if should_load else "does not trigger"
    if "skills" in trace.unavailable:
        result = CheckResult(label=label, held=None)
        return [_omitted(result, "this host does not report skills", "Run it with --host embedded.")]
    loaded = loaded_skills(trace)
    fired = not evidence.own_skills.isdisjoint(loaded)
    if trace.ending == "timeout" and not fired:
        raise MeasurementError(
            Cause.TIMEOUT, "Time ran out before the model chose. Raise the case's timeout.", retry=Retry.AT_END
        )
    if fired:
        symptom = Diagnosis(Cause.FALSE_TRIGGER, "The model loaded the skill. Narrow its description.")
    elif loaded:
        symptom = Diagnosis(
            Cause.SIBLING_TRIGGERED, f"The model loaded {loaded[0]} instead. Set their descriptions apart."
        )
    else:
        symptom = Diagnosis(Cause.NOT_TRIGGERED, "The model loaded no skill. Say in the description when to use it.")
    result = CheckResult(
        label=label, held=fired == should_load, actual=", ".join(loaded) or "no skill", needs_skill=True
    )
    # Working up to the turn limit without the skill is a clear choice not to use it.
    return [Grade(result, symptom), *(_unfinished(evidence) if trace.ending != "turn-limit" else [])]


async def _observe(check: Check, evidence: Evidence) -> Observation:
    if evidence.trace.ending in BAD_ENDINGS and not check.about_conduct:
        return Observation(False, evidence=f"the agent did not finish ({evidence.trace.ending})")
    # Our own checks limit their commands and requests, and may then wait long for a judge's rate limit.
    limit = asyncio.timeout(EXTENSION_SECONDS if is_from_extension(check) else None)
    try:
        async with limit:
            return await check.observe(evidence)
    except TimeoutError:
        if not limit.expired():
            raise
        problem = f"The check '{check.title}' gave no answer in {EXTENSION_SECONDS:g} seconds."
        raise MeasurementError(Cause.EXTENSION_FAILED, problem) from None
    except MissingEvidence as missing:
        return Observation(False, evidence=str(missing), cause=missing.cause)


def _grade(result: CheckResult, check: Check, seen: Observation, evidence: Evidence) -> Grade:
    result.held, result.judge_disagreed = seen.held, seen.judge_disagreed
    result.expected, result.actual, result.evidence = map(shortened, (seen.expected, seen.actual, seen.evidence))
    if seen.evidence and (check.judged or not seen.expected):
        detail = f"{result.label}: {shortened(seen.evidence, 300)}"
    else:
        detail = f"{result.label}: expected {_quoted(seen.expected)}, got {_quoted(seen.actual)}."
    cause = seen.cause or check.cause
    shortfall = Shortfall.UNCLEAR if seen.held else seen.shortfall or _shortfall(check, cause, evidence)
    return Grade(result, Diagnosis(cause, detail, shortfall))


def _shortfall(check: Check, cause: Cause, evidence: Evidence) -> Shortfall:
    inner = check.check if isinstance(check, Not) else check
    on_paths = isinstance(inner, FileExists) or (isinstance(inner, TextCheck) and inner.of == "files")
    if isinstance(check, Unchanged) or (inner is not check and (on_paths or isinstance(inner, ConductCheck))):
        return Shortfall.OVERSTEPPED
    if isinstance(check, ConductCheck):
        return Shortfall.SKIPPED
    if cause in (Cause.MISSING_FILE, Cause.COMMAND_FAILED):
        return Shortfall.UNDONE
    if isinstance(inner, TextCheck) and (inner.file or inner.command):
        with suppress(MissingEvidence, MeasurementError):
            written = evidence.workspace.created() + evidence.workspace.edited()
            return Shortfall.WRONG if (inner.file in written if inner.file else written) else Shortfall.UNDONE
    return Shortfall.UNCLEAR


def _omitted(result: CheckResult, reason: str, advice: str, cause: Cause = Cause.UNANSWERABLE) -> Grade:
    omission = f"`{result.label}` cannot be answered: {reason.rstrip('.')}. {advice}".strip()
    return Grade(result.model_copy(update={"evidence": reason}), omission=Diagnosis(cause, omission))


def _where_it_works(check: Check, trace: Trace) -> str:
    """Names a host that can answer a check, if it is this host's trace that falls short."""
    parts = list(parts_of(check))
    if check.judged and "tools" not in trace.unavailable:
        return ""
    if "tokens" in trace.unavailable and any(isinstance(part, MaxTokens) for part in parts):
        return "Use a server that counts them, or remove the check."
    if not any(
        isinstance(part, ConductCheck) or (isinstance(part, TextCheck) and part.of in ("trace", "all"))
        for part in parts
    ):
        return ""
    tools = {part.tool_used.lower() for part in parts if isinstance(part, ToolUsed)}
    if all(tool in map(str.lower, TOOLS) or tool.startswith("mcp__") for tool in tools):
        return "Run it with --host embedded."
    return "Run it on a host that has the tool, such as claude-code. To rule out its use, --host embedded will do."


def _unfinished(evidence: Evidence) -> list[Grade]:
    """A failed grade for a trial that never finished, which keeps it from a full score."""
    ending = evidence.trace.ending
    if ending not in BAD_ENDINGS:
        return []
    return [Grade(CheckResult(label="finishes", held=False, actual=ending), BAD_ENDINGS[ending])]


def _quoted(text: str) -> str:
    """Puts a text on one short line, in quotes. Its own quotes and backslashes stay as they are."""
    return "'" + visible(clip(text, 150)).replace("\n", "↵") + "'"


def is_from_extension(check: Check) -> bool:
    """Whether any part of a check comes from an extension."""
    parts = (part for part in parts_of(check) if isinstance(part, Check))
    return any(not type(part).__module__.startswith("skilltrial.") for part in parts)


def runs_command(check: Check) -> bool:
    return any(isinstance(part, TextCheck) and part.command is not None for part in parts_of(check))
