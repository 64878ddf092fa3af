"""A posterior and a payoff to a decision: NumPy on draws, blind to the model that drew them."""
