"""Proposes the edit that follows from the traces of each leading cause of failure.

A rule returns nothing where the traces do not settle what to change. To add one, write it and list it in `_RULES`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, cached_property
from posixpath import basename, splitext
from typing import NamedTuple

from skilltrial.causes import Cause
from skilltrial.errors import InputError

from ..agent.skills.lint import MAX_DESCRIPTION
from ..agent.skills.skill import is_skill_file
from ..fixtures.tree import File
from ..harness.checks.check import Check
from ..harness.checks.conduct import ScriptRan
from ..harness.checks.files import FileExists
from ..harness.checks.text import TextCheck
from ..harness.instructions import command_for, instructions, is_script, named_scripts
from ..harness.record import Record, is_baseline
from ..harness.run import Run
from ..harness.skills.snapshot import Snapshot
from ..harness.store import Store
from ..harness.suites.case import Case
from ..harness.trial.skill_use import loaded_skills, skill_use
from ..harness.wording import clip, counted, listed

LEADING_CAUSES = 12
"""The most that are looked into in one run. A cause counts once for each skill or variant."""
CASES_READ = 8
TRIALS_READ_OF_EACH = 3
MOST_EDITS = 10


@dataclass(frozen=True)
class Edit:
    """Line `line` of `file` reads `old`, and should read `new`, which may be several lines."""

    file: str
    line: int
    old: str
    new: str


@dataclass(frozen=True)
class Misfire:
    """A prompt for which the model chose wrongly whether to load the skill."""

    case: str
    prompt: str
    trials: int
    taken_by: list[str]
    """The other skills that it loaded."""

    def __str__(self) -> str:
        takers = f", taken by {listed(self.taken_by)}" * bool(self.taken_by)
        return f"{' '.join(self.prompt.split())} ({counted(self.trials, 'trial')}{takers})"


@dataclass(frozen=True)
class Fix:
    """What to change about one cause of failure in one version of a skill."""

    skill: str
    folder: str
    """Where that version was read from. The edits' files are in it."""
    cause: str
    trials: int
    """How many trials of that version failed for this cause."""
    trial: int
    """One that shows it."""
    text: str
    edits: list[Edit] = field(default_factory=list)
    """They start from the files as the run found them, so those of two fixes may touch the same line."""
    prompts: list[Misfire] = field(default_factory=list)

    @property
    def diff(self) -> str:
        """The edits, for people."""
        lines = []
        for edit in self.edits:
            first, *added = edit.new.split("\n")
            changed = [f"  {first}"] if first == edit.old else [f"- {edit.old}", f"+ {first}"]
            lines += [f"{self.folder}/{edit.file}:{edit.line}", *changed, *(f"+ {line}" for line in added)]
        return "\n".join(lines)


def propose_fixes(store: Store, run: Run) -> list[Fix]:
    """Returns a fix for each leading cause that has one, the most frequent first."""
    cells = {cell.index: cell for cell in run.plan.cells}
    failures: dict[tuple[str, str], dict[str, list[int]]] = {}
    for trial, index, cause in store.connection.execute(
        "SELECT id, cell, cause FROM trials WHERE run = ? AND latest AND outcome = 'fail' ORDER BY cell, number",
        (run.id,),
    ):
        cell = cells[index]
        # An edit that was drawn from a held-out prompt could no longer be tested on it.
        if cause in _RULES and not (is_baseline(cell.axes) or cell.axes.get("side") == "old" or cell.held_out):
            failures.setdefault((cell.snapshot, cause), {}).setdefault(cell.axes["case"], []).append(trial)

    snapshot_of = cache(lambda digest: store.snapshot(run, digest))
    leading = sorted(failures.items(), key=lambda group: -sum(map(len, group[1].values())))[:LEADING_CAUSES]
    fixes = []
    for (digest, cause), by_case in leading:
        with suppress(InputError):  # the traces or the skill were pruned
            found = _Failures(store, snapshot_of(digest), Cause(cause), by_case)
            if advice := _RULES[found.cause](found):
                version, count = run.plan.versions[digest], sum(map(len, by_case.values()))
                text, edits = advice.text, list(advice.edits[:MOST_EDITS])
                fixes.append(
                    Fix(version.name, version.origin, cause, count, advice.trial, text, edits, [*advice.prompts])
                )
    return fixes


class _Advice(NamedTuple):
    trial: int
    text: str
    edits: tuple[Edit, ...] = ()
    prompts: tuple[Misfire, ...] = ()


class _Trial(NamedTuple):
    id: int
    case: Case
    record: Record

    @property
    def broken_checks(self) -> list[Check]:
        results = zip(self.case.expect, self.record.checks, strict=False)
        return [check for check, result in results if result.held is False]


@dataclass
class _Failures:
    """The trials of one version of a skill that failed for one cause, with that version's SKILL.md."""

    store: Store
    snapshot: Snapshot
    cause: Cause
    by_case: dict[str, list[int]]

    @cached_property
    def trials(self) -> list[_Trial]:
        """A few of each of the cases that failed most often."""
        cases = self.snapshot.suite.cases
        worst = sorted((name for name in self.by_case if name in cases), key=lambda name: -len(self.by_case[name]))
        return [
            _Trial(trial, cases[name], self.store.record(trial))
            for name in worst[:CASES_READ]
            for trial in self.by_case[name][:: -(-len(self.by_case[name]) // TRIALS_READ_OF_EACH)]
        ]

    @cached_property
    def file(self) -> str:
        """Empty where the suite is a plugin's own."""
        return next(filter(is_skill_file, self.snapshot.skill), "")

    @cached_property
    def lines(self) -> list[str]:
        content = self.snapshot.skill[self.file].content if self.file else b""
        return re.split(r"\r?\n", content.decode("utf-8-sig", "replace"))

    @cached_property
    def body(self) -> dict[int, str]:
        """The lines below the frontmatter that are not blank, by number."""
        first = instructions(self.snapshot.skill).body_line
        return {number: line for number, line in enumerate(self.lines, 1) if number >= first and line.strip()}

    def says(self, pattern: str) -> bool:
        return any(re.search(pattern, line) for line in self.body.values())

    def rewritten(self, rewrite: Callable[[str], str]) -> tuple[Edit, ...]:
        edits = (Edit(self.file, number, line, rewrite(line)) for number, line in self.body.items())
        return tuple(edit for edit in edits if edit.new != edit.old)

    def ending_with(self, sentence: str) -> tuple[Edit, ...]:
        return tuple(Edit(self.file, at, line, f"{line}\n\n{sentence}") for at, line in [*self.body.items()][-1:])

    def described_also_as(self, sentence: str) -> tuple[Edit, ...]:
        """Adds a sentence to the description, however YAML holds that, if it then reads back as meant."""
        before = instructions(self.snapshot.skill)
        description = str(before.fields.get("description", "")).strip()
        addition = "." * (not description.endswith((".", "!", "?"))) + f" {sentence}"
        if not description or len(description + addition) > MAX_DESCRIPTION:
            return ()
        for number, line in enumerate(self.lines[: min(before.body_line - 1, 100)], 1):
            text = line.rstrip()
            for new in text + addition, text[:-1] + addition + text[-1:]:  # the second is for a closing quote
                content = "\n".join([*self.lines[: number - 1], new, *self.lines[number : before.body_line]])
                after = instructions({self.file: File(content.encode())})
                is_as_meant = str(after.fields.get("description", "")).strip() == description + addition
                if is_as_meant and after.repaired == before.repaired:
                    return (Edit(self.file, number, line, new),)
        return ()


# Files and scripts


_FOLDER_VARIABLES = {"skill": "${CLAUDE_SKILL_DIR}", "plugin": "${CLAUDE_PLUGIN_ROOT}"}
_HOSTS_THAT_FILL_THEM_IN = ("embedded", "claude-code")
_WORD = re.compile(r"[^\s`'\"()\[\]=*,;|]{0,500}[\w}]")
_USAGE = re.compile(r"(?im)^usage: .+(?:\n +\S.*)*")


def _anchor_paths(failures: _Failures) -> _Advice | None:
    sought: dict[str, tuple[int, str]] = {}
    for trial in failures.trials:
        if trial.record.trial.cell.axes["host"] in _HOSTS_THAT_FILL_THEM_IN:
            for path, typed in skill_use(failures.snapshot, trial.record.trace, trial.case).wrong_paths.items():
                if path.partition("/")[0] in _FOLDER_VARIABLES:
                    sought.setdefault(path, (trial.id, typed))

    def anchor(word: re.Match[str]) -> str:
        for path, (_, typed) in sought.items():
            root, _, inner = path.partition("/")
            # A bare name may be prose, unless the agent took it for the path.
            if word[0] == typed or ("/" in word[0] and f"/{word[0]}".endswith(f"/{inner}")):
                full = f"{_FOLDER_VARIABLES[root]}/{inner}"
                is_anchored = word[0] == full or word.string[: word.start()].endswith('}"')
                if is_anchored or "://" in word[0]:
                    return word[0]
                file = (failures.snapshot.skill if root == "skill" else failures.snapshot.plugin).get(inner)
                return _in_place_of(word, full, is_run=bool(file and is_script(inner, file)))
        return word[0]

    if not sought or not (edits := failures.rewritten(lambda line: _WORD.sub(anchor, line))):
        return None
    trial, typed = next(iter(sought.values()))
    text = (
        f"The agent looked for {clip(typed, 200)} from the project's folder. Write the whole path, which Claude Code "
        "fills in wherever the skill is installed. Codex does not."
    )
    return _Advice(trial, text, edits)


def _in_place_of(word: re.Match[str], path: str, *, is_run: bool) -> str:
    """Quotes a path where a shell will read it, since the skill's folder may have a space in its name."""
    before = word.string[: word.start()]
    in_command = is_run or bool(re.search(r"(?:^|`)[^`]*\b(?:cat|cp|source) +$|(?<!\S)--?[\w-]+[ =]$", before))
    return f'"{path}"' if in_command and not before.endswith(('"', "'", "(", "[")) else path


def _rename_script(failures: _Failures) -> _Advice | None:
    scripts = {basename(path): path for path, file in failures.snapshot.skill.items() if is_script(path, file)}
    for trial in failures.trials:
        for absent in skill_use(failures.snapshot, trial.record.trace, trial.case).missing_scripts:
            for meant in get_close_matches(absent, scripts, n=1, cutoff=0.7):
                # Another suffix would need another interpreter.
                if splitext(meant)[1] == splitext(absent)[1]:
                    name = re.compile(rf"(?<![\w.-]){re.escape(absent)}(?![\w-])")
                    edits = failures.rewritten(lambda line, name=name, meant=meant: name.sub(lambda _: meant, line))
                    return _Advice(trial.id, f"The skill has no {absent}. The nearest is {scripts[meant]}.", edits)
    return None


def _mend_call(failures: _Failures) -> _Advice | None:
    for trial in failures.trials:
        for path, (run, use) in skill_use(failures.snapshot, trial.record.trace, trial.case).last_runs.items():
            script = path.removeprefix("skill/")
            file = failures.snapshot.skill.get(script)
            if not (run.failed and file):
                continue
            if run.kind == "denied" and not file.executable:
                return _Advice(trial.id, f"{script} was run directly, and has no run bit. Run: chmod +x {script}")
            lines = [str(number) for number, line in failures.body.items() if basename(script) in line]
            if (usage := _USAGE.search(use.output)) and lines:
                text = (
                    f"{script} refused the arguments in {_quoted(str(use.arguments.get('command')))}. Give the whole "
                    f"command where {failures.file} names it (line {listed(lines, 3)}), to fit {_quoted(usage[0])}."
                )
                return _Advice(trial.id, text)
    return None


def _insist_on_script(failures: _Failures) -> _Advice | None:
    named = named_scripts(failures.snapshot.skill)
    for trial in failures.trials:
        wanted = [check.script_ran for check in trial.broken_checks if isinstance(check, ScriptRan)]
        scripts = [path for path in wanted if path in failures.snapshot.skill] or named
        called = [use.name for use in trial.record.trace.tool_uses if use.rejected == "no-such-tool"]
        if len(scripts) != 1 or trial.record.skill_loaded is False or trial.record.scripts_run:
            continue
        script, stem = scripts[0], splitext(basename(scripts[0]))[0]
        if failures.cause == Cause.UNKNOWN_TOOL and not any(stem in name for name in called):
            continue
        if script not in named:
            problem = f"{failures.file} never names {script}."
        elif failures.says(r"\bBash\b"):
            continue
        elif called:
            problem = f"The model took {script} for a tool."
        else:
            problem = f"The model answered without running {script}."
        command = command_for(f"{_FOLDER_VARIABLES['skill']}/{script}")
        what = basename(script) if script in named else f"`{command}`"
        sentence = f"Always run {what} with the Bash tool, and do not work out its result yourself."
        return _Advice(trial.id, f"{problem} Say that it must be run, and with what.", failures.ending_with(sentence))
    return None


def _name_output(failures: _Failures) -> _Advice | None:
    for trial in failures.trials:
        changes = trial.record.outputs.changes if trial.record.outputs else []
        made = [c.path.removeprefix("project/") for c in changes if c.kind == "file" and not c.by_setup]
        for check in trial.broken_checks:
            path = check.file_exists if isinstance(check, FileExists) else getattr(check, "file", None)
            if not path or re.search(r"[*?\[{]", path) or path in trial.case.prompt or failures.says(re.escape(path)):
                continue
            if alike := [other for other in made if other != path and splitext(other)[1] == splitext(path)[1]]:
                text = f"The agent wrote {clip(alike[0], 200)}. Neither the prompt nor {failures.file} names {path}."
                return _Advice(trial.id, text, failures.ending_with(f"Save the result as `{path}` in the project."))
    return None


# The answer


_BARE = {"number": "the number", "json": "the JSON", "schema": "the JSON", "equals": "the value"}
_ASKS_FOR_BARE = r"(?i)\b(?:respond|reply|answer|return|output)\b[^.]{0,60}\b(?:only|just|nothing else|exactly)\b"


def _ask_for_bare_answer(failures: _Failures) -> _Advice | None:
    if failures.says(_ASKS_FOR_BARE):
        return None
    for trial in failures.trials:
        for check in trial.broken_checks:
            if isinstance(check, TextCheck) and check.reads_answer and (what := _BARE.get(check.key)):
                text = (
                    f"The answer was right, but written as {_quoted(trial.record.trace.answer)}. "
                    f"{failures.file} does not ask for it bare."
                )
                sentence = f"Reply with only {what}: no code fence, no Markdown, and no words before or after it."
                return _Advice(trial.id, text, failures.ending_with(sentence))
    return None


# The description


_EXAMPLES_IN_A_DESCRIPTION = 3
_LONGEST_EXAMPLE = 160


def _reword_description(failures: _Failures) -> _Advice | None:
    if not failures.file or not failures.trials:
        return None
    misfires = tuple(_misfires(failures))
    takers = Counter(name for misfire in misfires for name in misfire.taken_by)
    if failures.cause == Cause.FALSE_TRIGGER:
        text, opening = "These prompts loaded the skill, and should not. Say what it is not for.", "Do not use it"
    elif takers:
        taker, opening = takers.most_common(1)[0][0], "Use it"
        theirs = instructions(failures.snapshot.siblings.get(taker, {})).fields.get("description")
        text = f"These prompts went to {listed(takers, 5)}. Claim them here, or narrow the other description"
        text += f": {taker} says {_quoted(str(theirs))}" if theirs else "."
    else:
        text, opening = "These prompts did not load the skill. Put their words into the description.", "Use it"
    examples = [_example(misfire.prompt) for misfire in misfires if len(misfire.prompt) <= _LONGEST_EXAMPLE]
    sentence = f"{opening} for requests such as {' or '.join(examples[:_EXAMPLES_IN_A_DESCRIPTION])}."
    edits = failures.described_also_as(sentence) if examples else ()
    return _Advice(failures.trials[0].id, text, edits, misfires)


def _misfires(failures: _Failures) -> Iterator[Misfire]:
    for name, case in {trial.case.name: trial.case for trial in failures.trials}.items():
        loads = [loaded_skills(trial.record.trace) for trial in failures.trials if trial.case is case]
        others = dict.fromkeys(skill for names in loads for skill in names if skill != failures.snapshot.name)
        taken_by = [] if failures.cause == Cause.FALSE_TRIGGER else list(others)
        yield Misfire(name, clip(case.prompt.strip(), 400), len(failures.by_case[name]), taken_by)


def _example(prompt: str) -> str:
    """Writes a prompt so that it can stand in any kind of YAML text."""
    text = " ".join(re.sub(r"\{\{.*?\}\}", "…", prompt).split())
    return "“" + re.sub(r"['\"\\]", "’", text.replace(": ", ", ").replace(" #", " ")) + "”"


def _quoted(text: str) -> str:
    return f"“{clip(' '.join(text.split()), 300)}”"


def _as_diagnosed(failures: _Failures) -> _Advice | None:
    """Repeats the diagnosis, which for these causes already ends in the lines to add to skilltrial.yaml."""
    return next((_Advice(trial.id, trial.record.detail) for trial in failures.trials), None)


_RULES: dict[Cause, Callable[[_Failures], _Advice | None]] = {
    Cause.WRONG_PATH: _anchor_paths,
    Cause.TURN_LIMIT: _anchor_paths,
    Cause.MISSING_SCRIPT: _rename_script,
    Cause.SCRIPT_FAILED: _mend_call,
    Cause.SCRIPT_SKIPPED: _insist_on_script,
    Cause.NO_TOOL_CALL: _insist_on_script,
    Cause.UNKNOWN_TOOL: _insist_on_script,
    Cause.MISSING_FILE: _name_output,
    Cause.WRONG_FORMAT: _ask_for_bare_answer,
    Cause.NOT_TRIGGERED: _reword_description,
    Cause.SIBLING_TRIGGERED: _reword_description,
    Cause.FALSE_TRIGGER: _reword_description,
    Cause.SKILL_NOT_LOADED: _reword_description,
    Cause.UNDECLARED_IMPORT: _as_diagnosed,
    Cause.BLOCKED_CONNECTION: _as_diagnosed,
    Cause.MISSING_PROGRAM: _as_diagnosed,
    Cause.OVER_LIMIT: _as_diagnosed,
}
