"""A cell's drift in plain words, and accepting it as the new reference."""

from ..record import Axes
from ..store import Store, watch
from ..store.watch import CellNight
from .drift import Drift, assess
from .history import Night


def drift_of(nights: list[CellNight]) -> Drift:
    return assess([Night(night.passed, night.measured, night.cells) for night in nights])


def drop_text(drift: Drift, nights: list[CellNight]) -> str:
    alarm = drift.alarms[-1]
    good = nights[alarm.last_good]
    pace = "A sudden drop" if alarm.pace == "sudden" else "A slow slide"
    changed = ", ".join(_changes(good, nights[alarm.raised])) or "nothing of ours, nor the model's reported version"
    return (
        f"{pace} from {drift.reference:.0%} to {drift.recent:.0%}. Changed since the last good night ({good.run}): "
        f"{changed}. If this is the new normal: skilltrial nightly --accept"
    )


def _changes(then: CellNight, now: CellNight) -> list[str]:
    differs = {
        "the skill": then.skill_digest != now.skill_digest,
        "the suite": then.suite_digest != now.suite_digest,
        f"the model's reported version ({then.model_version} to {now.model_version})": (
            then.model_version != now.model_version
        ),
    }
    return [what for what, changed in differs.items() if changed]


def accept(store: Store, axes: Axes) -> bool:
    """Starts the reference afresh from the cell's last drop or change. A cell with neither keeps its own."""
    nights = watch.history(store, axes)
    drift = drift_of(nights)
    starts = [place for place in range(1, len(nights)) if _changes(nights[place - 1], nights[place])]
    if drift.state == "dropped":
        starts.append(drift.alarms[-1].raised)
    if starts:
        watch.restart_reference(store, axes, nights[max(starts)].run)
    return bool(starts)
