"""Reads other versions of a skill, so that each can stand in for it and differ in nothing else."""

import json
import re
from dataclasses import replace
from pathlib import Path

from skilltrial.errors import InputError

from ...agent.skills.skill import is_skill_file
from ...fixtures.tree import Tree, inside, part_at
from ..instructions import instructions
from ..suites.eval_files import OUTSIDE
from .reader import Needs, SnapshotReader
from .snapshot import Snapshot
from .targets import Source, evals_folder, shown, sources_of

_NAME_FIELD = re.compile(rb"(?im)^name[ \t]*:[^\r\n]*(?:\r?\n[ \t]+[^\r\n]*)*")


def variant_sources(targets: list[str], variants: list[str]) -> list[Source]:
    """Finds the one target skill, and then its variants."""
    found: dict[Path, Source] = {}
    for variant in variants:
        source, *more = sources_of([variant])
        if more or not source.is_skill:
            raise InputError(f"--variant {variant}: is not one skill. Name a folder that holds a SKILL.md.")
        if found.setdefault(source.folder.resolve(), source) is not source:
            raise InputError(f"--variant {variant}: is given twice. Leave out one.")
    skills = [source for source in sources_of(targets) if source.is_skill and source.folder.resolve() not in found]
    if len(skills) > 1:
        raise InputError(
            f"--variant compares versions of one skill, and {', '.join(targets)} holds {len(skills):,}. "
            f"Name one, such as {shown(skills[0].folder)}."
        )
    if not skills:
        raise InputError(
            "--variant has no other skill to be compared with. Name the skill first, and its other versions after: "
            "skilltrial run SKILL --variant OTHER"
        )
    folder, evals = skills[0].folder, evals_folder(skills[0].folder)
    for variant in (source.folder for source in found.values()):
        if variant.is_relative_to(folder) and not (evals and variant.is_relative_to(evals)):
            raise InputError(
                f"--variant {shown(variant)}: is inside {shown(folder)}, so it would be installed as a part of "
                "that skill. Move it out."
            )
    return [*skills, *found.values()]


def without_variants(snapshot: Snapshot, source: Source, variants: list[Path]) -> Snapshot:
    """Leaves out the variants that stand beside a skill, which would otherwise compete with it for prompts."""
    plugin = source.plugin and source.plugin.root
    names = {path.name for path in variants if path.parent == source.folder.parent or plugin in path.parents}
    return replace(snapshot, siblings={name: tree for name, tree in snapshot.siblings.items() if name not in names})


def read_variant(target: Snapshot, folder: Path, needs: Needs | None) -> Snapshot:
    """Puts a folder's files in place of the target's. The name, suite, siblings and plugin stay the target's."""
    own = SnapshotReader({folder.name: needs} if needs else {}).snapshot(Source(folder, folder, None), evals={})
    left_out = {name: path for name, path in target.left_out.items() if not name.startswith("skill/")}
    left_out |= {name: path for name, path in own.left_out.items() if name.startswith("skill/")}
    # A copy of an eval file that is kept from the target's agent would give this one the answers.
    withheld = inside(OUTSIDE, target.evals)
    skill = {path: file for path, file in own.skill.items() if path not in withheld}
    return replace(target, origin=own.origin, skill=_named_as(target, skill), left_out=left_out, unversioned={})


def require_same_inputs(target: Snapshot, variant: Snapshot, case: str) -> None:
    """Refuses a variant that would change a case's fixtures, which some cases copy from the skill's folder."""
    for path in target.suite.cases[case].from_skill:
        if part_at(path, variant.inputs_on_offer) != part_at(path, target.inputs_on_offer):
            raise InputError(
                f"--variant {variant.origin}: case {case} takes {path} as its input, so every version needs the "
                f"same one. Copy it from {target.origin}."
            )


def _named_as(target: Snapshot, skill: Tree) -> Tree:
    """Rewrites `name:` to the target's, since some hosts show that name to the model, or call the skill by it."""
    name = instructions(target.skill).fields.get("name") or target.name
    if instructions(skill).fields.get("name", name) == name:
        return skill
    written = name if re.fullmatch(r"\w[\w-]*", name) else json.dumps(name)
    return {
        path: file._replace(content=_NAME_FIELD.sub(lambda _: f"name: {written}".encode(), file.content, count=1))
        if is_skill_file(path)
        else file
        for path, file in skill.items()
    }
