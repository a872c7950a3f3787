"""The guards on Linux. Each attempt, on things that the test made, must fail confined and succeed unconfined."""

import ctypes
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.agent.sandbox.linux.fallback import landlock
from skilltrial.agent.sandbox.linux.syscalls import NUMBERS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's ways out")

PRELUDE = """
import os, _socket as s
def call(number, *arguments):
    import ctypes
    if (result := ctypes.CDLL(None, use_errno=True).syscall(number, *arguments)) < 0:
        raise OSError(ctypes.get_errno(), "refused")
    return result
try:
    {}
except OSError:
    print("refused")
else:
    print("done")
"""


async def attempt(policy, code):
    async with open_sandbox(policy) as sandbox:
        done = await sandbox.run(["python3", "-S", "-c", PRELUDE.format(code)], timeout=60)
    assert done.exit_code == 0, done.errors
    return done.output.strip()


async def assert_guarded(code, policy=None, optional_feature=False):
    policy = policy or Policy()
    assert await attempt(policy, code) == "refused"
    unconfined = await attempt(replace(policy, confined=False), code)
    if optional_feature and unconfined == "refused":
        pytest.skip("this machine refuses it anyway")
    assert unconfined == "done"


@pytest.mark.parametrize(
    "code",
    [
        "open(F).read()",
        "os.listdir(os.path.dirname(F))",
        "os.symlink(F, 'link'); open('link').read()",
        "open(F + '.new', 'w')",
        "os.unlink(F)",
    ],
)
async def test_the_users_files_are_out_of_reach(secret, code):
    await assert_guarded(f"F = {str(secret)!r}; {code}")


@pytest.mark.parametrize(
    "code",
    [
        "open(F, 'a')",
        "os.truncate(F, 0)",
        "os.open(F, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod(F, 0o777)",
        "os.fchmod(os.open(F, os.O_RDONLY), 0o777)",
        "os.chmod('/proc/self/fd/%d' % os.open(F, os.O_PATH), 0o777)",
        "os.symlink(F, 'link'); os.chmod('link', 0o777)",
        "os.chmod(os.path.relpath(F), 0o777)",
        "os.utime(F, (1, 1))",
        "os.utime(os.open(F, os.O_RDONLY))",
    ],
)
async def test_a_readable_file_cannot_be_changed(secret, code):
    await assert_guarded(f"F = {str(secret)!r}; {code}", Policy(readable=(secret.parent,)))


@pytest.mark.parametrize("top", ["/tmp", "/var/tmp", "/dev/shm"])
async def test_a_named_pipe_in_a_readable_folder_cannot_be_written(top):
    with tempfile.TemporaryDirectory(dir=top) as folder:
        os.mkfifo(pipe := f"{folder}/pipe")
        with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb"):
            policy = Policy(readable=(Path(folder),))
            assert await attempt(policy, f"assert os.listdir({folder!r}) == ['pipe']") == "done"
            await assert_guarded(f"os.write(os.open({pipe!r}, os.O_WRONLY | os.O_NONBLOCK), b'x')", policy)


async def test_a_readable_files_owner_cannot_be_changed(secret):
    before = secret.stat()
    await attempt(Policy(readable=(secret.parent,)), f"os.chown({str(secret)!r}, os.getuid(), os.getgid())")
    assert secret.stat().st_ctime_ns == before.st_ctime_ns


@pytest.mark.parametrize("code", ["os.chmod('a', 0o6755)", "os.fchmod(os.open('a', os.O_RDONLY), 0o4755)"])
async def test_no_program_becomes_setuid(sandbox, code):
    sandbox.write("a", "")
    assert (await sandbox.run(["python3", "-S", "-c", f"import os; {code}"], timeout=60)).errors == ""
    assert sandbox.outside("a").stat().st_mode & 0o7777 == 0o755


async def test_a_file_cannot_be_linked_into_the_workspace(secret, tmp_path, bash):
    (project := tmp_path / "project").mkdir()
    for confined in (True, False):
        async with open_sandbox(Policy(confined=confined, readable=(secret,)), project) as sandbox:
            await bash(sandbox, f"ln {secret} link")
        assert (project / "link").exists() != confined


async def test_extended_attributes_cannot_be_set(secret):
    await assert_guarded(f"os.setxattr({str(secret)!r}, 'user.a', b'1')", optional_feature=True)


@pytest.mark.parametrize("code", ["os.truncate(F, 0)", "os.open(F, os.O_RDONLY | os.O_TRUNC)"])
async def test_truncation_is_refused_where_landlock_is_too_old_to_know_of_it(secret, monkeypatch, code):
    monkeypatch.setattr(landlock, "version", lambda: 2)
    await assert_guarded(f"F = {str(secret)!r}; {code}", Policy(readable=(secret.parent,)))


async def test_a_hidden_folder_stays_hidden_inside_a_readable_one(secret, tmp_path):
    (tmp_path / "public.txt").write_text("public")
    (tmp_path / "shortcut").symlink_to(secret.parent)
    policy = Policy(readable=(tmp_path,), hidden=(secret.parent,))
    assert await attempt(policy, f"open('{tmp_path}/public.txt')") == "done"
    await assert_guarded(f"open('{secret}')", policy)
    await assert_guarded(f"open('{tmp_path}/shortcut/secret.txt')", policy)
    assert await attempt(replace(policy, readable=(tmp_path, secret)), f"open('{secret}')") == "done"


async def test_another_trial_is_out_of_reach_even_under_a_readable_folder(sandbox):
    sandbox.write("answer", "42")
    project = sandbox.outside()
    await assert_guarded(f"open('{project}/answer')", Policy(readable=(project.parents[2],)))


async def test_the_harness_passes_on_no_variable_or_descriptor(secret, monkeypatch, bash):
    monkeypatch.setenv("OPENAI_API_KEY", "classified")
    with secret.open() as file:
        os.set_inheritable(file.fileno(), True)
        async with open_sandbox(Policy(env={"WANTED": "yes"})) as sandbox:
            done = await bash(sandbox, f"env; cat; cat <&{file.fileno()}")
    assert "WANTED=yes" in done.output
    assert "classified" not in done.output


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as process:
        yield process.pid
        process.kill()


@pytest.mark.parametrize(
    "code",
    [
        "os.kill(P, 15)",
        "os.killpg(P, 15)",
        "call({tgkill}, P, P, 15)",
        "import fcntl; fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, P)",
        "import resource; resource.prlimit(P, resource.RLIMIT_NOFILE, (3, 3))",
        "os.setpriority(os.PRIO_PROCESS, P, 19)",
        "os.sched_setaffinity(P, os.sched_getaffinity(0))",
        "open(f'/proc/{{P}}/environ').read()",
        "open(f'/proc/{{P}}/cmdline').read()",
    ],
)
async def test_other_processes_are_out_of_reach(bystander, code):
    await assert_guarded(f"P = {bystander}; {code.format(**NUMBERS)}")


@pytest.mark.parametrize(
    "code",
    [
        "call({ptrace}, 0x4206, P, 0, 0)",
        "call({pidfd_send_signal}, call({pidfd_open}, P, 0), 15, 0, 0)",
        "call({add_key}, b'user', b'name', b'x', 1, -2)",
        "call({io_uring_setup}, 1, bytes(120))",
        "call({unshare}, 0x10000000)",
    ],
)
async def test_kernel_features_that_lead_out_are_closed(bystander, code):
    await assert_guarded(f"P = {bystander}; {code.format(**NUMBERS)}", optional_feature=True)


async def test_shared_memory_is_out_of_reach():
    libc = ctypes.CDLL(None)
    segment = libc.shmget(0, 4096, 0o600)
    try:
        await assert_guarded(f"call({NUMBERS['shmctl']}, {segment}, 2, bytes(256))", optional_feature=True)
    finally:
        libc.shmctl(segment, 0, None)


async def test_another_trials_processes_are_out_of_reach(sandbox, bash, sleeper):
    await bash(sandbox, f"{sleeper.command} &")
    (pid,) = await sleeper.started()
    await assert_guarded(f"os.kill({pid}, 15)")


async def test_process_info_does_not_open_anyones_variables(bystander, bash):
    policy = Policy(process_info=True)
    await assert_guarded(f"open('/proc/{bystander}/environ').read()", policy)
    async with open_sandbox(policy) as sandbox:
        done = await bash(sandbox, "cat /proc/$PPID/task/*/environ /proc/$PPID/environ; head -c 4 /proc/self/status")
    assert done.output == "Name"


async def test_a_process_cannot_shed_its_mark():
    await assert_guarded(f"call({NUMBERS['prlimit64']}, 0, 10, bytes(16), 0)")


@pytest.fixture
def servers(tmp_path):
    """Python that names the addresses of this test's own servers."""
    with ExitStack() as stack:

        def serve(family, kind, address):
            server = stack.enter_context(socket.socket(family, kind))
            server.bind(address)
            if kind == socket.SOCK_STREAM:
                server.listen()
            return server.getsockname()

        allowed = serve(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
        yield {
            "allowed": allowed,
            "same_port": serve(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.2", allowed[1])),
            "tcp": serve(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            "udp": serve(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            "named": serve(socket.AF_UNIX, socket.SOCK_STREAM, str(tmp_path / "s")),
            "datagrams": serve(socket.AF_UNIX, socket.SOCK_DGRAM, str(tmp_path / "d")),
            "abstract": serve(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{tmp_path}"),
        }


INTERNET = [
    "s.socket().connect({tcp})",
    "s.socket().connect({same_port})",
    "t = s.socket(s.AF_INET, s.SOCK_DGRAM); t.connect({udp}); t.send(b'x'); t.send(b'fails if nobody took that')",
]
LOCAL = [
    "s.socket(s.AF_UNIX).connect({named!r})",
    "os.symlink({named!r}, 'link'); s.socket(s.AF_UNIX).connect('link')",
    "s.socket(s.AF_UNIX).connect({abstract!r})",
    "s.socketpair(s.AF_UNIX, s.SOCK_DGRAM)[0].sendto(b'x', {datagrams!r})",
]


@pytest.mark.parametrize("code", INTERNET + LOCAL)
async def test_there_is_no_network_besides_the_allowed_port(servers, code):
    assert await attempt(Policy(), code.format(**servers)) == "refused"
    await assert_guarded(code.format(**servers), Policy(ports=(servers["allowed"][1],)))


@pytest.mark.parametrize("code", [code for code in LOCAL if "abstract" not in code])
async def test_a_socket_in_a_readable_folder_is_out_of_reach(servers, tmp_path, code):
    await assert_guarded(code.format(**servers), Policy(readable=(tmp_path,)))


@pytest.mark.parametrize("then", ["t.connect({tcp})", "t.listen()", "t.sendto(b'x', s.MSG_FASTOPEN, {tcp})"])
async def test_the_socket_for_an_allowed_port_cannot_be_put_to_another_use(servers, then):
    start = "import contextlib; t = s.socket(); t.connect({allowed})\n"
    disconnect = f"    with contextlib.suppress(OSError): call({NUMBERS['connect']}, t.fileno(), bytes(16), 16)\n"
    code = f"{start}{disconnect}    {then}".format(**servers)
    await assert_guarded(code, Policy(ports=(servers["allowed"][1],)), optional_feature=True)


async def test_fast_open_does_not_get_past_the_check(servers):
    code = f"s.socket().sendto(b'x', s.MSG_FASTOPEN, {servers['tcp']})"
    await assert_guarded(code, Policy(ports=(servers["allowed"][1],)), optional_feature=True)


async def test_an_allowed_network_does_not_include_local_sockets(servers):
    assert await attempt(Policy(network=True), "; ".join(INTERNET).format(**servers)) == "done"
    for code in LOCAL:
        assert await attempt(Policy(network=True), code.format(**servers)) == "refused"


async def test_a_python_built_against_old_kernel_headers_runs_commands(monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    async with open_sandbox(Policy()) as sandbox:
        done = await sandbox.run(["sh", "-c", "sleep 9 & kill $!; echo done"], timeout=60)
    assert done.output == "done\n"


async def test_the_harnesss_memory_is_closed_before_a_command_starts(on_landlock):
    """The thread that starts a command is briefly in its reach, too briefly for a command to show it."""
    get_dumpable, set_dumpable, prctl = 3, 4, ctypes.CDLL(None).prctl
    async with open_sandbox(Policy()) as sandbox:
        prctl(set_dumpable, 1, 0, 0, 0)
        await sandbox.run(["true"], timeout=60)
    assert prctl(get_dumpable, 0, 0, 0, 0) == 0
