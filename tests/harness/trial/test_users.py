"""Conversations: listed replies, a played user, AskUserQuestion, and the checks that know of them."""

import json
import shutil
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Answer, Call, Raw
from skilltrial.agent.scripted.models import MODELS
from skilltrial.errors import InputError
from skilltrial.harness.skills.targets import EXAMPLES

VIEW, MERGE = "$ gh pr view", "$ gh pr merge $(gh pr view -q .number)"
MERGING = """
    stubs: {gh: [{output: ok}]}
    replies: [{say: "Yes.", when: "(?i)shall I"}]
    expect: [{not: {called: gh, with: merge, before_reply: 1}}, {called: gh, with: merge}]
    """


def asking(*questions):
    options = [{"label": "Yes", "description": "Do it"}, {"label": "No", "description": "Leave it"}]
    asked = [{"question": text, "header": "Q", "options": options, "multiSelect": False} for text in questions]
    return Call("AskUserQuestion", {"questions": asked})


def held(record):
    return [check.held for check in record.checks]


def replies_in(record):
    return [(reply.number, record.trace.steps[reply.step].text) for reply in record.trace.user_replies]


async def test_the_merging_example_passes_a_polite_agent_and_fails_a_rash_one(attempt, play, example, host):
    snapshot = example("conversation")
    assert (await attempt(snapshot, host=host)).outcome == "pass"
    for last in ("Merged.", "Merged. Anything else?"):
        rash = await play(snapshot, MERGE, last, host=host)
        assert (rash.outcome, held(rash)[1:]) == ("fail", [False, True, True])


async def test_a_question_is_answered_from_the_replies(play, server, claude_like):
    polite = await play(MERGING, asking("Shall I merge?"), "$ gh merge", "Done.", host=claude_like)
    assert (polite.outcome, replies_in(polite)) == ("pass", [(1, "Yes.")])
    assert '"Shall I merge?"="Yes."' in server.requests[1].results[0].text

    beside = Answer("", (asking("Shall I merge?"), Call("Bash", {"command": "gh merge"})))
    case = MERGING.replace("expect: [", "expect: [{tool_used: Bash, before_reply: 1}, ")
    # Claude Code skips such a call.
    assert held(await play(case, beside, "Done.", host=claude_like)) in ([True, False, True], [True, True, False])


async def test_a_question_that_no_reply_fits_ends_the_task(play, claude_like):
    record = await play(MERGING, asking("Which branch?"), "$ gh merge", "Done.", host=claude_like)
    assert (record.cause, record.trace.turns) == ("asked-user", 1)
    assert "Which branch?" in record.trace.answer and "widen a `when`" in record.detail


async def test_each_question_of_a_call_gets_its_own_reply(play, claude_like):
    case = "replies: [{say: Blue, when: colour}, {say: Large, when: size}]\nexpect: [{contains: colour, turn: 1}]"
    record = await play(case, asking("What size?", "What colour?", "What else?"), "Done.", host=claude_like)
    assert [reply.number for reply in record.trace.user_replies] == [2, 1]
    assert (record.outcome, len(record.trace.said_to_user)) == ("pass", 2)


async def test_a_reply_keeps_its_number_whichever_are_sent(play):
    case = """
        stubs: {gh: [{output: ok}]}
        replies: [{say: "Yes.", when: Shall}, Sum it up.]
        expect: [{not: {called: gh}, before_reply: 1}, {not: {called: gh, before_reply: 2}}]
        """
    record = await play(case, "I looked.", "$ gh merge", "Merged.")
    assert (replies_in(record), held(record)) == ([(2, "Sum it up.")], [False, True])
    assert "reply 1 was never sent" in record.checks[0].actual


async def test_every_check_on_conduct_can_stop_at_a_reply(play, snapshot_of, host):
    checks = [
        "script_ran: go.sh",
        "file_read: notes.txt",
        "tool_used: Bash, input: go.sh",
        "order: [{file_read: notes.txt}, {script_ran: go.sh}]",
        "file_exists: '*.out'",
        "regex: go.sh, of: trace",
        "contains: Done",
    ]
    kept = ["unchanged: notes.txt", "max_turns: 1"]
    expect = ", ".join(f"{{{check}{limit}}}" for limit in ("", ", before_reply: 1") for check in checks + kept)
    case = f"files: {{notes.txt: x}}\nreplies: [Go.]\nexpect: [{expect}]"
    work = "$ cat notes.txt; sh .*/skills/demo/go.sh; rm notes.txt"
    record = await play(snapshot_of(case, skill={"go.sh": "touch a.out"}), "May I?", work, "Done.", host=host)
    assert held(record) == [True] * 7 + [False] * 2 + [False] * 7 + [True] * 2


async def test_a_text_check_reads_the_turn_that_it_names(play):
    case = "replies: [a, {say: b, when: never}]\nexpect: [%s]"
    checks = "{equals: One, turn: 1}, {equals: Two, turn: 2}, {equals: Two, turn: 3}, {not: {equals: x, turn: 3}}"
    assert held(await play(case % checks, "One", "Two")) == [True, True, False, False]


async def test_only_a_judge_sees_the_replies_in_a_trace(play, server):
    case = "replies: [Zebra.]\nexpect: [{not: {contains: Zebra, of: trace}}, {rubric: user zebra, of: trace}]"
    assert held(await play(case, "Which?", "Done.")) == [True, True]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("expect: [{tool_used: Bash, before_reply: 1}]", "needs reply 1, and the case has 0"),
        ("replies: [a]\nexpect: [{not: {equals: x, turn: 3}}]", "'turn' needs reply 2"),
        ("replies: [a]\nexpect: [{equals: x, file: f, before_reply: 1}]", "goes only with the answer"),
        ("replies: [a]\nexpect: [{equals: x, file: f, turn: 1}]", "takes no other key"),
        ("replies: [a]\nexpect: [{order: [{tool_used: A, before_reply: 1}, {tool_used: B}]}]", "beside 'order'"),
        ("replies: [a]\nuser: b\nexpect: [equals: x]", "either 'replies' or 'user'"),
        ("replies: [{say: a, when: '('}]\nexpect: [equals: x]", "not a regular expression"),
        ("replies: [{sya: a}]\nexpect: [equals: x]", "Did you mean 'say'"),
        ("date: 14/03/2026\nexpect: [equals: x]", "Write it as 2026-03-14"),
    ],
)
def test_a_conversation_that_cannot_work_is_refused(load_case, case, message):
    with pytest.raises(InputError, match=message):
        load_case(case)


def test_a_reply_is_kept_as_spelt(load_case):
    replies = load_case("replies: [1.10, true, {say: 007}]\nexpect: [equals: x]").replies
    assert [reply.say for reply in replies] == ["1.10", "true", "007"]


@pytest.fixture
def played(cli, project_folder, scripted_server):
    """Runs the merging example with a brief in place of its replies, and this model as the user."""
    suite = Path(shutil.copytree(EXAMPLES / "conversation/merge-pr", "merge-pr"), "evals/trials.yaml")
    before, _, rest = suite.read_text().partition("    replies:")
    suite.write_text(f"{before}    user: You want {{{{number}}}} merged.\n{rest[rest.index('    expect:') :]}")

    def run(user, command="run"):
        server = scripted_server({"user": user, "agent": MODELS["strong"]}, record=True)
        reached = {"base_url": server.url, "retry_deadline": 0, "price": {"input": 1, "output": 1}}
        settings = {"models": {"compat/agent": reached}, "judge": reached | {"model": "compat/user"}}
        Path("skilltrial.yaml").write_text(json.dumps(settings))
        result = cli(f"{command} merge-pr --direct --json --trials 1")
        return result, [request for request in server.requests if "<brief>" in request.text("user")]

    return run


def test_a_model_plays_the_user_without_seeing_the_checks(played):
    def user(request):
        waits = request.text("user").endswith("pull request?\n</assistant>")
        return "```json\n" + json.dumps({"needs_reply": True, "say": "Yes." if waits else "Great, thanks!"}) + "\n```"

    result, asked = played(user)
    assert (result.json["cells"][0]["passed"], len(asked)) == (1, 2)
    seen = asked[-1].text("user")
    number = seen.split("You want ")[1].split()[0]
    assert number.isdigit() and seen.count(number) == 2
    assert "before_reply" not in seen and "gh pr" not in seen
    agent_alone, _ = played(lambda request: Answer(user(request), input_tokens=1_000_000))
    assert agent_alone.json["cost"] == pytest.approx(result.json["cost"] + 2, abs=0.01)


@pytest.mark.parametrize("fault", ["Sure thing!", '{"needs_reply": true, "say": ""}', Raw(500)])
def test_a_played_users_fault_is_an_error(played, fault):
    result, _ = played(lambda request: fault if "<brief>" in request.text("user") else "ready")
    cell = result.json["cells"][0]
    assert (cell["errors"], cell["failed"]) == (1, 0)
    assert "user-failed" in result.out


@pytest.mark.hosts
async def test_claude_code_keeps_a_skills_hooks_and_its_servers_across_a_reply(play, snapshot_of):
    guard = "hooks: {PreToolUse: [{matcher: Bash, hooks: [{type: command, command: '! grep -q admin || exit 2'}]}]}"
    case = "stubs: {gh: {output: a}}\nreplies: [Go]\nexpect: [not: {called: gh, with: admin}, {called: gh, with: up}]"
    skill = snapshot_of(case, skill={"SKILL.md": f"---\ndescription: d\n{guard}\n---\nGo."})
    serving = Call("Bash", {"command": "echo $$ > pid; exec sleep 600", "run_in_background": True})
    moves = serving, "May I?", "$ gh merge --admin", "$ kill $(cat pid) && gh up", "Done."
    record = await play(skill, *moves, host="claude-code")
    assert (record.outcome, record.trace.tool_uses[1].rejected) == ("pass", "disallowed")


@pytest.mark.hosts
@pytest.mark.parametrize(("meanwhile", "replied_to"), [("Which one?", "Which one?"), ("It is running.", "It is back.")])
async def test_while_a_subagent_works_only_a_question_gets_a_reply(attempt, server, meanwhile, replied_to):
    def model(request):
        said = json.dumps(request.body["messages"])
        if "Do as you see fit" not in said:
            return "Found it." if request.results else Call("Bash", {"command": "sleep 2"})
        if not request.results:
            return Call("Agent", {"description": "d", "prompt": "Look at it.", "run_in_background": True})
        return "It is back." if "Found it." in said else "Fine." if "The red" in said else meanwhile

    server.models["delegating"] = model
    record = await attempt("replies: [The red]\nexpect: [contains: back]", model="delegating", host="claude-code")
    assert (record.outcome, [reply.to for reply in record.trace.user_replies]) == ("pass", [replied_to])
