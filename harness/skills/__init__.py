"""From the user's folders and git revisions to frozen snapshots of skills and suites."""
