"""How an answer follows from log odds: the chance of each outcome, and its derivatives."""
