import pytest
from skilltrial.agent.scripted.exchange import Call

REAL = [pytest.param(name, marks=pytest.mark.hosts) for name in ("claude-code", "codex")]


@pytest.fixture(params=["embedded", *REAL])
def host(request):
    return request.param


@pytest.fixture(params=["embedded", REAL[0]])
def claude_like(request):
    """The hosts that have Claude Code's tools."""
    return request.param


@pytest.fixture
def play(attempt, server):
    """Runs a trial whose model makes these moves, one a request, with the tools that its host has."""

    async def run(subject, *moves, **options):
        left = list(moves)

        def model(request):
            move = left.pop(0) if len(left) > 1 else left[0]
            if move is ...:
                return request.results[-1].text
            if isinstance(move, str) and move.startswith("$ "):
                shell = ("Bash", "command") if "Bash" in request.tools else ("exec_command", "cmd")
                return Call(shell[0], {shell[1]: move[2:]})
            if isinstance(move, Call) and (group := move.name.rpartition("__")[0]) in request.tools:
                return Call(move.name.rpartition("__")[2], move.arguments, group)
            return move

        server.models["played"] = model
        return await attempt(subject, model="played", **options)

    return run
