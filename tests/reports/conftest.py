import itertools
import json

import pytest
from skilltrial.agent.trace import Message, ToolUse, Trace, Usage
from skilltrial.harness.evaluation import Evaluation
from skilltrial.harness.record import Cell, CheckResult, PlannedTrial, Record
from skilltrial.harness.run import Finding, Plan, SkillVersion, Verdict
from skilltrial.harness.settings import Settings
from skilltrial.harness.store import Store
from skilltrial.reports.formats import render
from skilltrial.reports.summary import summarize

AXES = {
    "skill": "apple",
    "case": "checksum",
    "model": "scripted/careful",
    "header": "located",
    "host": "embedded",
    "location": "project",
}


def attempt(letter, cost=0.01, **fields):
    """A record's fields: P passes, F fails and E is an error."""
    if letter == "E":
        return {"outcome": "error", "cause": "rate-limit", "detail": "The server said 429."} | fields
    passed = letter == "P"
    answer = "00123456" if passed else "I could not find it."
    tool = ToolUse(
        name="Bash",
        arguments={"command": "bash scripts/checksum.sh"},
        output="00123456\n" if passed else "bash: scripts/checksum.sh: No such file or directory\n",
        failed=not passed,
        exit_code=0 if passed else 127,
    )
    steps = [Message(role="user", text="Run scripts/checksum.sh."), tool, Message(role="assistant", text=answer)]
    usage = Usage(input_tokens=1000, output_tokens=200, cost=cost)
    return {
        "outcome": "pass" if passed else "fail",
        "cause": "" if passed else "wrong-path",
        "detail": "" if passed else "The script is not at that path.",
        "checks": [CheckResult(label="equals sha256", held=passed, expected="00123456", actual=answer)],
        "trace": Trace(steps=steps, answer=answer, turns=2, seconds=0.5, usage=usage),
    } | fields


@pytest.fixture(name="attempt")
def attempt_fixture():
    return attempt


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "my runs", create=True) as store:
        yield store


@pytest.fixture
def stored(store):
    """Stores a run. Each cell is (its axes where they are not the usual ones, its trials as letters or fields)."""

    def add(*cells, kind="run", seed=1, skill="s1", suite="t1", verdict=None, notes=(), sample_sizes=(), **settings):
        settings.setdefault("trials", max([1, *(len(trials) for _, trials in cells)]))
        planned = [Cell(index=index, axes=AXES | axes, snapshot="d") for index, (axes, _) in enumerate(cells)]
        version = SkillVersion(name="apple", origin="apple", skill_digest=skill, suite_digest=suite, git_commit=None)
        plan = Plan(
            kind=kind,
            seed=seed,
            cells=planned,
            versions={"d": version},
            settings=Settings(**settings),
            product_version="1",
            notes=list(notes),
            sample_sizes=dict(sample_sizes),
        )
        run = store.start_run(plan, [])
        for cell, (_, trials) in zip(planned, cells, strict=True):
            for number, trial in zip(itertools.count(1), trials):
                fields = attempt(trial) if isinstance(trial, str) else trial
                store.add(run, Record(trial=PlannedTrial(cell=cell, number=number, seed=seed), **fields))
        run.verdict = verdict
        store.save_run(run)
        return run

    return add


@pytest.fixture
def judged(store, stored):
    """Stores a plain run with the verdict that its trials call for."""

    def add(*cells, **settings):
        run = stored(*cells, **settings)
        run.verdict = Evaluation(store, run).verdict("the cap was reached")
        return run

    return add


@pytest.fixture
def matrix():
    """Three models by six headers."""
    headers = ["located", "none", "base-directory", "xml", "env", "resolved"]
    outcomes = {
        "careful": lambda header: "F" * 20 if header == "none" else "P" * 20,
        "literal": lambda header: "P" * 20 if header == "resolved" else "F" * 20,
        "chatty": lambda header: "PF" * 9 + "E",
    }
    return [
        ({"model": f"scripted/{model}", "header": header}, trials(header))
        for model, trials in outcomes.items()
        for header in headers
    ]


@pytest.fixture
def reported(store):
    return lambda run, against=None: json.loads(render(summarize(store, run, against), "json"))


@pytest.fixture
def told(store):
    """The terminal's report, without its layout."""
    return lambda run, against=None: " ".join(render(summarize(store, run, against), "table").split())


@pytest.fixture
def hostile_run(stored):
    """Markup for every format, in every field that a model or a stranger's suite can fill."""
    text = (
        '=cmd|x </script><img src=x onerror="window.ran=1"> <a href="x">y</a> [bold] \x1b[2J\x00\r\u202e $data'
        "\n::error::x\n```\n# title\n![x](y) ]]>"
    )
    steps = [Message(role="assistant", text=text), ToolUse(name=text, arguments={"command": text}, output=text)]
    trial = attempt(
        "F",
        detail=text,
        trace=Trace(steps=steps, answer=text, model_version=text, usage=Usage(input_tokens=1)),
        checks=[CheckResult(label=text, held=False, judged=True, expected=text, actual=text, evidence=text)],
    )
    finding = Finding(status="regression", subject=text, text=text, trials=[1, 3])
    cells = [({"skill": text, "case": text, "model": text + name}, [trial, trial]) for name in "ab"]
    return stored(*cells, verdict=Verdict(status="regression", headline=text, findings=[finding]))


@pytest.fixture
def stored_gate(stored):
    findings = [
        Finding(status="regression", subject="apple", text="It dropped.", trials=[1, 3]),
        Finding(status="pass", subject="pear", text="No drop."),
    ]
    verdict = Verdict(status="regression", headline="Regression in apple.", findings=findings)
    notes = [Finding(status="note", subject="plum", text="It has no suite.")]
    return stored(({"side": "old"}, "PF"), ({"side": "new"}, "FF"), kind="gate", verdict=verdict, notes=notes)
