"""The parts of a deployment: the server, its worker and its store."""
