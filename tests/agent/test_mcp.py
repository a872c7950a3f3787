"""The stdio server, with the official SDK as its client."""

import asyncio
import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.mcp import McpTool, _response, serve_mcp
from skilltrial.agent.relay import open_relay
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.agent.tools.tool import ToolOutput

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


async def echo(arguments):
    return ToolOutput(str(arguments.get("text", "nothing")), failed=not arguments)


TOOLS = [McpTool("one", "echo", "Echoes.", SCHEMA, echo), McpTool("two", "other", "", SCHEMA, echo)]


@pytest.fixture
async def command():
    """Starts the server `one` from outside any sandbox, as the SDK must."""
    async with open_sandbox(Policy(confined=False)) as sandbox, open_relay(sandbox, partial(serve_mcp, TOOLS)) as relay:
        yield relay.command("server", "one")


async def test_the_official_client_lists_and_calls_the_tools(command):
    import mcp

    program = mcp.StdioServerParameters(command=command[0], args=command[1:])
    async with mcp.stdio_client(program, errlog=None) as streams, mcp.ClientSession(*streams) as session:
        await session.initialize()
        listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await session.list_tools()).tools]
        assert listed == [{"name": "echo", "description": "Echoes.", "inputSchema": SCHEMA}]
        long = "é\n" * 200_000
        for arguments, text in (({"text": long}, long), ({}, "nothing")):
            result = (await session.call_tool("echo", arguments)).model_dump(by_alias=True)
            assert (result["content"][0]["text"], result["isError"]) == (text, not arguments)
        with pytest.raises(Exception, match="no such tool"):
            await session.call_tool("other", {})


@pytest.mark.parametrize("is_own", [True, False])
async def test_only_the_trials_own_token_is_answered(command, is_own):
    command[4] = command[4] if is_own else "0" * 32
    server = await asyncio.create_subprocess_exec(*command, stdin=-1, stdout=-1, stderr=-3)
    output, _ = await server.communicate(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
    assert output == (b'{"jsonrpc": "2.0", "id": 1, "result": {}}\n' if is_own else b"")


@settings(settings.get_profile("fuzz"))
@given(method=st.sampled_from(["initialize", "tools/call", "tools/list"]), random=st.randoms(use_true_random=False))
def test_any_request_gets_a_result_or_an_error(damage, method, random):
    params = {"protocolVersion": "2025-06-18", "name": "echo", "arguments": {"text": "x"}}
    request = {"method": method, "params": damage(params, random)}
    response = asyncio.run(_response(request, "one", {"echo": TOOLS[0]}))
    assert list(json.loads(json.dumps(response))) in (["result"], ["error"])
