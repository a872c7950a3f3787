"""Turns a run's cells into a race's arms, and draws the fixtures on which they meet."""

from collections import defaultdict
from dataclasses import dataclass, field
from random import Random

from skilltrial.errors import InputError

from ...agent.providers.registry import estimate_cost
from ..planning import Draft, draft_matrix
from ..record import NO_VALUE, Axes, Cell, PlannedTrial
from ..run import Finding, Plan
from ..settings import Options, Settings
from .rules import BestRace, CheapestRace, new_race

MOST_TRIALS = 1_000
MARGIN_OF_A_TIE = 0.15
MARGIN_OF_A_THRESHOLD = 0.05
MOST_ARMS = 100

_Case = tuple[str, str]
"""A skill and one of its cases."""


def draft_race(targets: list[str], options: Options) -> Draft:
    """Plans a race. `trials` and `lift` in the settings file are meant for plain runs, so they do not apply."""
    if options.get("lift"):
        raise InputError("A race compares set-ups that all have the skill. Measure its lift without --race.")
    draft = draft_matrix(targets, {"trials": MOST_TRIALS, **options, "lift": False})
    if not draft.cells:
        raise InputError("\n".join(note.text for note in draft.notes[:20]))
    if len({cell.axes["header"] for cell in draft.cells} - {NO_VALUE}) > 1:
        _leave_out_triggers(draft)
    arms = len(Lineup(draft.plan()).arms)
    if arms < 2 and not draft.settings.threshold:
        raise InputError(
            "--race has nothing to compare. Name a second --model, --header, --host or --location, or a --variant."
        )
    if arms > MOST_ARMS:
        raise InputError(f"--race takes at most {MOST_ARMS} combinations, and these make {arms:,}. Name fewer.")
    if draft.settings.threshold and len(draft.settings.models) > 1:
        _require_prices(draft.settings)
    return draft


def _leave_out_triggers(draft: Draft) -> None:
    tasks = [cell for cell in draft.cells if cell.trigger is None]
    if len(tasks) < len(draft.cells):
        draft.cells = [cell.model_copy(update={"index": index}) for index, cell in enumerate(tasks)]
        text = "Trigger cases were left out, since they end before a header could matter."
        draft.notes.append(Finding(status="note", subject="race", text=text))


def _require_prices(settings: Settings) -> None:
    for name, model in settings.models.items():
        if estimate_cost(name, model, input_tokens=1, output_tokens=1) is None:
            raise InputError(
                f"{name}: has no known price, so the race cannot tell which model is cheapest. Give it a `price` in "
                "skilltrial.yaml, or add --threshold 0 to race for the highest pass rate."
            )


@dataclass
class ArmCells:
    """An arm's cells."""

    axes: Axes
    """The axes in which it differs from other arms."""
    cells: dict[_Case, Cell] = field(default_factory=dict)


class Lineup:
    """A race's arms, and the case of each fixture.

    Cases are drawn at random and not in turn. Only so is every fixture a fair sample of the suite, wherever the race
    stops: an arm that is good at the first few cases must not win before the others come up.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # Trigger cases have no header, and so belong to the one arm that a single header makes.
        several_headers = len({cell.axes["header"] for cell in plan.cells} - {NO_VALUE}) > 1
        varying = plan.varying_axes - {"skill", "case"} - (set() if several_headers else {"header"}) or {"model"}
        arms: dict[tuple[str, ...], ArmCells] = {}
        for cell in plan.cells:
            axes = {axis: value for axis, value in cell.axes.items() if axis in varying}
            arms.setdefault(tuple(axes.values()), ArmCells(axes)).cells[cell.axes["skill"], cell.axes["case"]] = cell
        self.arms = list(arms.values())
        self.cases = list(self.arms[0].cells)
        self._arm_of = {cell.index: index for index, arm in enumerate(self.arms) for cell in arm.cells.values()}
        self._chance = Random(plan.seed)
        self._drawn: list[tuple[_Case, int]] = []
        self._fixtures: dict[_Case, list[int]] = defaultdict(list)

    def new_race(self) -> BestRace | CheapestRace:
        settings = self._plan.settings
        margin = settings.margin or (MARGIN_OF_A_THRESHOLD if settings.threshold else MARGIN_OF_A_TIE)
        return new_race(len(self.arms), settings.trials, margin, settings.threshold)

    def drawn(self, fixture: int) -> tuple[_Case, int]:
        """Returns a fixture's case, and its trial's number in that case."""
        while len(self._drawn) <= fixture:
            self._draw()
        return self._drawn[fixture]

    def trial(self, arm: int, fixture: int) -> PlannedTrial:
        case, number = self.drawn(fixture)
        return PlannedTrial(cell=self.arms[arm].cells[case], number=number, seed=self._plan.seed)

    def place(self, trial: PlannedTrial) -> tuple[int, int]:
        """Returns a trial's arm and fixture."""
        fixtures = self._fixtures[trial.cell.axes["skill"], trial.cell.axes["case"]]
        while len(fixtures) < trial.number:
            self._draw()
        return self._arm_of[trial.cell.index], fixtures[trial.number - 1]

    def _draw(self) -> None:
        case = self._chance.choice(self.cases)
        self._fixtures[case].append(len(self._drawn))
        self._drawn.append((case, len(self._fixtures[case])))
