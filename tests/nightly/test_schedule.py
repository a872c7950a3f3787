import signal
import socket
from pathlib import Path

import httpx


def test_a_served_night_fires_on_a_real_server_and_the_schedule_survives_a_restart(
    spawn, apple, webhook, eventually, monkeypatch
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS", "2")
    monkeypatch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "2")
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789")
    line = f"nightly --trials 2 --port {port} --model scripted/careful --model anthropic/claude-haiku-4-5 --cron"
    serving = spawn(line, "* * * * *")
    password = Path("runs/prefect/password")
    eventually(lambda: password.exists() and "Serving" in serving.stderr.readline())

    def listed(kind):
        auth = tuple(password.read_text().split(":"))
        return httpx.post(f"http://127.0.0.1:{port}/api/{kind}/filter", auth=auth, timeout=200, trust_env=False).json()

    (artifact, *_) = eventually(lambda: listed("artifacts"), every=1)
    assert "2/2" in artifact["data"]
    assert "ANTHROPIC_API_KEY" in webhook.alerts[0]["text"]
    assert "key-0123456789" not in str(listed("flow_runs"))
    assert httpx.post(f"http://127.0.0.1:{port}/api/flows/filter", trust_env=False).status_code == 401
    assert "<html" in httpx.get(f"http://127.0.0.1:{port}/", trust_env=False, follow_redirects=True).text
    (before,) = listed("deployments")

    serving.send_signal(signal.SIGTERM)
    serving.communicate()
    assert "Serving" in spawn(line, "* * * * *").stderr.readline()
    (after,) = listed("deployments")
    assert (after["id"], after["paused"], [schedule["active"] for schedule in after["schedules"]]) == (
        before["id"],
        False,
        [True],
    )
