"""`fullcond sample`, and the sampling options that other commands share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fullcond.arguments import count
from fullcond.cli.inputs import AddCommand, add_model_arguments, model_from
from fullcond.cli.outputs import add_output_arguments, check_outputs, present
from fullcond.model import Model
from fullcond.results.fit import Fit

_PASSED_ON = ("warmup", "chains", "thin", "seed", "inits", "keep", "plan", "engine")


def register(add_command: AddCommand) -> None:
    parser = add_command("sample", _run, "draw from a model's posterior and summarise it")
    add_model_arguments(parser)
    add_sampling_arguments(parser)
    add_output_arguments(parser)


def _run(arguments: argparse.Namespace) -> int:
    model = model_from(arguments)
    check_outputs(arguments, model, [arguments.model, *arguments.data, *(arguments.inits or ())])
    return present(sampled(model, arguments), arguments)


def number(text: str) -> float:
    """Read a count, which may be written 1e4, as in R."""
    return int(text) if text.lstrip("-").isdecimal() else float(text)


def add_sampling_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sampling").add_argument
    add("-n", "--draws", type=number, metavar="N", help="draws to keep from each chain (default: until convergence)")
    add("--warmup", type=number, metavar="N", help="sweeps that adapt and are discarded (default: 1000)")
    add("--chains", type=number, metavar="N", help="(default: 4)")
    add("--thin", type=number, metavar="N", help="keep one sweep in N (default: 1)")
    add("--seed", type=int, help="the same seed gives the same draws")
    about = "initial values: one file, or one a chain"
    add("--inits", type=Path, nargs="+", action="extend", metavar="FILE", help=about)
    add("--keep", nargs="+", action="extend", metavar="NODE", help="nodes to keep (default: all that are unknown)")
    add("--plan", help="auto (default), textbook, nuts or nuts-centred")
    add("--engine", choices=["rust", "numpy"], help="(default: rust, if it is installed)")
    add_running_arguments(add)


def add_running_arguments(add: Callable[..., argparse.Action]) -> None:
    add("--cores", type=number, metavar="N", help="threads to use (default: all)")
    add("--processes", type=number, metavar="N", help="run the chains in N worker processes instead")
    add("--progress", action=argparse.BooleanOptionalAction, help="(default: on a terminal, if it is long)")


@contextmanager
def running(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Yield the options that say where the chains run, and keep any worker processes alive meanwhile."""
    options = {"cores": arguments.cores, "progress": arguments.progress}
    if arguments.processes is None:
        yield options
        return
    import multiprocessing
    import signal
    from concurrent.futures import ProcessPoolExecutor

    most = 61 if sys.platform == "win32" else 1024  # Windows cannot wait for more
    workers = count("--processes", arguments.processes, most=most)
    context = multiprocessing.get_context("spawn")
    ignore_interrupts = (signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for this process to handle
    with ProcessPoolExecutor(workers, context, signal.signal, ignore_interrupts) as executor:
        yield options | {"executor": executor}


def sampled(model: Model, arguments: argparse.Namespace) -> Fit[Model]:
    given = {name: value for name in _PASSED_ON if (value := getattr(arguments, name)) is not None}
    with running(arguments) as options:
        return model.sample(arguments.draws, **given, **options)
