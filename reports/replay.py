"""Tells what a replay showed, and no more than can be known without the model."""

import json
from collections.abc import Iterator

from ..agent.trace import ToolUse
from ..fixtures.tree import differing
from ..harness.record import CheckResult
from ..harness.replay import Replay
from .blocks import Block, Command, Heading, Paragraph, Quote

_WORDS = {True: "held", False: "broken", None: "not answered"}


def describe_replay(replay: Replay) -> Iterator[Block]:
    """Sets each tool call and check of a replay beside the recorded one."""
    then, old, new = replay.then, replay.old_skill, replay.new_skill
    outcome = f"{then.outcome} ({then.cause})" if then.cause else then.outcome
    yield Paragraph(f"Trial {replay.trial_id} was recorded as: {outcome}. No model is called in a replay.")
    edited = sorted(path.removeprefix("skill/") for path in differing(old.flattened(), new.flattened()))
    yield Paragraph(f"Changed in {new.origin} since then: {', '.join(edited) or 'nothing'}.")
    if any(path.lower().endswith(".md") for path in edited):
        yield Paragraph("Only a new run can show what a model makes of the edited instructions.", "warning")
    if (host := then.trial.cell.axes["host"]) != "embedded":
        yield Paragraph(f"{host} words its results in its own way, so they can differ for no other reason.", "quiet")

    yield Heading("Tool calls")
    if not then.trace.tool_uses:
        yield Paragraph("None was recorded.")
    same = True
    for place, (recorded, again) in enumerate(zip(then.trace.steps, replay.now.trace.steps, strict=True)):
        if isinstance(recorded, ToolUse) and isinstance(again, ToolUse):
            yield Quote(
                again.name, str(again.arguments.get("command") or json.dumps(again.arguments, ensure_ascii=False))
            )
            if place not in replay.rerun.ran:
                yield Paragraph("Not rerun.", "quiet")
            elif (replay.rerun.moved(recorded.output).rstrip(), recorded.failed) == (
                again.output.rstrip(),
                again.failed,
            ):
                yield Quote("Output, the same as recorded", again.output)
            else:
                same = False
                yield Quote("Output then", recorded.output, "quiet")
                yield Quote("Output now", again.output, "warning")

    yield Heading("Checks")
    yield from _checks(replay, same_outputs=same)
    yield Heading("The workspace is kept")
    yield Command(str(replay.rerun.workspace / "project"))


def _checks(replay: Replay, *, same_outputs: bool) -> Iterator[Block]:
    then, now = replay.then, replay.now
    case = replay.new_skill.suite.cases[then.trial.cell.axes["case"]]
    if case.trigger is not None:
        yield Paragraph("Whether a skill loads is the model's choice, which only a new run can show.")
    elif then.outcome == "error":
        yield Paragraph("The recorded trial could not be measured, so its calls may be only part of the work.")
    elif not now.checks:
        yield Paragraph(f"They could not be run: {now.detail}", "warning")
    else:
        for check, before, after in zip(case.expect, then.checks, now.checks, strict=False):
            if check.judged:
                yield _undecided(before, "not judged again")
            elif not check.reads_answer:
                yield from _decided(before, after, "")
            elif same_outputs or replay.rerun.relayed:
                answer = "answers as it did" if same_outputs else "again answers with the last output"
                yield from _decided(before, after, f", if the model {answer}")
            else:
                yield _undecided(before, "unknown, as the model would answer from different outputs")


def _decided(before: CheckResult, after: CheckResult, condition: str) -> Iterator[Block]:
    text = f"{after.label}: {_WORDS[before.held]} then, {_WORDS[after.held]} now{condition}."
    yield Paragraph(text, "quiet" if after.held is None else "good" if after.held else "bad")
    if after.held is False:
        shown = {"Expected": after.expected, "Actual": after.actual, "Evidence": after.evidence}
        yield from (Quote(caption, text) for caption, text in shown.items() if text)


def _undecided(before: CheckResult, reason: str) -> Block:
    return Paragraph(f"{before.label}: {_WORDS[before.held]} then, {reason}.", "quiet")
