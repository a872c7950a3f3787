from pathlib import Path

from skilltrial.harness.store import Store

STORE = Path("runs/skilltrial.sqlite")


def on_disk():
    return b"".join(path.read_bytes() for path in STORE.parent.iterdir())


def test_the_bytes_of_old_skills_and_details_are_gone(cli, apple):
    (apple / "notes.txt").write_text("only-in-the-old-skill " * 1000)
    (apple / "scripts/checksum.sh").write_text("#!/bin/sh\necho only-in-$((1 + 1))-details; exit 1\n")
    with open(apple / "evals/trials.yaml", "a") as suite:
        suite.write(
            '  - {name: b, prompt: hi, expect: [equals: x], setup: ["echo only-in-$((1 + 2))-errors; false"]}\n'
        )
    run = cli("run --direct --json --trials 2").json
    marks = [b"only-in-the-old-skill", b"only-in-2-details", b"only-in-3-errors"]
    assert all(mark in on_disk() for mark in marks)
    cli("prune --keep-days 0")
    assert not any(mark in on_disk() for mark in marks)
    assert cli("report --format json").json["cells"] == run["cells"]
    assert "script-failed" in cli("report").out
    assert "were pruned" in cli(f"run --direct --resume {run['run']}").err


def test_a_newer_run_keeps_the_skill_that_it_shares(cli):
    old, new = (cli("run checksum --direct --json --trials 1").json["run"] for _ in range(2))
    with Store(STORE.parent) as store:
        with store.writing() as database:
            database.execute("UPDATE runs SET started = '2020-01-01T00:00:00+00:00' WHERE id = ?", (old,))
        assert cli("prune --keep-days 1").out == "Traces dropped: 1.\n"
        run = store.run(new)
        assert store.snapshot(run, run.plan.cells[0].snapshot).digest == run.plan.cells[0].snapshot


def test_an_unfinished_run_keeps_its_skill_until_it_is_finished(cli):
    run = cli("run checksum --direct --json --trials 2 --max-trials 1").json["run"]
    assert run in cli("prune --keep-days 0").err
    assert cli(f"run --direct --json --resume {run}").json["cells"][0]["passed"] == 2
    cli("prune --keep-days 0")
    assert b"#!/" not in on_disk()


def test_a_resume_that_leaves_some_pruned_errors_still_has_a_verdict(cli, apple, monkeypatch):
    Path("skilltrial.yaml").write_text("skills: {apple: {variables: [LATE_TOKEN]}}")
    run = cli("run --direct --json --trials 2").json["run"]
    with Store(STORE.parent) as store:
        capped = store.run(run)
        capped.plan.settings.max_trials = 1
        store.save_run(capped)
    cli("prune --keep-days 0")
    monkeypatch.setenv("LATE_TOKEN", "set")
    (cell,) = cli(f"run --direct --json --resume {run}").json["cells"]
    assert (cell["passed"], cell["errors"]) == (1, 1)


def test_pruning_gives_space_back_and_spares_a_run_under_way(cli):
    run = cli("run checksum --direct --json --trials 10").json["run"]
    with Store(STORE.parent) as store, store.claim(run, ""):
        assert cli("prune --keep-days 0").out == "Traces dropped: 0.\n"
    before = STORE.stat().st_size
    cli("prune --keep-days 0")
    assert STORE.stat().st_size < before


def test_pruning_keeps_the_counts(cli):
    before = cli("run checksum --direct --json --trials 2 --header none --header xml").json["cells"]
    assert cli("prune --keep-days 1").out == "Traces dropped: 0.\n"
    assert cli("prune --keep-days 0").out == "Traces dropped: 4.\n"
    assert cli("report --format json").json["cells"] == before
    assert "pruned" in cli("show 1").err


def test_one_edit_among_many_skills_adds_little_and_pruning_frees_it(cli, commit, edit):
    for number in range(100):
        folder = Path(f"skills/s{number}")
        (folder / "evals").mkdir(parents=True)
        description = " ".join(f"w{number}x{word}" for word in range(40))
        (folder / "SKILL.md").write_text(f"---\nname: s{number}\ndescription: {description}\n---\nWait.")
        (folder / "evals/trials.yaml").write_text(
            f"cases: [{{name: a, prompt: Use the s{number} skill, trigger: true}}]"
        )
        (folder / "notes.md").write_text(f"only-in-notes-{number}")
    commit()
    edit("skills/s7/SKILL.md", "description: ", "description: Quickly ")
    assert cli("gate --base main --direct --json --model scripted/careful --max-trials 6").json["trials"] == 6
    with Store(STORE.parent) as store:
        run = store.run()
        assert store.connection.execute("SELECT max(length(compressed_json)) < 2000 FROM records").fetchone() == (1,)
        assert "- s99: w99x0" in store.record(1).trace.steps[0].text
        first, *_, last = (store.snapshot(run, digest) for digest in run.plan.versions)
        assert (len(last.siblings), last.digest) == (99, run.plan.cells[-1].snapshot)
        assert first.siblings["s50"] is last.siblings["s50"]
    assert STORE.stat().st_size < 600_000  # with the skills themselves and the empty tables

    cli("prune --keep-days 0")
    assert (b"only-in-notes" in on_disk(), b"w99x0" in on_disk()) == (False, False)
