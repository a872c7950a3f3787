"""Suites, the matrix, one trial, the engine, the store and statistics."""

from pathlib import Path

DEFAULT_STORE = Path("runs")
