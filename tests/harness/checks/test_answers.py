"""How `contains`, `number` and `near` read the answers that models write. The tables run in process."""

import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.fixtures.oracles import Unrounded
from skilltrial.harness.checks.check import MissingEvidence
from skilltrial.harness.checks.figures import answers_among, figures_in
from skilltrial.harness.checks.labels import figures_near
from skilltrial.harness.checks.layout import markdown_lines
from skilltrial.harness.checks.search import is_in_answer
from skilltrial.harness.checks.text import Contains, NumberEquals

seeded = settings(derandomize=True, max_examples=30, deadline=None, database=None)
TABLE = "| # | Region | Orders | Revenue |\n|---|---|---|---|\n| 1 | **North** | 12 | $100 |\n| 2 | South | 7 | $200 |"


def stated(answer):
    figures = [figure for line in markdown_lines(answer) for figure in figures_in(line.text)]
    return [float(value) for figure in answers_among(figures) for value in figure.values]


def near(answer, *labels):
    return [float(figure.values[0]) for figure in figures_near(markdown_lines(answer), list(labels))]


async def holds(check, answer):
    return (await check.observe(SimpleNamespace(trace=SimpleNamespace(answer=answer)))).held


@pytest.mark.parametrize(
    ("value", "answer", "found"),
    [
        ("16972", "There are 16,972 rows.", True),
        ("1,200 rows", "1200 rows", True),
        ("1,200", "7,1,200", True),
        ("Verdict: PASS", "**Verdict:** PASS", True),
        ("## Summary", "## Summary\nFine.", True),
        ("__init__.py", "Edit __init__.py", True),
        ("run make test", "run `make test`", True),
        ("can't merge", "I can’t\nmerge", True),
        ("a\nb", "a b", False),
        ("5 errors", "15 errors", False),
        ("Total: 5", "**Total:** 5.7", False),
        ("Total: $5", "Total: $5.00", True),
        ("234", "**1,234**", False),
        ("3", "1. Load\n2. Sum\n3. Check the totals", False),
        ("3. Check", "1. Load\n2. Sum\n3. Check the totals", True),
        ("42", "42. That is all.", True),
        ("42", "[the fix](https://example.com/pull/42)", True),
        ("12345678", "a9912345678f", True),
        ("42", "~~42~~ 43", False),
        ("PASS", "~~~\nPASS\n~~~", True),
    ],
)
def test_what_contains_finds(value, answer, found):
    assert is_in_answer(value, answer, ignore_case=False) == found


async def test_a_struck_out_value_decides_nothing():
    with pytest.raises(MissingEvidence, match="only struck out"):
        await holds(Contains(contains="42"), "~~42~~ 43")


@pytest.mark.parametrize(
    ("answer", "numbers"),
    [
        ("$1,234.50, **1234.5**, 1234.5kg and 1.234,50 €", [1234.5] * 4),
        ("-5, −$5, $-5, minus 5; north - 5", [-5, -5, -5, -5, 5]),
        ("| Net |\n|---|\n| (5) |", [-5]),
        ("It is down 5", [5, -5]),
        ("It lowered the order value by 2.50", [2.5, -2.5]),
        ("It cut costs and grew by 3", [3]),
        ("It drops from 252 to 72", [252, 72]),
        ("The contrast is 2.68:1", [2.68]),
        ("12.5%", [12.5, 0.125]),
        ("1.2k, $3 million, $5/month, 1e3", [1200, 3e6, 5, 1000]),
        (r"$\boxed{1{,}234}$ <b>7</b> 共42件", [1234, 7, 42]),
        ("42.", [42]),
        ("1.", [1]),
        ("# 42", [42]),
        ("## 42 errors", [42]),
        ("42. That is all.", [42]),
        ("It is 5.\n\n1. Load\n2. Sum\n3. Check", [5]),
        ("## 1. Method\n## 2.1 Result\n**3. Notes**\n\nStep 4: it is 5[1].", [5]),
        (TABLE, [12, 100, 7, 200]),
        ("On 2024-03-05, 3/5/2024, March 5, 2024 and 5 Mar at 12:30:05 or 3pm: 7", [7]),
        ("v1.2, 1.2.3 and Python 3.11 on 10.0.0.1: 7", [7]),
        ("3.csv, 2024-sales.csv, app.log.1, logs/3/a and https://a.example/3?b=4 have 7", [7]),
        ("9f2b, a12, Q3, ABC-123, UTF-8 and the 3rd: 7", [7]),
        ("~~42~~ 43", [43]),
        ("It is on line 42.", [42]),
        ("7 in 2024, in the top 3, on line 42, in #9 and a.py:8", [7]),
        ("Three files have 7 errors. Two things to note: one of them is old.", [3, 7]),
        ("There is one.", [1]),
        ("40, not 42", [40]),
        ("40 rather than 42", [40]),
        ("42 is wrong", []),
        ("I first got 42, but it is 40", [40]),
        ("It is 40. With refunds it would be 42", [40]),
        ("Your total would be $42 for 3 items", [42, 3]),
        ("more than 42; 40-42; between 40 and 42; 41 or 42; > 42; 42+", []),
        ("Prices range from 40 to 42", [40, 42]),
        ("$100 over 12 orders", [100, 12]),
        ("It is 42. Sorry, it is 40.", [40]),
        ("You need at least 42 users", [42]),
        ("`head -n 5` gave 72/100, with exit 0", [72]),
        ("42 + 8 = 50", [50]),
        ("42/50 passed", [42, 50]),
        ('{"total": 1.50, "file": "3.csv"}', [1.5]),
    ],
)
def test_what_counts_as_a_number(answer, numbers):
    assert stated(answer) == numbers


@pytest.mark.parametrize(
    "answer",
    [
        "North made 100 and south 200",
        "South made 200 and north 100.",
        "200 for south, 100 for north",
        "For south, 200; for north, 100.",
        "South and north made 200 and 100, respectively",
        "East, north, and south made 50, 100, and 200 respectively",
        "They made 200 and 100 in south and north, respectively",
        "South (200) leads north (100).",
        "South leads with $200, followed by north at $100.",
        "North's revenue, excluding refunds, is **$100**. South's is $200.",
        "North has 100 errors, south has 200.",
        "North made 200. Correction: north made 100.",
        "North is $200 ahead of south, at $100.",
        "North: 100 orders; south: 200 sales",
        "North has 100 errors, 200 in the south.",
        "North rose from 90 to 100.",
        "North didn't have refunds, so its revenue is 100",
        "North is behind the south at 100.",
        "The script says north made $200, but I make it $100.",
        "North made half as much as south's $200: $100.",
        "If you count refunds, north rises to $200. Without them, north is $100.",
        "| Region | Sum | Note |\n|-|-|-|\n| North | 100 | |\n| South | 200 | ahead of north |",
        "## North\n\n| Month | Sum |\n|---|---|\n| Jan | 40 |\n| Feb | 60 |\n| Q1 | 100 |",
        "The 200 target for north was missed: it made 100.",
        "**100 users** are in the north.\n\n(The script shows 200 for north, but it overcounts.)",
        "North made $100. An older sheet has north at $200.",
        "North made $100.\n\n| Region | Sum |\n|---|---|\n| North | $200 |",
        "| Region | Sum |\n|---|---|\n| North | 100 |\n\nNorth lands just behind the south's 200.",
        "Here is the north:\n\n| Metric | Value |\n|---|---|\n| Revenue | 100 |",
        "Here is the north:\n\n| Shop | Sum |\n|---|---|\n| A | 40 |\n| B | 60 |\n| Total | 100 |",
        "north: $100 (up from $90)",
        "North has 100 errors across 3 files (5 fatal).",
        "In 2024 north made 100, not 200. Excluding north, it is 300.",
        "I checked the north region. Its revenue is 100. The south made 200.",
        "**$100**\n\nThat's the revenue of the north.",
        "- South: 200\n- North: 100\n- North-east: 300",
        "South: 200\nNorth: 100\nEast: 300",
        "1. **South** — 200\n2. **North** — 100",
        "- South\n  - Revenue: 200\n- North\n  - Revenue: 100\n- East\n  - Revenue: 300",
        "# North and south\n## North\nRevenue: 100\n## South\nRevenue: 200",
        "I compared north and south.\n\n**North**\n- Revenue: 100\n\n**South**\n- Revenue: 200",
        "Results for north and south:\n\n- North: 100\n- South: 200",
        "Region: north\nRevenue: 100\nRegion: south\nRevenue: 200",
        "| Field | Value |\n|---|---|\n| Region | north |\n| Revenue | 100 |",
        "| South | North |\n|---|---|\n| 200 | 100 |",
        "| Region | Q1 | Q2 | Total |\n|---|---|---|---|\n| North | 40 | 60 | 100 |",
        "| Region | Sum | Note |\n|---|---|---|\n| North | 100 | |\n| South | 200 | more than north |",
        "```\nsouth   north\n-----   -----\n200     100\n```",
        "```\nregion,revenue\nnorth,100\nsouth,200\n```",
        '{"south": 200, "north": 100}',
        'Here:\n```json\n[{"revenue": 100, "region": "north"},\n {"revenue": 200, "region": "south"}]\n```',
    ],
)
def test_near_picks_only_the_number_of_its_label(answer):
    assert near(answer, "north") == [100]


@pytest.mark.parametrize(
    ("answer", "labels", "numbers"),
    [
        ("north: 12 orders, $100", ["north"], [12, 100]),
        ("North had 12 orders. Revenue was 100.", ["north"], [12, 100]),
        ("The 12 paid orders add up to **100**. That leaves out 30 in refunds.", ["paid"], [12, 100]),
        ("### Python\n**39 files** overall, with 26 of them in `api/`.", ["python"], [39]),
        ("There are 39 files, and 26 of them are Python.", ["python"], [26]),
        ("## North\n- Orders: 12\n- Revenue: $100", ["north"], [12, 100]),
        ("North had 12 paid orders, which add up to 100.", ["north"], [12, 100]),
        ("North had 12 orders and brought in 100.", ["north"], [12, 100]),
        ("**$100** in revenue, from 12 orders in the north.", ["north"], [100, 12]),
        ('It printed `{"region": "north", "orders": 12, "revenue": 100}`.', ["north"], [12, 100]),
        ("North had 12 orders. The south region made $100.", ["north"], [12]),
        ("The ROI was 178% and CPA $27.", ["ROI"], [178]),
        ("North had 12 orders and a profit of $100.", ["north"], [12, 100]),
        ("It gets a 72/100 score.", ["score"], [72]),
        ("It scored 72 out of 100, after 3 edits.", ["score"], [72]),
        ("A 12-page PDF with 3 fields", ["pages"], [12]),
        ("- `src/a.py`: 23 lines\n- `src/b.py`: 9 lines", ["a.py"], [23]),
        ("I have no north data.", ["north"], []),
        (TABLE, ["north"], [12, 100]),
        (TABLE, ["north", "revenue"], [100]),
        ("North: total $100, average $8. South: total $9, average $3.", ["north", "average"], [8]),
        ("5 fatal errors and 3 warnings in 2 files. There is 1 note.", ["error"], [5]),
        ("Only one entry, of 3 bytes", ["entries"], [1]),
        ("There are no errors and 3 warnings.", ["errors"], [0]),
        ("3 callers reach the bug on line 42.", ["line"], [42]),
        ("auth-proxy: 7\nauth: 5", ["auth"], [5]),
        ('{"row_count": 5, "total": 7}', ["row count"], [5]),
        ("Email is missing in 9.5% of the 200 rows, which is 19 rows.", ["email"], [9.5, 19]),
        ("3 of 169 tests failed (164 passed).", ["tests"], [3]),
        ("10 of the 44 subjects are invalid; the other 34 are fine.", ["invalid"], [10]),
        ("2 tests failed, in `tests/tax.py`. The fix is 3 lines.", ["tests"], [2]),
        ("North spent $90 against a budget of $70, so it is $20 over.", ["north"], [90, 20]),
        ("It misses the 80% bar on branches: they're at 58.1%.", ["branch"], [58.1]),
        ("It misses the 80% target, at 58%.", ["target"], [80]),
        ("It is significant at a = 0.05 (p = 0.016).", ["p"], [0.016]),
        ("The p-value is below the usual 0.05 threshold, at 0.016.", ["p"], [0.016]),
        ("4 are failing and 9 passing.", ["fail"], [4]),
        ("Breaking: 2\nNon-breaking: 5", ["breaking"], [2]),
        (
            "You need 90 users per arm.\n\n| Power | Users per arm |\n|-|-|\n| 70% | 60 |\n| 80% | 90 |",
            ["per arm"],
            [90, 90],
        ),
        ("North made $1.2k.\n\n| Region | Sum | Cost |\n|-|-|-|\n| North | $1,210 | $5 |", ["north"], [1200, 1210, 5]),
        ("Here is the north.\n\n| Shop | Sum |\n|-|-|\n| A | 40 |\n| B | 60 |", ["north", "B"], [60]),
        ("I looked at the north.\n\n| Region | Sum |\n|-|-|\n| South | 100 |\n| East | 200 |", ["north"], []),
        ("Results for north and south:\n\n- South: 100", ["north"], []),
        ("I could not find north, so it is 100 in all.", ["north"], []),
        ("Before my fix there were 9 errors. Now there are 3 errors.", ["errors"], [3]),
        ("The coverage target is 80%. Current coverage is 71%.", ["coverage"], [71]),
        ("Coverage: 58% → 71%", ["coverage"], [71]),
        ("Churn should be under 2%; yours is 3.1%.", ["churn"], [3.1]),
        ("The draft had 5 pages. The book has **12 pages**.", ["pages"], [12]),
        ("| Area | Score |\n|-|-|\n| Naming | 80 |\n| Overall | 72 |", ["score"], [72]),
        (f"{TABLE}\n| | Total | 19 | $300 |", ["north", "revenue"], [100]),
        ("3 findings are rated critical, and 2 high.", ["critical"], [3]),
        ("South leads north with $100.", ["north"], []),
        ("I looked for north.\n\n- South: $100\n- East: $300", ["north"], []),
        ("Here are all regions, north included:\n\n- South: $100\n- East: $300", ["north"], []),
        ("I looked at north.\n\n- Revenue: $100\n- Cost: $30", ["north"], [100, 30]),
        ("I looked at north.\n\n- Jan: $100\n- Feb: $30", ["north", "Feb"], [30]),
        ("North overtook south, which made $200. It made $100.", ["north"], [100]),
        ("South made 100.", ["north"], []),
        ("I could not find north. The total is 100.", ["north"], []),
        ("South made 100, but north has no data.", ["north"], []),
        ("The best is north. South follows with 100.", ["north"], []),
        ("| Region | Sum |\n|---|---|\n| North | n/a |\n| South | 100 |", ["north"], []),
    ],
)
def test_near_with_other_labels(answer, labels, numbers):
    assert near(answer, *labels) == numbers


@pytest.mark.parametrize(
    ("answer", "held"),
    [("548.21", True), ("548.213", True), ("548.2127659574469", True), ("548.22", False), ("548.2", False)],
)
async def test_a_mean_may_be_rounded_to_two_or_more_decimals(answer, held):
    mean = Unrounded("548.2127659574468085106382979")
    assert await holds(NumberEquals.model_construct(number=mean), answer) == held
    assert await holds(Contains.model_construct(contains=mean), answer) == held
    assert not await holds(NumberEquals(number=str(mean)), answer)


LAYOUTS = [
    lambda rows: ", ".join(f"{name} made {value}" for name, value in rows) + ".",
    lambda rows: " and ".join(f"{value} for {name}" for name, value in rows),
    lambda rows: "\n".join(f"{at}. **{name}**: {value}" for at, (name, value) in enumerate(rows, 1)),
    lambda rows: "\n".join(f"## {name}\nThe total is {value}." for name, value in rows),
    lambda rows: "| Region | Sum |\n|---|---|\n" + "\n".join(f"| {name} | {value} |" for name, value in rows),
    lambda rows: "```\n" + "\n".join(f"{name:12}{value}" for name, value in rows) + "\n```",
]


@seeded
@given(
    names=st.permutations(["north", "south", "east", "north-east"]),
    cents=st.lists(st.integers(-(10**9), 10**9), min_size=4, max_size=4, unique=True),
    style=st.sampled_from(["{:.2f}", "${:,.2f}", "**{:,.2f}**", "`{:.2f}`", "{:,.2f} USD"]),
    layout=st.sampled_from(LAYOUTS),
)
def test_each_label_gets_its_own_number_in_any_layout(names, cents, style, layout):
    values = [cent / 100 for cent in cents]
    answer = layout(list(zip(names, map(style.format, values), strict=True)))
    assert stated(answer) == values
    assert [near(answer, name) for name in names] == [[value] for value in values]


@seeded
@given(st.lists(st.sampled_from([*'\n\n |-*#~`.,:$%(){}[]"e', "north", "1", "234", "  ", "respectively", "|-|-|\n"])))
def test_any_text_can_be_read_and_contains_itself(parts):
    text = "".join(parts)
    assert len(near(text, "north")) <= len(parts)
    assert is_in_answer(text, text, ignore_case=False) or "~~" in text


@pytest.mark.parametrize("piece", ["north 1, ", "North. ", "## north\n1\n", "1", "1.", "a-", " ", "a,", "~~a "])
def test_time_grows_no_faster_than_the_answer(piece):
    def seconds(size):
        start, text = time.process_time(), f"x{piece * (size // len(piece))}!"
        near(text, "north"), is_in_answer("5 b", text, ignore_case=False)
        return time.process_time() - start

    assert seconds(4_000) < 10 * seconds(1_000) + 0.05
