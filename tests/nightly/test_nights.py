import shutil
from pathlib import Path

import pytest
from skilltrial.harness.store import Store

SCRIPT = Path("skills/apple/scripts/checksum.sh")


@pytest.fixture
def night(cli, apple, webhook):
    return lambda more="": cli(f"nightly --direct --json --trials 6 {more}")


def test_a_week_of_learning_then_one_alert_for_a_drop_until_it_is_accepted(cli, night, webhook):
    week = [night().json for _ in range(7)]
    assert all("1 learning" in report["headline"] for report in week)
    assert len({report["seed"] for report in week}) == 7
    good = night().json
    assert "1 steady" in good["headline"]

    SCRIPT.write_text(SCRIPT.read_text().replace("sha256sum", "md5sum"))
    assert [night().code for _ in range(3)] == [1, 1, 1]
    (alert,) = webhook.alerts
    assert (
        f"sudden drop from 100% to 0%. Changed since the last good night ({good['run']}): the skill." in alert["text"]
    )

    assert cli("prune --keep-days 0").out == "Traces dropped: 66.\n"
    assert night().code == 1
    assert "new reference: 1." in cli("nightly --accept").out
    after = night()
    assert (after.code, "1 learning" in after.json["headline"], len(webhook.alerts)) == (0, True, 1)


def test_an_outage_alerts_once_and_again_if_it_returns(night, webhook):
    outage = "--model anthropic/claude-haiku-4-5"
    assert [(night(more).code, len(webhook.alerts)) for more in (outage, outage, "", outage)] == [
        (3, 1),
        (3, 1),
        (0, 1),
        (3, 2),
    ]
    assert webhook.alerts[0]["subject"] == "skilltrial: could not measure"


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
    [(6, ["apple", "fig", "pear", "apple"]), (12, ["apple fig", "apple pear"]), (1, ["apple", "fig"])],
)
def test_a_budget_rotates_through_the_skills(night, apple, budget, turns):
    for name in ("fig", "pear"):
        suite = Path(shutil.copytree(apple, apple.parent / name), "evals/trials.yaml")
        suite.write_text(suite.read_text().replace("/apple", f"/{name}"))
    reports = [night(f"--max-trials {budget}") for _ in turns]
    assert [" ".join(cell["skill"] for cell in report.json["cells"] if cell["passed"]) for report in reports] == turns
    assert {report.code for report in reports} == {0}


def test_nights_do_not_overlap(night):
    with Store(Path("runs"), create=True) as store, store.claim("nightly", ""):
        assert "still under way" in night().err
