import re
import shutil
from pathlib import Path

import pytest
from skilltrial.harness.store import Store


def attempts(folder, run):
    with Store(Path(folder)) as store:
        query = "SELECT cell, number, outcome, cause FROM trials WHERE run = ? ORDER BY id"
        return store.connection.execute(query, (run,)).fetchall()


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "run skills/apple --race --model scripted/careful --model scripted/literal --header none --header located",
        "run skills/apple --variant other/apple --model scripted/careful --trials 40",
        "run conversation --model scripted/careful --trials 12",
        "run mcp --model scripted/careful --trials 200",
        "regrade",
    ],
)
def test_a_killed_run_of_any_kind_resumes_to_the_same_trials(cli, spawn, apple, eventually, line):
    shutil.copytree(apple, "other/apple")
    Path("other/apple/scripts/checksum.sh").write_text("echo wrong")
    if line == "regrade":
        cli("run skills/apple --model scripted/careful --trials 80 --direct")
        shutil.copytree("runs", "whole")
        with open(apple / "evals/trials.yaml", "a") as suite:
            suite.write("      - {command: 'sleep 0.3; echo late', equals: late}\n")
    else:
        line += " --seed 1 --concurrency 1 --direct"

    process = spawn(line)
    run = re.match(r"Run (\S+),", process.stderr.readline())[1]
    eventually(lambda: len(attempts("runs", run)) >= 3, every=0.01)
    process.kill()
    process.wait()
    before = attempts("runs", run)
    resumed, whole = cli("run --json --direct --resume", run), cli(f"{line} --json --store whole")

    after = attempts("runs", run)
    assert len(before) < len(after)
    assert after[: len(before)] == before
    assert sorted(after) == sorted(attempts("whole", whole.json["run"]))
    assert (resumed.code, resumed.json["verdict"]) == (whole.code, whole.json["verdict"])
    assert resumed.json.get("best") == whole.json.get("best")
