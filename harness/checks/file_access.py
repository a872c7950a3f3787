"""Which files an agent read or ran, worked out from its tool calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename, normpath

from ...agent.trace import ToolUse, Trace

# Not shlex: it gives up on the unbalanced quotes in a here-document, and takes a newline for a space.
_WORD = r"""(?:[^\s'"|&;()<>`\\]++|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+")++"""
_HERE_DOCUMENT = r"""<<-? ?['"]?(?P<end>\w++)['"]?(?P<rest>[^\n]{0,1000}+)\n.*?(?:^\t*+(?P=end)$|\Z)"""
_COMMENT_OR_OUTPUT = rf"\#[^\n]*+|\d?>++&? *+{_WORD}"
_TOKEN = re.compile(rf"{_HERE_DOCUMENT}|{_COMMENT_OR_OUTPUT}|(?P<token>{_WORD}|[|&;()`\n])", re.DOTALL | re.MULTILINE)
_QUOTING = re.compile(r"""\\(.)|'([^']*+)'|"((?:[^"\\]++|\\.)*+)\"""", re.DOTALL)
_LAUNCHER = re.compile(
    r"(ba|z|da)?sh|python[\d.]*|node|deno|bun|npx|tsx|ts-node|ruby|perl|php|pwsh|Rscript|uv|uvx|poetry|pipx|run|env"
    r"|exec|source|\.|time|timeout|nice|nohup|sudo|xargs|command|if|then|else|do|while|!|\{|[\d.]+[smh]?"
)
_NEVER_READS = {"ls", "cd", "chmod", "echo", "printf", "find", "stat", "test", "[", "[[", "which", "rm", "touch"}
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
    sequence: int = 0
    """Its command's place in the order of one call's commands."""

    @property
    def ran(self) -> bool:
        return self.launched and self.found and f"{basename(self.word)}: Permission denied" not in self.use.output

    def names(self, path: str, folder: str | None = None) -> bool:
        """Whether the word names `path`, which lies in `folder`.

        The working directory is unknown, so either may be the tail of the other.
        """
        word = normpath(self.word).rpartition("../")[2]
        if f"/{path}".endswith(f"/{word}"):
            return True
        parent = basename(word.removesuffix(f"/{path}"))
        return word.endswith(f"/{path}") and (folder in (None, parent) or "$" in parent)


def is_injected(use: ToolUse) -> bool:
    """Whether the skill's body ran this command itself. It can run a script, but is not the model's tool call."""
    return use.arguments.get("injected") is True


def file_accesses(trace: Trace) -> list[FileAccess]:
    """Finds every word of the trace's tool calls that may name a file."""
    accesses: list[FileAccess] = []
    for step, use in enumerate(trace.steps):
        if not isinstance(use, ToolUse):
            continue
        if use.name == "Bash":
            accesses += _in_command(step, use)
        elif use.name in ("Read", "Grep") and (path := use.arguments.get("file_path") or use.arguments.get("path")):
            accesses.append(FileAccess(step, use, str(path), found=not use.failed))
    return accesses


def program_of(arguments: Sequence[str]) -> FileAccess | None:
    """Finds the script or program that a process runs, from its arguments. None for `sh -c` and the like."""
    if not arguments or {"-c", "-lc", "-ec"} & set(arguments[:3]):
        return None
    word = _from_program(list(arguments))[0]
    return FileAccess(0, ToolUse(name="Bash", arguments={}), word, found=True, launched=True)


def _in_command(step: int, use: ToolUse) -> Iterator[FileAccess]:
    missing = {basename(match[1] or match[2]) for match in _MISSING.finditer(use.output)}
    cd_failed = use.failed and bool(_SHELL_COULD_NOT_CD.search(use.output))
    for sequence, words in _simple_commands(str(use.arguments.get("command", ""))):
        program, *arguments = _from_program(words)
        # An unquoted path with a space in it is cut short, and its tail is then just an argument.
        lost = cd_failed or basename(program) in missing
        yield FileAccess(step, use, program, found=not lost, launched=True, sequence=sequence)
        if basename(program) not in _NEVER_READS:
            for word in arguments:
                found = not lost and basename(word) not in missing
                yield FileAccess(step, use, word.rpartition("=")[2], found, sequence=sequence)


def _simple_commands(command: str, depth: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Splits a command line into each command's sequence number and words.

    The parts of a pipeline or of a substitution share a number.
    """
    words: list[str] = []
    sequence = 0
    for token in [*_tokens(command), ";"]:
        if token in "|&;()`\n":
            if words:
                yield sequence, words
            words = []
            sequence += token in "&;\n"
            continue
        word = _QUOTING.sub(lambda match: match[1] or match[2] or match[3] or "", token)
        if depth < 3 and ("$(" in word or (words and words[-1] in ("-c", "-lc", "-ec"))):
            yield from ((sequence, inner) for _, inner in _simple_commands(word, depth + 1))
        if not token.startswith("\\\n"):
            words.append(word)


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
        if not (is_option or re.match(r"\w+=", word) or _LAUNCHER.fullmatch(basename(word))):
            return words[index:]
    return words[-1:]
