"""Describes one trial step by step, so that it is plain why it ended as it did."""

import json
from collections.abc import Iterator
from pathlib import Path

from ..agent.trace import Message, SkillLoad, Step, ToolUse
from ..harness.record import CheckResult, Outcome, Outputs, Record
from ..harness.wording import clip, command, counted, describe_axes, dollars, duration, is_scripted
from .blocks import Block, Command, Heading, Paragraph, Quote, Tone

_OUTCOMES: dict[Outcome, tuple[str, Tone]] = {
    "pass": ("passed", "good"),
    "fail": ("failed", "bad"),
    "error": ("could not be measured", "warning"),
}
_SPEAKERS = {"system": "System message", "user": "Prompt", "assistant": "Model"}
_ROUTES = {"slash": "by its slash command", "tool": "with the Skill tool", "read": "by reading its file"}
_EXCERPT_STEPS = 3
_EXCERPT_CHARACTERS = 300


def transcript(trial_id: int, record: Record, store: Path) -> Iterator[Block]:
    """Yields a whole trial: its outcome, every step and every check."""
    yield from _outcome(f"Trial {trial_id}", record)
    yield from _circumstances(record)
    if mutant := record.trial.cell.mutant:
        yield Quote(f"The mutant, at {mutant.place}", mutant.change)
    if record.trace.steps or record.trace.answer:
        yield Heading("What happened")
    steps = record.trace.steps
    for step in steps:
        yield from _step(step)
    if record.trace.answer and not (steps and isinstance(steps[-1], Message) and steps[-1].role == "assistant"):
        yield Quote("Answer", record.trace.answer)
    if record.outputs and (files := _changed_files(record.outputs)):
        yield Quote("Files that it changed", files)
        yield Command(f"{command('show', trial_id, store)} --files trial-{trial_id}")
    if record.checks:
        yield Heading("Checks")
    for check in record.checks:
        yield from _check(check)
    yield Heading("Rebuild its workspace and rerun its commands")
    yield Command(command("replay", trial_id, store))


def excerpt(trial_id: int, record: Record, store: Path) -> Iterator[Block]:
    """Yields a trial's last few commands, and its first broken assertion or else its answer."""
    side = record.trial.cell.axes.get("side")
    blocks = [*_outcome(f"{side.capitalize()} skill: trial {trial_id}" if side else f"Trial {trial_id}", record)]
    for use in record.trace.tool_uses[-_EXCERPT_STEPS:]:
        blocks += _step(use)
    broken = next((check for check in record.checks if check.held is False), None)
    blocks += _check(broken) if broken else [Quote("Answer", record.trace.answer)]
    for block in blocks:
        yield block._replace(text=clip(block.text, _EXCERPT_CHARACTERS)) if isinstance(block, Quote) else block
    yield Command(command("show", trial_id, store))


def _outcome(name: str, record: Record) -> Iterator[Block]:
    verb, tone = _OUTCOMES[record.outcome]
    yield Paragraph(f"{name} {verb}{f': {record.cause}' if record.cause else ''}", tone)
    if record.detail:
        yield Paragraph(record.detail)
    if record.script_skipped:
        yield Paragraph("It passed without running the skill's script.", "warning")


def _circumstances(record: Record) -> Iterator[Block]:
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


def _changed_files(outputs: Outputs) -> str:
    changes = (change for change in outputs.changes if not change.by_setup and change.kind != "folder")
    lines = [
        change.path.removeprefix("project/") + " (deleted)" * (change.kind == "deleted")
        for change in changes
        if change.path.startswith("project/") and "/.git/" not in change.path
    ]
    return clip("\n".join(sorted(lines)), 2000)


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
    values = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in use.arguments.items()
    }
    return "\n".join(value if len(values) == 1 else f"{name}: {value}" for name, value in values.items())


def _check(check: CheckResult) -> Iterator[Block]:
    marks = " (model-judged)" * check.judged + " (the judge is scripted)" * is_scripted(check.judge_version)
    marks += " (the judge disagreed with itself)" * bool(check.judge_disagreed)
    if check.held is None:
        yield Paragraph(f"Unavailable here: {check.label}{marks}", "quiet")
        return
    yield Paragraph(f"{'Held' if check.held else 'Broken'}: {check.label}{marks}", "good" if check.held else "bad")
    if check.expected or check.actual:
        yield Quote("Expected", check.expected)
        yield Quote("Actual", check.actual)
    if check.evidence:
        yield Quote("Evidence", check.evidence)
