"""The smooth model: logit P(positive | score) as an average of penalised curves."""
