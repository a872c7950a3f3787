"""The command that runs the embedded agent alone."""

from datetime import date
from typing import Annotated

from cyclopts import Parameter

DEFAULT_MODEL = "openrouter/anthropic/claude-haiku-4.5"


def agent(
    *,
    prompt: Annotated[str, Parameter(name=("--prompt", "-p"), allow_leading_hyphen=True)],
    model: str = DEFAULT_MODEL,
    header: str = "located",
    base_url: str | None = None,
    max_turns: int = 50,
    timeout: float = 1800,
    sandbox: bool = True,
) -> int:
    """Run the embedded agent in the current folder, with the skills installed there, and print only its answer.

    Parameters
    ----------
    prompt
        Plain words, or /name and arguments.
    model
        PROVIDER/NAME. By default, openrouter/anthropic/claude-haiku-4.5.
    header
        How a skill's body is presented: located, none, base-directory, xml, env or resolved.
    base_url
        The server of a compat/ model.
    max_turns
        The most replies that the model may make.
    timeout
        The most seconds that the agent's commands may take together.
    sandbox
        With --no-sandbox, the model's commands can do whatever you can.
    """
    import asyncio
    import sys

    from skilltrial.errors import InputError

    from ..agent.hosts.interface import Task
    from ..agent.standalone import run_here, skills_dirs_here
    from ..harness.wording import visible

    def warn(message: str) -> None:
        print(f"skilltrial: {visible(message)}", file=sys.stderr)

    task = Task(prompt, skills_dirs_here(), header, max_turns, timeout, date=date.today().isoformat())
    trace = asyncio.run(run_here(task, model, base_url, confined=sandbox, warn=warn))
    if trace.ending == "skill-aborted":
        raise InputError(visible(trace.answer))
    if trace.answer:
        print(visible(trace.answer) if sys.stdout.isatty() else trace.answer)
    if trace.ending != "answered":
        warn(f"The agent did not finish ({trace.ending}).")
        return 1
    return 0
