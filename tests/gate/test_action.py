import os
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
STEPS = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]


def test_no_expression_is_spliced_into_a_shell_line():
    jobs = [
        job for path in ROOT.glob("docs/workflows/*.yml") for job in yaml.safe_load(path.read_text())["jobs"].values()
    ]
    scripts = [step["run"] for step in STEPS + [step for job in jobs for step in job["steps"]] if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


def test_the_gate_step_keeps_inputs_as_text_and_reports_a_regression(gate, edit, tmp_path):
    edit("skills/apple/scripts/checksum.sh", "sha256sum", "md5sum")
    Path("skills").rename("my $(touch spliced) skills")
    (tmp_path / "skilltrial").symlink_to(sys.prefix)
    inputs = {"BASE": "main", "ARGUMENTS": "my $(touch spliced) skills\n\n--direct\n--model=scripted/careful\n"}
    environment = os.environ | inputs | {"ACCEPT_SUITE": "false", "RUNNER_TEMP": str(tmp_path)}
    step = subprocess.run(["bash", "-eo", "pipefail", "-c", STEPS[-1]["run"]], env=environment, capture_output=True)
    assert step.returncode == 1
    assert "<failure" in (tmp_path / "skilltrial-runs/junit.xml").read_text()
    assert not Path("spliced").exists()
