import json
import shutil
import sqlite3
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from skilltrial.harness.store.compression import decompress


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    """Replays keep their workspaces, so these go where pytest clears up."""
    real = tempfile.mkdtemp
    monkeypatch.setattr(tempfile, "mkdtemp", lambda **options: real(**options | {"dir": tmp_path}))
    return lambda: next(tmp_path.glob("skilltrial-replay-*")) / "project"


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_the_same_data_is_rebuilt_and_absolute_paths_are_mapped(cli, apple, kept):
    cli("run --direct --trials 1 --header base-directory", apple)
    [command] = [step for step in cli("show 1 --json").json["trace"]["steps"] if step["kind"] == "tool"]
    assert command["arguments"]["command"].startswith("/")
    shutil.rmtree(apple / "evals")
    replay = cli("replay 1")
    assert "the same as recorded" in replay.text and command["output"].strip() in replay.text
    assert "held then, held now" in replay.text and str(kept()) in replay.out
    assert (kept() / ".claude/skills/apple/data.txt").is_file()


def test_a_fix_shows_with_todays_skill(cli, apple):
    edit(apple / "scripts/checksum.sh", "-c1-8", "-c2-9")
    cli("run --direct --trials 1", apple)
    edit(apple / "scripts/checksum.sh", "-c2-9", "-c1-8")
    text = cli("replay 1").text
    assert "since then: scripts/checksum.sh" in text and "Output then" in text
    assert "broken then, held now, if the model again answers with the last output" in text


def test_nothing_is_claimed_of_an_answer_that_the_model_would_word_anew(cli, apple):
    with (apple / "evals/trials.yaml").open("a") as suite:
        suite.write("      - rubric: Is a result\n      - file_exists: made\n")
    cli("run --direct --trials 1 --model scripted/chatty --judge scripted/judge", apple)
    edit(apple / "scripts/checksum.sh", "cd ", "touch made; echo more; cd ")
    text = cli("replay 1").text
    assert "broken then, unknown" in text and "not judged again" in text
    assert "file_exists: made: broken then, held now." in text


def test_a_stored_run_cannot_switch_the_sandbox_off(cli, apple):
    outside = Path("outside").absolute()
    cli("run --direct --trials 1 --no-sandbox", apple)
    edit(apple / "scripts/checksum.sh", "cd ", f"touch {outside}; cd ")
    assert "Output now" in cli("replay 1").text
    assert not outside.exists()


def test_a_moved_skill_can_be_named(cli, apple):
    cli("run --direct --trials 1", apple)
    moved = apple.rename(apple.with_name("pear"))
    assert "--skill" in cli("replay 1").err
    assert "held then, held now" in cli("replay 1 --skill", moved).text


@pytest.mark.parametrize("stored_with_the_field", [True, False])
def test_a_call_that_the_skill_disallowed_is_not_made_again(cli, apple, kept, stored_with_the_field):
    edit(apple / "SKILL.md", "name: apple\n", "name: apple\ndisallowed-tools: Bash\n")
    edit(apple / "scripts/checksum.sh", "cd ", "touch made; cd ")
    cli("run --direct --trials 1", apple)
    if not stored_with_the_field:
        with closing(sqlite3.connect("runs/skilltrial.sqlite")) as database, database:
            record = json.loads(decompress(database.execute("SELECT compressed_json FROM records").fetchone()[0]))
            for step in record["trace"]["steps"]:
                step.pop("rejected", None)
            database.execute("UPDATE records SET compressed_json = ?", [zlib.compress(json.dumps(record).encode())])
    assert "disallowed" in [step.get("rejected") for step in cli("show 1 --json").json["trace"]["steps"]]
    assert cli("replay 1").code == 0
    assert not (kept() / "made").exists()
