"""A gate's result in plain words."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..run import WORST_FIRST, Finding, Plan, Verdict, worst_status
from ..stats.gate.records import GateResult, Pair, UnitResult
from ..stats.gate.settings import GateSettings
from ..wording import counted


class Result(NamedTuple):
    trial_id: int
    score: float | None
    cause: str
    detail: str


Results = Mapping[Pair, Mapping[str, Result]]
"""Each pair's results, by side."""


def gate_verdict(
    plan: Plan, gate: GateResult, results: Results, coverage: list[Finding], stopped: str | None
) -> Verdict:
    settings = plan.project.gate
    measured = [finding for unit in gate.units for finding in _findings(unit, results, settings)]
    if any(finding.status == "regression" for finding in measured):
        # The first regression ends the gate, which is no fault of the skills that it cut short.
        measured = [f.model_copy(update={"status": "note"}) if f.status == "inconclusive" else f for f in measured]
    findings = sorted(measured + coverage, key=lambda finding: (*WORST_FIRST, "note").index(finding.status))
    everything = findings + plan.notes
    status = worst_status(finding.status for finding in everything)
    subjects = ", ".join(list(dict.fromkeys(f.subject for f in everything if f.status == status))[:5])
    match status:
        case "regression":
            headline = f"Regression in {subjects}."
        case "error":
            headline = f"Could not measure {subjects}."
        case "inconclusive":
            headline = f"Inconclusive for {subjects}" + (f": {stopped}." if stopped else ".")
            if gate.more_trials:
                headline += f" About {gate.more_trials:,} more trials would settle it."
        case "pass" if any(unit.unit.paired for unit in gate.units):
            headline = (
                f"No regression: a drop of {_points(settings.drop)} is ruled out wherever old and new were compared."
            )
        case _:
            headline = "Only new cases were run." if gate.units else "Nothing was run: no chosen case meets a change."
    # Edited cases and --require-suite block on purpose, whatever the evidence.
    waived = status == "inconclusive" and settings.allow_inconclusive and all(n.status == "note" for n in plan.notes)
    return Verdict(status=status, headline=headline, findings=findings, waived=waived)


def _findings(result: UnitResult, results: Results, settings: GateSettings) -> Iterator[Finding]:
    unit = result.unit
    subject = f"{unit.skill} · {unit.model}" + ("" if unit.paired else " (new cases)")
    pairs = {pair: sides for pair, sides in results.items() if pair.unit is unit}
    errors = [side for sides in pairs.values() for side in sides.values() if side.score is None]
    text, trials = _explanation(result, settings), []
    if result.verdict == "regression":
        text += _cause_that_grew(pairs)
        trials = (
            [pairs[result.example][side].trial_id for side in ("old", "new")[-unit.sides :]] if result.example else []
        )
    if errors:
        first = f"The first error ({errors[0].cause}): {errors[0].detail}"
        if result.verdict == "error":
            text, trials = f"{text} {first}", [errors[0].trial_id]
        else:
            rule = "Each counted at its worst towards a pass, and not towards a regression."
            note = f"Trials that ended in an error: {len(errors)}. {rule} {first}"
            yield Finding(status="note", subject=subject, text=note, trials=[errors[0].trial_id])
    yield Finding(status=result.verdict, subject=subject, text=text, trials=trials)
    if result.failing_cases and result.finding in ("held", "no-floor"):
        text = f"These cases never passed, so they guard little: {', '.join(result.failing_cases)}."
        yield Finding(status="note", subject=subject, text=text)


def _explanation(result: UnitResult, settings: GateSettings) -> str:
    count = counted(result.counted, "pair" if result.unit.paired else "trial")
    held = f"checks held {result.new_mean or 0:.0%}"
    if result.unit.paired:
        held = f"checks held {result.old_mean or 0:.0%} before and {result.new_mean or 0:.0%} now"
    scores = f"{count}, none with a score" if result.new_mean is None else f"{held}, over {count}"
    ruled_out = (
        f" A drop of {_points(result.ruled_out)} is ruled out." if result.ruled_out and result.unit.paired else ""
    )
    match result.finding:
        case "dropped":
            return f"The score fell: {scores}."
        case "case-broke":
            return f"The case {result.case} broke: {held}."
        case "below-floor":
            return f"The score is below the floor of {settings.floor:.0%}: {scores}."
        case "errors":
            return f"{result.errored} of {count} could not be measured."
        case "never-passes":
            return f"No trial passed, which proves nothing: {scores}. Fix the skill or its suite."
        case "undecided":
            more = result.more_pairs * result.unit.sides
            return f"Not settled: {scores}.{ruled_out} About {more:,} more trials would settle it."
        case "held":
            floor = f" The floor of {settings.floor:.0%} is met." if settings.floor else ""
            return f"{scores.capitalize()}.{ruled_out}{floor}"
        case "no-floor":
            return f"{scores.capitalize()}. There is no old result; --floor holds new cases to a score."


def _cause_that_grew(pairs: Results) -> str:
    old, new = (
        Counter(sides[side].cause for sides in pairs.values() if side in sides and sides[side].score is not None)
        for side in ("old", "new")
    )
    grown = [cause for cause, _ in (new - old).most_common() if cause]
    return f" The cause that grew most is {grown[0]}, from {old[grown[0]]} to {new[grown[0]]} trials." if grown else ""


def _points(share: float) -> str:
    return f"{share * 100:.3g} points"
