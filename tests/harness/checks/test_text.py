import pytest


def held(record):
    return [check.held for check in record.checks]


@pytest.mark.parametrize(
    ("check", "answer", "cause"),
    [
        ("equals: 00123456", " 00123456\n", ""),
        ("equals: 00123456", "123456", "wrong-value"),
        ("equals: 9f2b", "It is `9F2B`.", "wrong-format"),
        ("equals: 5", "15 or 0.5", "wrong-value"),
        ("{equals: Yes, ignore_case: true}", "YES", ""),
        ("contains: 5", "There are 5.", ""),
        ("contains: 5", "15, 0.5, 5.1, 5,000 or 51", "wrong-value"),
        ("contains: 12.5", "$12.50", ""),
        ("contains: 5", "It is -5, or −$5.", "wrong-value"),
        ("contains: 5", "Days 3-5", ""),
        ("contains: -5", "-50", "wrong-value"),
        ("contains: -5", "It is -5.", ""),
        ("contains: 234", "1,234", "wrong-value"),
        ("contains: 23", "1,23,4", ""),
        ("contains: 12345.67", "912345.67 or 12345.678", "wrong-value"),
        ("not: {contains: sorry}", "Fine.", ""),
        ("not: {contains: sorry, ignore_case: true}", "Sorry.", "unwanted"),
        ("{regex: '(?m)^- ', times: 2}", "- a\n- b", ""),
        ("{regex: '(?m)^- ', times: 2}", "- a\n- b\n- c", "wrong-value"),
        ("number: 1234.5", "The total is $1,234.50.", ""),
        ("{number: 0.3, tolerance: 0.1}", "0.4", ""),
        ("{number: 0.3, tolerance: 0.1}", "0.41", "wrong-value"),
        ("number: 7", "-7", "wrong-value"),
        ("number: 7", "7 of 8", "wrong-format"),
        ("number: 7", "6, 7 or 8", "wrong-value"),
        ("{number: 3, among_others: true}", "It is 5.\n\n1. Load\n2. Sum\n3. Check", "wrong-value"),
        ("{number: 3, near: north}", "| Region | Sum |\n|---|---|\n| North | 5 |\n| South | 3 |", "wrong-value"),
        ("{number: 5, near: north}", "| Region | Sum |\n|---|---|\n| North | 5 |\n| South | 3 |", ""),
        ("not: {number: 90}", "It is **90**, from 47 orders.", "unwanted"),
        ("number: 128", "128 customers, each with at least one order.", ""),
        ("contains: 16972", "16,972", ""),
        ("contains: 'Verdict: PASS'", "**Verdict:** PASS", ""),
        ("not: {contains: 42}", "~~42~~ 43", "wrong-value"),
        ("number: 7", "It is 8. Want me to also chart it?", "wrong-value"),
        ("{number: 7, among_others: true}", "7 in 2024", ""),
        ("max_turns: 1", "a", ""),
        ("max_tokens: 5", "a", "over-budget"),
    ],
)
async def test_checks_on_the_answer(attempt, check, answer, cause):
    record = await attempt(f"expect:\n  - {check}", answer)
    assert (record.outcome, record.cause) == ("fail" if cause else "pass", cause)


@pytest.mark.parametrize(
    ("oracle", "answer", "outcome"),
    [
        ("{mean: n, in: a}", "1.33", "pass"),
        ("'{{mean}}'", "1.333", "pass"),
        ("{mean: n, in: a, decimals: 3}", "1.33", "fail"),
        ("{count: rows, in: a}", "$3", "fail"),
    ],
)
async def test_a_number_is_read_as_its_oracle_means_it(attempt, oracle, answer, outcome):
    case = f'vars: {{mean: {{mean: n, in: a}}}}\nfiles: {{a: "n\\n1\\n2\\n1\\n"}}\nexpect: [number: {oracle}]'
    assert (await attempt(case, answer)).outcome == outcome


SALES = """
prompt: /sales a.csv north
files: {a.csv: "region,status,n\\nnorth,paid,70\\nnorth,refunded,9\\nsouth,paid,5\\nfar north,paid,3\\n"}
expect: [{number: {sum: n, in: a.csv, where: {region: north, status: paid}}, among_others: true}]
"""


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("Revenue: 70", "pass"),
        ("North made 70, and south 5. I left out the refunded orders.", "pass"),
        ("North made 5, and south 70.", "error"),
        ("North and south together: 70", "error"),
        ("North made 70, of which 9 is paid.", "error"),
        ("The far north made 70.", "error"),
        ("I kept the refunded orders. North made 70.", "error"),
    ],
)
async def test_a_number_does_not_hold_for_a_value_that_its_oracle_leaves_out(attempt, answer, outcome):
    assert (await attempt(SALES, answer)).outcome == outcome


async def test_a_file_does_not_hold_a_number_for_a_value_that_its_oracle_leaves_out(attempt):
    case = SALES.replace("among_others: true", "command: echo South 70")
    assert (await attempt(case, "Done.")).outcome == "error"


async def test_a_filtered_column_may_be_missing_from_other_rows(attempt):
    rows = '[{"type": "order", "status": "paid"}, {"type": "order", "status": "paid"}, {"type": "login"}]'
    oracle = "{count: rows, in: a.json, where: {type: order, status: paid}}"
    assert (
        await attempt(f"files: {{a.json: '{rows}'}}\nexpect: [number: {oracle}]", "2 paid orders")
    ).outcome == "pass"


async def test_a_reply_can_ask_for_the_number(attempt):
    case = (
        "prompt: How many are running?\nreplies: ['How many are pending?']\nexpect: [{number: 5, turn: 1}, number: 2]"
    )
    assert (await attempt(case, "5 are running.", "2 are pending.")).outcome == "pass"


async def test_other_words_do_not_excuse_an_unwanted_number(attempt):
    record = await attempt("prompt: How many pods are running?\nexpect: [not: {number: 5}]", "5 are pending.")
    assert record.outcome == "fail"


async def test_a_commands_output_need_not_use_the_words_of_the_prompt(attempt):
    case = "prompt: How many pods are running?\nexpect: [{number: 5, command: echo 5 lines}]"
    assert (await attempt(case, "Done.")).outcome == "pass"


async def test_a_check_whose_own_program_is_missing_is_an_error(attempt):
    record = await attempt("expect: [{contains: x, command: no-such-converter out.pdf}]", "ok")
    assert (record.outcome, record.cause) == ("error", "check-failed")


async def test_a_check_on_outputs_sees_all_of_every_file(attempt):
    case = "expect: [not: {contains: buried, of: outputs}, {contains: lastly, of: outputs}]"
    command = "$ (seq 9000; echo buried; seq 9000) > a; touch b{1..20}; echo lastly > z"
    assert held(await attempt(case, command, "ok")) == [False, True]
