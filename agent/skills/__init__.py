"""Finds, reads and lints skills, and writes them out for a model. Nothing here runs a command or calls a model."""
