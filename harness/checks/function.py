"""A check written in Python, beside the suite."""

from typing import TYPE_CHECKING, Self

from pydantic import PrivateAttr
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...fixtures.fixture import Fixture
from ...fixtures.oracles import Function
from .check import Check, Observation

if TYPE_CHECKING:
    from .evidence import Evidence


class PythonCheck(Check):
    key = "python"
    python: Function
    """`FILE.py:FUNCTION` in `evals/`. It is given the trial, and returns True or False, or that and a reason."""

    _fixture: Fixture = PrivateAttr()

    @property
    def reads_answer(self) -> bool:
        return True

    async def bound(self, fixture: Fixture) -> Self:
        check = self.model_copy()
        check._fixture = fixture
        return check

    async def observe(self, evidence: "Evidence") -> Observation:
        outputs = evidence.workspace.contents(evidence.workspace.files())
        match await evidence.functions.judge(self.python, self._fixture, evidence.trace, outputs):
            case bool(held):
                return Observation(held, actual=evidence.trace.answer)
            case [bool(held), str(reason)]:
                return Observation(held, actual=evidence.trace.answer, evidence=reason)
            case other:
                raise MeasurementError(
                    Cause.PYTHON_FAILED,
                    f"{self.python} returned {other!r:.100}. Return True or False, or (False, 'why').",
                )
