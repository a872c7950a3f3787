"""What a report says and in which order, for the formats that people read."""

from collections.abc import Iterator
from functools import partial

from ..harness.record import is_baseline
from ..harness.run import Finding
from ..harness.wording import clip, command, counted, dollars, duration, rate_with_interval, spelled, tokens
from . import sections
from .blocks import Block, Command, Entry, Heading, Paragraph, Tone
from .grid import grid
from .summary import Summary
from .tallies import Tally, merge_causes, without
from .transcript import brief

_TONES: dict[str, Tone] = {
    "pass": "good",
    "measured": "plain",
    "regression": "bad",
    "error": "warning",
    "inconclusive": "warning",
    "note": "plain",
}
_FINDINGS_WITH_TRACES = 3


def figures(summary: Summary) -> Iterator[Block]:
    """All but the verdict, which a terminal puts last and a page first."""
    yield from about(summary)
    yield from rates(summary)
    yield from causes(summary)
    yield from sections.changes(summary)
    yield from sections.comparisons(summary)
    yield from sections.lift(summary)
    yield from sections.triggers(summary)
    yield from sections.assertions(summary)
    # Where nothing was paid and no cell is mixed, consistency and cost only repeat the rates.
    telling = any(tally.cost_per_pass or (tally.passed and tally.failed) for tally in summary.pooled)
    if telling and (summary.comparisons or summary.changes):
        yield from sections.costs(summary)


def headline(summary: Summary) -> Paragraph:
    if verdict := summary.run.verdict:
        return Paragraph(verdict.headline, _TONES[verdict.status])
    return Paragraph("No verdict: this run is still under way, or was killed.", "warning")


def findings(summary: Summary) -> Iterator[Block]:
    traced = [finding for finding in summary.findings if len(finding.trials) > 1][:_FINDINGS_WITH_TRACES]
    for finding in summary.findings:
        yield Paragraph(finding_text(finding), _TONES[finding.status])
        for trial in finding.trials:
            if finding in traced and trial in summary.evidence:
                yield from brief(trial, summary.evidence[trial], summary.store.folder)
            else:
                yield Command(command("show", trial, summary.store.folder))


def finding_text(finding: Finding) -> str:
    return f"{finding.subject}: {finding.text}" if finding.subject else finding.text


def about(summary: Summary) -> Iterator[Paragraph]:
    run, spend = summary.run, summary.spend
    not_run = sum(tally.not_run for tally in summary.tallies)
    done = counted(len(summary.results), "trial") + f" ({not_run:,} more planned but not run)" * bool(not_run)
    yield Paragraph(
        f"{run.plan.kind.capitalize()} {run.id}, seed {run.plan.seed}: {done}, "
        f"{tokens(spend.tokens)} tokens, cost {dollars(spend.cost)}."
    )
    shared = without(summary.tallies[0].axes, "skill", "case", "model", *summary.varying) if summary.tallies else {}
    if shared:
        yield Paragraph(f"In every cell: {spelled(shared)}.", "quiet")
    if summary.scripted:
        names = ", ".join(summary.scripted)
        yield Paragraph(f"Scripted, so no evidence about any language model: {names}.", "quiet")
    if not run.plan.confined:
        yield Paragraph("These trials ran without the sandbox.", "warning")


def rates(summary: Summary) -> Iterator[Block]:
    axes = [axis for axis in summary.varying if axis not in ("skill", "case", "model")]
    for skill in dict.fromkeys(tally.axes["skill"] for tally in summary.tallies):
        pooled = [tally for tally in summary.pooled if tally.axes["skill"] == skill]
        cells = [tally for tally in summary.tallies if tally.axes["skill"] == skill]
        tasks = list(dict.fromkeys(cell.axes["case"] for cell in cells if not cell.trigger))
        if pooled:
            yield Heading(f"{skill}: {f'case {tasks[0]}' if len(tasks) == 1 else f'{len(tasks)} cases together'}")
            yield grid(pooled, axes or ["header"], partial(describe, summary))
        if listed := [cell for cell in cells if cell.trigger or len(tasks) > 1]:
            yield Heading(f"{skill}: by case")
            yield grid(listed, ["case", *axes], partial(describe, summary))
    if summary.tallies:
        yield Paragraph(_legend(summary), "quiet")


def _legend(summary: Summary) -> str:
    gate = summary.run.plan.kind == "gate"
    rate = "passed/measured, up to where the gate stopped" if gate else "pass rate (95% interval) passed/measured"
    return (
        f"Cells: {rate}; mean tokens and time; leading cause [a trial that shows it]. "
        "Repeats of a case are evidence about that case only."
    )


def describe(summary: Summary, tally: Tally) -> Entry:
    if summary.run.plan.kind == "gate" and tally.measured:
        lines = [f"{tally.passed}/{tally.measured}"]
    else:
        lines = [rate_with_interval(tally.passed, tally.measured)]
    if tally.measured and "case" not in tally.axes:
        spent = f"{tokens(tally.tokens / tally.measured)} tokens, " * bool(tally.tokens)
        lines.append(spent + duration(tally.seconds / tally.measured))
    lines += [f"{cause.name} [{cause.trial}]" for cause in tally.causes_of("fail")[:1]]
    lines += [f"+ {counted(tally.errors, 'error')} [{cause.trial}]" for cause in tally.causes_of("error")[:1]]
    if tally.not_run:
        lines.append(f"+ {tally.not_run:,} not run")
    if tally.script_skipped:
        lines.append(f"{tally.script_skipped:,} passed without the skill's script")
    complete = tally.measured and not tally.errors and not tally.not_run
    tone = "bad" if tally.failed > tally.passed else "good" if complete and not tally.failed else "warning"
    return Entry("\n".join(lines), tone, tally)


def causes(summary: Summary) -> Iterator[Block]:
    # The baseline arm is meant to fail, and would drown what the author can fix.
    # An error that the verdict spells out is not told twice.
    in_verdict = {record.cause for record in summary.evidence.values() if record.outcome == "error"}
    found = merge_causes(
        cause
        for tally in summary.tallies
        for cause in tally.causes
        if (cause.name not in in_verdict if cause.outcome == "error" else not is_baseline(tally.axes))
    )
    for outcome, title in ("fail", "Why trials failed"), ("error", "Errors, which stand outside every rate"):
        if listed := [cause for cause in found if cause.outcome == outcome]:
            yield Heading(title)
        for cause in listed:
            example = cause.detail and f" For example: {clip(cause.detail, 600)}"
            yield Paragraph(f"{cause.name}, {counted(cause.count, 'trial')}.{example}")
            yield Command(command("show", cause.trial, summary.store.folder))
