"""What a skill's scripts need, prepared once and shared read-only with its trials."""
