"""What the user asked for. The command line, the flows and the Python API all take this."""

from dataclasses import dataclass, field
from pathlib import Path

from . import DEFAULT_STORE


@dataclass(kw_only=True)
class Request:
    model: list[str] = field(default_factory=list)
    """A model as provider/name. Repeat to compare."""
    header: list[str] = field(default_factory=list)
    """located (the default), none, base-directory, xml, env, resolved, or all. Repeat to compare."""
    host: list[str] = field(default_factory=list)
    """embedded (the default), claude-code, codex or command:PROGRAM. Repeat to compare."""
    location: list[str] = field(default_factory=list)
    """Where the skill is installed: project (the default), personal, agents, awkward, assistant, or all."""
    case: list[str] = field(default_factory=list)
    """Only this case, as NAME or SKILL/NAME. Takes wildcards, and repeats."""
    lift: bool | None = None
    """Also run without the skill, and report the difference. Not in a gate."""
    trials: int | None = None
    """Trials in each cell (20). In a gate, the same as --max-pairs."""
    seed: int | None = None
    """Decides every fixture. Drawn and printed if absent."""
    concurrency: int | None = None
    """Trials under way at once (16)."""
    base_url: str | None = None
    """The Chat Completions server of compat/ models."""
    judge: str | None = None
    """The model that grades rubrics."""
    threshold: float | None = None
    """The lowest acceptable pass rate, from 0 to 1."""
    max_trials: int | None = None
    """Stop after this many trials in all."""
    max_cost: float | None = None
    """Stop after this many US dollars."""
    store: Path = DEFAULT_STORE
    """The folder that keeps runs and reports."""
    config: Path | None = None
    """The settings file, if not the nearest skilltrial.yaml."""
    sandbox: bool = True
    """With --no-sandbox, a model's commands can do whatever you can."""
