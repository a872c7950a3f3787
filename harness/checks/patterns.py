"""Compiles and runs a suite's regular expressions, within limits, so that none can hang a run."""

import asyncio
import re
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...fixtures.spec import PLACEHOLDER, SCALAR, RegexText

SECONDS = 1.0
SECONDS_PER_MEGABYTE = 0.2
MAX_UNROLLED = 1_000_000


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import regex  # Unlike `re`, it can time out.

    # The engine unrolls the least count of a repeat, and repeats of groups multiply.
    unrolled = len(pattern)
    plain = 1
    for closes_group, count in re.findall(r"(\)?)\{(\d{1,12})[,}]", pattern):
        unrolled *= max(int(count), 1) if closes_group else 1
        plain = max(plain, 1 if closes_group else int(count))
    if unrolled * plain > MAX_UNROLLED:
        raise ValueError("the repeat counts in this regular expression are too large. Use * or +")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None


def checked_pattern(pattern: str) -> RegexText:
    """Returns the pattern if it compiles, and raises `ValueError` if not."""
    _compiled(PLACEHOLDER.sub("x", pattern))
    return RegexText(pattern)


Pattern = Annotated[str, SCALAR, AfterValidator(checked_pattern)]


def find(pattern: str, text: str, at_most: int = 1) -> list[str]:
    """Finds up to `at_most` matches. It blocks for up to a second or so, so call it in a thread."""
    seconds = SECONDS + SECONDS_PER_MEGABYTE * len(text) / 1e6
    try:
        matches = _compiled(str(pattern)).finditer(text, timeout=seconds, concurrent=True)
        return [match[0] for _, match in zip(range(at_most), matches, strict=False)]
    except ValueError as error:
        raise MeasurementError(Cause.CHECK_FAILED, f"{pattern}: {error}.") from None
    except (TimeoutError, MemoryError):
        raise MeasurementError(
            Cause.CHECK_FAILED,
            f"The regular expression {pattern} took more than {seconds:.0f} s. Remove its nested repeats.",
        ) from None


async def matching(pattern: str | None, candidates: dict[int, list[str]]) -> list[int]:
    """The keys that have a text in which the pattern is found. No pattern takes them all."""
    if pattern is None:
        return list(candidates)
    return await asyncio.to_thread(
        lambda: [key for key, texts in candidates.items() if any(find(pattern, text) for text in texts)]
    )
