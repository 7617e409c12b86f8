"""The methods that `fairdiag compare` runs. Each is a loss, or a few lines, on the shared training code."""
