"""Puts into sentences which arm to use and whether a skill helps, for a report's opening and its sections."""

from collections.abc import Iterator

from ..harness.settings import TRIALS_LIMIT
from ..harness.stats.comparisons import SMALL_GAP, Difference
from ..harness.wording import counted, joined
from .comparisons import Choice, Comparison, Loading
from .lift import Lift

IN_TRIGGERS = " in trigger cases"
OUTSIDE_TRIGGERS = " outside trigger cases"


def recommendation(choice: Choice, covers: str) -> str:
    """Says what to use along one axis. `covers` says which trials were compared."""
    found, axis = choice.comparison, choice.comparison.axis
    given = f"with {joined(arm_name(*pair) for pair in found.within.items())}, " * bool(found.within)
    differing = [each for each in choice.loading if each.comparison.counts != found.counts or covers != IN_TRIGGERS]
    loading = [_loading(each) for each in differing]
    if found.lead and any(found.best in each.worse for each in choice.loading):
        leader, rival = (arm_name(axis, arm) for arm in found.lead[:2])
        score, next_score = _scores(found, covers)
        text = f"no {axis} is best at everything{_across(found)}: {leader} passed {score}"
        sentences = [f"{text}, against {next_score} for {rival}, but is clearly worse at loading.", *loading]
    elif found.best or not loading:
        sentences = [verdict_of(found, covers), *loading]
    else:
        worse = list(dict.fromkeys(arm_name(axis, arm) for each in choice.loading for arm in each.worse))
        if len(worse) < len(found.counts):
            first = f"{joined(worse, 3)} {'is' if len(worse) == 1 else 'are'} clearly worse at loading."
        else:
            first = f"the {axis}s clearly differ in loading."
        sentences = [first, *loading] + [f"Otherwise, {verdict_of(found, covers)}"] * (covers != IN_TRIGGERS)
    return " ".join(map(capital, [given + sentences[0], *sentences[1:]]))


def _loading(found: Loading) -> str:
    axis, counts = found.comparison.axis, found.comparison.counts

    def loads(arm: str) -> str:
        passed, measured = counts[arm]
        return f"{measured - passed if found.should_load is False else passed:,} of {measured:,}"

    leader = max(found.comparison.contenders or counts, key=lambda arm: counts[arm][0] / (counts[arm][1] or 1))
    worse = joined((f"{loads(arm)} trials with {arm_name(axis, arm)}" for arm in found.worse), 3)
    what = {
        True: "Where the skill should load, it did in",
        False: "Where the skill should not load, it did in",
        None: "The trigger cases passed in",
    }[found.should_load]
    return f"{what} {worse}{_across(found.comparison)}, against {loads(leader)} with {arm_name(axis, leader)}."


def _across(comparison: Comparison) -> str:
    return f" across {joined(f'{other}s' for other in comparison.together)}" * bool(comparison.together)


def _scores(comparison: Comparison, covers: str) -> tuple[str, str]:
    """Writes the counts of the leader and of its closest rival."""
    assert comparison.lead
    (passed, measured), (next_passed, next_measured) = (comparison.counts[arm] for arm in comparison.lead[:2])
    next_score = f"{next_passed:,}" + f" of {next_measured:,}" * (next_measured != measured)
    return f"{passed:,} of {counted(measured, 'trial')}{covers}", next_score


def verdict_of(comparison: Comparison, covers: str = "") -> str:
    """Says which arm is best, or why the data cannot tell."""
    axis, counts, over = comparison.axis, comparison.counts, _across(comparison)
    unsure = f"we cannot tell which {axis} is best{over}"
    if comparison.lead is None:
        return f"{unsure}, as no fixture was measured on two of them."
    first, second, gap = comparison.lead
    leader, rival = arm_name(axis, first), arm_name(axis, second)
    score, next_score = _scores(comparison, covers)
    if lost := comparison.lost_cases:
        others = f"{leader} is clearly ahead" if gap.low > 0 else "neither is clearly ahead"
        return (
            f"{unsure}, as the case{'s' * (len(lost) > 1)} {joined(lost, 3)} could not be compared between {leader} "
            f"and {rival}; in the other cases {others}."
        )
    if comparison.best:
        return f"{leader} is the best {axis}{over}: it passed {score}, against {next_score} for {rival}."

    unmeasured = [arm_name(axis, arm) for arm in comparison.unmeasured]
    missing = f"no fixture was measured on both {leader} and {' or '.join(unmeasured)}"
    if gap.clear:
        reason = missing if unmeasured else "errors left them with different fixtures"
        return f"{unsure}, as {reason}; {leader} is clearly ahead of {rival}{covers}."
    level = [arm_name(axis, arm) for arm in comparison.contenders if counts[arm] == counts[first]]
    if len(level) > 1:
        text = f"the {axis}s {joined(level, 6)} each passed {score}{over}"
    else:
        text = f"{unsure}: {leader} passed {score} and {rival} {next_score}"
    if comparison.lost_fixtures:
        text += f"; only the {counted(gap.pairs, 'fixture')} that both measured can be compared"
    if worse := [arm_name(axis, arm) for arm in counts if arm not in comparison.contenders]:
        text += f"; {joined(worse, 3)} {'is' if len(worse) == 1 else 'are'} clearly worse"
    if not (worse and len(level) > 1):
        text += f"; {advice(gap, comparison.more_trials)}"
    return text + f", but {missing}" * bool(unmeasured) + "."


def whether_it_helps(lift: Lift, covers: str) -> Iterator[str]:
    """Yields the answer with its pass rates, and then whatever points another way."""
    skill, checks, passes = lift.axes["skill"], lift.checks, lift.passes
    rates = (
        f"{lift.skilled.passed:,} of {counted(lift.skilled.measured, 'trial')}{covers} passed with it, "
        f"and {lift.baseline.passed:,} of {lift.baseline.measured:,} without"
    )
    direction = "higher" if checks.mean > 0 else "lower"
    share = f"share of checks that hold is {100 * abs(checks.mean):.0f} points {direction}"
    overall = " overall" * bool(lift.hurt_cases and lift.answer != "hurts")
    if lift.answer == "cannot tell":
        yield f"Cannot tell whether {skill} helps{overall}: {rates}; {lift_advice(lift)}."
    elif lift.rests_on_checks:
        yield f"{skill} {lift.answer}{overall}, going by its checks: {rates}, and with it the {share}."
    else:
        yield f"{skill} {lift.answer}{overall}: {rates}."
    if lift.hurt_cases:
        (skilled, baseline), *others = lift.hurt_cases
        yield (
            f"It clearly hurts the case {skilled.axes['case']}{f' and {len(others):,} more' * bool(others)}: "
            f"{skilled.passed:,} of {skilled.measured:,} passed with it, "
            f"and {baseline.passed:,} of {baseline.measured:,} without."
        )
    if passes.mean * round(checks.mean, 2) < 0:
        doubt = ", which may be chance" * (not checks.clear)
        yield f"The checks point the other way: with the skill, the {share}{doubt}."
    if lift.unfair_failures and lift.answer != "helps":
        yield f"{counted(lift.unfair_failures, 'trial')} failed only on checks that are left out without the skill."


def lift_advice(lift: Lift) -> str:
    """Says why it is not known whether a skill helps, or what would settle it."""
    passes, checks = lift.passes, lift.checks
    if passes.low > 0 or lift.fair_passes.high < 0:
        return "errors left the two with different fixtures"
    if passes.clear:
        return "the two are not graded alike"
    gap = passes if passes.mean or checks.clear or not checks.mean else checks
    return advice(gap, gap.more_trials)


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
    return sentence[0].upper() + sentence[1:] if sentence.startswith(("with ", "we ", "the ", "no ")) else sentence
