import json

import pytest


async def test_a_variable_in_a_pattern_matches_only_itself(attempt):
    case = "vars: {v: a.c}\nexpect: [regex: '^{{v}}$']"
    assert [(await attempt(case, answer)).outcome for answer in ("a.c", "abc")] == ["pass", "fail"]


@pytest.mark.parametrize("check", ["regex: '^(a|a)+$'", "schema: {pattern: '^(a|a)+$'}"])
async def test_a_catastrophic_pattern_is_an_error_and_no_hang(attempt, monkeypatch, check):
    monkeypatch.setattr("skilltrial.harness.checks.patterns.SECONDS", 0.1)
    answer = "a" * 60 + "!"
    record = await attempt(f"expect:\n  - {check}", answer if "regex" in check else json.dumps(answer))
    assert (record.outcome, record.cause) == ("error", "check-failed")
