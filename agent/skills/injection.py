"""Finds the commands that a skill's body asks to have run before the model sees it."""

import re

INJECTION = re.compile(r"```!(?P<block>(?:[^`]++|`(?!``))*+)```|(?<!\S)!`(?P<inline>[^`]++)`")

_LAST_COMMAND = re.compile(r"""(?:'[^']*+'|"[^"]*+"|[^'"|;&\n]|(?<=[<>])&)++""")
_SEARCH_OR_COMPARISON = re.compile(r"\s*(?:git\s+)?(?:[ef]?grep|rg|find|diff|test|\[)\s")


def command_of(injection: re.Match[str]) -> str:
    return (injection["inline"] or injection["block"]).strip()


def succeeded(command: str, exit_code: int | None) -> bool:
    """Exit code 1 from a search or a comparison is an answer, and not a fault."""
    if exit_code != 1:
        return exit_code == 0
    return any(_SEARCH_OR_COMPARISON.match(last) for last in _LAST_COMMAND.findall(command)[-1:])
