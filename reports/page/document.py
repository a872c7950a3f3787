"""Puts the page together: its opening as plain HTML, its style and scripts, and its data."""

from base64 import b64encode
from collections.abc import Iterator
from functools import cache, partial
from hashlib import sha256
from html import escape
from math import inf
from pathlib import Path
from string import Template
from typing import Any

from ...harness.wording import label, visible
from ..answer import answer
from ..blocks import Block, Command, SideBySide
from ..sections import layout
from ..summary import Summary
from .bundle import Bundle, encoded
from .trend import add_trend
from .trials import add_index, add_traces

MAX_BYTES = 500_000
NIGHT_MAX_BYTES = 200_000

_LEAST_FOR_TRACES = 250_000
"""A run that is not a night lists every trial, and gets this much room for traces however long that list is."""

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("data.js", "elements.js", "marks.js", "blocks.js", "list.js", "trial.js", "nights.js", "routes.js")


def render_html(summary: Summary) -> str:
    """Writes the page. The summary's store must be open."""
    style, script = _asset("page.css"), "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    found = answer(summary)
    first, stop, more = visible(found.text).partition(". ")
    fill = partial(
        Template(_asset("page.html")).substitute,
        run=escape(f"{summary.run.plan.kind} {summary.run.id}"),
        answer=escape(first + stop),
        more=escape(more),
        tone=found.tone,
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
    )
    is_night = summary.run.plan.kind == "nightly"
    bundle = Bundle((NIGHT_MAX_BYTES if is_night else MAX_BYTES) - len(fill(data="").encode()))
    body = list(layout.body(summary))
    bundle.add(["report", _report(summary, body)], until=inf)
    if is_night:
        add_trend(bundle, summary)
    add_index(bundle, summary, until=bundle.mark(0.6) if is_night else inf)
    for fold in layout.appendix(summary):
        bundle.add(["appendix", encoded([fold])], until=bundle.mark(0.25))
    if not is_night:
        bundle.limit = max(bundle.limit, bundle.size + _LEAST_FOR_TRACES)
    add_traces(bundle, summary, list(_trials_named_in(body)))
    return fill(data=bundle)


def _report(summary: Summary, body: list[Block]) -> dict[str, Any]:
    names = dict.fromkeys(["skill", "case", "model", *summary.varying])
    return {
        "trialCount": summary.trial_count,
        "opening": encoded(layout.opening(summary)),
        "body": encoded(body),
        "axes": {axis: [visible(label(tally.axes, [axis])) for tally in summary.tallies] for axis in names},
        "mayFail": [tally.cells[0] for tally in summary.tallies if not tally.must_pass],
        "show": visible(summary.commands.show(0).text),
    }


def _trials_named_in(blocks: list[Block]) -> Iterator[int]:
    """Yields the trials that the page offers to open, other than in a fold."""
    for block in blocks:
        if isinstance(block, SideBySide):
            yield from block.trials
        elif isinstance(block, Command) and block.trial:
            yield block.trial


@cache
def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    """Names a script or a style in the content security policy, which then lets no other run."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
