"""Whole runs in which some trials misbehave, each beside a healthy one."""

import json
import resource
import sys
from xml.etree import ElementTree

import pytest
from skilltrial.agent.sandbox import Policy, open_sandbox
from skilltrial.agent.sandbox.linux import launcher, limits
from skilltrial.agent.sandbox.policy import MEGABYTE
from skilltrial.agent.scripted.exchange import Answer, Call, Raw
from skilltrial.errors import MeasurementError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")

HOLD_MEMORY = "python3 -c 'import time; x = b\"x\" * 100_000_000; time.sleep(60)'"
CODEX = """#!/usr/bin/env python3
import os, tomllib, urllib.request as web
url = tomllib.load(open(os.path.expanduser("~/.codex/config.toml"), "rb"))["model_providers"]["trial"]["base_url"]
web.urlopen(web.Request(url + "/responses", b'{{"input": []}}', {{"x-api-key": os.environ["TRIAL_API_KEY"]}}))
print({events!r})
"""
ODD = "a\0b\x1b]0;title\x07\x1b[2J\ufffe\x85"


def test_limits_come_from_the_project_and_spare_other_trials(apple, configure, outcomes, shell_model):
    models = {
        "loops": lambda request: Call("Bash", {"command": "true"}),
        "forks": shell_model("for _ in $(seq 30); do sleep 60 & done; wait"),
        "swells": shell_model(HOLD_MEMORY),
        "fills": shell_model("for n in 1 2 3; do head -c 900000 /dev/zero > $n; done; sleep 60"),
        "removes": shell_model('rm -rf "$HOME"/../*', "true"),
        "lingers": shell_model("setsid sleep 60 &"),
    }
    configure(models, max_processes=20, max_memory_mb=80, max_disk_mb=1)
    assert outcomes() == {
        "careful": "pass",
        "loops": "turn-limit",
        **dict.fromkeys(("forks", "swells", "fills"), "over-limit"),
        **dict.fromkeys(("removes", "lingers"), "wrong-value"),
    }


async def test_quick_commands_cannot_creep_past_the_limit_on_disk(monkeypatch):
    monkeypatch.setattr(launcher, "DISK_OVERSHOOT", MEGABYTE)
    async with open_sandbox(Policy(max_disk=MEGABYTE)) as sandbox:
        for number in range(40):
            await sandbox.run(["sh", "-c", f"head -c 900000 /dev/zero > {number}"], timeout=60)
        assert len(sandbox.files()) < 40


@pytest.fixture
def full_container(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000\n")
    (tmp_path / "memory.stat").write_text("anon 500\nfile 900\nshmem 450\n")
    monkeypatch.setattr(limits, "CONTAINER", tmp_path)


def test_when_memory_runs_short_a_large_trial_is_an_error(apple, configure, outcomes, shell_model, cli, full_container):
    configure({"large": shell_model(HOLD_MEMORY), "slow": shell_model("sleep 0.3")})
    assert outcomes() == {"careful": "pass", "slow": "wrong-value", "large": "error"}
    assert "Lower --concurrency" in cli("report --format json").out


async def test_when_the_disk_runs_short_a_large_trial_is_an_error(monkeypatch):
    monkeypatch.setattr(limits, "DISK_RESERVE", 1 << 62)
    monkeypatch.setattr(limits, "MIN_EVICTION_SIZE", MEGABYTE)
    async with open_sandbox(Policy()) as sandbox:
        assert (await sandbox.run(["sleep", "0.2"], timeout=60)).exit_code == 0
        with pytest.raises(MeasurementError, match="running out of disk"):
            await sandbox.run(["sh", "-c", "head -c 2000000 /dev/zero > big; sleep 60"], timeout=30)


def test_odd_characters_reach_every_report_as_text(apple, configure, outcomes, shell_model, cli):
    (apple / "evals/trials.yaml").write_text(
        "cases: [{name: odd, prompt: /apple, expect: [{contains: nothing, of: files}, {contains: nothing, of: all}]}]"
    )

    def calls(text):
        tools = [Call("Bash", {"command": text}), Call("Write", {"file_path": text, "content": text})]
        return lambda request: text if request.results else Answer(text, (*tools, Call(text, {text: text})))

    models = {
        "names": shell_model(r"printf '\033[2J\0\377'; echo a > $'\xff\n\x1b[2J'; echo b > $'\xed\xa0\x80'; ls"),
        "controls": calls(ODD),
        "surrogates": calls("\ud800 \udcff"),
        "errs": lambda request: (
            Raw(400, {"error": {"message": ODD + "\ud800"}}) if "apple" in request.text("user") else "ok"
        ),
    }
    configure(models)
    assert [name for name, outcome in outcomes().items() if outcome in ("pass", "error")] == ["errs"]
    reports = {name: cli("report --format", name) for name in ("table", "json", "csv", "markdown", "html", "junit")}
    for shown in (*reports.values(), *(cli("show", trial) for trial in range(1, 6))):
        assert shown.code == 0, shown.err
        assert not {"\0", "\x1b", "\x07"} & set(shown.out)
    assert ElementTree.fromstring(reports["junit"].out.encode()).find(".//failure") is not None


def test_few_descriptors_at_high_concurrency_only_make_trials_wait(apple, configure, spawn):
    configure()
    few = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (130, 130))  # noqa: E731
    out, _ = spawn("run skills --direct --json --trials 60 --concurrency 60", preexec_fn=few).communicate()
    (cell,) = json.loads(out)["cells"]
    assert cell["passed"] == 60


def test_half_a_surrogate_pair_from_a_host_is_stored(apple, outcomes, cli, tmp_path, monkeypatch):
    """JavaScript cuts long output between the halves."""
    events = [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "cut \ud83d"}},
        {"type": "turn.completed"},
    ]
    (program := tmp_path / "codex").write_text(CODEX.format(events="\n".join(map(json.dumps, events))))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert outcomes("--host", "codex", "--model", "scripted/careful") == {"careful": "skill-not-loaded"}
    assert "cut" in cli("show 1").text
