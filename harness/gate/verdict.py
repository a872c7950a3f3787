"""Combines a gate's findings into its status and its headline."""

from collections.abc import Iterable, Mapping

from ..run import WORST_FIRST, Change, Finding, Plan, Verdict, worst_status
from ..wording import listed
from .coverage import Coverage, without_accept_advice
from .findings import Report, Trial, finished_of, pairs_of, points, rates_of, subject_of
from .units import Gate, UnitTest, false_gain_rate, is_regression


def gate_verdict(
    plan: Plan, gate: Gate, trials: Mapping[int, Trial], coverage: Coverage, reuse: list[Finding], stopped: str | None
) -> Verdict:
    settings, tests = plan.settings.gate, list(gate.tests.values())
    report = Report(settings, trials, plan.accept_suite, plan.changes)
    of_skills = list(report.of_skills(tests))
    # Where a skill's trials were cut short or showed nothing, it is no news that they missed a file.
    accounted_for = {test.unit.skill for test in tests if test.conclusion != "held"}
    accounted_for |= {finding.subject for finding in of_skills if finding.untested}
    working = {(test.unit.skill, name) for test in tests for name, case in test.cases.items() if case.can_pass}
    gaps = list(coverage.findings(working, accounted_for))
    partly_tested = {finding.subject for finding in of_skills + gaps + plan.notes if finding.untested}
    findings = [found for test in tests for found in report.of_unit(test, test.unit.skill not in partly_tested)]
    if any(map(is_regression, tests)):
        # The first regression ends the gate, which is no fault of the skills that it cut short.
        findings = [f.model_copy(update={"status": "note"}) if f.status == "inconclusive" else f for f in findings]
    findings = sorted(
        findings + of_skills + gaps + reuse, key=lambda finding: (*WORST_FIRST, "note").index(finding.status)
    )

    everything = findings + plan.notes
    status = worst_status(finding.status for finding in everything)
    blocking = [finding for finding in everything if finding.status == "inconclusive"]
    # What the author must accept blocks on purpose, whatever the evidence.
    is_doubt = all(not f.objection or (f.untested and not settings.require_suite) for f in blocking)
    waived = status == "inconclusive" and settings.allow_inconclusive and is_doubt
    verdict = Verdict(
        status=status, headline=_headline(plan, tests, everything, stopped), findings=findings, waived=waived
    )
    return _with_gain(verdict, plan, tests) if plan.gain_attempt else verdict


def _with_gain(verdict: Verdict, plan: Plan, tests: list[UnitTest]) -> Verdict:
    """Lets a gate that must confirm a gain pass only if it did, and nothing else is in the way."""
    verdict = verdict.model_copy(update={"findings": without_accept_advice(verdict.findings)})
    if verdict.status == "pass" and (gained := [test for test in tests if test.has_gained]):
        where = "; ".join(
            f"{subject_of(test, test.unit.skill)}: {rates_of(test, finished_of(test))}" for test in gained
        )
        rate = false_gain_rate(plan.settings.gate, plan.gain_attempt)
        text = (
            f"This is attempt {plan.gain_attempt} since a gain was last confirmed, so it would confirm one that is "
            f"not there at most {100 * rate:.2g}% of the time."
        )
        findings = [*verdict.findings, Finding(status="note", subject="gain", text=text)]
        headline = f"A gain is confirmed on fresh fixtures, in {where}. {verdict.headline}"
        return verdict.model_copy(update={"headline": headline, "findings": findings})
    headline = verdict.headline.replace("mend this or add --accept-suite", "mend this")
    if verdict.status != "pass":
        return verdict.model_copy(update={"headline": f"No gain is confirmed. {headline}"})
    sought = any(test.gain for test in tests)
    why = f"one of {points(plan.settings.gate.drop)} is ruled out" if sought else "no case of the base could show one"
    if any(pair.old and not pair.old.measured for test in tests if test.gain for pair in test.drawn):
        why += ", if the old version's errors are taken for passes"
    compared = ((test.unit.skill, name) for test in tests if test.unit.paired for name in test.cases)
    seen = [name for skill, name in compared if name in plan.changes.get(skill, Change()).seen_cases]
    has_held_out = any(cell.held_out for cell in plan.cells)
    why += f". {why_seen(seen)}" if seen and not (sought and has_held_out) else "."
    findings = [Finding(status="inconclusive", subject="gain", text=f"None is confirmed: {why}"), *verdict.findings]
    return Verdict(status="inconclusive", headline=f"No gain is confirmed: {why} {headline}", findings=findings)


def why_seen(cases: Iterable[str]) -> str:
    return (
        f"These cases show no gain, as the change may have been fitted to them: {listed(dict.fromkeys(cases), 5)}. "
        "Commit cases with `held_out: true` and new prompts to the base. If no description changed, a case whose data "
        "is generated will do too."
    )


def _headline(plan: Plan, tests: list[UnitTest], findings: list[Finding], stopped: str | None) -> str:
    def objections(chosen: Iterable[Finding]) -> str:
        return listed(dict.fromkeys(f"{finding.subject} ({finding.objection})" for finding in chosen), 5, "; ")

    status = worst_status(finding.status for finding in findings)
    worst = [finding for finding in findings if finding.status == status]
    subjects = listed(dict.fromkeys(finding.subject for finding in worst), 5)
    not_tested = [finding for finding in findings if finding.untested]
    objected = [finding for finding in findings if finding.objection and not finding.untested]
    compared = any(test.unit.paired for test in tests)
    if status == "regression":
        opening = f"Regression in {subjects}."
    elif status == "error":
        opening = f"Could not measure {subjects}."
    elif undecided := [finding.subject for finding in worst if status == "inconclusive" and not finding.objection]:
        more = sum(test.trials_expected() for test in tests if not test.conclusion)
        opening = f"Inconclusive for {listed(dict.fromkeys(undecided), 5)}{f': {stopped}' if stopped else ''}."
        opening += f" About {more:,} more trials would settle it."
    elif status == "inconclusive":
        opening = "Blocked until you mend this or add --accept-suite."
    elif not compared:
        opening = "Only new or edited cases were run." if tests else "Nothing was run."
        opening = opening if tests or not_tested else "Nothing was run: no change affects the chosen cases."
    elif not_tested:
        opening = "No regression in what was tested."
    else:
        opening = f"No regression: a drop of {points(plan.settings.gate.drop)} in pass rate is ruled out."
    sentences = [opening]
    if status == "pass" and any(pair.old and pair.old.stored for test in tests for pair in pairs_of(test)):
        sentences.append("Stored trials stood for the old side, which can hide a drop if the model has improved since.")
    if not_tested:
        sentences.append(f"Not tested{', and accepted' * plan.accept_suite}: {objections(not_tested)}.")
    if objected and (plan.accept_suite or status == "inconclusive"):
        sentences.append(f"{'Accepted' if plan.accept_suite else 'Not accepted'}: {objections(objected)}.")
    return " ".join(sentences)
