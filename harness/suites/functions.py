"""Runs a suite's own Python, confined, and where no agent can see it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.sandbox import Policy, open_sandbox
from ...agent.trace import Trace
from ...fixtures.dice import Dice
from ...fixtures.fixture import Fixture
from ...fixtures.recipe import MAX_BYTES
from ...fixtures.tree import File, Tree, under
from ..checks.check import shortened
from ..trial.workspace import COMMAND_SECONDS, Workspace

RUNNER = Path(__file__).with_name("python_runner.py")


@dataclass(frozen=True)
class SuiteFunctions:
    evals: Tree
    policy: Policy

    async def compute(self, function: str, fixture: Fixture, dice: Dice) -> Any:
        return await self._call(function, fixture, dice, {}, {})

    async def judge(self, function: str, fixture: Fixture, trace: Trace, outputs: Tree) -> Any:
        outcome = {"answer": trace.answer, "steps": [step.model_dump() for step in trace.steps]}
        return await self._call(function, fixture, fixture.dice("judge", function), outcome, outputs)

    async def _call(self, function: str, fixture: Fixture, dice: Dice, outcome: dict[str, Any], outputs: Tree) -> Any:
        trial = {"vars": fixture.variables, **outcome}
        request = {"function": function, "seed": dice.seed, "judging": bool(outcome), "trial": trial}
        tree = {"runner.py": File(RUNNER.read_bytes()), "request.json": File(json.dumps(request).encode())}
        for folder, files in {"evals": self.evals, "outputs": outputs, **fixture.sections}.items():
            tree |= under(folder, files)
        async with open_sandbox(self.policy) as sandbox:
            await Workspace(sandbox).write(sandbox.project, tree)
            env = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "TZ": "UTC"}
            done = await sandbox.run(["python3", "-B", "runner.py"], timeout=COMMAND_SECONDS, env=env)
            try:
                reply = json.loads(sandbox.read("result.json", MAX_BYTES))
                if "error" in reply:
                    raise MeasurementError(Cause.PYTHON_FAILED, shortened(reply["error"]))
                return reply["value"] if "value" in reply else sandbox.read("result.bin", MAX_BYTES)
            except (OSError, ValueError):
                how = f"ran for more than {COMMAND_SECONDS:.0f} s" if done.timed_out else f"died with {done.exit_code}"
                raise MeasurementError(
                    Cause.PYTHON_FAILED, f"evals/{function} {how}. {shortened(done.errors)}"
                ) from None
