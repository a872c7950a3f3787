import csv
import io
import json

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


def test_a_trial_that_ends_during_a_report_is_in_none_of_its_figures(store, stored, attempt, monkeypatch):
    run, tally_cells = stored(({}, "P"), trials=2), summary_module.tally_cells

    def read_and_be_overtaken(*arguments):
        tallies = tally_cells(*arguments)
        with Store(store.folder) as writer:
            writer.add(run, Record(trial=PlannedTrial(cell=run.plan.cells[0], number=2, seed=1), **attempt("P")))
        return tallies

    monkeypatch.setattr(summary_module, "tally_cells", read_and_be_overtaken)
    summary = summarize(store, run)
    assert summary.spend.attempts == summary.assertions[0].held == summary.tallies[0].passed == 1
