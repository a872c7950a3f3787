import os
import signal
import socket
from functools import partial
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Broken, Raw
from skilltrial.agent.scripted.models import MODELS
from skilltrial.harness.planning import draft_matrix
from skilltrial.harness.store import Store

pytestmark = pytest.mark.usefixtures("scriptless")


def test_a_week_of_learning_then_one_alert_for_a_drop_until_it_is_accepted(cli, night, webhook, edit):
    night = partial(night, trials=6)
    week = [night().json for _ in range(7)]
    assert all("1 learning" in report["headline"] for report in week)
    assert len({report["seed"] for report in week}) == 7
    good = night().json
    assert "1 steady" in good["headline"]

    edit("skills/apple/SKILL.md", "ripe", "sour")
    assert night().code == 1
    night("--model scripted/literal", trials=1)  # leaving the cell out does not make its drop news again
    assert night().code == 1
    (alert,) = webhook.alerts
    assert (
        f"sudden drop from 100% to 0%. Changed since the last good night ({good['run']}): the skill." in alert["text"]
    )

    assert cli("prune --keep-days 0").out == "Traces dropped: 58.\n"
    assert night().code == 1
    assert "new reference: 1." in cli("nightly --accept").out
    after = night()
    assert (after.code, "1 learning" in after.json["headline"], len(webhook.alerts)) == (0, True, 1)


def test_an_outage_alerts_once_though_a_budget_meets_it_in_turns_and_again_if_it_returns(
    night, webhook, orchard, scripted_server
):
    models = {}
    server = scripted_server({"moody": lambda request: models["tonight"](request)})

    def alerts_after(model):
        models["tonight"] = model
        night(f"--model compat/moody --base-url {server.url} --max-trials 1")
        return len(webhook.alerts)

    down, up = lambda _: Raw(401), MODELS["careful"]
    assert [alerts_after(model) for model in (down, down, up, up, up, down)] == [1, 1, 1, 1, 1, 2]
    assert webhook.alerts[0]["subject"] == "skilltrial: could not measure"


def test_a_standing_error_is_told_once_across_other_nights_and_hides_no_new_one(night, webhook, orchard):
    with open("skills/fig/evals/trials.yaml", "a") as suite:
        suite.write("    setup: [exit 1]\n")
    assert [night(f"skills/{name}").code for name in ("fig", "pear", "fig")] == [3, 0, 3]
    assert len(webhook.alerts) == 1
    Path("skills/fig/evals/trials.yaml").write_text("cases: [")
    assert [night().code for _ in range(2)] == [3, 3]
    assert len(webhook.alerts) == 2


def test_a_killed_night_is_told_by_the_next(night, webhook):
    with Store(Path("runs"), create=True) as store:
        killed = draft_matrix([], {}, "nightly").start(store)
    assert [night().code for _ in range(2)] == [0, 0]
    (alert,) = webhook.alerts
    assert f"{killed.id} never finished" in alert["text"]


def test_an_interrupted_night_alerts(night, webhook, scripted_server):
    def model(request):
        if "`ripe`" in request.text("user"):
            os.kill(os.getpid(), signal.SIGTERM)
            return Broken("stall")
        return MODELS["careful"](request)

    line = f"--model compat/stopped --base-url {scripted_server({'stopped': model}).url} --concurrency 1"
    assert [night(line).code for _ in range(2)] == [130, 130]
    (alert,) = webhook.alerts
    assert "interrupted by SIGTERM" in alert["text"]


def test_a_night_without_a_store_alerts_slack(night, webhook):
    Path("skilltrial.yaml").write_text("models: scripted/careful\nalerts: {slack_variable: ALERT_URL}")
    Path("runs").write_text("A file is in the way.")
    assert night().code == 2
    assert webhook.alerts[0]["text"].startswith("*skilltrial: could not measure*\nnightly: runs: cannot hold a store")


@pytest.mark.slow
def test_a_dead_prefect_server_is_named_and_alerts(spawn, apple, webhook, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        api = {"PREFECT_API_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}/api", "PREFECT_HOME": str(tmp_path)}
        night = spawn("nightly", env=os.environ | api | {"PREFECT_CLIENT_MAX_RETRIES": "0"})
        _, errors = night.communicate()
    assert (night.returncode, "Traceback" in errors) == (3, False)
    (alert,) = webhook.alerts
    assert "PREFECT_API_URL cannot be reached" in alert["text"]


def test_an_undelivered_alert_is_shown_without_its_url_and_sent_again(night, webhook):
    webhook.status = 500
    lost = night("--model anthropic/claude-haiku-4-5")
    assert ("not delivered" in lost.out, "secret-path" in lost.text) == (True, False)
    webhook.status = 200
    night("--model anthropic/claude-haiku-4-5")
    assert len(webhook.alerts) == 1


def test_a_night_that_cannot_start_alerts_too(night, webhook):
    night()
    Path("skilltrial.yaml").write_text("modles: []")
    assert [night().code, night().code] == [2, 2]
    (alert,) = webhook.alerts
    assert "modles" in alert["text"]


def test_a_missing_alert_url_is_found_before_it_is_needed(night, monkeypatch):
    monkeypatch.delenv("ALERT_URL")
    assert "ALERT_URL" in night().err


@pytest.mark.parametrize(
    ("budget", "turns"),
    [(2, ["apple", "fig", "pear", "apple"]), (4, ["apple fig", "apple pear"]), (1, ["apple", "fig"])],
)
def test_a_budget_rotates_through_the_skills(night, orchard, budget, turns):
    reports = [night(f"--max-trials {budget}", trials=2) for _ in turns]
    assert [" ".join(cell["skill"] for cell in report.json["cells"] if cell["passed"]) for report in reports] == turns
    assert {report.code for report in reports} == {0}


def test_nights_do_not_overlap(night):
    with Store(Path("runs"), create=True) as store, store.claim("nightly", ""):
        assert "still under way" in night().err
