"""Tells people what a night found wrong, once."""

from ...harness.nightly.verdict import what_happened
from ...harness.project import Alerts
from ...harness.run import Finding
from ...harness.store import Store
from ...harness.store.nightly import add_sent_alerts, sent_alerts
from .channels import Channel, channels

_MOST_LINES = 20
_LONGEST_LINE = 500


async def send_news(store: Store, alerts: Alerts, findings: list[Finding]) -> list[Finding]:
    """Sends each channel what it has not heard. Returns what could not be delivered, which is tried again next time.

    A problem is known by its subject and by the night on which it began.
    """
    heard, failures = sent_alerts(store), []
    for name, channel in channels(alerts).items():
        keyed = [(f"{name} {found.status} {found.subject} {found.since}", found) for found in findings if found.since]
        news = [found for key, found in keyed if key not in heard]
        if news and (failure := await deliver(name, channel, news)):
            failures.append(failure)
        else:
            add_sent_alerts(store, dict(keyed))
    return failures


async def deliver(name: str, channel: Channel, news: list[Finding]) -> Finding | None:
    """Returns why it failed, if it did."""
    lines = [f"{problem.subject}: {problem.text}"[:_LONGEST_LINE] for problem in news[:_MOST_LINES]]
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
