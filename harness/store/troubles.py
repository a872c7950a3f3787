"""What is wrong at night besides a drop, since when, and who has been told."""

from collections.abc import Iterable
from typing import NamedTuple

from .store import Store


class Trouble(NamedTuple):
    subject: str
    """A model, a skill that cannot be read, the night as a whole, or a rule that a case or cell breaks."""
    case: str = ""
    """Empty for the subject as a whole."""
    cause: str = ""


def stands(store: Store, trouble: Trouble) -> bool:
    known = "SELECT 1 FROM troubles WHERE (subject, case_name, cause) = (?, ?, ?)"
    return bool(store.connection.execute(known, trouble).fetchone())


def standing_since(store: Store, signs: Iterable[Trouble], now: str) -> str:
    """When the trouble with these signs began: `now`, unless one of them already stands."""
    signs = set(signs)
    known = "SELECT since FROM troubles WHERE (subject, case_name, cause) = (?, ?, ?)"
    with store.writing() as database:
        since = min((since for sign in signs for (since,) in database.execute(known, sign)), default=now)
        database.executemany("INSERT OR IGNORE INTO troubles VALUES (?, ?, ?, ?)", [(*sign, since) for sign in signs])
    return since


def forget_passed(store: Store, tried: set[tuple[str, str]], found: set[Trouble]) -> None:
    """Lets a trouble's return be news. One whose subject and case were not tried may well still stand."""
    with store.writing() as database:
        standing = map(Trouble._make, database.execute("SELECT subject, case_name, cause FROM troubles").fetchall())
        database.executemany(
            "DELETE FROM troubles WHERE (subject, case_name, cause) = (?, ?, ?)",
            [trouble for trouble in standing if trouble[:2] in tried and trouble not in found],
        )


def sent_alerts(store: Store) -> set[str]:
    return {key for (key,) in store.connection.execute("SELECT key FROM alerts")}


def add_sent_alerts(store: Store, keys: Iterable[str]) -> None:
    with store.writing() as database:
        database.executemany("INSERT OR IGNORE INTO alerts VALUES (?)", [(key,) for key in keys])
