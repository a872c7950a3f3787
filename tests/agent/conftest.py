from pathlib import Path

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox


@pytest.fixture
async def sandbox():
    async with open_sandbox(Policy()) as opened:
        yield opened


@pytest.fixture
def bash():
    async def run(sandbox, command, timeout=60, **options):
        return await sandbox.run(["bash", "-c", command], timeout=timeout, **options)

    return run


@pytest.fixture
def secret(tmp_path):
    """One of the user's files."""
    path = tmp_path / "outside" / "secret.txt"
    path.parent.mkdir()
    path.write_text("classified")
    path.chmod(0o600)
    return path


@pytest.fixture
def is_running():
    def check(pid):
        try:
            return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
        except (FileNotFoundError, ProcessLookupError):
            return False

    return check
