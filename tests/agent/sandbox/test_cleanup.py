"""Nothing outlives its sandbox, and a runaway command harms only itself. Every runaway here also stops by itself."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits and marks are Linux's")

MEGABYTE = 1 << 20
ESCAPE = "setsid -f env -i"


async def test_a_timeout_ends_the_whole_tree(sandbox, bash, sleeper):
    command = f"{sleeper.command} & {ESCAPE} {sleeper.command}; trap '' TERM; sleep 60"
    running = asyncio.create_task(bash(sandbox, command, timeout=1.5))
    await sleeper.started(2)
    assert (await running).timed_out
    assert not sleeper.pids()


async def test_a_background_process_lasts_until_the_sandbox_closes(bash, sleeper):
    async with open_sandbox(Policy()) as sandbox:
        pid = (await bash(sandbox, f"{ESCAPE} sh -c 'echo $$; exec {sleeper.command}' | head -1")).output
        await sleeper.started()
        assert (await bash(sandbox, f"kill -0 {pid}")).exit_code == 0
        await bash(sandbox, "sleep 60", timeout=0.01)
        assert sleeper.pids()
    assert not sleeper.pids()


async def test_a_process_that_keeps_changing_its_pid_is_ended(tmp_path, bash):
    async with open_sandbox(Policy(), project=tmp_path) as sandbox:
        await bash(sandbox, "hop() { echo >> hops; (($1)) && hop $(($1 - 1)) & }; hop 3000")
    hops = (tmp_path / "hops").stat().st_size
    await asyncio.sleep(0.1)
    assert (tmp_path / "hops").stat().st_size == hops < 3000


@pytest.mark.parametrize("steps", range(0, 12, 2))
async def test_cancelling_at_any_point_leaves_nothing(bash, steps):
    async def trial():
        async with open_sandbox(Policy()) as sandbox:
            folders.append(sandbox.outside(sandbox.home))
            await bash(sandbox, "sleep 60")

    folders = []
    async with open_sandbox(Policy()) as first:  # opens the descriptors that last
        await bash(first, "true")
    descriptors = set(os.listdir("/proc/self/fd"))
    task = asyncio.create_task(trial())
    for _ in range(steps + 1):
        await asyncio.sleep(steps / 10_000)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not folders[0].exists()
    assert len(os.listdir("/proc/self/fd")) <= len(descriptors)


@pytest.mark.parametrize(
    ("limit", "command"),
    [
        ("processes", "split() { if (($1)); then split $(($1 - 1)) & split $(($1 - 1)); else sleep 60; fi; }; split 6"),
        ("memory", "python3 -c 'import time; x = b\"x\" * 100_000_000; time.sleep(60)'"),
        ("disk", "head -c 20000000 /dev/zero > one"),
        ("disk", "for n in $(seq 60); do head -c 1000000 /dev/zero > $n; done; sleep 60"),
        ("output", "head -c 200000000 /dev/zero; sleep 60"),
    ],
)
async def test_a_command_over_a_limit_is_stopped(bash, limit, command):
    policy = Policy(max_processes=10, max_memory=80 * MEGABYTE, max_disk=4 * MEGABYTE)
    async with open_sandbox(policy) as sandbox:
        done = await bash(sandbox, command, timeout=30)
        assert (done.exceeded, done.timed_out) == (limit, False)
        assert done.exit_code > 128
        assert (await bash(sandbox, "echo alive")).output == "alive\n"


@pytest.mark.parametrize(
    "command",
    [
        "mkdir -p a/b; touch a/b/c; chmod 0 a/b a $PWD ${{PWD%/*}}",
        'python3 -c \'import os\nfor _ in range(1200): os.mkdir("deep"); os.chdir("deep")\'',
        "ln -s {outside} link; mkfifo fifo; cd ..; rm -r home; ln -s {outside} home",
    ],
)
async def test_the_workspace_goes_whatever_was_done_to_it(secret, bash, command):
    async with open_sandbox(Policy()) as sandbox:
        folder = sandbox.outside("..")
        assert (await bash(sandbox, command.format(outside=secret.parent))).exit_code == 0
    assert not folder.exists()
    assert secret.exists()


async def test_a_removed_project_fails_the_next_command(sandbox, bash):
    await bash(sandbox, 'rm -r "$PWD"')
    done = await bash(sandbox, "true")
    assert done.exit_code == 127
    assert "no longer exists" in done.errors


async def test_a_given_project_and_a_kept_workspace_stay(tmp_path, bash):
    async with open_sandbox(Policy(), project=tmp_path) as sandbox:
        await bash(sandbox, "touch made; chmod +x made")
    assert os.access(tmp_path / "made", os.X_OK)
    assert not sandbox.outside(sandbox.home).exists()
    async with open_sandbox(Policy(), keep=tmp_path / "kept") as sandbox:
        await bash(sandbox, "touch made")
    assert (tmp_path / "kept/project/made").exists()


def harness(tmp_path, body):
    code = f"""
import asyncio, os, resource, shutil
from skilltrial.errors import MeasurementError
from skilltrial.agent.sandbox import Policy, open_sandbox
async def main():
    async with open_sandbox(Policy()) as sandbox:
{body}
asyncio.run(main())
"""
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    return subprocess.Popen(
        [sys.executable, "-c", code], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def descendants(pid):
    stats = subprocess.run(["sh", "-c", "cat /proc/[0-9]*/stat"], capture_output=True, check=False).stdout
    found = [pid]
    for parent in found:
        found += map(int, re.findall(rb"(?m)^(\d+) \(.*\) \S %d " % parent, stats))
    return found[1:]


def test_nothing_outlives_a_killed_harness(tmp_path, sleeper, is_running, eventually):
    body = f"""
        await sandbox.run(["bash", "-c", "{ESCAPE} {sleeper.command}; sleep 60"], timeout=60)
    """
    with harness(tmp_path, body) as process:
        try:
            eventually(sleeper.pids)
            pids = descendants(process.pid) + sleeper.pids()
            assert list(tmp_path.iterdir())
        finally:
            process.kill()
    eventually(lambda: not any(map(is_running, pids)) and not list(tmp_path.iterdir()))


def test_a_command_that_was_still_starting_does_not_outlive_a_killed_harness(tmp_path, is_running, eventually):
    body = """
        await sandbox.run(["true"], timeout=60)
        print(flush=True)
        input()
        starting = asyncio.create_task(sandbox.run(["true"], timeout=60))
        await asyncio.sleep(0)
        os.read(os.pipe()[0], 1)  # the event loop is stuck, so the child waits for its supervisor
    """
    with harness(tmp_path, body) as process:
        try:
            process.stdout.readline()
            before = descendants(process.pid)
            print(file=process.stdin, flush=True)
            eventually(lambda: len(descendants(process.pid)) > len(before))
            pids = descendants(process.pid)
        finally:
            process.kill()
    eventually(lambda: not any(map(is_running, pids)) and not list(tmp_path.iterdir()))


def test_the_next_run_removes_what_a_power_cut_left(tmp_path):
    Path(tmp_path, "skilltrial-work-00000002/1/project").mkdir(parents=True)
    with harness(tmp_path, "        pass") as process:
        assert process.wait() == 0
    assert not list(tmp_path.iterdir())


def test_a_workspace_that_something_else_removed_is_not_the_trials_fault(tmp_path):
    body = """
        shutil.rmtree(sandbox.outside().parents[1])
        try:
            await sandbox.run(["true"], timeout=60)
        except MeasurementError as error:
            print(error.cause)
    async with open_sandbox(Policy()) as sandbox:
        print((await sandbox.run(["python3", "-c", "print('recovered')"], timeout=60)).output)
    """
    with harness(tmp_path, body) as process:
        assert process.stdout.read().split() == ["machine", "recovered"]


def test_running_out_of_descriptors_is_never_a_failing_command(tmp_path):
    body = """
        await sandbox.run(["true"], timeout=60)
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
        for spare in range(12):
            async with open_sandbox(Policy()) as sandbox:  # a new one, since an error of the machine stays with it
                await sandbox.run(["true"], timeout=60)
                held = []
                try:
                    while True:
                        held.append(os.dup(1))
                except OSError:
                    for _ in range(spare):
                        os.close(held.pop())
                try:
                    sandbox.write("a/b", "")
                    print((await sandbox.run(["chmod", "+x", "a/b"], timeout=60)).exit_code)
                except MeasurementError as error:
                    print("ulimit" if "ulimit -n" in str(error) else error)
                for descriptor in held:
                    os.close(descriptor)
    """
    with harness(tmp_path, body) as process:
        results = process.stdout.read().split()
    assert process.returncode == 0
    assert (results[0], results[-1], set(results)) == ("ulimit", "0", {"ulimit", "0"})
