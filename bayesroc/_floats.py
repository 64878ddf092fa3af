"""Guards against the limits of floating point."""

TINY = 1e-300  # a floor for divisors and logarithms, which leaves any ordinary number as it is
