"""What the real Claude Code leaves in the background."""

import pytest
from skilltrial.agent.sandbox import Policy, sandbox_kind
from skilltrial.agent.scripted.exchange import Call

pytestmark = [pytest.mark.hosts, pytest.mark.skipif(sandbox_kind(Policy()) != "namespaces", reason="needs loopback")]

SCRIPT = """import socket, sys, time
server = socket.create_server(("127.0.0.1", 8000))
if "test" in sys.argv:
    socket.create_connection(("127.0.0.1", 8000))
time.sleep(4 if "test" in sys.argv else 600)
"""
SKILL = {"SKILL.md": "---\ndescription: d\n---\nGo.", "serve.py": SCRIPT}
SERVE = "python3 -S .claude/skills/demo/serve.py"
CASE = "timeout: 600\nexpect: [equals: Done., {script_ran: serve.py, succeeded: true}]"


@pytest.mark.parametrize(
    ("how", "replies"),
    [({"run_in_background": True}, ""), ({"timeout": 2000}, ""), ({"run_in_background": True}, "replies: [Go]\n")],
)
async def test_a_server_neither_holds_the_trial_nor_has_failed(play, snapshot_of, how, replies):
    moves = Call("Bash", {"command": SERVE} | how), *(["May I?"] if replies else []), "Done."
    record = await play(snapshot_of(replies + CASE, skill=SKILL), *moves, host="claude-code")
    assert record.outcome == "pass"
    assert record.trace.seconds < 600


async def test_a_job_that_serves_only_itself_is_waited_for(play, snapshot_of):
    moves = Call("Bash", {"command": f"{SERVE} test", "run_in_background": True}), "Waiting.", "Done."
    assert (await play(snapshot_of(CASE, skill=SKILL), *moves, host="claude-code")).outcome == "pass"
