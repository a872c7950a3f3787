"""Eval files in the places where repositories keep them: each is run or named, and kept from the agent."""

import json
import subprocess
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Call
from skilltrial.cli.authoring import lint
from skilltrial.errors import InputError
from skilltrial.fixtures.tree import File
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.skills.reader import SnapshotReader
from skilltrial.harness.skills.snapshot import Snapshot
from skilltrial.harness.skills.targets import sources_of
from skilltrial.harness.suites.eval_files import withheld

ENTRY = {"id": 1, "prompt": "Go", "assertions": ["zebra"]}
TRIGGERS = [{"query": "Do", "should_trigger": True}]
WAZA = {
    "eval.yaml": "name: zebra\ntasks: [tasks/*.yaml]",
    "tasks/a.yaml": "inputs:\n  prompt: Go\nexpected:\n  a: zebra",
}
SCENARIOS = "scenarios:\n  - prompt: Go\n    rubric: [zebra]"
PLUGIN = {".claude-plugin/plugin.json": {"name": "kit"}}


def skill(name, body="Body"):
    return {f"skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: Does {name}.\n---\n{body}"}


def inside(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


@pytest.fixture
def repository(tmp_path, monkeypatch, tree):
    """Writes files beside the skill `skills/demo`, in the current folder."""
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)

    def write(files):
        for path, file in tree(skill("demo") | files).items():
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_bytes(file.content)

    return write


@pytest.fixture
def linted(capsys):
    def findings(path="."):
        lint(Path(path), json=True)
        reports = json.loads(capsys.readouterr().out)["skills"]
        return [finding for report in reports for finding in report["findings"] if finding["rule"] != "weak-case"]

    return findings


def snapshots(*targets):
    return [SnapshotReader().snapshot(source) for source in sources_of(targets)]


def installed(snapshot):
    trees = (snapshot.skill, snapshot.plugin, *snapshot.siblings.values())
    return b"".join(file.content for tree in trees for file in tree.values()).replace(b"\0", b"")


@pytest.mark.parametrize("plugin", [{}, PLUGIN], ids=["alone", "plugin"])
@pytest.mark.parametrize(
    ("files", "named"),
    [
        (WAZA | {"graders/check.py": "zebra"}, "eval.yaml"),
        (inside("tests", WAZA | {"graders/check.py": "zebra"}), "tests/eval.yaml"),
        ({"eval/gpu.json": {"expects": [{"query": "Go", "checks": ["zebra"]}]}}, "eval/gpu.json"),
        ({"qa/a/prompt.md": "Go", "qa/a/graders/g.md": "---\ntype: regex\n---\nzebra"}, "qa/a/graders/g.md"),
        ({"evals-extra/a/prompt.md": "Go", "evals-extra/a/graders/g.md": "zebra"}, "evals-extra/a/prompt.md"),
        ({"examples/a/SKILL.md": "A", "examples/a/evals/evals.json": [ENTRY]}, "examples/a/evals/evals.json"),
        ({"evals/results/prompt.md": "zebra"}, "(results): not run"),
        ({"prompts.csv": "id,should_trigger,prompt\n1,true,zebra"}, "prompts.csv"),
        ({"promptfooconfig.yaml": "tests: [assert: [value: zebra]]"}, "promptfooconfig.yaml"),
        ({"promptfooconfig.ts": "export default {tests: ['zebra']}"}, "promptfooconfig.ts"),
        ({"evals.jsonc": f"// cases\n{json.dumps([ENTRY])}"}, "evals.jsonc"),
        ({"tests/a/criteria.json": {"checklist": [{"name": "zebra", "max_score": 5}]}}, "tests/a/criteria.json"),
        ({"golden.json": [{"input": "a", "expected_output": "zebra"}]}, "golden.json"),
        ({"eval/data.jsonl": '{"input": "a", "ideal": "zebra"}'}, "eval/data.jsonl"),
        ({"bench/d.jsonl": '{"input": "a", "target": "zebra"}'}, "bench/d.jsonl"),
        ({"tests/cases.csv": "q,__expected\na,zebra"}, "tests/cases.csv"),
        ({"evaluation.xml": "<qa_pair><answer>zebra</answer></qa_pair>"}, "evaluation.xml"),
        ({"evals.json.bak": json.dumps([ENTRY])}, "evals.json.bak"),
        ({"odd.json": json.dumps([ENTRY]).encode("utf-16")}, "odd.json"),
        ({"evals.json": json.dumps([ENTRY]).encode("utf-16")}, "not UTF-8"),
        ({"references/mine.json": {"skill_name": "demo", "evals": [ENTRY]}}, "references/mine.json"),
        ({"evals/evals.json": [ENTRY], "evals/deep/more.json": [ENTRY]}, "evals/deep/more.json"),
        ({"evals/evals.json": [ENTRY], "evals/config.yml": "harbor: {}"}, "evals/config.yml"),
        ({"evals/evals.json": [ENTRY], "evals/environment/Dockerfile": "FROM x"}, "evals/environment/"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_run_is_named_and_withheld(repository, linted, plugin, files, named):
    repository(plugin | inside("skills/demo", files) | skill("other") | {"skills/other/evals/t.json": TRIGGERS})
    [finding] = linted()
    assert named in finding["message"]
    demo, other = snapshots(".")
    assert "demo" in other.siblings and b"zebra" not in installed(demo) + installed(other)


def test_two_folders_of_cases_are_refused(repository):
    repository(inside("skills/demo", {"evals/evals.json": [ENTRY], "Evals/evals.json": [ENTRY]}) | skill("demo"))
    if Path("skills/demo/Evals").samefile("skills/demo/evals"):
        pytest.skip("this file system ignores case")
    with pytest.raises(InputError, match="has both Evals/ and evals/"):
        snapshots(".")


def test_what_the_skill_may_need_stays_and_is_named(repository, linted):
    files = {"assets/evals.json": [ENTRY], "shots.json": [ENTRY], "tests/test_a.py": "", "package.json": {"name": "a"}}
    repository(inside("skills/demo", files) | skill("demo", "Follow shots.json."))
    assert snapshots(".")[0].skill.keys() == {"SKILL.md", *files}
    [finding] = linted()
    assert "assets/evals.json, shots.json: not run, and the agent can read them" in finding["message"]


@pytest.mark.parametrize(
    ("text", "staying"),
    [
        ("Write report.md, and run the tests. Cases are in evals/evals.json.", []),
        ("Explain eval.yaml.", []),
        ("Read cases.csv.", ["tests/cases.csv"]),
        ("Read $DIR/evals.json.", ["evals.json"]),
        ("glob('tests/*.csv')", ["tests/cases.csv"]),
        ("Path('tests') / 'report.md'", ["tests/report.md"]),
        ("from tests.load import rows", ["tests/cases.csv", "tests/load.py"]),
    ],
)
@pytest.mark.parametrize("place", ["SKILL.md", "scripts/run.py"])
def test_a_file_that_the_skill_mentions_is_never_withheld(tree, place, text, staying):
    files = {"evals.json": [ENTRY]} | inside(
        "tests", {"eval.yaml": "", "cases.csv": "q,__expected", "report.md": "", "load.py": "cases.csv"}
    )
    assert sorted(files.keys() - withheld(tree(files | {place: text}), "demo")) == staying


def test_a_plugins_file_that_one_of_its_skills_reads_stays_and_is_named(repository):
    files = {"data/shots.json": [ENTRY], "data/more.json": [ENTRY], "tests/eval.yaml": SCENARIOS}
    repository(PLUGIN | files | skill("demo", "Read ${CLAUDE_PLUGIN_ROOT}/data/shots.json. Write more.json."))
    demo = snapshots(".")[0]
    assert demo.plugin.keys() & files.keys() == {"data/shots.json"}
    assert "In the plugin, data/shots.json: not run, and the agent can read" in demo.suite.warnings[0]


def test_what_may_be_an_eval_file_stays_and_is_named(repository, linted):
    files = {"EVALS.md": "A", "qa.json": [{"question": "a", "answer": "b"}]}
    repository(inside("skills/demo", files | {"evals/t.json": TRIGGERS}))
    [finding] = linted()
    assert "EVALS.md, qa.json: may hold a test's answers" in finding["message"]
    draft = draft_matrix(["."], {})
    assert any(finding["message"] in note.text for note in draft.notes)
    assert snapshots(".")[0].skill.keys() == {"SKILL.md", *files}


@pytest.mark.parametrize("plugin", [{}, PLUGIN], ids=["alone", "plugin"])
@pytest.mark.parametrize("target", [".", "skills/demo"])
def test_cases_kept_elsewhere_in_the_repository_are_named(repository, linted, plugin, target):
    repository(plugin | {"tests/kit/demo/eval.yaml": SCENARIOS, "skills/demo/evals/t.json": TRIGGERS})
    [finding] = linted(target)
    assert "tests/kit/demo/eval.yaml: not run" in finding["message"]
    draft = draft_matrix([target], {})
    assert [note.text for note in draft.notes] == [finding["message"]]
    assert b"zebra" not in b"".join(map(installed, draft.snapshots.values()))


@pytest.mark.parametrize(
    "files",
    [
        {"evals/evals.json": {"skill_name": "demo", "evals": [ENTRY]}},
        {"evals/evals.json": {"skill_name": "kit", "evals": [ENTRY | {"skill": "kit:demo"}]}},
        {"evals.json": [ENTRY | {"skill": "demo"}]},
    ],
)
def test_a_plugins_case_is_handed_the_skill_that_it_names(repository, files):
    repository(PLUGIN | skill("other") | files)
    *skills, plugin = snapshots(".")
    assert [case.prompt for case in plugin.suite.cases.values()] == ["Use the demo skill.\n\nGo"]
    assert not plugin.suite.warnings
    assert b"zebra" not in b"".join(map(installed, [*skills, plugin]))


async def test_a_plugins_trigger_set_asks_about_the_skill_of_its_name(repository, attempt):
    never = [{"query": "Do", "should_trigger": False}]
    repository(PLUGIN | skill("other") | {"evals/triggers/demo.json": TRIGGERS, "evals/triggers/other.json": never})
    plugin = snapshots(".")[-1]
    demo, other = plugin.suite.cases
    moves = Call("Skill", {"name": "other"}), "Done"
    records = [await attempt(plugin, *moves, case=case) for case in (demo, other)]
    assert [record.cause for record in records] == ["sibling-triggered", "false-trigger"]
    assert [record.skill_loaded for record in records] == [False, True]


@pytest.mark.parametrize(
    ("path", "content", "case"),
    [
        ("skills/demo/evals/evals.json", [ENTRY], "eval-1"),
        ("skills/demo/evals/extended.json", [ENTRY], "extended eval-1"),
        ("skills/demo/assets/more.jsonl", json.dumps(ENTRY), "more eval-1"),
        ("skills/demo/evals/a/case.yaml", "prompt: Go\ngraders: [{type: regex, pattern: zebra}]", "a"),
        ("elsewhere/set.json", {"skill_name": "demo", "evals": [ENTRY]}, "set eval-1"),
        ("demo-workspace/evals.json", [ENTRY], "eval-1"),
    ],
)
def test_an_eval_file_can_be_the_target(repository, path, content, case):
    repository({path: content, "skills/demo/evals/t.json": TRIGGERS} | skill("other"))
    draft = draft_matrix([path], {"judge": "scripted/judge"})
    assert [(cell.axes["skill"], cell.axes["case"]) for cell in draft.cells] == [("demo", case)]
    [snapshot] = draft.snapshots.values()
    assert list(Snapshot.from_flattened(snapshot.flattened(), "stored").suite.cases) == [case]
    assert b"zebra" not in installed(snapshot) and not draft.notes


@pytest.mark.parametrize(
    ("path", "message"),
    [("cases/eval.yaml", "does not say which one skill"), ("tests/demo/eval.yaml", "no cases in a format that can")],
)
def test_a_target_that_cannot_be_run_says_why(repository, path, message):
    repository({path: SCENARIOS} | skill("other"))
    with pytest.raises(InputError, match=message):
        draft_matrix([path], {})


@pytest.mark.parametrize(
    ("ignore", "left"),
    [
        ("", ["empty-body", "empty-body", "suite-unhonoured"]),
        ("rule: empty-body", ["suite-unhonoured"]),
        ("path: skills/demo, path: tests", ["empty-body"]),
        ("{rule: empty-body, path: '*/other'}, {rule: name, path: .}", ["empty-body", "suite-unhonoured"]),
    ],
)
def test_lint_ignores_what_the_settings_say(repository, linted, ignore, left):
    settings = {"skilltrial.yaml": f"lint: {{ignore: [{ignore}]}}"}
    repository(settings | skill("demo", "") | skill("other", "") | {"tests/eval.yaml": SCENARIOS})
    assert [finding["rule"] for finding in linted()] == left


def test_a_skill_that_is_a_cases_input_keeps_its_own_suite(repository):
    sample = {"sample/SKILL.md": "A", "sample/evals/evals.json": []}
    repository(inside("skills/demo/evals", sample | {"evals.json": [ENTRY | {"files": ["evals/sample"]}]}))
    [demo] = snapshots(".")
    assert demo.evals.keys() >= sample.keys() and not demo.suite.warnings


@pytest.mark.parametrize(
    ("written", "folder"),
    [
        ("./checks/", "checks"),
        (["qa/cases"], "qa/cases"),
        ("skills/demo/qa", "skills/demo/qa"),
        ("evals/a", "evals/a"),
        ("skills/demo/evals/a", "skills/demo/evals/a"),
    ],
)
def test_the_suite_that_a_manifest_declares_is_run_or_named_and_never_installed(repository, linted, written, folder):
    case = {"one/prompt.md": "Go", "one/graders/says.md": "---\ntype: regex\n---\nzebra", "mocks/zoo/list.md": "zebra"}
    manifest = {".claude-plugin/plugin.json": {"name": "kit", "experimental": {"evals": written}}}
    repository(manifest | inside(folder, case) | {"skills/demo/evals/t.json": TRIGGERS})
    draft, runs = draft_matrix(["."], {}), "evals" in folder
    assert any(cell.axes["case"] == "a one" for cell in draft.cells) == runs
    for texts in ([note.text for note in draft.notes], [finding["message"] for finding in linted()]):
        assert any(f"the cases in {folder}/ are not run" in text for text in texts) != runs
    [alone] = snapshots(f"{folder}/one/prompt.md")
    assert [case.mcp_tool_names for case in alone.suite.cases.values()] == [["mcp__zoo__list"]]
    assert not any(b"zebra" in installed(snapshot) for snapshot in (alone, *draft.snapshots.values()))


def test_a_case_in_a_folder_of_any_name_is_withheld_with_its_mocks():
    case = {"qa/one/graders/a.md": b"---\ntype: regex\n---\n", "qa/one/prompt.md": b"Go", "qa/mocks/gh/pr.md": b"7"}
    files = {path: File(content) for path, content in (case | {"SKILL.md": b"Work.", "qa/notes.md": b"x"}).items()}
    assert withheld(files, "apple").keys() == case.keys()
