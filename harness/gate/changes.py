"""Finds what differs between two versions of a skill, and which cases could notice."""

import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from ...agent.skills.skill import BOOLEANS
from ...fixtures.tree import File, Tree, differing, under
from ..instructions import instructions, is_script
from ..run import Change
from ..skills.plugins import commands_as_skills
from ..skills.snapshot import Snapshot
from ..suites.case import Case

# All that a model sees of a skill before it chooses one.
_CATALOG_FIELDS = ("name", "description", "when_to_use", "disable-model-invocation")
_FIELDS_FOR_READERS = ("license", "compatibility", "metadata", "version", "author")

# As in ../other/notes.md, skills/other/run.sh or plugin:other.
_SIBLING_MENTION = re.compile(rb"(?:\.\./|skills/|\w:)([\w-]+)")


@dataclass(frozen=True)
class SkillDiff:
    old: Snapshot
    new: Snapshot
    renamed: bool = False

    @cached_property
    def trees(self) -> tuple[Tree, Tree]:
        """Each side's files, named as in `Record.files_used`."""
        return _files(self.old, self._siblings_used), _files(self.new, self._siblings_used)

    @cached_property
    def files(self) -> list[str]:
        return differing(*self.trees)

    def to_test(self) -> Change:
        """Lists the changes that are this skill's to answer for. Another skill of its plugin answers for its own."""
        old, new = self.trees
        files = [path for path in self.files if not path.startswith("plugin/skills/") and not _is_instructions(path)]
        if _instructions_beyond_catalog(self.old.skill) != _instructions_beyond_catalog(self.new.skill):
            files.insert(0, "skill/SKILL.md")
        return Change(
            files=files,
            scripts=[path for path in files if (file := new.get(path)) and is_script(path, file)],
            removed=[path for path in files if path in old and path not in new and not _is_instructions(path)],
            description=bool(self.new.skill) and self.description_changed,
        )

    def syntax_errors(self) -> Iterator[tuple[str, str]]:
        """Yields each changed script that parsed and no longer does, with the reason."""
        old, new = self.trees
        for path in self.to_test().scripts:
            if path in old and (problem := syntax_error(path, new[path])) and not syntax_error(path, old[path]):
                yield path, problem

    def dangling_files(self) -> list[str]:
        """Lists the removed files that the new instructions still name."""
        body, kept = instructions(self.new.skill).body, [f"/{path}" for path in self.new.skill]
        return [
            path
            for path in sorted(self.old.skill.keys() - self.new.skill.keys())
            if not any(other.lower().endswith(f"/{path}".lower()) and other[1:] in body for other in kept)
            and re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w/-]|\.\w)", body)
            and not _is_instructions(f"skill/{path}")
        ]

    @cached_property
    def _changed_siblings(self) -> list[str]:
        return differing(self.old.siblings, self.new.siblings)

    @cached_property
    def _siblings_used(self) -> set[str]:
        """The other skills of its plugin that changed and that it names. A plugin's own suite uses them all."""
        changed = set(self._changed_siblings) if self.new.plugin else set()
        if changed and self.new.skill:
            changed &= {name.decode() for f in self.new.skill.values() for name in _SIBLING_MENTION.findall(f.content)}
        return changed

    @cached_property
    def description_changed(self) -> bool:
        if not self.new.skill:
            return self._sibling_description_changed
        return self.renamed or _catalog_entry(self.old.skill) != _catalog_entry(self.new.skill)

    @cached_property
    def _sibling_description_changed(self) -> bool:
        old, new, changed = self.old.siblings, self.new.siblings, self._changed_siblings
        return any(_catalog_entry(old.get(name, {})) != _catalog_entry(new.get(name, {})) for name in changed)

    def reaches(self, case: Case) -> bool:
        if case.trigger is not None:
            return self.description_changed or self._sibling_description_changed
        return self.renamed or bool(self.files) or any(name in self._changed_siblings for name in case.siblings)

    @cached_property
    def removed_cases(self) -> list[str]:
        return [name for name in self.old.suite.cases if name not in self.new.suite.cases]

    @cached_property
    def edited_cases(self) -> list[str]:
        """Those that read differently, or that lean on a file in `evals/` that does."""
        old, new = self.old.suite.cases, self.new.suite.cases
        suites = {*self.old.suite.files, *self.new.suite.files}
        files = (set(differing(self.old.evals, self.new.evals)) & self.old.evals.keys()) - suites
        return [
            name
            for name, case in old.items()
            if name in new and (repr(case) != repr(new[name]) or any(map(case.uses_file, files)))
        ]


def _files(snapshot: Snapshot, siblings: set[str]) -> Tree:
    tree = under("skill", snapshot.skill) | under("plugin", snapshot.plugin) | under("tools", snapshot.tools)
    commands = commands_as_skills(snapshot.plugin)
    for name in siblings & snapshot.siblings.keys():
        if snapshot.siblings[name] != commands.get(name):
            tree |= under(f"plugin/skills/{name}", snapshot.siblings[name])
    return tree


def _is_instructions(path: str) -> bool:
    return path.lower() == "skill/skill.md"


def _catalog_entry(skill: Tree) -> list[object]:
    document = instructions(skill)
    if isinstance(flag := document.fields.get("disable-model-invocation"), str) and BOOLEANS.get(flag.lower()):
        return []
    # Without a description, a host shows the start of the body.
    fields = [document.fields.get(name) for name in _CATALOG_FIELDS]
    return [_fingerprint(fields, {}), None if document.fields.get("description") else document.body]


def _instructions_beyond_catalog(skill: Tree) -> tuple[str, int]:
    document, left_out = instructions(skill), _CATALOG_FIELDS + _FIELDS_FOR_READERS
    fields = {name: value for name, value in document.fields.items() if name not in left_out}
    return document.body, _fingerprint(fields, {})


def _fingerprint(value: object, known: dict[int, int]) -> int:
    """Hashes a YAML value. Comparing two with `==` would follow every alias, which can take for ever."""
    if not isinstance(value, dict | list):
        return hash(value)
    if id(value) not in known:
        known[id(value)] = 0  # in case it holds itself
        items = value.items() if isinstance(value, dict) else enumerate(value)
        known[id(value)] = hash(frozenset((key, _fingerprint(item, known)) for key, item in items))
    return known[id(value)]


def syntax_error(path: str, script: File) -> str | None:
    """Says why a Python, shell or JavaScript file does not parse. Nothing in it is run."""
    suffix, first_line = PurePosixPath(path).suffix, script.content.partition(b"\n")[0]
    interpreter = re.match(rb"#!.*\b(python|bash|sh|node|zsh|ksh|fish)[\d.]*\b", first_line)
    match interpreter[1].decode() if interpreter else suffix:
        case "python" | ".py":
            try:
                with warnings.catch_warnings(action="ignore"):
                    compile(script.content, path, "exec", dont_inherit=True)
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                return str(error) or type(error).__name__
        case "bash" | "sh" | ".sh" | ".bash":
            return _parser_says(["bash", "-O", "extglob", "-n"], script)
        case "node" | ".js" | ".mjs" | ".cjs" if suffix != ".ts":
            check = ["node", "--check", "--input-type"]
            return _parser_says([*check, "module"], script) and _parser_says([*check, "commonjs"], script)
    return None


def _parser_says(command: list[str], script: File) -> str | None:
    if not (program := shutil.which(command[0])):
        return None
    done = subprocess.run([program, *command[1:]], input=script.content, capture_output=True, env={})
    lines = done.stderr.decode(errors="replace").splitlines()
    return next((line for line in lines if re.search(r"(?i)syntax ?error|unexpected EOF", line)), None)


def with_name(snapshot: Snapshot, name: str) -> Tree:
    """Returns a snapshot's `evals/`, with its cases calling the skill by another name."""
    old = re.escape(os.fsencode(snapshot.name))
    before = rb"""(?:(?<![\w/.-])/(?:[\w-]+:)?|skills/|skill(?:_name|_loaded)?["']?: *["']?)"""
    mention = re.compile(rb"(%b)%b(?![\w-]|\.\w)|(?<![\w-])%b(?=`? skill\b)" % (before, old, old))
    return {
        path: file._replace(content=mention.sub(lambda found: (found[1] or b"") + os.fsencode(name), file.content))
        if path in snapshot.suite.files or PurePosixPath(path).name in ("prompt.md", "case.yaml")
        else file
        for path, file in snapshot.evals.items()
    }
