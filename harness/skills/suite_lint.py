"""Checks a suite against its skill, for mistakes and for what would make its results mean less than they seem to."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import product
from pathlib import Path, PurePosixPath

from skilltrial.errors import InputError, MeasurementError

from ...agent.skills.activation import leading_name
from ...agent.skills.lint import Finding, Rule
from ...agent.tools.workspace import WORKSPACE_TOOLS
from ...fixtures.generators import Copy
from ...fixtures.oracles import FunctionName
from ...fixtures.spec import parts_of, placeholders, suggest
from ...fixtures.tree import File, Tree, part_at
from ..checks.check import Check
from ..checks.conduct import MaxTokens, MaxTurns, ScriptRan, SkillLoaded, ToolUsed
from ..checks.files import FileExists, Unchanged
from ..checks.negation import Not
from ..checks.patterns import find
from ..checks.text import Contains, Equals, NumberEquals, Regex
from ..instructions import instructions, is_script
from ..suites.case import Case
from .reader import SnapshotReader
from .snapshot import Snapshot, is_named
from .targets import shown, source_at

SHORTEST_LEAKED_ANSWER = 3


def lint_suite(folder: Path, reader: SnapshotReader | None = None) -> list[Finding]:
    """Lints the suite in a skill's or a plugin's folder. One without a suite has no findings."""
    try:
        source = source_at(folder)
        if source is None:
            return []
        snapshot = (reader or SnapshotReader()).snapshot(source)
        suite = snapshot.suite
    except InputError as error:
        return [_refusal(problem, folder) for problem in (error, *error.more)]
    findings = [Finding("suite-unhonoured", text, file="evals") for text in suite.warnings]
    body = instructions(snapshot.skill).body
    lacking = [path for name, path in snapshot.left_out.items() if name.startswith("skill/") and is_named(path, body)]
    findings += [Finding("ignored-file", " ".join(snapshot.advice_on(path).split())) for path in lacking]
    for case in suite.cases.values():
        try:
            snapshot.validate_case(case)
        except InputError as error:
            findings.append(Finding("suite-invalid", error.message, file="evals", severity="error"))
        problems = [*_leaks(case, snapshot.skill), *_dangling_names(case, folder, snapshot), *_misspelt_tools(case)]
        problems += [*_weak_checks(case), *_borrowed_answers(case, snapshot)]
        # One reason is enough: a case whose only check is weak is weak too.
        if not any(rule in ("weak-check", "answer-leak") for rule, _ in problems):
            problems += _weak_case(case)
        findings += [Finding(rule, f"case '{case.name}': {text}", file="evals") for rule, text in problems]
    if {case.trigger for case in suite.cases.values()} - {None} == {True}:
        text = "every trigger case expects the skill, so one that takes any prompt passes. Add `trigger: false` cases"
        findings.append(Finding("weak-case", text, file="evals"))
    return findings


def _refusal(error: InputError, folder: Path) -> Finding:
    file = error.file.removeprefix(f"{folder}/").removeprefix(f"{shown(folder)}/")
    if error.line is not None and file.startswith("evals/"):
        return Finding("suite-invalid", error.message, error.line, file, "error")
    relative = InputError(error.message, file=file, line=error.line)
    return Finding("suite-invalid", str(relative), file="evals", severity="error")


def _leaks(case: Case, skill: Tree) -> Iterator[tuple[Rule, str]]:
    fix = "so an agent can pass without doing the task. Compute it from generated data"
    for check in case.expect:
        # Putting a given value into a file is a task in itself, so only the answer is looked at.
        on_answer = isinstance(check, Equals | Contains | NumberEquals) and check.reads_answer and check.of == "answer"
        answer = getattr(check, check.key) if on_answer else None
        if not isinstance(answer, str) or len(answer := answer.strip()) < SHORTEST_LEAKED_ANSWER:
            continue
        places = {"the prompt": case.prompt} | {
            path: file.content.decode(errors="replace") for path, file in skill.items()
        }
        whole = re.compile(rf"(?<!\w){re.escape(answer)}(?!\w)")
        if place := next((place for place, text in places.items() if answer in text and whole.search(text)), None):
            yield "answer-leak", f"the expected answer '{answer:.60}' can be read in {place}, {fix}"
    for part in parts_of([case.files, case.skill_files]):
        if isinstance(part, Copy) and part.source.lower() in ("trials.yaml", "trials.yml", "evals.json"):
            yield "answer-leak", f"it copies the suite's own {part.source} into the workspace, {fix}"


def _dangling_names(case: Case, folder: Path, snapshot: Snapshot) -> Iterator[tuple[Rule, str]]:
    skill, neighbours = snapshot.skill, list(snapshot.siblings if snapshot.plugin else case.siblings)
    present = [*skill, *case.skill_files, *case.files, *snapshot.plugin]
    present += [f"skills/{name}/{path}" for name in neighbours for path in snapshot.siblings.get(name, ())]
    for check in parts_of(case.expect):
        if isinstance(check, ScriptRan) and not any(f"/{path}".endswith(f"/{check.script_ran}") for path in present):
            yield "unknown-script", f"the skill has no {check.script_ran}. {suggest(check.script_ran, present[:50])}"
    for path in case.from_skill:
        if not part_at(path, snapshot.inputs_on_offer):
            yield "unknown-file", f"the input file '{path}' is not in the skill's folder. Add it, or correct its path"
    for sibling in case.siblings:
        if sibling not in snapshot.siblings:
            yield "unknown-sibling", f"no skill named '{sibling}' stands beside this one. Correct 'siblings'"
    invoked = leading_name(case.prompt).rpartition(":")[2]
    known = (folder.name, instructions(skill).fields.get("name"), *neighbours)
    if re.fullmatch(r"[\w-]+", invoked) and invoked not in known:
        yield "unknown-skill", f"the prompt calls /{invoked}, but this skill is /{folder.name}"
    if not case.variables and (names := placeholders(case.expect)):
        yield "unknown-variable", f"it has no 'vars', so {{{{{min(names)}}}}} is taken as plain text. Define it"


def _misspelt_tools(case: Case) -> Iterator[tuple[Rule, str]]:
    """Finds tool names that are nearly right, since a ban on one could never fail.

    Other hosts have more tools, so only a near miss is flagged.
    """
    tools = {name.lower(): name for name in (*WORKSPACE_TOOLS, "Skill")}
    for check in parts_of(case.expect):
        if isinstance(check, ToolUsed) and (named := check.tool_used.lower()) not in tools:
            for meant in get_close_matches(named, tools, n=1, cutoff=0.75):
                yield "unknown-tool", f"there is no tool named {check.tool_used}. Did you mean '{tools[meant]}'?"


_UNLIKE_ANSWERS = ("I cannot do that.", "error 404", "Z")


def _weak_checks(case: Case) -> Iterator[tuple[Rule, str]]:
    for check in case.expect:
        if _accepts_anything(check):
            yield "weak-check", f"`{check.title}` is met by almost any answer. Look for the whole value that is right"


def _accepts_anything(check: Check) -> bool:
    match check:
        case Regex(times=None, reads_answer=True) if "{{" not in check.regex:
            with suppress(MeasurementError):
                return all(find(check.regex, text) for text in _UNLIKE_ANSWERS)
        case Contains(contains=str(value), reads_answer=True):
            # A digit is found only as a whole number, and a mark such as ✓ is rare.
            return len(value.strip()) <= 1 and value.isascii() and not value.strip().isdigit()
    return False


def _weak_case(case: Case) -> Iterator[tuple[Rule, str]]:
    """Finds a case that an agent passes by doing nothing, or whatever a script gives it."""
    wanted = [check for check in case.expect if not _is_met_by_idling(check)]
    # Whether a skill loads can be all that a case asks, unless its prompt loads the skill by force.
    asks_for_choice = all(isinstance(check, SkillLoaded) for check in wanted) and not leading_name(case.prompt)
    # That a script fails is a result too.
    asks_for_failure = any(isinstance(check, Not) and getattr(check.check, "succeeded", None) for check in case.expect)
    looks_at_result = asks_for_failure or not all(isinstance(c, ScriptRan | SkillLoaded | FileExists) for c in wanted)
    if case.expect and not wanted:
        yield "weak-case", "an agent that does nothing meets every check. Add one for what it should do"
    elif wanted and not (asks_for_choice or looks_at_result):
        yield "weak-case", "no check looks at the result, so a wrong one passes. Compare it with an oracle's value"


def _is_met_by_idling(check: Check) -> bool:
    return isinstance(check, Not | MaxTurns | MaxTokens | Unchanged) or getattr(check, "max", None) == 0


def _borrowed_answers(case: Case, snapshot: Snapshot) -> Iterator[tuple[Rule, str]]:
    """Finds an expected value that comes from the skill's own script, and so has that script's faults."""
    parts = parts_of([case.variables, case.expect])
    files = sorted({part.file for part in parts if isinstance(part, FunctionName)} & snapshot.evals.keys())
    for name, (path, script) in product(files, snapshot.skill.items()):
        if is_script(path, script) and _uses_script(snapshot.evals[name].content, path, script):
            yield "circular-oracle", f"{name} uses {path}, so it shares its faults. Work the answer out anew"


def _uses_script(code: bytes, path: str, script: File) -> bool:
    """Whether an oracle's code is a copy of a script, imports it, or runs it."""
    name = PurePosixPath(path)
    text = code.decode(errors="replace")
    is_module = name.suffix == ".py" and name.stem not in sys.stdlib_module_names
    imports = is_module and re.search(rf"(?m)^[ \t]*(?:from|import) (?:\w+\.)*{re.escape(name.stem)}\b", text)
    runs = re.search(r"subprocess|runpy|importlib|os\.system", text) and re.search(
        rf"[/'\"]{re.escape(name.name)}", text
    )
    return bool(imports or runs) or (bool(script.content.strip()) and script.content in code)
