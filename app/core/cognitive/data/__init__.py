"""Logs, and the forms in which models read them."""
