"""What can be checked of the macOS sandbox on any system."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from skilltrial.agent.sandbox import Policy
from skilltrial.agent.sandbox.macos import sandbox_exec
from skilltrial.agent.sandbox.policy import PathRules
from skilltrial.agent.sandbox.programs import install_mktemp


def test_unix_sockets_are_allowed_only_in_the_workspace():
    profile = sandbox_exec(SimpleNamespace(paths=PathRules(("/work",), ("/usr",), ()), policy=Policy()))[-1]
    assert profile.count("(") == profile.count(")")
    rules = [line for line in profile.splitlines() if "network-" in line]
    assert rules and all('unix-socket (subpath "/work")' in rule for rule in rules)


@pytest.mark.parametrize(
    ("arguments", "start", "is_folder"),
    [
        ([], "tmp/tmp.", False),
        (["-d"], "tmp/tmp.", True),
        (["-dt", "my name"], "tmp/my name.", True),
        (["-d", "here.XXXXXX"], "here.", True),
    ],
)
def test_mktemp_uses_tmpdir_unless_it_has_a_template(tmp_path, arguments, start, is_folder):
    install_mktemp(tmp_path)
    (tmp_path / "tmp").mkdir()
    env = {"TMPDIR": str(tmp_path / "tmp")}
    said = subprocess.check_output([tmp_path / "mktemp", *arguments], cwd=tmp_path, env=env, text=True)
    made = Path(tmp_path, said.strip())
    assert str(made).startswith(f"{tmp_path}/{start}") and made.exists() and made.is_dir() == is_folder
