import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from skilltrial.errors import InputError
from skilltrial.harness.environments.policy import SkillSettings
from skilltrial.harness.skills.reader import SnapshotReader
from skilltrial.harness.skills.targets import sources_of

OWN = ["SKILL.md", "scripts/checksum.sh"]
SECRET = "s3cret-of-the-author"
RUN = "run skills --direct --json --trials 1 --model scripted/careful"


def write(path, text=SECRET):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def read(target, *included):
    return SnapshotReader({"apple": SkillSettings(include_ignored=included)}).snapshot(sources_of([str(target)])[0])


def include(*paths):
    write("skilltrial.yaml", json.dumps({"skills": {"apple": {"include_ignored": paths}}}))


def stored():
    with closing(sqlite3.connect("runs/skilltrial.sqlite")) as database:
        return b"".join(content for (content,) in database.execute("SELECT content FROM contents")).decode()


@pytest.fixture
def built(apple, git):
    """The checksum skill, whose script needs build output that git ignores."""
    write(".gitignore", "dist/\ntoken.json\n")
    write(apple / "token.json")
    write(apple / "dist/real.sh", (apple / "scripts/checksum.sh").read_text())
    write(apple / "scripts/checksum.sh", '#!/bin/bash\nbash "$(dirname "$0")/../dist/real.sh" "$@"\n')
    return apple


def test_ignored_files_reach_neither_the_model_nor_the_store(cli, apple, git, configure, shell_model):
    write(".gitignore", "token.json\n*.env\nsecrets/\n")
    for path in apple / "token.json", apple / "prod.env", apple / "evals/prod.env", "secrets/key":
        write(path)
    (apple / "keys").symlink_to("../../secrets")
    (apple / "key").symlink_to("../../secrets/key")
    configure({"curious": shell_model("find .claude -type f | xargs tail")})
    cli("run skills --direct --trials 1 --model compat/curious")
    shown = cli("show 1").out
    assert "checksum.sh <==" in shown
    assert SECRET not in shown + stored()


def test_tracked_files_count_and_linked_folders_are_sifted(apple, git):
    write(".gitignore", "*.json\n")
    for path in apple / "tracked.json", apple / " spaced.json", "shared/token.json", "shared/notes.md":
        write(path)
    (apple / "shared").symlink_to("../../shared")
    git("add", "--force", apple / "tracked.json")
    assert set(read(apple).skill) == {*OWN, "tracked.json", "shared/notes.md"}


@pytest.mark.parametrize("whole", ["skills/", "apple", "skills/**", "skills/apple/*", "*"])
def test_other_patterns_apply_inside_a_skill_that_is_ignored_whole(apple, git, whole):
    write(".gitignore", f"token.json\n/skills/apple/scripts/keys/\n{whole}\n")
    write(".git/info/exclude", "*.pem\n")
    write(apple / ".gitignore", "*.env\n!sample.env\n")
    for name in "token.json", "scripts/keys/one", "a.pem", "prod.env", "sample.env", "evals/token.json":
        write(apple / name)
    snapshot = read(apple)
    assert (set(snapshot.skill), list(snapshot.evals)) == ({*OWN, ".gitignore", "sample.env"}, ["trials.yaml"])


def test_a_repository_inside_a_skill_has_its_own_patterns(apple, git):
    write(".gitignore", "*.txt\nclone/\n")
    for name in "vendor", "clone":
        git("init", apple / name)
        write(apple / name / ".gitignore", "token.json")
        write(apple / name / "token.json")
        write(apple / name / "data.txt")
    (apple / "link").symlink_to("clone/data.txt")
    assert set(read(apple).skill) == {*OWN, "vendor/.gitignore", "vendor/data.txt"}


def test_siblings_and_plugins_are_sifted(orchard, apple, git):
    write(".claude-plugin/plugin.json", '{"name": "fruit"}')
    write(".gitignore", "token.json\ndist\n")
    for path in "token.json", "skills/fig/token.json", "dist/app.js":
        write(path)
    snapshot = read(apple, "../../dist")
    assert sorted(snapshot.left_out.values()) == ["../../token.json", "../fig/token.json"]
    assert [name for name, file in snapshot.flattened().items() if SECRET.encode() in file.content] == [
        "plugin/dist/app.js"
    ]


def test_without_git_only_a_skill_that_patterns_apply_to_is_refused(apple, git, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    assert sorted(read(apple).skill) == OWN
    write(".gitignore", "token.json")
    with pytest.raises(InputError, match=r"\.gitignore: may keep secrets out .* git is not installed"):
        read(apple)
    shutil.rmtree(".git")
    assert sorted(read(apple).skill) == OWN


def test_the_settings_let_in_only_what_they_name(built):
    write(built / "dist/deep/model.bin")
    assert set(read(built, "dist/*/*.bin").skill) == {*OWN, "dist/deep/model.bin"}
    (built / "dist/token").symlink_to("../token.json")
    assert set(read(built, "./dist/").skill) == {*OWN, "dist/deep/model.bin", "dist/real.sh"}
    with pytest.raises(InputError, match="has no build, which is under `include_ignored`"):
        read(built, "build")


def test_a_trial_that_lacks_a_file_is_an_error_whose_advice_works(cli, built, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # A replay keeps its workspace.
    assert cli(RUN).code == 3
    record = cli("show 1 --json").json
    assert (record["outcome"], record["cause"]) == ("error", "ignored-file")
    write("skilltrial.yaml", record["detail"].partition("skilltrial.yaml:\n")[2])
    assert cli(RUN).json["verdict"] == "pass"
    assert "since then: dist/real.sh" in cli("replay 1").text
    assert SECRET not in stored()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('test -d "${0%/*}/../dist" || { echo Run the build first.; exit 1; }', "ignored-file"),
        ("cat input.csv # see dist/", "script-failed"),
    ],
)
def test_only_a_lack_of_the_ignored_file_excuses_a_script(cli, built, script, cause):
    write(built / "scripts/checksum.sh", f"#!/bin/bash\n{script}\n")
    cli(RUN)
    assert cli("show 1 --json").json["cause"] == cause


def test_a_suite_that_copies_an_ignored_fixture_names_the_setting(cli, apple, git):
    write(".gitignore", "*.csv\n")
    write(apple / "evals/large.csv", "a,b\n")
    write(
        apple / "evals/trials.yaml",
        "cases: [{name: a, prompt: hi, files: {in: {copy: large.csv}}, expect: [equals: x]}]",
    )
    for command in RUN, "lint":
        assert "include_ignored: [evals/large.csv]" in cli(command).text
    include("evals/large.csv")
    assert cli("lint").code == 0


def test_lint_warns_of_an_ignored_file_that_the_body_names(cli, apple, git):
    write(".gitignore", "scripts/\n")
    assert [finding["rule"] for finding in cli("lint --json").json["skills"][0]["findings"]] == ["ignored-file"]


@pytest.mark.parametrize("base", ["main", "../copy"])
def test_a_gate_gives_needed_files_to_both_sides(cli, built, commit, edit, base):
    include("dist")
    commit()
    shutil.copytree(built, "../copy")
    include("dist", "token.json")  # a change cannot let a secret in
    edit(built / "scripts/checksum.sh", '"$@"', '"$@" # the same')
    config = [] if base == "main" else ["--config", "../base.yaml"]
    write("../base.yaml", "skills: {apple: {include_ignored: dist}}")
    done = cli(f"gate skills --base {base} --direct --json --trials 2 --model scripted/careful", *config)
    assert [(cell["passed"] > 0, cell["failed"], cell["errors"]) for cell in done.json["cells"]] == [(True, 0, 0)] * 2
    assert "they were not compared: dist/real.sh." in done.out
    assert SECRET not in stored()


def test_an_ignored_suite_or_sibling_is_no_change(cli, orchard, apple, commit):
    write(".gitignore", "evals/\nfig/\n")
    write(apple / "evals/trials.yaml", "cases: [{name: a, prompt: hi, trigger: false}]")
    commit()
    done = cli("gate --base main --direct --json --model scripted/careful")
    assert (done.code, done.json["cells"]) == (0, [])
    assert "not compared: evals/trials.yaml, ../fig/SKILL.md" in done.out


def test_a_dot_env_cannot_be_included(apple, git):
    write(apple / ".env")
    with pytest.raises(InputError, match="use `variables`"):
        read(apple, ".env")
