"""Gives each mutant its outcome and says what that means, and then concludes the run."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..evaluation import error_findings
from ..record import Mutant
from ..run import Finding, MutantOutcome, MutantResult, Mutation, Reason, Run, Status, Verdict
from ..store import Store
from ..store.counts import cell_counts, error_causes
from ..wording import clip, command, counted, listed
from .effects import Effects
from .rules import CONTROLS, Attempt, Comparison, Evidence, MutationTest

MEANINGS: dict[Reason, tuple[MutantOutcome, str]] = {
    "caught": ("caught", "One of the suite's checks failed, and does not fail like that without the mutant."),
    "unnoticed": (
        "survived",
        "The output changed and no check noticed. Check what the line decides against an oracle's value. "
        "If it is only the look of the output, leave it.",
    ),
    "worked-around": (
        "survived",
        "The script broke, and the model did the work another way. A weaker model may not, and every user pays for the "
        "detour. Check the script itself: add `script_ran` with `succeeded: true` and `max: 1`, or a check with "
        "a `command` that runs it.",
    ),
    "not-needed": (
        "survived",
        "Every check held without this text. Either the model does this without being told, so the text may be dead "
        "weight, or no case asks for it. Add a case and a check that need it, or try the skill without it.",
    ),
    "not-reached": (
        "no-effect",
        "No change was seen. Perhaps no fixture has a value for which this line matters, or a command throws away what "
        "it decides. Add a case or an awkward value. If no input could show it, leave it: a few such are normal.",
    ),
    "not-used": ("no-effect", "No case runs or reads this file. Add one that needs it, or remove the file."),
    "flaky": (
        "undecided",
        "The case fails too often without the mutant for a failure to mean anything. Make it steadier, or use a "
        "stronger model.",
    ),
    "error": ("undecided", "A trial ended in an error, which is never a catch. Mend its cause, and run again."),
    "not-tried": ("undecided", "The run ended before it was decided."),
}
"""Each reason's outcome, and what it means for the author."""


@dataclass
class Explainer:
    """Explains each mutant's outcome by what its trials showed."""

    run: Run
    mutants: list[Mutant]
    test: MutationTest
    effects: Mapping[Attempt, Effects]
    unused: set[str]
    """The files that no case is known to run or read."""

    def result(self, mutant: Mutant, found: Evidence) -> MutantResult:
        reason, attempt, detail = self._explained(mutant, found)
        outcome = MEANINGS[reason][0]
        if found.failures and outcome in ("survived", "no-effect"):
            tried = len(found.failures) + len(found.passes)
            detail += f" It failed {len(found.failures):,} of {tried:,} trials, which could be chance."
        return MutantResult(
            **mutant.model_dump(include={"file", "line", "change", "kind", "operator"}),
            outcome=outcome,
            reason=reason,
            detail=detail.strip(),
            case=attempt and self._case_of(attempt),
            trial=attempt and self.effects[attempt].trial_id,
        )

    def never_passed(self, cells: list[int]) -> Finding:
        tried = [attempt for attempt in self.test.results if attempt.site.cell in cells]
        failed = [attempt for attempt in tried if self.test.results[attempt].outcome == "fail"]
        example = self.effects[min(failed or tried, key=lambda attempt: attempt.site)]
        text = f"None of its {counted(len(tried), 'trial')} could be measured."
        if failed:
            text = (
                f"Never passed in {counted(len(failed), 'trial')}. Mend the case or the skill, use a model that "
                "passes it, or leave it out with `known_failure: true`."
            )
        subject = self.run.plan.name_of(self.run.plan.cells[cells[0]].axes, without=["mutant"])
        return Finding(status="error", subject=subject, text=f"{text}\n{example.detail}", trials=[example.trial_id])

    def _explained(self, mutant: Mutant, found: Evidence) -> tuple[Reason, Attempt | None, str]:
        if found.catch:
            first = found.catch.failures[0]
            hung = " The script ran out of time." * self.effects[first].script_hung
            return "caught", first, clip(listed(self.effects[first].failed_checks, 3, "; "), 200) + hung
        if not found.is_done:
            return "not-tried", None, ""
        if found.doubt:
            reason = "flaky" if found.doubt.controls == CONTROLS else "error"
            return reason, found.doubt.failures[0], _counts(found.doubt)
        if found.errors:
            return "error", found.errors[0], clip(self.effects[found.errors[0]].detail, 300)
        if mutant.file in self.unused and not any(self.test.results[attempt].differs for attempt in found.passes):
            return "not-used", None, ""
        if mutant.kind == "instructions":
            return "not-needed", found.passes[0], ""
        return self._of_script(found)

    def _of_script(self, found: Evidence) -> tuple[Reason, Attempt | None, str]:
        """Explains a script's mutant that was not caught, by the trial that shows the most."""
        unnoticed: list[tuple[Attempt, str]] = []
        unseen: tuple[Attempt, str] = found.passes[0], ""
        for attempt in found.passes:
            now, then = self.effects[attempt], self.effects[Attempt.baseline(attempt.site)]
            again = self.test.results.get(Attempt(attempt.site))
            changes = now.changes(then, self.effects[Attempt(attempt.site)]) if again else []
            broke, is_live = bool(now.scripts_failed - then.scripts_failed), self.test.results[attempt].live
            if now.script_hung and not then.script_hung:
                unnoticed.insert(0, (attempt, "The script ran out of time."))
            elif broke or changes:
                what = "failed" if broke else listed(dict.fromkeys(key.what for key in changes), 3)
                if now.tool_calls > then.tool_calls and is_live:
                    calls = f"{counted(now.tool_calls, 'tool call')} instead of {then.tool_calls:,}"
                    return "worked-around", attempt, f"The script {what}, and the model made {calls}."
                unnoticed.append((attempt, f"The script {what}."))
            elif now.differences(then) and again:
                unseen = attempt, "Only what varies without the mutant too, such as a time, came out otherwise."
            elif now.differences(then):
                unseen = attempt, "Something came out otherwise. The run ended before it could tell if that is chance."
            elif is_live and then.runs and now.runs.isdisjoint(then.runs):
                unseen = attempt, "The model gave other commands, so their output could not be compared."
        return ("unnoticed", *unnoticed[0]) if unnoticed else ("not-reached", unseen[0], unseen[1])

    def _case_of(self, attempt: Attempt) -> str:
        return self.run.plan.cells[attempt.site.cell].axes["case"]


def mutation_verdict(store: Store, explainer: Explainer, stopped: str | None) -> Verdict:
    """Concludes a mutation score. `stopped` says why no further trial could start, if anything did."""
    run, test = explainer.run, explainer.test
    results = [explainer.result(mutant, found) for mutant, found in zip(explainer.mutants, test.evidence, strict=True)]
    mutation = Mutation(mutants=sorted(results, key=lambda result: (result.file, result.line)))
    if test.failing_cases:
        findings = [explainer.never_passed(cells) for cells in test.failing_cases]
        headline = (
            f"No score: {counted(len(findings), 'case')} did not pass with the skill as it is, so a failure would say "
            "nothing about a mutant."
        )
        return Verdict(status="error", headline=headline, findings=findings, mutation=mutation)

    status, headline = _conclusion(mutation, run.plan.settings.threshold)
    findings = []
    # An error that a mutant can cause, such as a check that crashes on its output, only leaves that mutant undecided.
    if mutation.where(reason="error").mutants and not all(cause.from_skill for cause in error_causes(store, run)):
        is_settled = status in ("pass", "regression")
        status = status if is_settled else "error"
        errors = error_findings(store, run, cell_counts(store, run))
        findings = [finding.model_copy(update={"status": "note"}) if is_settled else finding for finding in errors]
    if stopped and (left := sum(result.reason == "not-tried" for result in results)):
        status = "inconclusive" if status == "measured" else status
        resume = command("mutate", f"--resume={run.id}", store.folder)
        headline += f" The run stopped with {left:,} to go: {stopped}. Carry on with: {resume}"
    return Verdict(status=status, headline=headline, findings=findings, mutation=mutation)


def _conclusion(mutation: Mutation, threshold: float | None) -> tuple[Status, str]:
    """Gives the status and headline. A threshold is met or missed only if no undecided mutant could change that."""
    total, caught, undecided = len(mutation.mutants), mutation.count("caught"), mutation.count("undecided")
    if mutation.score is None:
        return "inconclusive", f"No score: none of the {counted(total, 'mutant')} could be decided."
    text = (
        f"The suite caught {caught:,} of {counted(total - undecided, 'mutant')}, a score of {mutation.score:.2f}."
        + f" {undecided:,} more could not be decided." * bool(undecided)
    )
    if threshold is None:
        return "pass" if caught == total else "measured", text
    bar = f"the threshold of {threshold:g}"
    if caught / total >= threshold:
        return "pass", f"{text} That meets {bar}."
    if (caught + undecided) / total < threshold:
        return "regression", f"{text} That is below {bar}."
    return "inconclusive", f"{text} Whether it meets {bar} depends on those."


def _counts(seen: Comparison) -> str:
    return (
        f"It failed {len(seen.failures):,} of {counted(seen.trials, 'trial')}, "
        f"and the unchanged skill {seen.control_failures:,} of {seen.controls:,}."
        + " Its other trials ended in errors."
        * (seen.controls < CONTROLS)
    )
