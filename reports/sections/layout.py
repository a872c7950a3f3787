"""Says which sections a report has, and in which order."""

from collections.abc import Iterator

from ...harness.record import NO_VALUE
from ...harness.wording import counted, describe_axes, dollars, percent, tokens
from .. import mutants
from ..answer import answer
from ..blocks import Block, Command, Fold, Heading, Paragraph
from ..summary import Summary
from ..tallies import without
from .causes import causes, errors
from .checks import checks, every_check
from .comparisons import changes, comparisons, differences, lift
from .findings import edits, findings
from .rates import costs, costs_are_informative, rates
from .triggers import triggers


def opening(summary: Summary) -> Iterator[Paragraph | Command]:
    """Yields what follows the answer at once: its detail, and what limits the evidence."""
    found = answer(summary)
    if found.detail:
        yield Paragraph(found.detail)
    if found.command:
        yield found.command
    if summary.run.plan.kind == "nightly":
        yield Paragraph(
            "A cell is one case on one model. It is “learning” for its first seven good nights, and then “steady”. It "
            "has “dropped” if it falls clearly below those nights, and is “failing” if its case has never passed.",
            "quiet",
        )
    if summary.scripted:
        yield Paragraph(f"Scripted, so no evidence about any language model: {', '.join(summary.scripted)}.", "quiet")
    if not summary.run.plan.confined:
        yield Paragraph("These trials ran without the sandbox.", "warning")


def body(summary: Summary) -> Iterator[Block]:
    """Yields every section after the opening. A verdict that rests on findings has them before the table."""
    if summary.run.plan.kind == "mutate":  # its failures are planted, so their rates and causes say nothing
        yield from findings(summary)
        yield from mutants.section(summary)
        yield from errors(summary)
    else:
        yield from _results(summary)
    yield Heading("About this run")
    yield from about(summary)


def _results(summary: Summary) -> Iterator[Block]:
    plan, evidence = summary.run.plan, [*findings(summary), *edits(summary)]
    table_first = plan.kind == "run" and not plan.race and not summary.changes
    yield from changes(summary)
    yield from [*rates(summary), *evidence] if table_first else [*evidence, *rates(summary)]
    yield from causes(summary)
    yield from errors(summary)
    yield from lift(summary)
    yield from comparisons(summary)
    yield from triggers(summary)
    yield from checks(summary)
    if costs_are_informative(summary):
        yield Heading("Consistency and cost")
        yield from costs(summary)


def appendix(summary: Summary) -> Iterator[Fold]:
    """Yields the tables that only the page has room for."""
    if summary.run.plan.kind == "mutate":
        return
    parts = {
        "Every check": every_check(summary),
        "Every difference between two arms": differences(summary),
        "Consistency and cost": () if costs_are_informative(summary) else costs(summary),
    }
    yield from (Fold(title, blocks) for title, part in parts.items() if (blocks := list(part)))


def about(summary: Summary) -> Iterator[Paragraph]:
    """Says which run this is, and what it used."""
    run, spend = summary.run, summary.spend
    not_run = sum(tally.not_run for tally in summary.tallies)
    exempt = sum(tally.ended for tally in summary.tallies if not tally.must_pass)
    done = counted(summary.trial_count, "trial") + f" ({exempt:,} of them expected to fail)" * bool(exempt)
    done += f" ({not_run:,} more planned but not run)" * bool(not_run)
    cached = f" ({percent(spend.cached_share)} of the input cached)" if spend.cached_share else ""
    verdict = f" Verdict: {run.verdict.status}." if run.verdict else ""
    yield Paragraph(
        f"{run.plan.kind.capitalize()} {run.id}, seed {run.plan.seed}: {done}, "
        f"{tokens(spend.tokens)} tokens{cached}, cost {dollars(spend.cost)}.{verdict}"
    )
    if run.plan.regraded:
        text = f"These are the trials of {run.plan.regraded.run}, graded again. Only a judge's new tokens are counted."
        yield Paragraph(text, "quiet")
    values = {axis: value for tally in summary.tallies for axis, value in tally.axes.items() if value != NO_VALUE}
    shared = without(values, "skill", "case", "model", *summary.varying)
    if shared:
        yield Paragraph(f"In every cell: {describe_axes(shared)}.", "quiet")
    if summary.sandbox:
        hosts = ", ".join(f"{host} {on.host_version or '(version unknown)'}" for host, on in summary.platforms.items())
        yield Paragraph(f"Sandbox: {summary.sandbox}. Hosts: {hosts}.", "quiet")
