"""Finds the paths that an agent typed. They show what it tried; `Trace.file_events` says what happened."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename, normpath
from typing import NamedTuple

from ...agent.trace import Step, ToolUse, Trace

# Not shlex: it gives up on the unbalanced quotes in a here-document, and takes a newline for a space.
_WORD = r"""(?>(?:[^\s'"|&;()<>`\\]++|\\.|'[^']*+'|"(?>(?:[^"\\]++|\\.)*)")+)"""
_HERE_DOCUMENT = r"""<<-? ?['"]?(?P<end>\w++)['"]?(?P<rest>[^\n]{0,1000}+)\n.*?(?:^\t*+(?P=end)$|\Z)"""
_COMMENT_OR_OUTPUT = rf"\#[^\n]*+|\d?>++&? *+{_WORD}"
_TOKEN = re.compile(
    rf"{_HERE_DOCUMENT}|{_COMMENT_OR_OUTPUT}|(?P<token>{_WORD}|&&|\|\||[|&;()`\n])", re.DOTALL | re.MULTILINE
)
_OPERATORS = {"&&", "||", *"|&;()`\n"}
_QUOTING = re.compile(r"""\\(.)|'([^']*+)'|"((?>(?:[^"\\]++|\\.)*))\"""", re.DOTALL)
_LAUNCHER = re.compile(
    r"(ba|z|da)?sh|python[\d.]*|node|deno|bun|npx|tsx|ts-node|ruby|perl|php|pwsh|Rscript|uv|uvx|poetry|pipx|run|env"
    r"|exec|source|\.|time|timeout|nice|nohup|sudo|xargs|command|if|then|else|do|while|!|\{|[\d.]+[smh]?"
)
IN_BACKGROUND = re.compile(r"(?<![&>|])&(?![&>])")
NEVER_READS = {"ls", "cd", "chmod", "echo", "printf", "find", "stat", "test", "[", "[[", "which", "rm", "touch"}
_MISSING = re.compile(
    r"""(?<![^\s/'"`‘])([^\s/'"`‘’:]++)['"’]?: (?:\[Errno 2\] )?(?:No such file|(?:command )?not found)"""
    r"""|Cannot find module '([^'\n]++)'"""
)
_SHELL_COULD_NOT_CD = re.compile(r"^(/\S*/)?(ba|z|da)?sh: (line )?(\d+: )?cd: ", re.MULTILINE)


@dataclass(frozen=True)
class FileAccess:
    """A word in a tool call that may name a file."""

    step: int
    use: ToolUse
    word: str
    found: bool
    launched: bool = False
    """Whether it stood where a program does."""

    def names(self, path: str) -> bool:
        """Whether the word may name a file of `Record.files_used`. Either can be the tail of the other."""
        word, inside = normpath(self.word).rpartition("../")[2], path.partition("/")[2]
        return f"/{inside}".endswith(f"/{word}") or word.endswith(f"/{inside}")


class SimpleCommand(NamedTuple):
    """A program's words, between two of the shell's operators."""

    before: str
    words: list[str]
    after: str


def is_injected(use: ToolUse) -> bool:
    """Whether the skill's body ran this command itself. It can run a script, but is not the model's tool call."""
    return use.arguments.get("injected") is True


def file_accesses(trace: Trace) -> list[FileAccess]:
    """Finds every word of the trace's tool calls that may name a file."""
    accesses: list[FileAccess] = []
    for step, use in enumerate(trace.steps):
        if not isinstance(use, ToolUse) or use.rejected == "no-such-tool":
            continue
        if use.name == "Bash":
            accesses += _in_command(step, use)
        elif use.name in ("Read", "Grep") and (path := use.arguments.get("file_path") or use.arguments.get("path")):
            accesses.append(FileAccess(step, use, str(path), found=not use.failed))
    return accesses


def missing_names(output: str) -> set[str]:
    """The names of the files and programs that a command's output says were not found."""
    return {basename(match[1] or match[2]) for match in _MISSING.finditer(output)}


def launched_names(command: str) -> set[str]:
    """The names of the programs, interpreters and scripts that a command line starts or sources."""
    starts = (words[: len(words) - len(_from_program(words)) + 1] for _, words, _ in simple_commands(command))
    return {basename(word) for words in starts for word in words}


def pipelines(step: Step) -> dict[str, int]:
    """Maps the file names that a call first uses in a pipeline to a number for that pipeline."""
    text = str(step.arguments.get("command", "")) if isinstance(step, ToolUse) else ""
    numbers: dict[str, int | None] = {}
    number = 0
    for before, words, after in simple_commands(text) if "|" in text else ():
        number += before != "|"
        for word in words if words[0] not in NEVER_READS else ():
            numbers.setdefault(basename(word), number if "|" in (before, after) else None)
    return {name: number for name, number in numbers.items() if number is not None}


def simple_commands(command: str, depth: int = 0) -> Iterator[SimpleCommand]:
    """Splits a command line into its commands, with those in substitutions and after `sh -c`."""
    words: list[str] = []
    before = ";"
    for token in [*_tokens(command), ";"]:
        if token in _OPERATORS:
            if words:
                yield SimpleCommand(before, words, token)
            if words or token != "\n":  # a line may break after `&&`
                before = token
            words = []
            continue
        word = _QUOTING.sub(lambda match: match[1] or match[2] or match[3] or "", token)
        if depth < 3 and ("$(" in word or (words and words[-1] in ("-c", "-lc", "-ec") and _is_launcher(words[0]))):
            yield from (inner._replace(before="(") for inner in simple_commands(word, depth + 1))
        if not token.startswith("\\\n"):
            words.append(word)


def _in_command(step: int, use: ToolUse) -> Iterator[FileAccess]:
    missing = missing_names(use.output)
    cd_failed = use.failed and bool(_SHELL_COULD_NOT_CD.search(use.output))
    for command in simple_commands(str(use.arguments.get("command", ""))):
        program, *arguments = _from_program(command.words)
        # An unquoted path with a space in it is cut short, and its tail is then just an argument.
        lost = cd_failed or basename(program) in missing
        yield FileAccess(step, use, program, found=not lost, launched=True)
        if basename(program) not in NEVER_READS:
            for word in arguments:
                yield FileAccess(step, use, word.rpartition("=")[2], found=not lost and basename(word) not in missing)


def _is_launcher(word: str) -> bool:
    return bool(re.match(r"\w+=", word) or _LAUNCHER.fullmatch(basename(word)))


def _tokens(command: str) -> Iterator[str]:
    """Splits a command line into words and operators.

    Comments, here-documents and the targets of redirected output are left out, as a name is only mentioned there.
    """
    for match in _TOKEN.finditer(command):
        if match["rest"]:
            yield from _tokens(match["rest"])
        elif match["token"]:
            yield match["token"]


def _from_program(words: list[str]) -> list[str]:
    """The words from the one that really runs: past assignments, interpreters and their options."""
    for index, word in enumerate(words):
        previous = words[index - 1] if index else ""
        if previous == "-m":
            return [word.replace(".", "/") + ".py", *words[index + 1 :]]
        is_option = word.startswith("-") or (previous.startswith("--") and not re.search(r"[/.][^\d]", word))
        if not (is_option or _is_launcher(word)):
            return words[index:]
    return words[-1:]
