"""Times each report format on a large stored run: python benchmarks/report_size.py [TRIALS] [CASES]"""

import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import get_args

from skilltrial.agent.skills.headers import HEADERS
from skilltrial.agent.trace import Message, ToolUse, Trace, Usage
from skilltrial.harness.project import Project
from skilltrial.harness.record import Cell, CheckResult, PlannedTrial, Record
from skilltrial.harness.run import Plan
from skilltrial.harness.store import Store
from skilltrial.reports.formats import Format


def made_up(trial: PlannedTrial, chance: random.Random) -> Record:
    checks = [CheckResult(label=f"assertion {number}", held=chance.random() < 0.95) for number in range(3)]
    passed = all(check.held for check in checks)
    steps = [
        Message(role="user", text="The skill's instructions. " * 100),
        ToolUse(name="Bash", arguments={"command": "sh run.sh"}, output=chance.randbytes(500).hex()),
    ]
    usage = Usage(input_tokens=chance.randrange(500, 2000), output_tokens=50, cost=chance.random() / 100)
    return Record(
        trial=trial,
        outcome="pass" if passed else "fail",
        cause="" if passed else chance.choice(["wrong-path", "wrong-value"]),
        checks=checks,
        trace=Trace(steps=steps, turns=2, seconds=chance.random(), usage=usage),
    )


def fill(folder: Path, trials: int, cases: int) -> None:
    fixed = {"skill": "example", "host": "embedded", "location": "project"}
    cells = [
        Cell(index=index, snapshot="", axes=fixed | {"case": f"case-{case}", "model": f"scripted/{model}", "header": h})
        for index, (case, model, h) in enumerate(product(range(cases), "abc", HEADERS))
    ]
    project = Project(trials=-(-trials // len(cells)))
    chance = random.Random(0)
    with Store(folder, create=True) as store:
        run = store.start_run(Plan(seed=0, cells=cells, versions={}, project=project, product_version=""), [])
        for number, cell in product(range(1, project.trials + 1), cells):
            store.add(run, made_up(PlannedTrial(cell=cell, number=number, seed=0), chance))
    print(f"{project.trials * len(cells):,} made-up trials in {len(cells)} cells")


def main(trials: int = 100_000, cases: int = 40) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), trials, cases)
        for format in get_args(Format):
            output = Path(folder, format)
            options = ["--store", folder, "--format", format, "--output", output]
            started = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-m", "skilltrial.cli", "report", *options])
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(
                f"{format:9}{time.perf_counter() - started:5.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
                f"{usage.ru_maxrss / 1024:.0f} MB of memory, a file of {output.stat().st_size / 1e6:.1f} MB"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
