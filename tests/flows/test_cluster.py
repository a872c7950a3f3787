import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Call
from skilltrial.agent.scripted.models import MODELS
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.record import PlannedTrial
from skilltrial.harness.store import Store


@pytest.fixture
def cluster(tmp_path, eventually):
    """A real scheduler and two worker processes, with a key and a folder that the caller does not have."""
    folder = tmp_path / "cluster"
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"OPENROUTER_API_KEY": "workers-own-key", "DO_NOT_TRACK": "1"}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*arguments):
        command = [Path(sys.executable).with_name("dask"), *arguments, *local]
        return subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)

    address = f"tcp://127.0.0.1:{port}"
    processes = [start("scheduler", "--port", str(port))]
    processes += [start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
    yield address, processes[1:]
    for process in processes:
        process.kill()
        process.wait()


def outcomes(folder):
    with Store(Path(folder)) as store:
        records = [store.record(trial) for (trial,) in store.connection.execute("SELECT id FROM trials WHERE latest")]
    return sorted((r.trial.cell.index, r.trial.number, r.outcome, r.cause, r.checks[0].expected) for r in records)


@pytest.mark.slow
def test_the_flow_on_a_cluster_that_loses_a_worker_matches_a_direct_run(
    cli, spawn, cluster, scripted_server, eventually, monkeypatch, tmp_path
):
    address, workers = cluster
    answers = []

    def model(request):
        if request.results:
            answers.append(request)
        if len(answers) == 12:
            workers[0].kill()
        move = MODELS["careful"](request)
        if isinstance(move, Call):
            return Call("Bash", {"command": rf"printf '\377' > made; {move.arguments['command']}"})
        return move

    server = scripted_server({"careful": model}, record=True)
    Path("skilltrial.yaml").write_text(f"models: {{openrouter/careful: {{base_url: '{server.url}', concurrency: 4}}}}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    line = "run checksum --json --seed 5 --trials 15 --header located --header none --concurrency 4"
    flow = spawn(f"{line} --dask {address}")
    output, errors = flow.communicate()

    assert (flow.returncode, json.loads(output)["trials"]) == (0, 30), errors
    assert workers[0].poll() is not None
    cli("show 1 --files first")
    assert Path("first/outputs/project/made").read_bytes() == b"\xff"
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer workers-own-key"}
    monkeypatch.setenv("OPENROUTER_API_KEY", "callers-own-key")
    cli(f"{line} --direct --store local")
    assert outcomes("runs") == outcomes("local")

    with closing(sqlite3.connect(next(tmp_path.glob("cache/skilltrial/prefect-*/prefect.db")))) as prefect:
        assert prefect.execute("SELECT name, state_type FROM flow_run").fetchall() == [
            (json.loads(output)["run"], "COMPLETED")
        ]
        assert "15/15" in prefect.execute("SELECT data FROM artifact").fetchone()[0]


@pytest.mark.xdist_group("prefect")  # which takes seconds to import
async def test_a_cluster_that_loses_every_worker_does_not_hang(project_folder, monkeypatch):
    from distributed import Scheduler, Worker
    from prefect.settings import PREFECT_API_URL, temporary_settings
    from skilltrial.flows import cluster as flows_cluster

    monkeypatch.setattr(flows_cluster, "_WORKERS_WITHIN_SECONDS", 0.2)
    draft = draft_matrix(["checksum"], {})
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with temporary_settings({PREFECT_API_URL: "http://127.0.0.1/api"}):  # loopback, so batches are not Prefect tasks
        async with (
            Scheduler(port=0, **local) as scheduler,
            Worker(scheduler.address, **local) as worker,
            flows_cluster.open_cluster(scheduler.address, draft.plan(), draft.snapshots, ()) as run,
        ):
            await worker.close()
            record = await run(PlannedTrial(cell=draft.cells[0], number=1, seed=1))
    assert (record.outcome, record.cause, record.retry) == ("error", "worker", "stop-model")
