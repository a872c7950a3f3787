"""Language models behind one Protocol."""

import sys

# Importing httpx also imports its command-line client, with click, pygments and rich, unless that import fails.
sys.modules.setdefault("httpx._main", None)  # pyright: ignore[reportArgumentType]
