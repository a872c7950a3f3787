"""How `contains`, `number` and `near` read the answers that models write. The tables run in process."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.trace import Trace
from skilltrial.fixtures.oracles import Unrounded
from skilltrial.harness.checks.check import MissingEvidence
from skilltrial.harness.checks.figures import Role, figures_in
from skilltrial.harness.checks.layout import markdown_lines
from skilltrial.harness.checks.search import is_in_answer
from skilltrial.harness.checks.text import Contains, NumberEquals

seeded = settings(derandomize=True, max_examples=30, deadline=None, database=None)
TABLE = "| # | Region | Orders | Revenue |\n|---|---|---|---|\n| 1 | **North** | 12 | $100 |\n| 2 | South | 7 | $200 |"


def stated(answer):
    figures = [figure for line in markdown_lines(answer) for figure in figures_in(line.text)]
    plain = [figure for figure in figures if figure.role in (Role.STATED, Role.SPELT)]
    return [float(value) for figure in plain for value in figure.values]


def read(answer, number, prompt="", **options):
    """True, False, or None where the rules cannot tell."""
    return NumberEquals(number=str(number), **options)._read(answer, prompt).held


async def holds(check, answer):
    return (await check.observe(SimpleNamespace(prompt="", trace=Trace(answer=answer)))).held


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
        ("INV-104", "See INV-1042.", False),
        ("INV-104", "See INV-104.", True),
        ("Gate: FAIL", "**Gate:** ❌ FAIL", True),
        ("v2.1", "It is v2.14", False),
        ("10.0.0.1", "10.0.0.17 and 110.0.0.1", False),
        ("12345678", "912345678 and 123456789", False),
        ("12345678", "123456789abc", True),
        ("81c1b4d3", "81c1b4d377aa", True),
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
        ("750ml, 2.4GHz, 9kWh, 5cc, 12m2, 120km/h and 5mg/kg/day", [750, 2.4, 9, 5, 12, 120, 5]),
        ("$1.2B, $5m, $5k/month, £3mn, CHF500 and 5m", [1.2e9, 5e6, 5000, 3e6, 500, 5]),
        ("$5Bn, $5T, €5 Mio, ₹5Cr, 5million and 5mn USD", [5e9, 5e12, 5e6, 5e7, 5e6, 5e6]),
        ("1920x1080, 0x10, 1Password, 7zip, 01raw/data, 03/raw/a, 15Jan and room 12C: 7", [7]),
        ("₹11,17,150 and 1.71 × 10<sup>-2</sup>", [1117150, 0.0171]),
        ("a 0.5 mg/L drop, 250 ms earlier", [0.5, -0.5, 250, -250]),
        ("2FA, 3D, 1080p, 5xx and 12ab: 7", [7]),
        ("197:00 hours, 97:00, 210h00m and Qty.9087", [197, 97, 210, 9087]),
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
        ("7 in 2024, in the top 3, on line 42, in #9 and a.py:8", [7]),
        ("Three files have 7 errors. Two things to note: one of them is old.", [3, 7]),
        ("40, not 42", [40]),
        ("40 rather than 42", [40]),
        ("42 is wrong", []),
        ("Your total would be $42 for 3 items", [42, 3]),
        ("more than 42; 40-42; between 40 and 42; 41 or 42; > 42; 42+", []),
        ("Prices range from 40 to 42", [40, 42]),
        ("$100 over 12 orders", [100, 12]),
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
        "South (200) leads north (100).",
        "South leads with $200, followed by north at $100.",
        "North's revenue, excluding refunds, is **$100**. South's is $200.",
        "North has 100 errors, south has 200.",
        "North: 100 orders; south: 200 sales",
        "North rose from 90 to 100.",
        "The 200 target for north was missed: it made 100.",
        "Here is the north:\n\n| Metric | Value |\n|---|---|\n| Revenue | 100 |",
        "Here is the north:\n\n| Shop | Sum |\n|---|---|\n| A | 40 |\n| B | 60 |\n| Total | 100 |",
        "north: $100 (up from $90)",
        "I checked the north region. Its revenue is 100. The south made 200.",
        "- South: 200\n- North: 100\n- North-east: 300",
        "South: 200\nNorth: 100\nEast: 300",
        "1. **South** — 200\n2. **North** — 100",
        "- South\n  - Revenue: 200\n- North\n  - Revenue: 100\n- East\n  - Revenue: 300",
        "# North and south\n## North\nRevenue: 100\n## South\nRevenue: 200",
        "I compared north and south.\n\n**North**\n- Revenue: 100\n\n**South**\n- Revenue: 200",
        "Results for north and south:\n\n- North: 100\n- South: 200",
        "| South | North |\n|---|---|\n| 200 | 100 |",
        "| Region | Q1 | Q2 | Total |\n|---|---|---|---|\n| North | 40 | 60 | 100 |",
        "```\nsouth   north\n-----   -----\n200     100\n```",
        "```\nregion,revenue\nnorth,100\nsouth,200\n```",
        '{"south": 200, "north": 100}',
        'Here:\n```json\n[{"revenue": 100, "region": "north"},\n {"revenue": 200, "region": "south"}]\n```',
    ],
)
def test_near_holds_for_the_number_of_its_label_and_no_other(answer):
    assert read(answer, 100, near="north")
    assert not any(read(answer, other, near="north") for other in (200, 300, 90, 60))
    assert read(answer, 101, near="north") is False


@pytest.mark.parametrize(
    "answer",
    [
        "For south, 200; for north, 100.",
        "South and north made 200 and 100, respectively",
        "East, north, and south made 50, 100, and 200 respectively",
        "They made 200 and 100 in south and north, respectively",
        "North made 200. Correction: north made 100.",
        "North is $200 ahead of south, at $100.",
        "North has 100 errors, 200 in the south.",
        "North didn't have refunds, so its revenue is 100",
        "North is behind the south at 100.",
        "The script says north made $200, but I make it $100.",
        "North made half as much as south's $200: $100.",
        "If you count refunds, north rises to $200. Without them, north is $100.",
        "| Region | Sum | Note |\n|-|-|-|\n| North | 100 | |\n| South | 200 | ahead of north |",
        "## North\n\n| Month | Sum |\n|---|---|\n| Jan | 40 |\n| Feb | 60 |\n| Q1 | 100 |",
        "**100 users** are in the north.\n\n(The script shows 200 for north, but it overcounts.)",
        "North made $100. An older sheet has north at $200.",
        "North made $100.\n\n| Region | Sum |\n|---|---|\n| North | $200 |",
        "| Region | Sum |\n|---|---|\n| North | 100 |\n\nNorth lands just behind the south's 200.",
        "North has 100 errors across 3 files (5 fatal).",
        "In 2024 north made 100, not 200. Excluding north, it is 300.",
        "**$100**\n\nThat's the revenue of the north.",
        "Region: north\nRevenue: 100\nRegion: south\nRevenue: 200",
        "| Field | Value |\n|---|---|\n| Region | north |\n| Revenue | 100 |",
        "| Region | Sum | Note |\n|---|---|---|\n| North | 100 | |\n| South | 200 | more than north |",
    ],
)
def test_near_neither_fails_nor_misreads_what_is_not_plain(answer):
    assert read(answer, 100, near="north") is not False
    assert not read(answer, 200, near="north")


@pytest.mark.parametrize(
    ("answer", "options", "held"),
    [
        (TABLE, {"near": ["north", "revenue"]}, True),
        ("## North\n- CPA: $100\n- Spend: $8\n## South\n- CPA: $9", {"near": ["north", "CPA"]}, True),
        ("## North\n- Orders: 12\n- Revenue: $100", {"near": "north"}, True),
        ("auth-proxy: 7\nauth: 100", {"near": "auth"}, True),
        ("Breaking: 100\nNon-breaking: 5", {"near": "breaking"}, True),
        ('{"row_count": 100, "total": 7}', {"near": "row count"}, True),
        ("Only 100 entries, of 3 bytes", {"near": "entry"}, True),
        ("3 callers reach the bug on line 100.", {"near": "line"}, True),
        ("| Region | Cost | Profit |\n|-|-|-|\n| North | $5 | **$100** |", {"near": "north"}, None),
        ("| Region | Cost | Profit |\n|-|-|-|\n| North | $5 | $100 |", {"near": "north"}, None),
        ("| Region | Cost | Profit |\n|-|-|-|\n| North | $5 | $100 |", {"near": ["north", "profit"]}, True),
        ("Revenue is **$90**.\n\n- North, paid orders: $100\n- Refunds: $10", {"near": "north"}, None),
        ("Revenue is **$300**.\n\n- North: $100\n- South: $200", {"near": "north"}, True),
        ("**$100**\n\nThat is the sum of 7 orders in the north.", {"near": "north"}, True),
        ("**$100**\n\nThat is the sum without the north.", {"near": "north"}, None),
        ("Sales dipped 100%.", {"near": "sales"}, None),
        ("45 passed, 2 failed, 100 skipped.", {"near": "fail"}, False),
        ("South made $100 and north $200.", {"near": "north"}, False),
        ("100 for south, 200 for north", {"near": "north"}, False),
        ("## North\nRevenue: 200\n## South\nRevenue: 100", {"near": "north"}, False),
        ('{"north": 200, "south": 100}', {"near": "north"}, False),
        ("2 tests failed, and the fix is 100 lines.", {"near": "tests"}, False),
        ("North made 40, not 100.", {"near": "north"}, False),
        ("South made 100.", {"near": "north"}, None),
        ("FCF was $100.", {"near": "free cash flow"}, None),
        ("The northern region made 100.", {"near": "north"}, None),
        ("North sold 90. South sold 100.", {"near": "north"}, False),
        ("## North\n\n- Orders: 12\n- Revenue: $100\n- Average order: $8.33", {"near": "north"}, True),
        ("North totals $100, after excluding 3 refunded orders worth $20.", {"near": "north"}, True),
        ("| | north | south |\n|-|-|-|\n|Revenue|100|90|\n|Orders|12|8|", {"near": "north"}, True),
        ("You need 100 g of flour.", {"near": "flour"}, True),
        ("Flour: 40 g → 100 g", {"near": "flour"}, True),
        ("Flour: 100 g → 40 g", {"near": "flour"}, None),
        ("Use 625g flour, 100g sugar, 750ml milk and 5 eggs.", {"near": "sugar"}, True),
        ("Use 100g flour, 150g sugar, 750ml milk and 5 eggs.", {"near": "sugar"}, None),
        ("There are 110 findings: 100 critical, 6 high and 4 low.", {"near": "critical"}, True),
        ("| Item | Original | Scaled |\n|-|-|-|\n| Flour | 40 | 100 |", {"near": "flour"}, None),
        ("100 errors, 60 now.", {"near": "errors"}, None),
        ("It is $100Q.", {}, None),
        ("It is the 100th cue.", {}, None),
        ("It restarted (x100).", {}, None),
        ("Interest saved: -$100", {"near": "save"}, None),
        ("Refunded: -$100", {"near": "refunded"}, None),
        ("Profit: -$100", {"near": "profit"}, False),
        ("Use 750ml (100 spoons).", {}, False),
        ("It draws 100A.", {}, None),
        ("It is on line 100.", {}, True),
        ("The three files have 100 errors.", {}, True),
        ("It is more than 100.", {}, False),
        ("Your total would be $100 for 3 items", {"among_others": True}, True),
        ("I first got 100, but it is 40", {"among_others": True}, None),
        ("It is 100. Sorry, it is 40.", {"among_others": True}, None),
        ("100 + 8 = 108", {"among_others": True}, None),
    ],
)
def test_the_three_answers(answer, options, held):
    assert read(answer, 100, **options) is held


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ("the south east made $100", "south east"),
        ("The south east region made $100.", "south east"),
        ("$100 for the south east", "south east"),
        ("The east coast made $100.", "east coast"),
        ("the east of england made $100", "east of england"),
        ("the bank of east made $100", "bank of east"),
        ("the unified east made $100", "unified east"),
        ("east limited made $100", "east limited"),
        ("East Limited: $100", "East Limited"),
        ("east 2 made $100", "east 2"),
        ("East A: $100", "East A"),
        ("south & east made $100", "south & east"),
        ("south‑east made $100", "south‑east"),
        ("south\u00a0east made $100", "south\u00a0east"),
        ("South East: $100\nWest: $5", "South East"),
        ('{"south_east": 100}', "south_east"),
        ("## East Anglia\nRevenue: $100", "East Anglia"),
        ("## East and south east\n- south east: $100", "south east"),
        ("| Region | Sum |\n|-|-|\n| far south east | $100 |\n| south | $60 |", "south east"),
        ("I checked the east coast. Its revenue is 100.", "east coast"),
        ("I went through the file line by line and added up the rows. The south\neast made $100.", "south east"),
    ],
)
def test_a_label_inside_a_longer_name_decides_nothing(answer, name):
    reading = NumberEquals(number="100", near="east")._read(answer, "What did the east make?")
    assert reading.held is None
    assert f"whether “{name}” means east" in reading.why


@pytest.mark.parametrize(
    ("answer", "near", "prompt", "held"),
    [
        ("South East: $100", "south east", "", True),
        ("south‑east: $100", "south-east", "", True),
        ("St John’s: $100", "St John's", "", True),
        ("South East: $100", ["south", "east"], "", True),
        ("The East made $100.", "east", "", True),
        ("East Total: $100", "east", "", True),
        ("The east region earned $100.", "east", "", True),
        ("East grew to $100", "east", "", True),
        ('{"east_total": 100}', "east", "", True),
        ("100 users reached checkout", "checkout", "", True),
        ("100 tests failed", "fail", "", True),
        ("src/parser.py has 100 lines", "parser.py", "", True),
        ("**$100**\n\nThat is the sum of 7 orders in the south east.", "east", "", None),
        ("Monthly churn is 100", "churn", "What is our monthly churn?", True),
        ("Monthly churn is 100", "churn", "What is our yearly churn?", None),
        ("the south east made $100", "east", "What did the east make? Leave out the south east.", None),
        ("the south east made $100", "east", "Compare the south and the east.", None),
    ],
)
def test_which_words_may_stand_beside_a_label(answer, near, prompt, held):
    assert read(answer, 100, prompt, near=near) is held


WEST, ERRORS, CLOSED = "What was Q3 revenue in the West?", "How many errors did auth have?", "How many did Kim close?"
PASSED, LEVEL = "How many placebo samples passed at week 12?", "What is the mean glucose for placebo?"
IN_PROD = "How many 5xx errors did auth have in prod?"


@pytest.mark.parametrize(
    ("prompt", "answer", "options", "held"),
    [
        (WEST, "Q3 revenue was **$130** (West $100 + Midwest $30).", {"near": "West"}, None),
        (WEST, "$130\n\n- West: $100\n- Midwest: $30", {"near": "West"}, None),
        (WEST, "All regions made $130.\n\n- West: **$100**\n- Midwest: $30", {"near": "West"}, True),
        ("Give the total and the West.", "**$130**\n\n- West: $100\n- Midwest: $30", {"near": "West"}, True),
        (WEST, "The West made $100 in Q2.", {"near": "West"}, None),
        (WEST, "It made $100 in Q2.", {}, None),
        (WEST, "West Q3 revenue was $100.", {"near": "West"}, True),
        (WEST, "- West: $100\n- North West: $30", {"near": "West"}, True),
        (WEST, "- West: $30\n- North West: $100", {"near": "West"}, None),
        (WEST, "The Pacific side made $130 (West $100 + Midwest $30).", {"near": "West"}, None),
        (WEST, "The East made $30 and the West made $100.", {"near": "West"}, True),
        (WEST, '{"West": 100, "West 2b": 30}', {"near": "West"}, True),
        (WEST, '{"West": 30, "West 2b": 100}', {"near": "West"}, None),
        (WEST, '{"West 2b": 100}', {"near": "West"}, None),
        ("What is the budget?", "It spent $100 of its $130 budget.", {"near": "budget"}, None),
        ("What is the limit?", "It uses 100 of its 130 seat limit.", {"near": "limit"}, None),
        ("How many tests failed?", "100 of the 130 tests failed.", {"near": "fail"}, True),
        ("Give me March sales and costs.", "The February figures:\n\n- West: $100", {"near": "West"}, None),
        ("What did the West spend?", "The West's budget was $100.", {"near": "West"}, None),
        ("How many days does Kim have left?", "Kim has used 100 days.", {"near": "Kim"}, None),
        ("How many days does Kim have left?", "Kim has 100 days left.", {"near": "Kim"}, True),
        ("How many open ones has Kim?", "Kim has 100, of which 58 are done, leaving 42 open.", {"near": "Kim"}, None),
        ("How many are in Sales?", "There are **141 people** in Sales:\n\n- Sales: 100", {"near": "Sales"}, None),
        ("How many mugs are in Leeds?", "There are 100 mugs in Reading. Leeds has 74.", {"near": "mugs"}, None),
        ("", "It made $100 in north and south combined.", {"near": "north"}, None),
        (ERRORS, "auth had 100 warnings across 19 errors.", {"near": "auth"}, None),
        (
            WEST,
            "- West: $100\n- West Annex: $30\n\nThey look like one, so the total is **$130**.",
            {"near": "West"},
            None,
        ),
        (WEST, "- West: $100\n- West Annex: $30\n\nTotal for Q3: $130.", {"near": "West"}, None),
        (ERRORS, "auth logged 100 warnings and 19 errors.", {"near": "auth"}, None),
        (ERRORS, "auth logged 100 errors and 19 warnings.", {"near": "auth"}, True),
        (ERRORS, "There were **90 errors**, down from 100 yesterday.", {"among_others": True}, None),
        (ERRORS, "auth had **90 errors**. For comparison, billing had 100.", {"among_others": True}, None),
        (ERRORS, "I read 90 files. auth had 100 errors.", {"among_others": True}, True),
        (CLOSED, "Kim was assigned 100 and closed 62.", {"near": "Kim"}, None),
        (CLOSED, "| Name | Closed | Assigned |\n|-|-|-|\n| Kim | 100 | 62 |", {"near": "Kim"}, True),
        (CLOSED, "| Name | Closed | Assigned |\n|-|-|-|\n| Kim | 62 | 100 |", {"near": "Kim"}, None),
        (
            PASSED,
            "| Arm | Passed | Failed | Total |\n|-|-|-|-|\n| Placebo | 100 | 2 | 102 |",
            {"near": "placebo"},
            True,
        ),
        *(
            (PASSED, answer, {"near": "placebo"}, None)
            for answer in (
                "| Arm | Passed | Failed | Total |\n|-|-|-|-|\n| Placebo | 98 | 2 | 100 |",
                "| Arm | OK | Bad | Total |\n|-|-|-|-|\n| Placebo | 98 | 2 | 100 |",
                "| QC | Placebo |\n|-|-|\n| Passed | 98 |\n| Failed | 2 |\n| Total | 100 |",
                "Placebo has **100** samples.\n\n98 passed.",
                "At week 12 there were 100 placebo samples, and all but two passed.",
            )
        ),
        (PASSED, "100 passed at week 12.", {}, True),
        (PASSED, "100 passed at week 12, and 2 failed.", {}, False),
        ("How many orders are over $50?", "100 orders are over $50.", {}, True),
        ("How many failed in all?", "100 failed in the north, and 2 in the south, so 102.", {"near": "fail"}, None),
        (IN_PROD, "auth had **100** 5xx errors in prod.", {"near": "auth"}, True),
        (IN_PROD, "auth had **100** 5xx errors in staging.", {"near": "auth"}, None),
        (IN_PROD, "auth had **100** 4xx errors in prod and no 5xx errors.", {"near": "auth"}, None),
        (LEVEL, "Mean glucose for placebo is 100.", {"near": "placebo"}, True),
        (LEVEL, "Mean glucose for placebo dropped by 100.", {"near": "placebo"}, None),
        (LEVEL, "Mean glucose for placebo is 100 units lower.", {"near": "placebo"}, None),
        (LEVEL, "The median is **100**.", {}, None),
        (WEST, "West Q3 revenue averaged $100 per order.", {"near": "West"}, None),
        ("How much space do the logs use?", "The logs take up 100 MB.", {}, True),
        ("How many files import it?", "It is imported by 100 files.", {}, True),
        ("What is the AOV?", "The average order value is $100.", {"near": "order value"}, True),
        ("What is the revenue?", "Revenue is up $100.", {}, None),
        (CLOSED, "Kim closed 100 in the dataset.", {"near": "Kim"}, True),
        ("Which sold more, store 12 or store 100?", "Store 12 beat store 100.", {}, None),
        ("It sets timeout 30. What is the timeout?", "It is timeout 30, as the 100 is a comment.", {}, None),
        ("How many 750ml bottles do I need?", "You need 100 750ml bottles.", {}, True),
        ("What is it, in millions?", "It is $100m.", {}, True),
        ("What is it?", "It is $100m.", {}, False),
        ("What is the revenue?", "Revenue jumped by $100.", {}, None),
        ("How much did it rise?", "It went down 100 mg.", {}, None),
        ("How much did it go down?", "It went down 100 mg.", {}, True),
        ("What is the level, in mg/L?", "It is 100 µg/L.", {}, None),
        ("What is the level, in mg/L?", "The level is 100mg/l.", {}, True),
        ("What is the lowest pH?", "The highest pH is 100.", {}, None),
        ("How many active users are there?", "There are 100 inactive users.", {}, None),
        ("How many hours did Kim work?", "Kim worked 100 days.", {"near": "Kim"}, None),
        ("How much protein is in the soup?", "The soup has 100 calories.", {"near": "soup"}, None),
        (ERRORS, "auth had 100 errors in the datacenter.", {"near": "auth"}, None),
        ("How many grams of flour?", "100 g", {"near": "flour"}, True),
        ("How many grams of flour?", "100 oz", {"near": "flour"}, None),
        ("How many grams of flour?", "**100 oz**\n\nThat is the flour.", {"near": "flour"}, None),
        ("What is the median price in the north?", "The average is $100.", {"near": "north"}, None),
        ("How many rows? Use no thousands separators.", "100k", {}, False),
        ("How many grams do I need?", "You need 100 g.", {}, True),
        ("How many grams do I need?", "You need 100 oz.", {}, None),
        ("What is the area in square metres?", "It is 100 square feet.", {}, None),
        ("How many missed it?", "100% missed it.", {}, None),
        ("What tax do I owe?", "Your tax is **$100**. You paid $60, so you send $40.", {"near": "tax"}, None),
        ("What is the refund?", "They requested a **$100** refund. I issued $60.", {"near": "refund"}, None),
        ("How long is the route?", "**100 km** saved! It is just 610 km.", {"among_others": True}, None),
        ("How many days has May?", "**100 days** — sorry, that is spring.", {}, None),
        ("How much did the West improve?", "The West improved by $100.", {"near": "West"}, True),
    ],
)
def test_the_question_tells_an_answer_from_a_detail(prompt, answer, options, held):
    assert read(answer, 100, prompt, **options) is held


PODS, UNPAID = "/pods How many pods in pods.json are Running?", "Total the unpaid invoices in a.csv, in euros."
BILLABLE = "How many billable hours has Kim? End with the line `ANSWER: <number>`."
NODES = "Staging is fine. How many nodes does production have?"


@pytest.mark.parametrize(
    ("prompt", "right", "wrong"),
    [
        (PODS, "**100 pods** are in the `Running` state.", "100 pods are Pending."),
        (PODS, "I ran the script. There are 100. Want a chart?", "I filtered on Pending. There are 100."),
        (PODS, "## Result\n\n100", "## Pending pods\n\n100"),
        (PODS, "100. These are the running pods.", "100. These are the pending pods."),
        (PODS, "As of March 5, v1.2 lists 100 running pods.", "100 running pods have restarted."),
        (PODS, "pods.json has 100 running pods.", "old.json has 100 running pods."),
        (PODS, "100 are running, so the answer is 100.", "100 are pending, so the answer is 100."),
        (PODS, '{"running": 100}', '{"pending": 100}'),
        (f"{PODS} Reply as `up: N`.", "up: 100", "down: 100"),
        (UNPAID, "The unpaid invoices add up to **€100**.", "The unpaid invoices add up to **$100**."),
        (NODES, "Production has 100 nodes.", "Staging has 100 nodes."),
        ("Read a.xlsx and tell me how many people are in Sales.", "Sales has 100 employees.", "Legal has 100 people."),
        ("How many rows are there?", "The file contains 100 records.", "100 rows are duplicates."),
        ("How many warnings are there?", "The log has 100 warnings.", "There are warnings in 100 files."),
        ("What is the income tax?", "The file shows $100 of income tax.", "The state income tax is $100."),
        ("How long is the layover?", "100 minutes", "The flight is 100 minutes."),
        ("What is the monthly payment?", "The payment is $100 a month.", "It is $100 a week."),
        ("How many slides have notes?", "100 slides have notes.", "100 slides are without notes."),
        ("How many slides have no notes?", "There are 100 slides with no notes.", "100 slides have notes."),
        ("How many slides have notes?", "Slides with notes: 100", "Slide 100 has notes."),
        ("How much does Alex owe Sam?", "Alex owes Sam $100.", "Sam owes Alex $100."),
        ("How many invoices are paid?", "There are 100 invoices.", "There are 100 invoices in total."),
        ("How many invoices are paid?", "I found 100.", "I checked 100 invoices. I found 12."),
        ("How many files have errors?", "100 files have errors.", "I found 100 errors in the files."),
        ("How many customers are in the UK?", "100 customers are in the UK.", "100 customers are in the US."),
        ("How many users opted out?", "100 users opted out.", "100 users opted in."),
        ("How many orders came on 2024-03-05?", "100 came on 2024-03-05.", "100 came on 2024-03-06."),
        ("How many plans are there?", "There are 100 plans.", "There are 100 planes."),
        ("Count the failed tests.", "100 tests failed.", "100% of tests failed."),
        ("Get the average age.", "The mean age is 100.", "The average height is 100."),
        ("What is the tax on the subtotal?", "The tax on the subtotal is $100.", "The subtotal is $100."),
        ("What is the revenue excluding tax?", "Revenue excluding tax is $100.", "Revenue with tax is $100."),
        ("How many tests failed? Don't count skipped ones.", "100 tests failed.", "100 tests were skipped."),
        (PODS, "count.py says that 100 pods are running.", "In staging, 100 pods are running."),
        (PODS, "100 pods. Shall I list the pending ones?", "100 pods. All of them are pending."),
        ("How long is the layover?", "The layover is 100 minutes.", "The layover is 100 km."),
        ("What is the mean price?", "The mean is 100.", "The price is 100."),
        ("How many cats were adopted?", "100 cats were adopted.", "We took in 100 cats."),
        ("How many requests returned a 404?", "100 requests returned a 404.", "100 requests returned a 500."),
        ("How many tasks are open?", "Done. 100 tasks are open.", "100 tasks are done."),
        ("How many servers are down?", "100 servers are down.", "100 servers are up."),
        ("How many flights are from Lisbon?", "There are 100 flights from Lisbon.", "There are 100 flights to Lisbon."),
    ],
)
def test_a_number_holds_only_in_the_words_of_the_question(prompt, right, wrong):
    assert read(right, 100, prompt, among_others=True)
    assert read(wrong, 100, prompt, among_others=True) is None


@pytest.mark.parametrize("prompt", ["/pods pods.json", "Run the skill.", "What is the total?"])
def test_any_words_will_do_if_the_prompt_names_nothing(prompt):
    assert read("The cluster has 100 healthy pods.", 100, prompt)


@pytest.mark.parametrize(
    "prompt", ["Count how many tests failed.", "How many tests failed? Give just the number.", "Failed tests, please."]
)
def test_a_label_does_not_excuse_other_words(prompt):
    assert [read(f"100 tests {verb}.", 100, prompt, near="tests") for verb in ("failed", "passed")] == [True, None]


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        ("North leads by $100.", 100),
        ("North: 100 non-billable hours.", 100),
        ("Revenue with north filtered out: $100.", 100),
        ("North has 100 errors per minute.", 100),
        ("North: $100\n\nAll figures are in thousands.", 100),
        ("North: $100. That figure is unreliable.", 100),
        ("Once it is fixed, the output will look like this:\n\n```\nnorth: $100\n```", 100),
        ("North: 560 entries\nErrors: 100", 100),
        ("North,100,286\nSouth,119,180", 100),
        ("North came up 100 units short.", -100),
        ("| Region | Fatal |\n|-|-|\n| North | – |", 0),
    ],
)
def test_a_label_decides_nothing_where_the_words_may_change_its_number(answer, number):
    assert read(answer, number, "/report a.csv north", near="north") is None


@pytest.mark.parametrize(
    ("prompt", "answer", "options", "held"),
    [
        ("/report a.csv", "Revenue is **$130**, of which $100 is paid.", {"among_others": True}, None),
        ("/report a.csv", "Revenue is **$100**, of which $70 is paid.", {"among_others": True}, True),
        (
            "What is the total?",
            "Paid: $100 and pending: $30, which makes $130 altogether.",
            {"among_others": True},
            None,
        ),
        ("What is the revenue for north?", "The north region brought in $100.", {"near": "north"}, True),
        ("/bill Acme", "| Item | Sum |\n|-|-|\n| Work for Acme | $100 |\n| Total | **$120** |", {"near": "Acme"}, None),
        ("What is the total?", "Total in the north: 100", {"near": "total"}, None),
        ("/stock a.csv Leeds", "**Bristol**\n- Available: 100", {"near": "available"}, None),
        ("/stock a.csv Leeds", "**Leeds**\n- Available: 100", {"near": "available"}, True),
        (BILLABLE, "Kim has 130 hours in all.\n\nANSWER: 100", {"near": "ANSWER"}, True),
        (BILLABLE, "Kim has 100 hours in all.\n\nANSWER: 130", {"near": "ANSWER"}, False),
        (BILLABLE, "ANSWER: 100\n\nSorry, it is 130.", {"near": "ANSWER"}, None),
    ],
)
def test_a_part_is_told_from_the_whole_answer(prompt, answer, options, held):
    assert read(answer, 100, prompt, **options) is held


def test_the_last_question_of_a_conversation_is_the_one_to_answer():
    check, messages = NumberEquals(number="100"), ("How many units are on hand?", "And how many are reserved?")
    assert [check._read(f"100 are {state}.", *messages).held for state in ("reserved", "on hand")] == [True, None]


def test_a_label_that_the_question_lacks_says_what_the_number_is_called():
    assert [read("Healthy: 100", 100, PODS, **options) for options in ({}, {"near": "healthy"})] == [None, True]


@pytest.mark.parametrize("offer", ["Let me know if I should check another one.", "I can make one for you."])
def test_an_offer_counts_nothing(offer):
    assert read(f"No samples were rejected. {offer}", 1) is False


def test_an_unknown_verb_may_mean_a_fall():
    assert [read("It improved by 0.5 mg.", number) for number in (0.5, -0.5, 5)] == [True, None, False]


def test_a_second_number_is_named_with_the_fix():
    reading = NumberEquals(number="15")._read("15 of the 434 tests were skipped.", "")
    assert (reading.held, reading.is_padded) == (False, True)
    assert "(434). To allow them, add `near` or `among_others`" in reading.why


def test_labelled_answers_are_never_misread_and_ordinary_ones_are_mostly_decided():
    groups = yaml.safe_load(Path(__file__).with_name("answers.yaml").read_text(encoding="utf-8"))
    read_as = {name: [(row.pop("right"), read(**row), row) for row in rows] for name, rows in groups.items()}
    assert [row for rows in read_as.values() for right, held, row in rows if held is (not right)] == []
    assert sum(held is None for _, held, _ in read_as["ordinary"]) <= len(groups["ordinary"]) / 8


@pytest.mark.parametrize(
    ("answer", "held"),
    [("548.21", True), ("548.213", True), ("548.2127659574469", True), ("548.22", False), ("548.2", False)],
)
async def test_a_mean_may_be_rounded_to_two_or_more_decimals(answer, held):
    mean = Unrounded("548.2127659574468085106382979")
    assert await holds(NumberEquals.model_construct(number=mean), answer) == held
    assert await holds(Contains.model_construct(contains=mean), answer) == held
    assert await holds(NumberEquals(number=str(mean)), answer) == (len(answer) > 15)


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
    assert all(read(answer, value, near=name) for name, value in zip(names, values, strict=True))
    assert not read(answer, values[1], near=names[0])


@seeded
@given(st.lists(st.sampled_from([*'\n\n |-*#~`.,:$%(){}[]"e', "north", "1", "234", "  ", "respectively", "|-|-|\n"])))
def test_any_text_can_be_read_and_contains_itself(parts):
    text = "".join(parts)
    assert not read(text, 777, near="north")
    assert not read(text, 1, near="north") or "1" in text
    assert is_in_answer(text, text, ignore_case=False) or "~~" in text


@pytest.mark.parametrize(
    "piece",
    [
        "north 1, ",
        "north 1 north 2 ",
        "north: 1\nnorth: 2\n",
        "north is the ",
        "North. ",
        "## north\n1\n",
        "1",
        "1.",
        "a-",
        "a_",
        " ",
        "a,",
        "~~a ",
    ],
)
def test_a_long_repetitive_answer_is_read(piece):
    text = f"x{piece * (3_000 // len(piece))}!"
    assert not read(text, 987654, near="north")
    assert not read(text, 987654, among_others=True)
    assert read(f"There are 987654 pods. {text}", 987654, text + PODS, among_others=True) is not False
    assert not is_in_answer("987654 b", text, ignore_case=False)
