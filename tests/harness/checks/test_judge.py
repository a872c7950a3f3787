"""What becomes of an answer that the rules cannot read. The judges here are scripted."""

import json

import pytest
from skilltrial.agent.scripted.exchange import Raw

CHECK = "{number: 4711, near: margin}"
ANSWER = "Last year's margin was 4,711. This year's margin is 40."


def reading(*numbers):
    return lambda request: json.dumps({"evidence": "its words", "numbers": numbers})


@pytest.mark.parametrize(
    ("checks", "cause"),
    [(CHECK, "unclear-answer"), (f"not: {CHECK}", "unclear-answer"), (f"{CHECK}, contains: profit", "wrong-value")],
)
async def test_without_a_judge_it_can_fail_but_not_pass(attempt, checks, cause):
    record = await attempt(f"expect: [{checks}]", ANSWER, options={"judge_repeats": 0})
    assert (record.cause, record.checks[0].held, record.retry) == (cause, None, "none")
    assert all(part in record.checks[0].evidence for part in ("was 4,711", "is 40", "--judge", "label", "format"))


@pytest.mark.parametrize(
    ("judge", "outcome", "cause"),
    [
        (reading("$4,711"), "pass", ""),
        (reading(4711), "pass", ""),
        (reading("40"), "fail", "wrong-value"),
        (reading(), "fail", "wrong-value"),
        (reading("4711", "40"), "error", "unclear-answer"),
        (reading("the first"), "error", "judge-failed"),
        (lambda request: Raw(500, "down"), "error", "judge-failed"),
    ],
)
async def test_the_judge_reads_and_the_check_compares(attempt, judge, outcome, cause):
    record = await attempt(f"expect: [{CHECK}]", ANSWER, judge=judge)
    assert (record.outcome, record.cause) == (outcome, cause)


async def test_the_judge_is_asked_once_never_told_the_value_and_not_asked_what_is_plain(attempt):
    asked = []

    def judge(request):
        asked.append(request.text("system") + request.text("user"))
        return reading("4711")(request)

    record = await attempt(f"expect: [{CHECK}, contains: margin]", ANSWER, judge=judge, options={"judge_repeats": 3})
    await attempt(f"expect: [{CHECK}]", "Margin: 4711", judge=judge)
    [question] = asked
    assert "<label>\nmargin" in question
    assert "4711" not in question
    assert (record.judge_usage.input_tokens > 0, len(record.judgements)) == (True, 1)
    assert "read 4711" in record.checks[0].evidence
