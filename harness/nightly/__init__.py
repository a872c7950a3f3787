"""`nightly`: new fixtures each night, and each cell held against the nights before."""
