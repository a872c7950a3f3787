"""Runs a `local/` model: starts and stops the child process in which llama.cpp serves it.

Only the child (`server`, with `weights`) imports the packages of the `local` extra.
"""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ..settings import ModelSettings

_EXTRA = ("xllamacpp", "gguf", "huggingface_hub")
_DEFAULTS = {
    # The rest wait in the harness, where waiting is not the model's time, and not in the server.
    "concurrency": 1,
    "context_window": 8192,
    # A CPU may need many minutes for a long prompt. The case's own time limit still holds.
    "request_timeout": 3600,
    # A server of our own that is down will not come back.
    "retry_deadline": 5,
}


@asynccontextmanager
async def serve_local(name: str, settings: ModelSettings) -> AsyncIterator[ModelSettings]:
    """Serves a local model on loopback, and yields the user's settings with that server's added."""
    if settings.base_url or settings.key_variable:
        raise MeasurementError(
            Cause.NO_ENDPOINT, f"{name} gets a server of its own: remove base_url and key_variable, or use compat/."
        )
    if not all(map(find_spec, _EXTRA)):
        raise MeasurementError(
            Cause.NO_RUNTIME, f'{name} needs llama.cpp. In a clone of skilltrial: pip install ".[local]"'
        )

    # Settings that were stored with a run come back with every field set, so compare with the defaults.
    chosen = _DEFAULTS | settings.model_dump(exclude_defaults=True)
    source = settings.served_as or name.removeprefix("local/")
    process = await _start(source, concurrency=chosen["concurrency"], context=chosen["context_window"])
    try:
        assert process.stdout
        report = json.loads(await process.stdout.readline() or "{}")
        if "settings" not in report:
            problem = report.get("problem") or f"llama.cpp stopped with status {await process.wait()}; see its output."
            raise MeasurementError(Cause(report.get("cause", Cause.NO_RUNTIME)), problem, model=name)
        yield ModelSettings.model_validate(chosen | report["settings"])
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def _start(source: str, *, concurrency: int, context: int) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",  # the working folder may be a stranger's skill, so nothing is imported from it
        *("-m", f"{__package__}.server", source, str(concurrency), str(context)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env={
            "OMP_WAIT_POLICY": "passive",  # spinning threads would starve the trials' commands, and any second model
            "TQDM_DELAY": "2",  # no progress bar for what is already downloaded
            **os.environ,
            "HF_HUB_DISABLE_TELEMETRY": "1",
        },
        process_group=0,  # Ctrl-C is for the harness, which then stops the server
    )
