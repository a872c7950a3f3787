"""Describes a trial as it is planned, and as it turned out."""

import datetime as dt
from typing import Any, Literal

from pydantic import BaseModel, Field
from skilltrial.causes import Cause, Retry
from skilltrial.errors import MeasurementError

from ..agent.providers.tape import Exchange
from ..agent.trace import Trace, Usage

Axes = dict[str, str]
"""Always `skill`, `case`, `model`, `header`, `host` and `location`; `arm` (with, without) when measuring lift,
`variant` when versions of a skill are compared, `side` (old, new) in a gate, and `mutant` in a mutation score.
`header`, `variant` and `mutant` are NO_VALUE where the cell has none."""

NO_VALUE = "-"

Outcome = Literal["pass", "fail", "error"]


def is_baseline(axes: Axes) -> bool:
    """Says whether a cell is the arm without the skill, to which no threshold or alert applies."""
    return axes.get("arm") == "without"


MutantKind = Literal["scripts", "instructions"]


class Mutant(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    """A small break in one of a skill's files."""

    kind: MutantKind
    file: str
    line: int
    operator: str
    change: str
    """The line as a diff."""
    start: int
    end: int
    replacement: bytes | None
    """What takes the place of the bytes from `start` to `end`. None removes the file."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


class Cell(BaseModel, frozen=True):
    index: int
    """Its place in the run."""
    axes: Axes
    snapshot: str
    """The digest of the skill and suite."""
    known_failure: bool = False
    held_out: bool = False
    trigger: bool | None = None
    """For a trigger case, whether the skill should load."""
    header_template: str | None = None
    """The text of its header, where that is one of the user's own."""
    renamed_to: str = ""
    """On the old side of a renamed skill, the new name. It decides the fixtures of both sides."""
    mutant: Mutant | None = None
    """A break that is made in the snapshot for this cell's trials."""

    @property
    def must_pass(self) -> bool:
        """Whether thresholds apply. The arm without the skill and a known failure are expected to fail."""
        return not self.known_failure and not is_baseline(self.axes)


class Judgement(BaseModel):
    """A judge's reply, kept so that the same question is not paid for again."""

    question: str
    """A hash of the judge's name and all that it was sent."""
    reply: str
    judge_version: str = ""


class Offer(BaseModel):
    """Another trial's replies, which a trial takes wherever it makes the same request."""

    replies: list[Exchange] = []
    judgements: list[Judgement] = []
    sandbox: str = ""
    host_version: str = ""
    date: dt.date | None = None
    """The day that the other trial's fixture had."""


class PlannedTrial(BaseModel, frozen=True):
    cell: Cell
    number: int
    """From 1."""
    seed: int
    fixture: int | None = None
    """With the seed and the case, it decides the fixture. By default it is `number`."""
    offer: Offer | None = None
    """It is not stored."""
    follows: int | None = None
    """The id of the trial whose fixture it has: the other side of its pair, or the one that it `reuses`."""
    reuses: int | None = None
    """The id of an earlier run's trial, whose fixture it has and whose replies it was offered."""
    fair_sample: bool = True
    """False for an old side that follows stored replies, or that was run only because the new side failed."""
    live_from: int | None = None
    """In a mutation score, how many replies a trial of the unchanged skill was offered, if not all."""


class CheckResult(BaseModel):
    label: str
    """The assertion as written, the same in every trial of a case."""
    held: bool | None
    """None where this host or arm cannot answer it."""
    expected: str = ""
    actual: str = ""
    evidence: str = ""
    weight: float = 1.0
    judged: bool = False
    """Decided by a model."""
    judge_version: str = ""
    """What the judge's server said it ran."""
    judge_disagreed: bool | None = None
    """Whether repeated judgements differed; None where there was only one."""
    needs_skill: bool = False
    """Only the skill could satisfy it, so it stays out of the lift."""


class FileChange(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    """A file that a trial created, changed or deleted."""

    path: str
    """From the top of the workspace, so it starts with `project/`, `home/`, `tmp/` or `bin/`."""
    kind: Literal["file", "folder", "link", "other", "deleted"]
    by_setup: bool = False
    """Whether the case's set-up commands did it, before the agent started."""
    mode: int = 0o644
    modified_ns: int | None = None
    content: bytes = b""
    """The store keeps it apart from the record, and `Store.with_contents` puts it back."""
    target: str = ""
    """Where a link leads."""
    inode: int | None = None
    """Set for a file with hard links, which all have the same."""
    gap: str = ""
    """Why `content` is not what the file held, as in `held a secret`."""


class Outputs(BaseModel):
    """How a workspace differed from its generated inputs when the agent stopped."""

    started_ns: int = 0
    """The time that every input had as its last change."""
    top: str = ""
    """The workspace's path, as its commands saw it."""
    changes: list[FileChange] = []
    """Those of the set-up commands come first."""
    edited: list[str] = []
    """The project's input files that the agent wrote to."""
    gaps: dict[Literal["project", "elsewhere", "attributes"], str] = {}
    """Why `changes` is not complete: for the project, the rest of the workspace, or what only a command can see."""


class Effect(BaseModel):
    """Something that a command did."""

    source: str = ""
    """Which command, in words that are the same in each trial of the case."""
    what: str
    """What a script did, if this comes out otherwise, as in `changed out.txt`."""
    text: str
    is_file: bool = False


class Record(BaseModel, validate_by_name=True, serialize_by_alias=True):
    trial: PlannedTrial
    outcome: Outcome
    cause: Cause | Literal[""] = ""
    """Why it failed or could not be measured. Empty for a pass."""
    detail: str = ""
    """The cause in a sentence, with the fix where there is one."""
    retry: Retry = Field(default=Retry.NO, validation_alias="recourse", serialization_alias="recourse")
    """What the engine should do about an error. The store and `show --json` call it `recourse`."""
    checks: list[CheckResult] = []
    trace: Trace = Trace()
    judge_usage: Usage = Usage()
    """With that of the model that played the user."""
    date: dt.date | None = None
    """The day that the agent was told it was, and that its files had."""
    sandbox: str = ""
    """The kind of sandbox that it ran in. Like `host_version`, it is empty if unknown."""
    host_version: str = ""
    trigger: bool | None = None
    """In a trigger case, whether the skill should have loaded."""
    skill_loaded: bool | None = None
    """None where the host does not say."""
    script_skipped: bool = False
    """It passed without running any of the scripts that the skill tells it to run."""
    files_used: list[str] = []
    """The files that the agent or a script read or ran, as `skill/PATH`, `plugin/PATH` or `tools/PATH`."""
    scripts_run: list[str] = []
    """Those among them that were run or imported, where it is known how that ended."""
    scripts_failed: list[str] = []
    """The scripts that failed at least once, whatever the agent then did about it."""
    run_by_checks: list[str] = []
    """In a gate, the scripts that the checks' commands ran, and the files that those opened."""
    check_effects: list[Effect] = []
    """In a mutation score, all that the checks' commands did."""
    inputs: dict[str, str] = {}
    """A hash of each part of what the agent was given, by which a regrade knows that they are still the same."""
    computed: dict[str, str] = {}
    """What the suite's Python generators and oracles returned, as in `SuitePython.computed`."""
    outputs: Outputs | None = None
    """None if the agent never stopped by itself or at a limit, in a regrade, and in a store of format 1."""
    blanked: list[Literal["answer", "steps"]] = []
    """The parts of the trace that a secret was taken out of."""
    judgements: list[Judgement] = []
    replies: list[Exchange] = []
    """The model's, for another trial to take. None are kept if one may hold a secret."""
    regraded_from: int | None = None
    """In a regrade, the id of the trial that was graded again."""

    @property
    def usage(self) -> Usage:
        """What this attempt used. A regrade uses only its judge."""
        return self.judge_usage if self.regraded_from else self.trace.usage + self.judge_usage

    @property
    def paid(self) -> Usage:
        """What it was charged for, which leaves out the replies that it shared."""
        return self.usage if self.regraded_from else self.usage - self.trace.shared_usage

    @property
    def took_stored_replies(self) -> bool:
        """Whether any of its replies came from an earlier run, so that it does not show today's model."""
        return bool(self.trial.reuses and self.trace.shared_turns)

    @property
    def made_no_call(self) -> bool:
        """Whether all of the agent's replies came from another trial."""
        return 0 < self.trace.shared_turns == self.trace.turns

    @property
    def offer(self) -> Offer:
        return Offer(
            replies=self.replies,
            judgements=self.judgements,
            sandbox=self.sandbox,
            host_version=self.host_version,
            date=self.date,
        )

    @property
    def score(self) -> float | None:
        """The weighted share of assertions that hold; None for an error."""
        return self._share(self.checks)

    @property
    def lift_score(self) -> float | None:
        """The same over the assertions that an agent without the skill could also satisfy."""
        return self._share([check for check in self.checks if not check.needs_skill])

    def _share(self, checks: list[CheckResult]) -> float | None:
        answered = [check for check in checks if check.held is not None]
        if self.outcome == "error" or not answered:
            return None
        return sum(check.weight for check in answered if check.held) / sum(check.weight for check in answered)


WITHOUT_CONTENTS: Any = {"outputs": {"changes": {"__all__": {"content"}}}, "trial": {"offer"}}
"""What to `exclude` in order to write a record without the contents of its files, or another trial's replies."""


def error_detail(error: MeasurementError, trial: PlannedTrial) -> str:
    """An error's text for a record. It names the model only if that is not the trial's own, as with a judge."""
    return error.message if error.model == trial.cell.axes["model"] else str(error)
