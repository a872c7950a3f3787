import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest


@pytest.fixture
def webhook(project_folder, monkeypatch):
    """A loopback server that the project sends its alerts to."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if server.status == 200:
                server.alerts.append(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.alerts, server.status = [], 200
        monkeypatch.setenv("ALERT_URL", f"http://127.0.0.1:{server.server_port}/secret-path")
        Path("skilltrial.yaml").write_text("models: scripted/careful\nalerts: {webhook_variable: ALERT_URL}\n")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def night(cli, apple, webhook):
    return lambda more="", trials=1: cli(f"nightly --direct --json --trials {trials} {more}")


@pytest.fixture
def orchard(apple):
    for name in ("fig", "pear"):
        suite = Path(shutil.copytree(apple, apple.parent / name), "evals/trials.yaml")
        suite.write_text(suite.read_text().replace("/apple", f"/{name}"))
