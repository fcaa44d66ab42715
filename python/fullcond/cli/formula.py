"""Formulas and Stan programs on the command line, and the commands `mle` and `translate`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from fullcond.errors import FullcondError
from fullcond.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a formula in place of MODEL (a MODEL that ends in .stan is read as Stan)")
    group.add_argument(
        "--formula", help='in lme4\'s notation, such as "y ~ x + (1|group)"; all the files are then data'
    )
    group.add_argument(
        "--family", help="gaussian (the default), student, poisson, negative_binomial, bernoulli or binomial"
    )
    group.add_argument("--link", help="for bernoulli and binomial: logit (the default), probit or cloglog")
    group.add_argument(
        "--prior", action="append", metavar='"NAME ~ PRIOR"', help="replace a default prior; may be repeated"
    )
    group.add_argument("--covariance", help="lkj (the default), inverse-wishart or scaled-inverse-wishart")


def load(arguments: argparse.Namespace, files: list[Path]) -> Model | None:
    """The model, unless it is plain BUGS."""
    options = {name: getattr(arguments, name) for name in ("family", "link", "covariance", "prior")}
    options = {name: value for name, value in options.items() if value is not None}
    if arguments.formula is not None:
        return Model.from_formula(arguments.formula, files, priors=_priors(options.pop("prior", [])), **options)
    if options:
        raise FullcondError(f"--{next(iter(options))} goes with --formula.")
    return Model.from_stan(files[0], files[1:]) if files[0].suffix.lower() == ".stan" else None


def _priors(statements: list[str]) -> dict[str, str]:
    priors: dict[str, str] = {}
    for statement in statements:
        name, tilde, prior = (part.strip() for part in statement.partition("~"))
        if not tilde or name in priors:
            raise FullcondError('Give --prior once for a parameter, as in --prior "sigma ~ dunif(0, 100)".')
        priors[name] = prior
    return priors


def register(subparsers: Any) -> None:
    from fullcond.cli.inputs import add_model_arguments, model_from  # which imports this module

    def fit(arguments: argparse.Namespace) -> int:
        print(model_from(arguments).mle(reml=not arguments.ml))
        return 0

    def translate(arguments: argparse.Namespace) -> int:
        print(model_from(arguments).code, end="")
        return 0

    parser = subparsers.add_parser("mle", help="the classical fit: least squares, maximum likelihood or REML")
    add_model_arguments(parser)
    parser.add_argument("--ml", action="store_true", help="fit a linear mixed model by maximum likelihood, not REML")
    parser.set_defaults(run=fit)
    parser = subparsers.add_parser("translate", help="print the BUGS text that a formula or a Stan program stands for")
    add_model_arguments(parser)
    parser.set_defaults(run=translate)
