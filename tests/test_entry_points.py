import os
import pickle
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from skilltrial import entry_points
from skilltrial.agent.hosts.registry import host_named
from skilltrial.agent.providers.registry import provider_named
from skilltrial.fixtures.kinds import load_kind
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.record import PlannedTrial

RUN = "run skills --direct --json --trials 1"
IMPORTS = """
import re, sys
from typing import Literal
from skilltrial.extensions import LOCATIONS, Check, Expected, FileGenerator, Observation, Oracle, Program, Provider
from skilltrial.extensions import TextCheck, ValueGenerator
"""
USES = {
    "checks": "expect: [mine: x]",
    "generators": "vars: {a: {generate: mine}}, expect: [equals: x]",
    "oracles": "expect: [equals: {mine: x}]",
}


def declare(folder, group, name, code, package="acme", metadata="acme-1.0.dist-info"):
    """Lays out a package whose entry point is `IT` in this code."""
    (folder / metadata).mkdir(parents=True)
    for file in ("METADATA", "PKG-INFO"):
        (folder / metadata / file).write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (folder / metadata / "entry_points.txt").write_text(f"[skilltrial.{group}]\n{name} = acme:IT\n")
    (folder / "acme.py").write_text(textwrap.dedent(code))


def forget():
    for cached in (entry_points._scan, entry_points._group, load_kind, provider_named, host_named):
        cached.cache_clear()
    sys.modules.pop("acme", None)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs an extension in this process, until the test ends."""

    def add(group, name, code, **package):
        declare(tmp_path / "site-packages", group, name, IMPORTS + textwrap.dedent(code), **package)
        monkeypatch.syspath_prepend(tmp_path / "site-packages")
        forget()

    yield add
    forget()


@pytest.fixture
def use(cli, apple):
    """Runs one trial that uses `mine` from this group, or else has these fields."""

    def run(group=None, fields=None):
        if fields := fields or USES.get(group):
            (apple / "evals/trials.yaml").write_text(f"cases: [{{name: a, prompt: /apple, {fields}}}]")
        return cli(RUN, *{"providers": ["--model", "mine/m"], "hosts": ["--host", "mine"]}.get(group, []))

    return run


@pytest.mark.parametrize("group", ["checks", "generators", "oracles", "providers", "hosts"])
@pytest.mark.parametrize(
    ("code", "cause"),
    [("import absent", "No module named 'absent'"), ("sys.exit(0)", "SystemExit"), ("IT = 3", "IT is")],
)
def test_a_broken_extension_stops_only_the_work_that_names_it(install, use, group, code, cause):
    install(group, "mine", code)
    assert (use().code, "acme" in sys.modules) == (0, False)
    ran = use(group)
    assert ran.code == 2
    assert all(words in ran.text for words in ("'mine' of the package acme", cause, "uninstall acme"))


@pytest.mark.parametrize(
    ("group", "code", "fix"),
    [
        ("checks", "class IT(Check): key = 'other'", 'needs `key = "mine"`'),
        ("checks", "class IT(Check): key = 'mine'", "needs a field named 'mine'"),
        ("checks", "class IT(Check): key = 'mine'; mine: re.Match", "re.Match"),
        ("checks", "class IT(Oracle): key = 'mine'; mine: str", "not a subclass of Check"),
        ("generators", "class IT(ValueGenerator): pass", 'generate: Literal["mine"]'),
        ("providers", "IT = Provider('other')", "entry point's name"),
        ("hosts", "class IT(Program): pass", "needs `executable`"),
    ],
)
def test_a_mistake_in_a_declaration_gets_its_fix(install, use, group, code, fix):
    install(group, "mine", code)
    ran = use(group)
    assert (ran.code, fix in ran.text, "acme" in ran.text) == (2, True, True)


@pytest.mark.parametrize(
    ("group", "name"),
    [
        ("checks", "equals"),
        ("generators", "text"),
        ("oracles", "sha256"),
        ("providers", "scripted"),
        ("hosts", "embedded"),
    ],
)
def test_a_name_in_use_is_refused(install, use, group, name):
    install(group, name, "IT = None")
    ran = use()
    assert (ran.code, "acme" in sys.modules) == (2, False)
    assert f"'{name}', a name that skilltrial already uses. Rename it in acme" in ran.text


def test_an_extension_cannot_take_over_an_option(install, use):
    install("checks", "file", "class IT(Check): key = 'file'; file: str; contains: str")
    assert use(fields="files: {a: x}, expect: [{file: a, contains: x}]").json["cells"][0]["passed"] == 1


def test_an_install_without_our_own_entry_points_asks_to_be_reinstalled(install, use):
    install("checks", "mine", "", package="skilltrial")
    ran = use()
    assert (ran.code, "Reinstall skilltrial" in ran.text) == (2, True)


CHECK = "class IT(TextCheck):\n key = 'mine'\n mine: Expected\n async def examine(self, text, evidence): "
ORACLE = "class IT(Oracle):\n key = 'mine'\n mine: str\n async def value(self, fixture): "
GENERATOR = "class IT(ValueGenerator):\n generate: Literal['mine']\n"


@pytest.mark.parametrize(
    ("group", "code", "words"),
    [
        ("checks", CHECK + "1 / 0", "extension-failed"),
        ("checks", CHECK + "sys.exit(0)", "extension acme"),
        ("checks", CHECK + "return Observation('False')", "True or False"),
        ("checks", CHECK + "import asyncio; await asyncio.Event().wait()", "gave no answer"),
        ("generators", GENERATOR + " def draw(self, rng, row): 1 / 0", "ZeroDivisionError"),
        ("generators", GENERATOR, "extension acme"),
        ("oracles", ORACLE + "1 / 0", "extension acme"),
        ("oracles", ORACLE + "pass", "must return text"),
    ],
)
def test_a_fault_during_a_trial_is_an_error(install, use, cli, monkeypatch, group, code, words):
    monkeypatch.setattr("skilltrial.harness.trial.grading.EXTENSION_SECONDS", 0.2)
    install(group, "mine", code)
    [cell] = use(group).json["cells"]
    assert (cell["passed"], cell["failed"], cell["errors"]) == (0, 0, 1)
    assert words in cli("show 1").text


def test_a_check_that_finds_none_fails(install, use):
    install("checks", "mine", CHECK + "return Observation(re.search(self.mine, text))")
    fields = "skill_files: {data.txt: a}, expect: [mine: {sha256: data.txt, chars: 8}, not: {mine: xyz}"
    assert use(fields=fields + "]").json["cells"][0]["passed"] == 1
    assert use(fields=fields + ", mine: xyz]").json["cells"][0]["failed"] == 1


def test_a_misspelt_name_or_option_of_an_extension_gets_the_nearest(install, use):
    install("generators", "mine", "class IT(FileGenerator): generate: Literal['mine']; pages: int = 1")
    for entry, meant in [("generate: mien", "mine"), ("generate: mine, page: 2", "pages")]:
        assert f"Did you mean '{meant}'?" in use(fields=f"files: {{a: {{{entry}}}}}, expect: [equals: x]").text


def test_a_program_becomes_a_host_with_public_names_alone(install, cli, apple, tmp_path):
    (program := tmp_path / "agent").write_text(
        "#!/usr/bin/env python3\nimport os, urllib.request as web\n"
        "web.urlopen(web.Request(os.environ['URL'], b'{\"messages\": []}', {'x-api-key': os.environ['KEY']}))\n"
        "print('hello')"
    )
    program.chmod(0o755)
    code = f"""
        class IT(Program):
            executable, install, locations = "{program}", "Install it.", LOCATIONS
            def configure(self, proxy, model):
                return {{"URL": proxy.url + "/v1/chat/completions", "KEY": proxy.token}}
            def arguments(self, prompt, *, continuing):
                return [prompt]
            def read_exit(self, ran):
                self.record_answer(ran.output)
                self.finished = True
    """
    install("hosts", "mine", code)
    (apple / "evals/trials.yaml").write_text("cases: [{name: a, prompt: Greet me., expect: [equals: hello]}]")
    ran = cli(RUN, "--host", "mine")
    assert ran.json["cells"][0]["passed"] == 1, ran.text


@pytest.mark.xdist_group("prefect")  # which takes seconds to import
async def test_a_dask_worker_uses_its_own_extensions(install, apple, tmp_path):
    from skilltrial.flows.cluster import _WorkerRunner

    install("checks", "mine", CHECK + "return Observation(True)")
    (apple / "evals/trials.yaml").write_text("cases: [{name: a, prompt: /apple, expect: [mine: x]}]")
    draft = draft_matrix(["skills"], {})
    sent = pickle.dumps(_WorkerRunner(draft.plan(), draft.snapshots, ()))

    async def work():
        forget()
        runner = pickle.loads(sent)
        runner.setup(None)
        [record] = runner.run([PlannedTrial(cell=draft.cells[0], number=1, seed=1)])
        await runner.teardown(None)
        return record.outcome, record.cause

    assert await work() == ("pass", "")
    shutil.rmtree(tmp_path / "site-packages")
    assert await work() == ("error", "extension-failed")


CALL = "import skilltrial; print(skilltrial.run('skills', trials=1).cells.passed.sum(), 'passed')"
PYTEST = "-m pytest -pno:asyncio -pno:hypothesispytest -pno:anyio --skilltrial --skilltrial-trials=1"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-m", "skilltrial.cli", *RUN.split()], '"passed": 1'),
        ([*PYTEST.split(), "--skilltrial-model=scripted/careful", "skills"], "1 passed"),
        (["-c", CALL], "1 passed"),
        (["script.py"], "1 passed"),
    ],
    ids=["module", "pytest", "notebook", "script"],
)
def test_the_repository_under_test_cannot_add_one(project_folder, apple, arguments, words):
    """Each takes a name that the run uses, so the run would be refused if any were seen."""
    for folder in (project_folder, apple, apple / "evals"):
        declare(folder, "checks", "equals", "raise SystemExit(9)")
        declare(folder, "hosts", "embedded", "raise SystemExit(9)", metadata="other.egg-info", package="other")
    # An editable install of skilltrial leaves one of these in its checkout.
    declare(project_folder, "hosts", "embedded", "", package="skilltrial", metadata="skilltrial.egg-info")
    Path("script.py").write_text(CALL)
    on_path = {"PYTHONPATH": os.pathsep.join(map(str, (apple, apple / "evals")))}
    ran = subprocess.run([sys.executable, *arguments], env=os.environ | on_path, capture_output=True, text=True)
    assert (ran.returncode, words in ran.stdout) == (0, True), ran.stdout + ran.stderr


def test_the_current_folder_is_no_place_of_installs_whatever_its_name(install, tmp_path, monkeypatch):
    install("checks", "mine", "")
    monkeypatch.chdir(tmp_path / "site-packages")
    assert "mine" not in entry_points.names("checks")
