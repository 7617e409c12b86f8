"""The client of a running service. Nothing here loads torch."""
