"""Lists why trials failed or ended in an error, and what to do about it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from skilltrial.causes import Cause

from ...harness.store.counts import CauseCount
from ...harness.wording import clip, counted
from ..blocks import Block, Diff, Fold, Heading, Paragraph, Quote, Selection, Tone
from ..fixes import Fix
from ..summary import Summary
from ..tallies import merge_causes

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


def causes(summary: Summary) -> Iterator[Block]:
    """Lists why trials failed, each cause with an example and what to do about it."""
    # Trials that are meant to fail would drown what the author can fix.
    judged = [tally for tallies in summary.skills.values() for tally in tallies if tally.under_test]
    failures = merge_causes(cause for tally in judged for cause in tally.causes_of("fail"))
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


def errors(summary: Summary) -> Iterator[Block]:
    """Lists why trials ended in an error. One that a finding has is not told twice."""
    told = {record.cause for record in summary.evidence.values() if record.outcome == "error"}
    found = merge_causes(c for tally in summary.tallies for c in tally.causes_of("error") if c.name not in told)
    if found:
        yield Heading("Errors, which stand outside every rate")
    for cause in found:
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
