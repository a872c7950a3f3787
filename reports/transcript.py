"""Describes one trial step by step, so that it is plain why it ended as it did."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, zip_longest
from typing import Any

from ..agent.trace import Message, SkillLoad, Step, ToolUse
from ..harness.record import CheckResult, FileChange, Outcome, Record, is_baseline
from ..harness.wording import clip, counted, describe_axes, dollars, duration, is_scripted
from .blocks import Block, Contrast, Heading, Inset, Paragraph, Quote, Tone
from .commands import Commands

_OUTCOMES: dict[Outcome, tuple[str, Tone]] = {
    "pass": ("passed", "good"),
    "fail": ("failed", "bad"),
    "error": ("could not be measured", "warning"),
}
_SPEAKERS = {"system": "System message", "user": "Prompt", "assistant": "Model"}
_ROUTES = {"slash": "by its slash command", "tool": "with the Skill tool", "read": "by reading its file"}
_EXCERPT_STEPS = 2
_EXCERPT_CHARACTERS = 300


def transcript(trial_id: int, record: Record, commands: Commands) -> Iterator[Block]:
    """Yields a whole trial: its outcome, every step and every check."""
    yield from outcome(f"Trial {trial_id}", record)
    yield from circumstances(record)
    if found := steps(record):
        yield Heading("What happened")
    yield from (block for step in found for block in step)
    if files := [
        change.path.removeprefix("project/") + " (deleted)" * (change.kind == "deleted")
        for change in project_files(record)
        if not change.by_setup
    ]:
        yield Quote("Files that it changed", clip("\n".join(sorted(files)), 2000))
        yield commands.files(trial_id)
    if record.checks:
        yield Heading("Checks")
    for result in record.checks:
        yield from check(result)
    yield Heading("Rebuild its workspace and rerun its commands")
    yield commands.replay(trial_id)


def excerpt(name: str, record: Record, start: int) -> list[Block]:
    """Gives a trial's outcome and a few of its steps, from the one at `start`."""
    shown = [block for step in steps(record)[start : start + _EXCERPT_STEPS] for block in step]
    return [next(outcome(name, record)), *map(_clipped, shown)]


def _clipped(block: Block) -> Block:
    if isinstance(block, Inset):
        return Inset(list(map(_clipped, block.blocks)))
    return block._replace(text=clip(block.text, _EXCERPT_CHARACTERS)) if isinstance(block, Quote) else block


def first_difference(old: Record, new: Record) -> tuple[int, int]:
    """Finds the step of each trial at which the two first did or got something different.

    An edited skill changes what the agent is told, so only what it then does counts. If that is all the same, each
    place is past the trial's last step.
    """
    ends = len(steps(old)), len(steps(new))
    for one, other in zip_longest(_actions(old), _actions(new)):
        if not (one and other and one[1] == other[1]):
            return one[0] if one else ends[0], other[0] if other else ends[1]
    return ends


def _actions(record: Record) -> Iterator[tuple[int, str]]:
    """Yields the place and the gist of each tool call, and of the answer."""
    top, count = record.outputs.top if record.outputs else "", len(steps(record))
    for place, step in enumerate(record.trace.steps):
        if isinstance(step, ToolUse):
            gives_instructions = step.name == "Skill" or "SKILL.md" in str(step.arguments)
            gist = str((step.name, step.arguments, step.exit_code, "" if gives_instructions else step.output))
            yield place, gist.replace(top, "") if top else gist
    if record.trace.answer:
        yield count - 1, record.trace.answer


def outcome(name: str, record: Record) -> Iterator[Block]:
    """Says how a trial ended, and why."""
    verb, tone = _OUTCOMES[record.outcome]
    cell = record.trial.cell
    text = f"{name} {verb}{f': {record.cause}' if record.cause else ''}"
    if record.outcome == "fail" and (cell.mutant or not cell.must_pass):
        why = "with a mutant" if cell.mutant else "without the skill" if is_baseline(cell.axes) else "a known failure"
        text, tone = f"{text} ({why})", "quiet"
    yield Paragraph(text, tone)
    if record.detail:
        yield Paragraph(record.detail)
    if record.script_skipped:
        yield Paragraph("It passed without running the skill's script.", "warning")


def circumstances(record: Record) -> Iterator[Block]:
    """Says what a trial ran on, and what it used."""
    trial, trace, usage = record.trial, record.trace, record.usage
    yield Paragraph(
        f"{describe_axes(trial.cell.axes)}, seed {trial.seed}, fixture {trial.fixture or trial.number}", "quiet"
    )
    spent = [
        "turns not reported" if "turns" in trace.unavailable else counted(trace.turns, "turn"),
        "tokens not reported"
        if "tokens" in trace.unavailable
        else f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out",
        duration(trace.seconds),
        f"cost {dollars(usage.cost)}",
        f"ending: {trace.ending}" if record.outcome != "error" else "",
        trace.model_version and f"served by {trace.model_version}",
    ]
    yield Paragraph(", ".join(filter(None, spent)), "quiet")
    if record.regraded_from:
        yield Paragraph(f"This is trial {record.regraded_from}, graded again. The cost is its judge's.", "quiet")
    elif trace.shared_turns:
        yield Paragraph(
            f"{trace.shared_turns} of its {trace.turns} replies came from trial {trial.follows}, which made the same "
            f"request. Its commands really ran, and it paid {dollars(record.paid.cost)}.",
            "quiet",
        )
    if is_scripted(trial.cell.axes["model"], trace.model_version):
        yield Paragraph("The model is scripted: a program, not a language model.", "quiet")
    if mutant := trial.cell.mutant:
        yield Quote(f"The mutant, at {mutant.place}", mutant.change)


def project_files(record: Record) -> list[FileChange]:
    """Lists what the set-up commands and the agent did to the project's files."""
    return [
        change
        for change in (record.outputs.changes if record.outputs else ())
        if change.kind != "folder" and change.path.startswith("project/") and "/.git/" not in change.path
    ]


def steps(record: Record) -> list[list[Block]]:
    """Gives the blocks of each step, and last those of the answer, unless the last step gave it."""
    trace, found = record.trace, list[list[Block]]()
    for before, step in pairwise([None, *trace.steps]):
        assert step
        blocks: list[Block] = list(_step(step))
        if isinstance(step, Message) and step.role == "user" and _is_said_to_user(before):
            blocks = [Quote("User's reply", step.text)]
        if step.agent:
            is_first = not before or before.agent != step.agent
            blocks = [Inset([Paragraph(f"Subagent {step.agent}", "quiet"), *blocks] if is_first else blocks)]
        found.append(blocks)
    if trace.answer and not (trace.steps and _is_said_to_user(trace.steps[-1])):
        found.append([Quote("Answer", trace.answer)])
    return found


def _is_said_to_user(step: Step | None) -> bool:
    return isinstance(step, Message) and step.role == "assistant" and not step.agent


def _step(step: Step) -> Iterator[Block]:
    match step:
        case Message(role="thoughts"):
            yield Quote("Thoughts (not graded)", step.text, "quiet")
        case Message():
            yield Quote(_SPEAKERS[step.role], step.text)
        case SkillLoad():
            yield Paragraph(f"The skill {step.name} was loaded {_ROUTES[step.via]}.", "quiet")
        case ToolUse():
            yield Quote(step.name, _arguments(step))
            status = "timed out" if step.timed_out else f"exit {step.exit_code}" if step.exit_code else "failed"
            failed = step.failed or step.timed_out or step.exit_code
            yield Quote(f"Output ({status})", step.output, "bad") if failed else Quote("Output", step.output)


def _arguments(use: ToolUse) -> str:
    """Writes each argument on a line of its own, with any text in it as it is, and not escaped as JSON."""

    def lines(name: str, value: Any) -> Iterator[str]:
        if value and isinstance(value, dict):
            yield from (line for key, part in value.items() for line in lines(f"{name}.{key}".lstrip("."), part))
        elif isinstance(value, list) and any(isinstance(part, str | dict | list) for part in value):
            yield from (line for place, part in enumerate(value) for line in lines(f"{name}[{place}]", part))
        else:
            yield f"{name}: {value if isinstance(value, str) else json.dumps(value)}"

    match list(use.arguments.values()):
        case []:
            return ""
        case [str(only)] if not use.name.startswith("mcp__"):
            return only
    return "\n".join(lines("", use.arguments))


def check(result: CheckResult) -> Iterator[Block]:
    """Says whether a check held, with what it expected and what it found."""
    marks = " (model-judged)" * result.judged + " (the judge is scripted)" * is_scripted(result.judge_version)
    marks += " (the judge disagreed with itself)" * bool(result.judge_disagreed)
    if result.held is None:
        yield Paragraph(f"Not answered: {result.label}{marks}", "quiet")
        return
    yield Paragraph(f"{'Held' if result.held else 'Broken'}: {result.label}{marks}", "good" if result.held else "bad")
    if result.expected and not result.held:
        yield _contrast(result.expected, result.actual)
    elif result.expected or result.actual:
        yield from [Quote("Expected", result.expected)] * bool(result.expected)
        yield Quote("Actual", result.actual)
    if result.evidence:
        yield Quote("Evidence", result.evidence)


def _contrast(expected: str, actual: str) -> Contrast:
    """Lays two JSON documents out alike, so that only their values differ."""
    with suppress(ValueError, RecursionError):
        documents = json.loads(expected), json.loads(actual)
        if all(isinstance(document, dict | list) for document in documents):
            laid_out = [json.dumps(document, ensure_ascii=False, indent=2, sort_keys=True) for document in documents]
            if laid_out[0] != laid_out[1]:  # otherwise the layout is the difference
                return Contrast(*laid_out)
    return Contrast(expected, actual)
