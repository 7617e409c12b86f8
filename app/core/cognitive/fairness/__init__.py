"""FairWISA's max step, and the methods for its min step."""
