"""The fallback sees what it refuses, even when the program says nothing."""

import uuid

import pytest
from skilltrial.agent.sandbox.activity import Activity

pytestmark = pytest.mark.usefixtures("on_landlock")


async def refusals(sandbox, bash, command):
    sandbox.activity = Activity("programs")
    await bash(sandbox, command.replace("NAME", f"skilltrial-test-{uuid.uuid4().hex}"))
    sandbox.activity.finish()
    return sandbox.activity.refusals


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        ("echo > /tmp/NAME", "/tmp/"),
        ("cd /var/tmp; touch NAME", "/var/tmp/"),
        ("mkdir -p /tmp/NAME/a", "/tmp/"),
        ("touch a; mv a /dev/shm/NAME", "/dev/shm/"),
        ("ln -s a /tmp/NAME", "/tmp/"),
        ("echo /proc/*", "processes"),
        ("cat /proc/$$/cmdline", "processes"),
        ("cat /proc/self/status", "processes"),
        (": <> /dev/ptmx", "terminal"),
        ("python3 -S -c 'import _socket; _socket.socket()'", "local server"),
        ("python3 -S -c 'import ctypes; ctypes.CDLL(None).shmget(0, 1, 0)'", "System V"),
    ],
)
async def test_a_refusal_is_seen(sandbox, bash, command, wanted):
    assert wanted in (await refusals(sandbox, bash, command))[0]


async def test_ordinary_work_is_refused_nothing(sandbox, bash):
    command = """mkdir -p $PWD/a/b /tmp; ls -l; mktemp; cat /tmp/NAME; grep -r a .; awk 1; sort; git init -q; node -e 1
        python3 -c 'import multiprocessing, tempfile; multiprocessing.Lock(); tempfile.mkdtemp()'"""
    assert await refusals(sandbox, bash, command) == []
