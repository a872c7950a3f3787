"""Which files an agent read or ran, worked out from its tool calls."""

import re
from collections.abc import Iterator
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
class Contact:
    """A word in a tool call that may name a file."""

    step: int
    use: ToolUse
    word: str
    found: bool
    launched: bool = False
    """It stood where a program does."""
    turn: int = 0
    """Rises from each command of a call to the one that runs after it."""

    @property
    def ran(self) -> bool:
        return self.launched and self.found and f"{basename(self.word)}: Permission denied" not in self.use.output

    def names(self, path: str, folder: str | None = None) -> bool:
        """The working directory is unknown, so either may be the tail of the other. `folder` holds `path`."""
        word = normpath(self.word).rpartition("../")[2]
        if f"/{path}".endswith(f"/{word}"):
            return True
        parent = basename(word.removesuffix(f"/{path}"))
        return word.endswith(f"/{path}") and (folder in (None, parent) or "$" in parent)


def is_injected(use: ToolUse) -> bool:
    """A command that the skill's body ran by itself. It can run a script, but it is not the model's tool call."""
    return use.arguments.get("injected") is True


def contacts_in(trace: Trace) -> list[Contact]:
    contacts: list[Contact] = []
    for step, use in enumerate(trace.steps):
        if not isinstance(use, ToolUse):
            continue
        if use.name == "Bash":
            contacts += _in_command(step, use)
        elif use.name in ("Read", "Grep") and (path := use.arguments.get("file_path") or use.arguments.get("path")):
            contacts.append(Contact(step, use, str(path), found=not use.failed))
    return contacts


def _in_command(step: int, use: ToolUse) -> Iterator[Contact]:
    missing = {basename(match[1] or match[2]) for match in _MISSING.finditer(use.output)}
    stranded = use.failed and bool(_SHELL_COULD_NOT_CD.search(use.output))
    for turn, words in _simple_commands(str(use.arguments.get("command", ""))):
        program, *arguments = _from_program(words)
        # An unquoted path with a space in it is cut short, and its tail is then just an argument.
        lost = stranded or basename(program) in missing
        yield Contact(step, use, program, found=not lost, launched=True, turn=turn)
        if basename(program) not in _NEVER_READS:
            for word in arguments:
                found = not lost and basename(word) not in missing
                yield Contact(step, use, word.rpartition("=")[2], found, turn=turn)


def _simple_commands(command: str, depth: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The words of each, with its turn. The parts of a pipeline or of a substitution share one."""
    words: list[str] = []
    turn = 0
    for token in [*_tokens(command), ";"]:
        if token in "|&;()`\n":
            if words:
                yield turn, words
            words = []
            turn += token in "&;\n"
            continue
        word = _QUOTING.sub(lambda match: match[1] or match[2] or match[3] or "", token)
        if depth < 3 and ("$(" in word or (words and words[-1] in ("-c", "-lc", "-ec"))):
            yield from ((turn, inner) for _, inner in _simple_commands(word, depth + 1))
        if not token.startswith("\\\n"):
            words.append(word)


def _tokens(command: str) -> Iterator[str]:
    """Without comments, here-documents and the targets of redirected output, where a name is only mentioned."""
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
