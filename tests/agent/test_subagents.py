import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.subagents import read_subagent

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def read(frontmatter):
    return read_subagent("scout.md", f"---\n{frontmatter}\n---\nLook.".encode())


@pytest.mark.parametrize(
    ("frontmatter", "tools"),
    [
        ("tools: Read, Bash(git log:*, git diff:*)", ["Read", "Bash"]),
        ("tools: [Read, Edit]\ndisallowedTools: Edit", ["Read"]),
        ("tools: {Bash: false}", []),
        ("tools: " + "Bash(" * 19_000, ["Bash"]),
        (ALIAS_BOMB + "name: *a60\ntools: [Read, *a60]", ["Read"]),
    ],
    ids=lambda value: ascii(value)[:25],
)
def test_a_subagent_has_the_tools_that_its_file_names(frontmatter, tools):
    subagent = read(frontmatter)
    assert (subagent.name, list(filter(subagent.may_use, ["Read", "Edit", "Bash"]))) == ("scout", tools)


@settings(settings.get_profile("fuzz"))
@given(st.lists(st.sampled_from([*"[]{}(,'\n a\0", "\ntools: ", "\nname: ", "&a ", "*a ", "!%ed%a0%80 "])))
def test_any_file_defines_a_subagent_or_nothing(pieces):
    subagent = read("".join(pieces))
    assert subagent is None or (subagent.name and subagent.instructions == "Look.")
