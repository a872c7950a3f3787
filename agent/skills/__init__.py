"""Finding skills, reading them, and putting them before a model."""
