"""What a trial costs with a large skill, many siblings or a Python oracle, as a ratio to the plain checksum trial.

A trial's cost is the CPU time that more trials add to a run of the real command line, with a scripted model. That
leaves out what is done once for each run.
"""

import resource
import subprocess
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from interfaces import RUN, copy_skills, files

FEW, MANY, REPEATS = 20, 220, 3
ORACLE = """import hashlib

def checksum(trial):
    return hashlib.sha256((trial.skill_files / "data.txt").read_bytes()).hexdigest()[:8]
"""
SUITE = Path("skills/apple-0/evals/trials.yaml")


def plain() -> None:
    copy_skills(1)


def large() -> None:
    next(files(20_000))


def siblings() -> None:
    names = ", ".join(skill.name for skill in copy_skills(401)[1:])
    SUITE.write_text(SUITE.read_text().replace("    expect:", f"    siblings: [{names}]\n    expect:"))


def oracle() -> None:
    copy_skills(1)
    SUITE.with_name("oracle.py").write_text(ORACLE)
    SUITE.write_text(SUITE.read_text().replace("sha256: data.txt, chars: 8", "python: 'oracle.py:checksum'"))


ROWS: dict[str, Callable[[], None]] = {
    "the checksum trial": plain,
    "20,000 files": large,
    "400 siblings": siblings,
    "a Python oracle": oracle,
}


def cpu_seconds(folder: str, trials: int) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with TemporaryDirectory() as store:
        command = [*RUN, "skills/apple-0", "--model", "scripted/careful", "--trials", trials, "--store", store]
        subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with TemporaryDirectory() as top:
        for name, prepare in ROWS.items():
            Path(top, name).mkdir()
            with chdir(Path(top, name)):
                prepare()
        rounds = [
            {name: cpu_seconds(f"{top}/{name}", MANY) - cpu_seconds(f"{top}/{name}", FEW) for name in ROWS}
            for _ in range(REPEATS)
        ]
    costs = {name: median(times[name] for times in rounds) * 1000 / (MANY - FEW) for name in ROWS}
    for name, cost in costs.items():
        print(f"{name:20}{cost:7.1f} ms of CPU a trial{cost / costs['the checksum trial']:6.1f} x")


if __name__ == "__main__":
    main()
