"""Gives each sandbox a private machine, made of Linux namespaces.

`helper`, `init`, `mounts` and `messages` run outside the harness, and import only the standard library.
"""
