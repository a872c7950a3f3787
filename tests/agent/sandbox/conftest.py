import asyncio
import random
from contextlib import suppress
from pathlib import Path

import pytest


class Sleeper:
    """A command that can be found from outside, where a sandbox's own process numbers mean nothing."""

    def __init__(self):
        self.command = f"sleep 60.{random.SystemRandom().getrandbits(48)}"

    def pids(self):
        found = []
        for file in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (file / "cmdline").read_bytes().replace(b"\0", b" ").strip() == self.command.encode():
                    found.append(int(file.name))
        return found

    async def started(self, count=1):
        async with asyncio.timeout(60):
            while len(found := self.pids()) < count:
                await asyncio.sleep(0.01)
        return found


@pytest.fixture
def sleeper():
    return Sleeper()
