"""Runs Glob and Grep inside the sandbox, where only the standard library can be imported."""

import bisect
import glob
import itertools
import json
import os
import re
import sys
from collections.abc import Iterator
from types import SimpleNamespace

SUFFIXES = {
    "c": "c h", "cpp": "cpp cc cxx hpp hh hxx h", "csharp": "cs", "css": "css scss", "elixir": "ex exs",
    "html": "html htm", "js": "js jsx mjs cjs vue", "kotlin": "kt kts", "markdown": "md markdown mdx",
    "md": "md markdown mdx", "perl": "pl pm", "py": "py pyi", "python": "py pyi", "ruby": "rb", "rust": "rs",
    "sh": "sh bash zsh", "solidity": "sol", "ts": "ts tsx mts cts", "typescript": "ts tsx mts cts", "yaml": "yaml yml",
}  # fmt: skip
"""For each of ripgrep's types that is more than its own name as a suffix."""


def matching_files(folder: str, pattern: str) -> list[str]:
    os.close(os.open(folder, os.O_RDONLY | os.O_NONBLOCK))  # glob passes over a missing or forbidden one in silence
    if os.path.isfile(folder):
        return [folder]
    paths = {
        os.path.normpath(os.path.join(folder, name))
        for choice in expand_braces(pattern)
        for name in glob.iglob(choice, root_dir=folder, recursive=True, include_hidden=True)
        if ".git" not in name.split("/")
    }
    return sorted(filter(os.path.isfile, paths))


def expand_braces(pattern: str) -> Iterator[str]:
    if braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
        for choice in braces[1].split(","):
            yield from expand_braces(pattern[: braces.start()] + choice + pattern[braces.end() :])
    else:
        yield pattern


def grep(query: SimpleNamespace) -> Iterator[str]:
    flags = (re.IGNORECASE if query.ignore_case else 0) | (re.MULTILINE | re.DOTALL if query.multiline else 0)
    expression = re.compile(query.pattern, flags)
    before, after = query.before or query.context, query.after or query.context
    for path in searched_files(query):
        lines = text_lines(path)
        found = list(matches(expression, lines, query.multiline))
        hits = {index for span, _ in found for index in span}
        if query.output_mode != "content":
            if hits:
                yield f"{path}:{len(hits)}" if query.output_mode == "count" else path
            continue
        if query.only_matches:
            shown = [(span[0], text) for span, text in found if text]
        else:
            around = (range(max(hit - before, 0), min(hit + after + 1, len(lines))) for hit in hits)
            shown = [(index, lines[index]) for index in sorted(set().union(*around))]
        for index, text in shown:
            yield (":" if index in hits else "-").join((path, *[str(index + 1)] * query.numbered, text))


def searched_files(query: SimpleNamespace) -> list[str]:
    """The files of the query's type that fit one of its globs, and none of those that start with `!`."""

    def fitting(patterns: list[str]) -> set[str]:
        return {path for each in patterns for path in matching_files(query.path, each if "/" in each else f"**/{each}")}

    if os.path.isfile(query.path):
        return matching_files(query.path, "*")
    globs = [each for word in query.glob.split() for each in ([word] if "{" in word else word.split(",")) if each]
    paths = fitting([each for each in globs if each[0] != "!"] or ["*"])
    paths -= fitting([each[1:] for each in globs if each[0] == "!"])
    suffixes = tuple(f".{suffix}" for suffix in (SUFFIXES.get(query.file_type) or query.file_type).split())
    return sorted(path for path in paths if not suffixes or path.endswith(suffixes))


def matches(expression: re.Pattern[str], lines: list[str], multiline: bool) -> Iterator[tuple[range, str]]:
    """Yields each match, with the lines that it covers."""
    if not multiline:
        for index in itertools.compress(itertools.count(), map(expression.search, lines)):
            yield from ((range(index, index + 1), match[0]) for match in expression.finditer(lines[index]))
    elif lines:
        ends = list(itertools.accumulate(len(line) + 1 for line in lines))
        for match in expression.finditer("\n".join(lines)):
            last = max(match.end() - 1, match.start())
            yield range(bisect.bisect(ends, match.start()), bisect.bisect(ends, last) + 1), match[0]


def text_lines(path: str) -> list[str]:
    try:
        with open(path, errors="replace") as file:
            if "\0" in file.read(8192):
                return []
            file.seek(0)
            return text.removesuffix("\n").split("\n") if (text := file.read()) else []
    except OSError:  # a link that leads out of the sandbox
        return []


def main(tool: str, query: SimpleNamespace) -> None:
    found = iter(matching_files(query.path, query.pattern)) if tool == "Glob" else grep(query)
    found = itertools.islice(found, query.offset, None)
    for line in itertools.islice(found, query.head_limit or None):
        print(line)
    if next(found, None) is not None:
        print(f"[Only the first {query.head_limit} results are shown.]")


if __name__ == "__main__":
    try:
        main(sys.argv[1], SimpleNamespace(**json.loads(sys.argv[2])))
    except re.error as error:
        sys.exit(f"Invalid regular expression: {error}")
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
