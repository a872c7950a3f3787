"""Turns stored trials into one summary, and the summary into each format.

`summary` works out the figures, with `tallies`, `comparisons`, `edits` and `fixes`. `answer` writes the opening, and
`sections` the rest, as `blocks` of plain text. `formats` writes them out, with `exports` for JSON, CSV and JUnit, and
`page` for HTML. `transcript` shows one trial.
"""

from typing import Literal

Format = Literal["table", "json", "csv", "markdown", "junit", "html"]
