import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parents[1]


def test_a_wheel_carries_the_examples_and_the_report(project_folder, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("agent", "cli", "fixtures", "flows", "harness", "reports", "skilltrial"):
        shutil.copytree(ROOT / folder, source / folder)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    install = ["pip", "install", "--python", sys.executable, "--offline", "--no-cache", "--no-deps"]
    subprocess.run([find_uv_bin(), *install, "--no-build-isolation", "--target", site, source], check=True)

    # The user's own folder of the same name must not be mistaken for ours.
    Path("flows").mkdir()
    Path("flows/__init__.py").write_text("raise SystemExit(9)")
    program = "import sys, skilltrial.cli.main as cli; print(cli.__file__, file=sys.stderr); sys.exit(cli.main())"
    result = subprocess.run(
        [sys.executable, "-c", program, "run", "checksum", "--direct", "--json", "--trials", "2"],
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert result.stderr.startswith(str(site))
    assert (result.returncode, json.loads(result.stdout)["cells"][0]["passed"]) == (0, 2)
    assert (site / "skilltrial/py.typed").exists()
    assert list(Path("runs").glob("*.html"))
