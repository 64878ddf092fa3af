"""Floors that keep arithmetic finite. None is meant to move an answer."""

TINY = 1e-300  # near the least double: keeps a divisor, or a Beta's shape, above 0
TINY_WEIGHT = 1e-100  # stands in for a weight of 0, so that shares of a total are defined
TINY_COUNT = 1e-9  # the same for a number of cases
LEAST_CHANCE = 1e-15  # a few rounding errors from 0 and 1: keeps a log or a logit finite
LEAST_RISK = 1e-12  # the same for one bin's risk
