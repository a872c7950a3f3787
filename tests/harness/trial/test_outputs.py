import pytest
from skilltrial.errors import FixtureError
from skilltrial.harness.record import FileChange, Record
from skilltrial.harness.trial.outputs import apply_changes


def test_stored_changes_cannot_reach_outside_their_folder(tmp_path):
    (top := tmp_path / "top").mkdir()
    link = FileChange(path="a", kind="link", target=str(tmp_path))
    apply_changes([link, FileChange(path="a/b", kind="file")], top)
    with pytest.raises(FixtureError):
        apply_changes([FileChange(path="../b", kind="file")], top)
    assert list(tmp_path.iterdir()) == [top]


async def test_a_binary_file_survives_the_json_that_a_worker_sends(attempt):
    record = await attempt("expect: [equals: a]", r"$ printf '\377\0' > a", "a")
    changes = Record.model_validate_json(record.model_dump_json()).outputs.changes
    assert [change.content for change in changes if change.kind == "file"] == [b"\xff\0"]
