import json

import pytest
from skilltrial.errors import InputError
from skilltrial.harness.checks.json import JsonValue


def test_an_oracle_is_not_taken_for_plain_json():
    with pytest.raises(ValueError, match="under 'vars'"):
        JsonValue(json={"total": {"sum": "amount", "in": "sales.csv"}})


async def test_a_schema_fetches_nothing(attempt, server):
    record = await attempt(f"expect: [schema: {{$ref: '{server.url}/schema'}}]", "{}")
    assert (record.outcome, record.cause, len(server.requests)) == ("error", "check-failed", 1)


@pytest.mark.parametrize(
    ("check", "answer", "cause"),
    [
        ("json: {a: [1, x], b: true}", '{"b": true, "a": [1.0, "x"]}', ""),
        ("json: {b: 0.3}", '{"b": 0.30000000000000004}', ""),
        ("json: {b: 0.3}", '{"b": 0.3000001}', "wrong-value"),
        ("""json: '{"a": 1.5, "b": "x"}'""", '{"b": "x", "a": 1.50}', ""),
        ("""json: '{"a": 1.5}'""", '{"a": "1.5"}', "wrong-value"),
        ("""not: {json: '[1, 2]'}""", "[1,2]", "unwanted"),
        ("json: done", '"done"', ""),
        ("{json: '42', at: a}", '{"a": 42}', "wrong-value"),
        ("{json: '[1]', at: a}", '{"a": [1]}', ""),
        ("{json: '[1]', at: a}", '{"a": "[1]"}', ""),
        ("json: {b: true}", '{"b": 1}', "wrong-value"),
        ("json: {b: 1}", '{"b": "1"}', "wrong-value"),
        ("json: {b: 1}", '```json\n{"b": 1}\n```', "wrong-format"),
        ("{json: 2, at: a.1}", '{"a": [1, 2]}', ""),
        ("json: {b: 1}", '"\\ud800"', "wrong-value"),
        pytest.param("json: []", "[" * 50_000, "invalid-json", id="deep-json"),
        ("not: {json: {b: 1}}", "no JSON at all", "invalid-json"),
        ("schema: {required: [id], properties: {id: {pattern: '^x'}}}", '{"id": "x1"}', ""),
        ("schema: {required: [id], properties: {id: {pattern: '^x'}}}", '{"id": "y1"}', "wrong-value"),
    ],
)
async def test_checks_on_json(attempt, check, answer, cause):
    record = await attempt(f"expect:\n  - {check}", answer)
    assert (record.outcome, record.cause) == ("fail" if cause else "pass", cause)


async def test_quoted_text_that_is_not_json_is_a_mistake_in_the_suite(attempt):
    with pytest.raises(InputError, match="without the outer quotes"):
        await attempt("""expect: [not: {json: "{'a': 1}"}]""", '{"a": 1}')


@pytest.mark.parametrize(("number", "outcome"), [(1.5, "pass"), ("1.5", "fail")])
async def test_variables_in_quoted_json_keep_their_text_and_type(attempt, number, outcome):
    case = """vars: {p: 'a\\table "x"', n: 1.5}\nexpect: [json: '{"p": "in {{p}}", "n": {{n}}}']"""
    answer = json.dumps({"p": r'in a\table "x"', "n": number})
    assert (await attempt(case, answer)).outcome == outcome


@pytest.mark.parametrize(("value", "written", "outcome"), [("1", '"{{v}}"', "pass"), ("abc", "{{v}}", "error")])
async def test_the_quotes_around_a_variable_count(attempt, value, written, outcome):
    record = await attempt(f"vars: {{v: {value}}}\nexpect: [not: {{json: '[{written}]'}}]", "[1]")
    assert record.outcome == outcome


@pytest.mark.parametrize("value", ['{means: ["{{m}}"]}', """'{"means": [{{m}}]}'"""])
@pytest.mark.parametrize(("mean", "outcome"), [("1.33", "pass"), ("1.3", "fail"), ("1e999", "fail")])
async def test_a_mean_may_be_rounded(attempt, value, mean, outcome):
    case = 'vars: {m: {mean: n, in: a}}\nfiles: {a: "n\\n1\\n2\\n1\\n"}\nexpect:\n- json: ' + value
    assert (await attempt(case, f'{{"means": [{mean}]}}')).outcome == outcome
