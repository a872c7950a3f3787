import hashlib
import shutil
import subprocess
from dataclasses import replace

import pytest
from skilltrial.agent.skills.discovery import LOCATIONS
from skilltrial.harness.skills.targets import EXAMPLES


def edited(snapshot, path, old, new):
    file = snapshot.skill[path]
    assert old.encode() in file.content
    content = file.content.replace(old.encode(), new.encode())
    return replace(snapshot, skill=snapshot.skill | {path: file._replace(content=content)})


@pytest.mark.parametrize("name", sorted(folder.name for folder in EXAMPLES.iterdir() if folder.is_dir()))
async def test_every_example_passes_wherever_it_is_installed(attempt, example, name):
    snapshot = example(name)
    for number, location in enumerate(LOCATIONS, 1):
        for case in snapshot.suite.cases:
            record = await attempt(snapshot, case=case, location=location, number=number)
            assert record.outcome == "pass", (location, record.detail)


@pytest.mark.parametrize("name", sorted(folder.name for folder in EXAMPLES.iterdir() if folder.is_dir()))
async def test_a_strong_models_habits_fail_only_the_checks_that_demand_a_bare_answer(attempt, example, name):
    snapshot = example(name)
    for case in snapshot.suite.cases.values():
        record = await attempt(snapshot, case=case.name, model="strong")
        bare = [check.title for check in case.expect if check.key in ("equals", "json") and check.reads_answer]
        assert [check.label for check in record.checks if not check.held] == bare
        not_json = "sandbox-refused" if record.trace.refusals else "invalid-json"  # the model tries /tmp first
        assert record.cause in (("wrong-format", not_json) if bare else ("",)), record.detail
        if case.trigger is None and not (case.stubs or case.mcp):
            assert any("--help" in str(use.arguments) for use in record.trace.tool_uses)


async def test_the_skills_dir_example_needs_no_header(attempt, example):
    record = await attempt(example("skills-dir"), model="literal", header="none", location="assistant")
    assert record.outcome == "pass"


async def test_a_hard_coded_path_fails_everywhere_else(attempt, example):
    snapshot = edited(example("checksum"), "SKILL.md", "`scripts/", "`.claude/skills/apple/scripts/")
    causes = {place: (await attempt(snapshot, model="literal", location=place)).cause for place in LOCATIONS}
    assert causes == dict.fromkeys(LOCATIONS, "wrong-path") | {"project": ""}


@pytest.mark.parametrize(
    ("name", "script", "old", "new"),
    [
        ("checksum", "checksum.sh", "-c1-8", "-c2-9"),
        ("csv-report", "report.py", ' and row["status"] == "paid"', ""),
        ("csv-report", "report.py", "float(revenue)", "round(revenue)"),
        ("log-search", "errors.sh", "*.log*", "*.log"),
        ("log-search", "errors.sh", "$3 == service", "index($3, substr(service, 1, length(service) - 1))"),
        ("file-transform", "convert.py", 'row["postcode"]}', 'row["postcode"].lstrip("0")}'),
        ("file-transform", "convert.py", ' == "true"', ""),
        ("spreadsheet", "workbook.py", "B2:B{last}", "B2:B{last - 1}"),
    ],
)
async def test_a_planted_bug_is_caught(attempt, example, name, script, old, new):
    record = await attempt(edited(example(name), f"scripts/{script}", old, new))
    assert (record.outcome, record.cause) == ("fail", "wrong-value")


@pytest.mark.skipif(not shutil.which("shasum"), reason="needs shasum")
def test_the_checksum_script_works_without_sha256sum_as_on_older_macos(apple, tmp_path):
    for name in ("bash", "dirname", "cut", "shasum"):
        (tmp_path / name).symlink_to(shutil.which(name))
    (apple / "data.txt").write_text("data")
    output = subprocess.check_output([apple / "scripts/checksum.sh"], env={"PATH": str(tmp_path)}, text=True)
    assert output.strip() == hashlib.sha256(b"data").hexdigest()[:8]
