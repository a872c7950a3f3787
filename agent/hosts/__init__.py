"""The programs that can run a skill."""
