"""The MODEL and DATA arguments that most commands share."""

from __future__ import annotations

import argparse
from pathlib import Path

from fullcond.model import Model


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="the model's file, as written for JAGS or WinBUGS")
    parser.add_argument(
        "data", metavar="DATA", type=Path, nargs="*", help="data files: JSON, CSV, Excel, R dump or WinBUGS"
    )


def model_from(arguments: argparse.Namespace) -> Model:
    return Model.from_bugs(Path(arguments.model), list(arguments.data))
