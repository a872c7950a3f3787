import pytest
from skilltrial.agent.skills.discovery import LOCATIONS
from skilltrial.agent.skills.headers import HEADERS

BODY = "Run `scripts/sum.sh` now."
FILES = {"scripts/sum.sh": "#!/bin/sh\necho 42\n", "data.txt": "", "references/a.md": ""}
NOTE = "Paths in the instructions below are relative to that folder."
EXPECTED = {
    "located": f"Skill: apple (located at .claude/skills/apple)\n{NOTE}\n\n{BODY}",
    "none": BODY,
    "base-directory": f"Base directory for this skill: FOLDER\n\n{BODY}",
    "xml": f'<skill name="apple" location=".claude/skills/apple">\n{BODY}\n</skill>',
    "env": f"This skill's folder is $CTX_SKILLS_DIR/apple\n{NOTE}\n\n{BODY}",
    "resolved": "Run `.claude/skills/apple/scripts/sum.sh` now.",
}


@pytest.mark.parametrize("header", HEADERS)
async def test_slash_and_tool_present_a_skill_alike(agent, header):
    expected = EXPECTED[header].replace("FOLDER", str(agent.install("apple", BODY, files=FILES)))
    await agent.run("/apple", header=header)
    assert agent.said("user") == [expected]
    trace = await agent.run("Sum it.", ("Skill", {"name": "apple"}), "Done.", header=header)
    assert trace.tool_uses[0].output == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("bash ./scripts/sum.sh data.txt.", "bash @/scripts/sum.sh @/data.txt."),
        ("[the guide](references/a.md#top) in references/", "[the guide](@/references/a.md#top) in @/references/"),
        ("the scripts and scripts/other.sh and my-data.txt and out/data.txt", None),
        ("https://example.com/data.txt ~/data.txt ../data.txt $HERE/data.txt {dir}/data.txt", None),
        (".claude/skills/apple/data.txt scripts/../../apple/data.txt", None),
    ],
)
async def test_resolved_rewrites_only_the_skills_own_files(agent, body, expected):
    agent.install("apple", body, files=FILES)
    await agent.run("/apple", header="resolved")
    assert agent.said("user") == [(expected or body).replace("@", ".claude/skills/apple")]


async def test_resolved_leaves_arguments_alone(agent):
    agent.install("apple", "Compare data.txt with $0", files=FILES)
    await agent.run("/apple data.txt", header="resolved")
    assert agent.said("user") == ["Compare .claude/skills/apple/data.txt with data.txt"]


@pytest.mark.parametrize("location", LOCATIONS)
@pytest.mark.parametrize("command", ["scripts/sum.sh", 'sh "scripts/sum.sh"', '"$CTX_SKILLS_DIR/apple/scripts/sum.sh"'])
async def test_paths_work_in_every_location(agent, location, command):
    agent.skills_dir = LOCATIONS[location](agent.sandbox.project, agent.sandbox.home)
    agent.install("apple", f"!`{command}`", files=FILES)
    await agent.run("/apple", header="resolved")
    assert agent.said("user") == ["42"]
