"""Sends a night's alerts, each once, through Prefect's notification blocks."""

import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING, cast

from skilltrial.errors import InputError, MeasurementError

from ..harness.nightly.verdict import what_happened
from ..harness.run import Finding, Run
from ..harness.settings import Alerts
from ..harness.store import Store
from ..harness.store.nightly import Problem, add_sent_alerts, close_problems, open_problems, sent_alerts
from .prefect_server import named_server, switch_off_telemetry

if TYPE_CHECKING:
    from prefect.blocks.abstract import NotificationBlock

Channel = Callable[[str, str], Awaitable[None]]
"""Takes a subject and a text, and raises if they were not delivered."""


logger = logging.getLogger(__name__)

_NIGHT = Problem("nightly")
_MOST_LINES = 20
_LONGEST_LINE = 500


async def alert_findings(store: Store, run: Run) -> None:
    """Sends what a finished night found, and adds to its verdict whatever could not be delivered."""
    verdict, alerts = run.verdict, run.plan.settings.alerts
    assert verdict
    findings = verdict.findings + run.plan.notes
    verdict.findings += await _send_news(store, alerts, findings)
    store.save_run(run)
    # An error with no model or skill to blame would otherwise pass in silence.
    if verdict.interrupted or (verdict.status == "error" and not any(finding.since for finding in findings)):
        await alert_failed_night(store, alerts, verdict.headline)
    else:
        close_problems(store, tried={_NIGHT[:2]}, found=set())


async def alert_failed_night(store: Store | None, alerts: Alerts, text: str) -> None:
    """Says that a night went wrong as a whole. Without a store to remember that, a repeat is better than silence."""
    finding, undelivered = Finding(status="error", subject=_NIGHT.subject, text=text), None
    if store:
        with suppress(MeasurementError):
            finding.since = open_problems(store, [_NIGHT], datetime.now(UTC).isoformat())
            undelivered = await _send_news(store, alerts, [finding])
    if undelivered is None:
        undelivered = [await _deliver(name, channel, [finding]) for name, channel in _channels(alerts).items()]
    for failure in filter(None, undelivered):
        logger.warning("%s: %s", failure.subject, failure.text)


async def _send_news(store: Store, alerts: Alerts, findings: list[Finding]) -> list[Finding]:
    """Sends each channel what it has not heard. Returns what could not be delivered, which is tried again next time.

    A problem is known by its subject and by the night on which it began.
    """
    heard, failures = sent_alerts(store), []
    for name, channel in _channels(alerts).items():
        keyed = [(f"{name} {found.status} {found.subject} {found.since}", found) for found in findings if found.since]
        news = [found for key, found in keyed if key not in heard]
        if news and (failure := await _deliver(name, channel, news)):
            failures.append(failure)
        else:
            add_sent_alerts(store, dict(keyed))
    return failures


async def _deliver(name: str, channel: Channel, news: list[Finding]) -> Finding | None:
    """Sends one alert, and returns why that failed, if it did."""
    # Only an error can quote something long. Any other finding may end in a command, which must stay whole.
    lines = [
        f"{problem.subject}: {problem.text}"[: _LONGEST_LINE if problem.status == "error" else None]
        for problem in news[:_MOST_LINES]
    ]
    if len(news) > _MOST_LINES:
        lines.append(f"{len(news) - _MOST_LINES} more are in the report.")
    subject = f"skilltrial: {'; '.join(dict.fromkeys(map(what_happened, news)))}"
    try:
        # Chat services read <...> as a mention or a link.
        await channel(subject, "\n".join(lines).replace("<", "‹"))
    except Exception as error:
        # The error's own text may hold the URL, which is a secret.
        text = f"The alert was not delivered ({type(error).__name__}). It will be tried again next night."
        return Finding(status="error", subject=name, text=text)
    return None


def check_channels(alerts: Alerts) -> None:
    """Refuses alerts that could not be delivered, before a night needs them."""
    for variable in filter(None, (alerts.webhook_variable, alerts.slack_variable)):
        if not os.environ.get(variable, "").startswith(("http://", "https://")):
            raise InputError(f"skilltrial.yaml sends alerts to {variable}, but that variable holds no URL. Set it.")
    if alerts.blocks and not named_server():
        raise InputError("skilltrial.yaml names saved Prefect blocks. Set PREFECT_API_URL to the server that has them.")


def _channels(alerts: Alerts) -> dict[str, Channel]:
    switch_off_telemetry()
    found: dict[str, Channel] = {}
    # Without a server named, Prefect would start one in the user's own home.
    if alerts.blocks and named_server():
        found |= {slug: partial(_notify_saved, slug) for slug in alerts.blocks}
    if alerts.webhook_variable and alerts.webhook_variable in os.environ:
        found["webhook"] = partial(_post, alerts.webhook_variable, {"subject": "{{subject}}", "text": "{{body}}"})
    if alerts.slack_variable and alerts.slack_variable in os.environ:
        # Prefect's own Slack block takes only Slack's hosts, which rules out relays and compatible servers.
        found["slack"] = partial(_post, alerts.slack_variable, {"text": "*{{subject}}*\n{{body}}"})
    return found


async def _post(variable: str, payload: dict[str, str], subject: str, text: str) -> None:
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    fields = {"name": "skilltrial", "url": os.environ[variable], "json_data": payload}
    await CustomWebhookNotificationBlock.model_validate(fields).anotify(text, subject)


async def _notify_saved(slug: str, subject: str, text: str) -> None:
    from prefect.blocks.core import Block

    block = cast("NotificationBlock", await Block.aload(slug))
    with block.raise_on_failure():
        # Prefect picks the blocking form inside a blocking flow.
        if isawaitable(sending := block.notify(text, subject)):
            await sending
