"""Where alerts go: each channel is one of Prefect's notification blocks."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING, cast

from skilltrial.errors import InputError

from ...harness.project import Alerts
from ..prefect_server import switch_off_telemetry

if TYPE_CHECKING:
    from prefect.blocks.abstract import NotificationBlock

Channel = Callable[[str, str], Awaitable[None]]
"""Takes a subject and a text, and raises if they were not delivered."""


def check_channels(alerts: Alerts) -> None:
    for variable in filter(None, (alerts.webhook_variable, alerts.slack_variable)):
        if not os.environ.get(variable, "").startswith(("http://", "https://")):
            raise InputError(f"skilltrial.yaml sends alerts to the URL in {variable}, which holds none. Set it.")
    if alerts.blocks and not os.environ.get("PREFECT_API_URL"):
        raise InputError("skilltrial.yaml names saved Prefect blocks. Set PREFECT_API_URL to the server that has them.")


def channels(alerts: Alerts) -> dict[str, Channel]:
    switch_off_telemetry()
    found: dict[str, Channel] = {}
    # Without a server named, Prefect would start one in the user's own home.
    if os.environ.get("PREFECT_API_URL"):
        found |= {slug: partial(_notify_saved, slug) for slug in alerts.blocks}
    if alerts.webhook_variable:
        found["webhook"] = partial(_post, alerts.webhook_variable, {"subject": "{{subject}}", "text": "{{body}}"})
    if alerts.slack_variable:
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
