"""Runs Glob and Grep inside the sandbox, where only the standard library can be imported."""

import glob
import itertools
import json
import os
import re
import sys
from collections.abc import Iterator
from types import SimpleNamespace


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
    expression = re.compile(query.pattern, re.IGNORECASE if query.ignore_case else 0)
    for path in matching_files(query.path, query.glob if "/" in query.glob else f"**/{query.glob}"):
        lines = text_lines(path)
        hits = set(itertools.compress(itertools.count(), map(expression.search, lines)))
        if query.output_mode == "content":
            around = (range(max(hit - query.context, 0), min(hit + query.context + 1, len(lines))) for hit in hits)
            for index in sorted(set().union(*around)):
                yield (":" if index in hits else "-").join((path, str(index + 1), lines[index]))
        elif hits:
            yield f"{path}:{len(hits)}" if query.output_mode == "count" else path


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
