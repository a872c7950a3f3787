"""What the sandbox costs: a new workspace, three files, one script, and the clean-up."""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from skilltrial.agent.sandbox import Policy, open_sandbox, process_restored, sandbox_kind
from skilltrial.agent.sandbox.activity import Activity, Watch

ROUNDS, REPEATS = 400, 5
SCRIPT = ".claude/skills/apple/scripts/checksum.sh"
FILES = {
    ".claude/skills/apple/SKILL.md": "Run the script.",
    ".claude/skills/apple/data.txt": "data",
    SCRIPT: '#!/usr/bin/env bash\ncd "$(dirname "$0")/.." && sha256sum data.txt | cut -c1-8\n',
}
EXPECTED = "3a6eb079\n"


async def plain() -> str:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in FILES.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        Path(folder, SCRIPT).chmod(0o755)
        process = await asyncio.create_subprocess_exec(
            "bash", "-c", SCRIPT, cwd=folder, stdout=subprocess.PIPE, env={"PATH": os.defpath, "LC_CTYPE": "C.UTF-8"}
        )
        return (await process.communicate())[0].decode()


async def sandboxed(policy: Policy, watch: Watch = "nothing") -> str:
    async with open_sandbox(policy) as sandbox:
        for name, content in FILES.items():
            sandbox.write(name, content, executable=name == SCRIPT)
        sandbox.activity = Activity(watch, lambda path: path if "/skills/" in path else None)
        done = await sandbox.run(["bash", "-c", SCRIPT], timeout=60, merge_errors=True)
        sandbox.activity.finish()
        return done.output


async def measure(work: Callable[[], Awaitable[str]], at_once: int) -> tuple[float, float, float]:
    """Milliseconds a round: elapsed, CPU of this process, and CPU with the commands."""

    async def worker() -> None:
        for _ in range(ROUNDS // at_once):
            assert await work() == EXPECTED

    def clocks() -> tuple[float, float, float]:
        return time.perf_counter(), time.process_time(), sum(os.times()[:4])

    before = clocks()
    with process_restored():  # the helper's CPU, and its sandboxes', is counted only once it has ended
        await asyncio.gather(*(worker() for _ in range(at_once)))
    elapsed, own, total = ((end - start) * 1000 / ROUNDS for start, end in zip(before, clocks(), strict=True))
    return elapsed, own, total


async def main() -> None:
    with process_restored():
        kind = sandbox_kind(Policy())
    ways = {
        "asyncio and tempfile": plain,
        "--no-sandbox": partial(sandboxed, Policy(confined=False)),
        kind: partial(sandboxed, Policy()),
        "observing programs": partial(sandboxed, Policy(), "programs"),
        "observing files too": partial(sandboxed, Policy(), "files"),
    }
    print(f"{'':22}{'at once':>8}{'elapsed':>9}{'own CPU':>9}{'all CPU':>9}   (median ms a round)")
    for at_once in (8, 200):
        runs = [{name: await measure(work, at_once) for name, work in ways.items()} for _ in range(REPEATS)]
        for name in ways:
            medians = map(statistics.median, zip(*(run[name] for run in runs), strict=True))
            print(f"{name:22}{at_once:8}" + "".join(f"{median:9.2f}" for median in medians))


if __name__ == "__main__":
    asyncio.run(main())
