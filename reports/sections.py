"""Puts a summary into words and tables: what a report says, and in which order.

Each section yields blocks, or nothing if the run has nothing for it. The terminal, Markdown and HTML all show these.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from skilltrial.causes import Cause

from ..agent.skills.headers import HEADERS
from ..harness.record import NO_HEADER, is_baseline
from ..harness.run import WORST_FIRST, Finding
from ..harness.store.counts import CauseCount
from ..harness.wording import (
    clip,
    counted,
    describe_axes,
    dollars,
    duration,
    label,
    listed,
    percent,
    rate_with_interval,
    tokens,
)
from . import mutants
from .answer import TONES, answer
from .blocks import (
    Block,
    Command,
    Diff,
    Entry,
    Fold,
    Heading,
    Paragraph,
    Quote,
    Selection,
    SideBySide,
    Table,
    Tone,
    row,
    shortened_table,
)
from .comparison_sections import changes, comparisons, differences, lift, name_of
from .fixes import Fix
from .pairs import GATE_SIDES, TrialPair
from .summary import Summary
from .tallies import Assertion, K, Tally, merge_causes, without
from .transcript import excerpt, parting

_FINDINGS_WITH_TRACES = 2
_MOST_FINDINGS = 10
_FEW_SKILLS = 3
_WEAKEST_SKILLS = 8
_EDITS_UNFOLDED = 3
_FIXES_UNFOLDED = 2

_NEXT_STEPS: dict[str, str] = {
    Cause.TURN_LIMIT: "See where its turns went. Make that step plainer in SKILL.md, or raise the case's max_turns.",
    Cause.TIMEOUT: "See which command was slow or waited for input. Mend it, or raise the case's timeout.",
    Cause.OUTPUT_LIMIT: "Have the skill write long results to a file, or raise the model's max_tokens.",
    Cause.REFUSED: "Reword the prompt, or the part of the skill that the model objects to.",
    Cause.SKILL_ABORTED: "Mend the command or the setting in SKILL.md that the example names.",
    Cause.WRONG_FORMAT: "Say in SKILL.md exactly what the answer may hold, or check it with `contains`.",
    Cause.WRONG_PATH: "Name the skill's files in a way that works from the project's folder.",
    Cause.MISSING_SCRIPT: "Add the script, or correct its name in SKILL.md.",
    Cause.SCRIPT_FAILED: "Read the script's output in the example, mend it, and replay the trial.",
    Cause.ASKED_USER: "Give the missing fact in the prompt or the skill, or give the case `replies`.",
    Cause.UNKNOWN_TOOL: "Say in SKILL.md that scripts are run with Bash.",
    Cause.SKILL_NOT_LOADED: "Put the prompt's words into the skill's description.",
    Cause.NO_TOOL_CALL: "Say in SKILL.md which command must be run.",
    Cause.SCRIPT_SKIPPED: "Say in SKILL.md that the script must be run.",
    Cause.INVALID_JSON: "Say in SKILL.md that the result must be JSON and nothing else.",
    Cause.MISSING_FILE: "Name the file's path in the prompt or in SKILL.md.",
    Cause.CHANGED_INPUT: "Say in SKILL.md that the input must stay as it is, or mend the script that writes to it.",
    Cause.RUBRIC_FAILED: "Read the judge's reason in the example. Mend the skill, or mend the rubric and regrade.",
    Cause.OVER_BUDGET: "Shorten the skill's steps, or raise the check's limit and regrade.",
    Cause.NOT_TRIGGERED: "Put the prompt's words into the skill's description.",
    Cause.SIBLING_TRIGGERED: "Make the two skills' descriptions say how they differ.",
    Cause.FALSE_TRIGGER: "Say in the description what the skill is not for.",
}
_USUAL_STEP = "Read the example. If the agent went wrong, mend the skill. If the check did, mend that and regrade."


def opening(summary: Summary) -> Iterator[Paragraph | Command]:
    """Yields what follows the answer at once: its detail, and what limits the evidence."""
    found = answer(summary)
    if found.detail:
        yield Paragraph(found.detail)
    if found.command:
        yield found.command
    if summary.run.plan.kind == "nightly":
        yield Paragraph(
            "A cell is one case on one model. It is “learning” for its first seven good nights, and then “steady”. It "
            "has “dropped” if it falls clearly below those nights, and is “failing” if its case has never passed.",
            "quiet",
        )
    if summary.scripted:
        yield Paragraph(f"Scripted, so no evidence about any language model: {', '.join(summary.scripted)}.", "quiet")
    if not summary.run.plan.confined:
        yield Paragraph("These trials ran without the sandbox.", "warning")


def body(summary: Summary) -> Iterator[Block]:
    """Yields every section after the opening. A verdict that rests on findings has them before the table."""
    if summary.run.plan.kind == "mutate":  # its failures are planted, so their rates and causes say nothing
        yield from findings(summary)
        yield from mutants.section(summary)
    else:
        yield from _results(summary)
    yield Heading("About this run")
    yield from about(summary)


def _results(summary: Summary) -> Iterator[Block]:
    plan, evidence = summary.run.plan, [*findings(summary), *edits(summary)]
    table_first = plan.kind == "run" and not plan.race and not summary.changes
    yield from changes(summary)
    yield from [*rates(summary), *evidence] if table_first else [*evidence, *rates(summary)]
    yield from causes(summary)
    yield from lift(summary)
    yield from comparisons(summary)
    yield from triggers(summary)
    yield from checks(summary)
    if _costs_are_informative(summary):
        yield Heading("Consistency and cost")
        yield from costs(summary)


def appendix(summary: Summary) -> Iterator[Fold]:
    """Yields the tables that only the page has room for."""
    if summary.run.plan.kind == "mutate":
        return
    parts = {
        "Every check": _check_table(summary, _ranked_checks(summary), whole=True),
        "Every difference between two arms": differences(summary),
        "Consistency and cost": () if _costs_are_informative(summary) else costs(summary),
    }
    yield from (Fold(title, blocks) for title, part in parts.items() if (blocks := list(part)))


def findings(summary: Summary) -> Iterator[Block]:
    """Lists the findings, the worst first, each with the trials that show it. Many of one status fold away."""
    if summary.findings:
        yield Heading("Findings")
    paired = [finding for finding in summary.findings if len(finding.trials) == 2][:_FINDINGS_WITH_TRACES]
    for status in (*WORST_FIRST, "note"):
        found = [finding for finding in summary.findings if finding.status == status]
        shown = len(found) if len(found) <= _MOST_FINDINGS else 0 if status == "pass" else _MOST_FINDINGS
        for finding in found[:shown]:
            yield from _finding(summary, finding, with_traces=finding in paired)
        if rest := found[shown:]:
            title = f"{len(rest):,} {'more ' * bool(shown)}of the kind “{status}”: "
            blocks = [block for finding in rest for block in _finding(summary, finding, with_traces=False)]
            yield Fold(title + listed(dict.fromkeys(finding.subject for finding in rest), 3), blocks)


def _finding(summary: Summary, finding: Finding, *, with_traces: bool) -> Iterator[Block]:
    text, command = summary.commands.split(finding_text(finding))
    yield Paragraph(text, TONES[finding.status])
    if command:
        yield command
    if with_traces and all(trial in summary.evidence for trial in finding.trials):
        old, new = finding.trials
        yield from _side_by_side(summary, TrialPair(old, new, GATE_SIDES))
    else:
        yield from (summary.show(trial) for trial in finding.trials if trial)


def _side_by_side(summary: Summary, pair: TrialPair) -> Iterator[Block]:
    ids = pair.old, pair.new
    starts = parting(summary.evidence[pair.old], summary.evidence[pair.new])
    old, new = (
        [*excerpt(f"{name}: trial {trial}", summary.evidence[trial], start), summary.show(trial)]
        for name, trial, start in zip(pair.names, ids, starts, strict=True)
    )
    fixtures = "the same fixture" if pair.same_fixture else "different fixtures"
    yield Paragraph(f"Two trials on {fixtures}, from where they part:", "quiet")
    yield SideBySide(ids, old, new)


def finding_text(finding: Finding) -> str:
    return f"{finding.subject}: {finding.text}" if finding.subject else finding.text


def edits(summary: Summary) -> Iterator[Block]:
    """Shows how the versions of each skill differ, and two trials in which that may have told."""
    if summary.edits:
        yield Heading("What was edited")
    for place, (title, blocks) in enumerate(summary.edits):
        if place < _EDITS_UNFOLDED:
            yield Paragraph(f"{title}:")
            yield from blocks[:_EDITS_UNFOLDED]
            if rest := blocks[_EDITS_UNFOLDED:]:
                yield Fold("Its other files", rest)
        else:
            yield Fold(title, blocks)
    if summary.telling_pair:
        yield Heading("Side by side")
        yield from _side_by_side(summary, summary.telling_pair)


def about(summary: Summary) -> Iterator[Paragraph]:
    """Says which run this is, and what it used."""
    run, spend = summary.run, summary.spend
    not_run = sum(tally.not_run for tally in summary.tallies)
    exempt = sum(tally.ended for tally in summary.tallies if not tally.must_pass)
    done = counted(summary.trial_count, "trial") + f" ({exempt:,} of them expected to fail)" * bool(exempt)
    done += f" ({not_run:,} more planned but not run)" * bool(not_run)
    cached = f" ({percent(spend.cached_share)} of the input cached)" if spend.cached_share else ""
    verdict = f" Verdict: {run.verdict.status}." if run.verdict else ""
    yield Paragraph(
        f"{run.plan.kind.capitalize()} {run.id}, seed {run.plan.seed}: {done}, "
        f"{tokens(spend.tokens)} tokens{cached}, cost {dollars(spend.cost)}.{verdict}"
    )
    if run.plan.regraded:
        text = f"These are the trials of {run.plan.regraded.run}, graded again. Only a judge's new tokens are counted."
        yield Paragraph(text, "quiet")
    values = {axis: value for tally in summary.tallies for axis, value in tally.axes.items() if value != NO_HEADER}
    shared = without(values, "skill", "case", "model", *summary.varying)
    if shared:
        yield Paragraph(f"In every cell: {describe_axes(shared)}.", "quiet")
    if summary.sandbox:
        hosts = ", ".join(f"{host} {on.host_version or '(version unknown)'}" for host, on in summary.platforms.items())
        yield Paragraph(f"Sandbox: {summary.sandbox}. Hosts: {hosts}.", "quiet")


def rates(summary: Summary) -> Iterator[Block]:
    """Tabulates each skill's pass rates, the weakest skill first. Among many, those that pass fold away."""
    skills = summary.skills
    folds = {
        skill: len(skills) > _FEW_SKILLS and all(_is_fine(summary, tally) for tally in tallies)
        for skill, tallies in skills.items()
    }
    weak, passing = [skill for skill in skills if not folds[skill]], [skill for skill in skills if folds[skill]]
    pooled: dict[str, list[Tally]] = {}
    for tally in summary.pooled:
        pooled.setdefault(tally.axes["skill"], []).append(tally)

    def tables(names: list[str]) -> list[Block]:
        return [block for skill in names for block in _skill_rates(summary, skill, pooled.get(skill, []))]

    yield from tables(weak[:_WEAKEST_SKILLS])
    if weak[_WEAKEST_SKILLS:] or passing:
        yield Heading("The other skills" if weak else "Skills")
    if rest := weak[_WEAKEST_SKILLS:]:
        yield Fold(f"{counted(len(rest), 'more skill')} with failures or errors: {listed(rest, 5)}", tables(rest))
    if passing:
        yield Fold(f"{counted(len(passing), 'skill')} passed: {listed(passing, 5)}", tables(passing))
    if summary.tallies:
        yield from _legend(summary)


def _is_fine(summary: Summary, tally: Tally) -> bool:
    """Whether a cell needs no attention: it met the threshold, had no failure, or is expected to fail."""
    if tally.errors or tally.not_run:
        return False
    return not (tally.on_trial and tally.failed) or summary.standings[tally.cells[0]] == "met"


def _skill_rates(summary: Summary, skill: str, pooled: list[Tally]) -> Iterator[Block]:
    cells, entry = summary.skills[skill], partial(cell_entry, summary)
    axes = [axis for axis in summary.varying if axis not in ("skill", "case", "model")]
    in_pool = {index for tally in pooled for index in tally.cells}
    tasks = list(dict.fromkeys(cell.axes["case"] for cell in cells if cell.cells[0] in in_pool))
    if pooled:
        yield Heading(f"{skill}: {f'case {tasks[0]}' if len(tasks) == 1 else f'{len(tasks)} cases together'}")
        yield from _grid(pooled, axes or ["skill"], entry)
    if by_case := [cell for cell in cells if len(tasks) > 1 or cell.cells[0] not in in_pool]:
        yield Heading(f"{skill}: {'other cases' if len(tasks) == 1 else 'by case'}")
        yield from _grid(by_case, ["case", *axes], entry)


def _legend(summary: Summary) -> Iterator[Block]:
    """Explains the table's terms."""
    if kind := summary.run.plan.stopped_by:
        text = f"A cell gives passed/measured, up to where the {kind} stopped."
        text += " The old skill is run only where it is needed, so it may have fewer trials." * (kind == "gate")
    else:
        text = (
            "A cell gives the pass rate, the range that holds the true rate with 95% confidence, and passed/measured."
        )
        if any(tally.spared for tally in summary.tallies):
            text += " A steady cell that stopped early gives only the counts."
    yield Paragraph(
        f"{text} Tokens and time are for one trial. Repeats of a case are evidence about that case only.", "quiet"
    )
    used = dict.fromkeys(tally.axes["header"] for tally in summary.tallies if not is_baseline(tally.axes))
    if len(headers := [name for name in used if name != NO_HEADER]) > 1:
        meanings = (
            f"  {name}: {HEADERS[name].__doc__ if name in HEADERS else 'Your own, from skilltrial.yaml.'}"
            for name in headers
        )
        yield Paragraph("A header is how the model is told where the skill's folder is.", "quiet")
        yield from (Paragraph(meaning, "quiet") for meaning in meanings)


def cell_entry(summary: Summary, tally: Tally) -> Entry:
    """Writes one entry of the table of rates: the rate, the usage and the leading cause."""
    if (summary.run.plan.stopped_by or tally.spared) and tally.measured:
        lines = [f"{tally.passed}/{tally.measured}"]
    elif summary.run.plan.stopped_by and not tally.errors:
        return Entry("not needed", "quiet", tally)
    else:
        lines = [rate_with_interval(tally.passed, tally.measured)]
    if tally.measured and "case" not in tally.axes:
        spent = f"{tokens(tally.tokens / tally.measured)} tokens, " * bool(tally.tokens)
        lines.append(spent + duration(tally.seconds / tally.measured))
    if tally.must_pass:
        lines += [f"{cause.name}, as in trial {cause.trial}" for cause in tally.causes_of("fail")[:1]]
    elif tally.failed:
        lines.append("expected to fail")
    lines += [
        f"+ {counted(tally.errors, 'error')}, as in trial {cause.trial}" for cause in tally.causes_of("error")[:1]
    ]
    if tally.not_run:
        lines.append(f"+ {tally.not_run:,} not run")
    if tally.script_skipped:
        lines.append(f"{tally.script_skipped:,} passed without the skill's script")
    return Entry("\n".join(lines), _tone(tally), tally)


def _tone(tally: Tally) -> Tone:
    if tally.failed and tally.must_pass:
        return "bad"
    if tally.errors or tally.not_run or not tally.measured:
        return "warning"
    return "good" if tally.must_pass else "quiet"


def causes(summary: Summary) -> Iterator[Block]:
    """Lists why trials failed or ended in an error, each cause with an example and what to do about it."""
    # Trials that are meant to fail would drown what the author can fix. An error in a finding is not told twice.
    judged = [tally for tallies in summary.skills.values() for tally in tallies if tally.on_trial]
    in_findings = {record.cause for record in summary.evidence.values() if record.outcome == "error"}
    failures = merge_causes(cause for tally in judged for cause in tally.causes_of("fail"))
    errors = merge_causes(c for tally in summary.tallies for c in tally.causes_of("error") if c.name not in in_findings)
    if failures:
        yield Heading("Why trials failed, and what to do")
    for cause in failures:
        cells = [tally.cells[0] for tally in judged if any(found.name == cause.name for found in tally.causes)]
        yield from _cause(summary, cause, "bad", cells)
        fixes = [fix for fix in summary.fixes if fix.cause == cause.name]
        proposals = [list(proposal(fix)) for fix in fixes if fix.text != cause.detail]
        yield from (block for blocks in proposals[:_FIXES_UNFOLDED] for block in blocks)
        if rest := proposals[_FIXES_UNFOLDED:]:
            yield Fold(f"Fixes for {counted(len(rest), 'more skill')}", [block for blocks in rest for block in blocks])
        if not fixes:
            yield Paragraph(f"What to do: {_NEXT_STEPS.get(cause.name, _USUAL_STEP)}")
    if errors:
        yield Heading("Errors, which stand outside every rate")
    for cause in errors:
        yield from _cause(summary, cause, "warning", [])


def _cause(summary: Summary, cause: CauseCount, tone: Tone, cells: list[int]) -> Iterator[Block]:
    meaning = ""
    with suppress(ValueError):  # a store of a later version may have other causes
        meaning = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", re.split(r"[.;] ", Cause(cause.name).description)[0]).rstrip(".")
    title = f"{cause.name}, {counted(cause.count, 'trial')}" + f": {meaning}" * bool(meaning)
    yield Paragraph(f"{title}.", tone, Selection(cells, cause=cause.name))
    if cause.detail:
        yield Paragraph(f"In trial {cause.trial}: {clip(cause.detail, 600)}")
    yield summary.show(cause.trial)


def proposal(fix: Fix) -> Iterator[Block]:
    """Gives a fix, with the prompts behind it and its edits."""
    yield Paragraph(f"Fix for {fix.folder}: {fix.text}")
    if fix.prompts:
        yield Quote("Prompts", "\n".join(map(str, fix.prompts)))
    if fix.edits:
        yield Diff("Edit", fix.diff)


def triggers(summary: Summary) -> Iterator[Block]:
    """Tabulates whether each skill loads when it should, and only then: in all, and prompt by prompt."""
    if not summary.triggers:
        return
    yield Heading("Does the skill load when it should?")
    totals = []
    for found in summary.triggers:
        siblings = sorted(found.taken_by.items(), key=lambda sibling: -sibling[1])
        left_out = [f"+ {counted(found.errors, 'error')}"] * bool(found.errors)
        left_out += [f"+ {found.not_run:,} not run"] * bool(found.not_run)
        entries = row(
            "\n".join([name_of(summary, found.axes), *left_out]),
            _share(summary, found.hits, found.wanted),
            _share(summary, found.false_fires, found.unwanted),
            ", ".join(f"{sibling} ({count})" for sibling, count in siblings),
        )
        totals.append((bool(left_out or found.false_fires or found.hits < found.wanted), entries))
    yield from shortened_table(["with", "loaded when it should", "loaded when it should not", "loaded instead"], totals)

    prompts = []
    for tally in sorted(summary.tallies, key=lambda tally: (tally.rate or 0, -tally.failed)):
        if tally.measured and (case := summary.trigger_cases.get((tally.axes["skill"], tally.axes["case"]))):
            loads = tally.passed if case.should_load else tally.failed
            entries = row(
                Entry(case.prompt or f"(the case {tally.axes['case']})", trials=Selection(tally.cells)),
                name_of(summary, without(tally.axes, "case")),
                "yes" if case.should_load else "no",
                Entry(f"{loads}/{tally.measured}", _tone(tally)),
            )
            prompts.append((bool(tally.failed), entries))
    if prompts:
        yield Heading("Trigger cases, prompt by prompt")
        yield from shortened_table(["prompt", "with", "should load", "loaded"], prompts)


def checks(summary: Summary) -> Iterator[Block]:
    """Ranks the checks that say more than their cell's pass rate does, the one that broke most often first."""
    ranked = _ranked_checks(summary)
    sizes = Counter((found.axes["skill"], found.axes["case"]) for found, _ in ranked)
    if notable := [
        (found, cells)
        for found, cells in ranked
        if found.judged or found.unavailable or (found.broken and sizes[found.axes["skill"], found.axes["case"]] > 1)
    ]:
        yield Heading("Checks, by how often they broke")
        yield from _check_table(summary, notable, whole=False)


def _ranked_checks(summary: Summary) -> list[tuple[Assertion, list[int]]]:
    """Adds up each check over the cells of its case that count against today's skill, and gives those cells."""
    totals: dict[tuple[str, str, str], tuple[Assertion, list[int]]] = {}
    for found in summary.assertions:
        if summary.tallies[found.cell].on_trial:
            key = found.axes["skill"], found.axes["case"], found.label
            total, cells = totals.setdefault(key, (Assertion(found.axes, found.cell, found.label), []))
            total.add(found)
            cells.append(found.cell)
    return sorted(totals.values(), key=lambda pair: (-pair[0].broken / (pair[0].answered or 1), -pair[0].broken))


def _check_table(summary: Summary, ranked: list[tuple[Assertion, list[int]]], *, whole: bool) -> Iterator[Block]:
    rows = []
    for found, cells in ranked:
        lines = [f"{found.broken} of {found.answered}"] * bool(found.answered)
        lines += [f"{found.unavailable} unavailable"] * bool(found.unavailable)
        lines += [f"judge split in {found.disagreed}/{found.rejudged}"] * bool(found.rejudged)
        trials = Selection(cells, check=found.label if found.broken else "")
        entries = row(
            Entry(found.label + " (model-judged)" * found.judged, trials=trials),
            label(found.axes, ["skill", "case"] if len(summary.skills) > 1 else ["case"]),
            Entry("\n".join(lines), "bad" if found.broken else "plain"),
        )
        rows.append((bool(found.broken or found.unavailable or found.disagreed), entries))
    columns = ["check", "case", "broke in"]
    if rows:
        yield from [Table(columns, [entries for _, entries in rows])] if whole else shortened_table(columns, rows)


def _costs_are_informative(summary: Summary) -> bool:
    # Where nothing was paid and no cell is mixed, consistency and cost only repeat the rates.
    varied = any(tally.cost_per_pass or (tally.passed and tally.failed) for tally in summary.pooled)
    return bool(varied and not summary.run.plan.regraded and (summary.comparisons or summary.changes))


def costs(summary: Summary) -> Iterator[Block]:
    """Tabulates pass^k and the cost of a passing trial."""

    def entry(tally: Tally) -> Entry:
        consistency = "-" if tally.pass_hat_k is None else percent(tally.pass_hat_k)
        return Entry(f"{consistency}, {dollars(tally.cost_per_pass) if tally.passed else 'no pass'}")

    if measured := [tally for tally in summary.pooled if tally.measured]:
        axes = [axis for axis in summary.varying if axis not in ("case", "model")]
        yield from _grid(measured, axes or ["skill"], entry)
        yield Paragraph(f"A cell gives the chance of {K} passes in a row, and the cost of one passing trial.", "quiet")


def _grid(tallies: list[Tally], axes: list[str], entry: Callable[[Tally], Entry]) -> Iterator[Block]:
    """Lays tallies out with models across and the named axes down."""
    models = list(dict.fromkeys(tally.axes["model"] for tally in tallies))
    lines: dict[tuple[str | None, ...], dict[str, Tally]] = {}
    for tally in tallies:
        lines.setdefault(tuple(map(tally.axes.get, axes)), {})[tally.axes["model"]] = tally
    rows = [
        row(
            label(next(iter(found.values())).axes, axes) or "-",
            *(entry(found[model]) if model in found else "" for model in models),
        )
        for found in lines.values()
    ]
    # An axis that no row has a value for, as a trigger case has no header, needs no heading.
    named = [axis for axis in axes if any(tally.axes.get(axis, NO_HEADER) != NO_HEADER for tally in tallies)]
    return shortened_table(
        [", ".join(named), *models], [(any(e.tone in ("bad", "warning") for e in entries), entries) for entries in rows]
    )


def _share(summary: Summary, count: int, total: int) -> str:
    if not total:
        return "-"
    return f"{count}/{total}" if summary.run.plan.stopped_by else rate_with_interval(count, total)
