"""Repositories as they are: plugins of every shape, many skills, and few suites."""

import json
from pathlib import Path

import pytest
from skilltrial.harness.skills.targets import find_sources

SKILL, SUITE = "skills/apple/SKILL.md", "skills/apple/evals/trials.yaml"
MANIFEST = {"tools/.claude-plugin/plugin.json": '{"name": "tools"}'}
FIRES = "{name: fires, prompt: Use the apple skill, trigger: true}"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def marketplace(*entries):
    return {".claude-plugin/marketplace.json": json.dumps({"plugins": entries})}


def skill(body):
    return f"---\ndescription: Greets.\n---\n{body}"


def suite(prompt):
    return f"cases: [{{name: greets, prompt: '{prompt}', expect: [equals: hello]}}]"


def said(result):
    return [f"{finding['subject']}: {finding['text']}" for finding in result.json["findings"] + result.json["notes"]]


@pytest.fixture
def command_plugin():
    body = skill("Run `sh ${CLAUDE_PLUGIN_ROOT}/greet.sh`.")
    write(MANIFEST | {"tools/commands/greet.md": body, "tools/greet.sh": "echo hello"})


def test_a_plugin_of_commands_alone_is_gated(gate, command_plugin, commit, edit):
    write({"tools/evals/trials.yaml": suite("/tools:greet")})
    commit()
    edit("tools/commands/greet.md", "Run", "Now run")
    harmless = gate()
    assert (harmless.code, harmless.json["trials"] > 0) == (0, True)
    assert not any("changed files" in line for line in said(harmless))
    edit("tools/greet.sh", "hello", "goodbye")
    assert gate().code == 1


def test_a_changed_plugin_with_no_skill_and_no_suite_is_not_passed_over(gate, command_plugin, commit, edit):
    commit()
    edit("tools/greet.sh", "hello", "goodbye")
    assert gate("--require-suite").code == 4


@pytest.mark.parametrize(("source", "target"), [("./tools", "."), ("./tools/", "tools/skills/greet")])
def test_a_marketplaces_plugin_needs_no_manifest(gate, commit, edit, source, target):
    write(marketplace({"name": "kit", "source": source}))
    write({"tools/skills/greet/SKILL.md": skill("Run `cat ${CLAUDE_PLUGIN_ROOT}/text`."), "tools/text": "hello"})
    write({"tools/skills/greet/evals/trials.yaml": suite("/kit:greet")})
    commit()
    edit("tools/text", "hello", "goodbye")
    assert gate(target).code == 1


@pytest.mark.parametrize(
    "files",
    [
        marketplace({"name": "some", "source": "./", "skills": ["./skills/apple"]}),
        marketplace({"name": "above", "source": ".."}, {"name": "remote", "source": {"source": "github"}}, 5),
        {".claude-plugin/marketplace.json": "{"},
        {".claude-plugin/marketplace.json": "[]"},
    ],
)
def test_other_marketplace_entries_make_no_plugin(apple, project_folder, files):
    write(files)
    assert [(source.folder, source.plugin) for source in find_sources(project_folder)] == [(apple, None)]


def test_a_skill_is_gated_on_the_plugins_skills_that_it_names(gate, commit, edit):
    write(MANIFEST | {f"tools/skills/{name}/SKILL.md": skill("Wait.") for name in ("words", "other")})
    write({"tools/skills/greet/SKILL.md": skill("Run `cat ${CLAUDE_SKILL_DIR}/../words/text`.")})
    write({"tools/skills/words/text": "hello", "tools/skills/greet/evals/trials.yaml": suite("/greet")})
    commit()
    edit("tools/skills/other/SKILL.md", "Wait", "Rest")
    assert gate().json["trials"] == 0
    edit("tools/skills/words/text", "hello", "goodbye")
    assert gate().code == 1


def test_forty_skills_without_suites_get_one_note_for_a_shared_file(gate, commit):
    write(MANIFEST | {f"tools/skills/skill-{number}/SKILL.md": skill("Wait.") for number in range(40)})
    commit()
    write({"tools/shared.md": "New."})
    assert said(gate()) == ["tools: Its shared files changed. Its skills that have no suite are not covered."]
    assert gate("--require-suite").code == 4


def test_trigger_cases_do_not_cover_a_changed_body(gate, commit, edit, served):
    write({SUITE: f"cases: [{FIRES}]"})
    commit()
    edit(SKILL, "description: ", "description: Handy. ")
    assert gate(f"--require-suite {served()}").code == 0
    edit(SKILL, "scripts/checksum.sh", "scripts/gone.sh")
    assert gate(f"--require-suite {served()}").code == 4


def test_trigger_cases_do_not_hide_that_no_task_loaded_the_skill(gate, commit, edit):
    write({SUITE: f"cases: [{FIRES}, {{name: known, prompt: 'Reply with `4`', expect: [equals: '4']}}]"})
    commit()
    edit(SKILL, "description: ", "description: Handy. ")
    edit(SKILL, "scripts/checksum.sh", "scripts/gone.sh")
    result = gate()
    assert result.code == 4
    assert any("never loaded" in line for line in said(result))
    assert not any("· -" in line for line in said(result))


def test_a_description_that_no_case_depends_on_is_pointed_out(gate, edit):
    edit(SKILL, "description: ", "description: Handy. ")
    assert any("Add a `trigger` case" in line for line in said(gate()))


def test_settings_that_have_not_landed_are_named_in_the_error(cli, gate):
    write({"skilltrial.yaml": "models: scripted/careful"})
    result = cli("gate --base main --direct")
    assert result.code == 2
    assert "Land them first" in result.text


def test_adding_a_case_does_not_make_another_look_edited(gate, commit):
    first = "{name: first, prompt: 'Reply with `fix.py trials.yaml`', expect: [contains: fix]}"
    write({SUITE: f"cases: [{first}]", "skills/apple/evals/notes.txt": "Old."})
    commit()
    write({SUITE: f"cases: [{first}, {FIRES}]", "skills/apple/evals/notes.txt": "New."})
    assert gate().code == 0


def test_editing_a_file_that_a_case_copies_is_an_edit_of_the_case(gate, commit):
    case = "{name: copies, prompt: Run `cat in.txt`, files: {in.txt: {copy: in.txt}}, expect: [contains: old]}"
    write({SUITE: f"cases: [{case}]", "skills/apple/evals/in.txt": "old"})
    commit()
    write({"skills/apple/evals/in.txt": "older"})
    assert gate().code == 4
