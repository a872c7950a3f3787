"""Turns a gate's options into its plan: the base, its settings, and the skills to compare."""

from pathlib import Path

from skilltrial.errors import InputError

from ...agent.skills.discovery import dead_skill_links
from ..planning import Draft, labels_of
from ..run import Finding
from ..settings import Options, Settings, load_settings, with_options
from ..skills import git
from ..skills.folders import SETTINGS_FILE
from ..skills.ignored import Ignores
from ..skills.reader import SnapshotReader
from ..skills.targets import Source, find_sources, has_suite, shown, sources_of, target_folder
from .base import Base, open_base, pair_sources
from .comparison import Comparison
from .coverage import without_accept_advice
from .verdict import why_seen


def draft_gate(targets: list[str], options: Options) -> Draft:
    """Plans a gate. With a base, the settings file is the base's."""
    given = with_options(Settings(), options)
    if given.gate.self_check == bool(given.gate.base):
        raise InputError("Give either --base REVISION_OR_FOLDER, such as --base origin/main, or --self-check.")
    if given.lift:
        raise InputError("A gate compares two versions of a skill. To measure its lift: skilltrial run --lift")
    is_steered = given.gate.self_check or given.gate.accept_suite or given.seed is not None or given.cases
    if given.gate.confirm_gain and is_steered:
        raise InputError(
            "--confirm-gain compares with a base, on the base's whole suite and on fixtures that no run has had. "
            "Leave out --self-check, --accept-suite, --case and --seed."
        )
    targets, base = targets or ["."], given.gate.base
    draft = _compare(targets, options, base, given.config) if base else _self_check(targets, options)
    draft.check_case_patterns()
    if draft.settings.gate.confirm_gain:
        draft.notes = without_accept_advice(draft.notes)
        _require_unseen_case(draft)
    return draft


def _require_unseen_case(draft: Draft) -> None:
    """Refuses, before it costs anything, an attempt in which no case could show a gain."""
    compared = [(cell.axes["skill"], cell.axes["case"]) for cell in draft.cells if cell.axes["side"] == "old"]
    own = dict.fromkeys((skill, case) for skill, case in compared if skill in draft.changes)
    if own and all(case in draft.changes[skill].seen_cases for skill, case in own):
        raise InputError(why_seen(f"{skill}/{case}" for skill, case in own))


def _empty_draft(settings: Settings, options: Options) -> Draft:
    """Starts a gate's draft, in which --trials stands for --max-pairs, and the threshold for the floor."""
    implied = {
        "max_pairs": options.get("max_pairs") or options.get("trials") or settings.gate.max_pairs,
        "floor": settings.gate.floor or settings.threshold or None,
    }
    if settings.gate.confirm_gain:  # stored trials have the fixtures on which the new version was chosen
        implied |= {"reuse_days": 0, "allow_inconclusive": False}
    return Draft(settings.model_copy(update={"gate": settings.gate.model_copy(update=implied), "lift": False}), "gate")


def _self_check(targets: list[str], options: Options) -> Draft:
    draft = _empty_draft(load_settings(options), options)
    reader = SnapshotReader(draft.settings.skills)
    for source, label in labels_of(sources_of(targets)).items():
        snapshot = reader.snapshot(source)
        for case in draft.chosen_cases(label, snapshot):
            for side in ("old", "new"):
                draft.add_case(label, case, snapshot, draft.head_commit(source.folder), {"side": side})
    if not draft.known_cases:
        raise InputError("No skill here has a suite. Write one: skilltrial init SKILL")
    return draft


def _compare(targets: list[str], options: Options, base_name: str, config: Path | None) -> Draft:
    folders = [target_folder(target) for target in targets]
    with open_base(base_name, folders[0], config) as base:
        settings_file = base.settings_file(config)
        settings = with_options(base.read_settings(settings_file), options)
        if config or not base.settings_differ(settings_file):
            return _draft_against(base, folders, _empty_draft(settings, options))
        unused = f"Settings come from {base.name}, so changes to them were not used. Land them first."
        try:
            draft = _draft_against(base, folders, _empty_draft(settings, options))
        except InputError as error:
            raise InputError(f"{error}\n{SETTINGS_FILE}: {unused}") from None
        draft.notes.insert(0, Finding(status="note", subject=SETTINGS_FILE, text=unused))
        return draft


def _draft_against(base: Base, folders: list[Path], draft: Draft) -> Draft:
    new = SnapshotReader(draft.settings.skills)
    _check_targets(base, folders, new.ignores)
    comparison = Comparison(draft, base, new, SnapshotReader(committed=bool(base.repository)))
    found = {source.folder.resolve(): source for folder in folders for source in find_sources(folder)}
    if found and all(base.holds(source.folder) for source in found.values()):
        raise InputError(f"--base {base.name}: holds the new version itself. Name an older copy, or use --self-check.")

    def is_outside(path: Path) -> bool:
        """Whether a path is no part of the change: it lies in the base's folder, or git would not commit it."""
        return (base.folder not in folders and path.is_relative_to(base.folder)) or base.cannot_hold(path, new.ignores)

    sources = [source for source in found.values() if not is_outside(source.folder)]
    sources += _enclosing_plugins(sources)
    pairing = pair_sources(base, folders, sources)
    gone = git.removed_submodules(base.repository, base.commit) if base.repository and base.commit else []
    submodules = [folder for folder in gone if any(folder.is_relative_to(target.resolve()) for target in folders)]
    for folder in submodules:
        comparison.remove_submodule(folder)
    if not sources and not pairing.removed and not submodules:
        named = ", ".join(map(shown, folders))
        raise InputError(f"{named}: holds no SKILL.md. Name a skill's folder, or a folder of skills.")
    for source, label in labels_of(sources).items():
        comparison.add(label, source, pairing.old_of.get(source), renamed=source in pairing.renamed)
    for source in pairing.removed:
        comparison.remove(source)
    for link in (link for folder in folders for link in dead_skill_links(folder)):
        if not is_outside(link):
            comparison.add_dead_link(link)
    draft.note_unread_files(folders)
    return draft


def _enclosing_plugins(sources: list[Source]) -> list[Source]:
    """Finds the plugins whose own cases cover these skills, also where only a skill is named."""
    plugins = dict.fromkeys(source.plugin for source in sources if source.plugin and has_suite(source.plugin.root))
    folders = {source.folder for source in sources}
    return [
        Source(plugin.root, plugin.root, plugin, is_skill=False) for plugin in plugins if plugin.root not in folders
    ]


def _check_targets(base: Base, targets: list[Path], ignores: Ignores) -> None:
    for target in targets if base.repository else ():
        if base.counterpart(target) is None:
            raise InputError(f"{target}: is outside {base.repository}. Give --base a folder with its old version.")
        if base.cannot_hold(target, ignores):
            raise InputError(f"{target}: is ignored by git, so {base.name} has no old version. Give --base a folder.")
