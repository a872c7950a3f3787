"""The flows, on a real Prefect server that is the user's own."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import textwrap
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
from skilltrial.agent.scripted.models import MODELS

# One server takes seconds to start, so its tests stay in one process.
pytestmark = pytest.mark.xdist_group("prefect")


@contextmanager
def prefect_server(home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        environment |= {"PREFECT_HOME": str(home), "DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
        environment |= {"PREFECT_UI_ENABLED": "0", "PREFECT_API_BLOCKS_REGISTER_ON_START": "0"}  # each takes seconds
        command = [sys.executable, "-P", "-m", "skilltrial.flows.prefect_server", str(listener.fileno()), "persistent"]
        options = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "pass_fds": [listener.fileno()]}
        process = subprocess.Popen(command, cwd=home, env=environment, **options)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
    with process, httpx.Client(base_url=url, timeout=200, trust_env=False) as client:
        client.get("/health").raise_for_status()
        client.process, client.url = process, url
        yield client


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with prefect_server(tmp_path_factory.mktemp("prefect")) as client:
        yield client


@pytest.fixture
def server(shared_server, tmp_path, monkeypatch):
    """The server, named only by the user's active profile."""
    (tmp_path / "home").mkdir()
    profiles = f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{shared_server.url}"\n'
    (tmp_path / "home/profiles.toml").write_text(profiles)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shared_server


def flow_run(server, name):
    return server.post("/flow_runs/filter", json={"flow_runs": {"name": {"any_": [name]}}}).json()[0]


def logs_of(server, run):
    return [
        log["message"]
        for log in server.post("/logs/filter", json={"logs": {"flow_run_id": {"any_": [run["id"]]}}}).json()
    ]


def test_a_red_gate_ends_failed_with_its_verdict_logs_and_table(server, spawn, gate, edit, eventually):
    edit("skills/apple/scripts/checksum.sh", "sha256sum", "md5sum")
    process = spawn("gate --base main --json --model scripted/careful")
    output, errors = process.communicate()
    assert (process.returncode, len(errors.splitlines())) == (1, 2), errors

    run = flow_run(server, json.loads(output)["run"])
    assert (run["state_type"], run["parameters"]["models"]) == ("FAILED", ["scripted/careful"])
    assert "Regression in apple" in run["state"]["message"]
    assert any("passed" in line and "failed" in line for line in logs_of(server, run))
    of_run = {"flow_runs": {"id": {"any_": [run["id"]]}}}
    assert "Regression in apple" in server.post("/artifacts/filter", json=of_run).json()[0]["data"]
    eventually(lambda: len(server.post("/task_runs/filter", json=of_run).json()) == 3, every=0.3)


@pytest.mark.slow
def test_the_flows_can_be_called_from_a_flow_of_ones_own(server, project_folder):
    program = """
        import prefect, pytest, skilltrial
        from skilltrial.flows import gate, nightly, run

        @prefect.flow
        def mine():
            good = run(["checksum"], models=["scripted/careful"], headers=["xml"], trials=2)
            assert (good.verdict.status, list(good.cells.header)) == ("pass", ["xml"])
            assert run(["checksum"], models=["scripted/guesser"], trials=2, return_state=True).is_failed()
            assert gate(["checksum"], self_check=True, models=["scripted/careful"], drop=0.5).verdict.exit_code == 0
            assert nightly(["checksum"], models=["scripted/careful"], trials=1).verdict.status == "pass"
            with pytest.raises(skilltrial.InputError, match="no header"):
                run(["checksum"], headers=["bold"])
            return "done"

        assert mine() == "done"
        assert run.parameters.properties["models"]["items"] == {"type": "string"}
        assert "Trials in each cell" in run.parameters.properties["trials"]["description"]
        assert "base" in gate.parameters.properties.keys() - run.parameters.properties.keys()
    """
    Path("mine.py").write_text(textwrap.dedent(program))
    done = subprocess.run(
        [sys.executable, "mine.py"], capture_output=True, text=True, env=os.environ | {"DO_NOT_TRACK": "1"}
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.slow
def test_cancelling_stops_the_spending(server, spawn, scripted_server, eventually):
    models = scripted_server(record=True, delay=0.05)
    process = spawn(
        f"run checksum --json --trials 100000 --concurrency 1 --model compat/careful --base-url {models.url}"
    )
    name = process.stderr.readline().split()[1].rstrip(",")
    eventually(lambda: len(models.requests) > 5)
    run = flow_run(server, name)
    server.post(f"/flow_runs/{run['id']}/set_state", json={"state": {"type": "CANCELLING"}, "force": True})
    output, _ = process.communicate()
    assert (process.returncode, "cancelled in Prefect" in json.loads(output)["headline"]) == (130, True)
    assert flow_run(server, name)["state_type"] == "CANCELLED"


@pytest.mark.slow
def test_a_server_that_dies_does_not_cost_the_verdict(spawn, scripted_server, tmp_path, monkeypatch):
    with prefect_server(tmp_path) as doomed:
        dead = threading.Event()

        def model(request):
            if request.results and not dead.is_set():
                doomed.process.kill()
                dead.set()
            return MODELS["careful"](request)

        monkeypatch.setenv("PREFECT_API_URL", doomed.url)
        monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))
        url = scripted_server({"careful": model}).url
        process = spawn(f"run checksum --json --trials 3 --model compat/careful --base-url {url}")
        output, errors = process.communicate()
    assert (process.returncode, json.loads(output)["verdict"]) == (0, "pass")
    assert ("did not record" in errors, "Traceback" in errors) == (True, False)


@pytest.mark.slow
def test_the_temporary_server_leaves_the_users_database_alone_and_replaces_its_own(spawn, tmp_path, monkeypatch):
    from importlib.metadata import version

    with closing(sqlite3.connect(tmp_path / "mine.db")) as mine:
        mine.execute("CREATE TABLE precious (value)")
    before = (tmp_path / "mine.db").read_bytes()
    url = f"sqlite+aiosqlite:///{tmp_path}/mine.db"
    Path(".env").write_text(f"PREFECT_API_DATABASE_CONNECTION_URL={url}\n")
    monkeypatch.setenv("PREFECT_SERVER_DATABASE_CONNECTION_URL", url)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    own = tmp_path / f"skilltrial/prefect-{version('prefect')}/prefect.db"
    own.parent.mkdir(parents=True)
    own.write_bytes(b"Not a database. " * 1000)

    process = spawn("run checksum --trials 1")
    _, errors = process.communicate()
    assert (process.returncode, (tmp_path / "mine.db").read_bytes() == before) == (0, True), errors
    with closing(sqlite3.connect(own)) as rebuilt:
        assert rebuilt.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]


@pytest.mark.slow
def test_it_runs_without_a_writable_home(spawn, monkeypatch):
    monkeypatch.setenv("HOME", "/dev/null")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    process = spawn("run checksum --trials 1")
    _, errors = process.communicate()
    assert (process.returncode, len(errors.splitlines())) == (0, 2), errors
