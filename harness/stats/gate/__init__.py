"""The sequential gate's decisions. `machine.Gate` is the way in; docs/gate.md has the reasoning."""
