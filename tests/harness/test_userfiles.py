import json
from contextlib import suppress
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel
from skilltrial.errors import InputError
from skilltrial.harness.userfiles import parse_yaml


class Entry(BaseModel, extra="forbid"):
    title: str = ""
    count: int = 0
    enabled: bool = True
    anything: Any = None


class Settings(BaseModel, extra="forbid"):
    entries: dict[str, Entry] = {}


def parse(text):
    return parse_yaml(text if isinstance(text, bytes) else text.encode(), Settings, "settings.yaml").entries


@pytest.mark.parametrize(
    "spelling", ["00123456", "12e45678", "12e45", "1.10", "no", "True", "null", "2024-02-30", "1:30", "0x1f", "1_000"]
)
def test_text_is_kept_as_it_was_spelt(spelling):
    assert parse(f"entries:\n  {spelling}:\n    title: {spelling}\n")[spelling].title == spelling


def test_other_types_are_read_where_they_are_wanted():
    entry = parse("entries: {a: {count: 010, enabled: no, anything: [0.70, true, no, '1', 007, null]}}")["a"]
    assert (entry.count, entry.enabled, entry.anything) == (10, False, [0.7, True, "no", "1", "007", None])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_files_read_the_same(encoding):
    text = "---\r\nentries:\r\n\r\n  a:\r\n    title: |\r\n      né\r\n      b\r\n"
    assert parse(text.encode(encoding))["a"].title == "né\nb\n"


def test_merges_and_aliases():
    entries = parse("entries:\n  a: &base {title: t, count: 1}\n  b: {<<: *base, count: 2}")
    assert (entries["b"].title, entries["b"].count) == ("t", 2)
    first_wins = parse("entries: {a: {<<: [{title: t}, {title: u, count: 3}]}}")["a"]
    assert (first_wins.title, first_wins.count) == ("t", 3)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("entries:\n  a:\n    titel: x", r"settings.yaml:3: unknown key 'titel'. Did you mean 'title'\?"),
        ("Entries: {}", r":1: unknown key 'Entries'. Did you mean 'entries'\?"),
        ("entries:\n  a: {}\n  a: {}", ":3: the key 'a' is already on line 2"),
        ("entries:\n  a:\n    count: many", r":3: entries.a.count: should be a valid integer"),
        ("entries:\n  a:\n    title:", ":3: .* has no value"),
        ("entries:\n  a:\n    title: fix issue #12", ":3: YAML would drop the text from ' #'"),
        ("entries:\n  a:\n    title: {{name}}", ":3: .* Quote any value that starts with"),
        ("entries:\n  a:\n    title: a: b", ":3: not valid YAML"),
        ("entries:\n\ta: {}", ":2: not valid YAML.*spaces"),
        ("entries:\n  a:\N{NO-BREAK SPACE}b\n  c: d", "no-break space"),
        ("entries:\n  a:\n    count:\N{NO-BREAK SPACE}3", "no-break space"),
        ("entries: !!python/object/apply:os.getcwd []", "tags"),
        ("entries: {}\n---\nentries: {}", ":3: a second YAML document"),
        ("entries: &loop {a: *loop}", "no earlier anchor"),
        ("entries: {a: {title: café}}".encode("cp1252"), "UTF-8"),
        pytest.param("- " * 60 + "x", "nested more than", id="deep"),
        pytest.param("[" * 100_000, "nest", id="very-deep"),
        pytest.param(BOMB, "aliases", id="bomb"),
        pytest.param(f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 50}]", "aliases", id="wide-bomb"),
        pytest.param(f"a: &a {{? {'x' * 1_000_000} : 1}}\nb: [{'*a, ' * 50}]", "aliases", id="key-bomb"),
        ("entries:\n  a: !%ed%a0%80 x", ":2: not valid YAML: found a tag that is not UTF-8"),
        pytest.param("#" * 2_000_001, "larger than", id="huge"),
    ],
)
def test_refusals_name_the_place_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text("aé :#'\n"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab1"), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(JSON)
def test_json_means_what_it_means_as_json(value):
    assert parse(json.dumps({"entries": {"a": {"anything": value}}}))["a"].anything == value


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"[]{}:,-?&*!|>'\"#\n\t\0 a1", "entries", "title", ": ", "<<", "---"])))
def test_nothing_but_an_input_error_escapes(pieces):
    with suppress(InputError):
        assert isinstance(parse("".join(pieces)), dict)
