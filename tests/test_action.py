import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
STEPS = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]


def test_no_expression_is_spliced_into_a_shell_line():
    jobs = [
        job for path in ROOT.glob("docs/workflows/*.yml") for job in yaml.safe_load(path.read_text())["jobs"].values()
    ]
    scripts = [step["run"] for step in STEPS + [step for job in jobs for step in job["steps"]] if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


@pytest.fixture
def gate_step(gate, tmp_path):
    (tmp_path / "skilltrial").symlink_to(sys.prefix)

    def run(**inputs):
        usual = {
            "ARGUMENTS": "--direct\n--model=scripted/careful",
            "ACCEPT_SUITE": "false",
            "RUNNER_TEMP": str(tmp_path),
        }
        command = ["bash", "-eo", "pipefail", "-c", STEPS[-1]["run"]]
        return subprocess.run(command, env=os.environ | usual | inputs, capture_output=True).returncode

    return run


def test_the_gate_step_keeps_inputs_as_text_and_reports_a_regression(gate_step, edit, tmp_path):
    edit("skills/apple/scripts/checksum.sh", "sha256sum", "md5sum")
    Path("skills").rename("my $(touch spliced) skills")
    assert gate_step(BASE="main", ARGUMENTS="my $(touch spliced) skills\n\n--direct\n--model=scripted/careful\n") == 1
    assert "<failure" in (tmp_path / "skilltrial-runs/junit.xml").read_text()
    assert not Path("spliced").exists()


@pytest.mark.parametrize("checked_out", ["the merge", "the branch"])
def test_a_pull_request_is_not_blamed_for_what_main_did_meanwhile(gate_step, git, commit, edit, checked_out):
    stale = git("rev-parse", "HEAD").strip()
    git("switch", "--create", "change")
    Path("README.md").write_text("Harmless.")
    commit()
    head = git("rev-parse", "HEAD").strip()
    git("switch", "main")
    edit("skills/apple/evals/trials.yaml", "name: checksum", "name: digest")
    commit()
    git("update-ref", "refs/remotes/origin/main", "main")
    git("switch", "--detach", "main" if checked_out == "the merge" else "change")
    git("merge", "--no-edit", "change" if checked_out == "the merge" else "HEAD")
    assert gate_step(BASE="", PULL_REQUEST_HEAD=head, GITHUB_BASE_REF="main") == 0
    if checked_out == "the merge":
        assert gate_step(BASE=stale) == 4


@pytest.mark.parametrize(
    ("restricted", "has_sudo", "said"),
    [
        ("1", True, "sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"),
        ("1", False, "::warning::"),
        ("0", True, ""),
        (None, True, ""),
    ],
)
def test_namespaces_are_switched_on_only_where_they_are_restricted(tmp_path, restricted, has_sudo, said):
    nightly = yaml.safe_load((ROOT / "docs/workflows/nightly.yml").read_text())["jobs"]["nightly"]["steps"]
    ours, theirs = (step["run"] for step in STEPS + nightly if step.get("name") == "Allow user namespaces")
    assert ours == theirs
    stubs = {
        "sysctl": f"echo {restricted}" if restricted else "exit 255",
        "sudo": 'echo sudo "$@"' if has_sudo else "exit 1",
    }
    for name, script in stubs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    output = subprocess.check_output(
        ["/bin/bash", "-eo", "pipefail", "-c", ours], env={"PATH": str(tmp_path)}, text=True
    )
    assert output.startswith(said) and bool(output) == bool(said)
