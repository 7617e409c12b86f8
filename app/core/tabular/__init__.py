"""Fair prediction from a table of records, with pseudo-groups in place of a sensitive attribute."""
