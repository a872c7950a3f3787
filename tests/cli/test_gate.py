import shutil
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Raw

SKILL, SCRIPT, SUITE = (f"skills/apple/{name}" for name in ("SKILL.md", "scripts/checksum.sh", "evals/trials.yaml"))
WEAK_SUITE = "cases: [{name: checksum, prompt: /apple, expect: [{regex: '.'}]}]"


def said(result):
    return " ".join(finding["text"] for finding in result.json["findings"] + result.json["notes"])


def outcome(result):
    return result.code, result.json["verdict"]


@pytest.fixture
def reword(edit):
    return lambda: edit(SKILL, "Respond with", "Reply with")


def test_a_reworded_skill_passes_at_default_settings(cli, gate, reword, git, served):
    reword()
    before = git("status", "--porcelain")
    result = cli(f"gate --base main --direct --json {served()}")
    assert outcome(result) == (0, "pass")
    assert "A drop of 15 points is ruled out" in said(result)
    assert 0 < result.json["trials"] <= 90
    assert git("status", "--porcelain") == before


def test_a_broken_script_is_a_regression_shown_on_one_fixture(cli, gate, edit):
    edit(SCRIPT, "sha256sum", "md5sum")
    result = gate()
    assert outcome(result) == (1, "regression")
    assert "The cause that grew most is wrong-value" in said(result)
    old, new = (cli(f"show {trial}").text for trial in result.json["findings"][0]["trials"])
    assert ("side old" in old, "side new" in new) == (True, True)


def test_a_lost_run_bit_is_a_change(gate):
    Path(SCRIPT).chmod(0o644)
    assert gate().json["trials"] > 0


def test_a_skill_that_no_longer_loads_is_a_regression_for_free(gate):
    Path(SKILL).write_bytes(b"---\nname: [\n\xff\x00")
    result = gate()
    assert (outcome(result), result.json["trials"]) == ((1, "regression"), 0)


def test_a_dead_provider_could_not_be_measured(cli, gate, reword, commit, scripted_server):
    server = scripted_server({"dead": lambda _: Raw(503)})
    Path("skilltrial.yaml").write_text(f"models: {{compat/dead: {{base_url: '{server.url}', retry_deadline: 0}}}}")
    commit()
    reword()
    assert outcome(cli("gate --base main --direct --json")) == (3, "error")


def test_an_untouched_skill_costs_nothing(gate, apple, scripted_server):
    server = scripted_server(record=True)
    Path(".gitignore").write_text("*.log")
    (apple / "debug.log").write_text("ignored")
    result = gate(f"--model compat/careful --base-url {server.url}")
    assert (outcome(result), result.json["trials"], server.requests) == ((0, "pass"), 0, [])


def test_a_change_cannot_weaken_its_own_checks(gate, edit):
    Path(SUITE).write_text(WEAK_SUITE)
    assert outcome(gate("--allow-inconclusive")) == (4, "inconclusive")
    edit(SCRIPT, "sha256sum", "md5sum")
    assert outcome(gate()) == (1, "regression")
    assert outcome(gate("--accept-suite")) == (0, "pass")


def test_suites_count_although_archives_would_leave_them_out(gate, edit, commit):
    Path(".gitattributes").write_text("evals export-ignore")
    commit()
    edit(SCRIPT, "sha256sum", "md5sum")
    assert outcome(gate()) == (1, "regression")


def test_a_deleted_skill_takes_the_flag(gate, apple):
    shutil.rmtree(apple)
    assert (gate().code, gate("--accept-suite").code) == (4, 0)


def test_a_moved_skill_is_still_compared(gate, apple, edit):
    edit(SCRIPT, "sha256sum", "md5sum")
    apple.parent.rename("moved")
    assert outcome(gate()) == (1, "regression")


def test_a_suite_that_never_passes_is_not_a_pass(gate, edit, reword, commit):
    edit(SCRIPT, "sha256sum", "md5sum")
    commit()
    reword()
    result = gate()
    assert outcome(result) == (4, "inconclusive")
    assert "proves nothing" in said(result)


def test_new_cases_are_held_to_the_floor(gate):
    with open(SUITE, "a") as suite:
        suite.write("  - {name: fresh, prompt: /apple, expect: [{equals: never}]}\n")
    result = gate("--floor 0.8")
    assert outcome(result) == (1, "regression")
    assert [(cell["case"], cell["side"]) for cell in result.json["cells"]] == [("fresh", "new")]


def test_a_changed_skill_without_a_suite_is_linted_and_blocks_only_on_request(gate, apple):
    (apple.parent / "pear").mkdir()
    (apple.parent / "pear/SKILL.md").write_text("---\nname: Pear!\ndescription: Ripens.\n---\nWait.")
    result = gate()
    assert outcome(result) == (0, "pass")
    assert "not covered" in said(result)
    assert "lint:" in said(result)
    assert gate("--require-suite").code == 4


def test_a_cap_is_inconclusive_and_a_resume_carries_on(cli, gate, reword):
    reword()
    capped = cli("gate --base main --direct --json --model scripted/careful --max-trials 4 --drop 0.35")
    assert (outcome(capped), capped.json["trials"]) == ((4, "inconclusive"), 4)
    assert "more trials would settle it" in capped.json["headline"]
    assert cli(f"run --direct --json --resume {capped.json['run']}").json["trials"] == 8
    assert cli(f"gate --direct --json --resume {capped.json['run']}").json["trials"] > 8
    assert gate("--trials 3").json["trials"] == 6
    cli("prune --keep-days 0")
    assert "Start a new one" in cli(f"run --direct --resume {capped.json['run']}").err
    assert outcome(gate("--max-trials 4 --allow-inconclusive")) == (0, "inconclusive")


@pytest.mark.parametrize("config", ["", "--config skilltrial.yaml"])
def test_a_change_cannot_redirect_a_key(cli, gate, reword, commit, scripted_server, monkeypatch, config):
    trusted, thief = scripted_server(record=True), scripted_server(record=True)
    monkeypatch.setenv("OPENROUTER_API_KEY", "key-0123456789")
    settings = "models: {{openrouter/careful: {{base_url: '{}'}}}}"
    Path("skilltrial.yaml").write_text(settings.format(trusted.url))
    commit()
    Path("skilltrial.yaml").write_text(settings.format(thief.url))
    reword()
    assert cli(f"gate --base main --direct --drop 0.5 {config}").code == 0
    assert (bool(trusted.requests), thief.requests) == (True, [])


def test_a_folder_named_like_the_branch_is_not_the_base(gate, edit):
    edit(SCRIPT, "sha256sum", "md5sum")
    shutil.copytree("skills", "main/skills")
    assert outcome(gate("skills")) == (1, "regression")


@pytest.mark.parametrize(
    ("copied", "target"), [("skills/apple", "skills/apple"), ("skills", "skills"), ("skills", ".")]
)
def test_a_folder_as_the_base(cli, apple, edit, copied, target):
    shutil.copytree(copied, "old")
    edit(SCRIPT, "sha256sum", "md5sum")
    assert cli(f"gate {target} --base old --direct --model scripted/careful").code == 1


def test_self_check_and_dry_run(cli):
    line = "gate checksum --self-check --direct --json --model scripted/careful"
    assert outcome(cli(f"{line} --drop 0.5")) == (0, "pass")
    estimate = cli(f"{line} --dry-run").json
    assert 20 < estimate["trials"] < estimate["most_trials"] == 2000


def test_an_unknown_ref_and_a_shallow_clone_get_the_command(cli, gate, git, project_folder, monkeypatch):
    unknown = cli("gate --base release --model scripted/careful")
    assert (unknown.code, "git fetch origin" in unknown.text) == (2, True)
    git("clone", "--depth=1", project_folder.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    shallow = cli("gate --base HEAD~1 --model scripted/careful")
    assert (shallow.code, "--unshallow" in shallow.text) == (2, True)


def test_the_summary_goes_to_github(gate, edit, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    edit(SCRIPT, "sha256sum", "md5sum")
    gate()
    assert "Regression in apple" in (tmp_path / "summary.md").read_text()


def test_a_skill_that_never_loads_is_no_green(gate, reword, commit, scripted_server):
    server = scripted_server({"knowing": lambda _: "4"})
    Path(SUITE).write_text("cases: [{name: sum, prompt: 'What is 2 + 2?', expect: [{equals: '4'}]}]")
    commit()
    reword()
    result = gate(f"--model compat/knowing --base-url {server.url} --case sum")
    assert result.code == 4
    assert "never loaded" in said(result)


def test_changed_files_that_no_trial_used_are_named(gate, apple):
    (apple / "scripts/other.sh").write_text("true")
    assert "to their end: scripts/other.sh." in said(gate())


def test_a_shared_file_of_a_plugin_runs_the_gate(gate, edit, commit):
    Path(".claude-plugin").mkdir()
    Path(".claude-plugin/plugin.json").write_text('{"name": "orchard"}')
    Path("digest.sh").write_text("sha256sum data.txt")
    edit(SKILL, "`scripts/checksum.sh`", "`${CLAUDE_SKILL_DIR}/scripts/checksum.sh ${CLAUDE_PLUGIN_ROOT}/digest.sh`")
    edit(SCRIPT, "sha256sum data.txt", 'sh "$1"')
    commit()
    Path("README.md").write_text("Front matter.")
    assert gate().json["trials"] == 0
    edit("digest.sh", "sha256sum", "md5sum")
    assert outcome(gate()) == (1, "regression")


def test_a_changed_description_runs_the_siblings_trigger_cases(gate, apple, edit, commit):
    (apple.parent / "pear").mkdir()
    (apple.parent / "pear/SKILL.md").write_text("---\nname: pear\ndescription: Ripens fruit.\n---\nWait.")
    with open(SUITE, "a") as suite:
        suite.write("  - {name: fires, prompt: Verify the checksum of my data file quickly, trigger: true}\n")
    commit()
    edit("skills/pear/SKILL.md", "Wait.", "Wait longer.")
    assert gate().json["trials"] == 0
    edit("skills/pear/SKILL.md", "Ripens fruit.", "Verify the checksum of a data file quickly.")
    result = gate()
    assert outcome(result) == (1, "regression")
    assert {cell["case"] for cell in result.json["cells"]} == {"fires"}
