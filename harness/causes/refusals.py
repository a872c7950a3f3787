"""No trial can write to /tmp, where a user's agent could. A skill that asks for it is unmeasured, not broken."""

import re
from collections.abc import Iterator

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.trace import ToolUse, Trace
from ..skills.snapshot import Snapshot
from ..trial.footprints import is_injected

_IN_TMP = re.compile(r"(?<![\w./$})~])(?:/private|/var)?/tmp(?![\w.-])(?:/[\w./-]*+)?")
_REFUSAL = re.compile(r"(?i)permission denied|operation not permitted|EACCES|unable to open database")


def excuse_refused_tmp(snapshot: Snapshot, trace: Trace) -> None:
    """Only for a path that the skill's own files name. One that the model chose is the model's doing."""
    refusals = sorted({path for use in trace.tool_uses for path in _refused_paths(use.output)})
    if not refusals:
        return
    chosen = {path for use in trace.tool_uses if not is_injected(use) for path in _paths_given_to(use)}
    for source, file in (snapshot.plugin | snapshot.skill).items():
        if b"/tmp" not in file.content:
            continue
        for named in dict.fromkeys(_IN_TMP.findall(file.content.decode(errors="replace"))):
            for path in refusals:
                if _is_asked_for(path, named.rstrip("."), chosen):
                    raise MeasurementError(
                        Cause.HARD_CODED_TMP,
                        f"{source} names {named}, and the sandbox refused {path}, as trials cannot share /tmp. "
                        "Have the skill use $TMPDIR, mktemp or tempfile, or pass --no-sandbox.",
                    )


def _refused_paths(output: str) -> Iterator[str]:
    for line in output.splitlines() if "/tmp" in output else ():
        if _REFUSAL.search(line):
            yield from _IN_TMP.findall(line)


def _paths_given_to(use: ToolUse) -> list[str]:
    return _IN_TMP.findall(" ".join(map(str, use.arguments.values())))


def _is_asked_for(refused: str, named: str, chosen: set[str]) -> bool:
    if named.rstrip("/").endswith("/tmp"):  # the rest of the name is worked out, unless the model supplied it
        return not any(_overlap(refused, path) for path in chosen)
    return _overlap(refused, named.rstrip("X"))  # mktemp fills in the Xs


def _overlap(one: str, other: str) -> bool:
    """A name may end in a variable, and `mkdir -p` is refused at the first folder."""
    return one.startswith(other) or (other.startswith(f"{one}/") and not one.endswith("/tmp"))
