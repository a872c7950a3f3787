# pyright: reportMissingImports=false
"""Serves one model with llama.cpp, as a child process: prints one line of JSON, then runs until its input closes."""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

import httpx
import xllamacpp
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .weights import find_weights

_ERRORS_ONLY = 1
_PROMPT_CACHE_MIB = 4096
"""Room for the 16 conversations that are interleaved by default, at a small model's size."""


def main(source: str, concurrency: int, context: int) -> None:
    threading.Thread(target=_exit_with_parent).start()
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the libraries print stays out of the report
    try:
        server = _start(find_weights(source), concurrency, context)
        print(json.dumps({"settings": _settings(server.listening_address)}), file=report, flush=True)
    except MeasurementError as error:
        print(json.dumps({"cause": error.cause, "problem": error.message}), file=report, flush=True)
    threading.Event().wait()


def _exit_with_parent() -> NoReturn:
    """Exits when standard input closes, which it does however the parent ends, SIGKILL included."""
    while os.read(0, 1):
        pass
    os._exit(0)


def _start(weights: Path, concurrency: int, context: int) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.model_alias = {weights.stem}
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.n_parallel, params.n_ctx = concurrency, concurrency * context
    params.n_predict = context // 2  # so a reply that never ends is the model's failure, not a full context
    params.verbosity = _ERRORS_ONLY
    params.ui = params.endpoint_slots = False
    # Cells are interleaved, so a prompt's best match is in the cache, and seldom in the llama.cpp slot that ran last.
    params.slot_prompt_similarity = 0
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    try:
        return xllamacpp.Server(params)
    except RuntimeError:
        raise MeasurementError(
            Cause.UNSUPPORTED_MODEL, f"llama.cpp cannot load {weights}; its output says why. Try another GGUF file."
        ) from None


def _settings(url: str) -> dict[str, Any]:
    """Asks the server for the settings that it chose, which override those that were asked for."""
    served = httpx.get(f"{url}/props", trust_env=False, timeout=None).json()
    settings = {"base_url": f"{url}/v1", "context_window": served["default_generation_settings"]["n_ctx"]}
    abilities = served["chat_template_caps"]
    return (
        settings if abilities["supports_tools"] and abilities["supports_tool_calls"] else settings | {"tools": "text"}
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
