"""Finds the script among the arguments of an interpreter."""

import re
from collections.abc import Sequence
from typing import NamedTuple

SHELL = re.compile(r"(ba|da|z|k|a)?sh")
PYTHON = re.compile(r"(python|pypy)[\d.]*")
JAVASCRIPT = re.compile(r"node(js)?|deno|bun|tsx|ts-node")
STDIN = "-"


class _Options(NamedTuple):
    no_script: str
    """Matches the options with which it runs no file: inline code, or a check of syntax."""
    with_value: str
    """Matches the options that take the next argument."""


_INTERPRETERS = {
    SHELL: _Options(r"-[a-zA-Z]*[cn][a-zA-Z]*|--version", r"[-+][a-zA-Z]*[oO]|--rcfile"),
    PYTHON: _Options(r"-[bBdEiIOPqsSuv]*[cVh].*|--version", r"-[WX]"),
    JAVASCRIPT: _Options(
        r"-[epcv]|-pe|--(eval|print|check|version)(=.*)?", r"-r|--(require|import|loader|env-file|config)"
    ),
    re.compile(r"(ruby|perl)[\d.]*"): _Options(r"-[alnpw]*[eEcv]", r"-[Ir]"),
    re.compile(r"php[\d.]*|lua[\d.]*|Rscript|pwsh|julia|tclsh"): _Options(r"-[relc]|-Command", r"-d"),
    re.compile(r"uv"): _Options(r"-[cm]", r"-[pw]|--(with[\w-]*|python|project|directory|extra|group|env-file)"),
}
_SCRIPT_RUNNERS = ("cProfile", "profile", "pdb", "trace")
_PROGRAM_IN_A_FILE = re.compile(r"[gm]?awk|sed|jq")


def is_interpreter(name: str) -> bool:
    return _ANY.fullmatch(name) is not None


_ANY = re.compile("|".join(pattern.pattern for pattern in (*_INTERPRETERS, _PROGRAM_IN_A_FILE)))


def script_paths(name: str, arguments: Sequence[str]) -> list[str]:
    """Returns the paths at which the interpreter `name` looks for its script, which may be `STDIN`."""
    if _PROGRAM_IN_A_FILE.fullmatch(name):
        return list(arguments[arguments.index("-f") + 1 :][:1]) if "-f" in arguments else []
    options = next(options for pattern, options in _INTERPRETERS.items() if pattern.fullmatch(name))
    if name == "uv" and "run" not in arguments:
        return []
    words = iter(arguments)
    for word in words:
        if PYTHON.fullmatch(name) and (option := re.fullmatch(r"-[bBdEiIOPqsSuv]*m(.*)", word)):
            module = (option[1] or next(words, "")).replace(".", "/")
            if module in _SCRIPT_RUNNERS:
                return [word for word in words if word.endswith(".py")][:1]
            return [f"{module}.py", f"{module}/__main__.py"]
        if re.fullmatch(options.no_script, word):
            return []
        if word == STDIN or (word == "-s" and SHELL.fullmatch(name)):
            break
        if re.fullmatch(options.with_value, word):
            next(words, None)
        elif not word.startswith(("-", "+")) and not (word == "run" and name in ("uv", "deno", "bun")):
            return [word, f"{word}.js"] if JAVASCRIPT.fullmatch(name) else [word, f"{word}/__main__.py"]
    return [STDIN]


def inline_command(name: str, arguments: Sequence[str]) -> str | None:
    """Returns the text of `sh -c TEXT`."""
    if SHELL.fullmatch(name) and any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in arguments):
        return next((word for word in arguments if not word.startswith("-")), None)
    return None
