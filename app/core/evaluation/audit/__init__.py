"""Fairness measured on true attributes. Only commands that run on the holder's own machine come here."""
