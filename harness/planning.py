"""Turns targets and settings into a plan: which versions of which skills, in which cells."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from shlex import quote

from skilltrial.errors import InputError
from skilltrial.version import VERSION

from ..agent.hosts.registry import host_named
from ..agent.providers.registry import check_model_name, estimate_cost
from ..agent.skills.activation import leading_name
from ..agent.skills.discovery import dead_skill_links
from ..agent.skills.headers import HEADERS
from .environments.self_test import require_working_sandbox
from .instructions import instructions
from .record import NO_VALUE, Axes, Cell, is_baseline
from .run import Change, Finding, Plan, Run, SkillVersion, distinct
from .settings import Kind, Options, Settings, load_settings
from .skills.folders import repository_root
from .skills.git import head_commit
from .skills.plugins import unread_declarations
from .skills.reader import SnapshotReader
from .skills.snapshot import HOOKS_NOT_RUN, Snapshot
from .skills.strays import stray_evals
from .skills.targets import Source, is_eval_target, shown, sources_of, target_folder
from .skills.variants import read_variant, require_same_inputs, variant_sources, without_variants
from .store import Store
from .store.counts import unconfirmed_attempts
from .suites.case import Case
from .wording import counted

FIRST_RUN_MODEL = "scripted/careful"


@dataclass
class Draft:
    """A plan that is being built. Nothing is stored or spent until `start`."""

    settings: Settings
    kind: Kind = "run"
    cells: list[Cell] = field(default_factory=list)
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    versions: dict[str, SkillVersion] = field(default_factory=dict)
    notes: list[Finding] = field(default_factory=list)
    changes: dict[str, Change] = field(default_factory=dict)
    variants: dict[str, str] = field(default_factory=dict)
    known_cases: set[str] = field(default_factory=set)
    judge_option: str = "--judge"
    """How the user would name a judge, for advice."""
    _heads: dict[Path, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_models(self.settings)

    def chosen_cases(self, label: str, snapshot: Snapshot) -> list[Case]:
        self.notes += [Finding(status="note", subject=label, text=text) for text in snapshot.suite.warnings]
        if snapshot.has_hooks and "claude-code" not in self.settings.hosts:
            self.notes.append(Finding(status="note", subject=label, text=HOOKS_NOT_RUN))
        self.known_cases |= {f"{label}/{name}" for name in snapshot.suite.cases}
        patterns = self.settings.cases or ["*"]
        chosen = [
            case
            for case in snapshot.suite.cases.values()
            if any(case_matches(f"{label}/{case.name}", pattern) for pattern in patterns)
        ]
        # A wildcard must not show a held-out case to whoever is searching for a better skill.
        named = {name for pattern in patterns for name in (pattern, f"{label}/{pattern}")}
        kept_back = [case for case in chosen if case.held_out and f"{label}/{case.name}" not in named]
        if self.kind != "run" or not kept_back:
            return chosen
        text = (
            f"Skipped {counted(len(kept_back), 'held-out case')}, kept for the gate. To run one, name it with --case."
        )
        self.notes.append(Finding(status="note", subject=label, text=text))
        return [case for case in chosen if case not in kept_back]

    def head_commit(self, folder: Path) -> str | None:
        """Returns the commit of the repository that holds a skill, asking git once for each repository."""
        root = repository_root(folder.resolve())
        if root and root not in self._heads:
            self._heads[root] = head_commit(root)
        return root and self._heads[root]

    def note_unread_files(self, targets: list[Path]) -> None:
        """Adds a note for each plugin declaration or suite in the targets that will not be read."""
        for target in targets:
            for file, why in unread_declarations(target):
                self.notes.append(Finding(status="note", subject="plugins", text=f"{shown(file)}: {why}"))
            self.notes += [Finding(status="note", subject=shown(target), text=text) for _, text in stray_evals(target)]

    def add_case(
        self,
        label: str,
        case: Case,
        snapshot: Snapshot,
        commit: str | None,
        extra: Axes | None = None,
        renamed_to: str = "",
    ) -> None:
        if case.needs_judge and not self.settings.judge:
            raise InputError(
                f"{snapshot.origin}: case {case.name} has a rubric, and no model is named to grade it. "
                f"Add {self.judge_option} PROVIDER/NAME, or `judge` in skilltrial.yaml."
            )
        if snapshot.digest not in self.snapshots:
            self.snapshots[snapshot.digest] = snapshot
            self.versions[snapshot.digest] = SkillVersion(
                name=label,
                origin=snapshot.origin,
                skill_digest=snapshot.skill_digest,
                suite_digest=snapshot.suite_digest,
                git_commit=commit,
            )
        for axes in (axes | (extra or {}) for axes in cells_of(label, case, self.settings)):
            if self.variants and is_baseline(axes):
                # One arm without the skill serves all of its variants.
                if axes["variant"] != next(iter(self.variants)):
                    continue
                axes["variant"] = NO_VALUE
            cell = Cell(
                index=len(self.cells),
                axes=axes,
                snapshot=snapshot.digest,
                known_failure=case.known_failure,
                held_out=case.held_out,
                trigger=case.trigger,
                header_template=self.settings.header_templates.get(axes["header"]),
                renamed_to=renamed_to,
            )
            self.cells.append(cell)

    def check_case_patterns(self) -> None:
        for pattern in self.settings.cases:
            if not any(case_matches(name, pattern) for name in self.known_cases):
                raise InputError(
                    f"--case {pattern}: matches no case. There are: {', '.join(sorted(self.known_cases)[:30])}."
                )

    def plan(self) -> Plan:
        return Plan(
            kind=self.kind,
            seed=secrets.randbelow(10**9) if self.settings.seed is None else self.settings.seed,
            cells=self.cells,
            versions=self.versions,
            settings=self.settings,
            confined=self.settings.sandbox,
            product_version=VERSION,
            folder=_storable(Path.cwd()),
            settings_file=_storable(self.settings.config),
            notes=distinct(self.notes),
            changes=self.changes,
            variants=self.variants,
            race=self.settings.race,
            accept_suite=self.settings.gate.accept_suite,
            gain_attempt=int(self.settings.gate.confirm_gain),
        )

    def start(self, store: Store) -> Run:
        require_working_sandbox(confined=self.settings.sandbox)
        plan = self.plan()
        if plan.gain_attempt:
            plan.gain_attempt += unconfirmed_attempts(store, plan.changes)
        return store.start_run(plan, list(self.snapshots.values()))


def _storable(path: Path | None) -> str:
    """Writes a path in full, with any byte that JSON cannot hold replaced."""
    return str(path.absolute()).encode(errors="replace").decode() if path else ""


def check_models(settings: Settings) -> None:
    """Refuses models that could not be run with these settings, before anything is spent."""
    if not settings.models:
        raise InputError("No model is named. Add --model PROVIDER/NAME, or list `models` in skilltrial.yaml.")
    for name, model in settings.models_and_judge.items():
        check_model_name(name)
        if settings.max_cost and estimate_cost(name, model, input_tokens=1, output_tokens=1) is None:
            raise InputError(
                f"{name}: has no known price, so a cap on dollars cannot be kept. "
                "Give it a `price` in skilltrial.yaml, or use --max-trials."
            )
    if settings.base_url and not any(name.startswith("compat/") for name in settings.models_and_judge):
        raise InputError(
            "--base-url is for compat/ models, and none is named. Add --model compat/NAME, "
            "or set another provider's `base_url` in skilltrial.yaml."
        )
    for host, name in product(settings.hosts, settings.models):
        host_named(host).check(name)


def case_matches(name: str, pattern: str) -> bool:
    return any(part == pattern or fnmatchcase(part, pattern) for part in (name, name.rpartition("/")[2]))


def labels_of(sources: Iterable[Source]) -> dict[Source, str]:
    """Labels each skill by its name, or its path where two share a name."""
    sources = list(sources)
    names = Counter(source.name for source in sources)
    return {source: source.name if names[source.name] == 1 else shown(source.folder) for source in sources}


def draft_matrix(targets: list[str], options: Options, kind: Kind = "run") -> Draft:
    """Plans every case of every skill in every cell. A skill that cannot be read does not hold up the others."""
    settings = load_settings(options)
    if kind in ("run", "mutate") and not settings.models:
        settings = load_settings({**options, "models": FIRST_RUN_MODEL})
    if "margin" in options and not settings.race:
        raise InputError("--margin says when a race may stop. Add --race, or leave it out.")
    draft = Draft(settings, kind)
    reader = SnapshotReader(settings.skills)
    problems: list[Finding] = []
    targets = targets or ["."]
    folders = [target_folder(target) for target in targets if not is_eval_target(target)]
    draft.note_unread_files(folders)
    if settings.variants:
        return _with_variants(draft, reader, variant_sources(targets, settings.variants))
    dead = [Source(link, link, None) for folder in folders for link in dead_skill_links(folder)]
    for source, label in labels_of([*sources_of(targets), *dead]).items():
        try:
            snapshot = reader.snapshot(source)
            if snapshot.digest in draft.snapshots:
                continue
            _refuse_misspelt_commands(snapshot)
            cases = draft.chosen_cases(label, snapshot)
            for case in cases:
                snapshot.validate_case(case)
        except InputError as error:
            problems.append(Finding(status="error", subject=label, text=str(error)))
            continue
        if not snapshot.suite.cases and not source.eval_files:
            draft.notes.append(no_suite(label, snapshot))
        for case in cases:
            draft.add_case(label, case, snapshot, draft.head_commit(source.folder))
    if not draft.known_cases or (problems and not draft.cells):
        raise InputError("\n".join(finding.text for finding in (problems or draft.notes)[:20]))
    draft.check_case_patterns()
    draft.notes += problems
    return draft


def _with_variants(draft: Draft, reader: SnapshotReader, sources: list[Source]) -> Draft:
    """Plans the first source's cases for each of the sources."""
    source, *others = sources
    target = without_variants(reader.snapshot(source), source, [other.folder for other in others])
    if not target.suite.cases:
        raise InputError(no_suite(source.name, target).text)
    _refuse_misspelt_commands(target)
    cases = draft.chosen_cases(source.name, target)
    draft.check_case_patterns()

    names, versions = labels_of(sources), {source: target}
    for other in others:
        variant = read_variant(target, other.folder, draft.settings.skills.get(source.name))
        for case in cases:
            require_same_inputs(target, variant, case.name)
        twins = [names[earlier] for earlier in versions if versions[earlier].skill == variant.skill]
        texts = [f"Its files are the same as those of {twin}, so only chance can set them apart." for twin in twins[:1]]
        if reader.evals(other) not in ({}, reader.evals(source)):
            texts.append(f"Its own evals/ was not used. Every variant takes the suite of {target.origin}.")
        draft.notes += [Finding(status="note", subject=names[other], text=text) for text in texts]
        versions[other] = variant
    draft.variants = {names[found]: versions[found].origin for found in versions}
    for case, found in product(cases, versions):
        draft.add_case(source.name, case, versions[found], draft.head_commit(found.folder), {"variant": names[found]})
    return draft


def _refuse_misspelt_commands(snapshot: Snapshot) -> None:
    """Refuses a case that misspells its /command, since the skill would get the blame for every trial."""
    names = [snapshot.name, str(instructions(snapshot.skill).fields.get("name", "")), *snapshot.siblings]
    for case in snapshot.suite.cases.values():
        called = leading_name(case.prompt).rpartition(":")[2]
        meant = get_close_matches(called.lower(), names, n=1, cutoff=0.75) if called and called not in names else []
        if meant and case.trigger is None:
            raise InputError(
                f"{snapshot.origin}: case {case.name} calls /{called}, which is no skill. Write /{meant[0]}."
            )


def no_suite(label: str, snapshot: Snapshot) -> Finding:
    text = f"{snapshot.origin}: has no suite, so it is not covered. Write one: skilltrial init {quote(snapshot.origin)}"
    return Finding(status="note", subject=label, text=text)


def cells_of(skill: str, case: Case, settings: Settings) -> Iterator[Axes]:
    for model, host_name in product(settings.models, dict.fromkeys(settings.hosts)):
        host = host_named(host_name)
        headers = _chosen("header", settings.headers, [*HEADERS, *settings.header_templates])
        locations = _chosen(f"{host_name} location", settings.locations, list(host.locations))
        # A trigger case ends as the skill loads, before a header could matter.
        if not host.uses_header or case.trigger is not None:
            headers = [NO_VALUE]
        axes = {"skill": skill, "case": case.name, "model": model, "host": host_name}
        has_arms = settings.lift and case.measures_lift
        for header, location in product(headers, locations):
            yield axes | {"header": header, "location": location} | ({"arm": "with"} if has_arms else {})
        if has_arms:
            yield axes | {"header": NO_VALUE, "location": locations[0], "arm": "without"}


def _chosen(axis: str, asked: list[str], known: list[str]) -> list[str]:
    for name in asked:
        if name not in (*known, "all"):
            raise InputError(f"There is no {axis} named {name!r}. Use `all`, or any of: {', '.join(known)}.")
    return known if "all" in asked else list(dict.fromkeys(asked))
