"""Tells whether a trial's outcome may rest on a tool call that the server took for text."""

import re

from ...agent.providers.conversation import unreadable_call
from ...agent.tools.workspace import WORKSPACE_TOOLS
from ...agent.trace import Trace
from ...fixtures.spec import parts_of
from ..checks.conduct import ConductCheck
from ..checks.files import Unchanged
from ..checks.negation import Not
from ..suites.case import Case

_TOOL = rf"`?(?:{'|'.join([*WORKSPACE_TOOLS, 'Skill'])})\b`?"
_ASKS_FOR_A_CALL = re.compile(
    r"(?i:\b(?:show|explain|describe|write|print|quote|give|format|convert|example|syntax|how|what)\b)"
    r"(?:(?!\b(?:with|using|via|by)\b)[^.?!\n]){0,80}?\b"
    rf"(?:(?i:(?:tool|function)[ _-]?(?:call|use|code))|{_TOOL} call|call (?:to |of )?(?:the )?{_TOOL})"
)


def raise_if_call_was_lost(case: Case, trace: Trace, model: str, *, failed: bool) -> None:
    """Raises `MeasurementError` if a reply reads like a call that could matter, and nobody asked to see one."""
    if trace.stray_call == "none" or any(map(_ASKS_FOR_A_CALL.search, (case.prompt, case.system))):
        return
    if trace.stray_call == "likely":
        raise unreadable_call(model, "left the model's tool call in the text of its reply")
    if failed or _forbids_something(case):
        raise unreadable_call(model, "seems to have left the model's tool call in its reply or its thoughts")


def _forbids_something(case: Case) -> bool:
    """Whether the case could pass just because a call was never made."""
    return case.trigger is False or any(
        isinstance(part, Unchanged)
        or (isinstance(part, Not) and not part.reads_answer)
        or (isinstance(part, ConductCheck) and getattr(part, "max", None) is not None)
        for part in parts_of(case.expect)
    )
