"""Mutation scores: plant small breaks in a skill, and see which ones its suite catches.

`scripts` and `prose` make the mutants, `planning` chooses among them, `rules` decides each from its trials, `planner`
runs them, `effects` says what a mutant changed, and `verdict` words the answer. docs/methods.md has the reasoning.
"""
