"""Writes a first suite from what a skill holds, for `init`. It reads the skill's scripts, and never runs them."""
