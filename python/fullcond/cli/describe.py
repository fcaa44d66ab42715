"""`fullcond graph`, `mle` and `translate`, which describe a model without sampling it."""

from __future__ import annotations

import argparse
from pathlib import Path

from fullcond.cli.inputs import AddCommand, add_model_arguments, model_from
from fullcond.cli.outputs import refuse_to_overwrite


def register(add_command: AddCommand) -> None:
    parser = add_command("graph", _graph, "draw a model's graph")
    add_model_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="a .svg, .png, .pdf or .dot file (default: print the DOT)")
    add("--specification", action="store_true", help="show each node's distribution or formula")
    add("--blanket", metavar="NODE", help="highlight this node's Markov blanket")

    parser = add_command("mle", _mle, "the classical fit: least squares, maximum likelihood or REML")
    add_model_arguments(parser)
    parser.add_argument("--ml", action="store_true", help="fit a linear mixed model by maximum likelihood, not REML")

    about = "print the BUGS text that a formula or a Stan program stands for"
    add_model_arguments(add_command("translate", _translate, about))


def _graph(arguments: argparse.Namespace) -> int:
    kind = "specification" if arguments.specification else "dag"
    diagram = model_from(arguments).graph(kind, blanket=arguments.blanket)
    if arguments.output is None:
        print(diagram.dot, end="")
    else:
        refuse_to_overwrite([arguments.output], [arguments.model, *arguments.data])
        diagram.save(arguments.output)
    return 0


def _mle(arguments: argparse.Namespace) -> int:
    print(model_from(arguments).mle(reml=not arguments.ml))
    return 0


def _translate(arguments: argparse.Namespace) -> int:
    print(model_from(arguments).code, end="")
    return 0
