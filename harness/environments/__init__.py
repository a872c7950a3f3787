"""What a skill's scripts need, prepared once and shared read-only with its trials."""

from .needs import Needs
from .prepare import prepare_policy

__all__ = ["Needs", "prepare_policy"]
