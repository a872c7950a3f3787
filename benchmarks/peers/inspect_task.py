"""The checksum trial for Inspect AI, in its favour: unconfined, with no display and no login shell."""

import hashlib
import os
import secrets
import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import Tool, tool
from inspect_ai.util import sandbox


@tool
def bash() -> Tool:
    async def execute(command: str) -> str:
        """Runs a command.

        Args:
            command: What to run.
        """
        # Inspect writes sample files without the run bit.
        return (await sandbox().exec(["bash", "-c", f"bash {command}"])).stdout

    return execute


def sample() -> Sample:
    # The space keeps Inspect from reading the text as a path or as base64.
    data, folder = f"data {secrets.token_hex(32)}", os.environ["SKILL_FOLDER"]
    return Sample(
        input=os.environ["SKILL_PROMPT"],
        target=hashlib.sha256(data.encode()).hexdigest()[:8],
        files={f"{folder}/data.txt": data, f"{folder}/scripts/checksum.sh": os.environ["SKILL_SCRIPT"]},
    )


os.environ.update(SCRIPTED_API_KEY="none", SCRIPTED_BASE_URL=os.environ["SERVER_URL"])
width = int(os.environ["CONCURRENCY"])
dataset = [sample() for _ in range(int(os.environ["TRIALS"]))]
(log,) = inspect_ai.eval(
    inspect_ai.Task(dataset=dataset, solver=[use_tools(bash()), generate()], scorer=includes(), sandbox="local"),
    model="openai-api/scripted/careful",
    max_connections=width,
    max_samples=width,
    max_subprocesses=width,
    display="none",
    log_dir="logs",
)
sys.exit(0 if log.results and log.results.scores[0].metrics["accuracy"].value == 1 else "Not every trial passed.")
