"""Runs a suite's own Python, confined, and where no agent can see it."""

import json
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.sandbox import Policy, open_sandbox
from ...agent.trace import Trace
from ...fixtures.fixture import Fixture
from ...fixtures.fixture_spec import MAX_BYTES
from ...fixtures.randomness import SeededRandom
from ...fixtures.tree import File, Tree, digest_of, under
from ..checks.check import shortened
from .workspace import COMMAND_SECONDS, TrialWorkspace

RUNNER = Path(__file__).with_name("python_runner.py")
_LONGEST_KEPT = 20_000


@dataclass(frozen=True)
class SuitePython:
    """Calls the functions in a suite's Python files, each in a sandbox of its own."""

    evals: Tree
    policy: Policy
    computed: dict[str, str] = field(default_factory=dict)
    """Small results as JSON, by a hash of all that the call was given. A call that is here is not made again."""

    async def compute(self, function: str, fixture: Fixture, rng: SeededRandom) -> Any:
        """Calls a generator or an oracle."""
        given = {path: file for path, file in self.evals.items() if path != "trials.yaml"}
        call = [function, rng.seed, fixture.variables, *map(digest_of, (given, *fixture.sections.values()))]
        key = sha256(json.dumps(call).encode()).hexdigest()[:32]
        if key in self.computed:
            return json.loads(self.computed[key])
        value = await self._call(function, fixture, rng, {}, {})
        if not isinstance(value, bytes) and len(text := json.dumps(value)) <= _LONGEST_KEPT:
            self.computed[key] = text
        return value

    async def judge(self, function: str, fixture: Fixture, trace: Trace, outputs: Tree) -> Any:
        """Calls a check, which is also given the trace and the project's files."""
        outcome = {"answer": trace.answer, "steps": [step.model_dump() for step in trace.steps]}
        return await self._call(function, fixture, fixture.rng("judge", function), outcome, outputs)

    async def _call(
        self, function: str, fixture: Fixture, rng: SeededRandom, outcome: dict[str, Any], outputs: Tree
    ) -> Any:
        trial = {"vars": fixture.variables, **outcome}
        request = {"function": function, "seed": rng.seed, "judging": bool(outcome), "trial": trial}
        tree = {"runner.py": File(RUNNER.read_bytes()), "request.json": File(json.dumps(request).encode())}
        for folder, files in {"evals": self.evals, "outputs": outputs, **fixture.sections}.items():
            tree |= under(folder, files)
        async with open_sandbox(self.policy) as sandbox:
            await TrialWorkspace(sandbox).write(sandbox.project, tree)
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
