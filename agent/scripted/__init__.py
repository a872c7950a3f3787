"""A loopback server whose models are plain functions, for tests, benchmarks and a first run without a key."""
