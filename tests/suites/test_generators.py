import csv
import hashlib
import io
import json
import re
import statistics
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.errors import FixtureError
from skilltrial.fixtures.generators import TextFile
from skilltrial.fixtures.randomness import SeededRandom
from skilltrial.fixtures.tree import digest_of

EVERYTHING = """
vars:
  n: {generate: integer, min: 3, max: 9}
  name: {generate: word}
files:
  "{{name}}.txt": {generate: text, lines: "{{n}}", unicode: true, crlf: true}
  blob: {generate: bytes, size: 1KiB}
  table.csv:
    generate: csv
    rows: 50
    delimiter: ;
    columns:
      id: {generate: sequence, start: 7}
      kind: {generate: choice, from: [007, "a;b"], weights: [1, 3]}
      price: {generate: number, min: -5, max: 5}
      day: {generate: date, min: 2020-02-28, max: 2020-03-01}
  doc.json:
    generate: json
    fields:
      owner: {generate: object, fields: {name: "{{name}}", key: {generate: token, chars: 7}}}
      flags: {generate: list, count: 4, of: {generate: boolean}}
  logs:
    generate: tree
    files: 6
    suffixes: [.log]
    each: {generate: lines, rows: 5, format: "{{at}} {{name}}", fields: {at: {generate: timestamp}}}
  empty.txt: {generate: text, lines: 0}
"""


async def test_a_seed_means_the_same_data_on_every_machine(generate):
    assert digest_of((await generate(EVERYTHING)).files)[:16] == "1ae6be0802f57132"


async def test_seed_and_trial_number_both_change_the_data(generate):
    fixtures = [await generate(EVERYTHING, **key) for key in ({}, {"seed": 2}, {"number": 2})]
    assert len({fixture.files["blob"] for fixture in fixtures}) == 3


async def test_a_new_file_leaves_the_others_alone(generate):
    before = await generate("files: {a: {generate: text}}")
    after = await generate("files: {new: {generate: text}, a: {generate: text}}")
    assert before.files["a"] == after.files["a"] != after.files["new"]


async def test_each_generator_makes_what_was_asked(generate):
    fixture = await generate(EVERYTHING)
    files, name = {path: file.content for path, file in fixture.files.items()}, fixture.variables["name"]
    assert files[f"{name}.txt"].count(b"\r\n") == int(fixture.variables["n"])
    assert not files[f"{name}.txt"].isascii()
    assert (len(files["blob"]), files["empty.txt"]) == (1024, b"")

    rows = list(csv.DictReader(io.StringIO(files["table.csv"].decode()), delimiter=";"))
    assert [row["id"] for row in rows] == [str(n) for n in range(7, 57)]
    assert {row["kind"] for row in rows} == {"007", "a;b"}
    assert {row["day"] for row in rows} == {"2020-02-28", "2020-02-29", "2020-03-01"}
    assert all(re.fullmatch(r"-?[0-5]\.\d\d", row["price"]) for row in rows)

    document = json.loads(files["doc.json"])
    assert (document["owner"]["name"], len(document["owner"]["key"])) == (name, 7)
    assert [type(flag) for flag in document["flags"]] == [bool] * 4

    logs = [content.decode() for path, content in files.items() if re.fullmatch(r"logs/.*\.log", path)]
    assert len(logs) == 6
    assert all(re.fullmatch(rf"(2025-\S+ {name}\n){{5}}", log) for log in logs)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(0, 400), st.booleans(), st.integers())
def test_sized_text_is_exact_and_whole(size, crlf, seed):
    content = TextFile(generate="text", size=str(size), unicode=True, crlf=crlf).content(SeededRandom(seed))
    assert len(content) == size
    assert content.decode().encode() == content


async def test_fixed_files_and_folders_come_from_evals(generate):
    evals = {"files/a.bin": b"\xff{{x}}", "files/sub/run": "#!/bin/sh"}
    case = r"""
        vars: {x: 00123}
        files: {one: {copy: files/a.bin}, all: {copy: ./files/}, note: '{{ x }} \{{x}} {{.Name}}'}
    """
    files = (await generate(case, evals=evals)).files
    assert files["one"].content == files["all/a.bin"].content == b"\xff{{x}}"
    assert files["all/sub/run"].executable
    assert files["note"].content == b"00123 {{x}} {{.Name}}"


async def test_oracles_agree_with_a_plain_computation(generate):
    oracles = """
  sum: {sum: price, in: table.csv, where: {kind: 007}}
  mean: {mean: price, in: table.csv, decimals: 4}
  low: {min: price, in: table.csv}
  high: {max: price, in: table.csv}
  kinds: {distinct: kind, in: table.csv}
  rows: {count: rows, in: table.csv, where: {kind: 007}}
  id: {pick: id, in: table.csv}
  price: {lookup: price, in: table.csv, where: {id: "{{id}}"}}
  owner: {lookup: owner.name, in: doc.json}
  logs: {count: files, in: logs}
  lines: {count: lines, in: logs, containing: "T00:01:"}
  words: {count: words, in: logs}
  bytes: {count: bytes, in: "{{name}}.txt"}
  characters: {count: characters, in: "{{name}}.txt"}
  sha: {sha256: blob, chars: 8}
  md5: {md5: blob}
files:"""
    fixture = await generate(EVERYTHING.replace("\nfiles:", oracles))
    got, blob = fixture.variables, fixture.files["blob"].content
    text = fixture.files[f"{got['name']}.txt"].content
    rows = list(csv.DictReader(io.StringIO(fixture.files["table.csv"].content.decode()), delimiter=";"))
    prices = {row["id"]: Decimal(row["price"]) for row in rows}
    agents = [prices[row["id"]] for row in rows if row["kind"] == "007"]
    expected = {
        "sum": sum(agents),
        "mean": f"{statistics.mean(prices.values()):.4f}",
        "low": min(prices.values()),
        "high": max(prices.values()),
        "kinds": 2,
        "rows": len(agents),
        "price": prices[got["id"]],
        "owner": got["name"],
        "logs": 6,
        "lines": 6,
        "words": 60,
        "bytes": len(text),
        "characters": len(text.decode()),
        "sha": hashlib.sha256(blob).hexdigest()[:8],
        "md5": hashlib.md5(blob).hexdigest(),
    }
    assert {name: got[name] for name in expected} == {name: str(value) for name, value in expected.items()}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("vars: {up: ..}\nfiles: {'{{up}}/x': a}", "not inside the workspace"),
        ("vars: {n: 9GB}\nfiles: {a: {generate: bytes, size: '{{n}}'}}", "the limit is"),
        ('vars: {v: {sum: prize, in: t}}\nfiles: {t: "price\\n1"}', "Did you mean 'price'"),
        ('vars: {v: {sum: a, in: t}}\nfiles: {t: "a\\nx"}', "more than plain numbers"),
        ('vars: {v: {sum: a, in: t}}\nfiles: {t: "a\\nNaN"}', "more than plain numbers"),
        ('vars: {v: {count: rows, in: t, where: {b: 1}}}\nfiles: {t: "a\\n1"}', "no 'b'"),
        ('vars: {v: {lookup: a, in: t}}\nfiles: {t: "a\\n1\\n2"}', "exactly one row"),
        ("vars: {v: {count: lines, in: d/typo}}\nfiles: {d: {generate: tree}}", "nothing is generated"),
        ("vars: {a: {generate: word, count: 9000}}\nfiles: {f: '%s'}" % ("{{a}}" * 9000), "less often"),
        ("vars: {v: {md5: a}}\nfiles: {a: x}\nskill_files: {a: y}", "generated twice"),
    ],
    ids=lambda text: text[:30],
)
async def test_what_cannot_be_generated_is_refused(generate, case, message):
    with pytest.raises(FixtureError, match=message):
        await generate(case)


async def test_a_section_settles_a_clash_of_names(generate):
    fixture = await generate("vars: {v: {content: skill_files/a}}\nfiles: {a: x}\nskill_files: {a: y}")
    assert fixture.variables["v"] == "y"
