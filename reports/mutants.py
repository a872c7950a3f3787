"""Reports a mutation score: as blocks for people, and as records for the formats that programs read."""

from collections.abc import Iterator
from typing import Any

from ..harness.mutation.verdict import MEANINGS
from ..harness.run import MutantResult, Mutation, Reason
from ..harness.wording import counted
from .blocks import Block, Entry, Heading, Paragraph, Quote, Table
from .summary import Summary

_OUTCOMES = ("caught", "survived", "no-effect", "undecided")
_OF_ANY_RUN = {
    *("run", "kind", "started", "seed", "verdict", "headline", "findings", "notes", "scripted"),
    *("sandboxed", "sandbox", "host_versions", "trials", "tokens", "cost"),
}
_HEADINGS: dict[Reason, str] = {
    "unnoticed": "Survived: no check noticed",
    "worked-around": "Survived: the model worked around it",
    "not-needed": "Survived: the text made no difference",
    "not-reached": "No effect: no change was seen",
    "not-used": "No effect: the file is never used",
    "flaky": "Undecided: the case is flaky",
    "error": "Undecided: an error",
}


def mutation_of(summary: Summary) -> Mutation:
    """Returns a run's mutants, or none while it has no verdict."""
    return (summary.run.verdict and summary.run.verdict.mutation) or Mutation(mutants=[])


def section(summary: Summary) -> Iterator[Block]:
    """Gives the score, then the counts for each file, then every mutant that was not caught."""
    mutation = mutation_of(summary)
    if all(mutant.reason == "not-tried" for mutant in mutation.mutants):
        return
    yield Heading("Mutants")
    yield Paragraph(_answer(mutation))
    files = dict.fromkeys(mutant.file for mutant in mutation.mutants)
    yield Table(["file", "caught", "not caught"], [_row(file, mutation.where(file=file)) for file in files])
    for reason, heading in _HEADINGS.items():
        if mutants := mutation.where(reason=reason).mutants:
            yield Heading(f"{heading} ({len(mutants):,})")
            yield Paragraph(MEANINGS[reason][1])
            yield from (Quote(_caption(mutant), mutant.change) for mutant in mutants)
            if trial := mutants[0].trial:
                yield summary.show(trial)


def _answer(mutation: Mutation) -> str:
    parts = [
        f"{part.count('caught'):,} of {counted(part.decided, 'small break')} in the {kind}"
        for kind in ("scripts", "instructions")
        if (part := mutation.where(kind=kind)).decided
    ]
    return f"The suite caught {', and '.join(parts)}." if parts else "No mutant could be decided."


def _row(file: str, part: Mutation) -> list[Entry]:
    caught = part.count("caught")
    others = ", ".join(f"{count:,} {outcome}" for outcome in _OUTCOMES[1:] if (count := part.count(outcome)))
    return [Entry(file), Entry(f"{caught:,} of {part.decided:,}", "plain" if others else "good"), Entry(others)]


def _caption(mutant: MutantResult) -> str:
    trial = f", trial {mutant.trial}" if mutant.trial else ""
    return f"{mutant.file}:{mutant.line}, {mutant.operator}{trial}. {mutant.detail}".rstrip(". ")


def json_document(summary: Summary, of_any_run: dict[str, Any]) -> dict[str, Any]:
    """Puts the score and the mutants in place of a run's cells.

    The advice for a reason stands once, however many mutants have it.
    """
    mutation = mutation_of(summary)
    reasons = {mutant.reason for mutant in mutation.mutants} - {"caught"}
    return {name: value for name, value in of_any_run.items() if name in _OF_ANY_RUN} | {
        "score": mutation.score,
        "scores": {kind: mutation.where(kind=kind).score for kind in ("scripts", "instructions")},
        "counts": {outcome: mutation.count(outcome) for outcome in _OUTCOMES},
        "advice": {reason: advice for reason, (_, advice) in MEANINGS.items() if reason in reasons},
        "mutants": [mutant.model_dump(exclude_defaults=True) for mutant in mutation.mutants],
    }


def csv_rows(summary: Summary) -> list[dict[str, Any]]:
    mutation = mutation_of(summary)
    return [mutant.model_dump() | {"score": mutation.score} for mutant in mutation.mutants]


def junit_tests(summary: Summary) -> Iterator[tuple[str, str, str | None, str, str, list[str]]]:
    """Yields each mutant's group, name, result, kind, message and details. Only a missed threshold fails any."""
    is_missed = summary.run.verdict and summary.run.verdict.status == "regression"
    for number, mutant in enumerate(mutation_of(summary).mutants, 1):
        result = "failure" if is_missed and mutant.outcome != "undecided" else "skipped"
        name, details = f"mutant {number}: line {mutant.line}, {mutant.operator}", [mutant.change, mutant.detail]
        message = f"{mutant.outcome}: {MEANINGS[mutant.reason][1]}"
        yield mutant.file, name, None if mutant.outcome == "caught" else result, mutant.outcome, message, details
