"""The parts of a report that appear only when a run has something for them."""

from collections import Counter
from collections.abc import Iterator
from math import ceil

from ..harness.record import Axes, is_baseline
from ..harness.stats.comparisons import SMALL_GAP, Difference
from ..harness.wording import counted, dollars, label, percent, points, rate_with_interval
from .blocks import Block, Entry, Heading, Paragraph, Table, row
from .comparisons import Comparison
from .grid import grid
from .summary import Summary
from .tallies import K, Tally, identity

_MOST_TRIALS = 1_000_000
"""What `--trials` accepts."""


def comparisons(summary: Summary) -> Iterator[Block]:
    if not summary.comparisons or not any(tally.measured for tally in summary.pooled):
        return
    yield Heading("Which is best?")
    ties = [gap for comparison in summary.comparisons if (gap := _tie(comparison))]
    folded = ties if len(ties) > 1 else []
    answers: dict[tuple[str, Paragraph], list[str]] = {}
    for comparison in summary.comparisons:
        if not (folded and _tie(comparison)):
            setting = label(comparison.within, summary.varying)
            answers.setdefault((comparison.axis, _conclusion(comparison)), []).append(setting)
    for (axis, answer), settings in answers.items():
        where = f", with {' | '.join(settings)}" if any(settings) else ""
        yield answer._replace(text=f"{axis.capitalize()}{where}: {answer.text}.")
    if folded:
        hardest = max(folded, key=lambda gap: (gap.more_trials, gap.largest))
        yield Paragraph(
            f"Cannot tell{' elsewhere' * bool(answers)}: the leaders passed equally often. "
            f"A gap of up to {ceil(100 * max(gap.largest for gap in folded))} points is still possible; "
            f"{_advice(hardest, hardest.more_trials)}."
        )
    if answers and any(comparison.lead for comparison in summary.comparisons):
        yield Paragraph("Points of pass rate on the same fixtures, with 95% intervals.", "quiet")


def _tie(comparison: Comparison) -> Difference | None:
    """The gap between the leaders, if they are level and every arm was measured."""
    lead = comparison.lead
    return lead.gap if lead and not lead.gap.mean and not comparison.unmeasured else None


def _conclusion(comparison: Comparison) -> Paragraph:
    if comparison.lead is None:
        return Paragraph("cannot tell, as no fixture was measured on two of them")
    first, second, gap = comparison.lead
    if comparison.best:
        return Paragraph(f"{first}, {points(gap)} over {second}", "good")
    missing = f"no fixture was measured on both {first} and {' or '.join(comparison.unmeasured)}"
    if gap.clear:
        reason = missing if comparison.unmeasured else "errors left the arms with different fixtures"
        return Paragraph(f"cannot tell, as {reason}; {first} is {points(gap)} against {second}")
    *rivals, last = dict.fromkeys([first, second, *comparison.contenders])
    which = "; the first two differ by" if len(rivals) > 1 else ", which differ by"
    answer = f"cannot tell between {', '.join(rivals)} and {last}{which} {points(gap)}"
    advice = _advice(gap, comparison.more_trials)
    return Paragraph(f"{answer}; {advice}" + f", but {missing}" * bool(comparison.unmeasured))


def _advice(gap: Difference, more: int | None) -> str:
    """What would turn a "cannot tell" into an answer."""
    if more is None:
        return "no fixture was measured on both"
    small = f"a gap of {100 * SMALL_GAP:.0f} points"
    if not more:
        return f"{small} is ruled out"
    outcome = "settle it if the gap is real" if gap.mean else f"rule out {small}"
    if gap.trials + more > _MOST_TRIALS:
        return f"it would take over {_MOST_TRIALS:,} trials a cell to {outcome}"
    return f"about {counted(more, 'more trial')} a cell (--trials {gap.trials + more}) would {outcome}"


def differences(summary: Summary) -> Iterator[Block]:
    rows = [
        row(_name(summary, found.within), " minus ".join(match), points(gap), _direction(gap, "ahead", "behind"))
        for found in summary.comparisons
        for match, gap in found.differences.items()
    ]
    if rows:
        yield Table(["with", "pair", "difference (95% interval)", "answer"], rows)


def changes(summary: Summary) -> Iterator[Block]:
    if not (found := summary.changes):
        return
    yield Heading(f"What changed since {found.against.id}?")
    rows = []
    for change in found.rows:
        now, before, gap = change.now, change.before, change.difference
        cases = f", {len(now.cells)} {'trigger ' * now.trigger}cases together" * (len(now.cells) > 1)
        rows.append(
            row(
                _name(summary, now.axes) + cases,
                f"{before.passed}/{before.measured} -> {now.passed}/{now.measured}",
                f"{points(gap)}\n{counted(gap.pairs, 'pair') if change.paired else 'unpaired'}",
                _direction(gap, "better", "worse"),
            )
        )
    yield Table(["with", "then -> now", "change (95% interval)", "answer"], rows)
    if len(rows) > 1:
        yield Paragraph("The chance that luck alone marks any row better or worse is at most 5%.", "quiet")
    if any(change.difference.more_trials for change in found.rows):
        yield Paragraph("Where more trials are advised, both runs need them.", "quiet")
    for axis, (value, earlier) in found.swapped.items():
        yield Paragraph(f"The {axis} was {earlier} then, and is {value} now.")
    if found.edited_suites:
        yield Paragraph(f"The suite changed, so the checks may differ: {', '.join(found.edited_suites)}.", "warning")
    if found.unmatched:
        yield Paragraph(f"Left out: {counted(found.unmatched, 'cell')} that the two did not both measure.", "warning")
    if not all(change.paired for change in found.rows):
        yield Paragraph(
            f"Pairing needs the same fixtures: --seed {found.against.plan.seed}, with the suite and skilltrial's "
            "version unchanged.",
            "quiet",
        )


def costs(summary: Summary) -> Iterator[Block]:
    def entry(tally: Tally) -> Entry:
        streak = "-" if tally.pass_hat_k is None else percent(tally.pass_hat_k)
        return Entry(f"{streak}, {dollars(tally.cost_per_pass) if tally.passed else 'no pass'}")

    if measured := [tally for tally in summary.pooled if tally.measured]:
        yield Heading("Consistency and cost")
        yield grid(measured, [axis for axis in summary.varying if axis not in ("case", "model")] or ["skill"], entry)
        yield Paragraph(f"Cells: pass^{K}, the chance of {K} passes in a row; cost per passing trial.", "quiet")


def lift(summary: Summary) -> Iterator[Block]:
    if not summary.lifts:
        return
    yield Heading("Does the skill help?")
    rows = [
        row(_name(summary, axes), points(gap), str(gap.pairs), _direction(gap, "helps", "hurts"))
        for axes, gap in ((found.axes, found.difference) for found in summary.lifts)
    ]
    yield Table(["with", "lift (95% interval)", "pairs", "answer"], rows)
    yield Paragraph(
        "Lift is in points of the assertions that hold, leaving out those that only the skill could satisfy.", "quiet"
    )


def triggers(summary: Summary) -> Iterator[Block]:
    if not summary.triggers:
        return
    yield Heading("Does the skill fire when it should?")
    rows = []
    for found in summary.triggers:
        takers = sorted(found.taken_by.items(), key=lambda taker: -taker[1])
        aside = [f"+ {counted(found.errors, 'error')}"] * bool(found.errors)
        aside += [f"+ {found.not_run:,} not run"] * bool(found.not_run)
        rows.append(
            row(
                "\n".join([_name(summary, found.axes), *aside]),
                _share(summary, found.hits, found.wanted),
                _share(summary, found.false_fires, found.unwanted),
                ", ".join(f"{sibling} ({count})" for sibling, count in takers),
            )
        )
    yield Table(["with", "hits", "false fires", "taken by"], rows)


def assertions(summary: Summary, *, every: bool = False) -> Iterator[Block]:
    """Unless `every` is set, only those that say more than their cell's pass rate does."""
    sizes = Counter(identity(found.axes) for found in summary.assertions)
    rows = []
    for found in summary.assertions:
        telling = sizes[identity(found.axes)] > 1 and found.broken and not is_baseline(found.axes)
        if every or telling or found.judged or found.unavailable:
            lines = [f"{found.held}/{found.held + found.broken}"] * bool(found.held + found.broken)
            lines += [f"{found.unavailable} unavailable"] * bool(found.unavailable)
            lines += [f"judge split in {found.disagreed}/{found.rejudged}"] * bool(found.rejudged)
            held = Entry("\n".join(lines), "bad" if found.broken else "plain")
            rows.append(row(_name(summary, found.axes), found.label + " (model-judged)" * found.judged, held))
    if rows:
        yield Heading("Assertions")
        yield Table(["with", "assertion", "held"], rows)


def _name(summary: Summary, axes: Axes) -> str:
    return label(axes, summary.varying) or axes["skill"]


def _share(summary: Summary, count: int, total: int) -> str:
    return f"{count}/{total}" if summary.run.plan.kind == "gate" else rate_with_interval(count, total)


def _direction(gap: Difference, up: str, down: str) -> Entry:
    if not gap.clear:
        return Entry(f"cannot tell\n{_advice(gap, gap.more_trials)}")
    return Entry(up, "good") if gap.low > 0 else Entry(down, "bad")
