"""Confines commands where namespaces are denied, by refusing them this machine's own folders and network."""
