import pytest
from skilltrial.errors import InputError
from skilltrial.harness.skills.reader import SnapshotReader
from skilltrial.harness.skills.targets import sources_of


def snapshot_of(target):
    return SnapshotReader().snapshot(sources_of([str(target)])[0])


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
