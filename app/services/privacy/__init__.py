"""The rights of a learner, or of the person behind a record."""
