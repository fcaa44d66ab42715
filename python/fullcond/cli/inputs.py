"""The MODEL and DATA arguments that most commands share."""

from __future__ import annotations

import argparse
from pathlib import Path

from fullcond.cli import formula
from fullcond.model import Model


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="the model's file, as written for JAGS or WinBUGS")
    parser.add_argument(
        "data", metavar="DATA", type=Path, nargs="*", help="data files: JSON, CSV, Excel, R dump or WinBUGS"
    )
    formula.add_arguments(parser)


def model_from(arguments: argparse.Namespace) -> Model:
    files = [Path(arguments.model), *arguments.data]
    return formula.load(arguments, files) or Model.from_bugs(files[0], files[1:])
