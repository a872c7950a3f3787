import json

import pytest
from skilltrial.agent.trace import ToolUse, Trace


@pytest.mark.parametrize("depth", [99, 198, 400])
def test_arguments_of_any_depth_can_be_stored_and_read_back(depth):
    arguments = {"command": "ls", "deep": json.loads("[" * depth + "]" * depth)}
    trace = Trace(steps=[ToolUse(name="Bash", arguments=arguments)])
    [use] = Trace.model_validate_json(trace.model_dump_json()).tool_uses
    assert (use.arguments["command"], use.arguments == arguments) == ("ls", depth < 100)
