import ast
import subprocess
from random import Random

import pytest
from skilltrial.harness.mutation.edits import Edit
from skilltrial.harness.mutation.prose import prose_edits
from skilltrial.harness.mutation.scripts import JAVASCRIPT, PYTHON, SHELL, language_of
from skilltrial.harness.skills.targets import EXAMPLES


def mutants(language, source):
    return {edit.applied_to(source.encode()).decode() for edit in language.edits(source.encode())}


@pytest.mark.parametrize(
    ("language", "source", "expected"),
    [
        (PYTHON, "x = a < b", {"x = a >= b"}),
        (PYTHON, "x = a not in b", {"x = a in b"}),
        (PYTHON, "x = a or True", {"x = a and True", "x = a or False"}),
        (PYTHON, "é = 'ü', 0.05, 1_000, 0x1f", {"é = 'ü', 0.06, 1_000, 0x1f", "é = 'ü', 0.05, 1001, 0x1f"}),
        (PYTHON, "x = a * b, 'a' + b", {"x = a / b, 'a' + b"}),
        (PYTHON, "if a: f()", {"if not (a): f()", "if a: pass"}),
        (PYTHON, "if a == b: raise E", {"if a != b: raise E", "if a == b: pass"}),
        (PYTHON, "x = a\nif b is c:\n x = d", {"x = a\nif b is not c:\n x = d", "x = a\nif b is c:\n pass"}),
        (PYTHON, "x = f(help='%d' % 3, default=3)", {"x = f(help='%d' % 3, default=4)"}),
        (SHELL, "x=$(cut -c1-8)", {":", "x=$(cut -c2-8)", "x=$(cut -c1-9)"}),
        (SHELL, '[ -z "$1" ] && f', {":", '[ -n "$1" ] && f', '[ -z "$2" ] && f', '[ -z "$1" ] || f'}),
        (SHELL, "a | b", {":", "cat | b", "a | cat"}),
        (SHELL, "if [ a -lt b ]; then f >&2; fi", {"if [ a -ge b ]; then f >&2; fi", "if [ a -lt b ]; then :; fi"}),
        (SHELL, "if f; then :; fi", {"if ! { f; }; then :; fi"}),
        (JAVASCRIPT, "const x = a === 1", {"const x = a !== 1", "const x = a === 2"}),
        (JAVASCRIPT, "if (a) n++; else return", {"if (!(a)) n++; else return", "if (a) n--; else return"}
         | {"if (a) ; else return", "if (a) n++; else ;"}),
    ],
)  # fmt: skip
def test_a_script_has_just_these_mutants(language, source, expected):
    assert mutants(language, source) == expected


@pytest.mark.parametrize(
    ("language", "source"),
    [
        (PYTHON, '"""Needs 3 or more."""\nimport sys  # if a < 3\nx: Literal[3] = "1 + 2"'),
        (PYTHON, "def usage():\n    print(3)\nparser.print_help()\nprint('Usage: x', 3)\nlogger.debug(1 + 2)"),
        (PYTHON, "print()\nprint('=' * 60)\nprint('\\n---')\nlines.append('')\nx = __name__ == '__main__'"),
        (SHELL, '#!/bin/sh\n# exit 1\nusage() { echo 3; }\necho "Usage: $0 FILE"\necho\necho "====="'),
        (SHELL, "case $a in -h|--help) exit 0;; esac\ncat <<E\n$1\nE"),
        (JAVASCRIPT, "'use strict'; // 3\nconsole.log();\nconsole.log('='.repeat(60));\nconsole.error('Usage: x', 3)"),
    ],
)
def test_what_cannot_matter_is_left_alone(language, source):
    assert mutants(language, source) == set()


@pytest.mark.parametrize(
    ("path", "first_line", "language"),
    [
        ("a.mjs", "", JAVASCRIPT),
        ("run", "#!/usr/bin/env python3.12", PYTHON),
        ("run", "#!/bin/sh -e", SHELL),
        ("run", "#!/usr/bin/env fish", None),
        ("a.ts", "", None),
    ],
)
def test_a_language_is_told_by_suffix_or_first_line(path, first_line, language):
    assert language_of(path, f"{first_line}\n".encode()) is language


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbfx = 1\r\nf()\r\n", b"x = 1  # caf\xe9\nf('\xe9')\n"])
def test_a_script_as_windows_saves_it_has_the_same_mutants(saved):
    assert [(edit.line_in(saved), edit.replacement) for edit in PYTHON.edits(saved)] == [(1, b"2"), (2, b"pass")]


def test_every_mutant_of_the_examples_is_valid_and_differs_in_one_line():
    for script in EXAMPLES.glob("*/*/scripts/*.*"):
        content = script.read_bytes()
        language = language_of(script.name, content)
        for mutant in (edit.applied_to(content) for edit in language.edits(content)):
            assert sum(old != new for old, new in zip(content.split(b"\n"), mutant.split(b"\n"), strict=True)) == 1
            if language is PYTHON:
                ast.parse(mutant)
            else:
                subprocess.run(["bash", "-n"], input=mutant, check=True)


PAGE = """---
name: a
description: Never more than 5.
---

# Title

Never round. See [rule 7](a/7.md), `never`, Python 3 and $1.

## Steps

1. Keep 10 rows.
2. DO NOT
   sort.

<!-- always 4 -->
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_instructions_have_just_these_mutants(ending):
    content = PAGE.replace("\n", ending).encode()
    found = [(edit.operator, edit.line_in(content), edit.diff(content)) for edit in prose_edits(content, body_line=6)]
    assert [(operator, line, diff.splitlines()[-1][:24]) for operator, line, diff in found] == [
        ("empty body", 6, "- # Title (and 10 more l"),
        ("dropped step", 8, "- Never round. See [rule"),
        ("flipped rule", 8, "+ Always round. See [rul"),
        ("dropped section", 10, "- ## Steps (and 6 more l"),
        ("dropped step", 12, "- 1. Keep 10 rows."),
        ("changed number", 12, "+ 1. Keep 11 rows."),
        ("dropped step", 13, "- 2. DO NOT (and 1 more "),
        ("flipped rule", 13, "+ 2. DO"),
    ]


def test_any_markdown_gives_edits_that_change_it_and_can_be_shown():
    random = Random(0)
    parts = ["# ", "- ", "1. ", "```sh", "```", "> ", "    ", "|", "-|-", "never", "3", "é", "\0", "\xa0", "\f", "\r"]
    for _ in range(300):
        content = "".join(random.choices([*parts, *"\n" * 8], k=random.randrange(25))).encode()
        for edit in prose_edits(content):
            assert edit.applied_to(content) != content
            assert edit.diff(content).startswith("- ")


def test_a_diff_of_a_long_line_shows_the_edit():
    content = b"a" * 500 + b" 1 " + b"b" * 500
    old, new = Edit("moved constant", 501, 502, b"2").diff(content).splitlines()
    assert (" 1 " in old, " 2 " in new, len(new) < 140) == (True, True, True)


@pytest.mark.parametrize(
    ("name", "source", "mutants"),
    [
        ("a.py", 'A = ("x", "y")', ['A = ("y",)', 'A = ("x", )']),
        ("a.py", 'A = {"x": f, "y": g}', ['A = { "y": g}', 'A = {"x": f, }']),
        ("a.py", 'A = [("x", "y"), ("z", "w")]', ['A = [ ("z", "w")]', 'A = [("x", "y"), ]']),
        ("a.py", '__all__ = ["x", "y"]; A = ["x"]; B = [a, b]; C = "%s %s" % ("x", a)', []),
        ("a.js", "const a = [/x/, 'y']", ["const a = [ 'y']", "const a = [/x/, ]"]),
    ],
)
def test_an_item_of_a_table_is_dropped(name, source, mutants):
    edits = language_of(name, b"").edits(content := source.encode())
    assert [edit.applied_to(content).decode() for edit in edits if edit.operator == "dropped item"] == mutants
