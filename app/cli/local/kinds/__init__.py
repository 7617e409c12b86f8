"""Response logs and records behind one interface. Only their own modules know how they differ."""
