"""The syntax inside a skill's body: placeholders for arguments, and injected commands.

The rules are those seen in Claude Code's requests.
"""

import re
from collections.abc import Sequence

POSITIONAL = r"[0-9](?![A-Za-z0-9_]|[.,][0-9])"
"""What may follow a dollar sign to name an argument: `$5` does, `$50`, `$5k` and `$5.99` do not."""
AWK_PRINT = r"\b[gmn]?awk +(?:-F ?\S{1,8} +)?'\{ *print +\$[0-9](?:[, ]+\$[0-9])* *\}'"
"""The one use of `$1` that Claude Code recognises as not its own."""
_ESCAPABLE = r"""\\(?P<escaped>[ \t\n'"\\$])"""
_QUOTED = r"""'(?P<single>[^']*+)'|"(?P<double>(?>(?:\\.|[^"\\])*))\""""
_PIECE = re.compile(f"{_ESCAPABLE}|{_QUOTED}|(?P<space>[ \t\r\n]+)|(?P<other>.)", re.DOTALL)


def substitute(body: str, arguments: str, names: Sequence[str] = (), *, append_unused: bool = True) -> str:
    """Puts arguments into a body, in one pass, so that a dollar sign in an argument stays as it was typed."""
    words = split_arguments(arguments)
    names = [name for name in names if not name.isdigit()]
    named = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True)) or "(?!)"
    placeholder = (
        rf"{AWK_PRINT}|(?<!\\)(?P<backslashes>\\*+)\$(?:(?P<name>{named})(?![A-Za-z0-9_\[])"
        rf"|ARGUMENTS\[(?P<index>[0-9]{{1,9}})\]|(?P<all>ARGUMENTS)|(?P<digit>{POSITIONAL})|[0-9])"
    )
    used = False

    def value_of(found: re.Match[str]) -> str | None:
        if found["all"]:
            return arguments
        if found["name"]:
            position = names.index(found["name"])
            return words[position] if position < len(words) else ""
        number = found["index"] or found["digit"]
        return words[int(number)] if number and int(number) < len(words) else None

    def replace(found: re.Match[str]) -> str:
        nonlocal used
        backslashes = found["backslashes"] or ""
        if len(backslashes) == 1:
            return found[0][1:]
        if len(backslashes) % 2 or (value := value_of(found)) is None:
            return found[0]
        used = True
        return backslashes + _escape_injection(value)

    text = re.sub(placeholder, replace, body)
    return f"{text}\n\nARGUMENTS: {_escape_injection(arguments)}" if arguments and append_unused and not used else text


def split_arguments(text: str) -> list[str]:
    """Splits text into words as a shell would, except that apostrophes, Windows paths and unclosed quotes survive."""
    words: list[list[str]] = []
    in_word = False
    for piece in _PIECE.finditer(text):
        if piece["space"]:
            in_word = False
            continue
        if not in_word:
            if piece["other"] in ("'", '"'):
                words.append([text[piece.start() :]])
                break
            words.append([])
            in_word = True
        words[-1].append(piece[piece.lastindex or 0])
    return ["".join(word) for word in words]


def _escape_injection(value: str) -> str:
    """Keeps an argument from becoming an injected command."""
    return re.sub(r"(?<!\S)!", r"\\!", value.replace("`!", "` !").replace("!`", "! `"))


# Injected commands: those that a body asks to have run before the model sees it


# Atomic groups, since Python 3.11.2 mismatches possessive ones that look ahead or behind.
INJECTION = re.compile(r"```!(?P<block>(?>(?:[^`]++|`(?!``))*))```|(?<!\S)!`(?P<inline>[^`]++)`")
_LAST_COMMAND = re.compile(r"""(?>(?:'[^']*+'|"[^"]*+"|[^'"|;&\n]|(?<=[<>])&)+)""")
_SEARCH_OR_COMPARISON = re.compile(r"\s*(?:git\s+)?(?:[ef]?grep|rg|find|diff|test|\[)\s")


def command_of(injection: re.Match[str]) -> str:
    """Returns the command in a match of `INJECTION`."""
    return (injection["inline"] or injection["block"]).strip()


def succeeded(command: str, exit_code: int | None) -> bool:
    """Whether an injected command worked. Exit code 1 from a search or a comparison is an answer, not a failure."""
    if exit_code != 1:
        return exit_code == 0
    return any(_SEARCH_OR_COMPARISON.match(last) for last in _LAST_COMMAND.findall(command)[-1:])
