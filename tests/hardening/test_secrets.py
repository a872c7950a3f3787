"""What stays closed even when a project opens a folder around it."""

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.harness.targets import EXAMPLES


async def test_the_bundled_suites_are_hidden_inside_a_readable_folder():
    suite = EXAMPLES / "checksum/apple/evals/trials.yaml"
    async with open_sandbox(Policy(readable=(EXAMPLES.parents[1],))) as sandbox:
        with pytest.raises(PermissionError):
            sandbox.read(suite, 100)
        assert (await sandbox.run(["cat", suite], timeout=60)).exit_code == 1


def test_the_suite_and_the_store_are_hidden_inside_a_tool_folder(apple, configure, outcomes, shell_model, tmp_path):
    (tmp_path / "tool").write_text("public")
    (apple / "evals/trials.yaml").write_text("cases: [{name: peek, prompt: Go., expect: [equals: public]}]")
    peek = shell_model(f"cat {tmp_path}/tool {apple}/evals/trials.yaml {apple.parents[1]}/runs/* 2>/dev/null; true")
    echo = lambda request: request.results[0].text if request.results else peek(request)  # noqa: E731
    configure({"peeks": echo}, tool_folders=[str(tmp_path)])
    assert outcomes("--model", "compat/peeks") == {"peeks": "pass"}
