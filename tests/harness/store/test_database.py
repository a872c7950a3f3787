"""A store written by the released commit, 6e82f01, opens whole.

That commit made it in /tmp/project, from the checksum skill in skills/apple, with `--direct --seed 1 --concurrency 1`:

    run skills --trials 2 --model scripted/careful --model scripted/literal --model anthropic/claude-haiku-4-5
    nightly skills --trials 3 --model scripted/careful
    gate broken --base base --model scripted/careful --drop 0.5                  # the script prints too little
    gate skills --base base --model scripted/careful --drop 0.5 --max-trials 4   # the script gained a comment
    nightly skills --trials 3 --model scripted/careful

No key was set, so the Anthropic trials are errors. Never write the file again with later code.
"""

import csv
import json
import lzma
import re
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import pytest

RUN = "20270102-164818-79d1a8"
FIRST_NIGHT = "20270102-164823-6ca34b"
REGRESSION = "20270102-164824-8ad86e"
CAPPED = "20270102-164826-f27cd8"
SECOND_NIGHT = "20270102-164828-8cf362"

# As that commit reported them: the verdict, and each cell's passes, failures and errors.
REPORTED = {
    RUN: ("error", [(2, 0, 0), (0, 2, 0), (0, 0, 2)]),
    FIRST_NIGHT: ("pass", [(3, 0, 0)]),
    REGRESSION: ("regression", [(6, 0, 0), (0, 6, 0)]),
    CAPPED: ("inconclusive", [(2, 0, 0), (2, 0, 0)]),
    SECOND_NIGHT: ("pass", [(3, 0, 0)]),
}


@pytest.fixture(autouse=True)
def database(project_folder):
    path = project_folder / "runs" / "skilltrial.sqlite"
    path.parent.mkdir()
    path.write_bytes(lzma.decompress(Path(__file__).with_name("6e82f01.sqlite.xz").read_bytes()))
    return path


def counts(cells):
    return [(int(cell["passed"]), int(cell["failed"]), int(cell["errors"])) for cell in cells]


@pytest.mark.parametrize("run", REPORTED)
def test_every_format_has_the_counts_that_were_reported(cli, run, page_data):
    def report(format):
        done = cli(f"report {run} --format {format}")
        assert done.code == 0, done.err
        return done.out

    verdict, cells = REPORTED[run]
    document = json.loads(report("json"))
    assert (document["verdict"], counts(document["cells"])) == (verdict, cells)
    assert counts(csv.DictReader(report("csv").splitlines())) == cells

    junit = "".join(ElementTree.fromstring(report("junit")).itertext())
    for text in report("table"), report("markdown"), junit:
        for passed, failed, errors in cells:
            assert (f"{errors} errors" if errors else f"{passed}/{passed + failed}") in text

    listed, endings = Counter(), []
    for columns, more_endings in page_data(report("html"))["trials"]:
        endings += more_endings
        listed.update(zip(columns["cell"], (endings[index][0] for index in columns["ending"]), strict=True))
    assert [(listed[cell, "pass"], listed[cell, "fail"], listed[cell, "error"]) for cell in range(len(cells))] == cells


def test_the_trend_has_both_nights(cli, page_data):
    [[trend]] = page_data(cli(f"report {SECOND_NIGHT} --format html").out)["trend"]
    assert [series["points"] for series in trend["series"]] == [[[3, 3], [3, 3]]]
    assert trend["edits"] == [["apple", SECOND_NIGHT, "skill"]]


def test_every_trial_is_shown(cli):
    shown = [cli(f"show {trial}") for trial in range(1, 29)]
    assert {done.code for done in shown} == {0}
    outcomes = Counter(re.match(r"Trial \d+ (passed|failed|could not be measured)", done.out)[1] for done in shown)
    assert outcomes == {"passed": 18, "failed": 8, "could not be measured": 2}
    assert "scripts/checksum.sh: No such file or directory" in shown[0].text


def test_a_regression_is_replayed_on_the_repaired_skill(cli, apple, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # A replay keeps its workspace.
    replay = cli("replay 11 --skill", apple)
    assert replay.code == 0
    assert "Output then: | 81c1b4d Output now: | 81c1b4d3" in replay.text
    assert "broken then, held now" in replay.text


def test_a_capped_gate_resumes_from_its_stored_trials(cli, database):
    # A resume refuses a run that another version began, which is not what this tests.
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE runs SET plan = json_set(plan, '$.product_version', ?)", [version("skilltrial")])
    resumed = cli(f"gate --resume {CAPPED} --direct --json")
    assert (resumed.code, counts(resumed.json["cells"]), resumed.json["attempts"]) == (0, [(4, 0, 0), (4, 0, 0)], 8)


def test_its_runs_are_listed(cli):
    listed = [(run["run"], run["verdict"]) for run in cli("runs --json").json["runs"]]
    assert listed == [(run, verdict) for run, (verdict, _) in reversed(REPORTED.items())]


def test_a_regrade_says_that_it_holds_no_files_and_a_new_run_can_be_regraded(cli, apple):
    old = cli(f"regrade {FIRST_NIGHT} --json")
    assert (old.code, old.json["cells"][0]["error_causes"]) == (3, {"no-evidence": 3})
    assert "stored by an older skilltrial" in old.json["findings"][0]["text"]
    assert "no stored files" in cli("show 1 --files out").err
    cli("run skills --direct --trials 1")
    assert counts(cli("regrade --json").json["cells"]) == [(1, 0, 0)]


def test_pruning_it_keeps_the_counts_and_the_trend(cli, page_data):
    assert cli("prune --keep-days 0").code == 0
    for run, (_, cells) in REPORTED.items():
        assert counts(cli(f"report {run} --format json").json["cells"]) == cells
    assert len(page_data(cli(f"report {SECOND_NIGHT} --format html").out)["trend"]) == 1
