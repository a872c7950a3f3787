"""Prefect's own server as a child process that cannot outlive us, with every kind of telemetry off.

Prefect can start a temporary server itself, but only after it has been imported, and leaves it running when its parent
is killed. This one starts while the parent is still importing Prefect.
"""

import fcntl
import os
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from ..agent.errors import Unmeasured

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


@contextmanager
def prefect_api() -> Iterator[None]:
    """Points Prefect, which must not be imported yet, at PREFECT_API_URL or else at a temporary server."""
    os.environ.update(NO_TELEMETRY)
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "ERROR")
    if os.environ.get("PREFECT_API_URL"):
        yield
        return
    # A home of our own: starting a server migrates its database, and the user's may belong to another Prefect.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = cache / "skilltrial" / f"prefect-{version('prefect')}"
    home.mkdir(parents=True, exist_ok=True)
    password = f"skilltrial:{secrets.token_hex(16)}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        os.environ.update(
            PREFECT_HOME=str(home),
            PREFECT_API_URL=f"http://127.0.0.1:{listener.getsockname()[1]}/api",
            PREFECT_API_AUTH_STRING=password,
            PREFECT_SERVER_API_AUTH_STRING=password,
            PREFECT_API_REQUEST_TIMEOUT="300",
            NO_PROXY=",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY")])),
        )
        log = home / "server.log"
        with log.open("w") as output:
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
    with server:
        try:
            yield
        except Exception as error:
            if server.poll() is None:
                raise
            raise Unmeasured("prefect", f"Prefect's server stopped; see {log}. --direct runs without it.") from error


def _serve(listener: int) -> None:
    def exit_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    os.environ.update(PREFECT_UI_ENABLED="0", PREFECT_API_BLOCKS_REGISTER_ON_START="0")

    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # Two first runs must not both create the database.
            with (Path(os.environ["PREFECT_HOME"]) / "startup.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                await super().startup(sockets)

    config = uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error", lifespan="on")
    Server(config).run([socket.socket(fileno=listener)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
