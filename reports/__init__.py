"""Turns stored trials into one summary, and the summary into each format.

`summary` works out the figures, with `tallies` and `comparisons`. `sections` puts them into words, as `blocks` of plain
text. `formats` writes them out, with `exports` for JSON, CSV and JUnit, and `page` for HTML. `transcript` shows one
trial.

Only this file, `blocks` and `transcript` load without pandas, which `--help` and `show` do not wait for.
"""

from typing import Literal

Format = Literal["table", "json", "csv", "markdown", "junit", "html"]
