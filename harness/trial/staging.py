"""Gets a workspace ready: the skills, the generated data and the set-up commands, in that order."""

import datetime as dt
import re
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from pydantic_core import to_json
from skilltrial.causes import Cause
from skilltrial.errors import FixtureError, MeasurementError

from ...agent.hosts.interface import Task
from ...agent.hosts.registry import host_named
from ...agent.skills.skill import is_skill_file
from ...fixtures.fixture import Fixture
from ...fixtures.spec import fill
from ...fixtures.tree import Tree, digest_of, part_at, under
from ..checks.check import Check, MissingEvidence, shortened
from ..instructions import instructions
from ..record import NO_VALUE, PlannedTrial, is_baseline
from ..skills.snapshot import Snapshot
from ..suites.case import Case, day_of
from ..suites.history import as_items
from .mocks import MockSet
from .outputs import OutputFinder, today
from .skill_use import own_skills
from .suite_python import SuitePython
from .workspace import TrialWorkspace

_COMMAND = re.compile(r"/(\S+)\s*")


# A regrade compares every field of a case but these, which only grade, or else are compared by what they generate.
_NOT_INPUTS = {"name", "expect", "known_failure", "held_out", "without_mcp", "variables", "hidden_files"}
_COMPARED_AS_MADE = {"prompt", "task", "trigger", "files", "skill_files", "from_skill", "stubs", "mcp"}


@dataclass(frozen=True)
class Inputs:
    """What a trial's seed decides: what the agent is given, and the checks with their expected values."""

    prompt: str
    variables: dict[str, str]
    files: Tree
    skill_files: Tree
    mocks: MockSet
    date: dt.date
    checks: list[Check]


@dataclass(frozen=True)
class Staging:
    """Prepares one trial's workspace for the agent."""

    trial: PlannedTrial
    snapshot: Snapshot
    case: Case
    python: SuitePython

    @property
    def with_skill(self) -> bool:
        return not is_baseline(self.trial.cell.axes)

    async def generate(self) -> Inputs:
        """Makes the trial's data from its seed, and computes the expected values before any command has run."""
        case, name = self.case, self.trial.cell.renamed_to or self.snapshot.name
        fixture = Fixture(
            (self.trial.seed, name, case.name, self.trial.fixture or self.trial.number), self.python.compute
        )
        await case.generate(fixture, self.snapshot.evals)
        checks: list[Check] = [await check.bind(fixture) for check in fill(case.expect, fixture.variables)]
        mocks, date = await MockSet.of(case, fixture), self._date(fixture.variables)
        prompt = fill(case.prompt if self.with_skill else self._prompt_without_skill(), fixture.variables).strip()
        return Inputs(prompt, fixture.variables, self._project_files(fixture), fixture.skill_files, mocks, date, checks)

    def hashes(self, inputs: Inputs) -> dict[str, str]:
        """Hashes each part of what the agent is given. A part that is empty or at its default is left out."""
        case, fields = self.case, type(self.case).model_fields
        written = {
            name: to_json(fill(value, inputs.variables), serialize_as_any=True, exclude_none=True)
            for name in case.model_fields_set - _NOT_INPUTS - _COMPARED_AS_MADE
            if (value := getattr(case, name)) != fields[name].default
        }
        texts = written | {"prompt": to_json(inputs.prompt)} | ({} if case.trigger is None else {"trigger": b""})
        trees = {"files": inputs.files, "skill_files": inputs.skill_files}
        hashes = {name: sha256(text).hexdigest() for name, text in texts.items()}
        hashes |= {name: digest_of(tree) for name, tree in trees.items() if tree} | inputs.mocks.hashes(
            self.snapshot.evals
        )
        return {name: digest[:16] for name, digest in sorted(hashes.items())}

    async def install(self, inputs: Inputs, workspace: TrialWorkspace) -> Task:
        """Writes the skills and the files into a workspace, and returns the agent's task."""
        case, sandbox, axes = self.case, workspace.sandbox, self.trial.cell.axes
        location = host_named(axes["host"]).locations[axes["location"]](sandbox.project, sandbox.home)
        skills_dir, plugin_root = await self._install_skills(inputs, workspace, location)
        await workspace.write(sandbox.project, inputs.files)
        sandbox.env |= {**fill(case.env, inputs.variables), "CTX_SKILLS_DIR": str(skills_dir)}

        header = self.trial.cell.axes["header"]
        set_date = case.date and f"Take today's date to be {inputs.date}, whatever this machine's clock says."
        return Task(
            prompt=inputs.prompt,
            skills_dirs=(skills_dir,),
            header=Task.header if header == NO_VALUE else header,
            header_template=self.trial.cell.header_template,
            max_turns=case.max_turns,
            timeout=case.timeout,
            tools=None if case.tools is None else tuple(case.tools),
            history=as_items(fill(case.history, inputs.variables)),
            keeps_events=case.reads_events,
            date=inputs.date.isoformat(),
            date_notice=set_date,
            stop_on_skills=() if case.trigger is None else tuple(sorted(own_skills(self.snapshot, case))),
            plugin_root=plugin_root,
            system_suffix="\n\n".join(filter(None, [fill(case.system, inputs.variables), set_date])),
        )

    async def set_up(self, inputs: Inputs, workspace: TrialWorkspace) -> OutputFinder:
        """Runs the set-up commands, and notes the workspace as the agent will find it."""
        finder = OutputFinder(workspace.sandbox, inputs.date)
        if not self.case.setup:
            workspace.note_inputs(inputs.files)
            return finder
        for command in fill(self.case.setup, inputs.variables):
            result = await workspace.shell(f"set -e\n{command}")
            if result.failure:
                said = shortened(result.errors or result.output, 500)
                raise MeasurementError(Cause.SETUP_FAILED, f"The set-up command `{command}` {result.failure}: {said}")
        await finder.note_setup()
        try:
            workspace.note_inputs(workspace.files())
        except MissingEvidence as missing:
            raise MeasurementError(Cause.SETUP_FAILED, f"After the set-up commands, {missing}.") from None
        return finder

    def _date(self, variables: dict[str, str]) -> dt.date:
        """The case's date, or else the day on which this fixture was first used, so that its requests repeat."""
        if self.case.date:
            return day_of(fill(self.case.date, variables))
        return (self.trial.offer and self.trial.offer.date) or today()

    async def _install_skills(
        self, inputs: Inputs, workspace: TrialWorkspace, skills_dir: Path
    ) -> tuple[Path, Path | None]:
        """Installs the skills, and returns their folder and the plugin's root, if any.

        A plugin goes in whole, beside where the location keeps skills, so that it too moves with that axis.
        """
        snapshot, skill_files = self.snapshot, inputs.skill_files
        if skill_files and not snapshot.skill:
            raise FixtureError("a plugin's own suite has no skill to write `skill_files` into")
        skills = dict(self._siblings())
        if snapshot.skill and self.with_skill:
            skills[snapshot.name] = snapshot.skill
        root, inside = (skills_dir.parent / "plugin", "skills/") if snapshot.plugin and skills else (skills_dir, "")
        parts = {f"{inside}{name}/": skill for name, skill in skills.items()}
        workspace.installed += [str(root)] if inside else [f"{root}/{name}" for name in skills]
        await workspace.install(root, {"": snapshot.plugin} | parts if inside else parts, inputs.date)
        if self.with_skill:
            await workspace.write(root / inside / snapshot.name, skill_files)
        return root / inside, root if inside else None

    def _siblings(self) -> dict[str, Tree]:
        snapshot, case = self.snapshot, self.case
        if missing := set(case.siblings).difference(snapshot.siblings):
            raise MeasurementError(
                Cause.MISSING_SIBLING, f"No skill named {min(missing)} stands beside {snapshot.origin}."
            )
        if not snapshot.skill and not self.with_skill:
            return {}
        if snapshot.plugin or case.trigger is not None:
            return snapshot.siblings
        return {name: snapshot.siblings[name] for name in case.siblings}

    def _project_files(self, fixture: Fixture) -> Tree:
        """The files to write into the project. Without the skill, they include its `skill_files`."""
        files = self._copies_from_skill() | fixture.files
        if self.with_skill:
            return files
        clashes = not files.keys().isdisjoint(fixture.skill_files)
        return (under(self.snapshot.name, fixture.skill_files) if clashes else fixture.skill_files) | files

    def _copies_from_skill(self) -> Tree:
        skill, copies = self.snapshot.inputs_on_offer if self.case.from_skill else {}, {}
        for path in self.case.from_skill:
            if not (found := part_at(path, skill)):
                raise FixtureError(f"the input file '{path}' is not in the skill's folder. Add it, or correct its path")
            copies |= found
        # The agent without the skill must not be handed its instructions as an input.
        return {path: file for path, file in copies.items() if self.with_skill or not is_skill_file(path)}

    def _prompt_without_skill(self) -> str:
        """The case's `task`, or its prompt with the skill's description in place of `/name`.

        A bare `/name` would ask for nothing, and make any skill look helpful.
        """
        if self.case.task is not None:
            return self.case.task
        snapshot, rest = self.snapshot, self.case.prompt.strip()
        descriptions = {}
        for name in own_skills(snapshot):
            fields = instructions(snapshot.skill or snapshot.siblings[name]).fields
            descriptions |= dict.fromkeys((name, str(fields.get("name", name))), fields.get("description", name))
        others, wanted = [], []
        while (command := _COMMAND.match(rest)) and (name := command[1].rpartition(":")[2]) in {
            *descriptions,
            *snapshot.siblings,
        }:
            if name in descriptions:
                wanted.append(f"Do this task: {descriptions[name]}")
            else:
                others.append(f"/{command[1]} ")
            rest = rest[command.end() :]
        if not wanted:
            return self.case.prompt
        return "".join(others) + "\n\n".join([*wanted, *([f"Input: {rest}"] if rest else [])])
