"""Life after the first threshold: replacing a model, and watching a rule."""
