import pytest


def held(record):
    return [check.held for check in record.checks]


async def test_checks_on_files(attempt):
    case = """
        files: {keep.txt: a, edit.txt: b, gone.txt: c}
        expect:
          - {equals: hi, command: "cat out/deep/new.md; touch late.txt"}
          - {equals: hi, file: out/deep/new.md}
          - file_exists: out/**/*.md
          - not: {file_exists: "*.md"}
          - not: {file_exists: gone.txt}
          - {equals: out/deep/new.md, of: files}
          - {regex: '(?s)^ok.*new.md:\\nhi.*edit.txt:\\nb\\n$', of: outputs}
          - unchanged: keep.txt
          - unchanged: edit.txt
          - unchanged: gone.txt
          - not: {contains: x, file: never.txt}
          - not: {contains: x, command: cat never.txt | cat}
    """
    record = await attempt(case, "$ mkdir -p out/deep; echo hi > out/deep/new.md; echo >> edit.txt; rm gone.txt", "ok")
    assert held(record) == [True] * 8 + [False] * 4
    assert record.score == pytest.approx(8 / 12)


@pytest.mark.parametrize(
    "swap", ["ln -s {secret} out", "ln -s /bin/sh out", "mkfifo out", "ln -s out out", "rm -r $PWD"]
)
async def test_a_swapped_file_fails_and_leaks_nothing(attempt, tmp_path, swap):
    (secret := tmp_path / "secret").write_text("hunter2")
    case = "expect: [{regex: '.', file: out}, file_exists: out, {contains: hunter, of: outputs}]"
    record = await attempt(case, "$ " + swap.format(secret=secret), "ok")
    assert (record.outcome, held(record)) == ("fail", [False] * 3)
    assert "hunter2" not in record.model_dump_json()
