import pytest

ORACLE = """\
import os

def numbers(trial):
    return "\\n".join(str(trial.random.randrange(100)) for _ in range(int(trial.vars["n"]))).encode()

def total(trial):
    return sum(map(int, (trial.files / "in.txt").read_text().split()))

def doubled(trial):
    assert int((trial.outputs / "out.txt").read_text()) == 2 * total(trial), "not doubled"
    return True

def crash(trial):
    return 1 / 0

def peek(trial):
    return open(trial.vars["secret"]).read()
"""


async def test_python_generates_computes_and_judges(attempt, snapshot_of):
    case = """
        vars: {n: 5}
        files: {in.txt: {python: oracle.py:numbers}}
        expect: [equals: {python: oracle.py:total}, python: oracle.py:doubled]
    """
    snapshot = snapshot_of(case, evals={"oracle.py": ORACLE})
    work = "$ s=$(($(paste -sd+ in.txt))); echo $((s * {})) > out.txt; echo 0 > in.txt; echo $s"
    right, wrong = [await attempt(snapshot, work.format(factor), ...) for factor in (2, 3)]
    assert (right.outcome, wrong.outcome) == ("pass", "fail")
    assert right.checks[0].expected == wrong.checks[0].expected
    assert "evals/oracle.py:10: AssertionError: not doubled" in wrong.checks[1].evidence


@pytest.mark.parametrize(("function", "words"), [("crash", "oracle.py:14: ZeroDivision"), ("peek", "oracle.py:17: ")])
async def test_python_is_confined_and_its_crash_names_the_line(attempt, snapshot_of, server, tmp_path, function, words):
    (secret := tmp_path / "secret").write_text("hunter2")
    case = f"vars: {{secret: '{secret}'}}\nexpect: [equals: {{python: 'oracle.py:{function}'}}]"
    record = await attempt(snapshot_of(case, evals={"oracle.py": ORACLE}))
    assert (record.outcome, record.cause, server.requests) == ("error", "python-failed", [])
    assert words in record.detail


async def test_a_package_that_the_suite_lacks_comes_with_its_setting(attempt, snapshot_of):
    record = await attempt(snapshot_of("expect: [python: o.py:f]", evals={"o.py": "import docx"}), "Done")
    assert record.outcome == "error" and "packages: [python-docx]" in record.detail
