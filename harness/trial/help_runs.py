"""Tells a script that is broken from one that merely has no `--help`. Both can exit with an error when asked for it."""

import re
import signal
from posixpath import basename

_CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGSEGV)
_CANNOT_START = (126, 127)
_FAULT = re.compile(
    r"^(?:(?:Syntax|Indentation|Tab|Import|ModuleNotFound|Name|Reference)Error\b|AttributeError: module)"
    r"|Cannot find (?:module|package)|Can't locate \S+ in @INC|\((?:Load|Syntax)Error\)|Parse error:"
    r"|syntax error(?: near| at|,|: unexpected)|: Syntax error:|unexpected EOF while"
)
_ABOUT_THE_OPTION = re.compile(r"(?<![\w-])(?:--help|-h)\b|\bJSON\b")
_TRACEBACK = re.compile(r"^((?: +File .*\n(?: .*\n)*))(\S.*)", re.MULTILINE)


def showed_a_fault(file: str, exit_code: int | None, output: str, *, alone: bool) -> bool:
    """Says whether a request for help met a fault that no arguments would avoid, such as a syntax or import error.

    `alone` says that no other script of its command failed, which the output could speak of.
    """
    if not exit_code:
        return False
    if -exit_code in _CRASHES:
        return True
    name = re.escape(basename(file))
    if not alone:
        if own := [error for frames, error in _TRACEBACK.findall(output) if re.search(rf'[/"]{name}", line', frames)]:
            output = "\n".join(own)
        elif not re.search(rf"{name}(?::\d|: (?:line )?\d| (?:on )?line \d)", output):
            return False
    if exit_code in _CANNOT_START:
        return not re.search(r"(?:--help|-h): ", output)  # a wrapper tries to run its argument
    return any(_FAULT.search(line) and not _ABOUT_THE_OPTION.search(line) for line in output.splitlines())
