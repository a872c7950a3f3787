"""Whatever value stands anywhere in a suite's files, the suite is either read and fit to store, or refused."""

import json
from random import Random

import pytest
from pydantic_core import to_json
from skilltrial.errors import InputError

TRIAL = {
    "name": "a",
    "prompt": "Go",
    "replies": [{"say": "Yes", "when": "shall"}],
    "stubs": {"gh": [{"when": "pr", "output": "x"}]},
    "mcp": {"s": {"t": {"replies": [{"with": {"a": "1"}}], "expect": {"a": "/x/"}}}},
    "history": [{"user": "Hi"}, {"tool": "Bash", "input": {"a": 1}}],
    "expect": [{"called": "gh"}],
}
CALL = {"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Bash", "input": {"a": "HERE"}}]}}
FILES = {
    "trials.yaml": {"cases": [TRIAL]},
    "evals.json": {"evals": [{"prompt": "Go", "assertions": [{"text": "Is kind"}], "metadata": "HERE"}]},
    "b/case.yaml": {"prompt": "Go", "context": {"history_file": "h"}, "graders": [{"type": "regex", "pattern": "x"}]},
    "b/h": [{"type": "user", "message": {"content": "Hi"}}, CALL],
    "mocks/s/t.md": {"expect": {"a": "/x/i"}},
    "mocks/s/_tools.json": {"tools": [{"name": "t", "inputSchema": {"properties": {"a": {"default": "HERE"}}}}]},
}
DEEP, HUGE, HALF = '{"meta":' * 600 + "1" + "}" * 600, "9" * 5000, r'{"\ud83d": "\ud83d"}'
ODD = [DEEP, HUGE, HALF, "null", "true", "-1", "1e400", '""', '"["', '"../x"', r'"\u0000"', '"{{x}}"', "[[]]", "{}"]


def with_one_value_marked(value, chance):
    if not isinstance(value, list | dict) or chance.random() < 0.1:
        return "MARK"
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = with_one_value_marked(copy[key], chance)
    return copy


@pytest.fixture
def is_read(suite_of):
    def written(path, value):
        if path == "b/h" and isinstance(value, list):
            return "\n".join(map(json.dumps, value))
        return f"---\n{json.dumps(value)}\n---\nDone" if path.endswith(".md") else json.dumps(value)

    def read(path, value, mark, odd):
        files = {name: written(name, content) for name, content in FILES.items()}
        try:
            suite = suite_of(files | {path: written(path, value).replace(f'"{mark}"', odd)})
        except InputError as error:
            assert error.file.startswith("demo/evals")
            return False
        return bool(to_json([suite.cases, suite.warnings], serialize_as_any=True))

    return read


@pytest.mark.parametrize("path", ["evals.json", "b/h", "mocks/s/_tools.json"])
def test_json_that_python_cannot_hold_is_repaired_or_refused(is_read, path):
    read = [is_read(path, FILES[path], "HERE", odd) for odd in (DEEP, HUGE, HALF)]
    assert read == [False, path == "evals.json", True]  # its numbers are kept as text


def test_any_value_is_read_or_refused(is_read):
    chance = Random(0)
    changed = ((path, with_one_value_marked(value, chance)) for path, value in [*FILES.items()] * 15)
    assert {is_read(path, value, "MARK", chance.choice(ODD)) for path, value in changed} == {True, False}
