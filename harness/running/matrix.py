"""The cells of a run, and the planner that gives each the same number of trials."""

import random
from collections.abc import Container, Iterator, Sequence
from itertools import product

from skilltrial.errors import InputError

from ...agent.hosts.registry import host_named
from ...agent.skills.headers import HEADERS
from ..project import Project
from ..record import NO_HEADER, Axes, Cell, PlannedTrial
from ..suites.case import Case


def cells_of(skill: str, case: Case, project: Project) -> Iterator[Axes]:
    for model, host_name in product(project.models, dict.fromkeys(project.hosts)):
        host = host_named(host_name)
        headers = _chosen("header", project.headers, list(HEADERS))
        locations = _chosen(f"{host_name} location", project.locations, list(host.locations))
        # A trigger case ends as the skill loads, before a header could matter.
        if not host.uses_header or case.trigger is not None:
            headers = [NO_HEADER]
        axes = {"skill": skill, "case": case.name, "model": model, "host": host_name}
        has_arms = project.lift and case.measures_lift
        for header, location in product(headers, locations):
            yield axes | {"header": header, "location": location} | ({"arm": "with"} if has_arms else {})
        if has_arms:
            yield axes | {"header": NO_HEADER, "location": locations[0], "arm": "without"}


def _chosen(axis: str, asked: list[str], known: list[str]) -> list[str]:
    for name in asked:
        if name not in (*known, "all"):
            raise InputError(f"There is no {axis} named {name!r}. Use `all`, or any of: {', '.join(known)}.")
    return known if "all" in asked else list(dict.fromkeys(asked))


def interleaved(
    cells: Sequence[Cell], trials: int, seed: int, done: Container[tuple[int, int]]
) -> Iterator[PlannedTrial]:
    """Round by round, each in a new order, so that a provider's bad minute falls on every cell alike."""
    order, shuffler = list(cells), random.Random(seed)
    for number in range(1, trials + 1):
        shuffler.shuffle(order)
        for cell in order:
            if (cell.index, number) not in done:
                yield PlannedTrial(cell=cell, number=number, seed=seed)
