"""Stands between an agent program and one trial's model, so that the program never holds the real key."""
