"""fairdiag: fair learner modelling without sensitive attributes."""
