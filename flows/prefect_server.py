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
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from skilltrial.causes import Cause
from skilltrial.errors import InputError, MeasurementError

from ..harness.skills.folders import cache_folder

_HEALTHY_WITHIN_SECONDS = 300


def switch_off_telemetry() -> None:
    os.environ.update(
        DO_NOT_TRACK="1",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
    )


@dataclass(frozen=True)
class LastingServer:
    """One with a scheduler and a UI, whose database and password outlast a restart."""

    home: Path
    port: int

    @property
    def password_file(self) -> Path:
        return self.home / "password"


@contextmanager
def prefect_api(lasting: LastingServer | None = None) -> Iterator[None]:
    """Points Prefect, which must not be imported yet, at PREFECT_API_URL or else at a server of our own."""
    switch_off_telemetry()
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "INFO" if lasting else "CRITICAL")
    with _named_server() if os.environ.get("PREFECT_API_URL") else _own_server(lasting):
        yield


@contextmanager
def _named_server() -> Iterator[None]:
    try:
        yield
    except (InputError, MeasurementError):
        raise
    except Exception as error:
        if problem := _silence_of_server():
            message = f"The Prefect server at PREFECT_API_URL {problem}. Start it, unset the variable, or add --direct."
            raise MeasurementError(Cause.PREFECT, message) from error
        raise


def _silence_of_server() -> str | None:
    from prefect import get_client
    from prefect.exceptions import PrefectHTTPStatusError

    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except PrefectHTTPStatusError as error:
        return f"answers with status {error.response.status_code}"
    except Exception as error:
        return f"cannot be reached ({type(error).__name__})"
    return None


@contextmanager
def _own_server(lasting: LastingServer | None) -> Iterator[None]:
    # Never the user's own home: starting a server migrates its database, which may belong to another Prefect.
    home = lasting.home if lasting else cache_folder() / f"prefect-{version('prefect')}"
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with _start(home, lasting) as server:
        try:
            yield
        except Exception as error:
            if server.poll() is None:
                raise
            message = f"Prefect's server stopped; see {home / 'server.log'}. --direct runs without it."
            raise MeasurementError(Cause.PREFECT, message) from error


def _start(home: Path, lasting: LastingServer | None) -> subprocess.Popen[bytes]:
    # Whoever can call the API can have code run, and any web page can call a port on this machine.
    password = f"skilltrial:{secrets.token_hex(16)}"
    if lasting:
        if not lasting.password_file.exists():
            lasting.password_file.write_text(password)
        password = lasting.password_file.read_text().strip()
    # We bind the port, so requests simply queue until the server is up.
    with _listen(lasting.port if lasting else 0) as listener, (home / "server.log").open("w") as log:
        os.environ.update(
            PREFECT_HOME=str(home),
            PREFECT_API_URL=f"http://127.0.0.1:{listener.getsockname()[1]}/api",
            PREFECT_API_AUTH_STRING=password,
            PREFECT_SERVER_API_AUTH_STRING=password,
            PREFECT_API_REQUEST_TIMEOUT=str(_HEALTHY_WITHIN_SECONDS),
            no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy"), os.environ.get("NO_PROXY")])),
        )
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), "lasting" if lasting else "temporary"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Port {port}: {error.strerror}. Choose another --port, or name a running server in PREFECT_API_URL."
        ) from error


def _serve(listener: int, temporary: bool) -> None:
    def exit_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    if temporary:
        os.environ.update(PREFECT_UI_ENABLED="0", PREFECT_API_BLOCKS_REGISTER_ON_START="0")

    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # Two first runs must not both create the database.
            with (Path(os.environ["PREFECT_HOME"]) / "startup.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                await super().startup(sockets)

    config = uvicorn.Config(create_app(ephemeral=temporary, final=True), log_level="error", lifespan="on")
    Server(config).run([socket.socket(fileno=listener)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]), temporary=sys.argv[2] == "temporary")
