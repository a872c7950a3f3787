"""What works in a fresh container works in a trial, and the private machine has no way out of its own."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from skilltrial.agent.sandbox import Policy, find_program, open_sandbox
from skilltrial.agent.sandbox.linux.namespaces.helper_process import take_idle_init
from skilltrial.agent.sandbox.policy import MEGABYTE
from skilltrial.errors import MeasurementError

pytestmark = pytest.mark.usefixtures("in_namespaces")


def python(code):
    return f"python3 -S - <<'END'\n{code}\nEND"


EVERYDAY = {
    "tmp": "echo ok > /tmp/a; mv /tmp/a /var/tmp/b; mv /var/tmp/b /dev/shm/c; cat /dev/shm/c",
    "mktemp": "[[ $(mktemp -d) = /tmp/* && -f $(mktemp /tmp/a.XXXXXX) ]] && echo ok",
    "ps": "sleep 60 & [[ $(ps -o ppid= -p $!) -eq $$ ]] && echo ok",
    "pgrep": "sleep 60 & until pgrep -x sleep > /dev/null; do :; done; pkill sleep; wait; pgrep python || echo ok",
    "top": "top -bn1 | grep -q bash && echo ok",
    "free": "free -m | grep -q Mem && nproc > /dev/null && echo ok",
    "df": "df . /tmp > /dev/null && du -s . > /dev/null && echo ok",
    "grep": "grep -q VmRSS /proc/self/status && grep -q . /proc/cpuinfo /proc/mounts && echo ok",
    "whoami": "[[ $USER = $(whoami) && $LOGNAME = $(id -un) && $(eval echo ~$USER) = $HOME ]] && echo ok",
    "tput": "tput bold > /dev/null && tput sgr0 > /dev/null && echo ok",
    "getent": 'getent hosts localhost "$(uname -n)" > /dev/null && echo ok',
    "script": "script -qec tty /dev/null | grep -q /dev/pts/ && echo ok",
    "flock": "flock /tmp/lock echo ok",
    "mkfifo": "mkfifo /tmp/pipe; echo ok > /tmp/pipe & cat /tmp/pipe",
    "nohup": "nohup nice setsid -w echo ok",
    "timeout": "timeout 0.01 sleep 60 || echo ok",
    "kill": "set -m; sleep 60 & kill %1; wait 2> /dev/null; echo ok",
    "tar": "echo ok > a; tar czf a.tgz --owner=1234 --group=1234 a; rm a; tar xzf a.tgz; cat a",
    "cp": "echo ok > a; chmod 2755 a; chown $USER a; cp -a a /tmp/b; touch -d 2001-02-03 /tmp/b; cat /tmp/b",
    "ln": "echo ok > /tmp/a; ln -s /tmp/a b; ln /tmp/a /tmp/c; cat b",
    "ln across mounts": "echo ok > /tmp/a; ln /tmp/a b; ln -s $PWD/b /var/tmp/c; ln -L /var/tmp/c ~/d; cat ~/d",
    "mv across mounts": """echo ok > /tmp/a; : > b; mv /tmp/a no/ 2> /dev/null || mv -n /tmp/a b 2> /dev/null || :
        mkdir -p /tmp/d/e; n=$(stat -c %i /tmp/d); mv /tmp/d/ .; [[ $(stat -c %i d) = $n && ! -s b ]] && cat /tmp/a""",
    "python3 replace": python(
        "import os, tempfile; os.replace(tempfile.mkstemp()[1], 'a'); os.rename('a', '/var/tmp/b')\n"
        "os.rename('b', 'c', src_dir_fd=os.open('/var/tmp', 0)); os.link('c', '/tmp/d'); print('ok')"
    ),
    "dd": "dd if=/dev/urandom of=/dev/null count=1 2> /dev/null; echo ok > /dev/stdout",
    "diff": "diff <(echo a) <(echo a) && cat /dev/stdin <<< ok",
    "xargs": "seq 4 | xargs -P4 -n1 true && echo ok",
    "awk": "awk 'BEGIN { print \"ok\" }'",
    "perl": "perl -MFile::Temp=tempfile -e 'tempfile(); print qq(ok\\n)'",
    "date": "[[ $(TZ=UTC date -d @0 +%Y) = 1970 ]] && . /etc/os-release && echo ok",
    "git": "git init -q a; git -C a commit -q --allow-empty -m ok; git clone -q a b; git -C b log --format=%s",
    "make": "printf 'a:\\n\\t@echo ok\\n' > Makefile; make -j2",
    "ipcmk": "ipcmk -M 4096 > /dev/null && echo ok",
    "gcc": """echo 'int main() { return puts(tmpfile() ? "ok" : "") < 0; }' | gcc -include stdio.h -xc - && ./a.out""",
    "javac": """echo 'class A { public static void main(String[] a) throws Exception {
        java.io.File.createTempFile("abc", null); System.out.println("ok"); } }' > A.java; java A.java""",
    "node": """node -e 'process.memoryUsage(); os.userInfo(); os.networkInterfaces();
        const s = http.createServer((_, reply) => reply.end("ok\\n")).listen(3000, () =>
            http.get("http://localhost:3000", r => r.on("end", () => process.exit()).pipe(process.stdout)))'""",
    "curl": """echo ok > a; python3 -m http.server 80 &> /dev/null &
        until curl -fs http://localhost/a; do kill -0 $!; sleep 0.02; done""",
    "python3 terminal": python("import pty, os; print('ok' * os.isatty(pty.openpty()[1]))"),
    "python3 user": python(
        "import getpass, os, pwd; print('ok' * (getpass.getuser() == pwd.getpwuid(os.getuid())[0]))"
    ),
    "python3 sqlite": python(
        "import sqlite3; sqlite3.connect('/tmp/a').execute('pragma journal_mode=wal'); print('ok')"
    ),
    "python3 udp": python(
        "from socket import *; a = socket(type=SOCK_DGRAM); a.bind(('localhost', 5353))\n"
        "socket(type=SOCK_DGRAM).sendto(b'ok', a.getsockname()); print(a.recv(2).decode())"
    ),
    "python3 abstract socket": python(
        "from socket import *; a = socket(AF_UNIX); a.bind('\\0a'); a.listen()\n"
        "socket(AF_UNIX).connect('\\0a'); print('ok')"
    ),
    "python3 full queue": python(
        "from socket import *; import threading; a = socket(AF_UNIX); a.bind('a'); a.listen(0)\n"
        "(b := socket(AF_UNIX)).connect('a'); threading.Timer(0.05, a.accept).start()\n"
        "socket(AF_UNIX).connect('../project/a'); print('ok')"
    ),
}


@pytest.mark.parametrize("name", EVERYDAY)
async def test_an_everyday_command_works(sandbox, bash, name):
    if not find_program(program := name.split()[0], Policy()) and program != "tmp":
        pytest.skip(f"{program} is not installed")
    done = await bash(sandbox, f"set -eu\n{EVERYDAY[name]}")
    assert (done.output, done.exit_code) == ("ok\n", 0), done.errors


async def test_only_the_workspaces_own_files_move_between_mounts(bash):
    with tempfile.TemporaryDirectory(dir="/tmp") as tools:
        for name in ("tool", "secret"):
            Path(tools, name).mkdir()
            Path(tools, name, "a").write_text("kept")
        code = f"""import os
os.symlink('{tools}/secret/a', '/tmp/link'); open('own', 'w')
for old, new in [('{tools}/tool/a', 'b'), ('{tools}/tool', 'b'), ('own', '{tools}/tool/b'), ('{tools}/secret/a', 'b')]:
    for move in (os.rename, os.link):
        try: print(move(old, new), old)
        except OSError: pass
os.system('ln -L /tmp/link b; ln /tmp/link/ b; ls; cat {tools}/tool/a')"""
        async with open_sandbox(Policy(readable=(Path(tools, "tool"),))) as sandbox:
            assert (await bash(sandbox, python(code))).output == "own\nkept"
        assert [os.stat(file).st_nlink for file in Path(tools).glob("*/*")] == [1, 1]


async def test_every_trial_has_the_same_paths_and_its_own_files(bash):
    async with open_sandbox(Policy()) as one, open_sandbox(Policy()) as other:
        await bash(one, "touch a ~/a /tmp/a /var/tmp/a /dev/shm/a")
        first, second = [await bash(sandbox, "pwd; env | sort; which python3") for sandbox in (one, other)]
        assert first == second
        assert first.output.startswith("/trial/project\n")
        assert (await bash(other, "find . ~ /tmp /var/tmp /dev/shm -type f")).output == ""


async def test_nothing_is_left_for_the_next_trial_of_the_same_init(bash):
    look = "echo $$; stat -c '%a %Y' / /etc /dev; ipcs -m; echo /proc/[0-9]*; cat /proc/net/{dev,tcp}; nice"
    spoil = """chmod 700 / /etc; touch /dev; ipcmk -M 1; renice -n 5 -p 1; setsid -f sleep 60
        python3 -Sc 'import socket as s; a = s.create_server(("", 80)); s.create_connection(("127.0.0.1", 80))'"""
    seen = []
    for command in ("true", look, spoil, look):
        async with open_sandbox(Policy()) as sandbox:
            seen.append((await bash(sandbox, f"{command}; readlink /proc/self/ns/pid")).output)
    assert seen[1] == seen[3]


async def test_a_folder_that_is_made_or_replaced_between_trials_is_mounted_anew(bash):
    lasting = Path.home() / ".cache"  # what lies in /tmp is mounted for each trial anyway
    lasting.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=lasting) as top:
        tools, hidden = Path(top, "tools"), Path(top, "tools/hidden")
        for text in ("old", "new"):
            shutil.rmtree(tools, ignore_errors=True)
            tools.mkdir()
            (tools / "file").write_text(text)
            for _ in ("before", "after it is made"):
                async with open_sandbox(Policy(readable=(tools,), hidden=(hidden,))) as sandbox:
                    assert (await bash(sandbox, f"cat {tools}/file {hidden}/*")).output == text
                hidden.mkdir(exist_ok=True)
                (hidden / "secret").write_text("classified")


async def test_an_init_that_died_while_idle_costs_no_trial(bash):
    async with open_sandbox(Policy()) as sandbox:
        await bash(sandbox, "true")
    init = take_idle_init()
    init.kill()
    init.release()
    async with open_sandbox(Policy()) as sandbox:
        assert (await bash(sandbox, "echo alive")).output == "alive\n"


async def test_the_harness_finds_files_where_commands_do(sandbox, bash):
    sandbox.write("/tmp/a/written", "one")
    done = await bash(sandbox, "ln -s /tmp/a link; ln -s $PWD/link ~/far; cat ~/far/written; printf two > /var/tmp/b")
    assert done.output == "one"
    assert sandbox.read(sandbox.home / "far/written", 9) == b"one"
    assert sandbox.read("link/../../var/tmp/b", 9) == b"two"
    assert sandbox.files("link") == ["written"]


async def test_more_becomes_readable_while_a_server_runs(sandbox, bash, secret):
    pid = (await bash(sandbox, "sleep 60 & echo $!")).output
    assert (await bash(sandbox, f"cat {secret}")).exit_code
    sandbox.policy = replace(sandbox.policy, readable=(secret.parent,))
    assert (await bash(sandbox, f"cat {secret}; echo changed > {secret}; kill -0 {pid}")).exit_code == 0
    assert sandbox.read(secret, 99) == b"classified"
    assert (await bash(sandbox, f"cat {secret}")).output == "classified"


SERVE = """
import _socket as s, sys
server = s.socket(); server.bind(("", int(sys.argv[1]))); server.listen()
print(flush=True)
client = s.socket(fileno=server._accept()[0]); client.send(sys.argv[2].encode())
"""


@pytest.mark.parametrize("network", [False, True])
async def test_twenty_trials_serve_on_one_port(bash, network):
    all_listening = asyncio.Barrier(20)

    async def trial(number):
        async with open_sandbox(Policy(network=network)) as sandbox:
            sandbox.write("serve.py", SERVE)
            await bash(sandbox, f"read < <(python3 -S serve.py {port} {number})")
            await all_listening.wait()
            return (await bash(sandbox, f"cat < /dev/tcp/127.0.0.1/{port}", timeout=30)).output

    with socket.create_server(("127.0.0.1", 0)) as the_machines_own:
        port = the_machines_own.getsockname()[1]
        assert await asyncio.gather(*map(trial, range(20))) == list(map(str, range(20)))


async def test_a_process_manager_works_with_the_network(bash):
    async with open_sandbox(Policy(network=True)) as sandbox:
        done = await sandbox.run(
            ["python3", "-c", "import multiprocessing as m; print(m.Manager().dict(a=1))"], timeout=60
        )
    assert done.output == "{'a': 1}\n", done.errors


@pytest.mark.hosts
async def test_eight_browsers_each_read_their_own_server(bash):
    if not find_program("chromium", Policy()):
        pytest.skip("chromium is not installed")
    script = """python3 -m http.server 5173 &> /dev/null &
        until (: < /dev/tcp/127.0.0.1/5173) 2> /dev/null; do sleep 0.1; done
        chromium --headless --no-sandbox --dump-dom http://localhost:5173"""

    async def trial(number):
        async with open_sandbox(Policy()) as sandbox:
            sandbox.write("index.html", f"<script>document.write('sum ' + (100 + {number}))</script>")
            done = await bash(sandbox, script, timeout=300)
            assert f"sum {100 + number}" in done.output, done.errors

    await asyncio.gather(*map(trial, range(8)))


@pytest.mark.parametrize("folder", ["/tmp", "/var/tmp", "/dev/shm"])
async def test_scratch_folders_count_towards_the_limit_on_disk(bash, folder):
    async with open_sandbox(Policy(max_disk=4 * MEGABYTE)) as sandbox:
        done = await bash(sandbox, f"for n in $(seq 60); do head -c 1000000 /dev/zero > {folder}/$n; done; sleep 60")
    assert done.exceeded == "disk"


@pytest.mark.parametrize(
    "command",
    [
        "cat /proc/1/environ",
        "ls /proc/1/fd/",
        "prlimit --pid 1 --nofile=3",
        "touch /new",
        "touch /etc/new",
        "touch /dev/new",
        ": >> /etc/passwd",
        ": >> /skilltrial/gitconfig",
        "chmod 666 /dev/null",
        ": >> /proc/sys/kernel/domainname",
        "grep . /proc/keys /proc/cmdline",
        "mount -t tmpfs none /tmp",
    ],
)
async def test_the_machine_itself_is_out_of_reach(sandbox, bash, command):
    assert (await bash(sandbox, command)).exit_code in (1, 2, 32)


async def test_a_command_cannot_start_as_inits_own_program(sandbox):
    """Its /proc/self/exe would then name a file outside, on a mount that is not read-only."""
    sandbox.write("script", "#!/proc/self/exe\n", executable=True)
    assert (await sandbox.run(["./script"], timeout=60)).exit_code == 126


async def test_no_signal_reaches_init(sandbox, bash):
    await bash(sandbox, "for signal in INT TERM STOP KILL USR1 SEGV; do kill -$signal 1; done")
    assert (await bash(sandbox, "echo alive")).output == "alive\n"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can make another user's folder")
async def test_root_can_work_in_another_users_project(tmp_path, bash):
    os.chown(tmp_path, 1234, 1234)
    async with open_sandbox(Policy(), project=tmp_path) as sandbox:
        assert (await bash(sandbox, "touch made; pwd")).output == f"{tmp_path}\n"
    assert (tmp_path / "made").exists()


async def test_losing_init_is_the_machines_fault(sandbox, bash, sleeper):
    running = asyncio.create_task(bash(sandbox, f"exec {sleeper.command}"))
    (pid,) = await sleeper.started()
    os.kill(int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1]), 9)
    for attempt in (running, bash(sandbox, "true")):
        with pytest.raises(MeasurementError, match="could not run the sandbox"):
            await attempt


@pytest.mark.skipif(not shutil.which("setpriv"), reason="needs util-linux")
def test_landlock_takes_over_where_namespaces_are_denied(secret):
    code = f"""
import asyncio
from skilltrial.agent.sandbox import Policy, open_sandbox, sandbox_kind
async def main():
    async with open_sandbox(Policy()) as sandbox:
        done = await sandbox.run(["sh", "-c", "echo ran; cat {secret}"], timeout=60)
        print(sandbox_kind(Policy()), done.output, done.exit_code)
asyncio.run(main())
"""
    denying = Path(__file__).parents[2] / "without_namespaces.sh"
    assert subprocess.check_output([denying, sys.executable, "-c", code]).split() == [b"landlock", b"ran", b"1"]
