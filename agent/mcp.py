"""The MCP tools that a trial has: as tools of the embedded agent, and as a stdio server for other hosts."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .providers.conversation import ToolSpec
from .relay import Channel
from .sandbox import Sandbox
from .tools.tool import ToolOutput

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
"""Those that begin with `initialize`. A newer client falls back to it once `server/discover` is refused."""
_NO_SUCH_METHOD, _INVALID_PARAMETERS = -32601, -32602


def full_name(server: str, tool: str) -> str:
    """The name by which a model, and a check, know a server's tool."""
    return f"mcp__{server}__{tool}"


@dataclass(frozen=True)
class McpTool:
    """One tool of a mocked MCP server."""

    server: str
    name: str
    description: str
    input_schema: dict[str, Any]
    answer: Callable[[dict[str, Any]], Awaitable[ToolOutput]]
    played: bool = False
    """Whether a model may answer. The wait for it is not the agent's time."""

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(full_name(self.server, self.name), self.description, self.input_schema)

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        return await self.answer(arguments)


async def serve_mcp(tools: Sequence[McpTool], server: str, channel: Channel) -> None:
    """Answers one client's requests to one server, until it leaves."""
    served = {tool.name: tool for tool in tools if tool.server == server}
    while True:
        try:
            request = await channel.receive()
        except EOFError:
            return
        if "id" in request and "method" in request:  # a notification or a response needs no answer
            await channel.send({"jsonrpc": "2.0", "id": request["id"], **await _response(request, server, served)})


async def _response(request: dict[str, Any], server: str, tools: dict[str, McpTool]) -> dict[str, Any]:
    match request:
        case {"method": "initialize", "params": {"protocolVersion": wanted}}:
            version = wanted if wanted in _VERSIONS else _VERSIONS[0]
            about = {"name": server, "version": "1"}
            return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
        case {"method": "ping"}:
            return {"result": {}}
        case {"method": "tools/list"}:
            listed = [
                {"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tools.values()
            ]
            return {"result": {"tools": listed}}
        case {"method": "tools/call", "params": {"name": str(name)} as call} if name in tools:
            if not isinstance(arguments := call.get("arguments") or {}, dict):
                return {"error": {"code": _INVALID_PARAMETERS, "message": "The arguments must be an object."}}
            output = await tools[name].answer(arguments)
            return {"result": {"content": [{"type": "text", "text": output.text}], "isError": output.failed}}
        case {"method": "tools/call"}:
            return {"error": {"code": _INVALID_PARAMETERS, "message": "There is no such tool."}}
        case _:
            return {"error": {"code": _NO_SUCH_METHOD, "message": "Method not found"}}
