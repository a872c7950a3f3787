import asyncio
import json
import os
import signal
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing, nullcontext
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from skilltrial.agent.clock import awake_seconds
from skilltrial.agent.providers.registry import open_endpoint
from skilltrial.agent.providers.retries import Retries
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.sandbox import Policy, Sandbox
from skilltrial.agent.scripted.exchange import Call
from skilltrial.agent.scripted.models import MODELS
from skilltrial.agent.trace import ToolUse, Trace
from skilltrial.causes import Cause, Retry
from skilltrial.harness import machine_load, runner
from skilltrial.harness.engine import Budget, Engine, Progress
from skilltrial.harness.record import Cell, PlannedTrial, Record
from skilltrial.harness.skills.folders import STORE_FILE
from skilltrial.harness.store import Store
from skilltrial.harness.trial.timeouts import failed_on_time, replay_alone

RUN = "run skills --direct --json"
SCRIPT = ".claude/skills/apple/scripts/checksum.sh"
AXES = {"case": "case", "model": "m", "host": "embedded", "header": "located", "location": "project"}


def trial(number=1):
    return PlannedTrial(cell=Cell(index=0, axes=AXES, snapshot=""), number=number, seed=1)


def results(document):
    (cell,) = document["cells"]
    return +Counter({"pass": cell["passed"], **cell["causes"], **cell["error_causes"]})


@pytest.fixture
def limited(apple):
    """Gives the checksum case a timeout, and has its script run a command first."""

    def change(seconds, command=":"):
        suite, script = apple / "evals/trials.yaml", apple / "scripts/checksum.sh"
        suite.write_text(f"{suite.read_text()}    timeout: {seconds}\n")
        script.write_text(script.read_text().replace("\n", f"\n{command}\n", 1))

    return change


@pytest.fixture
def busy(monkeypatch):
    return lambda answer: monkeypatch.setattr(
        machine_load.MachineLoad, "watch", lambda _: nullcontext(lambda seconds: answer)
    )


def test_a_server_that_answers_one_request_at_a_time_fails_no_trial(cli, limited, served):
    def slow(request):
        time.sleep(0.25 * ("checksum.sh" in str(request.body)))  # this holds up the whole server
        return MODELS["careful"](request)

    limited(1)
    found = results(cli(f"{RUN} --trials 4 {served(slow)}").json)
    assert found["pass"] and found.keys() <= {"pass", "busy-machine"}


async def test_ollama_is_sent_one_request_at_a_time_unless_the_settings_say_more(server):
    async def most_at_once(**settings):
        under_way, seen = [], []

        async def attempt():
            under_way.append(None)
            await asyncio.sleep(0)
            seen.append(len(under_way))
            under_way.pop()

        async with open_endpoint("ollama/m", ModelSettings(base_url=server.url, **settings)) as endpoint:
            retries = Retries(endpoint)
            await asyncio.gather(*(retries.run(attempt) for _ in range(4)))
        return max(seen)

    assert (await most_at_once(), await most_at_once(concurrency=3)) == (1, 3)


def pausing(seconds, on_start):
    """A model whose trials sleep for each of these times in turn, and then run the script."""

    def model(request):
        if request.results:
            return request.results[-1].text
        if "checksum.sh" not in str(request.body):
            return MODELS["careful"](request)
        on_start()
        return Call("Bash", {"command": f"sleep {seconds.pop()}; {SCRIPT}", "timeout": 1000})

    return model


def test_a_suspended_harness_fails_no_trial(spawn, limited, served):
    limited(1)
    started = threading.Event()
    harness = spawn(f"{RUN} --trials 1 {served(pausing([0.3], started.set))}")
    assert started.wait(240)
    time.sleep(0.15)
    harness.send_signal(signal.SIGSTOP)
    time.sleep(1.1)
    harness.send_signal(signal.SIGCONT)
    assert results(json.loads(harness.communicate()[0])).keys() <= {"pass", "busy-machine"}


def test_waiting_for_the_stores_lock_fails_no_trial(cli, limited, served):
    def hold_lock():
        with closing(sqlite3.connect(Path("runs", STORE_FILE), timeout=60)) as database:
            database.execute("BEGIN IMMEDIATE")
            time.sleep(1.4)

    limited(1)
    holder = threading.Thread(target=hold_lock)
    options = served(pausing([0.3, 0], lambda: holder.ident or holder.start()))
    assert results(cli(f"{RUN} --trials 2 {options}").json).keys() <= {"pass", "busy-machine"}
    holder.join()


async def test_the_clock_stands_still_while_the_loop_is_blocked():
    before = awake_seconds()
    time.sleep(0.3)
    assert awake_seconds() - before < 0.11


def test_a_cpu_bound_script_on_a_busy_machine_is_never_a_failure(cli, limited, monkeypatch, tmp_path):
    # The load is simulated, since real load from other programs would slow the replay down too.
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "busy").touch()
    limited(60, f"while [ -e {tools}/busy ]; do :; done")
    Path("skilltrial.yaml").write_text(f"skills: {{apple: {{tool_folders: [{tools}]}}}}")
    waited = count(step=1000)
    monkeypatch.setattr(machine_load, "_seconds_waited", lambda: {"cpu": next(waited)})
    monkeypatch.setattr(Sandbox, "clock", lambda _: 1000 * time.monotonic() if (tools / "busy").exists() else 0)

    async def when_quiet(*arguments):
        (tools / "busy").unlink(missing_ok=True)
        return await replay_alone(*arguments)

    monkeypatch.setattr(runner, "replay_alone", when_quiet)
    result = cli(f"{RUN} --trials 3")
    assert (result.code, results(result.json)) == (3, {"busy-machine": 3})
    assert "finished in time" in result.json["findings"][0]["text"]
    with Store(Path("runs")) as store:
        assert [store.record(number).trace.turns for number in (1, 2, 3)] == [1, 1, 1]
        assert store.connection.execute("SELECT count(*) FROM trials").fetchone() == (3,)


@pytest.mark.parametrize(
    ("is_busy", "settings", "option", "cause", "replayed"),
    [
        (True, "{}", "", "timeout", True),
        (False, "{}", "", "timeout", False),
        (True, "skills: {apple: {network: true}}", "", "busy-machine", False),
        (True, "{}", "--no-sandbox", "busy-machine", False),
    ],
)
def test_a_script_that_hangs(cli, limited, busy, is_busy, settings, option, cause, replayed):
    limited(0.1, "sleep 60")
    busy(is_busy)
    Path("skilltrial.yaml").write_text(settings)
    result = cli(f"{RUN} --trials 1 {option}")
    assert results(result.json) == {cause: 1}
    with Store(Path("runs")) as store:
        assert ("also timed out when replayed" in store.record(1).detail) == replayed


def bash(command, **fields):
    return ToolUse(name="Bash", arguments={"command": command} | fields.pop("arguments", {}), **fields)


CUT_SHORT = {"timed_out": True, "failed": True}


@pytest.mark.parametrize(
    ("ending", "uses", "outcome"),
    [
        ("answered", [bash("true", **CUT_SHORT)], "error"),
        ("answered", [bash("sleep 600", arguments={"timeout": 10}, **CUT_SHORT)], "fail"),
        ("timeout", [bash("sleep 600", arguments={"timeout": 10}, **CUT_SHORT), bash("true", **CUT_SHORT)], "error"),
        ("timeout", [bash("sleep 600"), bash("true")], "error"),
        ("timeout", [bash("sleep 600", arguments={"run_in_background": True})], "error"),
    ],
    ids=["a slow command", "a command that hangs", "one that the agent got past", "a server", "the background"],
)
async def test_what_counts_as_timing_out_again(snapshot_of, ending, uses, outcome):
    record = Record(trial=trial(), outcome="fail", trace=Trace(steps=uses, ending=ending))
    assert failed_on_time(record)
    replayed = await replay_alone(record, snapshot_of("expect: [contains: x]"), Policy(), None)
    assert (replayed.outcome, replayed.retry, replayed.trace) == (outcome, Retry.NO, record.trace)
    assert "could not be replayed" not in replayed.detail


def engine_for(run, kept):
    trials = map(trial, range(1, 7))
    planner = SimpleNamespace(next_trial=lambda: next(trials, None), observe=lambda *_: None)
    return Engine(planner, run, lambda record: kept.append(record) or 0, 3, Budget(), Progress())


async def test_nothing_else_is_under_way_during_a_replay_and_a_lost_one_is_not_retried():
    under_way, beside_replay, kept = set(), [], []

    async def run(work):
        if isinstance(work, Record):
            await asyncio.sleep(0.01)
            beside_replay.append(set(under_way))
            return Record(trial=work.trial, outcome="error", cause=Cause.WORKER, retry=Retry.AT_END)
        under_way.add(work.number)
        await asyncio.sleep(0.02 * (work.number > 2))
        under_way.remove(work.number)
        retry = Retry.REPLAY if work.number <= 2 else Retry.NO
        return Record(trial=work, outcome="fail", retry=retry, trace=Trace(turns=1))

    await engine_for(run, kept).run()
    assert beside_replay == [set(), set()]
    assert sorted((record.trial.number, record.cause, record.trace.turns) for record in kept) == [
        (number, "busy-machine" if number <= 2 else "", 1) for number in range(1, 7)
    ]


async def test_an_interrupted_replay_leaves_an_error_and_no_failure():
    kept = []

    async def run(work):
        if isinstance(work, Record):
            engine.cancel()
            await asyncio.Event().wait()
        return Record(trial=work, outcome="fail", retry=Retry.REPLAY)

    engine = asyncio.create_task(engine_for(run, kept).run())
    await asyncio.wait([engine])
    assert [record.cause for record in kept] == ["busy-machine"] * 3


@pytest.mark.parametrize(
    ("waited", "average", "expected"), [(0, 1e6, False), (1e6, 0, True), (None, 0, False), (None, 1e6, True)]
)
def test_the_kernels_count_of_waiting_or_else_the_load_average_says_busy(
    monkeypatch, tmp_path, waited, average, expected
):
    file = tmp_path / "cpu"
    monkeypatch.setattr(machine_load, "_PRESSURE_FILES", [file])
    monkeypatch.setattr(os, "getloadavg", lambda: [average])
    if waited is not None:
        file.write_text("some avg10=0.00 total=7\nfull avg10=0.00 total=0\n")
    with machine_load.MachineLoad().watch() as was_busy:
        if waited:
            file.write_text(f"some avg10=0.00 total={waited:.0f}\nfull avg10=0.00 total=0\n")
        assert was_busy(1) == expected
