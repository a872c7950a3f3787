"""Whole runs through the real programs, and the comparison of prompts in docs/hosts.md."""

import pytest
from skilltrial.agent.hosts.registry import host_named
from skilltrial.agent.scripted.exchange import Call, Raw

pytestmark = pytest.mark.hosts

HOSTS = ["claude-code", "codex"]
TRIGGERS = """
cases:
  - {name: asked, prompt: Use the apple skill., trigger: true}
  - {name: unrelated, prompt: What is the capital of Peru?, trigger: false}
  - {name: missed, prompt: What is the capital of Peru?, trigger: true}
"""


def counts(ran, axis):
    return {cell[axis]: (cell["passed"], cell["failed"], cell["errors"]) for cell in ran.json["cells"]}


def test_the_checksum_suite_passes_side_by_side(cli):
    hosts = "--host embedded --host claude-code --host codex"
    ran = cli(f"run checksum {hosts} --model scripted/careful --header located --header xml --trials 2 --direct --json")
    assert len(ran.json["cells"]) == 4
    assert (ran.code, counts(ran, "host")) == (0, dict.fromkeys(["embedded", *HOSTS], (2, 0, 0)))


def test_a_failure_has_the_same_cause_on_every_host(cli):
    hosts = "--host embedded --host claude-code --host codex"
    ran = cli(f"run checksum {hosts} --model scripted/literal --trials 1 --direct --json")
    embedded, *others = [cell["causes"] for cell in ran.json["cells"]]
    assert embedded
    assert others == [embedded, embedded]


@pytest.mark.parametrize("host", HOSTS)
def test_trigger_cases(cli, apple, host):
    (apple / "evals/trials.yaml").write_text(TRIGGERS)
    ran = cli(f"run skills --host {host} --model scripted/careful --trials 1 --direct --json")
    assert counts(ran, "case") == {"asked": (1, 0, 0), "unrelated": (1, 0, 0), "missed": (0, 1, 0)}


@pytest.mark.parametrize("host", HOSTS)
def test_a_provider_outage_is_an_error(cli, project_folder, scripted_server, host):
    server = scripted_server({"careful": lambda request: Raw(503, "down")})
    settings = f"models: {{scripted/careful: {{base_url: '{server.url}', retry_deadline: 0}}}}"
    (project_folder / "skilltrial.yaml").write_text(settings)
    ran = cli(f"run checksum --host {host} --trials 1 --direct --json")
    assert (ran.code, counts(ran, "host")) == (3, {host: (0, 0, 1)})
    assert ran.json["cells"][0]["error_causes"] == {"server-error": 1}


@pytest.mark.parametrize("host", HOSTS)
def test_a_gate_shares_replies_and_still_sees_a_broken_script(
    cli, apple, commit, edit, scripted_server, host, monkeypatch
):
    monkeypatch.setenv("SOME_API_KEY", "sk-which-the-skill-is-not-given")
    server, script = scripted_server(record=True), apple / "scripts/checksum.sh"
    commit()

    def paid(line):
        server.requests.clear()
        ran = cli(f"{line} --host {host} --model compat/careful --base-url {server.url} --direct --json")
        assert all(request.body["stream"] for request in server.requests if len(request.tools) > 1)
        return sum(len(request.tools) > 1 for request in server.requests), ran  # a preflight has at most one tool

    assert paid("run --trials 1")[0] == 2
    edit(script, "sha256sum data", "sha256sum  data")
    requests, gate = paid("gate --base main --max-pairs 2")
    # The stored trial pays for one pair, and the other pays for its new side.
    assert (requests, counts(gate, "side")) == (2, {"old": (2, 0, 0), "new": (2, 0, 0)})
    assert "6 of 8 replies were used again" in gate.text
    edit(script, "sha256sum  data", "md5sum data")
    assert counts(paid("gate --base main --max-pairs 1")[1], "side") == {"old": (1, 0, 0), "new": (0, 1, 0)}


@pytest.mark.parametrize("host", ["embedded", *HOSTS])
async def test_an_estimate_knows_the_size_of_the_hosts_own_prompt(bench, host):
    await first_request(bench, host, "Hello.")
    assert bench.trace.usage.input_tokens == pytest.approx(host_named(host).own_tokens, rel=0.15)


async def first_request(bench, host, prompt, **task):
    bench.install(bench.skills_dir(host), "apple", "Take $1 of $ARGUMENTS and ${CLAUDE_SKILL_DIR} at !`echo noon`.")
    bench.install(bench.skills_dir(host), "pear", "PEAR", "disable-model-invocation: true\n")
    bench.play("Done.")
    await bench.run(host, prompt, **task)
    return bench.server.requests[-1]


async def test_claude_code_shows_a_skill_as_the_base_directory_header_does(bench):
    embedded = await first_request(bench, "embedded", "/apple a b", header="base-directory")
    real = await first_request(bench, "claude-code", "/apple a b")
    folder = bench.skills_dir("claude-code") / "apple"
    assert embedded.text("user") == f"Base directory for this skill: {folder}\n\nTake b of a b and {folder} at noon.\n"
    assert real.body["messages"][0]["content"][-1]["text"] == embedded.text("user")
    entry = "\n- apple: Works out the apple number.\n"
    assert entry in embedded.text("system")
    assert entry in real.text("user") + real.text("system")
    assert all("pear:" not in request.text("user") + request.text("system") for request in (embedded, real))
    assert embedded.tools.keys() - real.tools.keys() == {"Glob", "Grep"}
    assert ("name" in embedded.tools["Skill"], "skill" in real.tools["Skill"]) == (True, True)


async def test_codex_sends_the_file_untouched_and_lists_only_names(bench):
    request = await first_request(bench, "codex", "/apple a b")
    file = bench.skills_dir("codex") / "apple/SKILL.md"
    assert [turn.text for turn in request.turns[-2:]] == [
        "$apple a b",
        f"<skill>\n<name>apple</name>\n<path>{file}</path>\n{bench.sandbox.outside(file).read_text()}\n</skill>",
    ]
    assert "- apple: (file: " in request.text("system")
    assert "- pear: (file: " in request.text("system")
    assert "exec_command" in request.tools
    assert not request.tools.keys() & {"Bash", "Read", "Skill"}


@pytest.mark.parametrize(("host", "stacks"), [("embedded", True), ("claude-code", False), ("codex", True)])
async def test_stacked_commands(bench, host, stacks):
    assert ("PEAR" in (await first_request(bench, host, "/apple /pear x")).text("user")) is stacks


@pytest.mark.parametrize(("host", "key", "role"), [("embedded", "name", "tool"), ("claude-code", "skill", "user")])
async def test_where_the_skill_tool_puts_the_body(bench, host, key, role):
    bench.install(bench.skills_dir(host), "apple", "APPLE")
    bench.play(Call("Skill", {key: "apple"}), "Done.")
    await bench.run(host, "Go.")
    assert [turn.role for turn in bench.server.requests[-1].turns if "APPLE" in turn.text] == [role]


OBSERVED = """
cases:
  - name: observed
    prompt: /apple
    expect:
      - {script_ran: scripts/checksum.sh, min: 2, max: 2}
      - not: {script_ran: scripts/checksum.sh, succeeded: true}
      - {file_read: references/guide.md, max: 1}
      - not: {file_read: references/private.md}
      - not: {file_read: SKILL.md}
      - order: [file_read: references/guide.md, script_ran: scripts/checksum.sh]
"""


@pytest.mark.parametrize("host", ["embedded", *HOSTS])
def test_runs_and_reads_are_observed_on_every_host(cli, apple, configure, host):
    (apple / "evals/trials.yaml").write_text(OBSERVED)
    (apple / "references").mkdir()
    for name in ("guide", "private"):
        (apple / f"references/{name}.md").write_text(name)
    (apple / "scripts/checksum.sh").write_text('#!/bin/sh\ncat "${0%/*}/../references/private.md"\nexit $1\n')
    commands = [
        "cat .[ac]*/skills/apple/references/g*.md | grep 'guide'",
        'echo "0" | xargs .[ac]*/skills/apple/scripts/checksum.sh',
        ".[ac]*/skills/apple/scripts/checksum.sh 2 2>&1 | tail",
    ]

    def model(request):
        if len(request.results) == len(commands):
            return "Done."
        command = commands[len(request.results)]
        return Call("exec_command", {"cmd": command}) if host == "codex" else Call("Bash", {"command": command})

    configure({"m": model})
    ran = cli(f"run skills --host {host} --model compat/m --trials 1 --direct --json")
    assert counts(ran, "host") == {host: (1, 0, 0)}, cli("show 1").text
