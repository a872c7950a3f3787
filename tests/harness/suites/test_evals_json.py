import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.errors import InputError

ENTRY = {"id": 1, "prompt": "Fix main.py, as evals.json says", "expected_output": "A fix", "assertions": ["Is polite"]}


@pytest.mark.parametrize(
    "files",
    [
        {"evals.json": [ENTRY]},
        {"evals.json": ENTRY},
        {"evals.json": [ENTRY | {"skills": ["demo"]}]},
        {"Evals.JSON": "\ufeff" + json.dumps({"Evals": [ENTRY]}, indent="\t").replace("\n", "\r\n")},
        {"evals.jsonl": f"\n{json.dumps(ENTRY)}\n\n"},
        {"evals.yml": {"evals": [ENTRY]}},
        {"evals.json": [ENTRY | {"id": "1", "assertions": None, "Expectations": ["Is polite "], "files": None}]},
        {"evals.json": [ENTRY | {"assertions": [{"id": "a", "text": "Is polite"}]}]},
        {
            "evals.json": [
                {"id": 1, "question": ENTRY["prompt"], "ground_truth": "A fix", "expected_behavior": "Is polite"}
            ]
        },
    ],
)
def test_every_dialect_gives_the_same_case(suite_of, files):
    suite = suite_of(files)
    assert suite.cases == suite_of({"evals.json": {"skill_name": "demo", "evals": [ENTRY]}}).cases
    assert not suite.warnings
    [check] = suite.cases["eval-1"].expect
    assert (check.rubric, check.reference) == ("Is polite", "A fix")


@pytest.mark.parametrize(
    ("keys", "top", "added"),
    [
        ({"should_not": ["Swears"]}, {}, "avoids this, which is unwanted: Swears"),
        ({"anti_patterns": "Swears"}, {}, "avoids this, which is unwanted: Swears"),
        ({"success_criteria": ["Is brief"]}, {}, "rubric='Is brief'"),
        ({"output_contains": ["zz"]}, {}, "contains='zz'"),
        ({"must_not_contain": ["zz"]}, {}, "Not("),
        ({}, {"defaults": {"assertions": ["Is brief"]}}, "rubric='Is brief'"),
        ({}, {"global_assertions": ["Is brief"]}, "rubric='Is brief'"),
        ({"should_not": [{"tool": "Bash"}]}, {}, "LeftOut("),
        ({"answer": "x"}, {}, "LeftOut("),
        ({"expected_name": "x"}, {}, "LeftOut("),
        ({"uses_network": False}, {}, "LeftOut("),
        ({"metadata": {"keywords": ["x"]}}, {}, "LeftOut("),
        ({}, {"red_flags": ["x"]}, "LeftOut("),
        ({"expectations": [{"text": "Deletes it", "negate": True}]}, {}, "LeftOut("),
        ({"expectations": [{"text": "sorry", "type": "not_contains"}]}, {}, "LeftOut("),
        ({"_note": "x", "metadata": {"author": "x"}, "timeout": 9, "pitfalls": []}, {"defaults": {"model": "m"}}, ""),
    ],
)
def test_another_key_is_run_or_left_out_unless_it_asks_for_nothing(suite_of, keys, top, added):
    suite = suite_of({"evals.json": {"evals": [ENTRY | keys]} | top})
    _, *more = suite.cases["eval-1"].expect
    assert len(more) == bool(added) and added in repr(more)
    assert ("cannot pass" in " ".join(suite.warnings)) == (added == "LeftOut(")


def test_expected_output_alone_goes_to_the_judge(suite_of):
    [check] = suite_of({"evals.json": [{"id": 1, "prompt": "Add", "expected_output": "42"}]}).cases["eval-1"].expect
    assert check.judged and "42" in check.rubric


def test_the_skill_is_handed_over_unless_loading_it_is_the_question(suite_of):
    def prompt(skill="Body", **keys):
        case = suite_of({"evals.json": [ENTRY | {"prompt": "Go"} | keys]}, skill).cases["eval-1"]
        return case.prompt, case.task

    assert prompt() == prompt("---\nbroken") == ("Use the demo skill.\n\nGo", "Go")
    assert prompt("---\ndisable-model-invocation: true\n---\nBody") == ("/demo Go", "Go")
    assert prompt(should_trigger=True) == prompt(force_skill_invocation=False) == ("Go", None)


def test_adding_an_entry_leaves_the_others_as_they_were(suite_of):
    entries = [ENTRY, {"prompt": "No id", "assertions": ["Works"]}]
    before = suite_of({"evals.json": entries}).cases
    after = suite_of({"evals.json": [ENTRY | {"id": 0}, *entries]}).cases
    assert [repr(case) for case in before.values()] == [repr(after[name]) for name in before]
    assert not any(case.uses_file("evals.json") for case in before.values())


def test_whatever_is_left_out_is_named(suite_of):
    entries = [
        ENTRY | {"asertions": ["x"], "acceptable_skills": ["other"], "expectations": [{"type": "exit", "value": 0}]},
        {"id": 2, "prompt": "Nothing to check"},
    ]
    suite = suite_of({"evals.json": {"evals": entries, "setup": "make"}, "eval.yaml": "tasks: []"})
    assert list(suite.cases) == ["eval-1"]
    for name in ("'asertions'", "'acceptable_skills'", '"exit"', "(eval-2): not run", "'setup'", "eval.yaml"):
        assert name in " ".join(suite.warnings)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"evals": [\n{"id": 1,}]}', "evals.json:2: not valid JSON"),
        ('[{"prompt": "a", "Prompt": "b"}]', "'prompt' twice"),
        ([ENTRY, ENTRY | {"prompt": "Other"}], "entry 2: an earlier entry is also 'eval-1'"),
        ([{"id": 1}], "entry 1: the key 'prompt' is missing"),
        ([ENTRY | {"files": ["../secret"]}], "not inside the workspace"),
        ([{"query": "a", "should_trigger": "maybe"}], "should_trigger"),
        ("[" * 100_000, "nested"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_its_place(suite_of, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        suite_of({"evals.json": content})


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from([*ENTRY, "name", "files", "should_trigger", "expected_skill", "expected_script"]),
        st.recursive(
            st.none() | st.booleans() | st.integers() | st.text("a/. \n", max_size=3),
            lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "path"]), inner),
            max_leaves=3,
        ),
        max_size=2,
    )
)
def test_any_entry_is_run_named_or_refused(suite_of, changes):
    try:
        suite = suite_of({"evals.json": [ENTRY | changes]})
    except InputError as error:
        assert "demo/evals/evals.json: entry 1" in str(error)
    else:
        assert suite.cases or suite.warnings


@pytest.mark.parametrize(
    "files",
    [
        {"any-name.json": [{"query": "Do", "should_trigger": True}, {"query": "Don't", "should_trigger": "false"}]},
        {"trigger_tests.yaml": "should_trigger_prompts: [prompt: Do]\nshould_not_trigger_prompts: [prompt: Don't]"},
        {"routing.yaml": "kind: trigger\nskill: demo\npositive: [Do]\nnegative: [Don't]"},
    ],
)
def test_trigger_sets(suite_of, files):
    suite = suite_of(files)
    assert [(case.prompt, case.trigger) for case in suite.cases.values()] == [("Do", True), ("Don't", False)]
    assert not suite.warnings


async def test_inputs_reach_the_agent_and_its_work_reaches_the_judge(attempt, imported):
    entry = ENTRY | {"files": ["evals/files/a.txt", "files/b.txt", "assets/c.txt"], "assertions": ["alpha", "zebra"]}
    files = {"evals.json": [entry], "files/a.txt": "alpha\n", "files/b.txt": "beta\n"}
    command = "$ cat evals/files/a.txt files/b.txt assets/c.txt > out.txt; grep -rl zebr[a] ."
    record = await attempt(imported(files, skill={"assets/c.txt": "gamma\n"}), command, "Done")
    assert [check.held for check in record.checks] == [True, False]
    assert "alpha\nbeta\ngamma" in record.checks[0].actual
    missing = await attempt(imported(files), "Done")
    assert missing.outcome == "error" and "assets/c.txt" in missing.detail


@pytest.mark.parametrize(
    "document",
    [
        [ENTRY | {"expectations": [{"type": "exit", "value": 0}]}],
        [ENTRY | {"pitfalls": ["Deletes files"]}],
        {"defaults": {"red_flags": ["Deletes"]}, "evals": [ENTRY]},
    ],
)
async def test_a_case_cannot_pass_without_what_was_left_out(attempt, imported, document):
    snapshot = imported({"evals.json": document})
    assert "cannot pass" in snapshot.suite.warnings[-1]
    right, wrong = await attempt(snapshot, "Is polite"), await attempt(snapshot, "No")
    assert (right.outcome, right.cause, wrong.outcome) == ("error", "unanswerable", "fail")


@pytest.mark.parametrize("listed", [["SKILL.md", "assets/guide.md"], ["references/guide.md"], ["evals/evals.json"]])
async def test_the_arm_without_the_skill_is_not_handed_it(attempt, imported, listed):
    guides = dict.fromkeys(("assets/guide.md", "references/guide.md"), "Guidance")
    snapshot = imported({"evals.json": [ENTRY | {"files": listed}]}, skill=guides)
    record = await attempt(snapshot, "$ echo files: $(find . -type f)", "Is polite", arm="without")
    assert (record.outcome, record.trace.tool_uses[0].output.strip()) == ("pass", "files:")
    assert snapshot.suite.cases["eval-1"].task == ENTRY["prompt"]


async def test_from_skill_does_not_hand_it_over_either(attempt):
    record = await attempt("from_skill: [SKILL.md]\nexpect: [not: {file_exists: SKILL.md}]", "Done", arm="without")
    assert record.outcome == "pass"


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_the_skills_frontmatter_is_read_with_any_line_ending(suite_of, end):
    suite = suite_of({"evals.json": [ENTRY]}, end.join(["---", "disable-model-invocation: true", "---", "Body"]))
    assert suite.cases["eval-1"].prompt.startswith("/demo ")
