"""The hierarchical model: groups that differ in difficulty and prevalence, and borrow strength."""
