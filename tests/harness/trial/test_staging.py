from dataclasses import replace

import pytest


def skill_running(command, script):
    return {"SKILL.md": f"---\ndescription: Does the demo task.\n---\nRun `{command}`.", **script}


async def test_set_up_follows_the_skills_and_its_failure_is_an_error(attempt):
    case = """
        env: {EVAL_WORD: hello}
        setup: ['ls "$CTX_SKILLS_DIR" > seen', 'echo $EVAL_WORD >> seen']
        expect: [{equals: "demo\\nhello", file: seen}, {equals: "", of: files}]
    """
    assert (await attempt(case, "ok", location="assistant")).outcome == "pass"
    record = await attempt('setup: ["false\\ntrue"]\nexpect: [equals: ok]', "ok")
    assert (record.outcome, record.cause, record.retry) == ("error", "setup-failed", "none")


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
