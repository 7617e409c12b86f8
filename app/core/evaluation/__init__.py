"""Judging a model: metrics, drift, audits on true attributes, and comparisons with baselines."""
