import itertools
import os
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from skilltrial.agent.hosts.interface import Task
from skilltrial.agent.hosts.registry import host_named
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.sandbox import Policy, Sandbox, open_sandbox
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.agent.trace import Trace


@dataclass
class Bench:
    """A sandbox, and a scripted provider that needs a key."""

    sandbox: Sandbox
    server: ScriptedServer
    key: str = "sk-the-real-key"
    trace: Trace | None = None

    def skills_dir(self, host, location="project"):
        return host_named(host).locations[location](self.sandbox.project, self.sandbox.home)

    def install(self, skills_dir: Path, name, body, frontmatter=""):
        text = f"---\nname: {name}\ndescription: Works out the {name} number.\n{frontmatter}---\n{body}\n"
        self.sandbox.write(skills_dir / name / "SKILL.md", text)
        self.sandbox.write(skills_dir / name / "scripts/number.sh", "#!/bin/sh\necho 4127\n", executable=True)

    def play(self, *moves):
        """The model `played` makes these moves, and then repeats the last."""
        remaining = itertools.chain(moves, itertools.repeat(moves[-1]))
        self.server.models["played"] = lambda request: next(remaining)

    async def run(self, host, prompt, model="played", retry_deadline=0, **task):
        settings = ModelSettings(base_url=self.server.url, key_variable="BENCH_KEY", retry_deadline=retry_deadline)
        task = {"skills_dirs": (self.skills_dir(host),), "timeout": 60} | task
        self.trace = Trace()
        async with open_model(f"compat/{model}", settings) as opened:
            await host_named(host).run(Task(prompt, **task), opened, self.sandbox, self.trace)
        return self.trace


PRELUDE = """#!/usr/bin/env python3
import http.client, json, os, sys, time

def post(body={}, path="/v1/chat/completions", key=None, **headers):
    url = os.getenv("ANTHROPIC_BASE_URL") or open(os.path.expanduser("~/.codex/config.toml")).read()
    key = key or os.getenv("ANTHROPIC_API_KEY") or os.environ["TRIAL_API_KEY"]
    if isinstance(body, dict):
        body = json.dumps({"messages": [{"role": "user", "content": sys.argv[-1]}], "input": []} | body)
    connection = http.client.HTTPConnection(url.split("http://")[1][:15].split("/")[0])
    connection.request("POST", path, body, {"authorization": f"Bearer {key}"} | headers)
    response = connection.getresponse()
    return response.status, response.read().decode()

def ask():
    return json.loads(post()[1])["choices"][0]["message"]["content"]

"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Writes a small agent in Python, first on PATH, and returns its name as a command host."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def write(code, name="agent"):
        (folder / name).write_text(PRELUDE + code)
        (folder / name).chmod(0o755)
        return f"command:{folder / name}"

    return write


@pytest.fixture
async def bench(monkeypatch):
    monkeypatch.setenv("BENCH_KEY", Bench.key)
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(open_sandbox(Policy()))
        yield Bench(sandbox, await stack.enter_async_context(ScriptedServer(record=True)))


@pytest.fixture
def loads():
    """The skills that a trace loaded, each with the way that it was loaded."""
    return lambda trace: [(step.name, step.via) for step in trace.steps if step.kind == "skill"]
