"""Talks to language models. To add a provider, see `registry`; to add a request format, see `apis`."""
