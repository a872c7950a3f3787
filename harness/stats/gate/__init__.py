"""The sequential gate's decisions. `machine.Gate` is the way in; docs/statistics.md has the reasoning."""
