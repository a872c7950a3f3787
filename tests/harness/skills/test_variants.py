"""Other versions of a skill, as an axis of a run."""

import shutil
from pathlib import Path

import pytest
import skilltrial
from skilltrial.errors import InputError
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.store import Store


@pytest.fixture
def copy(apple):
    return lambda folder: Path(shutil.copytree(apple, folder))


def test_a_variant_is_paired_with_the_skill_and_can_be_shown_regraded_and_replayed(cli, apple, copy, edit):
    vague = copy("skills/vague")
    edit(vague / "SKILL.md", "Run `scripts/checksum.sh`", "Work it out")
    (vague / "evals/trials.yaml").write_text("not: [a suite")
    results = skilltrial.run("skills", variant=[vague], trials=1, lift=True)
    trials = results.trials.set_index("variant")

    assert dict(trials.outcome) == {"apple": "pass", "-": "fail", "vague": "fail"}
    assert set(trials.skill) == {"apple"}
    assert [note.subject for note in results.notes if "evals/ was not used" in note.text] == ["vague"]
    with Store(Path("runs")) as store:
        assert store.record(int(trials.id["apple"])).inputs == store.record(int(trials.id["vague"])).inputs
    report = cli("report --format json").json
    assert [found["axis"] for found in report["comparisons"]] == ["variant"]
    assert {lift["variant"]: lift["mean"] for lift in report["lifts"]} == {"apple": 1, "vague": 0}
    assert "variant vague" in cli("show", trials.id["vague"]).text

    regraded = skilltrial.regrade()
    assert (dict(regraded.trials.set_index("variant").outcome), regraded.notes) == (dict(trials.outcome), [])

    edit(vague / "SKILL.md", "Work it out", "Guess")
    assert "SKILL.md" in cli("replay", trials.id["vague"]).text
    assert "SKILL.md" not in cli("replay", trials.id["apple"]).text


@pytest.mark.parametrize("name", [b"name: other", b'Name: "other"\r', b"name: >\n  other"])
def test_a_variant_differs_only_in_its_own_files(apple, copy, name):
    copy("skills/pear")
    other = copy("skills/other")
    (other / "SKILL.md").write_bytes((apple / "SKILL.md").read_bytes().replace(b"name: apple", name) + b"Be brief.")
    (apple / "evals/trials.yaml").write_text("cases: [{name: fires, prompt: Get the checksum, trigger: true}]")
    target, variant = draft_matrix([str(apple)], {"variants": [str(other)]}).snapshots.values()

    assert variant.skill["SKILL.md"].content.replace(b"\r", b"") == target.skill["SKILL.md"].content + b"Be brief."
    assert (variant.name, variant.evals) == ("apple", target.evals)
    assert list(variant.siblings) == list(target.siblings) == ["pear"]


def test_a_variants_copy_of_the_eval_file_is_kept_from_the_agent(apple, copy):
    (apple / "mine.json").write_text('[{"prompt": "Sum it.", "assertions": ["It is right"]}]')
    (copy("short") / "more.md").write_text("More.")
    target, variant = draft_matrix(
        [str(apple / "mine.json")], {"variants": ["short"], "judge": "scripted/judge"}
    ).snapshots.values()
    assert variant.skill.keys() - target.skill.keys() == {"more.md"}


def test_variants_with_one_folder_name_go_by_their_paths(apple, copy):
    draft = draft_matrix([str(apple)], {"variants": [str(copy("old/apple")), str(copy("drafts/short"))]})
    assert [cell.axes["variant"] for cell in draft.cells] == ["skills/apple", "old/apple", "short"]
    assert all("same as those of skills/apple" in note.text for note in draft.notes) and len(draft.notes) == 2


def test_the_targets_settings_decide_which_ignored_files_a_variant_keeps(apple, copy, git):
    for name in ("built.txt", "scratch.txt"):
        (apple / name).write_text(name)
    Path(".gitignore").write_text("built.txt\nscratch.txt\n")
    Path("skilltrial.yaml").write_text("skills: {apple: {include_ignored: [built.txt]}}")
    (copy("drafts/short") / "more.md").write_text("More.")
    _, variant = draft_matrix([str(apple)], {"variants": ["drafts/short"]}).snapshots.values()
    assert {"built.txt", "scratch.txt", "more.md"} & set(variant.skill) == {"built.txt", "more.md"}


@pytest.mark.parametrize(
    ("target", "variants", "message"),
    [
        ("skills", ["drafts/one"], "holds 2"),
        ("skills/apple", ["drafts"], "is not one skill"),
        ("skills/apple", ["skills/apple"], "no other skill"),
        ("skills/apple", ["drafts/one", "drafts/one/"], "given twice"),
        ("skills/apple", ["skills/apple/draft"], "is inside"),
        ("skills/apple", ["nowhere"], "is not a folder"),
        ("skills/apple", ["drafts/two"], "takes input.txt as its input"),
    ],
)
def test_variants_that_make_no_sense_are_refused(apple, copy, target, variants, message):
    (apple / "input.txt").write_text("one")
    (apple / "evals/trials.yaml").write_text(
        "cases: [{name: a, prompt: /apple, from_skill: [input.txt], expect: [{regex: .}]}]"
    )
    for folder in ("skills/pear", "drafts/one", "drafts/two"):
        copy(folder)
    shutil.copytree("drafts/one", apple / "draft")
    Path("drafts/two/input.txt").write_text("two")
    with pytest.raises(InputError, match=message):
        draft_matrix([target], {"variants": variants})


@pytest.mark.parametrize("command", ["gate --self-check", "nightly"])
def test_only_run_takes_variants(cli, apple, command):
    assert cli(f"{command} --model scripted/careful --variant", apple).code == 2
