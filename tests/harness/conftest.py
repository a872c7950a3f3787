import textwrap

import pytest
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.sandbox import Policy
from skilltrial.agent.scripted.exchange import Call
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.fixtures.tree import File
from skilltrial.harness.record import Cell, PlannedTrial
from skilltrial.harness.skills.reader import SnapshotReader
from skilltrial.harness.skills.snapshot import Snapshot
from skilltrial.harness.skills.targets import sources_of
from skilltrial.harness.suites.loading import load_suite
from skilltrial.harness.trial.run import run_trial

SKILL = "---\nname: demo\ndescription: Does the demo task.\n---\n\nDo as you see fit.\n"


def as_tree(files):
    contents = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
    return {path: File(content, content.startswith(b"#!")) for path, content in contents.items()}


def suite_files(case, evals=None):
    """One case, named `case`, whose prompt is /demo unless it has its own."""
    body = textwrap.dedent(case).strip()
    body = body if "prompt:" in body else f"prompt: /demo\n{body}"
    return as_tree({"trials.yaml": "cases:\n  - name: case\n" + textwrap.indent(body, "    "), **(evals or {})})


def in_order(moves):
    """A model that makes these moves. Text after `$ ` is a shell command, and `...` repeats the last tool result."""

    def model(request):
        move = moves[min(sum(turn.role == "assistant" for turn in request.turns), len(moves) - 1)]
        if move is ...:
            return request.results[-1].text
        return Call("Bash", {"command": move[2:]}) if isinstance(move, str) and move.startswith("$ ") else move

    return model


@pytest.fixture
def load_case():
    return lambda case, evals=None: load_suite("demo", suite_files(case, evals), {}, "demo").cases["case"]


@pytest.fixture
def snapshot_of():
    def build(case, *, skill=None, evals=None, siblings=None, plugin=None):
        return Snapshot(
            name="demo",
            origin="demo",
            skill=as_tree({"SKILL.md": SKILL, **(skill or {})}),
            evals=suite_files(case, evals),
            siblings={name: as_tree(files) for name, files in (siblings or {}).items()},
            plugin=as_tree(plugin or {}),
        )

    return build


@pytest.fixture
def example():
    return lambda name: SnapshotReader().snapshot(sources_of([name])[0])


@pytest.fixture
async def server():
    async with ScriptedServer(record=True) as server:
        yield server


@pytest.fixture
def attempt(server, snapshot_of):
    """Runs one real trial. Without moves, the model is scripted/careful."""

    async def run(subject, *moves, model="careful", judge="judge", number=1, case=None, options=None, **axes):
        snapshot = subject if isinstance(subject, Snapshot) else snapshot_of(subject)
        if moves:
            server.models[model := "planned"] = in_order(moves)
        if callable(judge):
            server.models["own-judge"], judge = judge, "own-judge"
        defaults = {"header": "located", "host": "embedded", "location": "project", "model": model}
        axes = defaults | {"skill": snapshot.name, "case": case or next(iter(snapshot.suite.cases))} | axes
        trial = PlannedTrial(cell=Cell(index=0, axes=axes, snapshot=""), number=number, seed=1)
        settings = ModelSettings(base_url=server.url, retry_deadline=0)
        async with open_model(f"compat/{model}", settings) as agent, open_model(f"compat/{judge}", settings) as grader:
            record = await run_trial(
                trial, snapshot, model=agent, judge=grader, **{"policy": Policy(), **(options or {})}
            )
        assert record.model_validate_json(record.model_dump_json()).outcome == record.outcome
        return record

    return run
