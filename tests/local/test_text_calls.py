import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.providers.text_tools import WrittenCall, find_calls

TOOLS = ["Bash", "Read"]
CALL = '{"name": "Bash", "arguments": {"command": "ls"}}'
LS = WrittenCall("Bash", {"command": "ls"})
UNREADABLE = WrittenCall("")

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
fragments = st.sampled_from([*"{}[]\"'\\,:\n a1é😀", "<tool_call>", "</tool_call>", "```", '"name"', '"Bash"', CALL])
awkward_text = st.lists(fragments, max_size=12).map("".join)
values = st.none() | st.booleans() | st.integers() | awkward_text | st.lists(awkward_text, max_size=2)
calls = st.builds(WrittenCall, st.sampled_from(TOOLS), st.dictionaries(awkward_text, values, max_size=3))


def calls_in(text):
    written = find_calls(text, TOOLS)
    return written and written.calls


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{CALL}</tool_call>",
        f"<tool_call>[\n{CALL}\n]</tool_call>",
        f"I'll look. <TOOL_CALL>\r\n{CALL}\r\n</TOOL_CALL>",
        f"<tool_call>{CALL}",
        f"<tool_call>{CALL[:-1]}</tool_call>",
        f"<tool_call>{CALL}}}</tool_call>",
        f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
        f"```xml\n<tool_call>{CALL}</tool_call>\n```",
        CALL,
        f"`{CALL}`",
        f"Here's the call:\n```json\n{CALL}\n```",
        "<tool_call>{'name': 'bash', 'arguments': {'command': 'ls',},}</tool_call>",
        '<tool_call>{"name": "Bash", "parameters": {"command": "ls"}}</tool_call>',
        '<tool_call>{"name": "Bash", "command": "ls"}</tool_call>',
        '<tool_call>{"tool": "Bash", "args": {"command": "ls"}}</tool_call>',
        f'<tool_call>{{"type": "function", "function": {CALL}}}</tool_call>',
    ],
)
def test_slips_of_form_are_forgiven(text):
    assert calls_in(text) == [LS]
    assert find_calls(text, TOOLS).end == len(text)


@pytest.mark.parametrize(
    "text",
    [
        "9f2b4c1a",
        "```bash\nscripts/checksum.sh\n```",
        '{"name": "Ada", "arguments": {"for": 1}, "side": "left"}',
        '{"name": "Read", "pages": 3}',
        "[]",
        "[a link](https://example.com)",
        f"I sent {CALL} and got nothing.",
    ],
)
def test_an_answer_is_not_a_call(text):
    assert find_calls(text, TOOLS) is None


@pytest.mark.parametrize(
    "inside",
    [
        "",
        "Bash ls",
        '{"name": "Bash", "arguments": {"command": "rm -r build/tm',
        '{"arguments": {}}',
        '{"name": "Bash", "arguments": {"command": NaN}}',
        '{"name": "Bash", "arguments": {"command": "\\ud800"}}',
        "{'name': 'Bash', 'arguments': {'command': b'ls'}}",
        "{'name': 'Bash', 'arguments': {'command': str(1)}}",
        "[" * 5000,
    ],
    ids=lambda inside: inside[:50],
)
def test_a_tagged_call_that_cannot_be_read_is_not_guessed(inside):
    assert calls_in(f"<tool_call>{inside}</tool_call>") == [UNREADABLE]


@pytest.mark.parametrize("tag", ["<tool_call>", ""])
def test_names_and_values_are_left_as_written(tag):
    text = tag + r'{"name": "checksum.sh", "arguments": {"cmd": " ./a\.b "}}'
    assert calls_in(text) == [WrittenCall("checksum.sh", {"cmd": r" ./a\.b "})]


def test_calls_after_an_invented_result_are_left_out():
    honest = f"<tool_call>{CALL}</tool_call>\n"
    text = f"{honest}It printed a.txt.\n{honest}"
    assert (calls_in(text), find_calls(text, TOOLS).end) == ([LS], len(honest))


@quick
@given(st.lists(calls, min_size=1, max_size=3), st.sampled_from([json.dumps, repr]), st.booleans())
def test_written_calls_are_read_back_exactly(wanted, write, as_list):
    items = [vars(call) for call in wanted]
    body = "\n".join(f"<tool_call>{write(item)}</tool_call>" for item in ([items] if as_list else items))
    written = find_calls(f"Let's see.\n{body}Done.", TOOLS)
    assert written.calls == wanted
    assert (written.start, written.end) == (11, 11 + len(body))


@quick
@given(awkward_text)
def test_any_text_is_read_and_what_is_kept_reads_the_same(text):
    written = find_calls(text, TOOLS)
    assert written or "<tool_call>" not in text
    if written:
        assert 0 <= written.start < written.end <= len(text)
        assert calls_in(text[: written.end]) == written.calls
