"""The ``bayesroc`` command."""

from bayesroc.cli.applying import apply
from bayesroc.cli.commands import main
from bayesroc.cli.exploring import explore
from bayesroc.cli.labelling import to_label
from bayesroc.cli.production import monitor, replace
from bayesroc.cli.studies import meta, plan

main.add_command(apply)
main.add_command(to_label)
main.add_command(explore)
main.add_command(plan)
main.add_command(meta)
main.add_command(replace)
main.add_command(monitor)

__all__ = ["main"]
