import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from skilltrial.harness.skills.targets import EXAMPLES

RUNNER = Path(__file__).parents[2] / "benchmarks/grading.py"
FILE = """
repository: some/skills
commit: COMMIT
path: word-count
trajectories:
  - name: right
    case: &case
      prompt: /word-count
      vars: {<<: {words: {count: words, in: notes.txt}}}
      files: {notes.txt: {generate: text, lines: 400}}
      expect: [number: "{{words}}"]
    turns: [run: "{{skill}}/scripts/count.sh notes.txt", say: "It has {{ output | commas }} words."]
    label: {outcome: pass, why: It is right.}
  - name: mislabelled
    case: *case
    turns: [say: "{{words}}"]
    label: {outcome: fail, cause: wrong-value, why: The label is wrong on purpose.}
"""


@pytest.fixture
def grading(tmp_path, monkeypatch, capsys):
    checkout = shutil.copytree(EXAMPLES / "skills-dir", tmp_path / "some/skills")
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a; git rev-parse HEAD"
    commit = subprocess.check_output(git, shell=True, cwd=checkout, text=True).strip()
    (tmp_path / "a.yaml").write_text(FILE.replace("COMMIT", commit))

    def run(*options, checkouts=tmp_path):
        monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "a.yaml"), "--checkouts", str(checkouts), *options])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(RUNNER), run_name="__main__")
        return ending.value.code, "".join(capsys.readouterr())

    return run


def test_a_grade_that_differs_from_its_label_is_a_miss(grading):
    code, printed = grading()
    assert code == 1
    assert "False pass: a/mislabelled" in printed
    assert "False failures  0 (0.0%) of 1" in printed


def test_play_shows_the_commands_and_no_grade(grading):
    code, printed = grading("--play", "--only", "mis*")
    assert code == 0
    assert "words = " in printed
    assert not any(word in printed.lower() for word in ("pass", "fail", "wrong", "a/right"))


def test_a_missing_checkout_is_named(grading, tmp_path):
    code, printed = grading(checkouts=tmp_path / "nowhere")
    assert code == 2
    assert "git clone https://github.com/some/skills" in printed
