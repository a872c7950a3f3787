"""Runs skills in hosts: the embedded agent, Claude Code, Codex or any command.

To add a host, subclass `program.Program` in a module of its own, as `codex` does, and name it in `registry`.
"""
