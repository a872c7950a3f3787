"""Puts a summary into words and tables: what a report says, and in which order.

Each section yields blocks, or nothing if the run has nothing for it. The terminal, Markdown and HTML all show these.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from math import ceil

from ..harness.record import Axes, is_baseline
from ..harness.run import Finding
from ..harness.settings import TRIALS_LIMIT
from ..harness.stats.comparisons import SMALL_GAP, Difference
from ..harness.wording import (
    clip,
    command,
    counted,
    describe_axes,
    dollars,
    duration,
    label,
    percent,
    points,
    rate_with_interval,
    tokens,
)
from . import mutants
from .blocks import Block, Command, Entry, Heading, Paragraph, Quote, Table, Tone
from .comparisons import Comparison
from .fixes import Fix
from .summary import Summary
from .tallies import K, Tally, axes_key, merge_causes, without
from .transcript import excerpt

_TONES: dict[str, Tone] = {
    "pass": "good",
    "measured": "plain",
    "regression": "bad",
    "error": "warning",
    "inconclusive": "warning",
    "note": "plain",
}
_FINDINGS_WITH_TRACES = 3


def headline(summary: Summary) -> Paragraph:
    """Gives the verdict in a sentence."""
    if verdict := summary.run.verdict:
        return Paragraph(verdict.headline, _TONES[verdict.status])
    return Paragraph("No verdict: this run is still under way, or was killed.", "warning")


def findings(summary: Summary) -> Iterator[Block]:
    """Lists the findings, each with the trials that show it."""
    traced = [finding for finding in summary.findings if len(finding.trials) > 1][:_FINDINGS_WITH_TRACES]
    for finding in summary.findings:
        yield Paragraph(finding_text(finding), _TONES[finding.status])
        for trial in finding.trials:
            if finding in traced and trial in summary.evidence:
                yield from excerpt(trial, summary.evidence[trial], summary.store.folder)
            else:
                yield Command(command("show", trial, summary.store.folder))


def finding_text(finding: Finding) -> str:
    return f"{finding.subject}: {finding.text}" if finding.subject else finding.text


def body(summary: Summary) -> Iterator[Block]:
    """Yields every section but the verdict, which a terminal puts last and a page first."""
    yield from about(summary)
    if summary.run.plan.kind == "mutate":  # its failures are planted, so their rates and causes say nothing
        yield from mutants.section(summary)
        return
    yield from rates(summary)
    yield from causes(summary)
    yield from changes(summary)
    yield from comparisons(summary)
    yield from lift(summary)
    yield from triggers(summary)
    yield from assertions(summary)
    # Where nothing was paid and no cell is mixed, consistency and cost only repeat the rates.
    informative = any(tally.cost_per_pass or (tally.passed and tally.failed) for tally in summary.pooled)
    if informative and not summary.run.plan.regraded and (summary.comparisons or summary.changes):
        yield from costs(summary)


def about(summary: Summary) -> Iterator[Paragraph]:
    """Says which run this is, what it used, and what limits its evidence."""
    run, spend = summary.run, summary.spend
    not_run = sum(tally.not_run for tally in summary.tallies)
    done = counted(len(summary.results), "trial") + f" ({not_run:,} more planned but not run)" * bool(not_run)
    cached = f" ({percent(spend.cached_share)} of the input cached)" if spend.cached_share else ""
    yield Paragraph(
        f"{run.plan.kind.capitalize()} {run.id}, seed {run.plan.seed}: {done}, "
        f"{tokens(spend.tokens)} tokens{cached}, cost {dollars(spend.cost)}."
    )
    if run.plan.regraded:
        text = f"These are the trials of {run.plan.regraded.run}, graded again. Only a judge's new tokens are counted."
        yield Paragraph(text, "quiet")
    shared = without(summary.tallies[0].axes, "skill", "case", "model", *summary.varying) if summary.tallies else {}
    if shared:
        yield Paragraph(f"In every cell: {describe_axes(shared)}.", "quiet")
    if summary.sandbox:
        hosts = ", ".join(f"{host} {on.host_version or '(version unknown)'}" for host, on in summary.platforms.items())
        yield Paragraph(f"Sandbox: {summary.sandbox}. Hosts: {hosts}.", "quiet")
    if summary.scripted:
        names = ", ".join(summary.scripted)
        yield Paragraph(f"Scripted, so no evidence about any language model: {names}.", "quiet")
    if not run.plan.confined:
        yield Paragraph("These trials ran without the sandbox.", "warning")


def rates(summary: Summary) -> Iterator[Block]:
    """Tabulates each skill's pass rates, over its cases and then by case."""
    axes = [axis for axis in summary.varying if axis not in ("skill", "case", "model")]
    for skill in dict.fromkeys(tally.axes["skill"] for tally in summary.tallies):
        pooled = [tally for tally in summary.pooled if tally.axes["skill"] == skill]
        cells = [tally for tally in summary.tallies if tally.axes["skill"] == skill]
        tasks = list(dict.fromkeys(cell.axes["case"] for cell in cells if not cell.trigger))
        if pooled:
            yield Heading(f"{skill}: {f'case {tasks[0]}' if len(tasks) == 1 else f'{len(tasks)} cases together'}")
            yield _grid(pooled, axes or ["header"], partial(cell_entry, summary))
        if listed := [cell for cell in cells if cell.trigger or len(tasks) > 1]:
            yield Heading(f"{skill}: by case")
            yield _grid(listed, ["case", *axes], partial(cell_entry, summary))
    if summary.tallies:
        yield Paragraph(_legend(summary), "quiet")


def _legend(summary: Summary) -> str:
    kind = summary.run.plan.stopped_by
    rate = f"passed/measured, up to where the {kind} stopped" if kind else "pass rate (95% interval) passed/measured"
    if any(tally.spared for tally in summary.tallies):
        rate += ", or only the counts where a steady cell stopped early"
    return (
        f"Cells: {rate}; mean tokens and time; leading cause [a trial that shows it]. "
        "Repeats of a case are evidence about that case only."
    )


def cell_entry(summary: Summary, tally: Tally) -> Entry:
    """Writes one entry of the table of rates: the rate, the usage and the leading cause."""
    if (summary.run.plan.stopped_by or tally.spared) and tally.measured:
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
    """Lists why trials failed or ended in an error, with an example of each cause."""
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
            for fix in summary.fixes if outcome == "fail" else ():
                if fix.cause == cause.name and fix.text != cause.detail:
                    yield from proposal(fix)


def proposal(fix: Fix) -> Iterator[Block]:
    """Gives a fix, with the prompts behind it and its edits."""
    yield Paragraph(f"Fix for {fix.folder}: {fix.text}")
    if fix.prompts:
        yield Quote("Prompts", "\n".join(map(str, fix.prompts)))
    if fix.edits:
        yield Quote("Edit", fix.diff)


def changes(summary: Summary) -> Iterator[Block]:
    """Tabulates what changed since the run named by `--against`."""
    if not (found := summary.changes):
        return
    yield Heading(f"What changed since {found.against.id}?")
    rows = []
    for change in found.rows:
        now, before, gap = change.now, change.before, change.difference
        cases = f", {len(now.cells)} {'trigger ' * now.trigger}cases together" * (len(now.cells) > 1)
        rows.append(
            _row(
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
    """Says which arm is best along each axis, or why the data cannot tell."""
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
    """Returns the gap between the leaders, if they are level and every arm was measured."""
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


def differences(summary: Summary) -> Iterator[Block]:
    """Tabulates the difference between every two arms."""
    rows = [
        _row(_name(summary, found.within), " minus ".join(match), points(gap), _direction(gap, "ahead", "behind"))
        for found in summary.comparisons
        for match, gap in found.differences.items()
    ]
    if rows:
        yield Table(["with", "pair", "difference (95% interval)", "answer"], rows)


def lift(summary: Summary) -> Iterator[Block]:
    """Tabulates how much the skill helps."""
    if not summary.lifts:
        return
    yield Heading("Does the skill help?")
    rows = [
        _row(_name(summary, axes), points(gap), str(gap.pairs), _direction(gap, "helps", "hurts"))
        for axes, gap in ((found.axes, found.difference) for found in summary.lifts)
    ]
    yield Table(["with", "lift (95% interval)", "pairs", "answer"], rows)
    yield Paragraph(
        "Lift is in points of the assertions that hold, leaving out those that only the skill could satisfy.", "quiet"
    )


def triggers(summary: Summary) -> Iterator[Block]:
    """Tabulates whether the skill loads when it should, and only then."""
    if not summary.triggers:
        return
    yield Heading("Does the skill fire when it should?")
    rows = []
    for found in summary.triggers:
        siblings = sorted(found.taken_by.items(), key=lambda sibling: -sibling[1])
        left_out = [f"+ {counted(found.errors, 'error')}"] * bool(found.errors)
        left_out += [f"+ {found.not_run:,} not run"] * bool(found.not_run)
        rows.append(
            _row(
                "\n".join([_name(summary, found.axes), *left_out]),
                _share(summary, found.hits, found.wanted),
                _share(summary, found.false_fires, found.unwanted),
                ", ".join(f"{sibling} ({count})" for sibling, count in siblings),
            )
        )
    yield Table(["with", "hits", "false fires", "taken by"], rows)


def assertions(summary: Summary, *, every: bool = False) -> Iterator[Block]:
    """Tabulates the assertions that say more than their cell's pass rate does, or `every` one."""
    sizes = Counter(axes_key(found.axes) for found in summary.assertions)
    rows = []
    for found in summary.assertions:
        informative = sizes[axes_key(found.axes)] > 1 and found.broken and not is_baseline(found.axes)
        if every or informative or found.judged or found.unavailable:
            lines = [f"{found.held}/{found.held + found.broken}"] * bool(found.held + found.broken)
            lines += [f"{found.unavailable} unavailable"] * bool(found.unavailable)
            lines += [f"judge split in {found.disagreed}/{found.rejudged}"] * bool(found.rejudged)
            held = Entry("\n".join(lines), "bad" if found.broken else "plain")
            rows.append(_row(_name(summary, found.axes), found.label + " (model-judged)" * found.judged, held))
    if rows:
        yield Heading("Assertions")
        yield Table(["with", "assertion", "held"], rows)


def costs(summary: Summary) -> Iterator[Block]:
    """Tabulates pass^k and the cost of a passing trial."""

    def entry(tally: Tally) -> Entry:
        consistency = "-" if tally.pass_hat_k is None else percent(tally.pass_hat_k)
        return Entry(f"{consistency}, {dollars(tally.cost_per_pass) if tally.passed else 'no pass'}")

    if measured := [tally for tally in summary.pooled if tally.measured]:
        yield Heading("Consistency and cost")
        yield _grid(measured, [axis for axis in summary.varying if axis not in ("case", "model")] or ["skill"], entry)
        yield Paragraph(f"Cells: pass^{K}, the chance of {K} passes in a row; cost per passing trial.", "quiet")


def _grid(tallies: list[Tally], axes: list[str], entry: Callable[[Tally], Entry]) -> Table:
    """Lays tallies out with models across and the named axes down."""
    models = list(dict.fromkeys(tally.axes["model"] for tally in tallies))
    rows: dict[tuple[str | None, ...], dict[str, Tally]] = {}
    for tally in tallies:
        rows.setdefault(tuple(map(tally.axes.get, axes)), {})[tally.axes["model"]] = tally
    return Table(
        [", ".join(axes), *models],
        [
            _row(
                label(next(iter(found.values())).axes, axes) or "-",
                *(entry(found[model]) if model in found else "" for model in models),
            )
            for found in rows.values()
        ],
    )


def _row(*entries: str | Entry) -> list[Entry]:
    return [Entry(entry) if isinstance(entry, str) else entry for entry in entries]


def _name(summary: Summary, axes: Axes) -> str:
    return label(axes, summary.varying) or axes["skill"]


def _share(summary: Summary, count: int, total: int) -> str:
    return f"{count}/{total}" if summary.run.plan.stopped_by else rate_with_interval(count, total)


def _direction(gap: Difference, up: str, down: str) -> Entry:
    if not gap.clear:
        return Entry(f"cannot tell\n{_advice(gap, gap.more_trials)}")
    return Entry(up, "good") if gap.low > 0 else Entry(down, "bad")


def _advice(gap: Difference, more: int | None) -> str:
    """Says what would turn a "cannot tell" into an answer."""
    if more is None:
        return "no fixture was measured on both"
    small = f"a gap of {100 * SMALL_GAP:.0f} points"
    if not more:
        return f"{small} is ruled out"
    outcome = "settle it if the gap is real" if gap.mean else f"rule out {small}"
    if gap.trials + more > TRIALS_LIMIT:
        return f"it would take over {TRIALS_LIMIT:,} trials a cell to {outcome}"
    return f"about {counted(more, 'more trial')} a cell (--trials {gap.trials + more}) would {outcome}"
