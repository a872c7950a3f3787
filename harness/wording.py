"""Writes numbers, names and commands for people, the same way in every format."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable
from functools import cache
from math import floor, log10
from pathlib import Path

from .record import NO_VALUE, Axes
from .stats.comparisons import Difference
from .stats.intervals import wilson

_ARMS = {"with": "with skill", "without": "without skill"}

# Controls, which drive terminals and are illegal in XML, and the marks that hide or reorder text.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def visible(text: str) -> str:
    """Spells out each character that would act or hide instead of being seen."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def clip(text: str, limit: int) -> str:
    """Shortens text by cutting out its middle, since an error is usually at the end."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [... {len(text) - limit:,} characters left out ...] {text[-(limit // 2) :]}"


def is_scripted(*names: str) -> bool:
    """Says whether any of these model names or reported versions is that of a scripted model."""
    return any(name.startswith("scripted/") for name in names)


def command(verb: str, subject: int | str, store: Path, *options: str) -> str:
    """Writes a `skilltrial` command that works when pasted into any folder.

    Where the program is not on PATH, as after `make demo`, it is named by its path.
    """
    program = _program(sys.argv[0], os.environ.get("PATH"))
    return shlex.join([program, verb, str(subject), *options, "--store", str(store.absolute())])


@cache
def _program(called: str, search: str | None) -> str:
    is_off_path = Path(called).name == "skilltrial" and not shutil.which("skilltrial", path=search)
    return str(Path(called).absolute()) if is_off_path else "skilltrial"


def night_of(run_id: str) -> str:
    """Writes the date in UTC with which a run's id begins."""
    return f"{run_id[:4]}-{run_id[4:6]}-{run_id[6:8]}"


def label(axes: Axes, names: Iterable[str]) -> str:
    """Joins the values of the named axes."""
    present = [name for name in names if axes.get(name, NO_VALUE) != NO_VALUE]
    return ", ".join(_ARMS[axes[name]] if name == "arm" else axes[name] for name in present)


def describe_axes(axes: Axes) -> str:
    """Writes each axis with its value, as in "host embedded, location project"."""
    return ", ".join(f"{axis} {value}" for axis, value in axes.items() if value != NO_VALUE)


def counted(count: int, noun: str) -> str:
    """Writes a count with its noun, as in "1 trial" or "2 trials"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 10, separator: str = ", ") -> str:
    """Joins the first few names, and says how many more there are."""
    names = list(names)
    return separator.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def joined(names: Iterable[str], most: int = 5, last: str = "and") -> str:
    """Lists names as a sentence does, as in "a, b and c"."""
    names = list(names)
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if 1 < len(names) <= most else listed(names, most)


def percent(rate: float) -> str:
    """Writes a rate as a whole percentage, keeping 0% and 100% for never and always."""
    whole = round(rate * 100)
    return "<1%" if whole == 0 < rate else ">99%" if whole == 100 and rate < 1 else f"{whole}%"


def rate_with_interval(count: int, total: int) -> str:
    """Writes a rate, its 95% interval and its counts, as in "50% (29-71) 9/18"."""
    if not total:
        return "not measured"
    low, high = wilson(count, total)
    # No number of trials makes a rate certain, so an interval never rounds to 0-0 or 100-100.
    return f"{percent(count / total)} ({min(low * 100, 99):.0f}-{max(high * 100, 1):.0f}) {count}/{total}"


def points(gap: Difference) -> str:
    """Writes a difference and its interval in percentage points, as in "+100 (+66 to +100)"."""
    if not gap.pairs:
        return "not measured"

    def signed(share: float) -> str:
        # A limit that only just clears zero must not read as zero.
        digits = -floor(log10(abs(100 * share))) if 0 < abs(share) < 0.01 else 0
        return f"{100 * share:+z.{digits}f}"

    return f"{signed(gap.mean)} ({signed(gap.low)} to {signed(gap.high)})"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 0.1 or cost == 0 else f"${cost:.4f}" if cost >= 0.0001 else "<$0.0001"


def tokens(count: float) -> str:
    return f"{count:.0f}" if count < 1000 else f"{count / 1e3:.1f}k" if count < 1e6 else f"{count / 1e6:.1f}M"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
