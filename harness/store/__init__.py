"""Runs, trials and traces in one SQLite file."""

from .database import StoreFailed
from .store import Store

__all__ = ["Store", "StoreFailed"]
