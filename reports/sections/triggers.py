"""Tabulates the trigger cases."""

from collections.abc import Iterator

from ...harness.wording import counted, rate_with_interval
from ..blocks import Block, Entry, Heading, Selection, row, shortened_table
from ..summary import Summary
from ..tallies import without
from .comparisons import row_name
from .rates import tone_of


def triggers(summary: Summary) -> Iterator[Block]:
    """Tabulates whether each skill loads when it should, and only then: in all, and prompt by prompt."""
    if not summary.triggers:
        return
    yield Heading("Does the skill load when it should?")
    totals = []
    for found in summary.triggers:
        siblings = sorted(found.taken_by.items(), key=lambda sibling: -sibling[1])
        left_out = [f"+ {counted(found.errors, 'error')}"] * bool(found.errors)
        left_out += [f"+ {found.not_run:,} not run"] * bool(found.not_run)
        entries = row(
            "\n".join([row_name(summary, found.axes), *left_out]),
            _share(summary, found.hits, found.wanted),
            _share(summary, found.false_fires, found.unwanted),
            ", ".join(f"{sibling} ({count})" for sibling, count in siblings),
        )
        totals.append((bool(left_out or found.false_fires or found.hits < found.wanted), entries))
    yield from shortened_table(["with", "loaded when it should", "loaded when it should not", "loaded instead"], totals)

    prompts = []
    for tally in sorted(summary.tallies, key=lambda tally: (tally.rate or 0, -tally.failed)):
        if tally.measured and (case := summary.trigger_cases.get((tally.axes["skill"], tally.axes["case"]))):
            loads = tally.passed if case.should_load else tally.failed
            entries = row(
                Entry(case.prompt or f"(the case {tally.axes['case']})", trials=Selection(tally.cells)),
                row_name(summary, without(tally.axes, "case")),
                "yes" if case.should_load else "no",
                Entry(f"{loads}/{tally.measured}", tone_of(summary, tally)),
            )
            prompts.append((bool(tally.failed), entries))
    if prompts:
        yield Heading("Trigger cases, prompt by prompt")
        yield from shortened_table(["prompt", "with", "should load", "loaded"], prompts)


def _share(summary: Summary, count: int, total: int) -> str:
    if not total:
        return "-"
    return f"{count}/{total}" if summary.run.plan.stopped_by else rate_with_interval(count, total)
