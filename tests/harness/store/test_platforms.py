from importlib.metadata import version
from pathlib import Path

import pytest
from skilltrial.agent.hosts.registry import host_named
from skilltrial.agent.sandbox import Policy, sandbox_kind
from skilltrial.harness.store import Store

RUN = "run checksum --direct --json --trials 1 --seed 1"
KIND, VERSION = sandbox_kind(Policy()), version("skilltrial")


def rewrite(statement):
    with Store(Path("runs")) as store, store.writing() as database:
        database.execute(statement)


def test_a_comparison_names_a_change_of_sandbox_or_host_version_but_not_an_unknown_one(cli):
    first = cli(RUN).json
    assert (first["sandbox"], first["host_versions"]) == (KIND, {"embedded": VERSION})
    assert f"Sandbox: {KIND}. Hosts: embedded {VERSION}." in cli("report").text
    rewrite("UPDATE trials SET host_version = '0.0.1'")
    cli(f"{RUN} --no-sandbox")
    changes = [f"the sandbox ({KIND} to none)", f"the host's version (0.0.1 to {VERSION})"]
    assert ", ".join(changes) in cli(f"report --against {first['run']}").text
    assert cli(f"report --format json --against {first['run']}").json["against"]["platform_changes"] == changes

    rewrite("UPDATE trials SET sandbox = '', host_version = '' WHERE id = 1")
    assert cli(f"report --format json --against {first['run']}").json["against"]["platform_changes"] == []
    old = cli(f"report {first['run']} --format json").json
    assert (old["sandbox"], old["host_versions"]) == ("unknown", {"embedded": "unknown"})


@pytest.mark.parametrize(
    ("earlier", "accepted"),
    [("sandbox = 'other'", 1), ("host_version = '0.0.1'", 1), ("sandbox = '', host_version = ''", 0)],
)
def test_accept_restarts_a_reference_from_a_change(cli, night, earlier, accepted):
    night()
    rewrite(f"UPDATE nights SET {earlier}")
    night()
    assert ("new reference: 1." if accepted else "nothing to accept") in cli("nightly --accept").text


def test_a_drop_names_the_change_of_sandbox(night, apple, edit):
    night(trials=8)
    edit(apple / "scripts/checksum.sh", "1-8", "1-7")
    assert f"the skill, the sandbox ({KIND} to none)" in night("--no-sandbox", trials=8).json["findings"][0]["text"]


async def test_a_program_is_asked_for_its_version_inside_the_sandbox(tmp_path, monkeypatch):
    program = tmp_path / "claude"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/outside\necho '2.1.7 (Claude Code)'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert await host_named("claude-code").version(Policy()) == "2.1.7"
    assert not (tmp_path / "outside").exists()

    before = await host_named(f"command:{program}").version(Policy())
    program.write_text("#!/bin/sh\n")
    assert await host_named(f"command:{program}").version(Policy()) not in (before, "")
