"""Words what each of a gate's tests concluded, as findings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

from ..run import Change, Finding
from ..settings import GateSettings
from ..stats.sequential import Margin
from ..wording import counted, dollars, listed, percent, tokens
from .cases import TRIES_TO_PASS, CaseTest
from .coverage import objection_to, shown_file, untested
from .results import ERRORED, NOT_PASSED, Failure, Kind, Pair, Result
from .units import COUNTED_KINDS, DEFAULT_FLOOR, UnitTest, is_regression

DROP_STEPS = 20
"""The drop that an undecided test has ruled out is sought in steps of five points."""


class Trial(NamedTuple):
    """What the verdict tells of a trial, beyond its `Result`."""

    cause: str = ""
    detail: str = ""
    skill_loaded: bool | None = None
    scripts_run: Iterable[str] = ()
    scripts_failed: Iterable[str] = ()
    ran_scripts: bool = False
    """Whether the agent or a check's command ran any of the skill's scripts."""


@dataclass(frozen=True)
class Report:
    """Words the findings of a gate's tests."""

    settings: GateSettings
    trials: Mapping[int, Trial]
    accepted: bool = False
    changes: Mapping[str, Change] = field(default_factory=dict)

    def of_skills(self, tests: list[UnitTest]) -> Iterator[Finding]:
        """Judges each skill on its best model, so that a weak model beside a good one blocks nothing."""
        by_skill: dict[str, list[UnitTest]] = defaultdict(list)
        for test in tests:
            by_skill[test.unit.skill].append(test)
        for skill, its_tests in by_skill.items():
            if all(test.conclusion == "held" or test.fallen == "default floor" for test in its_tests):
                yield from self._default_floor(skill, its_tests)
                yield from self._never_passed(skill, its_tests)
                yield from self._never_loaded(skill, its_tests)
                yield from self._never_ran(skill, its_tests)

    def _default_floor(self, skill: str, tests: list[UnitTest]) -> Iterator[Finding]:
        for group in dict.fromkeys(test.unit.group for test in tests):
            rivals = [test for test in tests if test.unit.group == group]
            if all(test.fallen == "default floor" for test in rivals):
                best = max(rivals, key=_mean_score)
                what = (
                    "of its judged statements" if any(pair.new.statements for pair in best.drawn) else "of its trials"
                )
                if any(pair.new.statements and pair.new.count(Kind.CHECK) for pair in best.drawn):
                    what += ", where a trial that fails another check counts as none"
                what += f" ({group})" if group else ""
                text = (
                    f"A new skill must clearly reach {percent(DEFAULT_FLOOR)} on its best model. "
                    f"On {best.unit.setting} it reached {percent(_mean_score(best))} {what}."
                )
                yield objection_to(skill, "a new skill under the default floor", text, self.accepted)

    def _never_passed(self, skill: str, tests: list[UnitTest]) -> Iterator[Finding]:
        cases = [(test.unit, case) for test in tests for case in test.cases.values()]
        if new := {case.name: _with_lacking(case) for _, case in cases if case.must_pass and case.pairs}:
            text = (
                f"These new cases never passed, in up to {TRIES_TO_PASS} tries: {listed(new.values())}. "
                "Fix them, or give them `known_failure: true`."
            )
            yield objection_to(skill, "new cases that never passed", text, self.accepted)
        can_pass = {case.name for _, case in cases if case.can_pass}
        old = [case.name for unit, case in cases if not unit.new_cases and case.name not in unit.known_failures]
        if failing := [name for name in dict.fromkeys(old) if name not in can_pass]:
            tasks = [case.name for unit, case in cases if not unit.triggers]
            if can_pass.isdisjoint(tasks or old):
                text = "No trial passed on either side, which proves nothing. Fix the skill or its suite."
                yield untested(skill, "no trial passed", text, self.accepted, blocks=True)
            else:
                text = f"These cases did not pass on either side, so they guard little: {listed(failing)}."
                yield Finding(status="note", subject=skill, text=text)

    def _never_loaded(self, skill: str, tests: list[UnitTest]) -> Iterator[Finding]:
        # Loads in trigger cases must not hide that the tasks were done without the skill.
        chosen = [test for test in tests if not test.unit.triggers] or [test for test in tests if test.unit.new_skill]
        loads = [load for test in chosen for load in self._loads(test)]
        # Where the instructions are the same and scripts ran without them, the coverage says what is left untested.
        change = self.changes.get(skill, Change())
        were_run = any(self._trial(pair.new).ran_scripts for test in tests for pair in pairs_of(test))
        if were_run and "skill/SKILL.md" not in change.files:
            return
        if loads and not any(loads) and any(test.unit.paired or test.unit.new_skill for test in chosen):
            text = (
                f"The new skill never loaded in {counted(len(loads), 'trial')}, so they say nothing of the change. "
                f"Start a case's prompt with /{skill}."
            )
            yield untested(skill, "it never loaded", text, self.accepted, blocks=True)

    def _never_ran(self, skill: str, tests: list[UnitTest]) -> Iterator[Finding]:
        """Objects to a new skill's script that always fails, since a model may pass every trial without it."""
        trials = [self._trial(pair.new) for test in tests if test.unit.new_skill for pair in pairs_of(test)]
        worked = {path for trial in trials for path in trial.scripts_run if path not in trial.scripts_failed}
        for path, count in Counter(path for trial in trials for path in trial.scripts_failed).items():
            if count > 1 and path not in worked:
                text = f"{shown_file(path)} failed in each of the {count} trials that used it."
                yield objection_to(skill, "a script that always fails", text, self.accepted)

    def of_unit(self, test: UnitTest, wholly_tested: bool) -> Iterator[Finding]:
        unit = test.unit
        subject = subject_of(test, test.culprit.name if unit.pooled and test.culprit else unit.skill)
        pairs = pairs_of(test)
        errors = [side for pair in pairs if not pair.counts for side in pair if side and not side.measured]
        first_error = self._error(errors[0]) if errors else ""
        if is_regression(test):
            yield self._regression(test, subject)
        elif test.conclusion == "errors" or (errors and not any(pair.counts for pair in pairs)):
            lost = sum(not pair.counts for pair in pairs)
            where = f" The case {test.culprit.name} had too few results." if test.culprit else ""
            text = f"{lost} of {_count(test, pairs)} could not be measured.{where} The first error {first_error}"
            yield Finding(status="error", subject=subject, text=text, trials=[errors[0].trial_id])
            return
        elif test.conclusion:
            text = self._held(test, wholly_tested)
            yield Finding(status="pass" if test.conclusion == "held" else "note", subject=subject, text=text)
        else:
            yield Finding(status="inconclusive", subject=subject, text=self._undecided(test, wholly_tested))
        if errors:
            text = f"Trials that ended in an error and were left out: {len(errors)}. The first {first_error}"
            yield Finding(status="note", subject=subject, text=text, trials=[errors[0].trial_id])
        yield from self._spending(test, subject)
        if test.conclusion == "held":
            yield from self._losses(test, subject)

    def _held(self, test: UnitTest, wholly_tested: bool) -> str:
        text, loads = f"{rates_of(test, finished_of(test))}.", self._loads(test)
        if test.unit.paired:
            if not any(case.can_pass for case in test.cases.values()):
                text += " That says nothing of the change."
            elif wholly_tested and "pass rate" in test.margins and (any(loads) or not loads or test.unit.triggers):
                text += f" A drop of {points(self.settings.drop)} is ruled out."
        if "floor" in test.margins:
            text += f" The floor of {percent(self.settings.floor or 0)} is met."
        if loads and not test.unit.triggers:
            text += f" The new skill loaded in {sum(loads)} of {counted(len(loads), 'trial')}."
        return text

    def _undecided(self, test: UnitTest, wholly_tested: bool) -> str:
        text = f"Not settled. {rates_of(test, finished_of(test))}."
        if suspects := [case.name for case in test.cases.values() if case.state == "open" and _has_lost(case)]:
            text += f" These cases have lost and are not cleared: {listed(suspects)}."
        elif wholly_tested and (drop := _ruled_out(test, self.settings)):
            text += f" A drop of {points(drop)} is ruled out."
        return f"{text} About {test.trials_expected():,} more trials would settle it."

    def _regression(self, test: UnitTest, subject: str) -> Finding:
        pairs = test.culprit.pairs if test.culprit else test.drawn
        failure = test.culprit.broken if test.culprit else _failure_that_grew(test)
        assert failure
        if test.fallen == "floor":
            text = f"The pass rate is below the floor of {percent(self.settings.floor or 0)}."
        elif test.culprit:
            text = f"The case {test.culprit.name} broke."
        else:
            text = "The pass rate fell." if failure == NOT_PASSED else "The skill got worse."
        finished = test.culprit.finished_pairs if test.culprit else finished_of(test)
        text += f" {rates_of(test, finished)}."
        if failure != NOT_PASSED:
            text += f" {_growth(failure, finished)}"
        # Where it can, the example is a pair in which only the new side has the failure.
        failing = [pair for pair in pairs if pair.counts and failure in pair.new.failures]
        example = min(failing, key=lambda pair: bool(pair.old and failure in pair.old.failures))
        text += self._cause_that_grew(finished)
        if ERRORED in example.new.failures:
            text += f" An error that only the new side has counts as a loss {self._error(example.new)}"
        if losers := [case.name for case in test.cases.values() if not test.culprit and _has_lost(case)]:
            text += f" The cases that lost: {listed(losers)}." * (len(test.cases) > 1)
        finding = Finding(status="regression", subject=subject, text=text)
        if failure.kind == Kind.SCRIPT:
            finding = objection_to(subject, "a script that now fails", text, accepted=False, status="regression")
        return finding.model_copy(update={"trials": [side.trial_id for side in example if side]})

    def _spending(self, test: UnitTest, subject: str) -> Iterator[Finding]:
        if not (spending := test.spending()):
            return
        ratio, parts = self.settings.cost_ratio, []
        for measure, amount in spending.items():
            show = tokens if measure == "tokens" else dollars
            change = round(100 * (amount.new / amount.old - 1))
            parts.append(f"{measure} went from {show(amount.old)} to {show(amount.new)} ({change:+}%)")
        text = f"For a trial, without any judge, {' and '.join(parts)}."
        is_judged = test.conclusion == "held" and not test.unit.triggers
        if is_judged and any(amount.exceeds(ratio) for amount in spending.values()):
            yield objection_to(
                subject, "a rise in cost", f"{text} That is over {ratio:g} times as much.", self.accepted
            )
        else:
            yield Finding(status="note", subject=subject, text=text)

    def _losses(self, test: UnitTest, subject: str) -> Iterator[Finding]:
        cleared = [
            f"{case.name} ({_passes(case.finished_pairs, 0)} before, {_passes(case.finished_pairs, 1)} now)"
            for case in test.cases.values()
            if _has_lost(case) and len(test.cases) > 1
        ]
        if cleared:
            text = f"These cases lost at least one pair, and were then cleared: {listed(cleared)}."
            yield Finding(status="note", subject=subject, text=text)
        if self.accepted and any(case.has_old for case in test.cases.values()):
            old, new = (
                Counter(path for side in sides if side for path in self._trial(side).scripts_failed)
                for sides in zip(*(pair for pair in pairs_of(test) if pair.old), strict=True)
            )
            for path, more in (new - old).items():
                if more > 1 and new[path] > 2 * old[path]:
                    text = f"{shown_file(path)} failed in {counted(old[path], 'trial')} before and {new[path]} now."
                    yield objection_to(subject, "a script that now fails", text, accepted=True)

    def _cause_that_grew(self, pairs: list[Pair]) -> str:
        old, new = (
            Counter(self._trial(result).cause for pair in pairs if pair.counts and (result := pair[side]))
            for side in (0, 1)
        )
        grown = next((cause for cause, _ in (new - old).most_common() if cause), None)
        return f" The cause that grew most is {grown}, from {old[grown]} to {new[grown]} trials." if grown else ""

    def _loads(self, test: UnitTest) -> list[bool]:
        pairs = [
            pair for case in test.cases.values() if not self._only_runs_scripts(case) for pair in case.finished_pairs
        ]
        loads = (self._trial(pair.new).skill_loaded for pair in pairs if pair.new.measured)
        return [load for load in loads if load is not None]

    def _only_runs_scripts(self, case: CaseTest) -> bool:
        """Whether it runs the skill's scripts by itself, and neither version was ever loaded for it."""
        trials = [self._trial(side) for pair in case.finished_pairs for side in pair if side]
        return any(trial.ran_scripts for trial in trials) and not any(trial.skill_loaded for trial in trials)

    def _error(self, result: Result) -> str:
        return f"({self._trial(result).cause}): {self._trial(result).detail}"

    def _trial(self, result: Result) -> Trial:
        return self.trials.get(result.trial_id, Trial())


def subject_of(test: UnitTest, name: str) -> str:
    return f"{name} · {test.unit.setting}" + (f" ({test.unit.group})" if test.unit.group else "")


def pairs_of(test: UnitTest) -> list[Pair]:
    return [pair for case in test.cases.values() for pair in case.pairs]


def finished_of(test: UnitTest) -> list[Pair]:
    """Lists the pairs that a finding counts, which are those in the report's table."""
    return [pair for case in test.cases.values() for pair in case.finished_pairs]


def _has_lost(case: CaseTest) -> bool:
    return case.tables[NOT_PASSED].old_only > 0 or any(t.old_only > t.new_only + 1 for t in case.tables.values())


def _with_lacking(case: CaseTest) -> str:
    """Names a case, with the first check that it never met."""
    checks = sorted(failure for failure in case.never_held.failures if failure.kind in COUNTED_KINDS["checks"])
    return f"{case.name} (“{checks[0].name}” never held)" if checks else case.name


def _mean_score(test: UnitTest) -> float:
    return fmean(pair.new.score for pair in test.drawn if pair.counts)


def _count(test: UnitTest, pairs: list[Pair]) -> str:
    return counted(len(pairs), "fixture" if test.unit.paired else "trial")


def _passes(pairs: list[Pair], side: int) -> str:
    """Gives one side's passes as the report's table does, where errors stand outside the rate."""
    results = [result for pair in pairs if (result := pair[side]) and result.measured]
    return f"{sum(result.passed for result in results)}/{len(results)}"


def _errors(pairs: list[Pair]) -> str:
    old, new = (sum(not result.measured for pair in pairs if (result := pair[side])) for side in (0, 1))
    return f", apart from {counted(old, 'error')} before and {new:,} now" if old or new else ""


def rates_of(test: UnitTest, pairs: list[Pair]) -> str:
    if not any(pair.counts for pair in pairs):
        return "No trial has been counted"
    if any(pair.old and pair.counts for pair in pairs):
        return f"{_passes(pairs, 0)} passed before, and {_passes(pairs, 1)} now{_errors(pairs)}{_statements(pairs)}"
    return f"{_passes(pairs, 1)} passed"


def _statements(pairs: list[Pair]) -> str:
    """Tells how many judged statements held, which says more than passes do where few trials pass in full."""
    judged = [(pair.old, pair.new) for pair in pairs if pair.old and pair.measured and pair.new.statements > 1]
    if not judged:
        return ""
    old, new = (
        percent(1 - sum(result.count(Kind.STATEMENT) for result in side) / sum(new.statements for _, new in judged))
        for side in zip(*judged, strict=True)
    )
    return f". Of the judged statements, {old} held before and {new} now"


def _failure_that_grew(test: UnitTest) -> Failure:
    if not (kinds := test.fallen and COUNTED_KINDS.get(test.fallen)):
        return NOT_PASSED
    growth = Counter[Failure]()
    for old, new in (pair for pair in test.drawn if pair.counts):
        growth.update(failure for failure in new.failures if failure.kind in kinds)
        growth.subtract(failure for failure in (old.failures if old else ()) if failure.kind in kinds)
    return max(
        sorted(growth), key=lambda failure: (growth[failure], any(failure in p.new.failures for p in test.drawn))
    )


def _growth(failure: Failure, pairs: list[Pair]) -> str:
    what = {
        Kind.ERROR: "It ended in an error",
        Kind.LOADING: "The skill did not load",
        Kind.SCRIPT: f"{shown_file(failure.name)} failed",
    }.get(failure.kind, f"The check “{failure.name}” failed")
    old, new = (
        sum(failure in result.failures for pair in pairs if pair.counts and (result := pair[side])) for side in (0, 1)
    )
    return f"{what} in {counted(old, 'trial')} before, and in {new} now."


def _ruled_out(test: UnitTest, settings: GateSettings) -> float | None:
    """Returns the smallest drop that an undecided test has ruled out, if any."""

    def rules_out(drop: float) -> bool:
        margin = Margin(settings.false_alarm, settings.miss, drop)
        for old, new in test.drawn:
            # An error counts at its worst.
            margin.add(not old or old.passed or not old.measured, new.passed)
        return margin.held

    if not test.unit.paired or not any(case.can_pass for case in test.cases.values()):
        return None
    held = "pass rate" in test.margins and test.margins["pass rate"].held
    # Going down from the largest and stopping at the first that stands needs no correction for their number.
    drops = (step / DROP_STEPS for step in range(DROP_STEPS - 1, 0, -1))
    return min(
        takewhile(lambda drop: (drop > settings.drop or held) and drop >= settings.drop and rules_out(drop), drops),
        default=None,
    )


def points(share: float) -> str:
    return f"{share * 100:.3g} points"
