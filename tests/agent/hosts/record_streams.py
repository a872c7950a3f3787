"""Records streams/ from the real programs, both on PATH: `pytest -m hosts tests/agent/hosts/record_streams.py`.

Only the fields named here are kept, which leaves out the programs' own prompts.
"""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from skilltrial.agent.hosts.program import Program
from skilltrial.agent.scripted.exchange import Call, Raw
from skilltrial.errors import MeasurementError

pytestmark = pytest.mark.hosts

STREAMS = Path(__file__).with_name("streams")
KEPT = """
    type subtype message role content text id name tool_use_id is_error parent_tool_use_id isSynthetic result
    is_api_error_message local_command item command aggregated_output exit_code status changes path kind error tools
"""
RUN = "Run `scripts/number.sh`."
PATCH = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: note.txt\n+4127\n*** End Patch\nEND"


def bash(command):
    return Call("Bash", {"command": command})


def exec_command(command, **more):
    return Call("exec_command", {"cmd": command, **more})


SCENES = {
    "claude-code/work": (
        "Work out the apple number.",
        Call("Skill", {"skill": "quince"}),
        Call("Skill", {"skill": "apple"}),
        bash("scripts/number.sh"),
        bash(".claude/skills/apple/scripts/number.sh"),
        Call("Read", {"file_path": ".claude/skills/forked/SKILL.md"}),
        "4127",
    ),
    "claude-code/fork": ("/forked", bash(".claude/skills/forked/scripts/number.sh"), "4127"),
    "claude-code/aborted": ("/broken", "Never asked."),
    "claude-code/outage": ("Go.", bash("true"), Raw(503, "down")),
    "codex/work": (
        "Work out the apple number.",
        exec_command("ls .agents/skills/forked/SKILL.md"),
        exec_command("cat SKILL.md", workdir=".agents/skills/apple"),
        exec_command("scripts/number.sh"),
        exec_command("""echo "it's $(.agents/skills/apple/scripts/number.sh)\""""),
        exec_command(PATCH),
        exec_command("sleep 60", yield_time_ms=250),
        "4127",
    ),
    "codex/outage": ("Go.", exec_command("true"), Raw(503, "down")),
}


def trimmed(value):
    if isinstance(value, list):
        return [trimmed(item) for item in value]
    if isinstance(value, dict):
        kept = {key: trimmed(item) for key, item in value.items() if key in KEPT.split()}
        return kept | ({"input": value["input"]} if "input" in value else {})
    return value


@pytest.mark.parametrize("scene", SCENES)
async def test_record(bench, monkeypatch, scene):
    host, (prompt, *moves) = scene.split("/")[0], SCENES[scene]
    bench.install(bench.skills_dir(host), "apple", RUN)
    bench.install(bench.skills_dir(host), "forked", "Run `scripts/number.sh` apart.", "context: fork\n")
    bench.install(bench.skills_dir(host), "broken", "Now: !`exit 3`")
    bench.play(*moves)
    lines, read_line = [], Program.read_line
    monkeypatch.setattr(Program, "read_line", lambda self, line: (lines.append(line), read_line(self, line)))
    with suppress(MeasurementError):
        await bench.run(host, prompt)
    assert lines
    text = "".join(json.dumps(trimmed(json.loads(line))) + "\n" for line in lines)
    path = STREAMS / f"{scene}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(str(bench.sandbox.project), "/project"))
