"""`skilltrial replay`."""

from pathlib import Path

from ..harness import DEFAULT_STORE


def replay(
    trial: int,
    /,
    *,
    store: Path = DEFAULT_STORE,
    skill: Path | None = None,
    config: Path | None = None,
    sandbox: bool = True,
) -> int:
    """Rebuild a trial's workspace, keep it, and rerun its commands against today's skill. No model is called.

    Parameters
    ----------
    trial
        The trial's id, as a report gives it.
    store
        The folder that holds the runs.
    skill
        The skill's folder, if it is no longer where the run found it.
    config
        The settings file, if not the nearest skilltrial.yaml.
    sandbox
        With --no-sandbox, the recorded commands can do whatever you can.
    """
    import asyncio

    from rich.console import Console

    from ..harness.replay import replay_trial
    from ..harness.settings import load_settings
    from ..reports.blocks import print_blocks
    from ..reports.replay import account

    settings = load_settings({"store": store, "config": config, "sandbox": sandbox})
    done = asyncio.run(replay_trial(trial, settings, skill))
    print_blocks(account(done), Console())
    return 0
