import asyncio
import hashlib
from dataclasses import replace

import pytest
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.fixtures.tree import File

CHECKSUM = ".claude/skills/apple/scripts/checksum.sh"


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


@pytest.mark.parametrize(("status", "retry"), [(503, "retry"), (401, "stop-model")])
async def test_a_provider_fault_is_an_error_that_keeps_the_trace(attempt, status, retry):
    record = await attempt("expect: [equals: x]", "$ echo hi", Raw(status, {"error": {"message": "no"}}))
    assert (record.outcome, record.retry, record.score) == ("error", retry, None)
    assert record.trace.tool_uses[0].output == "hi\n"


async def test_scripted_replies_let_a_skill_ask(attempt, server):
    moves = ("May I delete it?", "Deleted.")
    assert (await attempt("expect: [equals: Deleted.]", *moves)).cause == "asked-user"
    assert (await attempt("replies: [yes]\nexpect: [equals: Deleted.]", *moves)).outcome == "pass"
    assert server.requests[-1].turns[-1].text == "yes"


async def test_a_100_mb_fixture(attempt, example):
    checksum = example("checksum")
    suite = checksum.evals["trials.yaml"].content.replace(b"generate: text", b"generate: text, size: 100MB")
    large, small = await asyncio.gather(
        attempt(replace(checksum, evals={"trials.yaml": File(suite)})), attempt(checksum)
    )
    assert (large.outcome, small.outcome) == ("pass", "pass")
    assert large.trace.answer != small.trace.answer
