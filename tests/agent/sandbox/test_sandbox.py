import asyncio
import os
import shutil
import sys
from dataclasses import replace

import pytest
from skilltrial.agent.sandbox import Completed, Policy, open_sandbox, require_confinement
from skilltrial.errors import InputError


@pytest.fixture(params=[True, False], ids=["confined", "unconfined"])
async def either(request):
    async with open_sandbox(Policy(confined=request.param)) as opened:
        yield opened


async def test_streams_and_exit_code(either, bash):
    command = "cat; echo out; echo err >&2; exit 3"
    assert await bash(either, command) == Completed("out\n", "err\n", 3)
    assert await bash(either, command, merge_errors=True) == Completed("out\nerr\n", "", 3)
    assert (await bash(either, "kill $$")).exit_code == 143


async def test_folders_variables_and_stubs(either, bash):
    either.write(either.bin / "ls", "#!/bin/sh\necho stub", executable=True)
    either.env["A"] = "1"
    done = await bash(either, "ls; echo $PWD $HOME $TMPDIR $A $B", env={"B": "2"}, cwd=either.tmp)
    assert done.output.split() == ["stub", str(either.tmp), str(either.home), str(either.tmp), "1", "2"]


@pytest.mark.parametrize(
    ("argv", "code"),
    [
        (["absent"], 127),
        (["./plain"], 126),
        (["echo", "\0"], 126),
        (["echo", "\ud800"], 126),
        (["echo", "x" * 2**21], 126),
    ],
    ids=["absent", "not-executable", "null", "surrogate", "too-long"],
)
async def test_a_command_that_cannot_start_fails_as_in_a_shell(either, argv, code):
    either.write("plain", "text")
    done = await either.run(argv, timeout=60)
    assert (done.exit_code, bool(done.errors)) == (code, True)


async def test_long_output_keeps_its_start_and_end(sandbox, bash):
    done = await bash(sandbox, "seq 100000", max_output=20)
    assert done.truncated
    assert done.output == "1\n2\n3\n4\n5\n\n[... 588,875 bytes left out ...]\n99\n100000\n"


async def test_a_watcher_gets_whole_lines_and_can_stop_the_command(either, bash):
    lines = []
    command = "printf '%0200000d\\n' 0; echo stop; sleep 60"
    done = await bash(either, command, max_output=10, on_line=lambda line: lines.append(line) or line == "stop")
    assert lines == ["0" * 200_000, "stop"]
    assert (done.exit_code, done.timed_out) == (137, False)


async def test_a_watchers_error_reaches_the_caller(sandbox, bash):
    with pytest.raises(ValueError, match="words"):
        await bash(sandbox, "echo words; sleep 60", on_line=int)


async def test_everyday_work_succeeds(sandbox, bash):
    script = """
        set -e
        echo 'echo ran' > a; chmod +x a; touch -d 2001-02-03 a; cp -p a b; ln -s b c; touch -h c
        tar cf all.tar b c; mkdir out; tar xf all.tar -C out; mv out/b moved; ./moved; date -r moved +%F
        sleep 60 & kill $!
        timeout 0.01 sleep 60 || echo $?
        cat <(echo substituted) > /dev/stdout; mktemp > /dev/null
    """
    assert await bash(sandbox, script) == Completed("ran\n2001-02-03\n124\nsubstituted\n", "", 0)


@pytest.mark.parametrize(
    ("program", "command"),
    [
        (
            "git",
            "git init -q; touch a; git add a; git commit -qm ok; git log --format=%s",
        ),
        ("node", """node -e 'console.log(require("child_process").execSync("printf ok").toString())'"""),
    ],
)
async def test_system_programs_work(sandbox, bash, program, command):
    if not shutil.which(program, path="/usr/bin:/usr/local/bin"):
        pytest.skip(f"{program} is not installed")
    assert (await bash(sandbox, command)).output == "ok\n"


async def test_python_is_ours_without_our_packages(either):
    done = await either.run(["python3", "-c", "import sys, sqlite3; print(sys.version); import pydantic"], timeout=60)
    assert done.output.strip() == sys.version
    assert "No module named 'pydantic'" in done.errors


@pytest.mark.parametrize("name", ["mine", "/tmp/name-that-libreoffice-insists-on"])
async def test_a_sandbox_can_talk_to_itself_over_a_socket(sandbox, name):
    code = f"""
from socket import *
server, client = socket(AF_UNIX), socket(AF_UNIX)
server.bind({name!r}); server.listen(); client.connect({name!r}); client.send(b"hi")
print(server.accept()[0].recv(2))
"""
    assert (await sandbox.run(["python3", "-c", code], timeout=60)).output == "b'hi'\n"


@pytest.mark.parametrize("timeout", [None, 30], ids=["blocking", "non-blocking"])
async def test_a_port_that_is_allowed_later_carries_a_conversation(sandbox, timeout):
    async def shout(reader, writer):
        writer.write((await reader.readline()).upper())
        writer.close()

    async with await asyncio.start_server(shout, "127.0.0.1") as server:
        address = server.sockets[0].getsockname()
        code = f"import socket; s = socket.create_connection({address}, {timeout}); s.send(b'hi\\n'); print(s.recv(2))"
        refused = await sandbox.run(["python3", "-c", code], timeout=60)
        assert refused.errors.strip().endswith(("Connection refused", "Network is unreachable"))
        sandbox.policy = replace(sandbox.policy, ports=(address[1],))
        assert (await sandbox.run(["python3", "-c", code], timeout=60)).output == "b'HI'\n"


async def test_many_at_once_each_run_what_they_just_wrote():
    async def trial(number):
        async with open_sandbox(Policy()) as sandbox:
            for _ in range(8):
                sandbox.write("mine", f"#!/bin/sh\necho {number} *", executable=True)
                assert await sandbox.run(["./mine"], timeout=60) == Completed(f"{number} mine\n", "", 0)

    await asyncio.gather(*map(trial, range(30)))


def test_without_confinement_the_refusal_names_the_way_out(monkeypatch):
    monkeypatch.setattr("skilltrial.agent.sandbox.sandbox._unsupported_reason", lambda: "Linux 5.19 or later is needed")
    require_confinement(Policy(confined=False))
    with pytest.raises(InputError, match=r"5\.19.*--no-sandbox"):
        require_confinement(Policy())


async def test_long_commands_do_not_keep_others_from_starting():
    count = 2 * os.cpu_count() + 2
    async with open_sandbox(Policy()) as sandbox:
        # Each ends only when all have started.
        script = f"touch $0; until [ $(ls | wc -l) = {count} ]; do sleep 0.02; done"
        done = await asyncio.gather(*(sandbox.run(["sh", "-c", script, str(n)], timeout=60) for n in range(count)))
    assert [result.exit_code for result in done] == [0] * count
