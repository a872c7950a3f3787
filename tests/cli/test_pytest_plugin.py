import subprocess
import sys
from pathlib import Path

CASES = """\
  - {name: wrong, prompt: /apple, expect: [equals: never]}
  - {name: unmeasured, prompt: /apple, setup: [exit 7], expect: [not: {equals: never}]}
  - {name: unjudged, prompt: /apple, expect: [rubric: Is kind]}
  - {name: deselected, prompt: /apple, expect: [equals: never]}
"""


def pytest_says(*arguments):
    others = ["-pno:asyncio", "-pno:hypothesispytest", "-pno:anyio"]
    return subprocess.run([sys.executable, "-m", "pytest", "-rA", *others, *arguments], capture_output=True, text=True)


def test_each_case_passes_fails_or_is_an_error(cli, apple):
    with (apple / "evals/trials.yaml").open("a") as suite:
        suite.write(CASES)
    done = pytest_says(
        "--skilltrial", "--skilltrial-model=scripted/careful", "--skilltrial-trials=2", "-knot deselected"
    )
    for word, case in (("PASSED", "checksum"), ("FAILED", "wrong"), ("ERROR", "unmeasured"), ("ERROR", "unjudged")):
        assert f"{word} skills/apple/SKILL.md::{case}" in done.stdout
    assert "skilltrial show " in done.stdout
    assert [cell["case"] for cell in cli("report --format json").json["cells"]] == ["checksum", "wrong", "unmeasured"]


def test_a_run_that_breaks_off_passes_no_test(run_pytest, apple, monkeypatch):
    with (apple / "evals/trials.yaml").open("a") as suite:
        suite.write(CASES)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "no/such/folder")
    said = run_pytest("-rA", "--skilltrial", "--skilltrial-model=scripted/careful", "--skilltrial-trials=1")
    assert " 5 errors in " in said and "PASSED" not in said


def test_unasked_it_collects_and_imports_nothing(apple):
    Path("test_other.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    ours = {name for name in sys.modules if name.startswith(('skilltrial.', 'pydantic'))}\n"
        "    assert ours == {'skilltrial.cli', 'skilltrial.cli.pytest_plugin'}\n"
    )
    done = pytest_says()
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout


def test_an_eval_file_can_be_named(run_pytest, apple):
    (apple / "evals/more.json").write_text('[{"id": 1, "prompt": "Go", "assertions": ["Is polite"]}]')
    said = run_pytest(
        "--skilltrial", "--skilltrial-model=scripted/careful", "--co", "-q", "skills/apple/evals/more.json"
    )
    assert said.startswith("skills/apple/evals/more.json::more eval-1\n\n1 test"), said
