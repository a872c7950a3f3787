"""Puts arguments into a skill's body, by the rules seen in Claude Code's requests."""

import re
from collections.abc import Sequence

POSITIONAL = r"[0-9](?![A-Za-z0-9_]|[.,][0-9])"
"""What may follow a dollar sign to name an argument: `$5` does, `$50`, `$5k` and `$5.99` do not."""
AWK_PRINT = r"\b[gmn]?awk +(?:-F ?\S{1,8} +)?'\{ *print +\$[0-9](?:[, ]+\$[0-9])* *\}'"
"""The one use of `$1` that Claude Code recognises as not its own."""

_ESCAPABLE = r"""\\(?P<escaped>[ \t\n'"\\$])"""
_QUOTED = r"""'(?P<single>[^']*+)'|"(?P<double>(?:\\.|[^"\\])*+)\""""
_PIECE = re.compile(f"{_ESCAPABLE}|{_QUOTED}|(?P<space>[ \t\r\n]+)|(?P<other>.)", re.DOTALL)


def split_arguments(text: str) -> list[str]:
    """As a shell would, except that apostrophes, Windows paths and unclosed quotes survive."""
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


def substitute(body: str, arguments: str, names: Sequence[str] = (), *, append_unused: bool = True) -> str:
    """One pass, so a dollar sign in an argument stays as it was typed."""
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
        return backslashes + _defuse(value)

    text = re.sub(placeholder, replace, body)
    return f"{text}\n\nARGUMENTS: {_defuse(arguments)}" if arguments and append_unused and not used else text


def _defuse(value: str) -> str:
    """Keeps an argument from becoming an injected command."""
    return re.sub(r"(?<!\S)!", r"\\!", value.replace("`!", "` !").replace("!`", "! `"))
