"""Pages for people to read, each a pure function of plain data."""
