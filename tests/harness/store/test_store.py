import resource
import signal
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest
from skilltrial.agent.scripted.exchange import Call
from skilltrial.agent.scripted.models import MODELS
from skilltrial.harness.record import Record
from skilltrial.harness.store import Store

STORE = Path("runs/skilltrial.sqlite")
SLOW_RUN = "run skills --direct --json --seed 1 --trials 12 --concurrency 3"


def stored(query="SELECT number FROM trials WHERE outcome = 'pass' ORDER BY number"):
    with closing(sqlite3.connect(STORE)) as database:
        return [value for (value,) in database.execute(query)]


@pytest.fixture
def stuck_run(spawn, apple, scripted_server, eventually):
    """A run with four trials finished, and three that sleep in their scripts until the model is released."""
    started, released = [], []

    def model(request):
        if "checksum.sh" in request.text("user") and not request.results and not released:
            started.append(request)
            if len(started) > 4:
                return Call("Bash", {"command": "sleep 100"})
        return MODELS["careful"](request)

    process = spawn(f"{SLOW_RUN} --model compat/slow --base-url {scripted_server({'slow': model}).url}")
    family = partial(psutil.Process(process.pid).children, recursive=True)
    eventually(lambda: sum(child.name() == "sleep" for child in family()) == 3 if len(started) == 7 else False)
    eventually(lambda: len(stored()) == 4)
    released.append(True)
    return process, family()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_behind_and_resumes_the_same_skill(cli, stuck_run, apple, eventually, stop):
    process, family = stuck_run
    workspaces = [Path(child.cwd()) for child in family if child.name() == "sleep"]
    (run,) = stored("SELECT id FROM runs")
    assert "still under way" in cli(f"run --direct --resume {run}").err

    process.send_signal(stop)
    output, _ = process.communicate()
    if stop != signal.SIGKILL:
        assert (process.returncode, f"--resume={run}" in output) == (130, True)
    eventually(lambda: all(map(is_gone, family)) and not any(folder.exists() for folder in workspaces))
    assert len(stored()) == 4

    (apple / "scripts/checksum.sh").write_text("exit 1")
    assert cli(f"run --direct --resume {run}").code == 0
    assert stored() == list(range(1, 13))


def test_a_store_that_cannot_grow_keeps_what_it_has(cli, spawn):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    process = spawn("run checksum --direct --trials 40 --concurrency 2", preexec_fn=limit_file_size)
    _, errors = process.communicate()
    (run,) = stored("SELECT id FROM runs")
    assert (process.returncode, "Traceback" in errors, f"--resume={run}" in errors) == (3, False, True)
    assert 0 < len(stored()) < 40
    assert cli(f"run --direct --resume {run}").code == 0
    assert stored() == list(range(1, 41))


def test_two_runs_share_a_store(spawn):
    runs = [spawn("run checksum --direct --trials 15") for _ in range(2)]
    assert [(run.communicate() and run.returncode) for run in runs] == [0, 0]
    assert stored("SELECT count(*) FROM trials WHERE outcome = 'pass' GROUP BY run") == [15, 15]


def test_a_store_from_a_newer_version_is_refused_untouched(cli):
    with Store(STORE.parent, create=True) as store:
        store.connection.execute("PRAGMA user_version = 99")
    before = STORE.read_bytes()
    result = cli("run checksum --direct")
    assert (result.code, "Upgrade skilltrial" in result.err, STORE.read_bytes() == before) == (2, True, True)


def test_a_resume_does_not_mix_two_versions_of_skilltrial(cli):
    cli("run checksum --direct --trials 2 --max-trials 1")
    with Store(STORE.parent) as store:
        run = store.run()
        run.plan.product_version = "0.0.1"
        store.save_run(run)
    result = cli(f"run --direct --resume {run.id}")
    assert (result.code, "begun by skilltrial 0.0.1" in result.err, stored()) == (2, True, [1])


def test_a_resume_is_offered_only_where_it_could_help(cli, apple):
    assert "--resume" in cli("run --direct --trials 1 --model anthropic/claude-haiku-4-5").text
    with open(apple / "evals/trials.yaml", "a") as suite:
        suite.write("    setup: [exit 1]\n")
    result = cli("run --direct --trials 1")
    assert (result.code, "--resume" in result.text) == (3, False)


def test_a_report_that_cannot_be_written_leaves_no_half_file(cli):
    run = cli("run checksum --direct --json --trials 1").json["run"]
    report = Path(f"runs/{run}.html")
    report.unlink()
    report.symlink_to("no-such-folder/report.html")
    result = cli(f"run --direct --resume {run}")
    assert (result.code, "The run is stored" in result.err, report.is_symlink()) == (3, True, False)


def test_a_record_keeps_the_key_that_format_1_gave_its_retry():
    trial = {"cell": {"index": 0, "axes": {}, "snapshot": ""}, "number": 1, "seed": 1}
    record = Record.model_validate({"trial": trial, "outcome": "error", "recourse": "stop-model"})
    assert record.retry == record.model_dump()["recourse"] == "stop-model"
