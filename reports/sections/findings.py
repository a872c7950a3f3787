"""Lists a verdict's findings and their evidence: the edits, and two trials side by side."""

from collections.abc import Iterator

from ...harness.run import WORST_FIRST, Finding
from ...harness.wording import listed
from ..answer import TONES
from ..blocks import Block, Fold, Heading, Paragraph, SideBySide
from ..pairs import GATE_SIDES, TrialPair
from ..summary import Summary
from ..transcript import excerpt, first_difference

_FINDINGS_WITH_TRACES = 2
_MOST_FINDINGS = 10
_EDITS_UNFOLDED = 3


def findings(summary: Summary) -> Iterator[Block]:
    """Lists the findings, the worst first, each with the trials that show it. Many of one status fold away."""
    if summary.findings:
        yield Heading("Findings")
    paired = [finding for finding in summary.findings if len(finding.trials) == 2][:_FINDINGS_WITH_TRACES]
    for status in (*WORST_FIRST, "note"):
        found = [finding for finding in summary.findings if finding.status == status]
        shown = len(found) if len(found) <= _MOST_FINDINGS else 0 if status == "pass" else _MOST_FINDINGS
        for finding in found[:shown]:
            yield from _finding(summary, finding, with_traces=finding in paired)
        if rest := found[shown:]:
            title = f"{len(rest):,} {'more ' * bool(shown)}of the kind “{status}”: "
            blocks = [block for finding in rest for block in _finding(summary, finding, with_traces=False)]
            yield Fold(title + listed(dict.fromkeys(finding.subject for finding in rest), 3), blocks)


def _finding(summary: Summary, finding: Finding, *, with_traces: bool) -> Iterator[Block]:
    text, command = summary.commands.split(finding_text(finding), finding.cells)
    yield Paragraph(text, TONES[finding.status])
    if command:
        yield command
    if with_traces and all(trial in summary.evidence for trial in finding.trials):
        old, new = finding.trials
        yield from _side_by_side(summary, TrialPair(old, new, GATE_SIDES))
    else:
        yield from (summary.show(trial) for trial in finding.trials if trial)


def _side_by_side(summary: Summary, pair: TrialPair) -> Iterator[Block]:
    ids = pair.old, pair.new
    starts = first_difference(summary.evidence[pair.old], summary.evidence[pair.new])
    old, new = (
        [*excerpt(f"{name}: trial {trial}", summary.evidence[trial], start), summary.show(trial)]
        for name, trial, start in zip(pair.names, ids, starts, strict=True)
    )
    fixtures = "the same fixture" if pair.same_fixture else "different fixtures"
    yield Paragraph(f"Two trials on {fixtures}, from where they part:", "quiet")
    yield SideBySide(ids, old, new)


def finding_text(finding: Finding) -> str:
    return f"{finding.subject}: {finding.text}" if finding.subject else finding.text


def edits(summary: Summary) -> Iterator[Block]:
    """Shows how the versions of each skill differ, and two trials in which that may have told."""
    if summary.edits:
        yield Heading("What was edited")
    for place, (title, blocks) in enumerate(summary.edits):
        if place < _EDITS_UNFOLDED:
            yield Paragraph(f"{title}:")
            yield from blocks[:_EDITS_UNFOLDED]
            if rest := blocks[_EDITS_UNFOLDED:]:
                yield Fold("Its other files", rest)
        else:
            yield Fold(title, blocks)
    if summary.example_pair:
        yield Heading("Side by side")
        yield from _side_by_side(summary, summary.example_pair)
