"""`skilltrial show`: prints one stored trial."""

from pathlib import Path

from ..harness import DEFAULT_STORE


def show(trial: int, /, *, store: Path = DEFAULT_STORE, json: bool = False) -> int:
    """Show one trial: the exact prompt, each command and its output, and expected against actual.

    Parameters
    ----------
    trial
        The trial's id, as a report gives it.
    store
        The folder that holds the runs.
    json
        Print the whole stored record as JSON.
    """
    from rich.console import Console

    from ..harness.store import Store
    from ..reports.blocks import Paragraph, print_blocks
    from ..reports.transcript import transcript

    with Store(store) as opened:
        record = opened.record(trial)
        result = opened.latest_attempt(trial)
    if json:
        print(record.model_dump_json(indent=2, ensure_ascii=True))
        return 0
    blocks = list(transcript(trial, record, store))
    if result != trial:
        blocks.insert(0, Paragraph(f"This attempt was made again. Trial {result} is the one that counts.", "warning"))
    print_blocks(blocks, Console())
    return 0
