"""Writes the commands that a report offers. Each names its store and its run, so it works from any folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..harness.nightly.verdict import accept_command
from ..harness.run import Run
from ..harness.skills.folders import SETTINGS_FILE
from ..harness.wording import command
from .blocks import Command

# A stored verdict may end in one of these, with the store as it was named then.
_STORED_COMMAND = re.compile(r"(?<=:) \S*skilltrial'? (?:(run|mutate) --resume=|nightly --accept)[^\n]*$")


@dataclass(frozen=True)
class Commands:
    """The commands on one run."""

    store: Path
    run: Run

    def show(self, trial: int, *options: str, of_run: str | None = None) -> Command:
        return Command(command("show", trial, self.store, *options, "--run", of_run or self.run.id), trial)

    def files(self, trial: int) -> Command:
        return Command(self.show(trial, "--files", f"trial-{trial}").text)

    def replay(self, trial: int) -> Command:
        plan = self.run.plan
        settings = Path(plan.settings_file or Path(plan.folder, SETTINGS_FILE)).absolute()
        config = ["--config", str(settings)] if plan.folder and settings.is_file() else []
        return Command(command("replay", trial, self.store, "--run", self.run.id, *config))

    def report(self, *options: str) -> Command:
        return Command(command("report", self.run.id, self.store, *options))

    def split(self, text: str, cells: Sequence[int] = ()) -> tuple[str, Command | None]:
        """Takes the command off the end of a verdict's text, and writes it anew for where the store is now.

        `cells` are those that a night's finding is about.
        """
        if not (found := _STORED_COMMAND.search(text)):
            return text, None
        if found[1]:
            return text[: found.start()], Command(command(found[1], f"--resume={self.run.id}", self.store))
        return text[: found.start()], Command(accept_command(self.store, self.run, cells))
