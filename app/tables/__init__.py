"""Turns users' files into typed columns, or into a message that names the line and the cause."""
