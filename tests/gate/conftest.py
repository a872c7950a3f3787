import subprocess
from pathlib import Path

import pytest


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
