"""Races: comparisons that drop arms as they lose, and stop when they know.

`planning` finds the arms, `rules` decides from their results, `planner` runs it, and `verdict` words the answer.
docs/methods.md has the reasoning.
"""
