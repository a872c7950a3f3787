"""No trial has an MCP server. A skill that needs one is unsupported, which is not the same as broken."""

import re

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.trace import Trace
from ..instructions import instructions
from ..skills.snapshot import Snapshot
from ..suites.case import Case

_TOOL = re.compile(r"\bmcp__[\w-]+")
_QUALIFIED_TOOL = re.compile(r"`(\w+):([\w-]+)`")
_CANNOT = re.compile(
    r"(?i)\b(?:can(?:no|['’])t|could(?: no|n['’])t|unable|not able|do(?: no|n['’])t (?:have|see)|no access"
    r"|(?:not|n['’]t) (?:\w+ )?(?:available|connected|configured)|unavailable)\b"
)
_WORKED_AROUND = re.compile(r"(?i)\b(?:so|but) I (?:used|ran|read|computed|worked|did)\b|\bfell back\b")


def refuse_declared_need(snapshot: Snapshot, case: Case) -> None:
    """Before any money is spent."""
    if tool := _TOOL.search(str(instructions(snapshot.skill).fields.get("allowed-tools", ""))):
        _refuse(case, tool[0])


def excuse_failure(snapshot: Snapshot, case: Case, trace: Trace) -> None:
    """Makes a failure an error if the agent gave up for want of an MCP tool. A mention of one excuses nothing."""
    if (need := _named_need(snapshot, trace)) and _gave_up(trace, need):
        _refuse(case, need)


def _named_need(snapshot: Snapshot, trace: Trace) -> str | None:
    body = instructions(snapshot.skill).body
    if tool := _TOOL.search(body):
        return tool[0]
    for server, tool in _QUALIFIED_TOOL.findall(body) if "MCP" in body else ():
        if f"{server} mcp".lower() in body.lower():
            return f"{server}:{tool}"
    if "MCP" in body and (".mcp.json" in snapshot.plugin or any(_TOOL.match(use.name) for use in trace.tool_uses)):
        return "an MCP server"
    return None


def _gave_up(trace: Trace, need: str) -> bool:
    """Whether its last call was to such a tool, or it says that it cannot go on without one."""
    if trace.tool_uses and (_TOOL.match(last := trace.tool_uses[-1].name) or last == need):
        return True
    says_why = "mcp" in trace.answer.lower() or need in trace.answer
    return says_why and bool(_CANNOT.search(trace.answer)) and not _WORKED_AROUND.search(trace.answer)


def _refuse(case: Case, need: str) -> None:
    if not case.without_mcp and case.trigger is None:
        raise MeasurementError(
            Cause.UNSUPPORTED,
            f"The skill uses {need}, and trials have no MCP servers. "
            "If this case should work without one, add `without_mcp: true` to it.",
        )
