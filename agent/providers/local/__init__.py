"""`local/` models: downloaded, then served by llama.cpp in a child process. Only the child imports the extra."""

from .serving import serve_local

__all__ = ["serve_local"]
