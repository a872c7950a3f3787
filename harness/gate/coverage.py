"""Works out which changes the trials really tested, and words the objections that an author can accept."""

from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path

from ..record import Record
from ..run import Change, Finding, Plan, Status
from ..skills.targets import shown
from ..trial.skill_use import loaded_skills
from ..wording import is_scripted, listed

_PROSE = (".md", ".mdx", ".markdown", ".rst")
_DESCRIPTION = "skill/#description"
_ANY_DESCRIPTION = "plugin/#description"
_HOW_TO_ACCEPT = "If that is meant, add --accept-suite."


def objection_to(subject: str, objection: str, text: str, accepted: bool, status: Status = "inconclusive") -> Finding:
    """Makes a finding that blocks the change until the author accepts it."""
    advice = "This was accepted with --accept-suite." if accepted else _HOW_TO_ACCEPT
    return Finding(status="note" if accepted else status, subject=subject, text=f"{text} {advice}", objection=objection)


def without_accept_advice(findings: list[Finding]) -> list[Finding]:
    """Rewords the objections of a gate that must confirm a gain, in which none can be accepted."""
    advice = "No gain can be confirmed while that is so."
    return [found.model_copy(update={"text": found.text.replace(_HOW_TO_ACCEPT, advice)}) for found in findings]


def untested(subject: str, objection: str, text: str, accepted: bool, *, blocks: bool) -> Finding:
    """Makes a finding that something was not tested. The headline says so, whether or not it blocks."""
    if blocks:
        return objection_to(subject, objection, text, accepted).model_copy(update={"untested": True})
    return Finding(status="note", subject=subject, text=text, objection=objection, untested=True)


def shown_file(path: str) -> str:
    """Shows a path from `Record.files_used`, as its author knows it."""
    part, _, rest = path.partition("/")
    return shown(Path("/", rest)) if part == "tools" else rest or part


class Coverage:
    """Collects what each case's trials met. A file is known by its plugin, so any suite of the plugin can test it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._met: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
        """For each skill and case, the files and how they were met: `old`, `new`, `ran` or `real`."""

    def count(self, record: Record) -> None:
        axes = record.trial.cell.axes
        label = axes["skill"]
        if (change := self._plan.changes.get(label)) is None or record.outcome == "error":
            return
        # A trigger case stops before the skill is used, so it meets only a description.
        paths = [*record.files_used, *_instructions_shown(record)] if record.trigger is None else []
        paths += record.run_by_checks
        if axes["case"] in change.choice_cases:
            paths.append(_DESCRIPTION if change.name else _ANY_DESCRIPTION)
        met = {(path, axes["side"]) for path in paths}
        if axes["side"] == "new":
            met |= {(path, "ran") for path in (*record.scripts_run, *record.run_by_checks, *_opened_by_scripts(record))}
            if not self._is_scripted(record):
                met |= {(path, "real") for path in paths}
        self._met[label, axes["case"]] |= {(_place(label, change, path), how) for path, how in met}

    def findings(self, working: Container[tuple[str, str]], accounted_for: Container[str]) -> Iterator[Finding]:
        """Names the changes that none of the `working` cases met, in each skill that is not otherwise accounted for."""
        met = {entry for case, entries in self._met.items() if case in working for entry in entries}
        told: set[str] = set()
        for label, change in self._plan.changes.items():
            gaps: dict[str, list[str]] = defaultdict(list)
            for path in [_DESCRIPTION] * change.description + change.files:
                place = _place(label, change, path)
                aliases = {place, _place(label, change, _ANY_DESCRIPTION)} if path == _DESCRIPTION else {place}
                ways = {how for how in ("old", "new", "ran", "real") if any((at, how) in met for at in aliases)}
                if place not in told and (reason := _why_untested(change, path, ways)):
                    gaps[reason].append("its description" if path == _DESCRIPTION else shown_file(path))
                    told.add(place)
            for reason, files in gaps.items() if label not in accounted_for else ():
                accepted, blocks = self._plan.accept_suite, self._plan.settings.gate.require_suite
                yield untested(label, listed(files, 3), reason.format(listed(files)), accepted, blocks=blocks)

    def _is_scripted(self, record: Record) -> bool:
        judge = self._plan.settings.judge
        judges = [name for c in record.checks if c.judged for name in (c.judge_version, judge.model if judge else "")]
        return is_scripted(record.trial.cell.axes["model"], record.trace.model_version, *judges)


def _why_untested(change: Change, path: str, ways: set[str]) -> str | None:
    if path in change.removed:
        return None if "old" in ways else "No trial was seen to use these removed files: {}."
    if path in change.scripts:
        return None if "ran" in ways else "No trial was seen to run these changed scripts to their end: {}."
    if "new" not in ways:
        if path == _DESCRIPTION:
            return "A description changed, and no case leaves the choice of skill to the model. Add a `trigger` case."
        return "No trial was seen to use these changed files: {}."
    if "real" not in ways and (path == _DESCRIPTION or path.lower().endswith(_PROSE)):
        return "Only a scripted model or judge, which understands no prose, met the change to {}. Use a real model."
    return None


def _place(label: str, change: Change, path: str) -> str:
    """Names a file in a way that is the same from every suite that can reach it."""
    part, _, rest = path.partition("/")
    if part == "skill":
        path = f"{change.plugin}/plugin/skills/{change.name}/{rest}" if change.plugin else f"{label}/{path}"
    elif part == "plugin":
        path = f"{change.plugin}/{path}"
    return path.lower()


def _opened_by_scripts(record: Record) -> Iterator[str]:
    """The files that a script opened, which is how it uses a template, or a module in any language."""
    return (event.file for event in record.trace.file_events or () if event.certain and event.by == "script")


def _instructions_shown(record: Record) -> Iterator[str]:
    # A host that does not report skills gets the benefit of the doubt.
    if record.skill_loaded is not False:
        yield "skill/SKILL.md"
    for name in loaded_skills(record.trace):
        yield from (f"plugin/skills/{name}/SKILL.md", f"plugin/commands/{name}.md")
