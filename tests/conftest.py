import base64
import gc
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import zlib
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from skilltrial.agent.sandbox import process_restored
from skilltrial.agent.scripted.exchange import Call, Raw
from skilltrial.agent.scripted.models import MODELS
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.cli.main import main
from skilltrial.harness.skills.targets import EXAMPLES

# For the parsers of what strangers send. FUZZ_EXAMPLES=20000 makes it a long search.
settings.register_profile(
    "fuzz",
    max_examples=int(os.getenv("FUZZ_EXAMPLES", "40")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, "", "text", "\ud800", "\0", [], [None], ["a"], [{}], {}, {"type": None}]


def pytest_configure():
    gc.set_threshold(50_000)  # as the command line does


def pytest_collection_finish():
    gc.freeze()  # the modules and tests stay to the end, so no collection need look at them


@pytest.fixture(scope="session", autouse=True)
def _one_sandbox_helper():
    """Runs in this process share the sandbox's helper processes, where each would otherwise start its own."""
    with process_restored():
        yield


@pytest.fixture(autouse=True)
def _nothing_of_the_users(monkeypatch):
    """No test may reach the user's provider, Prefect server or CI summary."""
    for name in list(os.environ):
        if (
            name.endswith(("_API_KEY", "_AUTH_TOKEN", "_BASE_URL"))
            or name.startswith("PREFECT_")
            or name == "GITHUB_STEP_SUMMARY"
        ):
            monkeypatch.delenv(name)


@dataclass
class Exit:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """Both streams, without the terminal's line breaks."""
        return " ".join((self.out + self.err).split())


@pytest.fixture
def project_folder(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def cli(project_folder, capsys):
    """The command line, in this process and in an empty project."""

    def call(line, *more):
        code = main([*line.split(), *map(str, more)])
        return Exit(code, *capsys.readouterr())

    return call


@pytest.fixture
def spawn(project_folder):
    """The command line as a process of its own, which ends with the test."""
    started = []

    def start(line, *more, **options):
        command = [sys.executable, "-P", "-m", "skilltrial.cli", *line.split(), *map(str, more)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def run_pytest(project_folder, capsys):
    """Runs pytest with our plugin alone, in this process, and gives what it printed."""

    def call(*arguments):
        plugins = ["--disable-plugin-autoload", "-pskilltrial", "-pno:faulthandler", "-pno:unraisableexception"]
        pytest.main([*plugins, "--assert=plain", "--capture=no", *arguments])
        return capsys.readouterr().out

    return call


@pytest.fixture
def apple(project_folder):
    """An editable copy of the checksum skill, at skills/apple."""
    return Path(shutil.copytree(EXAMPLES / "checksum" / "apple", project_folder / "skills" / "apple"))


@pytest.fixture
def scripted_server():
    """Starts scripted servers, which stop with the test."""
    with ExitStack() as stack:
        yield lambda *models, **options: stack.enter_context(ScriptedServer(*models, **options).in_thread())


@pytest.fixture(scope="session")
def page_data():
    """Unpacks an HTML report's data: for each kind of entry, the fields of every such entry."""

    def unpack(html):
        packed = re.search(r'<script id="data" type="text/plain">(.*?)</script>', html)[1]
        entries = defaultdict(list)
        for kind, *fields in map(json.loads, zlib.decompress(base64.b64decode(packed)).splitlines()):
            entries[kind].append(fields)
        return entries

    return unpack


@pytest.fixture
def eventually():
    """Waits for a condition and returns its value. The limit only ends a test that would hang."""

    def wait(condition, every=0.05):
        deadline = time.monotonic() + 240
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(every)
        return value

    return wait


@pytest.fixture
def git(project_folder):
    def call(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout

    call("init", "--initial-branch=main")
    return call


@pytest.fixture
def commit(git):
    def commit_everything():
        git("add", "--all")
        git("commit", "--message=work")

    return commit_everything


@pytest.fixture
def gate(cli, apple, commit):
    """Gates the work tree against a first commit that holds the checksum skill. A wide --drop keeps it short."""
    commit()
    return lambda more="": cli(f"gate --base main --direct --json --seed 1 --drop 0.5 --model scripted/careful {more}")


@pytest.fixture
def edit():
    def replace(path, old, new):
        text = Path(path).read_text()
        assert old in text
        Path(path).write_text(text.replace(old, new))

    return replace


@pytest.fixture
def served(scripted_server):
    """Serves a scripted model under a name that does not say so, as a language model's would not. Gives the options."""

    def serve(model=MODELS["careful"], name="stand-in"):
        def reply(request):
            move = model(request)
            if isinstance(move, Raw):
                return move
            message = {"role": "assistant", "content": move}
            if isinstance(move, Call):
                function = {"name": move.name, "arguments": json.dumps(move.arguments)}
                message |= {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}
            usage = {"prompt_tokens": len(json.dumps(request.body)) // 4, "completion_tokens": 10}
            return Raw(200, {"model": name, "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})

        return f"--model compat/{name} --base-url {scripted_server({name: reply}).url}"

    return serve


@pytest.fixture
def webhook(project_folder, monkeypatch):
    """A loopback server that the project sends its alerts to."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if server.status == 200:
                server.alerts.append(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.alerts, server.status = [], 200
        monkeypatch.setenv("ALERT_URL", f"http://127.0.0.1:{server.server_port}/secret-path")
        Path("skilltrial.yaml").write_text("models: scripted/careful\nalerts: {webhook_variable: ALERT_URL}\n")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def scriptless(apple):
    """Has the skill just say its answer, `ripe`. A trial that runs no command costs a fraction of one that does."""
    (apple / "SKILL.md").write_text("---\nname: apple\ndescription: Tests fruit.\n---\nReply with `ripe`.\n")
    (apple / "evals/trials.yaml").write_text(
        "cases:\n  - name: first\n    prompt: /apple\n    expect: [equals: ripe]\n"
    )
    shutil.rmtree(apple / "scripts")


@pytest.fixture
def night(cli, apple, webhook):
    return lambda more="", trials=1: cli(f"nightly --direct --json --trials {trials} {more}")


@pytest.fixture
def orchard(apple):
    for name in ("fig", "pear"):
        suite = Path(shutil.copytree(apple, apple.parent / name), "evals/trials.yaml")
        suite.write_text(suite.read_text().replace("/apple", f"/{name}"))


@pytest.fixture
def shell_model():
    """A model that runs these commands, and then answers."""

    def build(*commands, answer="done"):
        def model(request):
            turn = len(request.results)
            return Call("Bash", {"command": commands[turn]}) if turn < len(commands) else answer

        return model

    return build


@pytest.fixture
def configure(project_folder, scripted_server):
    """Writes skilltrial.yaml for these models and the careful one, with the skill's needs."""

    def write(models=None, **needs):
        server = scripted_server(models)
        reached = {"base_url": server.url, "retry_deadline": 0}
        names = [*(models or {}), "careful"]
        project = {"models": {f"compat/{name}": reached for name in names}, "skills": {"apple": needs}}
        (project_folder / "skilltrial.yaml").write_text(json.dumps(project))

    return write


@pytest.fixture
def outcomes(cli):
    """Runs one trial a model, and gives each model's `pass`, `error` or cause of failure."""

    def run(*options):
        cells = cli("run skills --direct --json --trials 1", *options).json["cells"]
        return {
            cell["model"].partition("/")[2]: "pass"
            if cell["passed"]
            else "error"
            if cell["errors"]
            else min(cell["causes"])
            for cell in cells
        }

    return run


@pytest.fixture(scope="session")
def damage():
    """Changes or drops one part of a real document, which gets further than random JSON."""

    def damaged(value, random):
        if not (value and isinstance(value, dict | list)) or random.random() < 0.1:
            return random.choice(ODD_VALUES)
        copy = value.copy()
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[key] = damaged(value[key], random)
        if random.random() < 0.1:
            del copy[key]
        return copy

    return damaged
