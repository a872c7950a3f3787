"""Gets a workspace ready: the skills, the generated data, the stubs and the set-up commands, in that order."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from skilltrial.causes import Cause
from skilltrial.errors import FixtureError, MeasurementError

from ...agent.hosts.interface import Task
from ...fixtures.fixture import Fixture
from ...fixtures.oracles import Oracle, value_of
from ...fixtures.spec import fill
from ...fixtures.tree import File, Tree, part_at, under
from ..checks.check import Check, MissingEvidence, shortened
from ..instructions import instructions
from ..record import NO_HEADER, PlannedTrial, is_baseline
from ..skills.snapshot import Snapshot
from ..suites.case import Case, StubReply
from .skill_use import own_skills
from .suite_python import SuitePython
from .workspace import TrialWorkspace, call_log

_COMMAND = re.compile(r"/(\S+)\s*")


@dataclass(frozen=True)
class Staging:
    """Prepares one trial's workspace for the agent."""

    trial: PlannedTrial
    snapshot: Snapshot
    case: Case
    workspace: TrialWorkspace
    skills_dir: Path
    python: SuitePython

    @property
    def with_skill(self) -> bool:
        return not is_baseline(self.trial.cell.axes)

    async def prepare(self) -> tuple[Task, list[Check]]:
        """Fills the workspace, and returns the agent's task and the checks.

        The checks hold their expected values, computed before any command has run.
        """
        case, workspace = self.case, self.workspace
        name = self.trial.cell.renamed_to or self.snapshot.name
        fixture = Fixture((self.trial.seed, name, case.name, self.trial.number), self.python.compute)
        await case.generate(fixture, self.snapshot.evals)
        checks: list[Check] = [await check.bind(fixture) for check in fill(case.expect, fixture.variables)]

        skills_dir, plugin_root = await self._install(fixture.skill_files)
        await workspace.write(workspace.sandbox.project, self._project_files(fixture))
        workspace.sandbox.env |= {**fill(case.env, fixture.variables), "CTX_SKILLS_DIR": str(skills_dir)}
        for name, replies in fill(case.stubs, fixture.variables).items():
            await workspace.write(workspace.sandbox.bin, await _stub_files(name, replies, fixture))
        await self._set_up(fill(case.setup, fixture.variables))
        try:
            workspace.note_inputs(workspace.files() if case.setup else self._project_files(fixture))
        except MissingEvidence as missing:
            raise MeasurementError(Cause.SETUP_FAILED, f"After the set-up commands, {missing}.") from None

        header = self.trial.cell.axes["header"]
        return Task(
            prompt=fill(case.prompt if self.with_skill else self._prompt_without_skill(), fixture.variables).strip(),
            skills_dirs=(skills_dir,),
            header=Task.header if header == NO_HEADER else header,
            header_template=self.trial.cell.header_template,
            max_turns=case.max_turns,
            timeout=case.timeout,
            replies=tuple(fill(case.replies, fixture.variables)),
            stop_on_skill=case.trigger is not None,
            plugin_root=plugin_root,
            system_suffix=fill(case.system, fixture.variables),
        ), checks

    async def _install(self, skill_files: Tree) -> tuple[Path, Path | None]:
        """Installs the skills, and returns their folder and the plugin's root, if any.

        A plugin goes in whole, beside where the location keeps skills, so that it too moves with that axis.
        """
        snapshot = self.snapshot
        if skill_files and not snapshot.skill:
            raise FixtureError("a plugin's own suite has no skill to write `skill_files` into")
        skills = dict(self._siblings())
        if snapshot.skill and self.with_skill:
            skills[snapshot.name] = snapshot.skill | skill_files
        tree = {f"{name}/{path}": file for name, skill in skills.items() for path, file in skill.items()}
        if snapshot.plugin and skills:
            root = self.skills_dir.parent / "plugin"
            self.workspace.installed.append(root)
            await self.workspace.write(root, snapshot.plugin | under("skills", tree))
            return root / "skills", root
        self.workspace.installed += [self.skills_dir / name for name in skills]
        await self.workspace.write(self.skills_dir, tree)
        return self.skills_dir, None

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
        skill, copies = self.snapshot.skill, {}
        for path in self.case.from_skill:
            if not (found := part_at(path, skill)):
                raise FixtureError(f"the input file '{path}' is not in the skill's folder. Add it, or correct its path")
            copies |= found
        return copies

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

    async def _set_up(self, commands: list[str]) -> None:
        for command in commands:
            result = await self.workspace.shell(f"set -e\n{command}")
            if result.failure:
                said = shortened(result.errors or result.output, 500)
                raise MeasurementError(Cause.SETUP_FAILED, f"The set-up command `{command}` {result.failure}: {said}")
        # The logs start here, so that a set-up command's calls are not taken for the agent's.
        await self.workspace.write(self.workspace.sandbox.bin, {call_log(name): File(b"") for name in self.case.stubs})


async def _stub_files(name: str, replies: list[StubReply], fixture: Fixture) -> Tree:
    """Writes a stub as a shell script, with a file beside it for each reply."""
    tree: Tree = {}
    lines = ["#!/bin/sh", f'printf \'%s\\0\' "$*" >> "${{0%/*}}/{call_log(name)}"', 'case "$*" in']
    for number, reply in enumerate(replies):
        text = await value_of(reply.output, fixture) if isinstance(reply.output, Oracle) else reply.output
        tree[f".{name}.{number}"] = File((text if text.endswith("\n") or not text else f"{text}\n").encode())
        printing = f'command -p cat "${{0%/*}}/.{name}.{number}"'
        lines.append(f"  *{shlex.quote(reply.when)}*) {printing}; exit {reply.exit};;")
    lines += ["esac", f"printf '%s\\n' \"{name}: cannot do this here: $*\" >&2", "exit 1", ""]
    return tree | {name: File("\n".join(lines).encode(), executable=True)}
