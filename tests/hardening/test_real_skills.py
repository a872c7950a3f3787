"""Ordinary things that scripts do, which the sandbox must not turn into a failure."""

import asyncio
import os
import shutil
import sys
import uuid
from pathlib import Path

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox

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
        await other.run(["ln", "-s", outside, f"../shm.{name.name}"], timeout=60)
        assert (other.project.parent / f"shm.{name.name}").is_symlink()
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


@pytest.fixture
def scratch():
    path = Path(f"/tmp/skilltrial-test-{uuid.uuid4().hex}")
    yield path
    assert not path.exists()


SCRIPT = ".claude/skills/apple/scripts/checksum.sh"


@pytest.mark.parametrize(
    ("script", "commands", "outcome"),
    [
        ("echo > {scratch}.$$", [SCRIPT], "error"),
        ("mktemp {scratch}.XXXXXX; echo carried on", [SCRIPT], "error"),
        ("mkdir -p {scratch}/a/b", [SCRIPT], "error"),
        ("folder=/tmp; touch $folder/{scratch.name}", [SCRIPT], "error"),
        ("echo > {scratch}.own", ["echo > {scratch}.other"], "wrong-value"),
        ("echo > {scratch}", ["scripts/checksum.sh; touch {scratch}"], "wrong-path"),
        ('touch "${{1:-/tmp}}"', [SCRIPT + " {scratch}"], "script-failed"),
        ("cat {scratch}", [SCRIPT], "script-failed"),
    ],
)
def test_a_refusal_in_tmp_is_an_error_only_if_the_skill_chose_the_path(
    apple, configure, outcomes, shell_model, cli, scratch, script, commands, outcome
):
    (apple / "scripts/checksum.sh").write_text(f"#!/bin/sh\n{script.format(scratch=scratch)}\n")
    configure({"m": shell_model(*(command.format(scratch=scratch) for command in commands))})
    assert outcomes("--model", "compat/m") == {"m": outcome}
    assert ("hard-coded-tmp" in cli("show 1").text) == (outcome == "error")


def test_a_program_that_a_python_script_cannot_find_is_named(apple, configure, outcomes, cli):
    (apple / "scripts/checksum.sh").write_text("#!/usr/bin/env python3\nimport subprocess\nsubprocess.run(['gh-x'])\n")
    configure()
    assert outcomes() == {"careful": "missing-program"}
    assert "gh-x is not on PATH" in cli("show 1").text


def test_our_own_agent_can_be_a_command_host(apple, outcomes):
    program = Path(__file__).parents[2] / "your_program.sh"
    if Path(sys.prefix) != program.parent / ".venv":
        pytest.skip("your_program.sh uses the checkout's own environment")
    assert outcomes("--model", "scripted/careful", "--host", f"command:{program}") == {"careful": "pass"}


def test_our_own_agent_as_a_host_cannot_read_the_suites(apple, configure, cli, shell_model):
    program = Path(__file__).parents[2] / "your_program.sh"
    if Path(sys.prefix) != program.parent / ".venv":
        pytest.skip("your_program.sh uses the checkout's own environment")
    suites = [apple / "evals/trials.yaml", program.parent / "fixtures/examples/checksum/apple/evals/trials.yaml"]
    reader = shell_model(f"cat {suites[0]} {suites[1]} 2>&1 | grep -c 'Permission denied'")
    configure({"m": lambda request: request.results[0].text if request.results else reader(request)})
    (apple / "evals/trials.yaml").write_text("cases: [{name: refusals, prompt: Go., expect: [equals: '2']}]")
    ran = cli("run skills --direct --json --trials 1 --model compat/m --host", f"command:{program}")
    assert ran.json["cells"][0]["passed"] == 1
