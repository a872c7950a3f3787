"""`nightly`: new fixtures each night, and each cell held against its frozen reference."""
