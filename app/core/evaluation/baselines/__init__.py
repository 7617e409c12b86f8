"""The methods that `fairdiag compare` runs. A new one is a function here, and a line in `registry`."""
