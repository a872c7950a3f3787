import json
from dataclasses import replace

import pytest
from skilltrial.fixtures.tree import File
from skilltrial.harness.suites.loading import load_suite


@pytest.fixture(scope="session")
def tree():
    """Makes files of bytes, of text, or of anything else as JSON."""

    def content(value):
        return (
            value
            if isinstance(value, bytes)
            else (value if isinstance(value, str) else json.dumps(value, indent=1)).encode()
        )

    return lambda files: {path: File(content(value)) for path, value in files.items()}


@pytest.fixture(scope="session")
def suite_of(tree):
    return lambda files, skill="Body": load_suite("demo", tree(files), tree({"SKILL.md": skill}), "demo")


@pytest.fixture
def imported(snapshot_of, tree):
    """Makes a snapshot whose `evals/` holds just these files."""
    return lambda files, **more: replace(snapshot_of("trigger: true", **more), evals=tree(files))
