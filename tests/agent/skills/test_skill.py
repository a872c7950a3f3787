import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.skills.discovery import discover
from skilltrial.agent.skills.frontmatter import FrontmatterError, parse_document
from skilltrial.agent.skills.skill import load_skill
from skilltrial.errors import InputError

CLEAN = "---\nname: apple\ndescription: Считает 校验和.\n---\n\nFirst.\n\n---\n\nSecond.\n"

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.fixture
def load(tmp_path):
    def load(content, name="SKILL.md"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_skill(tmp_path)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN,
        CLEAN.replace("---\n", "---  \n", 2),
        CLEAN.replace("name", "Name").replace("description", "DESCRIPTION"),
        CLEAN.replace(": ", ":"),
        CLEAN.replace(": ", "："),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace(": ", ":\u00a0"),
        CLEAN.replace("Считает ", "Считает\n\t"),
        CLEAN.replace("apple\n", "apple # the fruit\n\n# A comment: here\n"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(load, saved):
    skill = load(saved, "skill.MD")
    assert (skill.declared_name, skill.description) == ("apple", "Считает 校验和.")
    assert skill.body == "First.\n\n---\n\nSecond.\n"


@pytest.mark.parametrize(
    "typed",
    [
        *("no", "null", "~", "123", "0012", "1e3", "1.10", "2026-13-45", "12:30"),
        *("Fixes issue #12 fast", "#1 tool", "Use when: it breaks", "Ends with:", "a --- b"),
        *("[a] [b]", "[a]", "{a: b}", "`code` first", "*bold* first", "@mention", "%d", "- dash"),
        *("&more text", "!important text", '"Quoted" and more', "it's", "> 5 items", "emoji 🎉: yes"),
    ],
)
def test_a_description_is_never_cut_or_retyped(load, typed):
    skill = load(f"---\ndescription: {typed}\nname: no\n---\nBody")
    assert (skill.description, skill.declared_name) == (typed, "no")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (">\n  One #1\n  two\n", "One #1 two"),
        ("|-\n  One\n  # two\n", "One\n# two"),
        ("\n  One\n  two\n", "One two"),
        ("\n  Use when: one\n  or when: two\n", "Use when: one or when: two"),
        ('"One\\ttwo" # why\n', "One\ttwo"),
        ("'It''s'\n", "It's"),
        ('"One\ntwo: three"\n', "One two: three"),
    ],
)
def test_yaml_forms_keep_their_meaning(load, value, expected):
    assert load(f"---\ndescription: {value}context: fork\n---\nBody").description == expected


@pytest.mark.parametrize("colon", [":", "：", ":\u00a0"])
def test_a_later_colon_does_not_swallow_the_key(load, colon):
    assert load(f"---\nname: a\ndescription{colon}Use when: x\n---\nBody").description == "Use when: x"


def test_fields(load):
    skill = load(
        "---\ndisable-model-invocation: YES\nuser-invocable: off\ncontext: fork\narguments:\n- a\n- b\n"
        "disallowed-tools: Bash(git add *), Write\n---\n# Title\nText"
    )
    assert (skill.model_invocable, skill.user_invocable, skill.forks) == (False, False, True)
    assert (skill.argument_names, skill.disallowed_tools) == (("a", "b"), ("Bash(git add *)", "Write"))
    assert skill.description == "Title"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("---\nname: a\nBody", "never closed"),
        ("---\nname: a\nstray words\ndescription: b\n---\n", "line 3"),
        ("---\nonly words\n---\n", "no fields"),
        ("---\nname: [a]\n---\n", "must be text"),
        ("---\nname: a\x07\n# \x07\n---\n", "control character"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("---\nname: a\n---\n".encode("utf-16-le"), "UTF-8"),
        ("---\nmetadata:\n" + "- " * 40_000 + "\n---\n", "nested"),
        ("---\nname: " + "a" * 200_000 + "\n---\n", "100,000"),
        ("a" * 2_000_001, "2,000,000"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_named(load, content, cause):
    with pytest.raises(InputError, match=rf"SKILL\.md: .*{cause}"):
        load(content)


def test_an_alias_bomb_is_never_expanded(load):
    levels = "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(25))
    bomb = f"---\nl0: &l0 [x]\n{levels}"
    assert load(f"{bomb}description: Fine.\n---\nBody").description == "Fine."
    with pytest.raises(InputError, match="list of names"):
        load(f"{bomb}arguments: *l25\n---\nBody")


@quick
@given(st.text("a #:'\"\\\n\t\x85\u2028é校🎉", max_size=30))
def test_any_quoted_value_comes_back(value):
    quoted = "".join(char if char.isalnum() else f"\\U{ord(char):08x}" for char in value)
    assert parse_document(f'---\ndescription: "{quoted}"\n---\n').fields == {"description": value}


@quick
@given(st.lists(st.sampled_from(["name", "description", ": ", "\n", "\n  ", *"#[]{}'\"&*!|>-?,a\t "]), max_size=16))
def test_any_frontmatter_is_read_or_refused(pieces):
    try:
        document = parse_document(f"---\n{''.join(pieces)}\n---\nBody")
    except FrontmatterError:
        return
    assert document.body.endswith("Body")
    assert all(isinstance(key, str) for key in json.loads(json.dumps(document.fields)))


def test_skill_md_must_be_a_markdown_file(tmp_path):
    (tmp_path / "key").write_text("secret")
    (tmp_path / "shared.md").write_text(CLEAN)
    for name, target in {"good": "../shared.md", "key": "../key", "loop": "SKILL.md", "pipe": None}.items():
        (tmp_path / "skills" / name).mkdir(parents=True)
        file = tmp_path / "skills" / name / "SKILL.md"
        file.symlink_to(target.replace("..", "../..")) if target else os.mkfifo(file)
    installed = discover([tmp_path / "skills"])
    assert [skill.name for skill in installed.skills] == ["good"]
    assert sorted(installed.broken) == ["key", "loop", "pipe"]
