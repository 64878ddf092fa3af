"""The one result type, and its file format."""

from bayesroc.posterior.result import Posterior, load, state_of
from bayesroc.posterior.state import Settings, State

__all__ = ["Posterior", "Settings", "State", "load", "state_of"]
