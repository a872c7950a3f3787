"""A large skill is mounted and not copied, and no trial can tell."""

import os
from dataclasses import replace

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox, sandbox_kind
from skilltrial.agent.sandbox.linux.namespaces import layers
from skilltrial.harness.trial import workspace

SKILL = {"a/b/c.md": "c", "a/d.md": "d", "run.sh": "#!/bin/sh\necho ran"}
CASE = "skill_files: {a/data.txt: data}\nfiles: {in.txt: in}\nexpect: [script_ran: run.sh, file_exists: '*.txt']"
OTHER = {"SKILL.md": "---\nname: other\ndescription: Another.\n---\n", "b": "mark"}
LOOK = "$ .claude/skills/demo/run.sh; find .claude in.txt -printf '%p %m %T@\\n' | sort; cat .claude/skills/demo/a/d*"


@pytest.fixture
async def mounted(monkeypatch):
    """Has even a small skill mounted."""
    async with open_sandbox(Policy()) as sandbox:
        if not await sandbox.share("probe", dict, 0):
            assert sandbox_kind(Policy()) != "namespaces" or not takes_attributes(sandbox.outside())
            pytest.skip("this machine has no overlays for trials")
    monkeypatch.setattr(workspace, "SHARED_ABOVE_FILES", 0)


def takes_attributes(folder):
    try:
        os.setxattr(folder, "user.a", b"")
    except OSError:
        return False
    return os.stat(folder).st_dev != os.stat("/").st_dev  # in a container, the root is an overlay itself


@pytest.mark.parametrize(
    "command",
    [
        "echo more >> a/d.md; chmod +x a/b/c.md; echo new > a/b/new; echo t > /tmp/t",
        "rm a/d.md a/data.txt; rm -r a/b",
        "rm -r a; mkdir -p a/b; echo again > a/d.md",
        "rm -r a/b; echo file > a/b; rm a/d.md; mkdir a/d.md",
        'mv a moved; ln run.sh ~/linked; python3 -Sc \'import os; os.rename("run.sh", "../../../out.sh")\'',
        "cd ../../..; rm -r .claude",
    ],
)
async def test_a_mounted_skill_gives_what_a_copy_gives(mounted, attempt, snapshot_of, monkeypatch, command):
    async def trial():
        record = await attempt(snapshot, LOOK, f"$ cd .claude/skills/demo; {command}", "ok")
        changes = [(change.path, change.kind, change.mode, change.content) for change in record.outputs.changes]
        return record.outcome, [use.output for use in record.trace.tool_uses], changes, record.outputs.gaps

    snapshot = snapshot_of(CASE, skill=SKILL)
    first, second = await trial(), await trial()
    monkeypatch.setattr(workspace, "SHARED_ABOVE_FILES", 99)
    assert first == second == await trial()
    assert (first[0], first[1][-1]) == ("pass", "")


async def test_a_mounted_skill_is_loaded_as_the_setup_left_it(mounted, attempt, snapshot_of):
    snapshot = snapshot_of("setup: ['echo added-by-setup >> .claude/skills/demo/SKILL.md']\nexpect: [equals: ok]")
    assert "added-by-setup" in (await attempt(snapshot, "ok")).trace.model_dump_json()


async def test_skills_that_install_the_same_files_share_one_copy(mounted, attempt, snapshot_of, monkeypatch):
    async def listing(snapshot):
        return (await attempt(snapshot, "$ grep -r mark .claude", "ok")).trace.tool_uses[0].output

    monkeypatch.setattr(layers, "_layers", {})
    demo = snapshot_of("siblings: [other]\nexpect: [equals: ok]", skill={"a": "mark"}, siblings={"other": OTHER})
    suite = snapshot_of("siblings: [demo]\nexpect: [equals: ok]").evals
    edited = snapshot_of("", skill={"a": "marked"}).skill
    other = replace(demo, name="other", skill=demo.siblings["other"], evals=suite, siblings={"demo": demo.skill})
    assert await listing(demo) == await listing(other)
    assert len(layers._layers) == 1
    assert "a:marked" in await listing(replace(demo, skill=edited))


async def test_a_folder_that_an_overlay_cannot_rename_is_no_failure(mounted, attempt, snapshot_of):
    rename = '$ cd .claude/skills/demo; python3 -Sc \'import os; os.rename("a", "b")\' 2> /dev/null'
    assert (await attempt(snapshot_of("expect: [equals: x]", skill=SKILL), rename, "y")).cause == "sandbox-refused"


async def test_files_that_no_trial_shares_any_more_are_removed(mounted):
    folders = []
    for number in range(6):
        async with open_sandbox(Policy()) as sandbox:
            await sandbox.share(("removed", number), lambda: {"project/a": (b"a", False)}, 0)
            assert sandbox.read("a", 9) == b"a"
            folders.append(sandbox.overlay.layer.folder)
    assert [folder.exists() for folder in folders] == [False] * 2 + [True] * 4
