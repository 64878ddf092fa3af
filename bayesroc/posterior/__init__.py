"""The one result type, collections of it, and their file format."""

from bayesroc.posterior.collection import Posteriors, load
from bayesroc.posterior.result import Posterior, state_of
from bayesroc.posterior.state import Settings, State

__all__ = ["Posterior", "Posteriors", "Settings", "State", "load", "state_of"]
