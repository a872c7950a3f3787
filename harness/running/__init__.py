"""Many trials: which cells there are, what starts when, and what it may cost."""
