"""The commands that reports print are pasted into a real shell, in another folder."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from skilltrial.harness.nightly.verdict import accept_command


@pytest.fixture
def paste(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}

    def run(line):
        command = ["bash", "-o", "pipefail", "-c", line]
        return subprocess.run(command, cwd=elsewhere, env=environment, capture_output=True, text=True)

    return run


def printed(text, start):
    return re.search(rf"(?m)^ *(skilltrial {start}.*)", text)[1]


def test_they_work_from_any_folder(cli, apple, edit, paste):
    Path("skilltrial.yaml").write_text("models: scripted/careful")
    store = "--store=my 'runs' $HOME"
    cli("nightly --direct --trials 3", store)
    edit(apple / "scripts/checksum.sh", "sha256sum", "md5sum")
    report = cli("nightly --direct --trials 3", store).out

    shown = paste(printed(report, "show")).stdout
    assert re.match(r"Trial [456] failed: wrong-value", shown)
    edit(apple / "scripts/checksum.sh", "md5sum", "sha256sum")
    assert f"--config {Path.cwd()}/skilltrial.yaml" in printed(shown, "replay")
    assert "broken then, held now" in paste(printed(shown, "replay")).stdout

    assert "new reference: 1." in paste(printed(report, "nightly --accept")).stdout
    again = cli("nightly --accept", store)
    assert (again.code, "nothing to accept" in again.err) == (2, True)


def test_a_trial_of_another_run_or_store_is_refused(cli, store, stored):
    first, second = stored(({}, "F")), stored(({}, "P"))
    assert cli(f"show 1 --run {first.id} --store", store.folder).code == 0
    for verb in "show", "replay":
        for run, why in (second.id, "is not of run"), ("20300101-000000-abcdef", "has no run"):
            refused = cli(f"{verb} 1 --run {run} --store", store.folder)
            assert (refused.code, refused.out, why in refused.err) == (2, "", True)


def test_a_closed_pipe_changes_no_exit_code(paste):
    # `true` has gone before anything is written, whereas `head` might still be reading.
    run = "skilltrial run checksum --direct --trials 1 --model scripted"
    for line, code in (f"{run}/careful 2>&1", 0), (f"{run}/guesser", 1), ("skilltrial report --format csv", 0):
        done = paste(f"{line} | true")
        assert (done.returncode, "Traceback" in done.stderr) == (code, False)


def test_the_command_under_a_drop_accepts_that_drop_alone(cli, apple, edit, paste):
    shutil.copytree(apple, "skills/pear")
    for file in "SKILL.md", "evals/trials.yaml":
        Path("skills/pear", file).write_text((apple / file).read_text().replace("apple", "pear"))
    night = "nightly skills --direct --trials 5 --model scripted/careful --header located --header xml"
    cli(night)
    for skill in "apple", "pear":
        edit(f"skills/{skill}/scripts/checksum.sh", "sha256sum", "md5sum")
    command = printed(cli(night).out, "nightly --accept --case=pear/checksum .*--header=xml")

    assert paste(command).stdout.splitlines()[1:] == [
        "  pear: case checksum, header xml, host embedded, location project, model scripted/careful"
    ]
    left = [finding["subject"] for finding in cli(f"{night} --json").json["findings"]]
    assert sorted(left) == [
        f"{skill} · checksum · scripted/careful · {header}"
        for skill, header in [("apple", "located"), ("apple", "xml"), ("pear", "located")]
    ]


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ([0], ["--case=apple/a[[]1]"]),
        ([0, 1], ["--case=apple/a[[]1]", "--case=apple/b"]),
        ([0, 1, 2], ["--case=apple/*"]),
    ],
)
def test_accepting_names_each_case_of_a_shared_drop_unless_it_has_them_all(store, stored, cells, options):
    run = stored(*(({"case": case}, "F") for case in ("a[1]", "b", "c")), kind="nightly")
    assert shlex.split(accept_command(store.folder, run, cells))[3:-4] == [*options, "--model=scripted/careful"]
