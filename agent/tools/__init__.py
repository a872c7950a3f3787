"""The embedded agent's tools. To add one, see `workspace`."""
