"""Runs skills in hosts: the embedded agent, Claude Code, Codex or any command.

To add a host, subclass `program.Program`, as `codex` does, and declare it in pyproject.toml.
"""
