"""With `network`, what works in a container works, and trials never meet at a port."""

import asyncio
import socket
import sys

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox, sandbox_kind, shared_ports
from skilltrial.agent.sandbox.linux.addresses import machine_addresses
from skilltrial.errors import MeasurementError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the supervisor is Linux's")

NETWORK = Policy(network=True)


@pytest.fixture(autouse=True)
def _no_turns_yet(monkeypatch):
    monkeypatch.setattr(shared_ports, "_taking_turns", set())


@pytest.fixture
def port():
    """A port that is free."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
async def greeter():
    """The port of a server on this machine."""

    def greet(_, writer):
        writer.write(b"ok")
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]


async def python(code):
    async with open_sandbox(NETWORK) as sandbox:
        done = await sandbox.run(["python3", "-S", "-c", f"from socket import *\n{code}"], timeout=20)
    assert done.exit_code == 0, done.errors
    return done.output.strip()


CLIENTS = {
    "epoll first": """
import select
s = socket(); s.setblocking(False); (poll := select.epoll()).register(s, select.EPOLLIN | select.EPOLLET)
s.connect_ex(THERE)
while not (events := poll.poll()) or not events[0][1] & select.EPOLLIN: pass
poll.modify(s, select.EPOLLOUT); poll.unregister(s)
assert events[0][0] == s.fileno(); print(s.recv(2).decode())""",
    "a copy first": "s = socket(); copy = s.dup(); s.connect(THERE); print(copy.recv(2).decode())",
    "options first": """
s = socket(); s.setsockopt(IPPROTO_TCP, TCP_KEEPIDLE, 7); s.connect(THERE)
assert s.getsockopt(IPPROTO_TCP, TCP_KEEPIDLE) == 7; print(s.recv(2).decode())""",
}


@pytest.mark.parametrize("name", CLIENTS)
async def test_a_socket_keeps_what_was_done_to_it_before_it_connected(greeter, name):
    assert await python(f"THERE = '127.0.0.1', {greeter}\n{CLIENTS[name]}") == "ok"


async def test_a_socket_that_was_refused_can_reach_the_trials_server_later(port):
    code = f"s = socket(); assert s.connect_ex(at := ('127.0.0.1', {port})); own = create_server(at); s.connect(at)"
    assert await python(code) == ""


async def test_the_machines_interfaces_can_be_listed():
    assert await python("print(if_nameindex())") == str(socket.if_nameindex())


async def test_a_trial_can_serve_on_the_machines_address(in_namespaces):
    if not (hosts := [host for host in machine_addresses() if not host.is_link_local]):
        pytest.skip("this machine has only loopback")
    for host in hosts:
        family = socket.AF_INET if host.version == 4 else socket.AF_INET6
        with socket.create_server((str(host), 0), family=family) as the_machines_own:
            at = the_machines_own.getsockname()[:2]
            await python(f"own = create_server({at}, family={family.value}); create_connection({at}); own.accept()")


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("SOCK_DGRAM", "s.bind(AT)"),
        ("SOCK_DGRAM", "s.connect(AT)"),
        ("SOCK_DGRAM", "s.sendto(b'x', AT)"),
        ("SOCK_DGRAM", "s.sendmsg([b'x'], [], 0, AT)"),
        ("SOCK_STREAM", "s.bind(AT)"),
        ("SOCK_STREAM", "s.connect(AT)"),
    ],
)
async def test_a_trial_that_would_meet_another_is_an_error_and_then_waits_its_turn(bash, port, kind, code):
    if kind == "SOCK_STREAM" and sandbox_kind(NETWORK) == "namespaces":
        pytest.skip("each trial has its own TCP ports")
    start = f"from socket import *; AT = '127.0.0.1', {port}; s = socket(type={kind})"
    has_bound, may_end = asyncio.Event(), asyncio.Event()

    async def server():
        async with open_sandbox(NETWORK) as sandbox:
            await sandbox.run(["python3", "-S", "-c", f"{start}; s.bind(AT)"], timeout=60)
            has_bound.set()
            await may_end.wait()

    serving = asyncio.create_task(server())
    await has_bound.wait()
    with pytest.raises(MeasurementError, match=f"port (TCP|UDP) {port}"):
        await python(f"{start}; {code}")
    may_end.set()
    await serving
    assert await asyncio.gather(*(python(f"{start}; s.bind(AT)") for _ in range(2))) == ["", ""]


async def test_a_server_that_meets_another_in_the_background_spoils_the_running_command(bash, port):
    elsewhere = shared_ports.SharedPorts(NETWORK)
    elsewhere.claim(f"UDP {port}")
    async with open_sandbox(NETWORK) as sandbox:
        await bash(sandbox, f"mkfifo go gone; {{ : < go; exec 3> gone; echo > /dev/udp/127.0.0.1/{port}; }} &")
        with pytest.raises(MeasurementError, match=f"UDP {port}"):
            await bash(sandbox, ": > go; cat gone")
    elsewhere.close()


ANSWER_THROUGH_A_PORT = """
import _socket as s, sys, time
server, client, at = s.socket(type=s.{kind}), s.socket(type=s.{kind}), ("127.0.0.1", {port})
try:
    server.bind(at)
    server.type == s.SOCK_STREAM and server.listen()
except OSError:
    pass
time.sleep(0.2)
client.connect(at); client.send(sys.stdin.buffer.read())
server = s.socket(fileno=server._accept()[0]) if server.type == s.SOCK_STREAM else server
print(server.recv(99).decode().strip()); server.close()
"""


@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM"])
def test_four_trials_that_serve_on_one_port_all_pass(apple, configure, cli, port, kind):
    script = apple / "scripts/checksum.sh"
    code = ANSWER_THROUGH_A_PORT.format(kind=kind, port=port)
    script.write_text(f"{script.read_text().rstrip()} | python3 -S -c '{code}'\n")
    configure(network=True)
    (cell,) = cli("run skills --direct --json --trials 4").json["cells"]
    assert (cell["passed"], cell["errors"]) == (4, 0)


def test_a_failure_at_a_port_that_the_machine_uses_is_an_error(apple, configure, outcomes):
    with socket.socket(type=socket.SOCK_DGRAM) as the_machines_own:
        the_machines_own.bind(("127.0.0.1", 0))
        code = f"import _socket as s; s.socket(type=s.SOCK_DGRAM).bind({the_machines_own.getsockname()})"
        (apple / "scripts/checksum.sh").write_text(f'#!/bin/sh\npython3 -S -c "{code}" 2> /dev/null\n')
        configure(network=True)
        assert outcomes() == {"careful": "error"}
