"""Ordinary things that scripts do, which the sandbox must not turn into a failure."""

import asyncio
import os
import shutil
import sys
import time
import uuid
from pathlib import Path

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox, sandbox_kind
from skilltrial.agent.sandbox.activity import Activity
from skilltrial.agent.sandbox.linux.processes import KERNEL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the supervisor is Linux's")

POOLS = """
import multiprocessing
from multiprocessing.shared_memory import SharedMemory
if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(abs, [-1, -2]))
    made = SharedMemory(create=True, size=1)
    made.buf[0] = 7
    found = SharedMemory(made.name)
    print(found.buf[0], multiprocessing.Value("i", 8).value)
    made.unlink()
"""
OPEN = "import os, sys; os.write(os.open(sys.argv[1], os.O_RDWR | os.O_NOFOLLOW | int(sys.argv[2])), b'changed')"


async def test_process_pools_and_shared_memory_work():
    async with open_sandbox(Policy()) as sandbox:
        sandbox.write("pools.py", POOLS)
        done = await sandbox.run(["python3", "pools.py"], timeout=60)
    assert done.output == "[1, 2]\n[1, 2]\n7 8\n", done.errors


async def test_shared_memory_belongs_to_one_sandbox(tmp_path):
    name = Path(f"/dev/shm/test-{uuid.uuid4()}")

    async def write(sandbox, flags=0):
        return (await sandbox.run(["python3", "-S", "-c", OPEN, name, str(flags)], timeout=60)).exit_code == 0

    async with open_sandbox(Policy()) as one, open_sandbox(Policy()) as other:
        assert await write(one, os.O_CREAT)
        assert await write(one)
        assert not name.exists()
        assert not await write(other)
        (outside := tmp_path / "outside").write_text("the user's")
        link = name if sandbox_kind(Policy()) == "namespaces" else f"../shm.{name.name}"
        assert (await other.run(["ln", "-s", outside, link], timeout=60)).exit_code == 0
        assert not await write(other, os.O_CREAT)
        assert outside.read_text() == "the user's"


@pytest.mark.skipif(not shutil.which("dash"), reason="needs dash")
async def test_dash_can_kill_several_children_at_once():
    script = 'for _ in $(seq 8); do all=; for _ in 1 2 3 4; do sleep 60 & all="$all $!"; done; kill $all || exit; done'

    async def run():
        async with open_sandbox(Policy()) as sandbox:
            done = await sandbox.run(["dash", "-c", script], timeout=60)
            return done.exit_code, done.errors

    assert await asyncio.gather(*(run() for _ in range(4))) == [(0, "")] * 4


INTERRUPTIBLE = """
import ctypes, os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
libc = ctypes.CDLL(None)
os.write(1, b"ready\\n")
signal.setitimer(signal.ITIMER_REAL, 0.15)
failed = 0
while signal.getitimer(signal.ITIMER_REAL)[0]:
    failed |= libc.access(b".", 0)
os.stat(".")
print(failed)
"""


async def test_a_signal_interrupts_no_held_call_unnoticed_while_the_harness_is_busy(sandbox):
    relayed = sandbox_kind(Policy()) == "namespaces" and KERNEL >= (6, 11)
    sandbox.activity = Activity("lookups")
    command = ["python3", "-S", "-c", INTERRUPTIBLE]
    done = await sandbox.run(command, timeout=60, on_line=lambda line: time.sleep(0.4 * (line == "ready")))
    sandbox.activity.finish()
    assert (done.output.split()[1], sandbox.activity.interrupted) == (("0", False) if relayed else ("-1", True))
