from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.providers.conversation import ToolSpec
from skilltrial.agent.providers.markup import holds_call, split_thoughts, stray_call

HARMONY = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>"
CALL = '{"name": "Bash", "arguments": {"command": "ls"}}'
TOOLS = [ToolSpec("Bash", "", {"properties": {"command": {}, "timeout": {}}, "required": ["command"]})]


@pytest.mark.parametrize(
    "text",
    [
        "<think>Hm.</think>\n\n42",
        "Hm.</think>42",
        "Hm.\n</think>\n\n42",
        "Hm. </think> 42",
        "<think></think><think>Hm.</think>42",
        "42\n<think>Hm.</think>",
        "<seed:think>Hm.</seed:think>42",
        "[THINK]Hm.[/THINK]42",
        "◁think▷Hm.◁/think▷42",
        "<|channel>thought\nHm.<channel|>42",
        *(f"<{tag}>Hm.</{tag}>42" for tag in ("thought", "thinking", "reasoning")),
        "Hm.\n</thought>\n\n42",
        "Hm. </thinking>\n42",
        "<unused94>thought\nHm.<unused95>42",
        '<details type="reasoning" done="true">\n<summary>Thought for 2 seconds</summary>\nHm.\n</details>\n42',
        "*Thinking...*\n\n> Hm.\n\n42",
        "## Thinking\n\nHm.\n\n## Final Response\n\n42",
        f"{HARMONY}42<|return|>",
        "Hm.assistantfinal42",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>42<|END_RESPONSE|>",
        "Hm.<|END_THINKING|><|START_TEXT|>42<|END_TEXT|><|END_OF_TURN_TOKEN|>",
        "Here are my reasoning steps:\nHm.\n[BEGIN FINAL RESPONSE]\n42\n[END FINAL RESPONSE]\n<|end|>",
        "Hm.\n[BEGIN FINAL RESPONSE]\n42",
        "Here is my thought process:\nHm.\nHere is my response:\n42",
        "<|begin_of_thought|>Hm.<|end_of_thought|>\n<|begin_of_solution|>42<|end_of_solution|>",
        "<think>Hm.</think>\n<answer>\n42\n</answer>",
        "<think>Hm.</think><|begin_of_box|>42<|end_of_box|>",
    ],
)
def test_thoughts_are_found_however_they_are_marked(text):
    assert split_thoughts(text) == ("Hm.", "42")


@pytest.mark.parametrize(
    ("text", "thoughts", "answer"),
    [
        ("<think>Cut short", "Cut short", ""),
        ("thought\nIt is 41.\n42", "It is 41.\n42", ""),
        ("*Thinking...*\n\n> One\n>\n> Two\n\nA\n\n> B", "One\n>\n> Two", "A\n\n> B"),
        ("<think>What is `</think>`?</think>A tag.", "What is `</think>`?", "A tag."),
        ("<think>A ` alone</think>`42`", "A ` alone", "`42`"),
        ("```py\nx = 1\n</think>42", "```py\nx = 1", "42"),
        ("Hm.</think>Use `<think>` and `</think>`.", "Hm.", "Use `<think>` and `</think>`."),
        ("<think>Hm.</think>Use <think>x</think>.", "Hm.", "Use <think>x</think>."),
        ("<|START_RESPONSE|>42<|END_RESPONSE|>", "", "42"),
        ("42<|im_end|>", "", "42"),
        ("It is **41**</thinking>\n42", "It is **41**", "42"),
        ("It is **41**</think>**42**", "It is **41**", "**42**"),
        ("One</think>Two</think>42", "One\n\nTwo", "42"),
        ("<think>On <think>these</think> tags</think>42", "On <think>these\n\ntags", "42"),
    ],
)
def test_thoughts_may_be_unfinished_or_untidy(text, thoughts, answer):
    assert split_thoughts(text) == (thoughts, answer)


@pytest.mark.parametrize(
    "text",
    [
        "Write <think> and </think> around it.",
        "Strip all up to </think> and keep the rest.",
        'It ends with "</think>".',
        "`</think>` ends it.",
        "It looks so:\n```xml\n<think>\nHm.\n</think>\n42\n```\n",
        f"````\n```\n{HARMONY}\n```\n````",
        "Here are my reasoning steps:\n1. Add.\nSo 42.",
        "I read it.\nHere is my response:\n42",
        "Cohere writes `<|START_THINKING|>` and `<|END_RESPONSE|>`",
        "<answer>42</answer>",
        "<details>\n<summary>Log</summary>\n42\n</details>",
        "## Thinking\n\nThree habits help.",
        "Close it with </thinking> as usual.",
        "The tag **</thinking>** is unmatched.",
        "The tag **</think>** is unmatched.",
        "| Line | Tag |\n|-|-|\n| 4 | </thought> |",
        "Unmatched:\n- </thought>\n- </b>",
        '<verdict>yes</verdict>\n<reasoning confidence="high">\nBecause.\n</reasoning>',
        "thought\n",
        "<verdict>yes</verdict>\n<reasoning>Because.</reasoning>",
    ],
)
def test_an_answer_may_talk_about_the_marks(text):
    assert split_thoughts(text) == ("", text)


def test_a_tag_that_the_prompt_asked_for_is_part_of_the_answer():
    text = "<reasoning>Because.</reasoning> Yes."
    assert split_thoughts(text, "Begin with <reasoning> tags.") == ("", text)
    assert split_thoughts(text, "Reply <brief reasoning> or <reasoning in a line>") == ("Because.", "Yes.")
    assert split_thoughts("<think>Hm.</think><answer>4</answer>", "Use <answer>.") == ("Hm.", "<answer>4</answer>")
    text = "So:\n[BEGIN FINAL RESPONSE]\n4"
    assert split_thoughts(text, "Write [BEGIN FINAL RESPONSE] first.") == ("", text)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(*[st.lists(st.sampled_from(["a", "4", " ", "\n", "<b>", "`x`", "{"])).map("".join)] * 2)
def test_any_thoughts_and_answer_come_apart(thoughts, answer):
    assert split_thoughts(f"<think>{thoughts}</think>{answer}") == (thoughts.strip(), answer.strip())


@pytest.mark.parametrize(
    "text",
    [
        f"Let me look.\n<tool_call>\n{CALL}\n</tool_call>",
        "<tool_call>Bash<arg_key>command</arg_key>",
        "<function=Bash>\n<parameter=command>ls</parameter>",
        '<minimax:tool_call><invoke name="Bash">',
        '[TOOL_CALLS]Bash[ARGS]{"command": "ls"}',
        f"<|python_tag|>{CALL}",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.Bash:0",
        "<|tool_call>call:Bash{command:ls}<tool_call|>",
        '<｜DSML｜invoke name="Bash">',
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>Bash",
        "<|channel|>commentary to=functions.Bash<|message|>{}",
        '<|START_ACTION|>[{"tool_name": "Bash"}]',
    ],
)
def test_a_call_left_in_the_text_is_found(text):
    assert holds_call(text, ["Bash"])


@pytest.mark.parametrize(
    "text",
    [
        "Qwen writes <tool_call> tags around each call.",
        f"Qwen writes:\n```\n<tool_call>{CALL}</tool_call>\n```",
        f"The log holds `<tool_call>{CALL}`.",
        '{"name": "get_weather", "arguments": {"city": "Oslo"}}',
        "```bash\nls\n```",
    ],
)
def test_an_answer_may_talk_about_calls(text):
    assert not holds_call(text, ["Bash"])
    assert stray_call(text, "", TOOLS) != "likely"


@pytest.mark.parametrize(
    ("text", "thoughts", "found"),
    [
        (CALL, "", "likely"),
        (f"```json\n{CALL}\n```", "", "likely"),
        ('{"name": "Bash", "parameters": {"command": "echo "42""}}', "", "likely"),
        ('I will.\n{"name": "Bash", "parameters": {"command": "echo 4', "", "likely"),
        ('```json\n{"name": "Bash", "arguments": {"command": "echo "42""}}\n```', "", "likely"),
        ('I will.\n{"name": "Bash", "arguments": {"command": "echo "42""}}\nThen I report.', "", "likely"),
        ('[Bash(command="ls")]', "", "likely"),
        ('```python\nBash(command="ls")\n```', "", "likely"),
        ('I will.\n```tool_code\nprint(default_api.Bash(command="ls"))\n```', "", "likely"),
        ('I will. functions.Bash:0{"command": "ls"}', "", "likely"),
        ('I will.Bash{"command": "ls"}', "", "likely"),
        ("call:Bash{command:ls}", "", "likely"),
        ("Bash\n<arg_key>command</arg_key>\n<arg_value>ls</arg_value>", "", "likely"),
        (f"I will.\n```json\n{CALL}\n```", "", "possible"),
        ('Bash(command="ls") lists them.', "", "possible"),
        ('{"command": "ls"}', "", "possible"),
        ("I will.", f"So: <tool_call>{CALL}</tool_call>", "possible"),
        ("42", f"<tool_call>{CALL}</tool_call> is needless. I know it.", "none"),
        ('I ran `Bash(command="ls")`', "", "none"),
        ("allowed-tools:\nBash(git status:*)", "", "none"),
        ('[get_weather(city="Oslo")]', "", "none"),
        ('{"command": "ls", "why": "to list"}', "", "none"),
    ],
)
def test_a_reply_may_read_like_a_call(text, thoughts, found):
    assert stray_call(text, thoughts, TOOLS) == found


@settings(settings.get_profile("fuzz"))
@given(st.lists(st.sampled_from([*"`\n a{[(\"'", "```", "<think>", "</think>", "<tool_call>", "Bash", HARMONY, CALL])))
def test_any_text_is_read_and_nothing_is_added_to_it(pieces):
    thoughts, answer = split_thoughts(text := "".join(pieces))
    assert Counter("".join((thoughts + answer).split())) <= Counter(text)
    assert not holds_call(text, ["Bash"]) or "<tool_call>" in text
    assert stray_call(text, thoughts, TOOLS) == "none" or "Bash" in text


def test_a_model_that_repeats_itself_is_still_read():
    """Each of these would take minutes if the time grew with the square of the length."""
    assert split_thoughts(f"<think>{' ' * 2_000_000}{'<think>' * 100_000}</think>42")[1] == "42"
    assert stray_call(f"```{' ' * 100_000}x{{}}", "", TOOLS) == "none"
