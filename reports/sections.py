"""The parts of a report that appear only when a run has something for them."""

from collections.abc import Iterator

from ..harness.record import Axes
from ..harness.stats.comparisons import Difference
from .blocks import Block, Heading, Paragraph, Table, row
from .comparisons import Comparison
from .summary import Summary
from .wording import counted, label, points, rate_with_interval


def comparisons(summary: Summary) -> Iterator[Block]:
    for axis in dict.fromkeys(comparison.axis for comparison in summary.comparisons):
        yield Heading(f"Which {axis} is best?")
        rows = [
            row(_name(summary, comparison.within), _conclusion(comparison))
            for comparison in summary.comparisons
            if comparison.axis == axis
        ]
        yield Table(["with", "answer"], rows)
    if family := sum(len(comparison.differences) for comparison in summary.comparisons):
        yield Paragraph(
            f"Differences are in points, on the same fixtures, with 95% intervals for {counted(family, 'comparison')}.",
            "quiet",
        )


def _conclusion(comparison: Comparison) -> Paragraph:
    gaps, ahead = comparison.differences, comparison.contenders
    if best := comparison.best:
        rival, lead = min(_leads(comparison, best), key=lambda found: found[1].mean)
        return Paragraph(f"{best}: {points(lead)} over {rival}", "good")
    if len(gaps) == 1:
        ((first, second), gap), *_ = gaps.items()
        return Paragraph(f"Cannot tell. {first} minus {second}: {points(gap)}")
    behind = [arm for arm in dict.fromkeys(arm for match in gaps for arm in match) if arm not in ahead]
    return Paragraph("Cannot tell." + f" Clearly behind: {', '.join(behind)}" * bool(behind))


def _leads(comparison: Comparison, arm: str) -> Iterator[tuple[str, Difference]]:
    for (first, second), gap in comparison.differences.items():
        if arm == first:
            yield second, gap
        elif arm == second:
            yield first, Difference(gap.pairs, -gap.mean, -gap.high, -gap.low)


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
    sizes: dict[int, int] = {}
    for found in summary.assertions:
        sizes[id(found.axes)] = sizes.get(id(found.axes), 0) + 1
    rows = []
    for found in summary.assertions:
        telling = sizes[id(found.axes)] > 1 and found.broken and found.axes.get("arm") != "without"
        if every or telling or found.judged or found.unavailable:
            lines = [f"{found.held}/{found.held + found.broken}"] * bool(found.held + found.broken)
            lines += [f"{found.unavailable} unavailable"] * bool(found.unavailable)
            lines += [f"judge split in {found.disagreed}/{found.rejudged}"] * bool(found.rejudged)
            held = Paragraph("\n".join(lines), "bad" if found.broken else "plain")
            rows.append(row(_name(summary, found.axes), found.label + " (model-judged)" * found.judged, held))
    if rows:
        yield Heading("Assertions")
        yield Table(["with", "assertion", "held"], rows)


def _name(summary: Summary, axes: Axes) -> str:
    return label(axes, summary.varying) or axes["skill"]


def _share(summary: Summary, count: int, total: int) -> str:
    return f"{count}/{total}" if summary.run.plan.kind == "gate" else rate_with_interval(count, total)


def _direction(gap: Difference, up: str, down: str) -> Paragraph:
    if not gap.clear:
        return Paragraph("cannot tell")
    return Paragraph(up, "good") if gap.low > 0 else Paragraph(down, "bad")
