"""The packed forms in which rows are stored."""
