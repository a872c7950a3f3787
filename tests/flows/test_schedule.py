import os
import signal
import socket
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import pytest
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.store import Store
from skilltrial.harness.store.nightly import sent_alerts

PASSWORD = Path("runs/prefect/password")


@pytest.mark.slow
def test_a_schedule_survives_a_restart_and_its_night_fires_on_a_real_server(
    spawn, apple, webhook, eventually, monkeypatch
):
    with Store(Path("runs"), create=True) as store:
        killed = draft_matrix([], {}, "nightly").start(store)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS", "1")
    monkeypatch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS", "3")
    monkeypatch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "1")
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789")
    Path("skilltrial.yaml").write_text("alerts: {blocks: [custom-webhook/team]}")
    line = f"nightly --trials 2 --port {port} --model scripted/careful --model anthropic/claude-haiku-4-5 --cron"

    def api(path, body=None):
        auth = tuple(PASSWORD.read_text().split(":"))
        return httpx.post(
            f"http://127.0.0.1:{port}/api/{path}", json=body, auth=auth, timeout=200, trust_env=False
        ).json()

    serving = spawn(line, f"0 0 1 {(datetime.now() + timedelta(days=100)).month} *")
    assert "Serving" in serving.stderr.readline()
    (before,) = eventually(lambda: api("deployments/filter"), every=0.5)
    assert httpx.post(f"http://127.0.0.1:{port}/api/flows/filter", trust_env=False).status_code == 401
    assert "<html" in httpx.get(f"http://127.0.0.1:{port}/", trust_env=False, follow_redirects=True).text
    (schema,) = (found for found in api("block_schemas/filter") if found["block_type"]["slug"] == "custom-webhook")
    fields = {"name": "team", "url": os.environ["ALERT_URL"], "json_data": {"text": "{{body}}"}}
    block = {"block_schema_id": schema["id"], "block_type_id": schema["block_type_id"]}
    api("block_documents/", block | {"name": "team", "data": fields})
    serving.send_signal(signal.SIGTERM)
    serving.communicate()
    with closing(sqlite3.connect("runs/prefect/prefect.db")) as prefect:
        assert prefect.execute("SELECT paused, active FROM deployment, deployment_schedule").fetchall() == [(0, 1)]

    # The sixth field is the second. A restart that misses it only waits for the next.
    second = (datetime.now().second + 12) % 30
    serving = spawn(line, f"* * * * * {second},{second + 30}")
    assert "Serving" in serving.stderr.readline()
    # On a slow machine each night would be overtaken by the next, and skipped. So the schedule stops at the first.
    begun = {"flow_runs": {"state": {"type": {"any_": ["PENDING", "RUNNING", "FAILED"]}}}}
    eventually(lambda: api("flow_runs/filter", begun), every=0.5)
    api(f"deployments/{before['id']}/pause_deployment")
    (artifact, *_) = eventually(lambda: api("artifacts/filter"), every=1)
    assert "2/2" in artifact["data"]
    assert [deployment["id"] for deployment in api("deployments/filter")] == [before["id"]]
    assert "key-0123456789" not in str(api("flow_runs/filter"))
    lost, outage = webhook.alerts
    assert (killed.id in lost["text"], "ANTHROPIC_API_KEY" in outage["text"]) == (True, True)
    with Store(Path("runs")) as store:
        assert len(sent_alerts(store)) == 2
