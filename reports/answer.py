"""Writes the one or two sentences that open a report. They claim only what its statistics support."""

from collections import Counter
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from ..harness.nightly.verdict import recovery
from ..harness.record import Axes
from ..harness.run import Finding, Verdict
from ..harness.stats.comparisons import SMALL_GAP
from ..harness.wording import counted, joined, label, night_of, percent
from .blocks import Command, Tone
from .changes import Changes, RateChange
from .conclusions import IN_TRIGGERS, OUTSIDE_TRIGGERS, recommendation, whether_it_helps
from .summary import Summary
from .tallies import Tally, merge_causes, without

TONES: dict[str, Tone] = {
    "pass": "good",
    "measured": "plain",
    "regression": "bad",
    "error": "warning",
    "inconclusive": "warning",
    "note": "plain",
}
"""By the status of a verdict or a finding."""


class Answer(NamedTuple):
    text: str
    detail: str
    """What qualifies it, such as trials that were not measured."""
    tone: Tone
    command: Command | None = None
    """The command that the detail ends by offering."""

    @property
    def whole(self) -> str:
        return " ".join(filter(None, (self.text, self.detail, self.command and self.command.text)))


def answer(summary: Summary) -> Answer:
    """Answers the question that this kind of run asks."""
    if not (verdict := summary.run.verdict):
        return Answer("No verdict: this run is still under way, or was killed.", "", "warning")
    plan, tone = summary.run.plan, TONES[verdict.status]
    headline, command = summary.commands.split(verdict.headline)
    if summary.is_mixed:
        headline = headline.replace(" measured trials passed.", " measured trials passed, counting trigger cases.")
    if summary.changes:
        (text, tone), detail = _since(summary, summary.changes), headline
    elif plan.regraded:
        text, detail = _regrade(summary, headline)
    elif plan.race:
        first, stop, detail = headline.partition(". ")
        text = " ".join([first + stop.strip(), *_loading_in_a_race(summary)])
    elif plan.kind == "gate":
        text, detail = _gate(summary, headline)
    elif plan.kind == "nightly":
        text, detail = " ".join(_night(summary, verdict)), headline
    elif plan.kind == "run" and summary.tallies:
        sentences = list(_run(summary, verdict))
        is_whole = not any(tally.errors or tally.not_run for tally in summary.tallies)
        text, detail = " ".join(sentences[:2]), " ".join(sentences[2:] + [headline] * (not is_whole))
    else:
        text, detail = headline, ""
    # Another kind's headline tells of errors only where they decide its verdict.
    if plan.kind == "mutate":
        detail = " ".join(_errors_among_mutants(summary))
    elif summary.changes or plan.stopped_by or plan.regraded:
        gaps = _unread(summary) if verdict.status == "error" and not summary.changes else _unmeasured(summary)
        detail = " ".join(filter(None, [*gaps, detail]))
    return Answer(text, detail, tone, command) if text else Answer(detail, "", tone, command)


# A plain run


def _run(summary: Summary, verdict: Verdict) -> Iterator[str]:
    """Yields a sentence for each thing that the run found, the most important first."""
    yield from _faults(summary, verdict)
    if not any(tally.measured for tally in summary.tallies):
        return
    if summary.lifts:
        yield _lift(summary)
    choices = [choice for choice in summary.choices if choice.comparison.lead]
    covers = OUTSIDE_TRIGGERS * summary.is_mixed if summary.pooled else IN_TRIGGERS
    yield from (recommendation(choice, covers) for choice in choices)
    if len(summary.skills) > 1:
        yield _skills(summary)
    elif not choices:
        yield from _one_skill(summary)
    threshold = summary.run.plan.settings.threshold
    if threshold and verdict.status == "pass" and set(summary.standings) <= {"met", "exempt"}:
        yield f"Every case meets the threshold of {100 * threshold:g}%."
    if len(summary.skills) == 1 and not choices:
        failures = (cause for tally in summary.tallies if tally.under_test for cause in tally.causes_of("fail"))
        if causes := merge_causes(failures):
            yield f"The {'leading ' * (len(causes) > 1)}cause of failure is {causes[0].name}."


def _faults(summary: Summary, verdict: Verdict) -> Iterator[str]:
    if verdict.status == "regression":
        cells = list(zip(summary.tallies, summary.standings, strict=True))
        never = dict.fromkeys(_case(tally.axes) for tally, standing in cells if standing == "never-passed")
        if never:
            yield f"{counted(len(never), 'case')} never passed: {joined(never, 3)}."
        if threshold := summary.run.plan.settings.threshold:
            below = [summary.name_of(tally.axes) for tally, standing in cells if standing == "below"]
            if below:
                yield f"Below the threshold of {100 * threshold:g}%: {joined(below, 3)}."
    elif verdict.status == "inconclusive":
        yield "The run was stopped before its verdict was clear."
    yield from _unmeasured(summary)


def _unmeasured(summary: Summary) -> Iterator[str]:
    """Names what could not be read, and what errors spoiled in whole or in part."""
    yield from _unread(summary)
    findings = summary.run.verdict.findings if summary.run.verdict else []
    names = []
    for subject in dict.fromkeys(finding.subject for finding in findings if finding.status == "error"):
        its = [tally for tally in summary.tallies if tally.axes["model"] == subject]
        errors, ended = sum(tally.errors for tally in its), sum(tally.ended for tally in its)
        names.append(f"{errors:,} of the {ended:,} trials on {subject}" if 0 < errors < ended else subject)
    if names:
        yield f"Could not measure {joined(names, 3)}{_error_causes(summary)}."


def _unread(summary: Summary) -> Iterator[str]:
    if skills := dict.fromkeys(note.subject for note in summary.run.plan.notes if note.status == "error"):
        yield f"Left out, as the skill or its suite could not be read: {joined(skills, 3)}."


def _error_causes(summary: Summary) -> str:
    causes = merge_causes(cause for tally in summary.tallies for cause in tally.causes_of("error"))
    return f" ({joined((cause.name for cause in causes), 3)})" if causes else ""


def _one_skill(summary: Summary) -> Iterator[str]:
    judged = [tally for tally in summary.tallies if tally.under_test and tally.measured]
    in_lift = set(summary.lifts[0].skilled.cells if len(summary.lifts) == 1 else ())
    if not judged:
        yield "Only trials that are expected to fail were measured."
    # The sentence on lift has the counts of its own cases.
    if all(tally.trigger or tally.cells[0] in in_lift for tally in judged):
        judged = [tally for tally in judged if tally.trigger]
    if judged:
        models = joined(dict.fromkeys(tally.axes["model"] for tally in judged), 3)
        yield f"{judged[0].axes['skill']} passed {_passes(judged, f' on {models}')}."


def _passes(tallies: list[Tally], where: str = "") -> str:
    """Counts one skill's passes as its tables do, with the trigger cases apart."""

    def count(kind: list[Tally]) -> str:
        return f"{sum(tally.passed for tally in kind):,} of {counted(sum(tally.measured for tally in kind), 'trial')}"

    tasks, triggers = ([tally for tally in tallies if tally.trigger == is_trigger] for is_trigger in (False, True))
    if tasks and triggers:
        return f"{count(tasks)}{where}, and {count(triggers)}{IN_TRIGGERS}"
    return count(tallies) + IN_TRIGGERS * bool(triggers) + where


def _skills(summary: Summary) -> str:
    measured = {
        skill: judged
        for skill, tallies in summary.skills.items()
        if (judged := [tally for tally in tallies if tally.under_test and tally.measured])
    }
    is_partial = len(measured) < len(summary.skills) or any(_unread(summary))
    skills = counted(len(measured), "measured skill" if is_partial else "skill")
    if not (weak := [skill for skill, tallies in measured.items() if any(tally.failed for tally in tallies)]):
        return f"No trial failed in the {skills}."
    axes = [f"{axis}s" for axis in summary.varying if axis not in ("skill", "case", "arm")]
    passes = _passes(measured[weak[0]], f" across {joined(axes)}" * bool(axes))
    return f"Trials failed in {len(weak):,} of {skills}; the weakest is {weak[0]}, which passed {passes}."


def _lift(summary: Summary) -> str:
    lifts = summary.lifts
    if len(lifts) == 1:
        has_known_failure = any(summary.run.plan.cells[cell].known_failure for cell in lifts[0].skilled.cells)
        return " ".join(whether_it_helps(lifts[0], " (counting known failures)" * has_known_failure))
    names: dict[str, list[str]] = {"hurts": [], "helps": [], "cannot tell": []}
    for lift in lifts:
        names[lift.answer].append(label(lift.axes, summary.varying))
    total, unclear = len(lifts), len(names.pop("cannot tell"))
    if parts := [f"{verb} in {len(found):,} ({joined(found, 3)})" for verb, found in names.items() if found]:
        text = f"Of {total:,} settings, the skill {' and '.join(parts)}"
        text += f"; in {unclear:,} we cannot tell" * bool(unclear) + "."
    else:
        text = f"Cannot tell whether the skill helps, in any of the {total:,} settings."
    hurt = [case.skilled.axes for lift in lifts if lift.answer != "hurts" for case in lift.hurt_cases]
    return text + f" It clearly hurts {joined((summary.name_of(without(a, 'arm')) for a in hurt), 3)}." * bool(hurt)


# The other kinds


def _since(summary: Summary, changes: Changes) -> tuple[str, Tone]:
    rows = [row for row in changes.rows if row.now.must_pass] or changes.rows
    swapped = (f", with the {axis} {now} in place of {then}" for axis, (now, then) in changes.swapped.items())
    since = f"Since {changes.against.id}{''.join(swapped)}"
    sentences = []
    worse = sorted((row for row in rows if row.difference.high < 0), key=lambda row: row.difference.mean)
    better = sorted((row for row in rows if row.difference.low > 0), key=lambda row: -row.difference.mean)
    for word, found in ("worse", worse), ("better", better):
        if found:
            now, before = found[0].now, found[0].before
            more = _further_rows(found)
            others = f" (as did {counted(more, 'more row')} below)" * bool(more)
            sentences.append(
                f"{_name(summary, now.axes, now.trigger)} got {word}{others}: "
                f"{before.passed:,} of {before.measured:,} passed then, and {now.passed:,} of {now.measured:,} now."
            )
    if sentences:
        return f"{since}, {' '.join(sentences)}", "bad" if worse else "good"
    possible = ceil(-100 * min(row.difference.low for row in rows))
    return f"{since}, no pass rate has clearly changed. A drop of up to {possible} points is still possible.", "plain"


def _further_rows(rows: list[RateChange]) -> int:
    """Counts the rows after the first, apart from its own cases and from totals of rows that are counted."""
    cells = [set(row.now.cells) for row in rows]
    return sum(not (these < cells[0] or any(other < these for other in cells)) for these in cells[1:])


def _name(summary: Summary, axes: Axes, is_trigger: bool) -> str:
    """Names a cell, or the cases of one kind together."""
    return summary.name_of(axes) + IN_TRIGGERS * (is_trigger and "case" not in axes)


def _errors_among_mutants(summary: Summary) -> Iterator[str]:
    if errors := sum(tally.errors for tally in summary.tallies):
        ended = f"{errors:,} of {counted(summary.trial_count, 'trial')} ended in an error{_error_causes(summary)}"
        yield f"{ended}, which is no evidence about a mutant."


def _loading_in_a_race(summary: Summary) -> Iterator[str]:
    """Gives the arms that loaded the skill most and least often. No test holds here, as a race stops on its results."""
    if summary.is_mixed:
        yield "The race counts trigger cases with the others."
    kinds = {
        "should": [(found.hits, found.wanted, found.axes) for found in summary.triggers if found.wanted],
        "should not": [(found.false_fires, found.unwanted, found.axes) for found in summary.triggers if found.unwanted],
    }
    for should, arms in kinds.items():
        rates = [loads / trials for loads, trials, _ in arms]
        if arms and max(rates) - min(rates) >= SMALL_GAP:
            ends = (arms[rates.index(end(rates))] for end in (min, max))
            counts = (
                f"{loads:,} of {trials:,} trials with {label(axes, summary.varying)}" for loads, trials, axes in ends
            )
            yield f"Where the skill {should} load, it did in {', against '.join(counts)}."


def _regrade(summary: Summary, headline: str) -> tuple[str, str]:
    moves = Counter(f"from {change.then} to {change.now}" for change in summary.outcome_changes)
    if not moves:
        return headline, ""
    went = joined(f"{counted(count, 'trial')} went {move}" for move, count in moves.items())
    return f"With today's checks, {went}.", headline


def _gate(summary: Summary, headline: str) -> tuple[str, str]:
    broken = [finding for finding in summary.findings if finding.status == "regression"]
    # Only a pair of trials shows that it once worked. A floor can be missed by a skill that never did.
    if not broken or any(len(finding.trials) < 2 for finding in broken) or summary.run.plan.settings.gate.self_check:
        return headline, ""
    shown = (summary.evidence.get(finding.trials[-1]) for finding in broken)
    cases = dict.fromkeys(f"“{record.trial.cell.axes['case']}”" for record in shown if record)
    subjects = joined(dict.fromkeys(finding.subject for finding in broken), 3)
    example = f", for example in the case{'s' * (len(cases) > 1)} {joined(cases, 3)}" * bool(cases)
    return f"Regression in {subjects}: the change made it worse{example}.", headline.partition(". ")[2]


def _night(summary: Summary, verdict: Verdict) -> Iterator[str]:
    faults = [finding for finding in verdict.findings if finding.status == "regression"]
    if faults:
        worst = min(faults, key=lambda finding: finding.urgency(summary.run.id))
        yield _night_fault(_subject(summary, worst), worst)
        tonight = [summary.tallies[cell] for cell in worst.cells]
        if worst.drop and (news := recovery(worst.drop.reference, tonight)):
            yield news
        # A case that dropped with its skill's other cases is no further news.
        others = (found for found in faults if found is not worst and not {*worst.cells} >= {*found.cells} > set())
        if names := dict.fromkeys(_subject(summary, finding) for finding in others):
            yield f"Also dropped or failing: {joined(names, 2)}."
    elif verdict.status != "error":
        yield f"No pass rate has dropped, as of the night of {night_of(summary.run.id)}."
    yield from _unmeasured(summary)


def _subject(summary: Summary, finding: Finding) -> str:
    if not finding.drop:
        return finding.subject
    tally = summary.tallies[finding.cells[0]]
    return _name(summary, tally.axes if len(finding.cells) == 1 else without(tally.axes, "case"), tally.trigger)


def _night_fault(subject: str, finding: Finding) -> str:
    if not (drop := finding.drop):
        return f"{subject}: {finding.text.partition('. ')[0].rstrip('.')}."
    how = "dropped on" if drop.sudden else "began to slide about"
    why = f", after {joined(drop.changed)} changed" if drop.changed else ""
    fall = f"from {percent(drop.reference)} to a recent average of {percent(drop.recent)}"
    return f"{subject} {how} the night of {night_of(drop.began)}{why}: {fall}."


def _case(axes: Axes) -> str:
    return f"{axes['skill']} · {axes['case']}"
