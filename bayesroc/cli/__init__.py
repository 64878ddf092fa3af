"""The ``bayesroc`` command."""

from bayesroc.cli.commands import main

__all__ = ["main"]
