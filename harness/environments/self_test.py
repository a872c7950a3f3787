"""Tries a few ordinary commands in the sandbox before any model is called.

Where the sandbox breaks them, as it may on a system that was never tested, the skill would get the blame.
"""

import asyncio
import hashlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from skilltrial.errors import InputError
from skilltrial.version import VERSION

from ...agent import sandbox as sandbox_package
from ...agent.sandbox import INTERPRETER, Policy, find_program, open_sandbox, require_confinement, sandbox_kind
from ..skills.folders import cache_folder

_SECONDS = 120


class _Probe(NamedTuple):
    name: str
    command: str
    """Prints `ok` if it works."""
    optional: bool = False
    """A machine may lack it, so it counts only if it works without the sandbox."""


_PROBES = (
    _Probe("a pipeline", "printf 'ok\\nno\\n' | sort | tail -n 1 | grep ok 2>/dev/null"),
    _Probe("a script", "printf '#!/usr/bin/env bash\\necho ok\\n' > script && chmod +x script && ./script"),
    _Probe("a temporary file", 'file=$(mktemp) && echo ok > "$file" && cat "$file" && rm "$file"'),
    _Probe("a here-document", "cd /usr && cat <<END\nok\nEND"),
    _Probe(
        "Python", 'python3 -c \'import subprocess, tempfile; tempfile.TemporaryFile(); subprocess.run(["echo", "ok"])\''
    ),
    _Probe("git", "git init --quiet repository && echo ok", optional=True),
)
_ON_MACOS = (
    _Probe(
        "a process pool", "python3 -c 'import multiprocessing as m; m.Lock(); m.Manager().shutdown(); print(\"ok\")'"
    ),
)
_PROGRAMS = ("bash", "cat", "chmod", "env", "git", "grep", "mktemp", "rm", "sort", "tail")

_passed: set[Path] = set()
"""For when the cache cannot be written."""


def require_working_sandbox(*, confined: bool) -> None:
    """Raises `InputError` unless commands can be confined here, and ordinary ones then work. A pass is cached."""
    policy = Policy(confined=confined)
    require_confinement(policy)
    if sandbox_kind(policy) == "none":
        return
    probes = _PROBES + (_ON_MACOS if sys.platform == "darwin" else ())
    mark = cache_folder() / "sandbox-tests" / _fingerprint(policy, probes)
    if mark in _passed or os.path.exists(mark):
        return
    with ThreadPoolExecutor(1) as thread:  # the caller's thread may already have an event loop
        thread.submit(asyncio.run, _try_all(policy, probes)).result()
    _passed.add(mark)
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


async def _try_all(policy: Policy, probes: tuple[_Probe, ...]) -> None:
    for probe in probes:
        problem = await _problem(probe, policy)
        if problem and not (probe.optional and await _problem(probe, Policy(confined=False))):
            raise InputError(
                f"The sandbox ({sandbox_kind(policy)}) cannot run {probe.name} on this machine, so skills would fail "
                f"through no fault of their own. No model was called. `{probe.command}` {problem}. "
                "Run on another machine, or pass --no-sandbox to let the model and the skill run with your own access "
                "to files and the network."
            )


async def _problem(probe: _Probe, policy: Policy) -> str | None:
    async with open_sandbox(policy) as sandbox:
        ran = await sandbox.run(["bash", "-c", probe.command], timeout=_SECONDS)
    if ran.timed_out:
        return f"ran for more than {_SECONDS} s"
    if ran.exit_code or ran.output != "ok\n":
        return f"exited with {ran.exit_code} and printed {(ran.errors + ran.output).strip()[-300:]!r}"
    return None


def _fingerprint(policy: Policy, probes: tuple[_Probe, ...]) -> str:
    """Hashes what could change the result: the system, the user, the programs and the sandbox's own code."""
    programs = [INTERPRETER, *filter(None, (find_program(name, policy) for name in _PROGRAMS))]
    if sys.platform == "darwin":
        programs.append("/var/db/xcode_select_link")  # decides which git is run
    system = [sandbox_kind(policy), VERSION, os.uname(), os.getuid(), os.environ.get("TMPDIR")]
    facts = [system, probes, [*map(_stamp, programs), *_stamps_of_code()]]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


@cache
def _stamps_of_code() -> list[tuple[int, int] | None]:
    return [_stamp(path) for path in sorted(Path(sandbox_package.__file__).parent.rglob("*.py"))]


def _stamp(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None
