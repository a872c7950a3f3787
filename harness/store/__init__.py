"""Runs, trials and traces in one SQLite file."""

from .store import Store

__all__ = ["Store"]
