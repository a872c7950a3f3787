"""`skilltrial init`."""

from pathlib import Path
from shlex import quote


def init(skill: Path, /) -> int:
    """Write a first suite for a skill. Nothing is ever overwritten.

    Parameters
    ----------
    skill
        The skill's folder. An empty or new folder gets a small example skill as well.
    """
    from ..harness.starter import start

    folder, written = start(skill)
    for path in written:
        print(f"Wrote {folder / path}")
    print(
        f"Edit the suite as its comments say, then: skilltrial run {quote(str(folder))} --direct --model PROVIDER/NAME"
    )
    return 0
