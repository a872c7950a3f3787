"""Calls the functions of a suite. It runs in a sandbox of its own, so it uses the standard library alone.

It starts afresh for each call, so it imports no more than it must.
"""

from __future__ import annotations

import io
import json
import os
import random
import sys
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

ROOT = Path.cwd()
MAX_READ = 4 * 2**20


@cache
def module_at(file: str) -> dict[str, Any]:
    script = ROOT / "evals" / file
    sys.path[0] = str(script.parent)
    module = sys.modules["<run_path>"] = ModuleType("<run_path>")  # as `runpy` would
    module.__file__ = str(script)
    exec(compile(script.read_bytes(), script, "exec", dont_inherit=True), vars(module))
    return vars(module)


def function_named(function: str) -> Callable[..., Any]:
    file, _, name = function.rpartition(":")
    if not callable(found := module_at(file).get(name)):
        raise NameError(f"there is no function named {name}")
    return found


def trial_of(request: dict[str, Any]) -> SimpleNamespace:
    folders = {folder: ROOT / folder for folder in ("files", "skill_files", "hidden_files", "outputs")}
    for folder in folders.values():
        folder.mkdir(exist_ok=True)
    os.chdir(folders["outputs" if request.get("judging") else "files"])
    random.seed(request["seed"])
    return SimpleNamespace(random=random.Random(request["seed"]), **folders, **request["trial"])


def plain(value: Any) -> Any:
    from decimal import Decimal

    if isinstance(value, Decimal):
        return format(value, "f")
    if hasattr(value, "tolist"):  # NumPy's and pandas's numbers and arrays
        return value.tolist()
    raise TypeError(f"the function returned a {type(value).__name__}. Return text, bytes, numbers, lists or dicts")


def describe(error: BaseException, function: str) -> str:
    """Names an error, with the line of the suite at which it arose."""
    import traceback

    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    ours = [f"{os.path.relpath(file, ROOT)}:{line}" for file, line in places if file.startswith(f"{ROOT}/evals/")]
    return f"{ours[-1] if ours else 'evals/' + function}: {type(error).__name__}: {error}"


def call_once(request: dict[str, Any]) -> str:
    """Calls a generator, an oracle or a check."""
    function, trial = request["function"], trial_of(request)
    try:
        if (result := function_named(function)(trial)) is None:
            raise TypeError(f"{function.rpartition(':')[2]} returned None. End it with a return statement")
        if isinstance(result, bytes):
            (ROOT / "result.bin").write_bytes(result)
        return json.dumps({"bytes": True} if isinstance(result, bytes) else {"value": result}, default=plain)
    except BaseException as error:
        message = describe(error, function)
        failed_assertion = request["judging"] and isinstance(error, AssertionError)
        return json.dumps({"value": [False, message]} if failed_assertion else {"error": message})


class Call:
    """One call of a stub or an MCP tool, as its function sees it."""

    def __init__(self, name: str, args: Any, ask: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        self.name, self.args, self._ask = name, args, ask
        self.wrote = False

    def read(self, path: str = "-") -> str:
        """Reads a file as the caller names it, or else stdin."""
        return self._use(path, limit=MAX_READ)["content"].encode("latin-1").decode(errors="replace")

    def write(self, path: str, content: str | bytes) -> None:
        self.wrote = True
        self._use(path, content=(content.encode() if isinstance(content, str) else content).decode("latin-1"))

    def _use(self, path: str, **request: Any) -> dict[str, Any]:
        if "error" in (reply := self._ask({"path": str(path), **request})):
            sys.exit(f"{self.name}: {path}: {reply['error']}")  # the caller's mistake, and not the suite's
        return reply


def serve(request: dict[str, Any]) -> str:
    """Answers calls until it is killed. Each has a connection of its own, and one runs at a time."""
    import socket
    import threading

    trial, turn = trial_of(request), threading.Lock()
    for function in request["functions"]:
        try:
            function_named(function)
        except BaseException as error:
            return json.dumps({"error": describe(error, function)})
    while True:
        with socket.create_connection(("127.0.0.1", request["port"])) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            channel = connection.makefile("rw")
        print(json.dumps({"token": request["token"]}), file=channel, flush=True)
        threading.Thread(target=answer, args=(trial, json.loads(channel.readline()), channel, turn)).start()


def answer(trial: SimpleNamespace, message: dict[str, Any], channel: Any, turn: Any) -> None:
    """Runs a function as a program: what it prints and returns is its output, and `sys.exit` sets its exit code."""
    streams = output, errors = io.StringIO(), io.StringIO()

    def ask(question: dict[str, Any]) -> dict[str, Any]:
        turn.release()  # its stdin may come from another stub
        try:
            print(json.dumps(question), file=channel, flush=True)
            return json.loads(channel.readline())
        finally:
            turn.acquire()
            sys.stdout, sys.stderr = streams

    with turn, channel:
        sys.stdout, sys.stderr = streams
        sys.argv = [message["name"], *(message["args"] if isinstance(message["args"], list) else ())]
        reply: dict[str, Any] = {"exit": 0}
        try:
            call = Call(message["name"], message["args"], ask)
            result = function_named(message["function"])(trial, call)
            if result is None and not (output.getvalue() or call.wrote):
                raise TypeError(
                    f"it printed nothing and returned None for {message['args']}. Return '' if that is meant"
                )
            text = result.decode(errors="replace") if isinstance(result, bytes) else result
            if text is not None and text != "":
                text = text if isinstance(text, str) else json.dumps(text, default=plain, ensure_ascii=False)
                print(text.removesuffix("\n"))
        except SystemExit as ended:
            reply["exit"] = ended.code % 256 if isinstance(ended.code, int) else int(ended.code is not None)
            if not isinstance(ended.code, int | None):
                print(ended.code, file=errors)
        except BaseException as error:
            reply = {"error": describe(error, message["function"])}
        print(json.dumps(reply | {"output": output.getvalue(), "errors": errors.getvalue()}), file=channel, flush=True)


def main() -> None:
    asked = json.loads((ROOT / "request.json").read_bytes())
    (ROOT / "result.json").write_text(serve(asked) if "functions" in asked else call_once(asked))
    os._exit(0)  # the sandbox is about to go, so Python need not tidy up
