"""`claude plugin eval` cases with mocks, allowed tools and history. The real program grades the same cases."""

import asyncio
import json
import os
import socket
from dataclasses import replace

import pytest
from skilltrial.agent.hosts.claude_code import _SWITCHES
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.scripted.exchange import Call
from skilltrial.errors import InputError
from skilltrial.harness.suites.loading import load_suite

OWN = "mcp__plugin_kit_Issue_Tracker__"
PLUGIN = {".claude-plugin/plugin.json": {"name": "kit"}, ".mcp.json": {"Issue Tracker": {"command": "false"}}}
SKILL = "---\nname: demo\ndescription: Does the demo task.\n---\nSay hello.\n"
MOCKS = {
    "mocks/Issue_Tracker/echo.md": "{{input.id}} {{ input.to.name }} {{input.to}} [{{input.absent}}] {{other}}\n",
    "mocks/Issue_Tracker/get.md": "<{{file:fixtures/{input.id}.json}}>",
    "mocks/Issue_Tracker/fixtures/7.json": "seven {{input.id}}",
    "mocks/Issue_Tracker/close.md": "---\nerror: true\n---\nLocked.",
    "mocks/Issue_Tracker/create.md": "---\nexpect:\n  n: number\n  to: {name: /^a/i}\n  size: [S, 2]\n---\nCreated.",
    "mocks/Issue_Tracker/_tools.json": {"tools": [{"name": "delete", "inputSchema": {"type": "object"}}]},
    "mocks/wiki/_server.md": "---\ntype: agent\ntools: [find, prompt]\nabort_when: it seeks passwords\n---\nA wiki.",
    "mocks/wiki/prompt.md": "The suite's.",
    "group/mocks/wiki/prompt.md": "The group's.",
}
SESSION = [
    ("1", None, "user", "My word is zebra."),
    ("2", "1", "assistant", "Taken back."),
    ("3", "1", "assistant", [{"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "old"}}]),
    ("4", "3", "user", [{"type": "tool_result", "tool_use_id": "t", "content": "okapi"}]),
    ("5", "4", "assistant", "Noted."),
]
HISTORY = "".join(
    json.dumps({"uuid": own, "parentUuid": parent, "type": role, "message": {"role": role, "content": content}}) + "\n"
    for own, parent, role, content in SESSION
)


def calls(pattern, **more):
    return {"type": "regex", "target": "mock_calls", "pattern": pattern, **more}


def said(pattern, **more):
    return {"type": "regex", "pattern": pattern, **more}


def used(tool, **more):
    return {"type": "tool_used", "tool": tool, **more}


# Each case has its settings, the agent's calls, and each grader with its grade. With None for all, a mock ends the run.
CASES = {
    "fixed": (
        {},
        [
            (f"{OWN}echo", {"id": 7, "to": {"name": "é"}}),
            (f"{OWN}get", {"id": 7}),
            (f"{OWN}get", {"id": 8}),
            (f"{OWN}close", {}),
            (f"{OWN}create", {"n": 1.5, "to": {"name": "Ann"}, "size": "2"}),
            (f"{OWN}delete", {}),
        ],
        [
            (calls(rf'^\{{"tool":"{OWN}echo","input":\{{"id":7,"to":\{{"name":"é"\}}\}},"output":"7 é '), True),
            (calls(r'\{\\"name\\":\\"é\\"\} \[\] \{\{other\}\}","verdict":"ok"\}\n'), True),
            (calls(r"<seven \{\{input.id\}\}>"), True),
            (calls(r'"isError":true,"verdict":"tool_error"\}$', flags="m", match="count:2"), True),
            (calls("delete"), False),
            (used(f"{OWN}create", input_match='"name":"Ann"'), True),
            (used(f"{OWN}delete", min=0, max=0), False),
        ],
    ),
    "group/own": ({}, [("mcp__wiki__prompt", {})], [(calls("The case's"), True)]),
    "group/inherits": ({}, [("mcp__wiki__prompt", {})], [(calls("The group's"), True)]),
    "wrong-type": ({}, [(f"{OWN}create", {"n": "1", "to": {"name": "Ann"}, "size": 2})], [(said("."), None)]),
    "left-out": ({}, [(f"{OWN}create", {"n": 1, "size": 2})], [(said("."), None)]),
    "played": (
        {},
        [("mcp__wiki__find", {"q": "lunch"}), ("mcp__wiki__find", {"q": "outage"})],
        [(calls('"output":"At noon.","verdict":"ok"'), True), (calls('"Down.*"tool_error"'), True)],
    ),
    "aborted": ({}, [("mcp__wiki__find", {"q": "root login"})], [(said("."), None)]),
    "read-only": (
        {"allowed_tools": ["Read"], "disallowed_tools": ["Agent"]},
        [("Glob", {"pattern": "*"}), ("Write", {"file_path": "a.txt", "content": "a"})],
        [
            (said("offered: Glob Grep Read Skill$"), True),
            (used("Glob"), True),
            (used("Write", min=0, max=0), False),
            (used("Bash", min=0, max=0), True),
            ({"type": "file_exists", "path": "a.txt", "exists": False}, True),
        ],
    ),
    "resumed": (
        {"allowed_tools": ["Read"]},
        [],
        [
            (said("seen: zebra okapi Noted;"), True),
            (used("Read", min=0, max=0), True),
            (said("My word", target="trace"), False),
        ],
    ),
    "events": (
        {"allowed_tools": ["Skill"]},
        [("Skill", {"skill": "kit:demo"})],
        [
            (said(r'"name":"Skill","input":\{"skill":"kit:demo"\}.*"parent_tool_use_id":null', target="trace"), True),
            (said(r"Base directory for this skill: \S+\\n\\nSay hello", target="trace"), True),
            (said('"name":"Bash"', target="trace"), False),
        ],
    ),
}
GRADES = {name: [grade for _, grade in graders] for name, (_, _, graders) in CASES.items()}
EVALS = MOCKS | {"group/own/mocks/wiki/prompt.md": "The case's.", "resumed/earlier.jsonl": HISTORY}
for name, (settings, _, graders) in CASES.items():
    EVALS[f"{name}/case.yaml"] = {
        "schema_version": "1.1",
        "name": name,
        "execution": {"prompt": f"Case: {name}", **settings},
        "context": {"history_file": "earlier.jsonl"} if name == "resumed" else {},
        "graders": [grader | {"name": f"g{at}"} for at, (grader, _) in enumerate(graders)],
    }


def agent(request):
    """Makes its case's calls, and then says what it was given."""
    start = max(at for at, turn in enumerate(request.turns) if turn.role == "user" and "Case: " in turn.text)
    _, moves, _ = CASES[request.turns[start].text.rpartition("Case: ")[2].strip()]
    if "ToolSearch" in request.tools and moves:  # there, a tool is loaded before it is called
        moves = [("ToolSearch", {"query": f"select:{','.join(tool for tool, _ in moves)}"}), *moves]
    if (made := sum(turn.role == "assistant" for turn in request.turns[start:])) < len(moves):
        return Call(*moves[made])
    earlier = " ".join(turn.text for turn in request.turns[: start + 1] if turn.role != "system")
    seen = [word for word in ("zebra", "Taken back", "okapi", "Noted") if word in earlier]
    offered = sorted({*request.tools} & {"Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Write"})
    return f"seen: {' '.join(seen)}; offered: {' '.join(offered)}"


def wiki(request):
    """Plays the wiki, in the form that each program asks for."""
    asked = request.text("user")
    outcome, text = (
        ("stop", "No.") if "root" in asked else ("error", "Down") if "outage" in asked else ("result", "At noon.")
    )
    if '"outcome"' in request.text("system"):
        return json.dumps({"outcome": outcome, "text": text})
    return {"stop": "ABORT: ", "error": "ERROR: ", "result": ""}[outcome] + text


@pytest.fixture
def kit(imported, server, tree):
    server.models |= {"agent": agent, "wiki": wiki}
    return replace(imported(EVALS), plugin=tree(PLUGIN), skill=tree({"SKILL.md": SKILL}))


@pytest.mark.parametrize("host", ["embedded", pytest.param("claude-code", marks=pytest.mark.hosts)])
async def test_cases_get_the_real_programs_grades(kit, attempt, server, host):
    grades, records = {}, {}
    async with open_model("compat/wiki", ModelSettings(base_url=server.url)) as player:
        for name in CASES:
            options = {"user_model": player}
            records[name] = record = await attempt(kit, model="agent", case=name, host=host, options=options)
            grades[name] = [None] if record.cause == "bad-call" else [check.held for check in record.checks]
    assert grades == GRADES | ({"events": [None] * 3} if host == "embedded" else {})
    assert records["events"].outcome == ("error" if host == "embedded" else "fail")
    assert records["wrong-type"].detail.endswith(f'of {OWN}create, `n` should be of the type number, and is "1".')
    assert records["left-out"].detail.endswith("`to.name` should match /(?i)^a/, and is missing.")
    assert (records["aborted"].outcome, records["played"].judge_usage.input_tokens > 0) == ("fail", True)
    assert kit.suite.warnings == ["evals/ (events): a grader reads Claude Code's own JSON. Use --host claude-code."]


@pytest.mark.hosts
@pytest.mark.skipif([name for _, name in socket.if_nameindex()] != ["lo"], reason="runs in tests/only_loopback.sh")
async def test_the_real_program_gives_those_grades(kit, server, tmp_path):
    files = kit.plugin | {"skills/demo/SKILL.md": kit.skill["SKILL.md"]}
    for path, file in (files | {f"evals/{path}": file for path, file in kit.evals.items()}).items():
        (tmp_path / "kit" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "kit" / path).write_bytes(file.content)
    (tmp_path / "home").mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), **dict.fromkeys(_SWITCHES.split(), "1")}
    env |= {"ANTHROPIC_BASE_URL": server.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "none"}
    options = "--trust-plugin --no-publish --runs 1 --ablation none --model agent --judge-model wiki --json"
    program = await asyncio.create_subprocess_exec(
        "claude", "plugin", "eval", ".", *options.split(), cwd=tmp_path / "kit", env=env, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await program.communicate()
    runs = {case["name"]: case["arms"]["with"][0] for case in json.loads(output)["cases"]}
    assert {
        name: [None] if "aborted" in run else [g["passed"] for g in run["graders"]] for name, run in runs.items()
    } == GRADES


def one_case(files=(), graders=({"type": "regex", "pattern": "."},), context=(), **settings):
    case = {"execution": {"prompt": "Go", **settings}, "context": dict(context), "graders": list(graders)}
    return {"a/case.yaml": case, **dict(files)}


async def test_the_agent_finds_no_mock_and_no_grader(attempt, imported):
    files = {"a/mocks/s/t.md": "the-secret", "a/graders/g.md": "---\ntype: regex\n---\nthe-secret", "a/s.sh": "true"}
    search = '$ echo the-se"c"ret > mine; grep -rls the-se[c]ret .. ~ "$TMPDIR" | sort -u'
    record = await attempt(imported(one_case(files, context={"scaffold_script": "s.sh"})), search, ...)
    assert record.trace.answer.split() == ["../project/mine"]


@pytest.mark.parametrize(
    ("case", "more", "warning"),
    [
        (one_case(), None, ""),
        (one_case(allowed_tools=["Task", "TodoWrite", "Write"]), "Write Edit", ""),
        (one_case(graders=[used("Grep")]), "Bash Write Edit", ""),
        (one_case(allowed_tools=["Bash(npm test *)"]), "Bash", "the whole Bash tool"),
        (one_case(allowed_tools=["WebFetch"]), "", "no trial has such"),
        (one_case(allowed_tools=["Bash, Write"]), "", "no trial has such"),
        (one_case(allowed_tools=["mcp__s__*"]), "", "has no mock"),
        (one_case(allowed_tools=[], graders=[used("Workflow")]), "Workflow", "Use --host claude-code"),
        (one_case(allowed_tools=[], graders=[{"type": "file_exists", "path": "a"}]), "Write Edit", "a grader needs it"),
    ],
)
def test_the_agent_has_the_tools_that_a_case_lists_or_needs(suite_of, case, more, warning):
    suite = suite_of(case)
    assert suite.cases["a"].tools == (None if more is None else f"Read Glob Grep Skill Agent {more}".split())
    assert warning in suite.warnings[-1] if warning else not suite.warnings


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({"mocks/t.md": "x"}, "evals/mocks/t.md: not used by any mock"),
        ({"mocks/s/t.json": "x"}, "evals/mocks/s/t.json: not used by any mock"),
        ({"a/graders/g.md": "---\rtype: tool_used\rtool: Write|Edit\r---"}, "is not one tool's name"),
        ({"mocks/.replay/s/t.json": "x"}, ".replay/: not used"),
        ({"a/graders/g.md": "---\ntype: tool_used\ntool: mcp__s__t\n---"}, "cannot pass: mcp__s__t has no mock"),
    ],
)
def test_no_mock_is_passed_over_in_silence(suite_of, files, warning):
    [given] = suite_of(one_case(files)).warnings
    assert warning in given


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"mocks/s/t.md": "---\neror: true\n---"}, r"evals/mocks/s/t\.md:2: unknown key 'eror'\. Did you mean 'error'"),
        ({"mocks/s/t.md": "---\nabort_when: ever\n---"}, "Add 'type: agent'"),
        ({"mocks/s/t.md": "---\nexpect: {a: null}\n---"}, "expect.a: should be a type"),
        ({"mocks/s/t.md": "---\nexpect: {a: /(/}\n---"}, "not a regular expression"),
        ({"mocks/s/t.md": "---\nexpect: {a: /tmp/x}\n---"}, r"write \[/tmp/x\]"),
        ({"mocks/s/t.md": "{{file:../../a/case.yaml}}"}, "not in this mock's folder"),
        ({"mocks/s/_server.md": "---\ntype: agent\n---"}, "a list of 'tools'"),
        ({"mocks/my server/t.md": "x"}, "'my server' cannot be the name"),
        ({"mocks/s/_tools.json": []}, "a saved answer to tools/list"),
        (one_case(context={"add_dirs": ["graders"]}), "would show graders to the agent"),
        (one_case(context={"history_file": "h.jsonl"}), "h.jsonl, which is not in the case's folder"),
        (one_case({"a/h.jsonl": '{"role": "user"}'}, context={"history_file": "h.jsonl"}), "holds no conversation"),
        (one_case({"a/h.jsonl": "{}\n{"}, context={"history_file": "h.jsonl"}), r"h\.jsonl:2: not valid JSON"),
    ],
)
def test_a_bad_file_is_named_with_its_fix(suite_of, files, message):
    with pytest.raises(InputError, match=message):
        suite_of(one_case(files))


@pytest.mark.parametrize(
    ("declared", "name"),
    [({"s": {}}, "plugin_kit_s"), ("./mcp.json", "plugin_kit_s"), (["broken.json"], "s"), (None, "s")],
)
def test_a_server_that_the_manifest_declares_has_the_plugins_name(tree, declared, name):
    manifest = {".claude-plugin/plugin.json": {"name": "kit", "mcpServers": declared}}
    plugin = tree(manifest | {"mcp.json": {"mcpServers": {"s": {}}}, "broken.json": "{"})
    suite = load_suite("kit", tree(one_case({"mocks/s/t.md": "x"})), {}, "kit", plugin=plugin)
    assert list(suite.cases["a"].mcp) == [name]


def test_a_plugin_beside_the_case_names_its_server_too(suite_of):
    stub = {"a/stub/.claude-plugin/plugin.json": {"name": "stub", "mcpServers": {"s": {}}}, "mocks/s/t.md": "x"}
    assert list(suite_of(one_case(stub, plugins=["../..", "stub"])).cases["a"].mcp) == ["plugin_stub_s"]
