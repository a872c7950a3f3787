"""Skills, models, tools, the sandbox and the hosts that put them together."""
