"""No trial has an MCP server. A skill that needs one is unsupported, which is not the same as broken."""

import re

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.trace import Trace
from ..sources.instructions import instructions
from ..sources.snapshot import Snapshot
from ..suites import Case

_TOOL = re.compile(r"\bmcp__[\w-]+")
_QUALIFIED_TOOL = re.compile(r"`(\w+):([\w-]+)`")


def refuse_declared_need(snapshot: Snapshot, case: Case) -> None:
    """Before any money is spent."""
    if tool := _TOOL.search(str(instructions(snapshot.skill).fields.get("allowed-tools", ""))):
        _refuse(case, tool[0])


def excuse_failure(snapshot: Snapshot, case: Case, trace: Trace) -> None:
    """A skill may mention MCP and still work without it, so a mention counts only once the trial has failed."""
    body = instructions(snapshot.skill).body
    if tool := _TOOL.search(body):
        _refuse(case, tool[0])
    for server, tool in _QUALIFIED_TOOL.findall(body) if "MCP" in body else ():
        if f"{server} mcp".lower() in body.lower():
            _refuse(case, f"{server}:{tool}")
    if "MCP" in body and (".mcp.json" in snapshot.plugin or any(_TOOL.match(use.name) for use in trace.tool_uses)):
        _refuse(case, "an MCP server")


def _refuse(case: Case, need: str) -> None:
    if not case.without_mcp and case.trigger is None:
        raise MeasurementError(
            Cause.UNSUPPORTED,
            f"The skill uses {need}, and trials have no MCP servers. "
            "If this case should work without one, add `without_mcp: true` to it.",
        )
