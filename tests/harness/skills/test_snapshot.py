import shutil

import pytest
from skilltrial.harness.skills.reader import SnapshotReader
from skilltrial.harness.skills.snapshot import Snapshot
from skilltrial.harness.skills.targets import sources_of


def snapshot_of(target):
    return SnapshotReader().snapshot(sources_of([str(target)])[0])


def test_suites_secrets_and_stores_are_never_installed(cli, apple):
    before = snapshot_of(apple)
    (apple / ".env").write_text("KEY=secret")
    cli("run skills --direct --trials 1 --store skills/apple/runs")
    after = snapshot_of(apple)
    assert (after.skill, after.evals) == (before.skill, before.evals)
    assert sorted(before.skill) == ["SKILL.md", "scripts/checksum.sh"]


def test_a_snapshot_survives_flattening(apple):
    snapshot = snapshot_of(apple)
    assert Snapshot.from_flattened(snapshot.flattened(), snapshot.origin) == snapshot


@pytest.mark.parametrize(
    ("case", "siblings"),
    [("trigger: false", ["a", "b"]), ("siblings: [b], expect: [equals: x]", ["b"]), ("expect: [equals: x]", [])],
)
def test_a_snapshot_holds_the_siblings_that_its_cases_install(apple, example, case, siblings):
    for name in "ab":
        shutil.copytree(apple, apple.with_name(name))
    (apple / "evals/trials.yaml").write_text(f"cases: [{{name: one, prompt: hi, {case}}}]")
    assert list(example(str(apple)).siblings) == siblings
