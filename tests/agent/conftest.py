import itertools
from dataclasses import replace
from pathlib import Path

import pytest
from skilltrial.agent.hosts import embedded
from skilltrial.agent.hosts.interface import Task
from skilltrial.agent.providers.conversation import Reply, ToolCall
from skilltrial.agent.sandbox import Policy, open_sandbox, sandbox_kind
from skilltrial.agent.trace import Trace
from skilltrial.agent.user import NumberedReply, User


@pytest.fixture
async def sandbox():
    async with open_sandbox(Policy()) as opened:
        yield opened


@pytest.fixture
def bash():
    async def run(sandbox, command, timeout=60, **options):
        return await sandbox.run(["bash", "-c", command], timeout=timeout, **options)

    return run


@pytest.fixture
def in_namespaces():
    if sandbox_kind(Policy()) != "namespaces":
        pytest.skip("this machine denies namespaces")


@pytest.fixture
def on_landlock():
    if sandbox_kind(Policy()) != "landlock":
        pytest.skip("only the fallback does this: `make test-fallback` runs it")


@pytest.fixture
def secret(tmp_path):
    """One of the user's files."""
    path = tmp_path / "outside" / "secret.txt"
    path.parent.mkdir()
    path.write_text("classified")
    path.chmod(0o600)
    return path


@pytest.fixture
def is_running():
    def check(pid):
        try:
            return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
        except (FileNotFoundError, ProcessLookupError):
            return False

    return check


def _write_skill(skills_dir, name, body="Do the thing.", fields="", *, description="Does a thing.", files=None):
    folder = skills_dir / name
    text = f"---\nname: {name}\ndescription: {description}\n{fields}---\n{body}"
    for path, content in {"SKILL.md": text, **(files or {})}.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode())
        file.chmod(0o755 if content.startswith("#!") else 0o644)
    return folder


@pytest.fixture
def write_skill():
    return _write_skill


class Playback:
    """A model that makes the given moves in order, then repeats the last. A move is text, a call or a Reply."""

    name = "playback"

    def __init__(self, moves):
        self.moves = moves
        self.seen = []

    async def reply(self, conversation):
        move = self.moves[min(len(self.seen), len(self.moves) - 1)]
        self.seen.append(replace(conversation, items=list(conversation.items)))
        if isinstance(move, Exception):
            raise move
        if callable(move):
            return await move(conversation)
        if isinstance(move, tuple):
            return Reply("", (ToolCall(f"call{len(self.seen)}", *move),))
        return Reply(move) if isinstance(move, str) else move


class Talker(User):
    """A user who says these things in order."""

    def __init__(self, replies):
        super().__init__()
        self.left = itertools.starmap(NumberedReply, enumerate(replies, 1))

    async def choose(self, message):
        return next(self.left, None)


@pytest.fixture
def talker():
    return lambda *replies: Talker(replies)


class Agent:
    """The embedded host in a real sandbox."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.skills_dir = sandbox.project / ".claude/skills"

    def install(self, *args, **kwargs):
        return self.skills_dir / _write_skill(self.sandbox.outside(self.skills_dir), *args, **kwargs).name

    async def run(self, prompt, *moves, replies=(), **options):
        self.model, self.trace = Playback(moves or ["Done."]), Trace()
        task = Task(prompt, (self.skills_dir,), user=Talker(replies) if replies else None, **options)
        await embedded.run(task, self.model, self.sandbox, self.trace)
        return self.trace

    def said(self, role):
        return [step.text for step in self.trace.steps if step.kind == "message" and step.role == role]


@pytest.fixture
async def agent():
    async with open_sandbox(Policy()) as sandbox:
        yield Agent(sandbox)
