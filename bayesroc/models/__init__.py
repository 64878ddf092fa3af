"""Counts and a prior to a Posterior: the only place that imports PyMC."""
