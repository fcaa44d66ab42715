"""The MODEL and DATA arguments that most commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from fullcond.errors import FullcondError
from fullcond.model import Model

AddCommand = Callable[..., argparse.ArgumentParser]  # from a name, the function to run, and a line of help


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="the model's file, as written for JAGS or WinBUGS")
    add("data", metavar="DATA", type=Path, nargs="*", help="data files: JSON, CSV, Excel, R dump or WinBUGS")

    group = parser.add_argument_group("a formula in place of MODEL (a MODEL that ends in .stan is read as Stan)")
    add = group.add_argument
    add("--formula", help='in lme4\'s notation, such as "y ~ x + (1|group)"; all the files are then data')
    add("--family", help="gaussian (the default), binomial, poisson, cumulative, weibull, or another of brms's names")
    add("--link", help="probit or cloglog, in place of a family's logit")
    add("--prior", action="append", metavar='"NAME ~ PRIOR"', help="replace a default prior; may be repeated")
    add("--covariance", help="lkj (the default), inverse-wishart or scaled-inverse-wishart")


def model_from(arguments: argparse.Namespace) -> Model:
    """The model that the arguments give, as a formula, a Stan program or BUGS text."""
    options = {name: getattr(arguments, name) for name in ("family", "link", "covariance", "prior")}
    options = {name: value for name, value in options.items() if value is not None}
    if arguments.formula is not None:
        priors = _priors(options.pop("prior", []))
        return Model.from_formula(arguments.formula, [arguments.model, *arguments.data], priors=priors, **options)
    if options:
        raise FullcondError(f"--{next(iter(options))} goes with --formula.")
    read = Model.from_stan if arguments.model.suffix.lower() == ".stan" else Model.from_bugs
    return read(arguments.model, arguments.data)


def _priors(statements: list[str]) -> dict[str, str]:
    priors: dict[str, str] = {}
    for statement in statements:
        name, tilde, prior = (part.strip() for part in statement.partition("~"))
        if not tilde or name in priors:
            raise FullcondError('Give --prior once for a parameter, as in --prior "sigma ~ dunif(0, 100)".')
        priors[name] = prior
    return priors
