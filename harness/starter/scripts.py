"""Works out, by reading alone, how a skill's script is called and what input would fit it."""

import ast
import json
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename, splitext
from typing import Any, NamedTuple

from ...fixtures.tree import Tree

_FILE_NAME = re.compile(r"[\w./-]*(?:\w\.[a-z][a-z0-9]{0,4}|[a-z]file)")
_PLACEHOLDER = re.compile(r"[<\[{$*…]|\.\.\.|path/to|^[/~]|\.\./|://|^[A-Z]+_[A-Z_]+$")
_NAMES_A_FILE = re.compile(r"(?i)(?<![a-z])(?:files?|filename|path|input|csv|json|log)(?![a-z])")
_NAMES_A_FOLDER = re.compile(r"(?i)(?<![a-z])(?:dir|directory|folder|repo|repository|project|root)(?![a-z])")
_NAMES_AN_OUTPUT = re.compile(r"(?i)^-o$|(?<![a-z])(?:out|output|save|export|dest)(?![a-z])")
_SUFFIX = re.compile(r"(?i)(?<![a-z])(csv|json|yaml|pdf|docx|xlsx|pptx|html|xml|png|markdown|te?xt)(?![a-z])")
_REACHES_OUT = re.compile(
    r"(?m)^\s*(?:import|from) (?:subprocess|urllib|requests|httpx|socket)\b|child_process|\bfetch\("
)
_CALLS_A_SERVICE = re.compile(r"(?m)^[^#\n]*\b(?:curl|wget|gh|npm|pnpm|git|docker) ")
_COMPLAINT = re.compile(r"(?i)usage|stderr|error:|not found|no such|invalid|print_help|\bprovide\b")
_LARGEST_SCRIPT = 500_000
_LARGEST_SAMPLE = 200_000


@dataclass
class Call:
    """A script's arguments, with what a case must provide for them."""

    words: list[str] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Any] = field(default_factory=dict)
    from_skill: list[str] = field(default_factory=list)
    samples: dict[str, str] = field(default_factory=dict)
    """The text of each file that `files` copies from `evals/`."""
    lacking: list[str] = field(default_factory=list)
    """What the author must add before the script can work."""
    is_documented: bool = False
    """Whether its arguments are those of a command in SKILL.md."""

    @property
    def should_work(self) -> bool:
        """Whether nothing in it is a guess. A script may rightly refuse made-up data."""
        is_made_up = self.variables or any("generate" in file for file in self.files.values())
        return not is_made_up and bool(self.is_documented or self.files or self.from_skill)


class _Declaration(NamedTuple):
    """A call of argparse's `add_argument`, or of its `add_parser` for a command."""

    is_command: bool
    names: list[str]
    options: dict[str | None, ast.expr]


@dataclass
class Script:
    """One of a skill's scripts. Python is parsed, and any other language is known by its usage line."""

    path: str
    skill: Tree
    body: str

    @cached_property
    def text(self) -> str:
        return self.skill[self.path].content[:_LARGEST_SCRIPT].decode(errors="replace")

    @cached_property
    def nodes(self) -> list[ast.AST]:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(self.text))) if self.path.endswith(".py") else []
        return []

    @property
    def is_program(self) -> bool:
        """False for a module or an example, which is there to be imported or read."""
        if self.path.endswith(".py"):
            return bool(re.search(r"__main__|argv|argparse|^print\(", self.text, re.MULTILINE))
        return self.text.startswith("#!") or self.path.endswith((".sh", ".bash")) or "process.argv" in self.text

    @property
    def imports(self) -> list[str]:
        """The modules that it needs from outside Python and the skill."""
        top = self.nodes[0].body if self.nodes and isinstance(self.nodes[0], ast.Module) else []
        names = [alias.name for node in top if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module or "" for node in top if isinstance(node, ast.ImportFrom) and not node.level]
        own = {splitext(part)[0] for path in self.skill for part in path.split("/")}
        return sorted({name.partition(".")[0] for name in names} - own - sys.stdlib_module_names)

    @property
    def exits_on_findings(self) -> bool:
        """Whether it may end with an error code although it worked, as a linter does."""
        if not self.nodes:
            return any(not _COMPLAINT.search(line) for line in re.findall(r"(?m)^.*\bexit[ (]+[1-9$].*", self.text))
        mains = [node for node in self.nodes if isinstance(node, ast.FunctionDef) and node.name == "main"]
        endings = [node for main in mains for node in ast.walk(main) if isinstance(node, ast.Return)]
        codes = {node: node.value for node in endings} | {
            node: node.args[0]
            for node in self.nodes
            if isinstance(node, ast.Call) and node.args and _name_of(node.func) in ("exit", "SystemExit")
        }
        lines = self.text.split("\n")
        return any(
            code is not None
            and ast.unparse(code) not in ("0", "None", "main()")
            and not _COMPLAINT.search(" ".join(lines[max(0, node.lineno - 3) : node.lineno]))
            for node, code in codes.items()
        )

    def call(self) -> Call:
        """Takes the arguments from a command in SKILL.md, or else from what the script declares."""
        documented = (self._from_example(words) for words in self._examples())
        usable = [call for call in documented if call.words]
        # Of several examples, one that gives the script an input tests most.
        ranked = sorted(usable, key=lambda call: (bool(call.lacking), not (call.files or call.from_skill)))
        call = ranked[0] if ranked else self._from_declarations()
        if "stdin" in self.text and not (call.files or call.from_skill):
            call.lacking.append("what it reads from standard input")
        if _REACHES_OUT.search(self.text) or (not self.nodes and _CALLS_A_SERVICE.search(self.text)):
            call.lacking.append("stubs for the programs or services that it calls")
        return call

    def add_argument(self, call: Call, name: str, about: str = "", kind: str = "", choices: Any = None) -> None:
        """Adds a value for an argument, going by its name, its help and its type."""
        name = re.sub(r"^[^a-z]+|_+$", "", re.sub(r"\W+", "_", name.lower()))[:40] or "value"
        suffix = next((found[1].lower() for text in (name, about) if (found := _SUFFIX.search(text))), "")
        suffix = {"text": "txt", "markdown": "md"}.get(suffix, suffix) or self._suffix_read()
        if isinstance(choices, list | tuple) and choices:
            call.variables[name] = {"generate": "choice", "from": [str(choice) for choice in choices]}
        elif kind in ("int", "float"):
            call.variables[name] = {"generate": "integer" if kind == "int" else "number", "min": 1, "max": 100}
            call.lacking += [f"a sensible range for {name}"]
        elif _NAMES_AN_OUTPUT.search(name):
            call.words.append(f"{name}.{suffix}")
        elif _NAMES_A_FOLDER.search(f"{name} {about}"):
            self._add_folder(call, name)
        elif _NAMES_A_FILE.search(f"{name} {about}"):
            self._add_input(call, f"{name.removesuffix(f'_{suffix}')}.{suffix}")
        else:
            call.variables[name] = {"generate": "word"}
        call.words += [f"{{{{{name}}}}}"] * (name in call.variables)

    def _examples(self) -> Iterator[list[str]]:
        name = re.escape(basename(self.path))
        start = rf"(?m)(?:\b(?:python3?|bash|sh|node|run) +|^ *|`)\S{{0,200}}{name}\"? ([^`\n]+)"
        for rest in re.findall(start, re.sub(r"\\\n\s*", "", self.body))[:20]:
            with suppress(ValueError):
                yield shlex.split(re.split(r" (?:[|#]|2?>|&&)", f" {rest}")[0])

    def _from_example(self, words: list[str]) -> Call:
        call = Call(is_documented=True)
        words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
        if any(map(_PLACEHOLDER.search, words)) or {"-h", "--help", "-"} & set(words) or not self._accepts(words):
            return call
        for before, word in zip(["", *words], words, strict=False):
            if before.startswith("-") and _NAMES_AN_OUTPUT.search(before):
                call.words.append(basename(word) or "out")
            elif _FILE_NAME.fullmatch(word):
                self._add_input(call, word.removeprefix("./"))
            elif word == "." or re.fullmatch(r"[\w.-]*/[\w./-]*", word) or _NAMES_A_FOLDER.search(before):
                self._add_folder(call, word.strip("./") or "project")
            else:
                call.words.append(word)
        return call

    @cached_property
    def _declared(self) -> list[_Declaration]:
        calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        return [
            _Declaration(_name_of(node.func) == "add_parser", names, {key.arg: key.value for key in node.keywords})
            for node in sorted(calls, key=lambda node: node.lineno)
            if _name_of(node.func) in ("add_parser", "add_argument")
            and (names := [name for name in map(_literal, node.args) if isinstance(name, str)])
        ]

    def _accepts(self, words: list[str]) -> bool:
        """Whether the script declares each of these options, and requires no others. Examples go out of date."""
        known = {name for declared in self._declared for name in declared.names}
        required = [names for _, names, options in self._declared if _literal(options.get("required"))]
        has_commands = any(declared.is_command for declared in self._declared)
        is_complete = has_commands or all(set(names) & set(words) for names in required)
        return not known or (is_complete and all(word in known for word in words if word.startswith("--")))

    def _from_declarations(self) -> Call:
        call, has_command = Call(), False
        for is_command, names, options in self._declared:
            if is_command:
                if has_command:  # the rest belongs to the other commands
                    break
                has_command = True
                call.words.append(names[0])
            else:
                name, about = max(names, key=len), str(_literal(options.get("help")) or "")
                # Many scripts fall back on built-in data, and then show nothing of how they read a file.
                is_input = name in ("--input", "--file") and not call.words
                is_optional = name.startswith("-") and not _literal(options.get("required"))
                if is_input or not is_optional:
                    call.words += [name] * name.startswith("-")
                    self.add_argument(
                        call, name, about, _name_of(options.get("type")), _literal(options.get("choices"))
                    )
        usage = re.search(r"(?im)usage: +[^\n<\[]*([<\[].*)", self.text) if "add_argument" not in self.text else None
        # Without any in angle brackets, those in square ones are not optional.
        for name in (re.findall(r"<([^>]+)>", usage[1]) or re.findall(r"\[(\w[^]]*)]", usage[1])) if usage else ():
            self.add_argument(call, name)
        # A word drawn at random is seldom what a script wants.
        call.lacking += [f"a value for {name}" for name, value in call.variables.items() if value["generate"] == "word"]
        if not call.words and re.search(r"argv\[|\.argv\.|\$\{?1|import (?:argparse|click|typer)", self.text):
            call.lacking.append("its arguments")
        return call

    # Inputs

    def _add_folder(self, call: Call, name: str) -> None:
        call.words.append(name)
        call.files[name] = {"copy": f"inputs/{name}"}
        call.lacking.append(f"a folder at evals/inputs/{name}")

    def _add_input(self, call: Call, path: str) -> None:
        name, suffix = basename(path), splitext(path)[1]
        if shipped := path if path in self.skill else self._shipped_sample(suffix):
            call.words.append(shipped)
            call.from_skill.append(shipped)
            return
        call.words.append(name)
        call.files[name] = {"copy": f"inputs/{name}"}
        if suffix in (".txt", ".md", ".log"):
            call.files[name] = {"generate": "text"}
        elif suffix == ".csv" and (columns := self._columns()):
            call.files[name] = {"generate": "csv", "columns": columns}
        elif suffix == ".json" and (sample := max(self._written_samples(), key=self._fit, default=None)):
            place = f"inputs/{splitext(basename(self.path))[0]}/{name}"
            call.files[name], call.samples[place] = {"copy": place}, json.dumps(sample, indent=2) + "\n"
        else:
            call.lacking.append(f"a file at evals/inputs/{name}")

    def _suffix_read(self) -> str:
        return "csv" if "csv." in self.text else "json" if re.search(r"json\.load|JSON\.parse", self.text) else "txt"

    @cached_property
    def _keys(self) -> set[str]:
        """The keys that the script looks up."""
        return {key for node in self.nodes if isinstance(key := _looked_up(node)[1], str)}

    def _fit(self, sample: Any) -> int:
        """How many of a sample's outermost keys the script looks up. 0 if that is under a third of them."""
        first = sample[0] if isinstance(sample, list) and sample else sample
        read = len(self._keys.intersection(first)) if isinstance(first, dict) else 0
        return read if read and 3 * read >= len(first) else 0

    def _shipped_sample(self, suffix: str) -> str | None:
        fits = {}
        for path, file in self.skill.items():
            is_sample = re.search(r"(?i)sample|example|input", path) and not re.search(r"(?i)expected|output", path)
            if is_sample and path.endswith(suffix) and len(file.content) < _LARGEST_SAMPLE:
                text = file.content.decode("utf-8-sig", "replace")
                header = dict.fromkeys(text.partition("\n")[0].strip().split(","))
                fits[path] = self._fit(header if suffix == ".csv" else _json(text))
        return max(filter(fits.get, fits), key=fits.__getitem__, default=None)

    def _written_samples(self) -> Iterator[Any]:
        """Yields the sample inputs that stand in the script, or in SKILL.md."""
        for node in self.nodes:
            if isinstance(node, ast.Assign) and re.search(r"(?i)sample|demo|example", _name_of(node.targets[0])):
                value = _literal(node.value)
                with suppress(TypeError):
                    if self._fit(sample := _json(value if isinstance(value, str) else json.dumps(value))):
                        yield sample
        for before, block in re.findall(r"(?s)([^\n]{0,200}\n+)```json\n(.*?)```", self.body):
            if re.search(r"(?i)input", before) and self._fit(sample := _json(block)):
                yield sample

    def _columns(self) -> dict[str, Any]:
        """The columns that the script reads from a `row`, or takes as an option's default."""
        names = [key for owner, key in map(_looked_up, self.nodes) if owner == "row" and isinstance(key, str)]
        names += re.findall(r"""--[\w-]+-col(?:umn)?["'],\s*default=["']([^"']+)""", self.text)
        return {name: self._column(name) for name in names[:20]}

    def _column(self, name: str) -> dict[str, Any]:
        converted = re.search(rf"""\b(int|float|Decimal)\(\s*row(?:\[|\.get\()["']{re.escape(name)}["']""", self.text)
        if converted or re.search(r"(?i)(?:^|_)id$", name):
            return {"generate": "number" if converted and converted[1] != "int" else "integer", "min": 1, "max": 50}
        return {"generate": "date" if re.search(r"(?i)(?<![a-z])(?:date|day)", name) else "word"}


def _name_of(node: ast.AST | None) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _looked_up(node: ast.AST) -> tuple[str, Any]:
    """Returns the owner and the key of `owner[key]` or `owner.get(key)`."""
    match node:
        case ast.Subscript(owner, ast.Constant(key), ast.Load()):
            return _name_of(owner), key
        case ast.Call(ast.Attribute(owner, "get"), [ast.Constant(key), *_]):
            return _name_of(owner), key
    return "", None


def _literal(node: ast.expr | None) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return node and ast.literal_eval(node)
    return None


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None
