"""What the service does, as plain functions that know no HTTP."""
