"""What the commands that have a fit can print and write."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path

from fullcond.model import Model
from fullcond.results.fit import Fit


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def check_outputs(arguments: argparse.Namespace, model: Model, inputs: Iterable[Path]) -> None:
    pass


def present(fit: Fit, arguments: argparse.Namespace) -> int:
    print(fit)
    return 0 if fit.converged else 1
