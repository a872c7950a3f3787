"""Writes the one or two sentences that open a report. They claim only what its statistics support."""

from collections import Counter
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from ..harness.record import Axes
from ..harness.run import Finding, Verdict
from ..harness.settings import TRIALS_LIMIT
from ..harness.stats.comparisons import SMALL_GAP, Difference
from ..harness.wording import counted, joined, label, night_of, percent
from .blocks import Command, Tone
from .changes import Changes
from .comparisons import Comparison
from .summary import Summary
from .tallies import merge_causes, without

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
    if summary.changes:
        (text, tone), detail = _since(summary, summary.changes), headline
    elif plan.regraded:
        text, detail = _regrade(summary, headline)
    elif plan.race:
        first, stop, detail = headline.partition(". ")
        text = first + stop.strip()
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
    return Answer(text, detail, tone, command) if text else Answer(detail, "", tone, command)


# A plain run


def _run(summary: Summary, verdict: Verdict) -> Iterator[str]:
    """Yields a sentence for each thing that the run found, the most important first."""
    yield from _faults(summary, verdict)
    if not any(tally.measured for tally in summary.tallies):
        return
    if summary.lifts:
        yield _lift(summary)
    choices = [choice for choice in summary.choices if choice.lead]
    yield from (capital(_given(choice) + verdict_of(choice)) for choice in choices)
    if len(summary.skills) > 1:
        yield _skills(summary)
    elif not choices:
        yield from _one_skill(summary)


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
    elif verdict.status == "error":
        yield from _unmeasured(summary)
    elif verdict.status == "inconclusive":
        yield "The run was stopped before its verdict was clear."


def _unmeasured(summary: Summary) -> Iterator[str]:
    if subjects := dict.fromkeys(found.subject for found in summary.findings if found.status == "error"):
        causes = merge_causes(cause for tally in summary.tallies for cause in tally.causes_of("error"))
        why = f" ({joined((cause.name for cause in causes), 3)})" if causes else ""
        yield f"Could not measure {joined(subjects, 3)}{why}."


def _one_skill(summary: Summary) -> Iterator[str]:
    judged = [tally for tally in summary.tallies if tally.on_trial and tally.measured]
    if not judged:
        yield "Only trials that are expected to fail were measured."
        return
    passed, measured = sum(tally.passed for tally in judged), sum(tally.measured for tally in judged)
    skill, models = judged[0].axes["skill"], joined(dict.fromkeys(tally.axes["model"] for tally in judged), 3)
    yield f"{skill} passed {passed:,} of {counted(measured, 'trial')} on {models}."
    if causes := merge_causes(cause for tally in judged for cause in tally.causes_of("fail")):
        yield f"The {'leading ' * (len(causes) > 1)}cause of failure is {causes[0].name}."


def _skills(summary: Summary) -> str:
    counts = {
        skill: (sum(tally.passed for tally in judged), sum(tally.measured for tally in judged))
        for skill, tallies in summary.skills.items()
        if (judged := [tally for tally in tallies if tally.on_trial and tally.measured])
    }
    skills = counted(len(counts), "measured skill" if len(counts) < len(summary.skills) else "skill")
    if not (weak := [skill for skill, (passed, measured) in counts.items() if passed < measured]):
        return f"No trial failed in the {skills}."
    passed, measured = counts[weak[0]]
    weakest = f"the weakest is {weak[0]}, which passed {passed:,} of {measured:,}"
    return f"Trials failed in {len(weak):,} of {skills}; {weakest}."


def _lift(summary: Summary) -> str:
    if len(summary.lifts) == 1:
        skill, gap = summary.lifts[0].axes["skill"], summary.lifts[0].difference
        if not gap.clear:
            return f"Cannot tell whether {skill} helps: {advice(gap, gap.more_trials)}."
        verb, direction = ("helps", "higher") if gap.low > 0 else ("hurts", "lower")
        return (
            f"{skill} {verb}: with it, the share of checks that hold is {100 * abs(gap.mean):.0f} points {direction}."
        )
    names: dict[str, list[str]] = {"hurts": [], "helps": [], "": []}
    for lift in summary.lifts:
        gap = lift.difference
        names["helps" if gap.low > 0 else "hurts" if gap.high < 0 else ""].append(label(lift.axes, summary.varying))
    total, unclear = len(summary.lifts), len(names.pop(""))
    parts = [f"{verb} in {len(found):,} ({joined(found, 3)})" for verb, found in names.items() if found]
    if not parts:
        return f"Cannot tell whether the skill helps, in any of the {total:,} settings."
    return (
        f"Of {total:,} settings, the skill {' and '.join(parts)}{f'; in {unclear:,} we cannot tell' * bool(unclear)}."
    )


def _given(choice: Comparison) -> str:
    """Names the earlier choices that one holds for, as in "with a/x, "."""
    return f"with {joined(arm_name(*pair) for pair in choice.within.items())}, " * bool(choice.within)


def verdict_of(comparison: Comparison) -> str:
    """Says which arm is best, or why the data cannot tell."""
    axis, counts = comparison.axis, comparison.counts
    over = f" across {joined(f'{other}s' for other in comparison.together)}" * bool(comparison.together)
    unsure = f"we cannot tell which {axis} is best{over}"
    if comparison.lead is None:
        return f"{unsure}, as no fixture was measured on two of them."
    first, second, gap = comparison.lead
    leader, rival = arm_name(axis, first), arm_name(axis, second)
    (passed, measured), (next_passed, next_measured) = counts[first], counts[second]
    score = f"{passed:,} of {counted(measured, 'trial')}"
    next_score = f"{next_passed:,}" + f" of {next_measured:,}" * (next_measured != measured)
    if comparison.best:
        return f"{leader} is the best {axis}{over}: it passed {score}, against {next_score} for {rival}."

    unmeasured = [arm_name(axis, arm) for arm in comparison.unmeasured]
    missing = f"no fixture was measured on both {leader} and {' or '.join(unmeasured)}"
    if gap.clear:
        reason = missing if unmeasured else "errors left them with different fixtures"
        return f"{unsure}, as {reason}; {leader} is clearly ahead of {rival}."
    level = [arm_name(axis, arm) for arm in comparison.contenders if counts[arm] == counts[first]]
    if len(level) > 1:
        text = f"the {axis}s {joined(level, 6)} each passed {score}{over}"
    else:
        text = f"{unsure}: {leader} passed {score} and {rival} {next_score}"
    if worse := [arm_name(axis, arm) for arm in counts if arm not in comparison.contenders]:
        text += f"; {joined(worse, 3)} {'is' if len(worse) == 1 else 'are'} clearly worse"
    if not (worse and len(level) > 1):
        text += f"; {advice(gap, comparison.more_trials)}"
    return text + f", but {missing}" * bool(unmeasured) + "."


def arm_name(axis: str, value: str) -> str:
    """Quotes a name that could be read as an ordinary word, as the header `none` can."""
    return value if axis == "model" else f"“{value}”"


def advice(gap: Difference, more: int | None) -> str:
    """Says what would turn a "cannot tell" into an answer."""
    if more is None:
        return "no fixture was measured on both"
    small = f"a gap of {100 * SMALL_GAP:.0f} points"
    if not more:
        return f"{small} is ruled out"
    outcome = "settle it if the gap is real" if gap.mean else f"rule out {small}"
    if gap.trials + more > TRIALS_LIMIT:
        return f"it would take over {TRIALS_LIMIT:,} trials a cell to {outcome}"
    return f"about {counted(more, 'more trial')} a cell (--trials {gap.trials + more}) would {outcome}"


def capital(sentence: str) -> str:
    """Starts a sentence with a capital, unless it starts with a name."""
    return sentence[0].upper() + sentence[1:] if sentence.startswith(("with ", "we ", "the ")) else sentence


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
            others = f" (as did {counted(len(found) - 1, 'more row')} below)" * (len(found) > 1)
            sentences.append(
                f"{summary.name_of(now.axes)} got {word}{others}: "
                f"{before.passed:,} of {before.measured:,} passed then, and {now.passed:,} of {now.measured:,} now."
            )
    if sentences:
        return f"{since}, {' '.join(sentences)}", "bad" if worse else "good"
    possible = ceil(-100 * min(row.difference.low for row in rows))
    return f"{since}, no pass rate has clearly changed. A drop of up to {possible} points is still possible.", "plain"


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
    cases = dict.fromkeys(record.trial.cell.axes["case"] for record in shown if record)
    subjects = joined(dict.fromkeys(finding.subject for finding in broken), 3)
    example = f", as in the case{'s' * (len(cases) > 1)} {joined(cases, 3)}" * bool(cases)
    return f"Regression in {subjects}: the change made it worse{example}.", headline.partition(". ")[2]


def _night(summary: Summary, verdict: Verdict) -> Iterator[str]:
    faults = [finding for finding in verdict.findings if finding.status == "regression"]
    if faults:
        worst = min(faults, key=lambda finding: finding.urgency(summary.run.id))
        yield _night_fault(_subject(summary, worst), worst)
        # A case that dropped with its skill's other cases is no further news.
        others = (found for found in faults if found is not worst and not {*worst.cells} >= {*found.cells} > set())
        if names := dict.fromkeys(_subject(summary, finding) for finding in others):
            yield f"Also dropped or failing: {joined(names, 2)}."
    elif verdict.status == "error":
        yield from _unmeasured(summary)
    else:
        yield f"No pass rate has dropped, as of the night of {night_of(summary.run.id)}."


def _subject(summary: Summary, finding: Finding) -> str:
    if not finding.drop:
        return finding.subject
    axes = summary.tallies[finding.cells[0]].axes
    return summary.name_of(axes if len(finding.cells) == 1 else without(axes, "case"))


def _night_fault(subject: str, finding: Finding) -> str:
    if not (drop := finding.drop):
        return f"{subject}: {finding.text.partition('. ')[0].rstrip('.')}."
    how = "dropped on" if drop.sudden else "began to slide about"
    why = f", after {joined(drop.changed)} changed" if drop.changed else ""
    fall = f"from {percent(drop.reference)} to a recent average of {percent(drop.recent)}"
    return f"{subject} {how} the night of {night_of(drop.began)}{why}: {fall}."


def _case(axes: Axes) -> str:
    return f"{axes['skill']} · {axes['case']}"
