"""Confines commands on Linux: in namespaces or else under Landlock alone, and always behind a seccomp filter."""
