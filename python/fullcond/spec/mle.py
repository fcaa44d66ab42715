"""`Model.mle`: which classical fit a model gets."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from fullcond.classical.effect_sizes import effect_sizes
from fullcond.classical.effects import whitened
from fullcond.classical.estimates import Estimates
from fullcond.classical.likelihood import maximise
from fullcond.classical.regression import fit_regression, is_supported
from fullcond.data import Data
from fullcond.frontends.formula.centring import Column
from fullcond.frontends.formula.design import INTERCEPT, Design, Fixed
from fullcond.frontends.formula.families import COUNTS, FAMILIES
from fullcond.frontends.formula.priors import DEFAULTS_NOTE, Priors
from fullcond.frontends.formula.writing import Writer
from fullcond.spec import ModelSpec

_INFINITE = (
    "Some estimates are infinite or at the edge of their range, as when a predictor separates the outcomes or there "
    "are no excess zeros. The priors of `model.sample()` keep them finite."
)


def classical_fit(spec: ModelSpec, reml: bool = True) -> Estimates:
    """What R would give for a formula, and maximum likelihood for any other model."""
    if (design := spec.regression) is None:
        return maximise(spec.derivations)
    has_censored_counts = "lower" in design.additions and FAMILIES[design.family].values is COUNTS
    if is_supported(design) or design.varying or design.smooths or has_censored_counts:
        return fit_regression(design, spec.data, reml)
    return _of_any_family(design, spec.data)


def _of_any_family(design: Design, data: Data) -> Estimates:
    """Maximise the likelihood of the formula's BUGS model, with whitened columns and the default priors' ranges."""
    is_ordinal = design.family == "cumulative"
    means = design.matrix(data).mean(axis=0) * is_ordinal  # the thresholds take the place of an intercept
    arrays, terms, backs = dict(data.arrays), [], [np.zeros((0, 0))]
    for parameter in dict.fromkeys(term.parameter for term in design.fixed):
        x, back = whitened(design.part(parameter).matrix(data) - (means if is_ordinal else 0))
        backs.append(back)
        name = f"whitened.{parameter or 'mean'}"
        arrays[f"X.{name}"] = x if len(back) > 1 else x[:, 0]
        terms.append(Fixed(f"b.{name}", f"X.{name}", [f"{name} {k}" for k in range(len(back))], parameter))
    plain = replace(design, fixed=terms)
    columns = dict.fromkeys([INTERCEPT, *plain.names], Column())
    writer = Writer(plain, Data(arrays), columns, effect_sizes, Priors(None), "lkj")
    spec = ModelSpec.built(writer.code, writer.data)
    found = maximise(spec.derivations)

    names = [spec.graph.variables[term.node].element_name(k) for term in terms for k in range(len(term.names))]
    back = block_diag(*backs)
    coefficients, others = back @ found.coef[names].to_numpy(), found.coef.drop(names).to_dict()
    if is_ordinal:
        steps = [others["threshold[1]"], *(others[f"gap[{k}]"] for k in range(1, len(others)))]
        others = {f"threshold[{k}]": value for k, value in enumerate(np.cumsum(steps) + means @ coefficients, start=1)}
    notes = [note for note in data.notes if not note.startswith(DEFAULTS_NOTE)]
    return Estimates(
        "maximum likelihood",
        pd.Series(coefficients, design.names),
        pd.DataFrame(back @ found.vcov.loc[names, names].to_numpy() @ back.T, design.names, design.names),
        found.parameter_count,
        found.minus_2_log_likelihood,
        family_parameters={str(name): float(value) for name, value in others.items()},
        singular=found.singular,
        notes=(*notes, *([_INFINITE] if found.singular else found.notes)),
    )
