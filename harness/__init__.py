"""Suites, the matrix, one trial, the engine, the store and statistics."""
