"""The example extension, installed as a user would install it, and the names that it imports."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from skilltrial import extensions
from uv import find_uv_bin

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLE = DOCS / "example-extension"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a process that has the example installed."""
    folder = tmp_path_factory.mktemp("example")
    source, site = shutil.copytree(EXAMPLE, folder / "source"), folder / "site-packages"
    install = ["pip", "install", "--python", sys.executable, "--offline", "--no-cache", "--no-deps"]
    subprocess.run([find_uv_bin(), *install, "--no-build-isolation", "--target", site, source], check=True)
    return {"PYTHONPATH": str(site)}


def test_the_example_adds_all_five_and_its_run_outlives_it(installed, spawn, cli, scripted_server, page_data):
    server = scripted_server(record=True)
    environment = os.environ | installed | {"LMSTUDIO_BASE_URL": server.url}
    line = "run --direct --json --trials 2 --host terse --model lmstudio/careful --model lmstudio/chatty"
    out, errors = spawn(line, EXAMPLE / "last-order", env=environment).communicate()

    assert out, errors
    cells = {cell["model"]: (cell["host"], cell["passed"], cell["failed"]) for cell in json.loads(out)["cells"]}
    assert cells == {"lmstudio/careful": ("terse", 2, 0), "lmstudio/chatty": ("terse", 0, 2)}
    assert "as few words" in json.dumps(server.requests[-1].body)

    # This process does not have the example.
    assert cli("lint", EXAMPLE / "last-order").code == 1
    for name in ("table", "json", "csv", "markdown", "junit"):
        assert "lmstudio/chatty" in (report := cli("report --format", name)).out, report.err
    assert "lmstudio/chatty" in str(page_data(cli("report --format html").out))
    assert "max_words: 1" in cli("show 1").text


def test_the_schema_leaves_it_out(installed):
    command = [sys.executable, DOCS / "write_schema.py"]
    written = subprocess.check_output(command, env=os.environ | installed, text=True)
    assert written == (DOCS / "trials.schema.json").read_text()


def test_every_public_name_exists_and_is_documented():
    page = (DOCS / "extensions.md").read_text()
    assert [name for name in dir(extensions) if not getattr(extensions, name) or f"`{name}`" not in page] == []
