import pytest
from skilltrial.agent.hosts.embedded import run as embedded
from skilltrial.agent.scripted.exchange import Call
from skilltrial.errors import InputError

SCRIPTED = {"scripts/go.sh": "#!/bin/sh\necho done", "references/guide.md": "A guide."}
GO = ".claude/skills/demo/scripts/go.sh"


def held(record):
    return [check.held for check in record.checks]


@pytest.mark.parametrize(
    ("command", "ran"),
    [
        (GO, True),
        (f'X=1 timeout 5 bash -e "$PWD/{GO}" | cat', True),
        ("cd .claude/skills/demo/scripts && ./go.sh", True),
        (f"bash -c 'echo \"$({GO})\"'", True),
        (f"cat {GO}", False),
        (f"echo {GO}; chmod +x {GO}", False),
        (f"echo skipped # ; {GO}", False),
        (f"cat > notes <<'END'\nIt's at\n{GO}\nEND", False),
        (f"cat <<END | {GO} 2>&1\nIt's input\nEND", True),
        ("scripts/go.sh", False),
        ("sh scripts/go.sh; true", False),
        ("cd nowhere && scripts/go.sh", False),
    ],
)
async def test_a_script_ran_only_if_it_really_did(attempt, snapshot_of, command, ran):
    record = await attempt(snapshot_of("expect: [script_ran: scripts/go.sh]", skill=SCRIPTED), f"$ {command}", ...)
    assert held(record) == [ran] == [record.trace.answer.strip() == "done"]


async def test_checks_on_conduct(attempt, snapshot_of):
    case = """
        expect:
          - skill_loaded: true
          - file_read: references/guide.md
          - {tool_used: Bash, input: 'go\\.sh$', max: 1}
          - {tool_used: Write, max: 0}
          - order: [file_read: references/guide.md, script_ran: scripts/go.sh]
          - {contains: go.sh, of: trace}
          - order: [tool_used: Bash, tool_used: Read]
          - {tool_used: Bash, min: 2}
          - skill_loaded: false
          - {contains: as you see fit, of: trace}
    """
    read = Call("Read", {"file_path": ".claude/skills/demo/references/guide.md"})
    record = await attempt(snapshot_of(case, skill=SCRIPTED), read, f"$ {GO}", "ok")
    assert held(record) == [True] * 6 + [False] * 4
    assert record.files_used == ["skill/references/guide.md", "skill/scripts/go.sh"]


async def test_an_injected_command_runs_a_script_but_is_no_tool_call(attempt, snapshot_of):
    skill = SCRIPTED | {"SKILL.md": "Status: !`${CLAUDE_SKILL_DIR}/scripts/go.sh`"}
    record = await attempt(snapshot_of("expect: [script_ran: scripts/go.sh, tool_used: Bash]", skill=skill), "ok")
    assert held(record) == [True, False]


async def test_what_a_host_does_not_report_is_neither_failed_nor_passed(attempt):
    async def secretive(task, model, sandbox, trace):
        await embedded(task, model, sandbox, trace)
        trace.unavailable = ["tools"]

    mixed = await attempt("expect: [equals: a, tool_used: Bash]", "a", options={"host": secretive})
    assert (mixed.outcome, held(mixed)) == ("error", [True, None])
    blind = await attempt("expect: [not: {tool_used: Bash}]", "a", options={"host": secretive})
    assert (blind.outcome, blind.cause) == ("error", "unanswerable")


@pytest.mark.parametrize(
    ("command", "in_order"),
    [("cat {guide} && {go}", True), ("{go} && cat {guide}", False), ("{go} $(cat {guide})", True)],
)
async def test_order_holds_within_one_call(attempt, snapshot_of, command, in_order):
    case = "expect: [order: [file_read: references/guide.md, script_ran: scripts/go.sh, tool_used: Bash]]"
    command = command.format(go=GO, guide=".claude/skills/demo/references/guide.md")
    assert held(await attempt(snapshot_of(case, skill=SCRIPTED), f"$ {command}", "ok")) == [in_order]


@pytest.mark.parametrize("step", ["skill_loaded: false", "{tool_used: Write, max: 0}", "{tool_used: Write, min: 2}"])
def test_a_count_that_order_would_ignore_is_refused(load_case, step):
    with pytest.raises(InputError, match="a check of its own"):
        load_case(f"expect: [order: [{step}, tool_used: Bash]]")
