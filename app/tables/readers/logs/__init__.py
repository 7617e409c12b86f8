"""Response logs: one row for each attempt, or a matrix of learners and exercises."""
