"""Scales, imported banks, and one version against another."""
