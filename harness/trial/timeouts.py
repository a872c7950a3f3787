"""Decides whether a trial that ran out of time on a busy machine is a failure, by replaying its commands alone.

A fresh attempt would not do, since it would hide a skill that hangs now and then.
"""

from dataclasses import dataclass
from pathlib import Path

from skilltrial.causes import Cause, Retry

from ...agent.hosts.interface import Task
from ...agent.providers.conversation import Model
from ...agent.sandbox import Policy, Sandbox
from ...agent.trace import ToolUse, Trace
from ..record import Record
from ..skills.snapshot import Snapshot
from .rerun import Rerun
from .run import run_trial


def failed_on_time(record: Record) -> bool:
    """Says whether a trial failed after it, or one of its commands, ran out of time."""
    trace = record.trace
    ran_out = trace.ending == "timeout" or any(use.timed_out for use in trace.tool_uses)
    # A trigger case asks only for a choice, and is already an error if time ran out before that.
    return ran_out and record.outcome == "fail" and record.trigger is None


def marked_for_replay(record: Record, policy: Policy) -> Record:
    """Asks the engine to replay a trial, or makes it an error if its commands cannot be replayed."""
    if policy.network or not policy.confined:
        return busy_error(record, "Its commands were not replayed, as they could repeat their effects outside it.")
    if "tools" in record.trace.unavailable:
        return busy_error(record, "This host does not report its commands, so they could not be replayed.")
    return record.model_copy(update={"retry": Retry.REPLAY})


def busy_error(record: Record, why: str) -> Record:
    """Turns a failure into an error that keeps its trace and cost."""
    detail = f"The trial ran out of time on a busy machine. {why} Lower --concurrency, or raise the case's timeout."
    changes = {"outcome": "error", "cause": Cause.BUSY_MACHINE, "detail": detail, "retry": Retry.NO, "checks": []}
    return record.model_copy(update=changes)


async def replay_alone(record: Record, snapshot: Snapshot, policy: Policy, unused: Model) -> Record:
    """Returns the failure if its commands time out again in a fresh workspace, and otherwise an error."""
    rerun = _TimedRerun(record.trace, Path())
    again = await run_trial(record.trial, snapshot, model=unused, judge=None, policy=policy, host=rerun)
    if rerun.timed_out is None:
        return busy_error(record, f"Its commands could not be replayed: {again.detail}")
    if not rerun.timed_out:
        return busy_error(record, "Replayed alone, its commands finished in time.")
    detail = f"{record.detail}\nThe machine was busy, but the commands also timed out when replayed alone."
    return record.model_copy(update={"detail": detail, "retry": Retry.NO})


@dataclass
class _TimedRerun(Rerun):
    """Makes the calls again within the case's time limit."""

    timed_out: bool | None = None
    """None unless the replay came to its end."""
    _deadline: float = 0.0

    async def __call__(self, task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
        self._deadline = sandbox.clock() + task.timeout
        await super().__call__(task, model, sandbox, trace)
        pairs = list(zip(self.recorded.tool_uses, trace.tool_uses, strict=True))
        # Commands that the agent got past are not why the whole trial ran out of time.
        suspects = pairs[-1:] if self.recorded.ending == "timeout" else pairs
        again = [now.timed_out for then, now in suspects if then.timed_out]
        self.timed_out = sandbox.clock() >= self._deadline or (bool(again) and all(again))
        trace.ending = "timeout"  # so that the outcome's checks, which nobody reads, do not run

    async def call(self, use: ToolUse, trace: Trace, sandbox: Sandbox, seconds: float) -> None:
        if (left := self._deadline - sandbox.clock()) <= 0:
            return
        arguments = dict(use.arguments)
        if use.name == "Bash" and _was_left_running(use, trace):
            arguments["command"] = f"(\n{arguments.get('command', '')}\n) &"
        elif use.name == "Bash" and not use.timed_out:  # other hosts have other limits on one command
            arguments["timeout"] = 1000 * left
        (await self._tools[use.name](arguments, sandbox, left)).record_in(use)


def _was_left_running(use: ToolUse, trace: Trace) -> bool:
    """Says whether the host went on without waiting for a command, as it does for a server."""
    unfinished = use.exit_code is None and not (use.failed or use.timed_out)
    return unfinished and (bool(use.arguments.get("run_in_background")) or use is not trace.steps[-1])
