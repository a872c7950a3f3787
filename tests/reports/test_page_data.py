"""What the page holds, and what it leaves out. No browser is needed for that."""

import random
from pathlib import Path

from skilltrial.agent.trace import Message, Trace
from skilltrial.harness.run import Verdict
from skilltrial.reports.formats import render
from skilltrial.reports.summary import summarize


def noisy(attempt, letter, chance, size):
    trace = Trace(steps=[Message(role="user", text=chance.randbytes(size).hex())], seconds=20 * chance.random())
    return attempt(letter, trace=trace)


def test_failures_are_kept_before_passes(store, stored, attempt, page_data):
    chance = random.Random(1)
    for failures, passes_kept in (10, True), (70, False):
        letters = "P" * 70 + "F" * failures
        html = render(summarize(store, stored(({}, [noisy(attempt, x, chance, 8_000) for x in letters]))), "html")
        kept = [trace["outcome"][0][1].split()[2] for _, trace in page_data(html)["trace"]]
        assert 300_000 < len(html.encode()) <= 500_000
        assert ("passed" in kept, kept.count("failed:") == failures) == (passes_kept, passes_kept)


def test_a_night_of_hundreds_of_cells_fits_200_kb(store, stored, attempt, page_data):
    chance = random.Random(1)
    cases = [{"skill": f"skill-{chance.getrandbits(32):x}", "case": f"case-{n}"} for n in range(300)]
    for _ in range(2):
        cells = [(axes, [noisy(attempt, chance.choice("PPPF"), chance, 300) for _ in range(2)]) for axes in cases]
        run = stored(*cells, kind="nightly", verdict=Verdict(status="pass", headline=""))
    html = render(summarize(store, run), "html")
    data = page_data(html)
    assert 150_000 < len(html.encode()) <= 200_000
    assert (len(data["trend"][0][0]["series"]), len(data["trend"][0][0]["nights"])) == (300, 2)
    assert sum(len(columns["cell"]) for columns, _ in data["trials"]) == 600


def test_the_trend_has_the_nights_so_far_and_marks_a_changed_skill(store, stored, page_data):
    stored(({}, "PPPP"), kind="nightly")
    stored(({}, "FFFF"), skill="a draft")
    stored(({}, "EEEE"), kind="nightly")
    tonight = stored(({}, "PFFE"), kind="nightly", skill="edited")
    stored(({}, "FFFF"), kind="nightly")
    [[trend]] = page_data(render(summarize(store, tonight), "html"))["trend"]
    assert trend["series"][0]["points"] == [[4, 4], [0, 0], [1, 3]]
    assert trend["edits"] == [["apple", tonight.id, "skill"]]


def test_no_secret_enters_through_a_file(cli, apple, commit, monkeypatch, page_data):
    secret, ignored = "tok-5f1c9a77e2b04d6c", "ignored-8d31b6c0"
    monkeypatch.setenv("TOKEN", secret)
    Path(".gitignore").write_text("token.json\n")
    Path("skilltrial.yaml").write_text("models: scripted/careful\nskills: {apple: {variables: [TOKEN]}}")
    suite, script = apple / "evals/trials.yaml", apple / "scripts/checksum.sh"
    suite.write_text(f"{suite.read_text()}    files: {{given.txt: 'key {secret}'}}\n")
    first = cli("run skills --direct --json --trials 1").json["run"]
    script.write_text(f"{script.read_text()}echo $TOKEN > made.txt  # {secret}\n")
    cli("run skills --direct --trials 1")

    def everything():
        page = str(page_data(cli(f"report --against {first} --format html").out))
        return page + cli(f"report --against {first} --format markdown").out

    shown = everything()
    assert all(text in shown for text in ("key [TOKEN]", "made.txt  # [TOKEN]", "'text': '[TOKEN]"))
    assert secret not in shown
    monkeypatch.delenv("TOKEN")
    assert secret not in (shown := everything()) and "TOKEN is not set" in shown

    Path("skilltrial.yaml").write_text("models: scripted/careful\nskills: {apple: {include_ignored: [token.json]}}")
    (apple / "token.json").write_text(ignored)
    first = cli("run skills --direct --json --trials 1").json["run"]
    (apple / "token.json").write_text(f"{ignored}-2")
    cli("run skills --direct --trials 1")
    assert ignored not in (shown := everything()) and "token.json differs, and is not shown" in shown


def test_a_report_runs_none_of_a_suites_python(cli, apple, page_data, monkeypatch):
    (apple / "evals/make.py").write_text("def big(trial):\n    return 'x' * 30_000\n")
    suite = apple / "evals/trials.yaml"
    suite.write_text(suite.read_text() + "    files: {big.txt: {python: 'make.py:big'}}\n")
    assert cli("run skills --direct --trials 1 --model scripted/careful").code == 0
    [[_, files]] = page_data(cli("report --format html").out)["files"]
    assert (files["inputs"], files["isWhole"]) == ([], False)
