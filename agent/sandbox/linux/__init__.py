"""Confinement on Linux: Landlock for files, and a seccomp filter with a supervisor for what Landlock leaves open."""
