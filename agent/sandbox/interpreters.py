"""Finds the script among the arguments of an interpreter, and tells whether it is only asked for help."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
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
_PROGRAM_IN_A_FILE = re.compile(r"[gmn]?awk|g?sed|(?:go)?jq")
_FILE_OPTION = re.compile(r"-[bEnrsuz]*f(.*)|--file(?:=(.*))?")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_JQ_VALUES = {"--arg": 2, "--argjson": 2, "--slurpfile": 2, "--rawfile": 2, "--indent": 1, "-L": 1}


def is_interpreter(name: str) -> bool:
    return _ANY.fullmatch(name) is not None


_ANY = re.compile("|".join(pattern.pattern for pattern in (*_INTERPRETERS, _PROGRAM_IN_A_FILE)))


def script_paths(name: str, arguments: Sequence[str]) -> list[str]:
    """Returns the paths at which the interpreter `name` looks for its script, which may be `STDIN`."""
    if _PROGRAM_IN_A_FILE.fullmatch(name):
        return _jq_program(arguments) if name.endswith("jq") else _file_option(arguments)
    return [] if name == "uv" and "run" not in arguments else _take_script(name, iter(arguments))


def is_for_help(name: str, arguments: Sequence[str]) -> bool:
    """Says whether a script, or the one that the interpreter `name` runs, is only asked for help.

    `-h` often means a host or readable sizes, so it counts only as the last word, with nothing but subcommands before.
    """
    words = iter(arguments)
    takes_a_script = is_interpreter(name) and not _PROGRAM_IN_A_FILE.fullmatch(name)
    if takes_a_script and _take_script(name, words) == [STDIN]:
        words = (word for word in words if word != "--")  # as in `sh -s -- --help`
    own = list(takewhile(lambda word: word != "--", words))
    return "--help" in own or (own[-1:] == ["-h"] and all(map(_SUBCOMMAND.fullmatch, own[:-1])))


def _take_script(name: str, words: Iterator[str]) -> list[str]:
    """Takes an interpreter's own arguments and its script from `words`, which leaves the script's arguments."""
    options = next(options for pattern, options in _INTERPRETERS.items() if pattern.fullmatch(name))
    for word in words:
        if PYTHON.fullmatch(name) and (option := re.fullmatch(r"-[bBdEiIOPqsSuv]*m(.*)", word)):
            module = (option[1] or next(words, "")).replace(".", "/")
            if module in _SCRIPT_RUNNERS:
                return next(([word] for word in words if word.endswith(".py")), [])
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


def _file_option(arguments: Sequence[str]) -> list[str]:
    words = iter(arguments)
    option = next(filter(None, map(_FILE_OPTION.fullmatch, words)), None)
    return [option[1] or option[2] or next(words, "")] if option else []


def _jq_program(arguments: Sequence[str]) -> list[str]:
    """Finds the file with jq's program. `-f` takes no value, and makes the first plain argument a file's name."""
    if not any(re.fullmatch(r"-[a-zA-Z]*f[a-zA-Z]*|--from-file", word) for word in arguments):
        return []
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 1 + _JQ_VALUES.get(arguments[at], 0)
    return list(arguments[at : at + 1])


def inline_command(name: str, arguments: Sequence[str]) -> str | None:
    """Returns the text of `sh -c TEXT`."""
    if SHELL.fullmatch(name) and any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in arguments):
        return next((word for word in arguments if not word.startswith("-")), None)
    return None
