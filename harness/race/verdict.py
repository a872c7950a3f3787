"""Words a race's answer, and what became of each arm."""

from collections.abc import Iterator
from statistics import fmean

from ..evaluation import error_findings, never_passed
from ..record import NO_VALUE
from ..run import ArmResult, Finding, Gain, RaceResult, Run, Status, Verdict
from ..settings import TRIALS_LIMIT, Settings
from ..standing import TOLERATED_ERROR_SHARE, cases_that_must_pass
from ..stats.comparisons import Difference, more_trials_rounded
from ..stats.intervals import Paired
from ..store import Store
from ..store.counts import cell_counts
from ..wording import command, counted, dollars, joined, listed, points, tokens
from .planning import Lineup
from .rules import BestRace, CheapestRace

_PLAIN_TRIALS = Settings().trials
"""A race may give a cell one trial, so it takes as many as a plain run has before it blames a case or an arm."""


def race_verdict(store: Store, run: Run, lineup: Lineup, race: BestRace | CheapestRace, stopped: str | None) -> Verdict:
    """Concludes a race. `stopped` says why no further trial could start, if anything did."""
    return _Conclusion(store, run, lineup, race, stopped).verdict()


class _Conclusion:
    def __init__(
        self, store: Store, run: Run, lineup: Lineup, race: BestRace | CheapestRace, stopped: str | None
    ) -> None:
        self._store, self._run, self._lineup, self._race, self._stopped = store, run, lineup, race, stopped
        self._counts = cell_counts(store, run)
        self._names = [" · ".join(value for value in arm.axes.values() if value != NO_VALUE) for arm in lineup.arms]
        self._margin = _points(race.margin)
        self._result = RaceResult(margin=race.margin, arms=[self._arm(index) for index in range(len(race.arms))])
        self._unmeasured = [index for index in range(len(race.arms)) if self._has_too_many_errors(index)]

    def verdict(self) -> Verdict:
        race, plan = self._race, self._run.plan
        status, headline = self._best(race) if isinstance(race, BestRace) else self._cheapest(race)
        failing = list(self._cases_that_never_passed())
        errors = error_findings(self._store, self._run, self._counts)
        if broken := sum(finding.status == "regression" for finding in failing):
            status, headline = "regression", f"{headline} {counted(broken, 'case')} never passed."
        elif status != "regression" and (
            any(note.status == "error" for note in plan.notes) or self._has_unmeasurable_case()
        ):
            status = "error"
        if status != "error":
            errors = [finding.model_copy(update={"status": "note"}) for finding in errors]
        findings = [*self._arm_findings(), *failing, *self._undrawn_cases(), *errors]
        return Verdict(status=status, headline=headline, findings=findings, race=self._result)

    def _best(self, race: BestRace) -> tuple[Status, str]:
        leaders = self._named(race.leaders)
        if self._unmeasured or not any(count.measured for count in self._counts):
            # Errors may hide just the fixtures that an arm would fail.
            lead = f" Where trials were measured, {leaders} did best." * bool(race.leaders)
            return "error", f"Cannot tell which is best: {self._errors_in(self._unmeasured)}.{lead}"
        if not race.leaders:
            return "inconclusive", f"Cannot tell between {self._named(race.arms_in('open'))}: {self._cut_short()}"
        status = "measured" if any(count.failed for count in self._counts) else "pass"
        if len(race.leaders) > 1:
            self._result.tied = [self._lineup.arms[index].axes for index in race.leaders]
            return status, f"{leaders} are tied: their pass rates are within {self._margin} of each other."
        self._result.best = self._lineup.arms[race.leaders[0]].axes
        return status, f"{leaders} is the best of the {len(race.arms)}. {self._gain(race)}"

    def _gain(self, race: BestRace) -> str:
        if race.runner_up is None or not (pairs := race.fresh_pairs()):
            return "The race was stopped before its gain could be measured."
        gap = Difference(Paired.of(float(first - second) for first, second in pairs), len(pairs))
        over = self._lineup.arms[race.runner_up].axes
        self._result.gain = Gain(over=over, pairs=gap.pairs, mean=gap.mean, low=gap.low, high=gap.high)
        first, second = map(sum, zip(*pairs, strict=True))
        return (
            f"On {counted(len(pairs), 'fresh fixture')} that had no part in the choice, it passed {first:,} and the "
            f"runner-up, {self._names[race.runner_up]}, passed {second:,}. "
            f"Those alone put its gain at {points(gap)} points."
        )

    def _cheapest(self, race: CheapestRace) -> tuple[Status, str]:
        good, doubted, bar = race.cheapest_good, race.in_doubt(), f"the threshold of {100 * race.threshold:g}%"
        fallback = "" if good is None else f" {self._names[good]} does."
        # An arm that costs more than the answer cannot change it, whatever its errors hide.
        costlier = set(race.arms_in("open", "withdrawn")).difference(doubted)
        unmeasured = [index for index in self._unmeasured if index not in costlier]
        if unmeasured or not any(count.measured for count in self._counts):
            fallback = "" if good in unmeasured else fallback
            return (
                "error",
                f"Cannot tell which is the cheapest that reaches {bar}: {self._errors_in(unmeasured)}.{fallback}",
            )
        if doubted:
            which = self._named(doubted, "or")
            return "inconclusive", f"Cannot tell whether {which} reaches {bar}: {self._cut_short()}{fallback}"
        if good is None:
            return "regression", f"None is good enough: every pass rate is below {bar}."
        arm = self._result.arms[good]
        self._result.best = arm.axes
        return "pass", (
            f"{self._names[good]} is the cheapest that reaches {bar}: it passed {_share(arm)}, at {_price(arm)}. "
            f"Its true rate is at worst {self._margin} under the threshold."
        )

    def _cut_short(self) -> str:
        race, plan = self._race, self._run.plan
        done = max(len(race.arms[index].counted) for index in race.arms_in("open"))
        self._result.more_trials = more = more_trials_rounded(done, done + race.more_trials())
        why = f"the limit of {counted(race.most_trials, 'trial')} each was reached" if race.is_over else self._stopped
        if plan.regraded:
            how = "Run a new race."
        elif done + more > race.most_trials:
            # Twice the estimate, since a race that knows sooner stops by itself.
            easier = "a lower --threshold" if plan.settings.threshold else "a wider --margin"
            how = f"Race again with --trials {min(2 * (done + more), TRIALS_LIMIT)}, or with {easier}."
        else:
            how = "Carry on with: " + command("run", f"--resume={self._run.id}", self._store.folder)
        return f"{why}. About {counted(more, 'more trial')} each would settle it. {how}"

    def _arm_findings(self) -> Iterator[Finding]:
        race = self._race
        for index, (arm, result) in enumerate(zip(race.arms, self._result.arms, strict=True)):
            text = f"Passed {_share(result)}"
            if isinstance(race, CheapestRace):
                text += f", at {_price(result)}"
                if arm.state == "open" and index not in race.in_doubt():
                    text += ". It is no cheaper than one that is good enough, so it needed no more trials"
            if arm.state == "dropped":
                why = "below the threshold" if arm.beaten_by is None else f"behind {self._names[arm.beaten_by]}"
                text += f". Dropped: it is clearly {why}"
            elif arm.state == "withdrawn":
                text += ". Withdrawn because its trials kept ending in errors, not because it did worse"
            yield Finding(status="note", subject=self._names[index], text=f"{text}.")

    def _cases_that_never_passed(self) -> Iterator[Finding]:
        plan, counts = self._run.plan, self._counts
        enough = min(_PLAIN_TRIALS, plan.settings.trials * len(self._names))
        for cells in cases_that_must_pass(plan):
            failed = sum(counts[cell.index].failed for cell in cells)
            if failed and not any(counts[cell.index].passed for cell in cells):
                finding = never_passed(plan, sorted(cells, key=lambda cell: -counts[cell.index].failed), counts)
                # With a threshold, the question is only whether some arm reaches it over the whole suite.
                if plan.settings.threshold or failed < enough or self._unmeasured:
                    finding.status, finding.text = "note", f"Never passed in {counted(failed, 'trial')}."
                yield finding

    def _undrawn_cases(self) -> Iterator[Finding]:
        lineup = self._lineup
        if undrawn := [
            "/".join(case)
            for case in lineup.cases
            if not any(self._counts[arm.cells[case].index].ended for arm in lineup.arms)
        ]:
            text = f"Cases are drawn at random, and it ended before these came up: {listed(undrawn)}."
            yield Finding(status="note", subject="race", text=text)

    def _arm(self, index: int) -> ArmResult:
        planned, arm = self._lineup.arms[index], self._race.arms[index]
        counts = [self._counts[cell.index] for cell in planned.cells.values()]
        results = [result for result in (*arm.counted, *arm.arrived.values()) if result]
        costs = [result.dollars for result in results if result.dollars is not None]
        return ArmResult(
            axes=planned.axes,
            state=arm.state,
            passed=sum(count.passed for count in counts),
            failed=sum(count.failed for count in counts),
            errors=sum(count.errors for count in counts),
            mean_cost=fmean(costs) if costs and len(costs) == len(results) else None,
            mean_tokens=fmean(result.tokens for result in results) if results else None,
        )

    def _has_too_many_errors(self, index: int) -> bool:
        arm, stored = self._race.arms[index], self._result.arms[index]
        errors, ended = stored.errors, stored.passed + stored.failed + stored.errors
        if self._race.is_over:  # errors on fixtures that it did not need hide nothing, and no resume would redo them
            errors, ended = arm.counted.count(None), len(arm.counted)
        return arm.state == "withdrawn" or errors > TOLERATED_ERROR_SHARE * max(ended, _PLAIN_TRIALS)

    def _has_unmeasurable_case(self) -> bool:
        """Whether a case that the race counted has only errors."""
        lineup, reached = self._lineup, max(len(arm.counted) for arm in self._race.arms)
        cases = {lineup.drawn(fixture)[0] for fixture in range(reached)}
        return any(not any(self._counts[arm.cells[case].index].measured for arm in lineup.arms) for case in cases)

    def _errors_in(self, arms: list[int]) -> str:
        return f"too many trials of {self._named(arms)} ended in errors" if arms else "nothing was measured"

    def _named(self, arms: list[int], last: str = "and") -> str:
        return joined((self._names[index] for index in arms), len(arms), last)


def _points(share: float) -> str:
    return f"{100 * share:g} point" + "s" * (round(100 * share, 6) != 1)


def _share(arm: ArmResult) -> str:
    return f"{arm.passed:,} of {counted(arm.passed + arm.failed, 'trial')}"


def _price(arm: ArmResult) -> str:
    if arm.mean_tokens is None:
        return "an unknown cost"
    if arm.mean_cost:
        return f"{dollars(arm.mean_cost)} a trial"
    return f"{tokens(arm.mean_tokens)} tokens a trial ({'its price is unknown' if arm.mean_cost is None else 'free'})"
