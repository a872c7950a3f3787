"""Checks a suite against its skill, for mistakes and for what would make its results mean less than they seem to."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path

from skilltrial.errors import InputError

from ...agent.skills.activation import leading_name
from ...agent.skills.lint import Finding, Rule
from ...agent.tools.workspace import WORKSPACE_TOOLS
from ...fixtures.generators import Copy
from ...fixtures.spec import parts_of, placeholders, suggest
from ...fixtures.tree import Tree, part_at
from ..checks.conduct import ScriptRan, ToolUsed
from ..checks.text import Contains, Equals, NumberEquals
from ..instructions import instructions
from ..suites.case import Case
from .reader import Needs, SnapshotReader
from .snapshot import Snapshot, is_named
from .targets import shown, source_at

SHORTEST_LEAKED_ANSWER = 3


def lint_suite(folder: Path, needs: Mapping[str, Needs] | None = None) -> list[Finding]:
    """Lints the suite in a skill's or a plugin's folder. One without a suite has no findings."""
    try:
        source = source_at(folder)
        if source is None:
            return []
        snapshot = SnapshotReader(needs).snapshot(source)
        suite = snapshot.suite
    except InputError as error:
        return [_refusal(problem, folder) for problem in (error, *error.more)]
    findings = [Finding("suite-unhonoured", text, file="evals") for text in suite.warnings]
    body = instructions(snapshot.skill).body
    lacking = [path for name, path in snapshot.left_out.items() if name.startswith("skill/") and is_named(path, body)]
    findings += [Finding("ignored-file", " ".join(snapshot.advice_on(path).split())) for path in lacking]
    for case in suite.cases.values():
        try:
            snapshot.rehearse(case)
        except InputError as error:
            findings.append(Finding("suite-invalid", error.message, file="evals", severity="error"))
        problems = [*_leaks(case, snapshot.skill), *_dangling_names(case, folder, snapshot), *_misspelt_tools(case)]
        findings += [Finding(rule, f"case '{case.name}': {text}", file="evals") for rule, text in problems]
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
