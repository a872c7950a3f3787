import pytest
from skilltrial.harness.evaluation import Evaluation
from skilltrial.harness.run import Drop, Finding, Verdict
from skilltrial.reports.answer import answer
from skilltrial.reports.formats import render
from skilltrial.reports.summary import summarize

WITHOUT = {"arm": "without", "header": "-"}
P, F = "P" * 10, "F" * 10


@pytest.fixture
def judged(store, stored):
    """Stores a plain run with the verdict that its trials call for."""

    def add(*cells, **settings):
        run = stored(*cells, **settings)
        run.verdict = Evaluation(store, run).verdict("the cap was reached")
        return run

    return add


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([({}, "PPP")], "apple passed 3 of 3 trials on scripted/careful."),
        ([({}, "PPF")], "apple passed 2 of 3 trials on scripted/careful. The cause of failure is wrong-path."),
        ([({}, "FF")], "1 case never passed: apple · checksum. apple passed 0 of 2 trials on scripted/careful."),
        ([({}, "EE")], "Could not measure scripted/careful (rate-limit)."),
        (
            [({"model": "a/x"}, P), ({"model": "a/y"}, F)],
            "a/x is the best model: it passed 10 of 10 trials, against 0 for a/y.",
        ),
        (
            [({"model": "a/x"}, "PPPP"), ({"model": "a/y"}, "PPPF")],
            "We cannot tell which model is best: a/x passed 4 of 4 trials and a/y 3; "
            "about 26 more trials a cell (--trials 30) would settle it if the gap is real.",
        ),
        (
            [({"model": "a/x"}, P), ({"model": "a/y"}, F), ({"model": "a/z"}, "E" * 10)],
            "Could not measure a/z (rate-limit). We cannot tell which model is best, as no fixture was measured on "
            "both a/x and a/z; a/x is clearly ahead of a/y.",
        ),
        (
            [
                ({"model": m, "header": h}, P if m == "a/x" and h != "none" else F)
                for m in ("a/x", "a/y")
                for h in ("xml", "env", "none")
            ],
            "a/x is the best model across headers: it passed 20 of 30 trials, against 0 for a/y. "
            "With a/x, the headers “xml” and “env” each passed 10 of 10 trials; “none” is clearly worse.",
        ),
        (
            [({"variant": "long"}, F), ({"variant": "short"}, P)],
            "“short” is the best variant: it passed 10 of 10 trials, against 0 for “long”.",
        ),
        (
            [({"arm": "with"}, P), (WITHOUT, F)],
            "apple helps: with it, the share of checks that hold is 100 points higher. "
            "apple passed 10 of 10 trials on scripted/careful.",
        ),
        (
            [({"skill": "a"}, "PP"), ({"skill": "b"}, "PF"), ({"skill": "c"}, "PP")],
            "Trials failed in 1 of 3 skills; the weakest is b, which passed 1 of 2.",
        ),
    ],
)
def test_a_run_opens_with_its_answer(store, judged, cells, expected):
    summary = summarize(store, judged(*cells))
    assert answer(summary).text == expected
    assert render(summary, "table").startswith(f"{expected}\n")


def test_six_headers_on_three_fixtures_are_three_pairs_and_not_eighteen(store, judged):
    cells = [({"model": m, "header": h}, trials) for m, trials in [("a/x", "PPP"), ("a/y", "FFF")] for h in "abcdef"]
    assert answer(summarize(store, judged(*cells))).text.startswith("We cannot tell which model is best across headers")


def test_trials_without_the_skill_stay_out_of_the_headline_and_the_causes(store, judged, told):
    run = judged(({"arm": "with"}, "PP"), (WITHOUT, "FF"))
    assert run.verdict.headline.startswith("2 of 2 measured trials passed.")
    assert "wrong-path" not in told(run)
    assert "4 trials (2 of them expected to fail)" in told(run)


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (F, "apple · checksum · scripted/careful got worse: 10 of 10 passed then, and 0 of 10 now."),
        (P, "no pass rate has clearly changed. A drop of up to 31 points is still possible."),
    ],
)
def test_against_says_what_changed(store, judged, now, expected):
    before = judged(({}, P))
    assert answer(summarize(store, judged(({}, now)), before)).text == f"Since {before.id}, {expected}"


def test_a_night_names_the_newest_drop_and_its_night(store, stored):
    run = stored(*(({"skill": skill}, "F") for skill in ("fig", "pear")), kind="nightly")

    def finding(cell, recent, night, since):
        drop = Drop(reference=0.9, recent=recent, sudden=True, last_good="", began=night, changed=[])
        return Finding(status="regression", subject="", text="", cells=[cell], drop=drop, since=since)

    findings = [finding(0, 0.1, "20300101-0", "earlier"), finding(1, 0.5, "20300107-0", run.id)]
    run.verdict = Verdict(status="regression", headline="Cells: 2 dropped.", findings=findings)
    assert answer(summarize(store, run)).text == (
        "pear · checksum · scripted/careful dropped on the night of 2030-01-07: from 90% to a recent average of 50%. "
        "Also dropped or failing: fig · checksum · scripted/careful."
    )


def test_of_400_skills_the_weakest_come_first_and_those_that_pass_fold_away(store, judged):
    results = {7: "PPF", 300: "PFF"}
    summary = summarize(store, judged(*(({"skill": f"skill-{n}"}, results.get(n, "PPP")) for n in range(400))))
    text = render(summary, "table")
    assert len(text.splitlines()) < 50
    order = ["skill-300: case", "skill-7: case", "398 skills passed"]
    assert sorted(order, key=text.index) == order


def test_headers_are_explained_under_their_table(judged, told):
    text = told(judged(({"header": "none"}, "P"), ({"header": "mine"}, "P")))
    assert "none: Gives the body alone. mine: Your own" in text


def test_a_gates_finding_counts_the_trials_that_its_table_does(gate, edit, cli):
    edit(
        "skills/apple/scripts/checksum.sh",
        "sha256sum",
        '$(grep -q \'^[a-h]\' "$(dirname "$0")/../data.txt" && echo sha256sum || echo md5sum)',
    )
    report = gate().json
    old, new = (cell for side in ("old", "new") for cell in report["cells"] if cell["side"] == side)
    counts = [f"{cell['passed']}/{cell['passed'] + cell['failed']}" for cell in (old, new)]
    assert f"{counts[0]} passed before, and {counts[1]} now" in report["findings"][0]["text"]
    assert f"from 0 to {new['failed']} trials" in report["findings"][0]["text"]
    assert report["headline"].endswith("careful: the change made it worse, as in the case checksum.")
    assert report["headline"] in cli("runs").out
