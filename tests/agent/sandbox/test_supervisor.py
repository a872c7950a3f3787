"""Ordinary things that scripts do, which the sandbox must not turn into a failure."""

import asyncio
import os
import shutil
import signal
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
import ctypes, os, signal, sys, time
libc, number = ctypes.CDLL(None), int(sys.argv[1])
signal.signal(number, lambda *_: None)
timer, event = ctypes.c_void_p(), (ctypes.c_int * 16)(0, 0, number)
libc.timer_create(0, event, ctypes.byref(timer))
os.write(1, b"ready\\n")
libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 150_000_000), None)
failed, end = 0, time.monotonic() + 0.15
while not failed and time.monotonic() < end:
    failed = libc.access(b".", 0)
os.write(1, b"%d" % failed)
os._exit(0)
"""


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGUSR1])
async def test_a_signal_interrupts_no_held_call_unnoticed_while_the_harness_is_busy(sandbox, number):
    relayed = sandbox_kind(Policy()) == "namespaces" and KERNEL >= (6, 11)
    sandbox.activity = Activity("lookups")
    command = ["python3", "-S", "-c", INTERRUPTIBLE, str(int(number))]
    done = await sandbox.run(command, timeout=60, on_line=lambda line: time.sleep(0.3 * (line == "ready")))
    sandbox.activity.finish()
    failed = done.output.split()[1] == "-1"
    assert sandbox.activity.interrupted == failed
    assert failed or relayed


@pytest.mark.parametrize(("script", "interrupted"), [("kill -SEGV $$", False), ("/bin/true; kill -SEGV $$", True)])
async def test_a_crash_after_a_childs_end_may_be_an_interrupted_exit(sandbox, script, interrupted):
    sandbox.activity = Activity("programs")
    await sandbox.run(["sh", "-c", script], timeout=60)
    sandbox.activity.finish()
    assert sandbox.activity.interrupted == interrupted
