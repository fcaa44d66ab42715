"""`fullcond show` and `fullcond compare`, which open saved fits."""

from __future__ import annotations

import argparse
from pathlib import Path

from fullcond.cli.inputs import AddCommand
from fullcond.cli.outputs import add_output_arguments, check_outputs, present
from fullcond.cli.sample import add_running_arguments, number, running
from fullcond.errors import FullcondError
from fullcond.loading import load
from fullcond.results.comparing.ranking import CRITERIA, compare


def register(add_command: AddCommand) -> None:
    parser = add_command("show", _show, "summarise, plot, export or extend a saved fit")
    parser.add_argument("fit", metavar="FIT", type=Path, help="a file from `fullcond sample --save`")
    add = parser.add_argument_group("sampling").add_argument
    add("--extend", type=number, metavar="N", help="first make N more draws of each chain; keep them with --save")
    add_running_arguments(add)
    add_output_arguments(parser)

    parser = add_command("compare", _compare, "rank saved fits of the same data")
    parser.add_argument("fits", metavar="FIT", type=Path, nargs="+", help="files from `fullcond sample --save`")
    parser.add_argument("--criterion", choices=CRITERIA, default=CRITERIA[0], help=f"(default: {CRITERIA[0]})")


def _show(arguments: argparse.Namespace) -> int:
    fit = load(arguments.fit)
    saves_back = arguments.save is not None and arguments.save.resolve() == arguments.fit.resolve()
    check_outputs(arguments, fit.model, [] if saves_back else [arguments.fit])
    if arguments.extend is not None:
        with running(arguments) as options:
            fit = fit.extend(arguments.extend, **options)
    return present(fit, arguments)


def _compare(arguments: argparse.Namespace) -> int:
    if len(fits := {str(path): load(path) for path in arguments.fits}) < 2:
        raise FullcondError("Give two or more saved fits to compare.")
    print(compare(fits, criterion=arguments.criterion).round(2).to_string())
    return 0 if all(fit.converged for fit in fits.values()) else 1
