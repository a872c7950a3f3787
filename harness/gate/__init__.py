"""The gate: the old and the new skill on the same fixtures, until the evidence settles it.

`planning` decides what to compare, `planner` runs it through the tests in `units` and `cases`, and `verdict` words the
result. docs/methods.md has the reasoning.
"""
