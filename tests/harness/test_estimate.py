import json
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.agent.scripted.models import MODELS

PRICE = {"input": 10, "output": 50, "cached": 1}
SUITE = Path("skills/apple/evals/trials.yaml")


def counting(answer, prompt, cached, **more):
    """A model that gives an answer, and reports these tokens."""

    def model(request):
        usage = {"prompt_tokens": prompt + len(request.tools), "completion_tokens": 100, **more}
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
        message = {"content": answer(request)}
        return Raw(200, {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})

    return model


@pytest.fixture
def project(apple, scripted_server):
    def write(expect="{contains: ok}", price=PRICE, **usage):
        SUITE.write_text(f"cases: [{{name: a, prompt: Agree., expect: [{expect}]}}]")
        models = {"m": counting(lambda _: "ok", 40_000, 30_000, **usage), "j": counting(MODELS["judge"], 9_000, 0)}
        reached = {"base_url": scripted_server(models).url, "price": price}
        judge = {"model": "compat/j", **reached, "price": {"input": 1, "output": 2}}
        Path("skilltrial.yaml").write_text(json.dumps({"models": {"compat/m": reached}, "judge": judge}))

    return write


def test_a_guess_says_so_gives_a_range_and_depends_on_the_host(cli, tmp_path, monkeypatch):
    (tmp_path / "claude").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    line = "run checksum --dry-run --model anthropic/claude-haiku-4-5"
    embedded, claude = (cli(f"{line} --json --host {host}").json for host in ("embedded", "claude-code"))
    assert 5 < claude["tokens"] / embedded["tokens"] < 10
    assert embedded["cost_low"] < embedded["cost"] < claude["cost"] < claude["cost_high"]
    assert "Guessed for 1 cell" in cli(line).text
    assert not Path("runs").exists()


@pytest.mark.parametrize("expect", ["{contains: ok}", "{rubric: It says `ok`.}"])
def test_stored_trials_give_the_cost_of_the_next_run_even_after_pruning(cli, project, edit, expect):
    project(expect)
    ran = cli("run skills --direct --json --trials 5").json
    assert "of the input cached" in cli("report").text
    cli("prune --keep-days 0")
    forecast = cli("run skills --dry-run --json --trials 10").json
    assert (forecast["measured_cells"], forecast["guessed_cells"]) == (1, 0)
    assert (forecast["cost"], forecast["tokens"]) == (pytest.approx(2 * ran["cost"]), 2 * ran["tokens"])
    assert 0.6 < ran["cached_share"] == pytest.approx(forecast["cached_share"])
    assert forecast["cost_low"] < forecast["cost"] < forecast["cost_high"] < 1.5 * forecast["cost"]

    assert cli("run skills --dry-run --json --lift").json["guessed_cells"] == 1
    edit("skills/apple/SKILL.md", "description:", "description: Now")
    changed = cli("run skills --dry-run --json --trials 10").json
    assert (changed["changed_cells"], changed["cost_high"] > forecast["cost_high"]) == (1, True)


def test_what_a_server_billed_prices_a_model_that_has_no_price(cli, project):
    project(price=None, cost=0.25)
    assert cli("run skills --dry-run --json").json["unpriced"] == ["compat/m"]
    cli("run skills --direct --trials 1")
    assert cli("run skills --dry-run --json --trials 4").json["cost"] == 1
