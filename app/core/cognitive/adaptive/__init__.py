"""Adaptive tests: which exercise to ask next, and when to stop."""
