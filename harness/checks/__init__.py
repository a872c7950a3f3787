"""The assertions that a case can make."""
