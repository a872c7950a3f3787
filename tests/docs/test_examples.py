"""The manual's YAML and Python, put to the use that it describes."""

import shlex
from pathlib import Path

import pytest
import yaml
from skilltrial.cli.main import app
from skilltrial.flows import api
from skilltrial.harness.settings import read_settings


@pytest.fixture
def evals(sales_report, manual):
    """The example skill's evals/, with the Python that the manual puts there."""
    for block in manual["suites"].code("python") + manual["conversations"].code("python"):
        if block.startswith("# evals/"):
            (sales_report / block.split()[1]).write_text(block)
    return sales_report / "evals"


def test_a_yaml_example_is_a_suite_that_runs_or_settings_that_load(yaml_block, evals):
    document = yaml.safe_load(yaml_block)
    if "cases" in document:
        (evals / "trials.yaml").write_text(yaml_block)
        cells = api.run(evals.parent, model="scripted/careful", trials=1, seed=1).cells.set_index("case")
        for case in document["cases"]:
            cell = cells.loc[case["name"]]
            # A scripted model can follow the skill, but it cannot do a task that is put in plain words.
            measured = cell.passed if case["prompt"].startswith("/") else cell.passed + cell.failed
            assert cell.errors if "user" in case else measured, dict(cell)  # nor can it play the user
    elif job := next((value for value in document.values() if isinstance(value, dict) and "script" in value), None):
        commands = [shlex.split(line) for line in job["script"] + job["after_script"] if line.startswith("skilltrial")]
        assert [app.parse_args(words[1:]) for words in commands]
    else:
        Path("skilltrial.yaml").write_text(yaml_block)
        assert read_settings(Path("skilltrial.yaml")).model_fields_set >= set(document)


@pytest.mark.xdist_group("prefect")  # which takes seconds to import
def test_a_python_example_runs(python_block, project_folder):
    exec(python_block, {})


def test_the_settings_of_the_local_demo_load(root):
    assert read_settings(root / "benchmarks/local_models.yaml").models
