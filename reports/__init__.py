"""Stored trials, as tables and as documents."""
