"""Finds the user's Prefect server, or runs one as a child process that cannot outlive us, with telemetry off.

Prefect can start a temporary server itself, but only after it has been imported, and leaves it running when its parent
is killed. This one starts while the parent is still importing Prefect.
"""

import fcntl
import os
import secrets
import socket
import sqlite3
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from skilltrial.causes import Cause
from skilltrial.errors import InputError, MeasurementError, SkilltrialError

from ..harness.skills.folders import cache_folder

_HEALTHY_WITHIN_SECONDS = 300
_DATABASE = "prefect.db"


def switch_off_telemetry() -> None:
    os.environ.update(
        DO_NOT_TRACK="1",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
    )


def named_server() -> str | None:
    """Returns the URL of the server that Prefect's own settings name: a variable, the active profile or a file."""
    switch_off_telemetry()
    with warnings.catch_warnings(action="ignore"):  # Prefect warns if it cannot create its home, which we do not need
        from prefect.settings import get_current_settings

    return get_current_settings().api.url


@dataclass(frozen=True)
class PersistentServer:
    """A server with a scheduler and a UI, whose database and password outlast a restart."""

    home: Path
    port: int

    @property
    def password_file(self) -> Path:
        return self.home / "password"


@contextmanager
def prefect_api(persistent: PersistentServer | None = None) -> Iterator[bool]:
    """Points Prefect at the user's server, or else at one of our own. Yields whether it is our own."""
    switch_off_telemetry()
    with ExitStack() as stack:
        # Only importing Prefect tells whether a profile names a server, so a temporary one starts on the chance.
        own = None if persistent or os.environ.get("PREFECT_API_URL") else stack.enter_context(_start(None))
        if named_server():
            stack.close()
            own = None
        else:
            own = own or stack.enter_context(_start(persistent))
            own.use()
        try:
            yield own is not None
        except SkilltrialError:
            raise
        except Exception as error:
            if problem := own.problem() if own else _problem_of_named_server():
                raise MeasurementError(Cause.PREFECT, problem) from error
            raise


def _problem_of_named_server() -> str | None:
    from prefect import get_client
    from prefect.exceptions import PrefectHTTPStatusError

    try:
        with get_client(sync_client=True) as client:
            client.hello()
        return None
    except PrefectHTTPStatusError as error:
        problem = f"answers with status {error.response.status_code}"
    except Exception as error:
        problem = f"cannot be reached ({type(error).__name__})"
    return f"The Prefect server at PREFECT_API_URL {problem}. Start it, change that setting, or add --direct."


@dataclass(frozen=True)
class _OwnServer:
    process: subprocess.Popen[bytes]
    home: Path
    port: int
    password: str

    def use(self) -> None:
        """Makes it the server of this process, and of those that it starts."""
        from prefect.context import refresh_global_settings_context

        os.environ.update(
            PREFECT_HOME=str(self.home),
            PREFECT_API_URL=f"http://127.0.0.1:{self.port}/api",
            PREFECT_API_AUTH_STRING=self.password,
            PREFECT_API_REQUEST_TIMEOUT=str(_HEALTHY_WITHIN_SECONDS),
            no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy"), os.environ.get("NO_PROXY")])),
        )
        refresh_global_settings_context()

    def problem(self) -> str | None:
        stopped = f"Prefect's server stopped; see {self.home / 'server.log'}. --direct runs without it."
        return None if self.process.poll() is None else stopped


@contextmanager
def _start(persistent: PersistentServer | None) -> Iterator[_OwnServer]:
    # Whoever can call the API can have code run, and any web page can call a port on this machine.
    password = f"skilltrial:{secrets.token_hex(16)}"
    with _home(persistent) as home:
        if persistent:
            if not persistent.password_file.exists():
                persistent.password_file.write_text(password)
            password = persistent.password_file.read_text().strip()
        # We bind the port, so requests simply queue until the server is up.
        with _listen(persistent.port if persistent else 0) as listener, (home / "server.log").open("w") as log:
            port, mode = listener.getsockname()[1], "persistent" if persistent else "temporary"
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno()), mode],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=home,
                env=_server_environment(home, port, password),
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        with process:
            yield _OwnServer(process, home, port, password)


@contextmanager
def _home(persistent: PersistentServer | None) -> Iterator[Path]:
    """Yields a home for the server. It is never the user's own, whose database a server would migrate."""
    home = persistent.home if persistent else cache_folder() / f"prefect-{version('prefect')}"
    with suppress(OSError):
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
    if persistent or os.access(home, os.W_OK):
        yield home
    else:
        with TemporaryDirectory(prefix="skilltrial-prefect-") as scratch:
            yield Path(scratch)


def _server_environment(home: Path, port: int, password: str) -> dict[str, str]:
    """Leaves out every setting that could lead to the user's files. In `home`, it finds no `.env` or profile either."""
    of_files = ("DATABASE", "_PATH", "PROFILE")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.upper().startswith("PREFECT_") and any(word in name.upper() for word in of_files))
    }
    return inherited | {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_SERVER_API_AUTH_STRING": password,
    }


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Port {port}: {error.strerror}. Choose another --port, or name a running server in PREFECT_API_URL."
        ) from error


def _discard_if_corrupt(database: Path) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, suppress(sqlite3.DatabaseError):
        if connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
            return
    for file in database.parent.glob(f"{database.name}*"):
        file.unlink()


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
            with open("startup.lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if temporary:
                    _discard_if_corrupt(Path(_DATABASE))
                await super().startup(sockets)

    config = uvicorn.Config(create_app(ephemeral=temporary, final=True), log_level="error", lifespan="on")
    Server(config).run([socket.socket(fileno=listener)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]), temporary=sys.argv[2] == "temporary")
