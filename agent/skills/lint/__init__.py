"""What stops a skill from loading, and what will bite once it has."""
