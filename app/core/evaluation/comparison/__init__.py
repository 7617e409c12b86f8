"""Every method side by side on the same splits, judged on true attributes."""
