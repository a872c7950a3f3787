import csv
import io
import json
from pathlib import Path

import pandas as pd
from skilltrial.harness.record import PlannedTrial, Record
from skilltrial.harness.store import Store
from skilltrial.reports import summary as summary_module
from skilltrial.reports.formats import render
from skilltrial.reports.summary import summarize


def test_data_frames_json_and_csv_agree(store, stored, matrix):
    summary = summarize(store, stored(*matrix))
    from_trials = (summary.trials["outcome"] == "pass").groupby(summary.trials["cell"]).sum().tolist()
    assert from_trials == [trials.count("P") for _, trials in matrix]
    assert summary.cells["passed"].tolist() == from_trials
    assert [cell["passed"] for cell in json.loads(render(summary, "json"))["cells"]] == from_trials
    assert [int(row["passed"]) for row in csv.DictReader(io.StringIO(render(summary, "csv")))] == from_trials
    assert summary.trials.query("model == 'scripted/literal' and outcome == 'pass'")["header"].unique() == ["resolved"]


def test_reading_in_parts_gives_the_same_frame(cli, monkeypatch):
    cli("run checksum --direct --trials 2 --model scripted/careful --model anthropic/claude-haiku-4-5")
    with Store(Path("runs")) as store:
        whole = summary_module.read_results(store, store.run())
        monkeypatch.setattr(summary_module, "_ROWS_AT_ONCE", 1)
        assert whole["score"].isna().sum() == 2
        pd.testing.assert_frame_equal(summary_module.read_results(store, store.run()), whole)


def test_data_frames_outlive_the_store(store, stored):
    with Store(store.folder) as opened:
        summary = summarize(opened, stored(({}, "PF")))
    assert summary.cells["passed"].tolist() == [1]
    assert summary.trials["outcome"].tolist() == ["pass", "fail"]


def test_a_trial_that_ends_during_a_report_is_in_neither_its_rows_nor_its_counts(store, stored, attempt, monkeypatch):
    run, read_results = stored(({}, "P"), trials=2), summary_module.read_results

    def read_and_be_overtaken(*arguments):
        rows = read_results(*arguments)
        with Store(store.folder) as writer:
            writer.add(run, Record(trial=PlannedTrial(cell=run.plan.cells[0], number=2, seed=1), **attempt("P")))
        return rows

    monkeypatch.setattr(summary_module, "read_results", read_and_be_overtaken)
    summary = summarize(store, run)
    assert len(summary.trials) == summary.tallies[0].passed == 1
