"""Keeps secrets out of records, even those that a trial was allowed to see."""

import os
import re
from collections.abc import Iterator
from typing import Any

from .record import FileChange, Record
from .secret_forms import SHORTEST_SECRET, printed_forms
from .settings import Settings

_SHORTEST_PIECE = 16
_SHORTEST_CUT_PIECE = 4
# These begin in a way that is public, so a piece of one proves nothing. Their secret parts are forms of their own.
_PUBLIC_START = re.compile(r"[{\[]|%[57]B|-----|[\w+.-]+(?::\\?/|%3A)")
_CUT = re.compile(r"\s*\[[. ]*[\d,]+ \w+ (?:left out|truncated)[. ]*\]\s*")
_NOT_IN_TEXT = re.compile("[\0\udc80-\udcff]")
_NOT_TEXT = {
    "inputs",
    "blanked",
    "replies",
    "trial",
    "outcome",
    "cause",
    "recourse",
    "rejected",
    "exceeded",
    "kind",
    "role",
    "via",
    "ending",
    "unavailable",
    "observed",
}


class Redactor:
    """Replaces each secret in a record with the name of its variable."""

    def __init__(self, settings: Settings) -> None:
        names = {name for name in os.environ if name.endswith(("_API_KEY", "_AUTH_TOKEN"))}
        names |= {name for needs in settings.skills.values() for name in needs.variables}
        for model in filter(None, (*settings.models.values(), settings.judge)):
            names.update(model.header_variables, filter(None, [model.key_variable]))
        self._names = {form: name for name in sorted(names) for form in printed_forms(name, os.environ.get(name, ""))}
        self._given_to = {
            skill
            for skill, needs in settings.skills.items()
            if any(printed_forms(name, os.environ.get(name, "")) for name in needs.variables)
        }
        self._with_ends = {form for form in self._names if not _PUBLIC_START.match(form)}
        self._ends = {end for form in self._names for end in (form[:_SHORTEST_PIECE], form[-_SHORTEST_PIECE:])}

    def __call__(self, record: Record, skill: str) -> Record:
        """Blanks the record of a trial of this skill, and notes which of its parts held a secret."""
        if not self._names:
            return record
        clean = Record.model_validate(self._clean(record.model_dump()))
        if clean.trace.answer != record.trace.answer:
            clean.blanked.append("answer")
        if any(getattr(clean.trace, part) != getattr(record.trace, part) for part in ("steps", "mock_calls", "events")):
            clean.blanked.append("steps")
        # Without the sandbox, a command can reach every key.
        given = record.sandbox == "none" or skill in self._given_to
        # A blanked reply is of no use. Another host's trace may not show that the model saw a secret.
        unseen = given and record.trial.cell.axes.get("host") != "embedded"
        if clean.blanked or unseen or any(self.blank(each.response) != each.response for each in record.replies):
            clean.replies = []
        if record.outputs and clean.outputs:
            for written, change in zip(record.outputs.changes, clean.outputs.changes, strict=True):
                if (written.path, written.target) != (change.path, change.target):
                    clean.outputs.gaps["project"] = "a file's name held a secret"
                self._blank_file(change, had_secrets=given)
        if clean.blanked or (clean.outputs and clean.outputs != record.outputs):
            clean.judgements = []  # a question's hash would let someone test guesses at the secret in it
        return clean

    def _blank_file(self, change: FileChange, *, had_secrets: bool) -> None:
        """Blanks a text file. Any other may be compressed, so it is not kept if the trial had a secret to put in it."""
        text = change.content.decode(errors="surrogateescape")
        blanked = self.blank(text)
        if _NOT_IN_TEXT.search(text) and (had_secrets or blanked != text):
            change.content, change.gap = b"", "is not text, and may hold a secret"
        elif blanked != text:
            change.content, change.gap = blanked.encode(), "held a secret, which was blanked"

    def blank(self, text: str) -> str:
        """Takes the secrets out of a text. Neighbouring parts of one get a single mark."""
        cuts = [cut.span() for cut in _CUT.finditer(text)] if "[" in text else []
        if not cuts and not any(map(text.__contains__, self._ends)):
            return text
        spans = sorted((*span, name) for form, name in self._names.items() for span in self._spans(form, text, cuts))
        pieces, done, last = [], 0, None
        for start, end, name in spans:
            between = text[done:start]
            if end > done and (name != last or between.strip()):
                pieces += [between, f"[{name}]"]
                last = name
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def _spans(self, form: str, text: str, cuts: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """Finds a form, and either end of it, since long texts are shortened wherever the cut falls."""
        if len(form) < SHORTEST_SECRET:
            if form in text:
                yield from (found.span() for found in re.finditer(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", text))
            return
        if len(form) <= _SHORTEST_PIECE or form not in self._with_ends:
            yield from ((start, start + len(form)) for start in _starts(form, text))
        else:
            for start in _starts(form[:_SHORTEST_PIECE], text):
                yield start, start + _shared_start(form, text[start : start + len(form)])
            for start in _starts(form[-_SHORTEST_PIECE:], text):
                end = start + _SHORTEST_PIECE
                yield end - _shared_start(form[::-1], text[max(end - len(form), 0) : end][::-1]), end
        for start, end in cuts if form in self._with_ends else ():
            for size in range(_SHORTEST_CUT_PIECE, _SHORTEST_PIECE):
                if text.endswith(form[:size], 0, start):
                    yield start - len(form[:size]), start
                if text.startswith(form[-size:], end):
                    yield end, end + len(form[-size:])

    def _clean(self, value: Any, *, free_form: bool = False) -> Any:
        if isinstance(value, str):
            return self.blank(value)
        if isinstance(value, list):
            return [self._clean(item, free_form=free_form) for item in value]
        if isinstance(value, dict):
            return {
                key: item
                if key in _NOT_TEXT and not free_form
                else self._clean(item, free_form=free_form or key == "arguments")
                for key, item in value.items()
            }
        return value


def _starts(piece: str, text: str) -> Iterator[int]:
    start = text.find(piece)
    while start >= 0:
        yield start
        start = text.find(piece, start + len(piece))


def _shared_start(form: str, text: str) -> int:
    if text.startswith(form):
        return len(form)
    return next((place for place, character in enumerate(text) if character != form[place]), len(text))
