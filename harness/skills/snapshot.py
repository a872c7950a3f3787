"""Snapshots of skills, so that a run measures one version however long it takes."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import PurePosixPath

from skilltrial.errors import FixtureError, InputError

from ...agent.skills.skill import PLUGIN_MANIFEST
from ...fixtures.tree import File, Tree, digest_of, inside, under
from ..instructions import instructions, is_script
from ..suites.case import Case, Suite
from ..suites.eval_files import OUTSIDE
from ..suites.loading import load_suite, readable_answers

HOOKS_NOT_RUN = "It comes with hooks, which only Claude Code runs. To test it with them, use --host claude-code."
_SUITE_FILE = re.compile(r"(?i)evals/(?:trials|evals)\.(?:ya?ml|jsonl?)")
_MODULE = re.compile(r"(?:No module named|Cannot find (?:module|package)|cannot import name) '([^'\n]++)'")


class SharedTree(dict[str, File]):
    """A folder's files that many snapshots hold. It is hashed once, so it must never be changed."""

    @cached_property
    def digest(self) -> str:
        return digest_of(self)

    def __eq__(self, other: object) -> bool:
        return self.digest == other.digest if isinstance(other, SharedTree) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def as_shared(tree: Tree) -> SharedTree:
    return tree if isinstance(tree, SharedTree) else SharedTree(tree)


def digest_of_group(trees: dict[str, SharedTree]) -> str:
    return sha256(json.dumps({name: tree.digest for name, tree in trees.items()}, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Snapshot:
    """A skill and its suite, frozen in memory with the siblings and plugin that it is installed with."""

    name: str
    """The skill's folder name, or the plugin's name where the suite is the plugin's own."""
    origin: str
    """Where it was read from, for messages."""
    skill: Tree
    """What is installed: never `evals/`. Empty where the suite is a plugin's own."""
    evals: Tree
    """The suite's files, with those that lie outside `evals/` under `OUTSIDE`."""
    siblings: dict[str, Tree] = field(default_factory=dict)
    """The neighbouring skills that some case installs. In a plugin, all of them."""
    plugin: Tree = field(default_factory=dict)
    """The files of the enclosing plugin outside its skills and suites. Empty outside a plugin."""
    tools: Tree = field(default_factory=dict)
    """In a gate, this side's version of each tool folder that changed, by its path from the file system's root."""
    left_out: dict[str, str] = field(default_factory=dict)
    """What git ignores and is not here: each name as in `flattened`, with its path from the skill's folder."""
    unversioned: dict[str, str] = field(default_factory=dict, compare=False)
    """The files that are here although git ignores them, named in the same way. This is not stored."""

    @cached_property
    def suite(self) -> Suite:
        try:
            suite = load_suite(
                self.name, self.evals, self.skill, self.origin, {} if self.skill else self.siblings, self.plugin
            )
        except InputError as error:
            error.message += self.advice_for(error.message)
            raise
        suite.warnings += [self.advice_on(path) for name, path in self.left_out.items() if _SUITE_FILE.fullmatch(name)]
        suite.warnings += [f"In the plugin, {text}" for text in readable_answers(self.plugin, suite)]
        return suite

    def with_suite(self, suite: Suite) -> "Snapshot":
        """Returns a copy that has this suite, instead of reading its own."""
        copy = replace(self)
        vars(copy)["suite"] = suite
        return copy

    @property
    def inputs_on_offer(self) -> Tree:
        """The files that a case's `from_skill` can name."""
        return (self.skill or self.plugin) | inside(OUTSIDE, self.evals)

    @cached_property
    def has_hooks(self) -> bool:
        manifest = self.plugin.get(PLUGIN_MANIFEST)
        declared = manifest is not None and bool(re.search(rb'"hooks"\s*:', manifest.content))
        return declared or "hooks/hooks.json" in self.plugin or "hooks" in instructions(self.skill).fields

    def validate_case(self, case: Case) -> None:
        """Refuses a case that would go wrong in every trial, as when an oracle cannot read its data."""
        try:
            if case.skill not in (None, *([self.name] if self.skill else self.siblings)):
                raise FixtureError(f"'skill' names '{case.skill}', which is not among the skills under test")
            case.validate_oracles(self.evals)
        except FixtureError as error:
            message = f"case '{case.name}': {error}"
            raise InputError(message + "." * (message[-1] not in ".?"), file=f"{self.origin}/evals") from None

    @cached_property
    def digest(self) -> str:
        hashes = digest_of(self.own_files), digest_of_group(self.parts), digest_of_group(self.group)
        return sha256("".join(hashes).encode()).hexdigest()

    @cached_property
    def skill_digest(self) -> str:
        return digest_of(under("skill", self.skill) | under("plugin", self.plugin))

    @cached_property
    def suite_digest(self) -> str:
        return digest_of(self.evals)

    @cached_property
    def shipped(self) -> Tree:
        """The files under test, named as in `Record.files_used`."""
        files = under("skill", self.skill) | under("tools", self.tools) | under("plugin", self.plugin)
        for name, tree in self.siblings.items() if self.plugin else ():
            files |= under(f"plugin/skills/{name}", tree)
        return files

    @cached_property
    def shipped_scripts(self) -> Tree:
        return {path: file for path, file in self.shipped.items() if is_script(path, file)}

    @cached_property
    def shipped_by_name(self) -> dict[str, list[str]]:
        """The paths in `shipped`, by their last names."""
        paths: dict[str, list[str]] = {}
        for path in self.shipped:
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths

    @property
    def own_files(self) -> Tree:
        """The small part that it shares with no other snapshot: its name, its suite, and what was left out."""
        tree = {"name": File(self.name.encode())} | under("evals", self.evals)
        return tree | ({"left-out": File(json.dumps(self.left_out).encode())} if self.left_out else {})

    @cached_property
    def parts(self) -> dict[str, SharedTree]:
        return {name: as_shared(getattr(self, name)) for name in ("skill", "plugin", "tools") if getattr(self, name)}

    @cached_property
    def group(self) -> dict[str, SharedTree]:
        """Its siblings with the skill itself, which is the same for every one of them. Empty if it has none."""
        own = {self.name: self.parts["skill"]} if self.skill and self.siblings else {}
        return own | {name: as_shared(sibling) for name, sibling in self.siblings.items()}

    @classmethod
    def from_parts(cls, own_files: Tree, parts: dict[str, Tree], group: dict[str, Tree], origin: str) -> "Snapshot":
        name, skill = own_files["name"].content.decode(), parts.get("skill", {})
        return cls(
            name=name,
            origin=origin,
            skill=skill,
            evals=inside("evals", own_files),
            siblings={other: tree for other, tree in sorted(group.items()) if other != name or tree is not skill},
            plugin=parts.get("plugin", {}),
            tools=parts.get("tools", {}),
            left_out=json.loads(own_files["left-out"].content) if "left-out" in own_files else {},
        )

    def flattened(self) -> Tree:
        """All its files as one tree."""
        tree = self.own_files | under("skill", self.skill) | under("plugin", self.plugin) | under("tools", self.tools)
        for name, sibling in self.siblings.items():
            tree |= under(f"siblings/{name}", sibling)
        return tree

    @classmethod
    def from_flattened(cls, tree: Tree, origin: str) -> "Snapshot":
        siblings: dict[str, Tree] = {}
        for path, file in inside("siblings", tree).items():
            name, _, rest = path.partition("/")
            siblings.setdefault(name, {})[rest] = file
        return cls.from_parts(
            tree, {name: inside(name, tree) for name in ("skill", "plugin", "tools")}, siblings, origin
        )

    def where_to_set(self, line: str) -> str:
        """Shows a line among this skill's settings, as the end of a sentence."""
        return f"in skilltrial.yaml:\nskills:\n  {_as_yaml(self.name)}:\n    {line}"

    def advice_on(self, path: str) -> str:
        """Says that a file was left out, and how to bring it in."""
        if PurePosixPath(path).name == ".env":
            setting = self.where_to_set("variables: [NAME]")
            return f"{path} is never installed. Export what the skill needs, and name it {setting}"
        if PurePosixPath(path).name == "pyvenv.cfg":
            return (
                f"{PurePosixPath(path).parent} is a virtual environment, which is never installed. Have the skill use "
                f"python3, and name its packages {self.where_to_set('packages: [NAME]')}"
            )
        setting = self.where_to_set(f"include_ignored: [{_as_yaml(path)}]")
        return f"git ignores {path}, so it was left out of the skill. If it is needed, name it {setting}"

    def advice_for(self, message: str) -> str:
        """The advice to add to a message that names a left-out file, if it does."""
        return next((f"\n{self.advice_on(path)}" for path in self.left_out.values() if is_named(path, message)), "")


def _as_yaml(text: str) -> str:
    return text if re.fullmatch(r"[\w.][\w./-]*", text) else json.dumps(text)


def is_named(path: str, text: str) -> bool:
    """Whether the text names this file or folder, as a path or as a module."""
    name = PurePosixPath(path).name
    for module in _MODULE.findall(text):
        if name.partition(".")[0] in re.split(r"[./]", module) or (name == "node_modules" and module[0] not in "./"):
            return True
    # A bare word such as "build" is prose.
    word = re.escape(name)
    pattern = rf"(?<![\w.-]){word}" if "." in name else rf"(?:[/'\"`]{word}|(?<![\w.-]){word}(?=[/:]))"
    return name in text and bool(re.search(rf"{pattern}(?![\w-]|\.\w)", text))
