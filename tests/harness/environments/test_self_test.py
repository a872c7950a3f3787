from pathlib import Path

import pytest
from skilltrial.errors import InputError
from skilltrial.harness.environments import self_test
from skilltrial.harness.environments.self_test import require_working_sandbox


@pytest.fixture
def probe(tmp_path, monkeypatch):
    """Empties the cache, and replaces the ordinary commands with one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(self_test, "_passed", set())
    monkeypatch.setattr(self_test, "_ON_MACOS", ())
    return lambda *fields: monkeypatch.setattr(self_test, "_PROBES", (self_test._Probe("a test", *fields),))


def test_a_command_that_fails_stops_the_run_before_any_model_call(cli, probe, scripted_server):
    server = scripted_server(record=True)
    line = f"run checksum --direct --trials 1 --model compat/careful --base-url {server.url}"
    probe("echo refused >&2; exit 1")
    for _ in range(2):
        result = cli(line)
        assert (result.code, server.requests) == (2, [])
    assert "cannot run a test" in result.text and "'refused'" in result.text and "--no-sandbox" in result.text
    assert "has no run" in cli("report").text
    assert cli(f"{line} --no-sandbox").code == 0


def test_an_optional_program_counts_only_if_it_works_without_the_sandbox(probe, tmp_path):
    probe(f"cat {tmp_path}/outside", True)
    require_working_sandbox(confined=True)
    (tmp_path / "there").write_text("ok\n")
    probe(f"cat {tmp_path}/there", True)
    with pytest.raises(InputError, match="cannot run a test"):
        require_working_sandbox(confined=True)


def test_a_pass_is_remembered_until_the_system_changes(probe, monkeypatch):
    probe("echo ok")
    require_working_sandbox(confined=True)
    self_test._passed.clear()

    async def broken(*_):
        return "failed"

    monkeypatch.setattr(self_test, "_problem", broken)
    require_working_sandbox(confined=True)
    monkeypatch.setattr("os.uname", lambda: "another kernel")
    with pytest.raises(InputError):
        require_working_sandbox(confined=True)


def test_the_real_commands_work_even_where_the_cache_cannot_be_written(tmp_path, monkeypatch):
    Path(tmp_path, "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr(self_test, "_passed", set())
    require_working_sandbox(confined=True)
    assert len(self_test._passed) == 1
