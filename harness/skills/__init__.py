"""Skills as files: finding them in folders, plugins and git revisions, and freezing them as snapshots."""
