"""Cases and files to Counts: the only place that validates users' data."""
