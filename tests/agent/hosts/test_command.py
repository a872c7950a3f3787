import subprocess
import sys
from pathlib import Path

import pytest
from skilltrial.agent.hosts.registry import host_named
from skilltrial.agent.user import User
from skilltrial.causes import Retry
from skilltrial.errors import InputError, MeasurementError

SUITE = """
cases:
  - name: answers
    prompt: /apple
    expect: [{equals: "4127"}, {tool_used: Bash}, {skill_loaded: true}, {max_turns: 1}]
"""


async def test_it_is_called_with_the_prompt_and_its_stdout_is_the_answer(bench, program):
    bench.play('{"number": 4127}')
    trace = await bench.run(
        program('print(sys.argv[1:], repr(sys.stdin.read()), ask()); print("log", file=sys.stderr)'), "$(a) b"
    )
    assert trace.answer == """['-p', '$(a) b'] '' {"number": 4127}"""


def test_checks_that_it_cannot_answer_are_unavailable_and_headers_do_not_multiply(cli, apple, program):
    (apple / "evals/trials.yaml").write_text(SUITE)
    host = program("ask(); print(4127)")
    ran = cli("run skills --model scripted/careful --header all --trials 1 --direct --json --host", host)
    assert [(cell["passed"], cell["failed"], cell["errors"]) for cell in ran.json["cells"]] == [(0, 0, 1)]
    assert (ran.code, "Run it with --host embedded." in ran.json["findings"][0]["text"]) == (3, True)


def test_a_gate_cannot_pass_on_checks_that_it_cannot_answer(cli, apple, program):
    (apple / "evals/trials.yaml").write_text(SUITE)
    host = program("ask(); print(4127)")
    ran = cli("gate skills --self-check --model scripted/careful --concurrency 2 --direct --json --host", host)
    assert (ran.code, "--host embedded" in ran.out, ran.json["trials"] < 20) == (3, True, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only the sandbox on Linux observes")
def test_what_its_commands_run_and_read_is_observed(cli, apple, program):
    checks = {
        "ran": "script_ran: scripts/checksum.sh",
        "read": "file_read: guide.md",
        "unread": "file_read: other.md",
        "scanned": "file_read: SKILL.md",
    }
    cases = ", ".join(f"{{name: {name}, prompt: Go., expect: [{check}]}}" for name, check in checks.items())
    (apple / "evals/trials.yaml").write_text(f"cases: [{cases}]")
    (apple / "guide.md").write_text("A guide.")
    host = program(
        "ask(); os.chdir('.claude/skills/apple'); open('SKILL.md'); os.system('cat guide.md; scripts/checksum.sh')"
    )
    ran = cli("run skills --model scripted/careful --trials 1 --direct --json --host", host)
    results = {cell["case"]: (cell["passed"], cell["failed"]) for cell in ran.json["cells"]}
    assert results == {"ran": (1, 0), "read": (1, 0), "unread": (0, 1), "scanned": (0, 0)}


def test_a_check_on_a_tool_that_codex_lacks_is_unavailable(cli, apple, program):
    (apple / "evals/trials.yaml").write_text(
        "cases: [{name: read, prompt: Go., expect: [{tool_used: Read}, {max_turns: 1}]},"
        " {name: bash, prompt: Go., expect: [{tool_used: Bash}, {max_turns: 1}]}]"
    )
    program("""post(path="/v1/responses"); print('{"type": "turn.completed"}')""", "codex")
    ran = cli("run skills --model scripted/careful --trials 1 --direct --json --host codex")
    assert {cell["case"]: (cell["passed"], cell["failed"]) for cell in ran.json["cells"]} == {
        "read": (0, 0),
        "bash": (0, 1),
    }


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ('print("Please log in.")', "code 0 without calling the model.*Please log in"),
        ('print(ask()); sys.exit("It broke.")', "code 1 before it had finished.*It broke"),
    ],
)
async def test_a_login_prompt_or_a_crash_is_an_error(bench, program, code, message):
    bench.play("4127")
    with pytest.raises(MeasurementError, match=message):
        await bench.run(program(code), "Hi.")


async def test_hanging_before_any_request_is_an_error(bench, program):
    with pytest.raises(MeasurementError, match="without calling the model"):
        await bench.run(program("time.sleep(60)"), "Hi.", timeout=0.1)


async def test_a_slow_model_uses_none_of_the_trials_time(bench, program):
    def slow(request):
        now[0] += 100
        return "4127"

    now = [0]
    bench.sandbox.clock = lambda: now[0]
    bench.server.models["played"], bench.server.delay = slow, 1.1
    trace = await bench.run(program("print(ask())"), "Hi.", timeout=60)
    assert (trace.ending, trace.answer) == ("answered", "4127")


async def test_it_cannot_read_what_lies_beside_it(bench, program, tmp_path):
    bench.play("4127")
    (tmp_path / "bin/.env").write_text("KEY=secret")
    with pytest.raises(MeasurementError, match=r"PermissionError|FileNotFoundError"):
        await bench.run(program("ask(); print(open(os.path.dirname(__file__) + '/.env').read())"), "Hi.")


async def test_a_program_in_a_virtual_environment_has_its_packages(bench, program, tmp_path):
    bench.play("4127")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    next(tmp_path.glob("lib/*/site-packages")).joinpath("mine.py").write_text("NAME = 'mine'")
    host, script = program("import mine; print(mine.NAME, ask())"), tmp_path / "bin/agent"
    script.write_text(script.read_text().replace("/usr/bin/env python3", f"{tmp_path}/bin/python"))
    assert (await bench.run(host, "Hi.")).answer == "mine 4127"


async def test_cases_that_it_cannot_take_cost_nothing(bench, program):
    host = program("print(ask())")
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="takes one prompt"):
        await bench.run(host, "Hi.", user=User())
    assert "skills" in (await bench.run(host, "Hi.", stop_on_skills=("apple",))).unavailable
    assert not bench.server.requests


@pytest.mark.parametrize(
    ("host", "message"),
    [
        ("claude-code", "npm install -g @anthropic-ai/claude-code"),
        ("codex", "npm install -g @openai/codex"),
        ("command:./absent", "make it executable"),
        ("command:", "Name the program"),
        ("claude", "Use one of: claude-code, codex, command:PROGRAM, embedded"),
        ("codex:x", "Write --host codex."),
    ],
)
def test_a_missing_program_gets_the_fix(cli, monkeypatch, tmp_path, host, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    ran = cli("run checksum --model scripted/careful --direct --host", host)
    assert (ran.code, message in ran.text) == (2, True)


@pytest.mark.parametrize(
    ("host", "executable", "fits", "clashes"),
    [("claude-code", "claude", "anthropic/x", "openai/x"), ("codex", "codex", "openrouter/x", "anthropic/x")],
)
def test_a_model_must_serve_the_hosts_api(program, host, executable, fits, clashes):
    program("", executable)
    host_named(host).check(fits)
    with pytest.raises(InputError, match="speaks only"):
        host_named(host).check(clashes)


@pytest.mark.skipif(sys.platform != "linux", reason="the supervisor is Linux's")
def test_our_own_agent_can_be_a_command_host(apple, outcomes):
    program = Path(__file__).parents[3] / "your_program.sh"
    if Path(sys.prefix) != program.parent / ".venv":
        pytest.skip("your_program.sh uses the checkout's own environment")
    assert outcomes("--model", "scripted/careful", "--host", f"command:{program}") == {"careful": "pass"}


@pytest.mark.skipif(sys.platform != "linux", reason="the supervisor is Linux's")
def test_our_own_agent_as_a_host_cannot_read_the_suites(apple, configure, cli, shell_model):
    program = Path(__file__).parents[3] / "your_program.sh"
    if Path(sys.prefix) != program.parent / ".venv":
        pytest.skip("your_program.sh uses the checkout's own environment")
    suites = [apple / "evals/trials.yaml", program.parent / "fixtures/examples/checksum/apple/evals/trials.yaml"]
    reader = shell_model(f"cat {suites[0]} {suites[1]} 2>&1 | grep -cE 'Permission denied|No such file'")
    configure({"m": lambda request: request.results[0].text if request.results else reader(request)})
    (apple / "evals/trials.yaml").write_text("cases: [{name: refusals, prompt: Go., expect: [equals: '2']}]")
    ran = cli("run skills --direct --json --trials 1 --model compat/m --host", f"command:{program}")
    assert ran.json["cells"][0]["passed"] == 1
