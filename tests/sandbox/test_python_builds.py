import os

from skilltrial.agent.sandbox import Policy, open_sandbox


async def test_a_python_built_against_old_kernel_headers_runs_commands(monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    async with open_sandbox(Policy()) as sandbox:
        done = await sandbox.run(["sh", "-c", "sleep 9 & kill $!; echo done"], timeout=60)
    assert done.output == "done\n"
