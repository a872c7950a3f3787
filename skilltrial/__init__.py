"""Tells the author of an Agent Skill whether it works, on which models, and whether a change broke it."""
