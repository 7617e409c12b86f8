"""The models that FairWISA can run on. Each is one file here, and one line of the table in `registry`."""
