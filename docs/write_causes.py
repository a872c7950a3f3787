"""Writes the table of causes into docs/causes.md. `make docs` runs it."""

from pathlib import Path

from skilltrial.causes import Cause, Retry

START = "<!-- Written by `make docs` from skilltrial/causes.py. Edit that, not this table. -->\n"
END = "<!-- End of the table of causes. -->\n"
RETRIES = {Retry.NO: "", Retry.AT_END: ", retried", Retry.STOP_MODEL: ", stops the model"}


def with_table(page: str) -> str:
    """The page with today's table between its markers."""
    rows = "".join(f"| `{cause}` | {cause.outcome}{RETRIES[cause.retry]} | {cause.description} |\n" for cause in Cause)
    before, after = page[: page.index(START)], page[page.index(END) :]
    return f"{before}{START}\n| Cause | Outcome | Meaning |\n|---|---|---|\n{rows}\n{after}"


if __name__ == "__main__":
    path = Path(__file__).with_name("causes.md")
    path.write_text(with_table(path.read_text(encoding="utf-8")), encoding="utf-8")
