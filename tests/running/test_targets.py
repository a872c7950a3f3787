from pathlib import Path

import pytest
from skilltrial.errors import InputError
from skilltrial.harness.project import find_project_file, load_project
from skilltrial.harness.skills.snapshot import Snapshot, SnapshotReader
from skilltrial.harness.skills.targets import sources_of


def snapshot_of(target):
    return SnapshotReader().snapshot(sources_of([str(target)])[0])


def test_suites_secrets_and_stores_are_never_installed(cli, apple):
    before = snapshot_of(apple)
    (apple / ".env").write_text("KEY=secret")
    cli("run skills --direct --trials 1 --store skills/apple/runs")
    assert snapshot_of(apple).digest == before.digest
    assert sorted(before.skill) == ["SKILL.md", "scripts/checksum.sh"]


def test_a_snapshot_survives_flattening(apple):
    snapshot = snapshot_of(apple)
    assert Snapshot.from_flattened(snapshot.flattened(), snapshot.origin) == snapshot


@pytest.mark.parametrize("target", ["../../../private.txt", "../../.env", "evals/trials.yaml", "../../.git/config"])
def test_a_link_cannot_carry_in_what_a_trial_must_not_see(apple, project_folder, target):
    (project_folder / ".git").mkdir()
    for secret in ("../private.txt", ".env", ".git/config"):
        (project_folder / secret).write_text("secret")
    (apple / "notes.txt").symlink_to(target)
    with pytest.raises(InputError, match=r"notes\.txt: links to"):
        snapshot_of(apple)


def test_a_link_within_the_repository_is_followed(apple, project_folder):
    (project_folder / ".git").mkdir()
    (project_folder / "shared.md").write_text("shared")
    (apple / "shared.md").symlink_to("../../shared.md")
    assert snapshot_of(apple).skill["shared.md"].content == b"shared"


def test_a_link_loop_is_refused(apple):
    (apple / "scripts/again").symlink_to("..")
    with pytest.raises(InputError, match="links back"):
        snapshot_of(apple)


def test_a_skill_cannot_bring_its_own_settings(apple):
    (apple / "skilltrial.yaml").write_text("skills: {apple: {network: true}}")
    with pytest.raises(InputError, match="--config"):
        find_project_file(apple)


@pytest.mark.parametrize("models", ["scripted/careful", "[scripted/careful]", "\n  scripted/careful:"])
def test_models_can_be_a_name_a_list_or_a_mapping(project_folder, models):
    Path("skilltrial.yaml").write_text(f"models: {models}\n")
    assert list(load_project(find_project_file(project_folder)).models) == ["scripted/careful"]
