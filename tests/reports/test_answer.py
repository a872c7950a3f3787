import pytest
from skilltrial.harness.run import Drop, Finding, Verdict
from skilltrial.reports.answer import answer
from skilltrial.reports.formats import render
from skilltrial.reports.sections.rates import cell_entry
from skilltrial.reports.summary import summarize

WITHOUT = {"arm": "without", "header": "-"}
P, F = "P" * 10, "F" * 10


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([({}, "PPP")], "apple passed 3 of 3 trials on scripted/careful."),
        ([({}, "PPF")], "apple passed 2 of 3 trials on scripted/careful. The cause of failure is wrong-path."),
        ([({}, "FF")], "1 case never passed: apple · checksum. apple passed 0 of 2 trials on scripted/careful."),
        ([({}, "EE")], "Could not measure scripted/careful (rate-limit)."),
        (
            [({}, "PPPE")],
            "Could not measure 1 of the 4 trials on scripted/careful (rate-limit). "
            "apple passed 3 of 3 trials on scripted/careful.",
        ),
        (
            [({"model": "a/x"}, "PPPPEE"), ({"model": "a/y"}, "PPPPFF")],
            "Could not measure 2 of the 6 trials on a/x (rate-limit). We cannot tell which model is best: a/x passed 4 "
            "of 4 trials and a/y 4 of 6; only the 4 fixtures that both measured can be compared; about 48 more trials "
            "a cell (--trials 54) would rule out a gap of 10 points.",
        ),
        (
            [
                ({"model": model, "case": case}, trials)
                for model, both in [("a/x", (P, "E" * 10)), ("a/y", (F, P))]
                for case, trials in zip("ab", both, strict=True)
            ],
            "Could not measure 10 of the 20 trials on a/x (rate-limit). We cannot tell which model is best, as the "
            "case b could not be compared between a/x and a/y; in the other cases a/x is clearly ahead.",
        ),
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
            "apple helps: 10 of 10 trials passed with it, and 0 of 10 without.",
        ),
        (
            [({"skill": "a"}, "PP"), ({"skill": "b"}, "PF"), ({"skill": "c"}, "PP")],
            "Trials failed in 1 of 3 skills; the weakest is b, which passed 1 of 2 trials.",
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
    assert report["headline"].endswith("careful: the change made it worse, for example in the case “checksum”.")
    assert report["headline"] in cli("runs").out


def test_400_passing_skills_fit_one_screen(store, judged):
    text = render(summarize(store, judged(*(({"skill": f"skill-{n}"}, "PPP") for n in range(400)))), "table")
    assert text.startswith("No trial failed in the 400 skills.")
    assert len(text.splitlines()) <= 24


@pytest.mark.parametrize("kind", ["run", "nightly", "gate"])
def test_a_suite_that_could_not_be_read_is_in_the_opening_whatever_else_failed(store, stored, kind):
    failed = Finding(status="regression", subject="apple", text="Never passed.")
    verdict = Verdict(status="regression", headline="Regression.", findings=[failed])
    unread = Finding(status="error", subject="plum", text="plum/evals/trials.yaml: is not YAML.")
    run = stored(({}, "FF"), kind=kind, verdict=verdict, notes=[unread])
    assert "Left out, as the skill or its suite could not be read: plum." in answer(summarize(store, run)).whole


def test_a_threshold_is_named_and_a_cell_that_meets_it_is_not_red(store, judged, told):
    def tones(run):
        summary = summarize(store, run)
        return [cell_entry(summary, tally).tone for tally in (*summary.tallies, *summary.pooled)]

    met = judged(({"case": "a"}, "PPPF"), ({"case": "b"}, "PPPP"), threshold=0.7)
    assert answer(summarize(store, met)).text.endswith("Every case meets the threshold of 70%.")
    assert tones(met) == ["good"] * 3
    missed = judged(({"case": "a"}, "PPPF"), ({"case": "b"}, "PPFF"), threshold=0.7)
    assert tones(missed) == ["good", "bad", "bad"]
    assert "at least the threshold, 70%" in told(missed)
    assert tones(judged(({}, "PPPF"))) == ["bad"] * 2


def test_against_does_not_count_a_total_as_one_more_row(store, judged):
    before, now = (judged(({"case": "a"}, trials), ({"case": "b"}, trials), ({"case": "c"}, P)) for trials in (P, F))
    assert "got worse (as did 1 more row below)" in answer(summarize(store, now, before)).text


def test_a_night_says_that_a_drop_has_recovered(store, stored):
    drop = Drop(reference=1, recent=0.3, sudden=True, last_good="", began="20300101-0", changed=[])
    finding = Finding(status="regression", subject="", text="", cells=[0], drop=drop)
    verdict = Verdict(status="regression", headline="", findings=[finding])
    for trials, is_told in ("PPPP", True), ("PPPF", False):
        text = answer(summarize(store, stored(({}, trials), kind="nightly", verdict=verdict))).text
        assert ("Tonight 4 of 4 passed." in text, "Tonight" in text) == (is_told, is_told)


def test_a_mutation_score_tells_of_its_errors(store, stored, told):
    run = stored(({}, "PPEE"), kind="mutate", verdict=Verdict(status="measured", headline="A score of 0.83."))
    assert answer(summarize(store, run)).detail.startswith("2 of 4 trials ended in an error (rate-limit)")
    assert "The server said 429." in told(run)


def test_every_check_that_broke_is_ranked_even_if_it_is_alone_in_its_case(judged, told):
    ranking = told(judged(({"case": "a"}, "PPF"), ({"case": "b"}, "PFF"))).partition("by how often they broke")[2]
    assert "equals sha256 b 2 of 3 equals sha256 a 1 of 3" in ranking


def test_consistency_and_cost_say_what_they_are_and_leave_out_what_is_unknown(judged, told, attempt):
    costs = {"a/x": 0.5, "a/y": None}
    text = told(judged(*(({"model": name}, [attempt(x, cost) for x in "PPPF"]) for name, cost in costs.items())))
    assert "apple 25% for 3 in a row 25% for 3 in a row $0.67 a pass A cell" in text
