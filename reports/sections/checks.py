"""Ranks the checks by how often they broke."""

from collections.abc import Iterator

from ...harness.wording import label
from ..blocks import Block, Entry, Heading, Selection, Table, row, shortened_table
from ..summary import Summary
from ..tallies import Assertion


def checks(summary: Summary) -> Iterator[Block]:
    """Ranks the checks that broke, were judged by a model or could not be answered. The most broken comes first."""
    if notable := [
        (found, cells) for found, cells in _ranked_checks(summary) if found.judged or found.unavailable or found.broken
    ]:
        yield Heading("Checks, by how often they broke")
        yield from _check_table(summary, notable, whole=False)


def every_check(summary: Summary) -> Iterator[Block]:
    return _check_table(summary, _ranked_checks(summary), whole=True)


def _ranked_checks(summary: Summary) -> list[tuple[Assertion, list[int]]]:
    """Adds up each check over the cells of its case that count against today's skill, and gives those cells."""
    totals: dict[tuple[str, str, str], tuple[Assertion, list[int]]] = {}
    for found in summary.assertions:
        if summary.tallies[found.cell].under_test:
            key = found.axes["skill"], found.axes["case"], found.label
            total, cells = totals.setdefault(key, (Assertion(found.axes, found.cell, found.label), []))
            total.add(found)
            cells.append(found.cell)
    return sorted(totals.values(), key=lambda pair: (-pair[0].broken / (pair[0].answered or 1), -pair[0].broken))


def _check_table(summary: Summary, ranked: list[tuple[Assertion, list[int]]], *, whole: bool) -> Iterator[Block]:
    rows = []
    for found, cells in ranked:
        lines = [f"{found.broken} of {found.answered}"] * bool(found.answered)
        lines += [f"{found.unavailable} unavailable"] * bool(found.unavailable)
        lines += [f"judge split in {found.disagreed}/{found.rejudged}"] * bool(found.rejudged)
        trials = Selection(cells, check=found.label if found.broken else "")
        entries = row(
            Entry(found.label + " (model-judged)" * found.judged, trials=trials),
            label(found.axes, ["skill", "case"] if len(summary.skills) > 1 else ["case"]),
            Entry("\n".join(lines), "bad" if found.broken else "plain"),
        )
        rows.append((bool(found.broken or found.unavailable or found.disagreed), entries))
    columns = ["check", "case", "broke in"]
    if rows:
        yield from [Table(columns, [entries for _, entries in rows])] if whole else shortened_table(columns, rows)
