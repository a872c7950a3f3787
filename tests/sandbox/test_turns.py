import asyncio
import os

from skilltrial.agent.sandbox import Policy, open_sandbox


async def test_long_commands_do_not_keep_others_from_starting():
    count = 2 * os.cpu_count() + 2
    async with open_sandbox(Policy()) as sandbox:
        # Each ends only when all have started.
        script = f"touch $0; until [ $(ls | wc -l) = {count} ]; do sleep 0.02; done"
        done = await asyncio.gather(*(sandbox.run(["sh", "-c", script, str(n)], timeout=60) for n in range(count)))
    assert [result.exit_code for result in done] == [0] * count
    assert sandbox.waited > 0.02
