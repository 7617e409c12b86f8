"""Cognitive diagnosis from response logs, and the three steps of FairWISA."""
