from types import SimpleNamespace

import pytest
from skilltrial.fixtures.tree import File
from skilltrial.harness.gate.changes import SkillDiff


def skill_with_nested_aliases(leaf, body):
    levels = "".join(f"a{level + 1}: &a{level + 1} [*a{level}, *a{level}]\n" for level in range(60))
    text = f"---\na0: &a0 [{leaf}]\n{levels}name: *a60\ndescription: Fruit.\n---\n{body}"
    return SimpleNamespace(skill={"SKILL.md": File(text.encode())})


@pytest.mark.parametrize(("leaf", "changed"), [("x", False), ("y", True)])
def test_frontmatter_is_compared_without_expanding_its_aliases(leaf, changed):
    diff = SkillDiff(skill_with_nested_aliases("x", "Old."), skill_with_nested_aliases(leaf, "New."))
    assert diff.description_changed is changed
