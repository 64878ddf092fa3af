"""The name under which estimators and decisions pickled by earlier releases hold their rule."""

from bayesroc.policy.rule import Policy

__all__ = ["Policy"]
