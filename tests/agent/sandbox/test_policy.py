import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.harness.skills.targets import EXAMPLES


async def test_the_bundled_suites_are_hidden_inside_a_readable_folder():
    suite = EXAMPLES / "checksum/apple/evals/trials.yaml"
    async with open_sandbox(Policy(readable=(EXAMPLES.parents[1],))) as sandbox:
        with pytest.raises((PermissionError, FileNotFoundError)):
            sandbox.read(suite, 100)
        assert (await sandbox.run(["cat", suite], timeout=60)).exit_code == 1
