"""Tabulates pass rates, consistency and cost, with models across."""

from collections.abc import Callable, Iterator
from functools import partial

from ...agent.skills.headers import HEADERS
from ...harness.record import NO_VALUE, is_baseline
from ...harness.wording import counted, dollars, duration, label, listed, percent, rate_with_interval, tokens
from ..blocks import Block, Entry, Fold, Heading, Paragraph, Tone, row, shortened_table
from ..summary import Summary
from ..tallies import K, Tally

_FEW_SKILLS = 3
_WEAKEST_SKILLS = 8


def rates(summary: Summary) -> Iterator[Block]:
    """Tabulates each skill's pass rates, the weakest skill first. Among many, those that pass fold away."""
    skills = summary.skills
    folds = {
        skill: len(skills) > _FEW_SKILLS and all(_is_fine(summary, tally) for tally in tallies)
        for skill, tallies in skills.items()
    }
    weak, passing = [skill for skill in skills if not folds[skill]], [skill for skill in skills if folds[skill]]
    pooled: dict[str, list[Tally]] = {}
    for tally in (*summary.pooled, *summary.pooled_triggers):
        pooled.setdefault(tally.axes["skill"], []).append(tally)

    def tables(names: list[str]) -> list[Block]:
        return [block for skill in names for block in _skill_rates(summary, skill, pooled.get(skill, []))]

    yield from tables(weak[:_WEAKEST_SKILLS])
    if weak[_WEAKEST_SKILLS:] or passing:
        yield Heading("The other skills" if weak else "Skills")
    if rest := weak[_WEAKEST_SKILLS:]:
        yield Fold(f"{counted(len(rest), 'more skill')} with failures or errors: {listed(rest, 5)}", tables(rest))
    if passing:
        yield Fold(f"{counted(len(passing), 'skill')} passed: {listed(passing, 5)}", tables(passing))
    if summary.tallies:
        yield from _legend(summary)


def _is_fine(summary: Summary, tally: Tally) -> bool:
    """Whether a cell needs no attention: it met the threshold, had no failure, or is expected to fail."""
    if tally.errors or tally.not_run:
        return False
    return not (tally.under_test and tally.failed) or summary.standings[tally.cells[0]] == "met"


def _skill_rates(summary: Summary, skill: str, pooled: list[Tally]) -> Iterator[Block]:
    cells, entry = summary.skills[skill], partial(cell_entry, summary)
    axes = [axis for axis in summary.varying if axis not in ("skill", "case", "model")]
    totalled = set[int]()
    for is_trigger in False, True:
        totals = [tally for tally in pooled if tally.trigger == is_trigger]
        in_pool = {index for tally in totals for index in tally.cells}
        cases = list(dict.fromkeys(cell.axes["case"] for cell in cells if cell.cells[0] in in_pool))
        kind = "trigger " * is_trigger
        if len(cases) == 1:
            totalled |= in_pool
        if totals:
            what = f"{kind}case {cases[0]}" if len(cases) == 1 else f"{len(cases)} {kind}cases together"
            yield Heading(f"{skill}: {what}")
            down = [axis for axis in axes if not (is_trigger and axis in ("header", "arm"))]
            yield from _grid(totals, down or ["skill"], entry)
    if by_case := [cell for cell in cells if cell.cells[0] not in totalled]:
        yield Heading(f"{skill}: {'other cases' if totalled else 'by case'}")
        yield from _grid(by_case, ["case", *axes], entry)


def _legend(summary: Summary) -> Iterator[Block]:
    """Explains the table's terms."""
    if kind := summary.run.plan.stopped_by:
        text = f"A cell gives passed/measured, up to where the {kind} stopped."
        text += " The old skill is run only where it is needed, so it may have fewer trials." * (kind == "gate")
    else:
        text = (
            "A cell gives the pass rate, the range that holds the true rate with 95% confidence, and passed/measured."
        )
        if any(tally.spared for tally in summary.tallies):
            text += " A steady cell that stopped early gives only the counts."
        if threshold := summary.run.plan.settings.threshold:
            text += f" A case passes if its rate is at least the threshold, {100 * threshold:g}%."
    yield Paragraph(
        f"{text} Tokens and time are for one trial. Repeats of a case are evidence about that case only.", "quiet"
    )
    used = dict.fromkeys(tally.axes["header"] for tally in summary.tallies if not is_baseline(tally.axes))
    if len(headers := [name for name in used if name != NO_VALUE]) > 1:
        meanings = (
            f"  {name}: {HEADERS[name].__doc__ if name in HEADERS else 'Your own, from skilltrial.yaml.'}"
            for name in headers
        )
        yield Paragraph("A header is how the model is told where the skill's folder is.", "quiet")
        yield from (Paragraph(meaning, "quiet") for meaning in meanings)


def cell_entry(summary: Summary, tally: Tally) -> Entry:
    """Writes one entry of the table of rates: the rate, the usage and the leading cause."""
    if (summary.run.plan.stopped_by or tally.spared) and tally.measured:
        lines = [f"{tally.passed}/{tally.measured}"]
    elif summary.run.plan.stopped_by and not tally.errors:
        return Entry("not needed", "quiet", tally)
    else:
        lines = [rate_with_interval(tally.passed, tally.measured)]
    if tally.measured and "case" not in tally.axes:
        spent = f"{tokens(tally.tokens / tally.measured)} tokens, " * bool(tally.tokens)
        lines.append(spent + duration(tally.seconds / tally.measured))
    if tally.must_pass:
        lines += [f"{cause.name}, as in trial {cause.trial}" for cause in tally.causes_of("fail")[:1]]
    elif tally.failed:
        lines.append("expected to fail")
    lines += [
        f"+ {counted(tally.errors, 'error')}, as in trial {cause.trial}" for cause in tally.causes_of("error")[:1]
    ]
    if tally.not_run:
        lines.append(f"+ {tally.not_run:,} not run")
    if tally.script_skipped:
        lines.append(f"{tally.script_skipped:,} passed without the skill's script")
    return Entry("\n".join(lines), tone_of(summary, tally), tally)


def tone_of(summary: Summary, tally: Tally) -> Tone:
    if tally.failed and tally.must_pass and not summary.within_threshold.issuperset(tally.cells):
        return "bad"
    if tally.errors or tally.not_run or not tally.measured:
        return "warning"
    return "good" if tally.must_pass else "quiet"


def costs_are_informative(summary: Summary) -> bool:
    # Where nothing was paid and no cell is mixed, consistency and cost only repeat the rates.
    varied = any(tally.cost_per_pass or (tally.passed and tally.failed) for tally in summary.pooled)
    return bool(varied and not summary.run.plan.regraded and (summary.comparisons or summary.changes))


def costs(summary: Summary) -> Iterator[Block]:
    """Tabulates pass^k and the cost of a passing trial."""

    def entry(tally: Tally) -> Entry:
        lines = [] if tally.pass_hat_k is None else [f"{percent(tally.pass_hat_k)} for {K} in a row"]
        lines += [] if tally.cost_per_pass is None else [f"{dollars(tally.cost_per_pass)} a pass"]
        return Entry("\n".join(lines) or "-")

    if measured := [tally for tally in summary.pooled if tally.measured]:
        axes = [axis for axis in summary.varying if axis not in ("case", "model")]
        yield from _grid(measured, axes or ["skill"], entry)
        yield Paragraph(
            f"A cell gives the chance of {K} passes in a row and the cost of one passing trial, if known.",
            "quiet",
        )


def _grid(tallies: list[Tally], axes: list[str], entry: Callable[[Tally], Entry]) -> Iterator[Block]:
    """Lays tallies out with models across and the named axes down."""
    models = list(dict.fromkeys(tally.axes["model"] for tally in tallies))
    lines: dict[tuple[str | None, ...], dict[str, Tally]] = {}
    for tally in tallies:
        lines.setdefault(tuple(map(tally.axes.get, axes)), {})[tally.axes["model"]] = tally
    rows = [
        row(
            label(next(iter(found.values())).axes, axes) or "-",
            *(entry(found[model]) if model in found else "" for model in models),
        )
        for found in lines.values()
    ]
    # An axis that no row has a value for, as a trigger case has no header, needs no heading.
    named = [axis for axis in axes if any(tally.axes.get(axis, NO_VALUE) != NO_VALUE for tally in tallies)]
    return shortened_table(
        [", ".join(named), *models], [(any(e.tone in ("bad", "warning") for e in entries), entries) for entries in rows]
    )
