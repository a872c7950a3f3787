"""Fills ./runs with made-up trials, for timing what reads a large store. Prints the id of the last run."""

import random
import sys
from itertools import islice, product
from math import ceil

from skilltrial.agent.skills.headers import HEADERS
from skilltrial.agent.trace import Message, ToolUse, Trace, Usage
from skilltrial.causes import Cause
from skilltrial.harness import DEFAULT_STORE
from skilltrial.harness.evaluation import interleaved
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.record import Cell, CheckResult, PlannedTrial, Record
from skilltrial.harness.run import Plan, Run, SkillVersion, Verdict
from skilltrial.harness.settings import Settings
from skilltrial.harness.store import Store
from skilltrial.harness.store.nightly import CellNight, save_night

TRIALS_PER_CASE = 2_500
LEFT_TO_RESUME = 20
CHANCE = random.Random(0)


def made_up(trial: PlannedTrial) -> Record:
    checks = [CheckResult(label=f"assertion {number}", held=CHANCE.random() < 0.95) for number in range(3)]
    passed = all(check.held for check in checks)
    steps = [
        Message(role="user", text="The skill's instructions. " * 100),
        ToolUse(name="Bash", arguments={"command": "sh run.sh"}, output=CHANCE.randbytes(500).hex()),
    ]
    usage = Usage(input_tokens=CHANCE.randrange(500, 2000), output_tokens=50, cost=CHANCE.random() / 100)
    return Record(
        trial=trial,
        outcome="pass" if passed else "fail",
        cause="" if passed else CHANCE.choice([Cause.WRONG_PATH, Cause.WRONG_VALUE]),
        checks=checks,
        trace=Trace(steps=steps, turns=2, seconds=CHANCE.random(), usage=usage),
    )


def fill(store: Store, run: Run, left: int = 0) -> list[int]:
    """Stores all of a run's trials but the last few, and says how many passed in each cell."""
    cells, trials = run.plan.cells, run.plan.settings.trials
    passed = [0] * len(cells)
    for trial in islice(interleaved(cells, trials, run.plan.seed, done=()), len(cells) * trials - left):
        record = made_up(trial)
        store.add(run, record)
        passed[trial.cell.index] += record.outcome == "pass"
    return passed


def matrix(store: Store, trials: int) -> None:
    fixed = {"skill": "example", "host": "embedded", "location": "project"}
    cells = [
        Cell(index=index, snapshot="", axes=fixed | {"case": f"case-{case}", "model": f"scripted/{model}", "header": h})
        for index, (case, model, h) in enumerate(product(range(ceil(trials / TRIALS_PER_CASE)), "abc", HEADERS))
    ]
    settings = Settings(trials=ceil(trials / len(cells)))
    version = SkillVersion(name="example", origin="example", skill_digest="", suite_digest="", git_commit=None)
    plan = Plan(seed=0, cells=cells, versions={"": version}, settings=settings, product_version="")
    fill(store, store.start_run(plan, []))


def unfinished(store: Store, trials: int) -> None:
    fill(store, draft_matrix([], {"trials": trials}).start(store), LEFT_TO_RESUME)


def nights(store: Store, count: int) -> None:
    draft = draft_matrix([], {}, "nightly")
    for _ in range(count):
        run, night = draft.start(store), []
        for cell, passed in zip(draft.cells, fill(store, run), strict=True):
            version = draft.versions[cell.snapshot]
            counts = passed, draft.settings.trials, len(draft.cells)
            night.append((cell.axes, CellNight(run.id, *counts, True, version.skill_digest, version.suite_digest, "")))
        save_night(store, run, night)
        run.verdict = Verdict(status="pass", headline="Made up.")
        store.save_run(run)


if __name__ == "__main__":
    history = {function.__name__: function for function in (matrix, unfinished, nights)}[sys.argv[1]]
    with Store(DEFAULT_STORE, create=True) as store:
        history(store, int(sys.argv[2]))
        print(store.run().id)
