import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from skilltrial.errors import InputError
from skilltrial.fixtures.tree import File
from skilltrial.harness.skills.targets import EXAMPLES
from skilltrial.harness.suites.loading import load_suite

DOCS = Path(__file__).parents[3] / "docs"
CHECK = "\nexpect: [equals: x]"


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("files: {a: b}", r"demo/evals/trials.yaml:2: .*nothing to check"),
        ("expects: [equals: x]", r":4: unknown key 'expects'. Did you mean 'expect'\?"),
        ("expect:\n  - equal: x", r":5: .*Did you mean 'equals'\?"),
        ("expect:\n  - not_contains: x", r"not: \{contains: \.\.\.\}"),
        ("expect:\n  - equals: x\n    contains: y", "cannot share an entry"),
        ("expect:\n  - number: 1\n    tolerence: 2", r":6: unknown key 'tolerence'. Did you mean 'tolerance'\?"),
        ("files: {a: x}\nexpect:\n  - equals: {sha256: a, char: 8}", r"Did you mean 'chars'\?"),
        ("files: {data.txt: x}\nexpect: [equals: {sha256: dta.txt}]", r"Did you mean 'data.txt'\?"),
        ("files:\n  a: {generate: txt}" + CHECK, r":5: .*Did you mean 'text'\?"),
        ("files:\n  a: {generate: text, line: 3}" + CHECK, r"Did you mean 'lines'\?"),
        ("files:\n  ../a: x" + CHECK, ":5: .*not inside the workspace"),
        ("skill_files: {/etc/a: x}" + CHECK, "not inside the workspace"),
        ("files: {a: {copy: ../SKILL.md}}" + CHECK, "not inside the workspace"),
        ("expect: [{contains: x, file: ~/a}]", "not inside the workspace"),
        ("files: {a: x, a/b: y}" + CHECK, "both a file and the folder"),
        ("files: {a: x, ./a: y}" + CHECK, "the same file"),
        ("files: {a: {copy: absent}}" + CHECK, "evals/ has no 'absent'"),
        ("files: {a: {generate: bytes, size: 2GB}}" + CHECK, "the limit is"),
        ("files: {a: {generate: tree, files: 1000, each: {generate: tree, files: 1000}}}" + CHECK, "the limit is"),
        ("files: {a: {generate: text, lines: lots}}" + CHECK, "not an amount"),
        ("vars: {total: 1}\nexpect: [equals: '{{totl}}']", r"Did you mean 'total'\?"),
        ("vars: {a: '{{b}}', b: 1}" + CHECK, "Put that one above"),
        ("vars: {a: {md5: f}}\nfiles: {f: '{{a}}'}" + CHECK, "a file cannot use it"),
        ("expect: [python: absent.py:f]", "evals/ has no 'absent.py'"),
        ("expect: [regex: '(']", "not a regular expression"),
        ("expect: [regex: '((a{999}){999}){999}']", "too large"),
        ("expect: [contains: '']", "every text contains"),
        ("expect: [number: ten]", "not a number"),
        ("expect: [{tool_used: Bash, min: 0}]", "can never fail"),
        ("expect: [called: gh]", "not among the stubs"),
        ("expect: [schema: {type: objet}]", "not a JSON Schema"),
        ("expect:\n  - json:", "no value"),
        ("trigger: true", "by force"),
        ("env: {PATH: /x}" + CHECK, "EVAL_"),
    ],
)
def test_mistakes_are_refused_with_their_fix(load_case, case, message):
    with pytest.raises(InputError, match=message):
        load_case(case)


def test_case_names_must_differ():
    text = b"cases:" + b"\n  - {name: a, prompt: p, trigger: true}" * 2
    with pytest.raises(InputError, match="2 cases are named 'a'"):
        load_suite("demo", {"trials.yaml": File(text)}, {}, "demo")


def test_no_suite_is_no_error_but_an_unread_one_is_named():
    assert load_suite("demo", {}, {}, "demo").cases == {}
    [note] = load_suite("demo", {"trails.yaml": File(b"cases: []")}, {}, "demo").warnings
    assert "trails.yaml" in note


def test_labels_are_the_checks_as_written(load_case):
    case = load_case("expect: [equals: 00123456, not: {file: a, contains: 12e45}, skill_loaded: false]")
    titles = ["equals: 00123456", "not: {contains: 12e45, file: a}", "skill_loaded: false"]
    assert [check.title for check in case.expect] == titles


def test_the_published_schema_is_current_and_fits_the_examples():
    published = json.loads((DOCS / "trials.schema.json").read_text())
    assert published == json.loads(subprocess.check_output([sys.executable, DOCS / "write_schema.py"])), "make docs"
    validator = jsonschema.Draft202012Validator(published)
    for path in EXAMPLES.glob("*/*/evals/trials.yaml"):
        validator.validate(yaml.safe_load(path.read_bytes()))
    assert not validator.is_valid({"cases": [{"name": "a", "prompt": "p", "expect": [{"equal": "x"}]}]})
