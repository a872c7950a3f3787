"""Tells people of a drop or of a night that could not measure: once, through Prefect's notification blocks."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from ...agent.errors import InputError
from ...harness.project import Alerts
from ...harness.run import Finding
from ...harness.store import Store, watch
from ..prefect_server import switch_off_telemetry

if TYPE_CHECKING:
    from prefect.blocks.abstract import NotificationBlock

_MOST_LINES = 20
_LONGEST_LINE = 500


def check_channels(alerts: Alerts) -> None:
    for variable in filter(None, (alerts.webhook_variable, alerts.slack_variable)):
        if not os.environ.get(variable, "").startswith(("http://", "https://")):
            raise InputError(f"skilltrial.yaml sends alerts to the URL in {variable}, which holds none. Set it.")
    if alerts.blocks and not os.environ.get("PREFECT_API_URL"):
        raise InputError("skilltrial.yaml names saved Prefect blocks. Set PREFECT_API_URL to the server that has them.")


async def send_news(store: Store, alerts: Alerts, findings: list[Finding]) -> list[Finding]:
    """Sends each channel what it has not heard. Returns what could not be delivered, which is tried again next time."""
    problems = [finding for finding in findings if finding.status in ("regression", "error")]
    before, sent, failures = watch.sent_alerts(store), set[str](), []
    for channel, open_block in _channels(alerts).items():
        standing = {f"{channel} {p.status} {p.subject} {p.since}": p for p in problems}
        news = [problem for key, problem in standing.items() if key not in before]
        try:
            if news:
                await _send(await open_block(), news)
            sent |= standing.keys()
        except Exception as error:
            sent |= standing.keys() & before
            # The error's own text may hold the URL, which is a secret.
            text = f"The alert was not delivered ({type(error).__name__}). It will be tried again next night."
            failures.append(Finding(status="error", subject=channel, text=text))
    # Forgetting a problem that has passed lets its return be news.
    watch.save_sent_alerts(store, sent)
    return failures


async def _send(block: "NotificationBlock", news: list[Finding]) -> None:
    dropped = any(problem.status == "regression" for problem in news)
    lines = [f"{problem.subject}: {problem.text}"[:_LONGEST_LINE] for problem in news[:_MOST_LINES]]
    if len(news) > _MOST_LINES:
        lines.append(f"{len(news) - _MOST_LINES} more are in the report.")
    # Chat services read <...> as a mention or a link.
    body = "\n".join(lines).replace("<", "‹")
    with block.raise_on_failure():
        await block.notify(body, f"skilltrial: {'a pass rate dropped' if dropped else 'could not measure'}")


def _channels(alerts: Alerts) -> dict[str, Callable[[], Awaitable["NotificationBlock"]]]:
    channels = {slug: partial(_saved_block, slug) for slug in alerts.blocks}
    if alerts.webhook_variable:
        channels["webhook"] = partial(_webhook, alerts.webhook_variable)
    if alerts.slack_variable:
        channels["slack"] = partial(_slack, alerts.slack_variable)
    switch_off_telemetry()
    return dict(channels)


async def _webhook(variable: str) -> "NotificationBlock":
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    payload = {"subject": "{{subject}}", "text": "{{body}}"}
    return CustomWebhookNotificationBlock.model_validate(
        {"name": "skilltrial", "url": os.environ[variable], "json_data": payload}
    )


async def _slack(variable: str) -> "NotificationBlock":
    from prefect.blocks.notifications import SlackWebhook

    return SlackWebhook.model_validate({"url": os.environ[variable]})


async def _saved_block(slug: str) -> "NotificationBlock":
    from prefect.blocks.core import Block

    return cast("NotificationBlock", await Block.aload(slug))
