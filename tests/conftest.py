import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.cli.main import main
from skilltrial.harness.skills.targets import EXAMPLES


@pytest.fixture(autouse=True)
def _nothing_of_the_users(monkeypatch):
    """No test may reach the user's provider, Prefect server or CI summary."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith("PREFECT_") or name == "GITHUB_STEP_SUMMARY":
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
def apple(project_folder):
    """An editable copy of the checksum skill, at skills/apple."""
    return Path(shutil.copytree(EXAMPLES / "checksum" / "apple", project_folder / "skills" / "apple"))


@pytest.fixture
def scripted_server():
    """Starts scripted servers, which stop with the test."""
    with ExitStack() as stack:
        yield lambda *models, **options: stack.enter_context(ScriptedServer(*models, **options).in_thread())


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
