"""The `fairdiag` command."""
