import asyncio
import hashlib
from dataclasses import replace

import pytest
from skilltrial.agent.scripted.exchange import Answer, Call, Raw
from skilltrial.fixtures.tree import File
from skilltrial.harness.project import Project
from skilltrial.harness.userfiles import parse_yaml

CHECKSUM = ".claude/skills/apple/scripts/checksum.sh"


def skill_running(command, script):
    return {"SKILL.md": f"---\ndescription: Does the demo task.\n---\nRun `{command}`.", **script}


def with_script(snapshot, text, executable=True):
    return replace(snapshot, skill=snapshot.skill | {"scripts/checksum.sh": File(text.encode(), executable)})


async def test_cells_share_a_fixture_and_trials_do_not(attempt, example, tmp_path):
    checksum = example("checksum")
    first = await attempt(checksum, options={"keep": tmp_path})
    paired = await attempt(checksum, header="none", location="personal")
    second = await attempt(checksum, number=2)
    installed = tmp_path / "project/.claude/skills/apple"
    digest = hashlib.sha256((installed / "data.txt").read_bytes()).hexdigest()
    assert digest[:8] == first.checks[0].expected == paired.checks[0].expected != second.checks[0].expected
    assert not (installed / "evals").exists()


async def test_rewriting_the_data_does_not_move_the_expected_value(attempt, example):
    record = await attempt(example("checksum"), f"$ echo x > .claude/skills/apple/data.txt; {CHECKSUM}", ...)
    assert (record.outcome, record.cause) == ("fail", "wrong-value")


async def test_a_right_answer_without_the_script_is_visible(attempt, example):
    shortcut = "$ sha256sum .claude/skills/apple/data.txt | cut -c1-8"
    records = [await attempt(example("checksum"), shortcut, ...), await attempt(example("checksum"))]
    assert [(record.outcome, record.script_skipped) for record in records] == [("pass", True), ("pass", False)]


@pytest.mark.parametrize(
    ("model", "cause"), [("literal", "wrong-path"), ("chatty", "wrong-format"), ("guesser", "no-tool-call")]
)
async def test_causes_of_the_scripted_models(attempt, example, model, cause):
    record = await attempt(example("checksum"), model=model)
    assert (record.outcome, record.cause) == ("fail", cause)


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        (["$ scripts/checksum.sh", f"$ {CHECKSUM}", "deadbeef"], "wrong-value"),
        (["$ python3 skills/apple/scripts/checksum.sh", "no"], "wrong-path"),
        ([Call("Read", {"file_path": "scripts/checksum.sh"}), "no"], "wrong-path"),
        ([Call("scripts/checksum.sh", {}), "no"], "unknown-tool"),
        (["echo $?"], "no-tool-call"),
        (["Shall I run the script? (y/n)"], "asked-user"),
        (["$ true"], "turn-limit"),
        ([Answer("No.", stop="refused")], "refused"),
        ([Answer("9f", stop="output-limit")], "output-limit"),
    ],
)
async def test_causes_in_the_agent(attempt, example, moves, cause):
    checksum = example("checksum")
    checksum.suite.cases["checksum"].max_turns = 3
    assert (await attempt(checksum, *moves)).cause == cause


async def test_a_wrong_path_repeated_to_the_turn_limit_is_named(attempt, example):
    checksum = example("checksum")
    checksum.suite.cases["checksum"].max_turns = 2
    record = await attempt(checksum, "$ scripts/checksum.sh")
    assert record.cause == "turn-limit"
    assert "“scripts/checksum.sh” does not lead" in record.detail


@pytest.mark.parametrize(
    ("script", "executable", "cause"),
    [
        ("#!/bin/sh\nexit 3", True, "script-failed"),
        ("#!/bin/bash\ncd nowhere && cat data.txt", True, "script-failed"),
        ("#!/usr/bin/env bash\r\necho\r\n", True, "script-failed"),
        ("#!/bin/sh\necho", False, "script-failed"),
        ("#!/bin/sh\necho 12345678", True, "wrong-value"),
        ("#!/bin/bash\nno-such-program", True, "missing-program"),
    ],
)
async def test_causes_in_the_script(attempt, example, script, executable, cause):
    assert (await attempt(with_script(example("checksum"), script, executable))).cause == cause


async def test_a_deleted_script_is_the_skills_fault(attempt, example):
    checksum = example("checksum")
    record = await attempt(replace(checksum, skill={"SKILL.md": checksum.skill["SKILL.md"]}))
    assert (record.outcome, record.cause) == ("fail", "missing-script")


@pytest.mark.parametrize(
    ("source", "cause", "setting", "value"),
    [
        ("import pptx", "undeclared-import", "packages", ["python-pptx"]),
        ("# /// script\n# ///\nimport pptx", "undeclared-import", "inline_dependencies", True),
        ("import os\nos.execlp('bash', 'bash', '-c', 'soffice-x')", "missing-program", "tool_folders", ["FOLDER"]),
        ("import socket\nsocket.create_connection(('127.0.0.1', {port}))", "blocked-connection", "network", True),
    ],
)
async def test_a_missing_need_comes_with_the_lines_that_meet_it(
    attempt, snapshot_of, server, source, cause, setting, value
):
    skill = skill_running("python3 -S scripts/go.py", {"scripts/go.py": source.format(port=server.port)})
    record = await attempt(snapshot_of("expect: [equals: x]", skill=skill))
    assert (record.outcome, record.cause) == ("fail", cause)
    needs = parse_yaml(record.detail.partition("skilltrial.yaml:")[2].encode(), Project, "").skills["demo"]
    assert needs.model_dump(mode="json")[setting] == value


async def test_an_unfinished_trial_never_scores_in_full(attempt):
    record = await attempt("timeout: 0.2\nexpect: [not: {contains: oops}, not: {tool_used: Write}]", "$ sleep 30")
    assert (record.outcome, record.cause) == ("fail", "timeout")
    assert [check.held for check in record.checks] == [False, True, False]


@pytest.mark.parametrize(("status", "recourse"), [(503, "retry"), (401, "stop-model")])
async def test_a_provider_fault_is_an_error_that_keeps_the_trace(attempt, status, recourse):
    record = await attempt("expect: [equals: x]", "$ echo hi", Raw(status, {"error": {"message": "no"}}))
    assert (record.outcome, record.recourse, record.score) == ("error", recourse, None)
    assert record.trace.tool_uses[0].output == "hi\n"


async def test_set_up_follows_the_skills_and_its_failure_is_an_error(attempt):
    case = """
        env: {EVAL_WORD: hello}
        setup: ['ls "$CTX_SKILLS_DIR" > seen', 'echo $EVAL_WORD >> seen']
        expect: [{equals: "demo\\nhello", file: seen}, {equals: "", of: files}]
    """
    assert (await attempt(case, "ok", location="assistant")).outcome == "pass"
    record = await attempt('setup: ["false\\ntrue"]\nexpect: [equals: ok]', "ok")
    assert (record.outcome, record.cause, record.recourse) == ("error", "setup-failed", "none")


async def test_stubs_answer_from_the_fixture_and_record_their_calls(attempt):
    case = """
        vars: {title: {lookup: title, in: pr.json}}
        hidden_files: {pr.json: {generate: json, fields: {title: {generate: token}}}}
        setup: [gh pr view 1]
        stubs:
          gh:
            - {when: pr view, output: {content: pr.json}}
            - {when: "it's $(touch pwned)*", exit: 4}
        expect:
          - contains: "{{title}}"
          - contains: codes 4 1
          - {called: gh, with: ^pr view, max: 1}
          - not: {called: gh, with: merge}
          - not: {file_exists: "*"}
    """
    record = await attempt(
        case, """$ gh pr view 7; gh "it's "'$(touch pwned)*'; a=$?; gh other; echo codes $a $?""", ...
    )
    assert [check.held for check in record.checks] == [True] * 5


async def test_scripted_replies_let_a_skill_ask(attempt, server):
    moves = ("May I delete it?", "Deleted.")
    assert (await attempt("expect: [equals: Deleted.]", *moves)).cause == "asked-user"
    assert (await attempt("replies: [yes]\nexpect: [equals: Deleted.]", *moves)).outcome == "pass"
    assert server.requests[-1].turns[-1].text == "yes"


ORACLE = """\
import os

def numbers(trial):
    return "\\n".join(str(trial.random.randrange(100)) for _ in range(int(trial.vars["n"]))).encode()

def total(trial):
    return sum(map(int, (trial.files / "in.txt").read_text().split()))

def doubled(trial):
    assert int((trial.outputs / "out.txt").read_text()) == 2 * total(trial), "not doubled"
    return True

def crash(trial):
    return 1 / 0

def peek(trial):
    return open(trial.vars["secret"]).read()
"""


async def test_python_generates_computes_and_judges(attempt, snapshot_of):
    case = """
        vars: {n: 5}
        files: {in.txt: {python: oracle.py:numbers}}
        expect: [equals: {python: oracle.py:total}, python: oracle.py:doubled]
    """
    snapshot = snapshot_of(case, evals={"oracle.py": ORACLE})
    work = "$ s=$(($(paste -sd+ in.txt))); echo $((s * {})) > out.txt; echo 0 > in.txt; echo $s"
    right, wrong = [await attempt(snapshot, work.format(factor), ...) for factor in (2, 3)]
    assert (right.outcome, wrong.outcome) == ("pass", "fail")
    assert right.checks[0].expected == wrong.checks[0].expected
    assert "evals/oracle.py:10: AssertionError: not doubled" in wrong.checks[1].evidence


@pytest.mark.parametrize(("function", "words"), [("crash", "oracle.py:14: ZeroDivision"), ("peek", "oracle.py:17: ")])
async def test_python_is_confined_and_its_crash_names_the_line(attempt, snapshot_of, server, tmp_path, function, words):
    (secret := tmp_path / "secret").write_text("hunter2")
    case = f"vars: {{secret: '{secret}'}}\nexpect: [equals: {{python: 'oracle.py:{function}'}}]"
    record = await attempt(snapshot_of(case, evals={"oracle.py": ORACLE}))
    assert (record.outcome, record.cause, server.requests) == ("error", "python-failed", [])
    assert words in record.detail


async def test_the_arm_without_the_skill_has_the_task_and_the_inputs(attempt, snapshot_of, server):
    case = """
        prompt: /demo in detail
        skill_files: {data.txt: {generate: text}}
        expect: [equals: {content: data.txt}, script_ran: scripts/go.sh, skill_loaded: true]
    """
    snapshot = snapshot_of(case, skill={"scripts/go.sh": "#!/bin/sh"})
    record = await attempt(snapshot, "$ cat data.txt; find . ~ -name SKILL.md", ..., arm="without", header="-")
    assert server.requests[0].text("user") == "Do this task: Does the demo task.\n\nInput: in detail"
    assert (record.outcome, [check.held for check in record.checks]) == ("pass", [True, None, None])
    skilled = await attempt(snapshot, "$ cat .claude/skills/demo/data.txt", ..., arm="with")
    assert skilled.checks[0].expected == record.checks[0].expected
    assert (skilled.score, skilled.lift_score) == (pytest.approx(2 / 3), 1)


PEAR = {"pear": {"SKILL.md": "---\ndescription: Weighs ripe fruit.\n---\nWeigh it."}}


@pytest.mark.parametrize(
    ("wanted", "moves", "outcome", "cause"),
    [
        (True, ["$ ls", Call("Skill", {"name": "demo"})], "pass", ""),
        (True, ["$ cat .claude/skills/demo/SKILL.md"], "pass", ""),
        (True, [Call("Skill", {"name": "pear"})], "fail", "sibling-triggered"),
        (True, ["No need."], "fail", "not-triggered"),
        (True, ["$ sleep 30"], "error", "timeout"),
        (False, [Call("Skill", {"name": "demo"})], "fail", "false-trigger"),
        (False, [Call("Skill", {"name": "pear"})], "pass", ""),
        (False, ["$ true"], "pass", ""),
    ],
)
async def test_trigger_cases(attempt, snapshot_of, server, wanted, moves, outcome, cause):
    limit = "timeout: 0.2" if cause == "timeout" else "max_turns: 3"
    record = await attempt(snapshot_of(f"prompt: Help me\ntrigger: {wanted}\n{limit}", siblings=PEAR), *moves)
    assert (record.outcome, record.cause, record.trigger) == (outcome, cause, wanted)
    assert all("Weighs ripe fruit" in request.text("system") for request in server.requests)
    assert not any("as you see fit" in str(request.body) for request in server.requests)


async def test_only_the_siblings_that_a_case_names_are_installed(attempt, snapshot_of):
    for line, listing in [("", "demo"), ("siblings: [pear]", "demo pear")]:
        snapshot = snapshot_of(f"{line}\nexpect: [equals: {listing}]", siblings=PEAR)
        assert (await attempt(snapshot, "$ echo $(ls $CTX_SKILLS_DIR)", ...)).outcome == "pass"
    assert (await attempt("siblings: [pear]\nexpect: [equals: x]")).cause == "missing-sibling"


@pytest.mark.parametrize("own_suite", [False, True])
async def test_a_plugin_is_installed_whole(attempt, snapshot_of, own_suite):
    snapshot = snapshot_of(
        "prompt: /kit:demo\nexpect: [equals: demo pear, skill_loaded: true]",
        skill=skill_running('"${CLAUDE_PLUGIN_ROOT}/bin/list.sh"', {}),
        plugin={
            ".claude-plugin/plugin.json": '{"name": "kit"}',
            "bin/list.sh": '#!/bin/sh\necho $(ls "${0%/*}/../skills")',
        },
        siblings=PEAR,
    )
    if own_suite:
        snapshot = replace(snapshot, name="kit", skill={}, siblings=snapshot.siblings | {"demo": snapshot.skill})
    record = await attempt(snapshot, model="literal", location="awkward")
    assert (record.outcome, record.files_used) == ("pass", ["plugin/bin/list.sh"]), record.detail


async def test_a_skill_that_needs_mcp_is_unsupported(attempt, snapshot_of, server):
    declared = {"SKILL.md": "---\ndescription: d\nallowed-tools: mcp__jira__search\n---\nSearch."}
    record = await attempt(snapshot_of("expect: [equals: x]", skill=declared))
    assert (record.outcome, record.cause, server.requests) == ("error", "unsupported", [])
    assert (await attempt(snapshot_of("without_mcp: true\nexpect: [equals: x]", skill=declared), "y")).outcome == "fail"


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        (["x"], ""),
        (["y"], "wrong-value"),
        (["The MCP tool is not available, so I used the file: y"], "wrong-value"),
        ([Call("mcp__jira__search", {}), Call("Bash", {"command": "echo y"}), "y"], "wrong-value"),
        ([Call("mcp__jira__search", {}), "Sorry."], "unsupported"),
        (["I don't have the Jira MCP server, so I can't search."], "unsupported"),
    ],
)
async def test_a_mention_of_mcp_excuses_only_an_agent_that_gave_up_for_want_of_it(attempt, snapshot_of, moves, cause):
    mentioned = snapshot_of("expect: [equals: x]", skill={"SKILL.md": "Use mcp__jira__search if it is there."})
    assert (await attempt(mentioned, *moves)).cause == cause


async def test_a_100_mb_fixture(attempt, example):
    checksum = example("checksum")
    suite = checksum.evals["trials.yaml"].content.replace(b"generate: text", b"generate: text, size: 100MB")
    large, small = await asyncio.gather(
        attempt(replace(checksum, evals={"trials.yaml": File(suite)})), attempt(checksum)
    )
    assert (large.outcome, small.outcome) == ("pass", "pass")
    assert large.trace.answer != small.trace.answer


async def test_a_package_that_the_suite_lacks_comes_with_its_setting(attempt, snapshot_of):
    record = await attempt(snapshot_of("expect: [python: o.py:f]", evals={"o.py": "import docx"}), "Done")
    assert record.outcome == "error" and "packages: [python-docx]" in record.detail


async def test_a_failure_is_excused_where_tools_are_named_by_their_mcp_server(attempt, snapshot_of):
    skill = {"SKILL.md": "Connect the Notion MCP server, then call `Notion:notion-search`."}
    answer = "I cannot call Notion:notion-search."
    assert (await attempt(snapshot_of("expect: [equals: x]", skill=skill), answer)).cause == "unsupported"
