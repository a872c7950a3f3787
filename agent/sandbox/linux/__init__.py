"""Confines commands on Linux: Landlock for files, and a seccomp filter with a supervisor for everything else."""
