"""A skill and its suite, frozen, so that a run measures one version however long it takes."""

from dataclasses import dataclass, field
from functools import cached_property

from ...fixtures.tree import File, Tree, digest_of, inside, under
from ..suites import Suite, load_suite


@dataclass(frozen=True)
class Snapshot:
    name: str
    """The skill's folder name, or the plugin's name where the suite is the plugin's own."""
    origin: str
    """Where it was read from, for messages."""
    skill: Tree
    """What is installed: never `evals/`. Empty where the suite is a plugin's own."""
    evals: Tree
    siblings: dict[str, Tree] = field(default_factory=dict)
    """The neighbouring skills that some case installs. In a plugin, all of them."""
    plugin: Tree = field(default_factory=dict)
    """The files of the enclosing plugin outside its skills and suites. Empty outside a plugin."""
    tools: Tree = field(default_factory=dict)
    """In a gate, this side's version of each tool folder that changed, by its path from the file system's root."""

    @cached_property
    def suite(self) -> Suite:
        return load_suite(self.name, self.evals, self.skill, self.origin)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.flattened())

    @cached_property
    def skill_digest(self) -> str:
        return digest_of(under("skill", self.skill) | under("plugin", self.plugin))

    @cached_property
    def suite_digest(self) -> str:
        return digest_of(self.evals)

    def flattened(self) -> Tree:
        tree = {"name": File(self.name.encode())}
        tree |= under("skill", self.skill) | under("evals", self.evals) | under("plugin", self.plugin)
        tree |= under("tools", self.tools)
        for name, sibling in self.siblings.items():
            tree |= under(f"siblings/{name}", sibling)
        return tree

    @classmethod
    def from_flattened(cls, tree: Tree, origin: str) -> "Snapshot":
        siblings = inside("siblings", tree)
        return cls(
            name=tree["name"].content.decode(),
            origin=origin,
            skill=inside("skill", tree),
            evals=inside("evals", tree),
            siblings={name: inside(name, siblings) for name in sorted({path.split("/")[0] for path in siblings})},
            plugin=inside("plugin", tree),
            tools=inside("tools", tree),
        )
