"""Nights that go wrong as a whole. Nobody is watching, so each must become an alert."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from skilltrial.errors import InputError, MeasurementError

from ...harness.project import Alerts
from ...harness.request import Request
from ...harness.run import Finding
from ...harness.settings import project_of
from ...harness.store import Store
from ...harness.store.nightly import Problem, close_problems, last_night, open_problems
from .alerts import deliver, send_news
from .channels import channels

_NIGHT = Problem("nightly")


@contextmanager
def mishaps_reported(request: Request) -> Iterator[None]:
    try:
        yield
    except (InputError, MeasurementError) as error:
        report_mishap(request, str(error))
        raise
    except Exception as error:
        # A stranger's error may quote a secret.
        report_mishap(request, f"It stopped on an unexpected {type(error).__name__}. Its log has the details.")
        raise


def report_mishap(request: Request, text: str) -> None:
    for failure in asyncio.run(_send(request, Finding(status="error", subject=_NIGHT.subject, text=text))):
        print(f"skilltrial: {failure.subject}: {failure.text}", file=sys.stderr)


def forget_mishaps(store: Store) -> None:
    close_problems(store, tried={_NIGHT[:2]}, found=set())


async def _send(request: Request, mishap: Finding) -> list[Finding]:
    alerts = _alerts(request)
    try:
        with Store(request.store, create=alerts != Alerts()) as store:
            mishap.since = open_problems(store, [_NIGHT], datetime.now(UTC).isoformat())
            return await send_news(store, alerts, [mishap])
    except (InputError, MeasurementError):
        # The store cannot remember what was said, and a repeat is better than silence.
        failures = [await deliver(name, channel, [mishap]) for name, channel in channels(alerts).items()]
        return list(filter(None, failures))


def _alerts(request: Request) -> Alerts:
    """Today's settings may be the very thing that is broken. The last night's serve then."""
    with suppress(InputError):
        return project_of(request).alerts
    with suppress(InputError), Store(request.store) as store:
        if last := last_night(store):
            return last.plan.project.alerts
    return Alerts()
