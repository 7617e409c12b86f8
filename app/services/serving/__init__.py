"""Answers from a version that is in memory."""
