"""Talks to language models. To add a provider, see `built_in`; to add a request format, see `apis`."""
