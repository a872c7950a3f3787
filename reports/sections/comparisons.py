"""Puts a summary's comparisons into words and tables: between arms, with and without the skill, and between runs."""

from collections.abc import Iterator
from math import ceil

from ...harness.record import Axes
from ...harness.stats.comparisons import Difference
from ...harness.wording import counted, label, listed, points
from ..blocks import Block, Entry, Fold, Heading, Paragraph, Table, Tone, row, shortened_table
from ..comparisons import Comparison
from ..conclusions import IN_TRIGGERS, OUTSIDE_TRIGGERS, advice, capital, lift_advice, verdict_of
from ..summary import Summary

_MOST_ANSWERS = 10
_LIFT_TONES: dict[str, Tone] = {"helps": "good", "hurts": "bad", "cannot tell": "plain"}
_POINTS = "A difference is in percentage points. The true one lies in the bracketed range, with 95% confidence."


def changes(summary: Summary) -> Iterator[Block]:
    """Tabulates what changed since the run named by `--against`."""
    if not (found := summary.changes):
        return
    yield Heading(f"What changed since {found.against.id}?")
    rows = []
    for change in sorted(found.rows, key=lambda change: change.difference.mean * change.difference.clear):
        now, before, gap = change.now, change.before, change.difference
        cases = f", {len(now.cells)} {'trigger ' * now.trigger}cases together" * (len(now.cells) > 1)
        entries = row(
            row_name(summary, now.axes) + cases,
            f"{before.passed}/{before.measured} -> {now.passed}/{now.measured}",
            f"{points(gap)}\n{counted(gap.pairs, 'pair') if change.paired else 'unpaired'}",
            _direction(gap, "better", "worse", is_judged=now.must_pass),
        )
        rows.append((gap.clear, entries))
    yield from shortened_table(["with", "then -> now", "difference", "answer"], rows)
    yield Paragraph(_POINTS + " A pair is one fixture that both runs had.", "quiet")
    if len(rows) > 1:
        yield Paragraph("The chance that luck alone marks any row better or worse is at most 5%.", "quiet")
    if any(change.difference.more_trials for change in found.rows):
        yield Paragraph("Where more trials are advised, both runs need them.", "quiet")
    for axis, (value, earlier) in found.swapped.items():
        yield Paragraph(f"The {axis} was {earlier} then, and is {value} now.")
    if found.edited_suites:
        yield Paragraph(f"The suite changed, so the checks may differ: {listed(found.edited_suites)}.", "warning")
    if found.platform:
        yield Paragraph(f"Also changed, which may explain a difference: {', '.join(found.platform)}.", "warning")
    if found.unmatched:
        yield Paragraph(f"Left out: {counted(found.unmatched, 'cell')} that the two did not both measure.", "warning")
    if not all(change.paired for change in found.rows):
        yield Paragraph(
            f"Pairing needs the same fixtures: --seed {found.against.plan.seed}, with the suite and skilltrial's "
            "version unchanged.",
            "quiet",
        )


def comparisons(summary: Summary) -> Iterator[Block]:
    """Says which arm is best in each setting, or why the data cannot tell. Trigger cases are compared apart."""
    if any(tally.measured for tally in summary.pooled):
        yield from _best(summary, summary.comparisons, OUTSIDE_TRIGGERS * summary.is_mixed)
    if any(tally.measured for tally in summary.pooled_triggers):
        yield from _best(summary, summary.trigger_comparisons, IN_TRIGGERS)


def _best(summary: Summary, compared: list[Comparison], covers: str) -> Iterator[Block]:
    if not compared:
        return
    yield Heading(f"Which is best{covers}{', setting by setting' * (len(compared) > 1)}?")
    ties = [gap for comparison in compared if (gap := _tie(comparison))]
    folded = ties if len(ties) > 1 else []
    answers: dict[str, list[str]] = {}
    for comparison in sorted(compared, key=lambda comparison: not comparison.best):
        if not (folded and _tie(comparison)):
            answers.setdefault(_conclusion(comparison), []).append(label(comparison.within, summary.varying))
    lines: list[Block] = [
        Paragraph(f"With {listed(settings, 6, ' | ')}: {found}" if any(settings) else capital(found))
        for found, settings in answers.items()
    ]
    yield from lines[:_MOST_ANSWERS]
    if rest := lines[_MOST_ANSWERS:]:
        yield Fold(counted(len(rest), "more comparison"), rest)
    if folded:
        hardest = max(folded, key=lambda gap: (gap.more_trials, gap.largest))
        yield Paragraph(
            f"{'Elsewhere the' if answers else 'The'} leaders passed equally often. "
            f"A gap of up to {ceil(100 * max(gap.largest for gap in folded))} points is still possible; "
            f"{advice(hardest, hardest.more_trials)}."
        )
    if answers and any(comparison.lead for comparison in compared):
        yield Paragraph(_POINTS, "quiet")


def _tie(comparison: Comparison) -> Difference | None:
    """Returns the gap between the leaders, if they are level and every arm was measured."""
    lead = comparison.lead
    return lead.gap if lead and not lead.gap.mean and not (comparison.unmeasured or comparison.lost_cases) else None


def _conclusion(comparison: Comparison) -> str:
    where = " in those" * bool(comparison.lost_cases)
    gap = f" The difference{where} is {points(comparison.lead.gap)}." if comparison.lead else ""
    return verdict_of(comparison) + gap


def differences(summary: Summary) -> Iterator[Block]:
    """Tabulates the difference between every two arms."""
    rows = [
        row(
            row_name(summary, found.within) + covers,
            " minus ".join(match),
            points(gap),
            _direction(gap, "ahead", "behind"),
        )
        for compared, covers in ((summary.comparisons, ""), (summary.trigger_comparisons, ", trigger cases"))
        for found in compared
        for match, gap in found.differences.items()
    ]
    if rows:
        yield Table(["with", "pair", "difference", "answer"], rows)
        yield Paragraph(_POINTS, "quiet")


def lift(summary: Summary) -> Iterator[Block]:
    """Tabulates how much the skill helps."""
    if not summary.lifts:
        return
    yield Heading("Does the skill help?")
    rows = []
    for found in summary.lifts:
        lines = [found.answer + ", going by its checks" * found.rests_on_checks]
        lines += [lift_advice(found)] * (found.answer == "cannot tell")
        if hurt := [case.skilled.axes["case"] for case in found.hurt_cases]:
            lines.append(f"clearly hurts {listed(hurt, 3)}")
        entries = row(
            row_name(summary, found.axes),
            f"{points(found.passes)}\n{counted(found.passes.pairs, 'pair')}",
            points(found.checks),
            Entry("\n".join(lines), _LIFT_TONES[found.answer]),
        )
        rows.append((found.answer != "helps" or bool(hurt), entries))
    yield from shortened_table(["with", "pass rate", "share of checks", "answer"], rows)
    yield Paragraph(
        "Each is the figure with the skill minus the figure without it, on the same fixtures (the pairs). The share of "
        f"checks that hold leaves out those that only the skill could meet. {_POINTS}",
        "quiet",
    )


def row_name(summary: Summary, axes: Axes) -> str:
    """Names a row by the axes that vary."""
    return label(axes, summary.varying) or axes["skill"]


def _direction(gap: Difference, up: str, down: str, *, is_judged: bool = True) -> Entry:
    if not gap.clear:
        return Entry(f"cannot tell\n{advice(gap, gap.more_trials)}")
    word, tone = (up, "good") if gap.low > 0 else (down, "bad")
    return Entry(word, tone if is_judged else "quiet")
