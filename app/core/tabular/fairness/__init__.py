"""Pseudo-groups of records, and fair training against them."""
