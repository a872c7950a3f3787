"""The checks that a case can make.

To add one, subclass `Check` in the module for what it looks at, give it a `key`, and declare it in pyproject.toml.
"""
