"""Trials that pass a limit, or meet a machine that is running short."""

import json
import resource
import sys

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.agent.sandbox.linux import launcher, limits
from skilltrial.agent.sandbox.policy import MEGABYTE
from skilltrial.agent.scripted.exchange import Call
from skilltrial.errors import MeasurementError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")

HOLD_MEMORY = "python3 -c 'import time; x = b\"x\" * 100_000_000; time.sleep(60)'"


def test_limits_come_from_the_project_and_spare_other_trials(apple, configure, outcomes, shell_model):
    models = {
        "loops": lambda request: Call("Bash", {"command": "true"}),
        "forks": shell_model("for _ in $(seq 30); do sleep 60 & done; wait"),
        "swells": shell_model(HOLD_MEMORY),
        "fills": shell_model("for n in 1 2 3; do head -c 900000 /dev/zero > $n; done; sleep 60"),
        "removes": shell_model('rm -rf "$HOME"/../*', "true"),
        "lingers": shell_model("setsid sleep 60 &"),
    }
    configure(models, max_processes=20, max_memory_mb=80, max_disk_mb=1)
    assert outcomes() == {
        "careful": "pass",
        "loops": "turn-limit",
        **dict.fromkeys(("forks", "swells", "fills"), "over-limit"),
        **dict.fromkeys(("removes", "lingers"), "wrong-value"),
    }


async def test_quick_commands_cannot_creep_past_the_limit_on_disk(monkeypatch):
    monkeypatch.setattr(launcher, "OVERSHOOT", MEGABYTE)
    async with open_sandbox(Policy(max_disk=MEGABYTE)) as sandbox:
        for number in range(40):
            await sandbox.run(["sh", "-c", f"head -c 900000 /dev/zero > {number}"], timeout=60)
        assert len(sandbox.files()) < 40


SYSTEM_V = """
import ctypes, time
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
def segment(megabytes):
    ctypes.memset(address := libc.shmat(libc.shmget(0, megabytes << 20, 0o600), None, 0), 1, megabytes << 20)
    return ctypes.c_void_p(address)
"""


@pytest.mark.parametrize(
    ("code", "exceeded"),
    [
        ("[libc.shmdt(segment(10)) for _ in range(7)]; time.sleep(60)", "memory"),
        ("[libc.semget(0, 32000, 0o600) for _ in range(35)]", "memory"),
        ("segment(35); time.sleep(0.2)", None),
    ],
)
async def test_system_v_objects_count_once_towards_the_limit_on_memory(in_namespaces, code, exceeded):
    async with open_sandbox(Policy(max_memory=60 * MEGABYTE)) as sandbox:
        done = await sandbox.run(["python3", "-S", "-c", SYSTEM_V + code], timeout=30)
    assert (done.exceeded, done.errors) == (exceeded, "")


@pytest.mark.parametrize(("then", "exceeded"), [("time.sleep(0.3)", None), ("x.reverse(); time.sleep(60)", "memory")])
async def test_pages_that_processes_share_count_once(then, exceeded):
    code = f"import os, time; x = bytearray(b'x' * 30_000_000); [os.fork() for _ in 'abc']; time.sleep(0.1); {then}"
    async with open_sandbox(Policy(max_memory=120 * MEGABYTE)) as sandbox:
        done = await sandbox.run(["python3", "-S", "-c", code], timeout=30)
    assert (done.exceeded, done.errors) == (exceeded, "")


@pytest.fixture
def full_container(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000\n")
    (tmp_path / "memory.stat").write_text("anon 500\nfile 900\nshmem 450\n")
    monkeypatch.setattr(limits, "CONTAINER", tmp_path)


def test_when_memory_runs_short_a_large_trial_is_an_error(apple, configure, outcomes, shell_model, cli, full_container):
    configure({"large": shell_model(HOLD_MEMORY), "slow": shell_model("sleep 0.3")})
    assert outcomes() == {"careful": "pass", "slow": "wrong-value", "large": "error"}
    assert "Lower --concurrency" in cli("report --format json").out


async def test_when_the_disk_runs_short_a_large_trial_is_an_error(monkeypatch):
    monkeypatch.setattr(limits, "DISK_RESERVE", 1 << 62)
    monkeypatch.setattr(limits, "MIN_EVICTION_SIZE", MEGABYTE)
    async with open_sandbox(Policy()) as sandbox:
        assert (await sandbox.run(["sleep", "0.2"], timeout=60)).exit_code == 0
        with pytest.raises(MeasurementError, match="running out of disk"):
            await sandbox.run(["sh", "-c", "head -c 2000000 /dev/zero > big; sleep 60"], timeout=30)


def test_few_descriptors_at_high_concurrency_only_make_trials_wait(apple, configure, spawn):
    configure()
    few = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (130, 130))  # noqa: E731
    out, _ = spawn("run skills --direct --json --trials 60 --concurrency 60", preexec_fn=few).communicate()
    (cell,) = json.loads(out)["cells"]
    assert cell["passed"] == 60
