"""One trial: its workspace, what the agent did there, and how that is graded."""
