"""Stands in for `uv run` inside the sandbox, with environments that were built beforehand. The rest goes to uv."""

import hashlib
import json
import os
import sys
from typing import Any, NoReturn

OPTIONS_WITH_VALUE = {
    *("--with", "-w", "--with-requirements", "--with-editable", "--python", "-p", "--project", "--directory"),
    *("--extra", "--group", "--package", "--env-file", "--index", "--cache-dir", "--color", "--exclude-newer"),
}


def split_options(words: list[str]) -> tuple[dict[str, str], list[str]]:
    options = {}
    while words and words[0].startswith("-") and words[0] != "-":
        name, equals, value = words[0].partition("=")
        words = words[1:]
        if name in OPTIONS_WITH_VALUE and not equals and words:
            value, *words = words
        options[name] = value
    return options, words


def declared_by(target: str, settings: dict[str, Any]) -> dict[str, str]:
    if not os.path.isfile(target):
        return {}
    with open(target, "rb") as script:
        return settings["scripts"].get(hashlib.file_digest(script, "sha256").hexdigest(), {})


def run(options: dict[str, str], command: list[str], settings: dict[str, Any]) -> NoReturn:
    os.chdir(options.get("--directory", "."))
    target = command[0]
    is_module = bool({"-m", "--module"} & options.keys())
    is_script = not is_module and (target.endswith(".py") or target == "-" or {"-s", "--script"} & options.keys())
    declared = declared_by(target, settings) if is_script else {}
    if "error" in declared:
        sys.exit(f"error: {declared['error']}")
    wants_more = any(name == "-w" or name.startswith("--with") for name in options)
    environment = declared["environment"] if declared and not wants_more else settings["environment"]
    os.environ.update(VIRTUAL_ENV=environment, PATH=f"{environment}/bin:{os.environ['PATH']}")
    if is_module or is_script:
        command = [f"{environment}/bin/python", *(["-m"] if is_module else []), *command]
    os.execvp(command[0], command)


def main() -> None:
    with open(os.path.join(os.path.dirname(__file__), "settings.json")) as file:
        settings = json.load(file)
    before, words = split_options(sys.argv[1:])
    options, command = split_options(words[1:])
    if words[:1] == ["run"] and command:
        run(before | options, command, settings)
    os.execv(settings["uv"], ["uv", *sys.argv[1:]])


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"error: Failed to spawn: {error}")
