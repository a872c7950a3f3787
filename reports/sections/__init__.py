"""Puts a summary into words and tables, which the terminal, Markdown and HTML all show.

Each section yields blocks, or nothing if the run has nothing for it.
"""
