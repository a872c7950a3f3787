"""However a repository is laid out, the base is the old version and a break is seen."""

import shutil
from pathlib import Path

import pytest

SCRIPT = "skills/apple/scripts/checksum.sh"


@pytest.fixture
def dry_trials(cli):
    return lambda: cli("gate --base main --dry-run --json --model scripted/careful").json["trials"]


@pytest.fixture
def submodule(gate, git, commit, project_folder):
    """The skill moves into a submodule, where a branch breaks it."""
    git("clone", ".", "../library")
    shutil.rmtree("skills")
    git("-c", "protocol.file.allow=always", "submodule", "add", str(project_folder.parent / "library"), "vendor")
    commit()
    git("switch", "--create", "change")
    Path("vendor", SCRIPT).write_text("exit 1")
    git("-C", "vendor", "commit", "--all", "--message=break")
    commit()


@pytest.mark.parametrize("target", [".", "vendor"])
def test_a_skill_in_a_submodule_is_compared(gate, submodule, target):
    assert gate(target).code == 1


def test_a_changed_submodule_that_is_not_checked_out_is_no_green(gate, submodule, git):
    git("submodule", "deinit", "--force", "vendor")
    result = gate()
    assert (result.code, "git submodule update --init" in result.text) == (2, True)


def test_an_absolute_link_does_not_make_a_skill_its_own_base(gate, apple, commit):
    apple.symlink_to(apple.rename(apple.parent.parent / "apple"))
    commit()
    Path(SCRIPT).write_text("exit 1")
    assert gate("skills").code == 1


def test_files_that_a_skill_links_to_come_from_the_base_too(gate, apple, commit, dry_trials):
    Path("library").mkdir()
    (apple / "scripts").rename("library/scripts")
    Path("shared").symlink_to("library")
    (apple / "scripts").symlink_to("../../shared/scripts")
    commit()
    assert dry_trials() == 0
    Path(SCRIPT).write_text("exit 1")
    assert gate().code == 1


def test_a_change_of_attributes_does_not_spoil_the_base(gate):
    Path(".gitattributes").write_text("*.sh text eol=crlf")
    Path(SCRIPT).write_text("exit 1")
    assert gate().code == 1


def test_line_endings_that_git_converts_are_no_change(gate, git, dry_trials):
    git("config", "core.autocrlf", "true")
    Path("skills/apple/SKILL.md").unlink()
    git("restore", "skills/apple/SKILL.md")
    assert (b"\r" in Path("skills/apple/SKILL.md").read_bytes(), b"\r" in Path(SCRIPT).read_bytes()) == (True, False)
    assert dry_trials() == 0


def test_a_link_in_place_of_a_folder_does_not_swap_the_settings(cli, gate, commit):
    for folder, model in (("ci", "careful"), ("other", "literal")):
        Path(folder).mkdir()
        Path(folder, "skilltrial.yaml").write_text(f"models: scripted/{model}")
    commit()
    shutil.rmtree("ci")
    Path("ci").symlink_to("other")
    Path(SCRIPT).write_text("exit 1")
    result = cli("gate --base main --direct --json --max-trials 2 --config ci/skilltrial.yaml")
    assert {cell["model"] for cell in result.json["cells"]} == {"scripted/careful"}


@pytest.mark.parametrize("base", [".", "skills", "skills/apple"])
def test_the_new_version_is_refused_as_its_own_base(cli, apple, base):
    result = cli(f"gate skills --base {base} --direct --model scripted/careful")
    assert (result.code, "holds the new version itself" in result.text) == (2, True)


def test_a_dangling_link_blocks_only_the_change_that_made_it(gate, apple, commit):
    apple.with_name("pear").symlink_to("../moved")
    new = gate()
    commit()
    old = gate()
    assert [(result.code, "links to ../moved" in result.out) for result in (new, old)] == [(1, True), (0, True)]


def test_a_plugins_declaration_that_is_not_followed_is_named(gate):
    Path(".claude-plugin").mkdir()
    Path(".claude-plugin/marketplace.json").write_text("{")
    assert "marketplace.json: is not JSON" in gate().out


def test_a_submodule_that_is_deleted_is_named(gate, submodule, git):
    git("rm", "--force", "vendor")
    assert "Not tested: vendor (a removed submodule)" in gate().json["headline"]
    assert gate("--require-suite").code == 4


def test_a_run_bit_that_git_does_not_compare_is_no_change(gate, git, dry_trials):
    git("config", "core.fileMode", "false")
    Path(SCRIPT).chmod(Path(SCRIPT).stat().st_mode ^ 0o111)
    assert dry_trials() == 0
    git("update-index", f"--chmod={'+' if Path(SCRIPT).stat().st_mode & 0o100 else '-'}x", SCRIPT)
    assert dry_trials() > 0
