from xml.etree import ElementTree

import pytest
from skilltrial.harness.run import Finding, Verdict
from skilltrial.reports.formats import render
from skilltrial.reports.summary import summarize


def results(xml):
    return {case.get("name"): case[0].tag for case in ElementTree.fromstring(xml).iter("testcase")}


def test_junit_follows_a_gates_findings(store, stored_gate):
    xml = render(summarize(store, stored_gate), "junit")
    assert results(xml) == {"verdict": "failure", "apple": "failure", "pear": "system-out", "plum": "skipped"}
    assert [ElementTree.fromstring(xml).get(count) for count in ("tests", "failures", "errors")] == ["4", "2", "0"]


@pytest.mark.parametrize(("waived", "result"), [(False, "failure"), (True, "skipped")])
def test_an_inconclusive_gate_fails_in_junit_only_if_it_blocks(store, stored, waived, result):
    findings = [Finding(status="inconclusive", subject="apple", text="Too few trials.")]
    run = stored(kind="gate", verdict=Verdict(status="inconclusive", headline="", findings=findings, waived=waived))
    assert results(render(summarize(store, run), "junit")) == {"verdict": result, "apple": result}


@pytest.mark.parametrize(("threshold", "flaky"), [(None, "failure"), (0.75, "system-out"), (0.8, "failure")])
def test_junit_has_a_test_for_each_cell_of_a_run(store, stored, threshold, flaky):
    cells = {"good": "PPPP", "flaky": "PPPF", "down": "PEEE", "unrun": ""}
    run = stored(*(({"case": case}, trials) for case, trials in cells.items()), threshold=threshold)
    found = {name.split(",")[0]: tag for name, tag in results(render(summarize(store, run), "junit")).items()}
    assert found == {"verdict": "error", "good": "system-out", "flaky": flaky, "down": "error", "unrun": "skipped"}
