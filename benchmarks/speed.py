"""Times skilltrial and its peers in turn against one scripted server, and prints medians and ratios.

Each time is a whole process, from start to exit. skilltrial runs sandboxed, stores every trace and writes its report;
the peers run unconfined. A command that does not pass every trial stops the benchmark.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PEERS, TOOLS, BIN = ROOT / "benchmarks/peers", ROOT / ".tools", Path(sys.executable).parent
APPLE = ROOT / "fixtures/examples/checksum/apple"
FOLDER = ".claude/skills/apple"
HEADER = f"Skill: apple (located at {FOLDER})\nPaths in the instructions below are relative to that folder.\n\n"

ENVIRONMENT = os.environ | {
    "SKILL_FOLDER": FOLDER,
    "SKILL_PROMPT": HEADER + (APPLE / "SKILL.md").read_text().split("---")[2].strip(),
    "SKILL_SCRIPT": (APPLE / "scripts/checksum.sh").read_text(),
    "OPENROUTER_API_KEY": "only-the-scripted-server-sees-this",
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    "PREFECT_HOME": str(TOOLS / "empty-flow"),
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "PROMPTFOO_CONFIG_DIR": str(TOOLS / "promptfoo/state"),
}


@dataclass(frozen=True)
class Work:
    trials: int
    programs: tuple[str, ...]
    """Ours first. It is compared with each of the others."""
    concurrency: int = 32
    delay: float = 0
    repeats: int = 3

    @property
    def waiting(self) -> float:
        """The seconds that two replies a trial would take if nothing else took any time."""
        return 2 * self.delay * self.trials / self.concurrency


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the process and all that it started."""
    megabytes: float
    """The peak of the largest process."""


WORK = {
    "20": Work(20, ("direct", "promptfoo", "inspect"), repeats=5),
    "1000": Work(1_000, ("direct", "promptfoo", "inspect")),
    "waiting": Work(1_000, ("with-key", "promptfoo"), concurrency=200, delay=1),
    "20-flow": Work(20, ("flow", "empty-flow", "direct"), repeats=5),
    "10000-flow": Work(10_000, ("flow", "promptfoo", "inspect"), repeats=1),
    "10000": Work(10_000, ("direct",), repeats=1),
    "100000": Work(100_000, ("direct",), repeats=1),
    "help": Work(0, ("help",), repeats=9),
    "agent": Work(0, ("agent",), repeats=9),
}


def command_for(program: str, work: Work, url: str) -> list[object]:
    model = ["--model", "compat/careful", "--base-url", url]
    ours = [BIN / "skilltrial", "run", "checksum", "--threshold", 1]
    ours += ["--trials", work.trials, "--concurrency", work.concurrency]
    promptfoo = [TOOLS / "promptfoo/node_modules/.bin/promptfoo", "eval", "-c", PEERS / "promptfoo_config.mjs"]
    return {
        "direct": [*ours, *model, "--direct"],
        "with-key": [*ours, "--model", "openrouter/careful", "--direct"],
        "flow": [*ours, *model],
        "help": [BIN / "skilltrial", "--help"],
        "agent": [BIN / "skilltrial", "agent", "-p", "Hello", *model],
        "promptfoo": [*promptfoo, "-j", work.concurrency, "--no-cache", "--no-table", "--no-progress-bar"],
        "inspect": [TOOLS / "inspect/bin/python", PEERS / "inspect_task.py"],
        "empty-flow": [sys.executable, PEERS / "empty_flow.py"],
    }[program]


def measure(program: str, work: Work, url: str) -> Cost:
    environment = ENVIRONMENT | {"TRIALS": str(work.trials), "CONCURRENCY": str(work.concurrency)}
    environment |= {"SERVER_URL": url, "OPENROUTER_BASE_URL": url}
    if program in ("promptfoo", "inspect") and os.path.isdir("/dev/shm"):
        environment.setdefault("TMPDIR", "/dev/shm")  # where skilltrial keeps its workspaces
    with TemporaryDirectory() as folder:
        return cost_of(command_for(program, work, url), environment, folder)


def cost_of(command: list[object], environment: dict[str, str], folder: str = ".") -> Cost:
    """Runs a command, and ends the benchmark unless it exits 0."""
    with TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            output.seek(0)
            sys.exit(f"{process.args} failed:\n{output.read()[-3000:]}")
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes)


@contextmanager
def scripted_server(delay: float) -> Iterator[str]:
    command = [sys.executable, "-P", "-m", "skilltrial.agent.scripted", "--delay", str(delay)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(WORK), help=f"any of: {', '.join(WORK)}")
    parser.add_argument("--without", action="append", default=[], metavar="PEER")
    parser.add_argument("--repeats", type=int)
    options = parser.parse_args()
    print(f"Scripted model, {os.cpu_count()} cores.")
    for name in options.rows:
        work = WORK[name]
        programs = [program for program in work.programs if program not in options.without]
        with scripted_server(0) as url:
            for program in programs:  # fills caches and creates databases
                measure(program, Work(1, ()), url)
        with scripted_server(work.delay) as url:
            repeats = range(options.repeats or work.repeats)
            rounds = [{program: measure(program, work, url) for program in programs} for _ in repeats]
        costs = {each: Cost(*map(median, zip(*(run[each] for run in rounds), strict=True))) for each in programs}
        ours = costs[programs[0]]
        for program, cost in costs.items():
            line = f"{name:>10}  {program:<10} {cost.seconds:8.2f} s {cost.cpu_seconds:8.2f} s of CPU"
            line += f" {cost.megabytes:6.0f} MB  of {len(rounds)}"
            if cost is not ours:
                line += f"  ours is {(ours.seconds - work.waiting) / (cost.seconds - work.waiting):.2f} x"
                line += f" beyond {work.waiting:g} s of waiting" * bool(work.waiting)
            print(line, flush=True)


if __name__ == "__main__":
    main()
