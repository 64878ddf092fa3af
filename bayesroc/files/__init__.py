"""A user's file to columns and counts, and tables to files. Only the command needs it."""
