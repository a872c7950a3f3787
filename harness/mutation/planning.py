"""Finds a skill's mutants, chooses among them, and lays out their cells."""

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from itertools import islice, zip_longest
from typing import NamedTuple

from skilltrial.errors import InputError

from ...agent.skills.skill import is_skill_file
from ...fixtures.tree import Tree, part_at
from ..instructions import instructions, is_script, words_in
from ..planning import Draft, draft_matrix
from ..record import NO_VALUE, Mutant, MutantKind
from ..run import Finding
from ..settings import Options
from ..skills.snapshot import Snapshot
from ..wording import counted, is_scripted, listed
from .edits import Edit
from .prose import prose_edits
from .scripts import language_of

FIXTURES = 3
LARGEST_FILE = 300_000
"""Bytes. A larger script is generated or bundled, and no author's own work."""

_NOT_THE_SKILLS_CODE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|node_modules|vendor|assets|templates|examples|references?)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py)$|[._](?:test|spec|min)\.\w+$"
)


class _Candidate(NamedTuple):
    kind: MutantKind
    file: str
    edit: Edit


def draft_mutation(targets: list[str], options: Options) -> Draft:
    """Plans a mutation score. `trials`, `threshold` and `lift` in the settings file are meant for plain runs."""
    own = {"trials": FIXTURES, "threshold": None, "seed": secrets.randbelow(10**9)}
    draft = draft_matrix(targets, {**own, **options, "lift": False}, "mutate")
    snapshot = _only_skill(draft, targets)
    tasks = [cell for cell in draft.cells if cell.trigger is None and not cell.known_failure]
    if not tasks:
        raise InputError(
            f"{snapshot.origin}: has only trigger cases and known failures, which cannot catch a break. "
            "Add a case with `expect`."
        )
    settings, label = draft.settings, tasks[0].axes["skill"]
    if (needs := settings.skills.get(snapshot.name)) and needs.network and not settings.mutate.allow_network:
        raise InputError(
            f"{snapshot.origin}: has `network: true`, and a mutant could do harm there, as by skipping a dry run. "
            "Use stubs in place of the network, or add --allow-network if nothing that it reaches can be harmed."
        )
    candidates, notes = _candidates(snapshot, settings.mutate.only)
    mutants = _chosen(candidates, snapshot.skill, settings.mutate.mutants, settings.seed or 0)
    if not mutants:
        advice = "Try --only instructions." if settings.mutate.only == "scripts" else "Write its instructions first."
        nothing = f"{snapshot.origin}: has nothing to break in its {settings.mutate.only or 'scripts or instructions'}."
        raise InputError(" ".join([nothing, *notes, advice]))
    if len(mutants) < len(candidates):
        notes.append(
            f"{len(mutants):,} of {counted(len(candidates), 'possible mutant')} were drawn. "
            f"--seed {settings.seed} draws the same again, and --mutants draws more."
        )
    if any(mutant.kind == "instructions" for mutant in mutants) and all(map(is_scripted, settings.models)):
        notes.append(
            "A scripted model heeds little of the instructions, so their mutants say little. "
            "Name a real --model, or add --only scripts."
        )
    draft.notes += [Finding(status="note", subject=label, text=text) for text in notes]

    draft.cells = []
    for name, mutant in [(NO_VALUE, None), *zip(_names(mutants), mutants, strict=True)]:
        for cell in tasks:
            changes = {"index": len(draft.cells), "axes": cell.axes | {"mutant": name}, "mutant": mutant}
            draft.cells.append(cell.model_copy(update=changes))
    return draft


def _only_skill(draft: Draft, targets: list[str]) -> Snapshot:
    if problems := [note.text for note in draft.notes if note.status == "error"]:
        raise InputError("\n".join(problems[:20]))
    skills = [snapshot for snapshot in draft.snapshots.values() if snapshot.skill]
    if len(draft.snapshots) == len(skills) == 1:
        return skills[0]
    where = ", ".join(targets or ["."])
    if not skills:
        raise InputError(f"{where}: has no skill with a suite of its own. Name a skill that has evals/.")
    raise InputError(
        f"`mutate` takes one skill, and {where} holds {len(draft.snapshots):,} suites. "
        f"Name one, such as {skills[0].origin}."
    )


def _candidates(snapshot: Snapshot, only: MutantKind | None) -> tuple[list[_Candidate], list[str]]:
    """Lists every possible mutant, with a note on the files that had to be left out."""
    named, found, unread = _named_files(snapshot.skill), [], []
    # A file that a case copies is its input, which a mutant must leave alone, unless it is the skill's own script.
    copied = (path for case in snapshot.suite.cases.values() for path in case.from_skill)
    inputs = {name for path in copied for name in part_at(path, snapshot.skill)}
    scripts = {path for path in inputs if is_script(path, snapshot.skill[path])}
    own = {
        path
        for path in scripts
        if path.startswith("scripts/") or (path in named and not _NOT_THE_SKILLS_CODE.search(path))
    }
    files = {path: file for path, file in sorted(snapshot.skill.items()) if path in own or path not in inputs}
    for path, file in files.items():
        content, is_main = file.content, is_skill_file(path)
        if not is_script(path, file):
            if only == "scripts" or not (is_main or path in named):
                continue
            is_prose = is_main or (path.lower().endswith(".md") and len(content) <= LARGEST_FILE)
            edits = prose_edits(content, instructions(files).body_line if is_main else 1) if is_prose else []
            if not is_main:
                edits = [Edit("missing reference", 0, len(content), None)] + [
                    edit for edit in edits if edit.operator != "empty body"
                ]
            found += [_Candidate("instructions", path, edit) for edit in edits]
        elif only != "instructions" and (path in named or not _NOT_THE_SKILLS_CODE.search(path)):
            language = language_of(path, content)
            if language and len(content) <= LARGEST_FILE and language.parses(content):
                found += [_Candidate("scripts", path, edit) for edit in language.edits(content)]
            else:
                unread.append(path)
    note = (
        f"The score says nothing about {listed(unread)}. Only Python, shell and JavaScript files that parse, "
        f"of up to {LARGEST_FILE // 1000} kB, are mutated."
    )
    as_input = f"`from_skill` makes inputs of these scripts, so they are not mutated: {listed(sorted(scripts - own))}."
    return found, [note] * bool(unread) + [as_input] * bool(scripts - own and only != "instructions")


def _named_files(skill: Tree) -> set[str]:
    """Finds the files whose names are in the instructions, or in the Markdown files that those lead to."""
    named: set[str] = set()
    texts = [instructions(skill).body]
    while texts:
        words = words_in(texts.pop())
        new = [path for path in skill if path not in named and path.rpartition("/")[2] in words]
        named.update(new)
        pages = (path for path in new if path.lower().endswith(".md") and not is_skill_file(path))
        texts += [skill[path].content.decode(errors="replace") for path in pages]
    return named


def _chosen(candidates: list[_Candidate], skill: Tree, most: int, seed: int) -> list[Mutant]:
    """Draws mutants from the two kinds in turn, from each kind's files in turn, and from a file's operators in turn."""

    def rank(candidate: _Candidate) -> bytes:
        # By the text around the edit and not by its place, so that an edit elsewhere changes little of the draw.
        _, file, (operator, start, end, replacement) = candidate
        around = skill[file].content[max(0, start - 40) : min(end, start + 200) + 40]
        return sha256(ascii((seed, file, operator, around, replacement)).encode()).digest()

    groups = [lambda found: found.kind, lambda found: found.file, lambda found: found.edit.operator]
    drawn = _in_turn(sorted(candidates, key=rank), groups)
    return [_mutant(found, skill) for found in islice((each for each in drawn if _parses(each, skill)), most)]


def _in_turn(candidates: list[_Candidate], keys: list[Callable[[_Candidate], str]]) -> Iterable[_Candidate]:
    if not keys:
        return candidates
    groups = defaultdict(list)
    for candidate in candidates:
        groups[keys[0](candidate)].append(candidate)
    rounds = zip_longest(*(_in_turn(group, keys[1:]) for group in groups.values()))
    return (candidate for turn in rounds for candidate in turn if candidate)


def _parses(candidate: _Candidate, skill: Tree) -> bool:
    content = skill[candidate.file].content
    language = language_of(candidate.file, content) if candidate.kind == "scripts" else None
    return not language or language.parses(candidate.edit.applied_to(content))


def _mutant(candidate: _Candidate, skill: Tree) -> Mutant:
    kind, file, edit = candidate
    content = skill[file].content
    return Mutant(kind=kind, file=file, line=edit.line_in(content), change=edit.diff(content), **edit._asdict())


def _names(mutants: list[Mutant]) -> Iterator[str]:
    """Names each mutant by its file and line, with a number from the second of a line on."""
    seen: Counter[str] = Counter()
    for mutant in mutants:
        seen[mutant.place] += 1
        yield mutant.place + f" ({seen[mutant.place]})" * (seen[mutant.place] > 1)
