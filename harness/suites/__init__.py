"""Suites: the cases in a skill's `evals/`, in this tool's format and in other tools'."""
