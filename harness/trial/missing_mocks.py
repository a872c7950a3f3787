"""Tells when a trial lacked an MCP tool or a reply that its case should have mocked."""

import re
from collections import defaultdict

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.trace import Trace
from ..checks.check import shortened
from ..instructions import instructions
from ..skills.snapshot import Snapshot
from ..suites.case import Case
from .diagnosis import says_it_gave_up

_MCP_TOOL = re.compile(r"\bmcp__[\w-]+")
_QUALIFIED_MCP_TOOL = re.compile(r"`(\w+):([\w-]+)`")
_ANY_TOOL = "mcp__SERVER__TOOL"


def raise_if_mcp_declared(snapshot: Snapshot, case: Case) -> None:
    """Stops a trial before any money is spent, if `allowed-tools` names an MCP tool that has no mock."""
    declared = str(instructions(snapshot.skill).fields.get("allowed-tools", ""))
    _raise_for(case, _unmocked(_MCP_TOOL.findall(declared), case))


def raise_if_mcp_was_lacking(snapshot: Snapshot, case: Case, trace: Trace) -> None:
    """Makes a failure an error if the agent gave up for want of an MCP tool. A mention of one excuses nothing."""
    needs = _named_tools(snapshot, case, trace)
    if not needs:
        return
    tried = {use.name for use in trace.tool_uses if use.rejected == "no-such-tool"}
    if case.mcp:  # a mocked tool may be what it speaks of, and a name of its own making is its own mistake
        called_last = trace.tool_uses and trace.tool_uses[-1].name in needs
        says_why = tried.intersection(needs) or any(need.rpartition("__")[2] in trace.answer for need in needs)
    else:
        called_last = trace.tool_uses and _MCP_TOOL.match(_as_tool_name(trace.tool_uses[-1].name))
        says_why = "mcp" in trace.answer.lower() or any(_server_and_tool(need)[1] in trace.answer for need in needs)
    if called_last or (says_why and says_it_gave_up(trace.answer)):
        _raise_for(case, needs)


def unanswered_call(trace: Trace) -> str:
    """Names the first call that none of its mock's replies fitted, which may be the suite's omission."""
    call = next((call for call in trace.mock_calls if not call.answered), None)
    if call is None:
        return ""
    return (
        f"No reply of {call.name} fitted the call `{shortened(call.arguments, 200)}`. If that call is right, add one."
    )


def _named_tools(snapshot: Snapshot, case: Case, trace: Trace) -> list[str]:
    body = instructions(snapshot.skill).body
    named = _MCP_TOOL.findall(body)
    if "MCP" in body:
        qualified = _QUALIFIED_MCP_TOOL.findall(body)
        named += [f"mcp__{server}__{tool}" for server, tool in qualified if f"{server} mcp".lower() in body.lower()]
        called = [use.name for use in trace.tool_uses if _MCP_TOOL.match(use.name)]
        if not (named or case.mcp) and (called or ".mcp.json" in snapshot.plugin):
            named = called or [_ANY_TOOL]
    return _unmocked(named, case)


def _as_tool_name(name: str) -> str:
    return re.sub(r"^(\w+):(?=[\w-]+$)", r"mcp__\1__", name)


def _server_and_tool(name: str) -> tuple[str, str]:
    """Splits a tool's name. One that stands for a whole server, as `mcp__github__*` does, has the tool `TOOL`."""
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return server, tool or "TOOL"


def _unmocked(names: list[str], case: Case) -> list[str]:
    def is_mocked(name: str) -> bool:
        stands_for_many = name.endswith("_") or _server_and_tool(name)[1] == "TOOL"
        return any(tool == name or (stands_for_many and tool.startswith(name)) for tool in case.mcp_tool_names)

    return [name for name in dict.fromkeys(names) if not is_mocked(name)]


def _raise_for(case: Case, needs: list[str]) -> None:
    if not needs or case.without_mcp or case.trigger is not None:
        return
    servers: dict[str, list[str]] = defaultdict(list)
    for server, tool in map(_server_and_tool, needs[:30]):
        servers[server].append(f"    {tool}: [{{output: what it returns}}]")
    lines = [line for server, tools in servers.items() for line in (f"  {server}:", *tools)]
    first = "an MCP server" if needs[0] == _ANY_TOOL else needs[0]
    raise MeasurementError(
        Cause.UNSUPPORTED,
        f"The skill uses {first}, which this case does not mock. "
        "If the case should work without it, add `without_mcp: true`. Otherwise add:\n" + "\n".join(["mcp:", *lines]),
    )
