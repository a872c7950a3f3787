"""Calls one function of a suite. It runs in a sandbox of its own, so it uses the standard library alone."""

import json
import os
import random
import runpy
import sys
import traceback
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import Any


def call(root: Path, request: dict[str, Any]) -> Any:
    file, _, name = request["function"].rpartition(":")
    script = root / "evals" / file
    folders = {folder: root / folder for folder in ("files", "skill_files", "hidden_files", "outputs")}
    for folder in folders.values():
        folder.mkdir(exist_ok=True)
    os.chdir(folders["outputs" if request["judging"] else "files"])
    sys.path[0] = str(script.parent)
    random.seed(request["seed"])
    functions = runpy.run_path(str(script))
    if not callable(functions.get(name)):
        raise NameError(f"there is no function named {name}")
    result = functions[name](SimpleNamespace(random=random.Random(request["seed"]), **folders, **request["trial"]))
    if result is None:
        raise TypeError(f"{name} returned None. End it with a return statement")
    return result


def plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return format(value, "f")
    if hasattr(value, "tolist"):  # NumPy's and pandas's numbers and arrays
        return value.tolist()
    raise TypeError(f"the function returned a {type(value).__name__}. Return text, bytes, numbers, lists or dicts")


def main(root: Path) -> None:
    request = json.loads((root / "request.json").read_bytes())
    try:
        result = call(root, request)
        if isinstance(result, bytes):
            (root / "result.bin").write_bytes(result)
        reply = json.dumps({"bytes": True} if isinstance(result, bytes) else {"value": result}, default=plain)
    except BaseException as error:
        places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
        ours = [f"{os.path.relpath(file, root)}:{line}" for file, line in places if file.startswith(f"{root}/evals/")]
        message = f"{ours[-1] if ours else 'evals/' + request['function']}: {type(error).__name__}: {error}"
        failed_assertion = request["judging"] and isinstance(error, AssertionError)
        reply = json.dumps({"value": [False, message]} if failed_assertion else {"error": message})
    (root / "result.json").write_text(reply)


if __name__ == "__main__":
    main(Path.cwd())
