"""The rule that ships: in Python, as JSON and as SQL. It needs nothing heavier than NumPy."""
