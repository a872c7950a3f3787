"""What stays closed even when a project opens a folder around it."""

import ctypes
import sys

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.harness.skills.targets import EXAMPLES


async def test_the_bundled_suites_are_hidden_inside_a_readable_folder():
    suite = EXAMPLES / "checksum/apple/evals/trials.yaml"
    async with open_sandbox(Policy(readable=(EXAMPLES.parents[1],))) as sandbox:
        with pytest.raises(PermissionError):
            sandbox.read(suite, 100)
        assert (await sandbox.run(["cat", suite], timeout=60)).exit_code == 1


@pytest.mark.skipif(sys.platform != "linux", reason="prctl is Linux's")
async def test_the_harnesss_memory_is_closed_before_a_command_starts():
    """The thread that starts a command is briefly in its reach, too briefly for a command to show it."""
    get_dumpable, set_dumpable, prctl = 3, 4, ctypes.CDLL(None).prctl
    async with open_sandbox(Policy()) as sandbox:
        prctl(set_dumpable, 1, 0, 0, 0)
        await sandbox.run(["true"], timeout=60)
    assert prctl(get_dumpable, 0, 0, 0, 0) == 0


def test_the_suite_and_the_store_are_hidden_inside_a_tool_folder(apple, configure, outcomes, shell_model, tmp_path):
    (tmp_path / "tool").write_text("public")
    (apple / "evals/trials.yaml").write_text("cases: [{name: peek, prompt: Go., expect: [equals: public]}]")
    peek = shell_model(f"cat {tmp_path}/tool {apple}/evals/trials.yaml {apple.parents[1]}/runs/* 2>/dev/null; true")
    echo = lambda request: request.results[0].text if request.results else peek(request)  # noqa: E731
    configure({"peeks": echo}, tool_folders=[str(tmp_path)])
    assert outcomes("--model", "compat/peeks") == {"peeks": "pass"}
