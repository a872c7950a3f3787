"""The sandbox sees what it refuses, even when the program says nothing."""

import errno
import sys
import uuid

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.agent.sandbox.activity import Activity
from skilltrial.agent.sandbox.linux.supervisor import Syscall

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the refusals are Linux's")

PYTHON = "python3 -S -c 'from _socket import *; {}' 2> /dev/null"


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
        (PYTHON.format("socket()"), "local server"),
        (PYTHON.format("socket(AF_INET6)"), "local server"),
        (PYTHON.format("socket(AF_INET, SOCK_DGRAM)"), "UDP"),
        (PYTHON.format('import os; os.setxattr(".", "user.a", b"")'), "attribute"),
        ("python3 -S -c 'import ctypes; ctypes.CDLL(None).shmget(0, 1, 0)'", "System V"),
    ],
)
async def test_a_refusal_is_seen(on_landlock, sandbox, bash, command, wanted):
    assert wanted in (await refusals(sandbox, bash, command))[0]


async def test_a_unix_socket_is_told_from_the_search_for_a_name_cache(on_landlock, bash):
    async with open_sandbox(Policy(network=True)) as sandbox:
        assert await refusals(sandbox, bash, "id; ls -l /") == []
        command = PYTHON.format("socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK)")
        assert await refusals(sandbox, bash, command) == ["a Unix socket"]


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        (PYTHON.format("socketpair(AF_UNIX, SOCK_DGRAM)"), "datagram"),
        (PYTHON.format("socket(AF_UNIX, SOCK_DGRAM)"), "datagram"),
        ("python3 -S -c 'import ctypes; ctypes.CDLL(None).ptrace(0, 0, 0, 0)'", "debugger"),
        ("fallocate -l 2G f", "max_disk_mb"),
    ],
)
async def test_what_every_sandbox_refuses_is_seen(sandbox, bash, command, wanted):
    assert wanted in (await refusals(sandbox, bash, command))[0]


async def test_ordinary_work_is_refused_nothing(sandbox, bash):
    command = """mkdir -p $PWD/a/b /tmp; ls -l; mktemp; cat /tmp/NAME; grep -r a .; awk 1; sort; git init -q; node -e 1
        python3 -c 'import multiprocessing, tempfile; multiprocessing.Lock(); tempfile.mkdtemp()'
        fallocate -l 1M f; cp -a f g; sed -i 1d g; curl -s file:///dev/null; getent ahosts localhost; logger a
        python3 -Sc 'import socket as s; u = s.socket(s.AF_UNIX); u.bind("u"); u.listen()' && touch served
        mkdir urllib3; echo 'import _socket as s; s.socket(s.AF_INET6)' > urllib3/probe.py
        python3 -Sc 'import urllib3.probe'"""
    assert await refusals(sandbox, bash, command) == []
    assert len(sandbox.read("f", 2 << 20)) == 1 << 20
    assert sandbox.read("served", 1) == b""


async def test_the_interfaces_can_be_listed_without_the_network(on_landlock, sandbox, bash):
    code = "import ctypes as c, socket; print(c.CDLL(None).getifaddrs(c.byref(c.c_void_p())), socket.if_nameindex()[0])"
    assert await refusals(sandbox, bash, f"python3 -Sc '{code}' > out") == []
    assert sandbox.read("out", 99) == b"0 (1, 'lo')\n"


async def test_what_is_refused_to_a_process_that_cannot_be_inspected_is_seen(on_landlock, sandbox, bash, monkeypatch):
    def closed(call, *_):
        raise PermissionError(errno.EACCES, "as Yama has it", f"/proc/{call.pid}/mem")

    monkeypatch.setattr(Syscall, "memory", closed)
    assert await refusals(sandbox, bash, ": > f; chmod +x f") == ["`fchmodat` to a process that it cannot inspect"]
