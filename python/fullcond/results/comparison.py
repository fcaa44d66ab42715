"""Several models of the same data, side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fullcond.dataflow.tables import Floats, Integers
from fullcond.errors import FullcondError
from fullcond.results.arguments import one_of
from fullcond.results.criteria import observed_factors
from fullcond.results.fit import Fit

if TYPE_CHECKING:
    import pandas as pd

CRITERIA = ("waic", "loo", "dic")


def compare(*fits: Fit | Sequence[Fit] | Mapping[str, Fit], criterion: str = "waic", **named: Fit) -> pd.DataFrame:
    """A row for each fit, the best first: `compare(pooled=a, varying=b)`, or a mapping, a list, or just the fits.

    The criterion is "waic", "loo" or "dic", on the deviance scale, where less is better. `p` is the effective number of
    parameters, `difference` is from the best, and `weight` is exp(-difference / 2), normalised. A difference of less
    than about two of its standard errors, `difference_se`, is no clear preference.
    """
    import pandas as pd

    criterion, entries = one_of("criterion", criterion, CRITERIA), _entries(fits, named)
    observations = {name: _observations(fit) for name, fit in entries.items()}
    first = next(iter(entries))
    for name, (values, _) in observations.items():
        if not np.array_equal(values, observations[first][0], equal_nan=True):
            raise FullcondError(
                f"`{first}` and `{name}` do not observe the same numbers in the same order, so their likelihoods "
                "cannot be compared. Fit both to the same rows, with the response on the same scale."
            )
    table = pd.DataFrame(index=list(entries))
    if criterion == "dic":
        table["dic"], table["p"] = zip(*((d.dic, d.pd) for d in map(Fit.dic, entries.values())), strict=True)
        table["difference"] = table["dic"] - table["dic"].min()
    else:
        results = [getattr(fit, criterion)() for fit in entries.values()]
        each = [-2 * result.pointwise[observations[name][1]] for name, result in zip(entries, results, strict=True)]
        if len({len(values) for values in each}) > 1:
            raise FullcondError(
                "One model observes as a vector what another observes one by one. Use `criterion='dic'`."
            )
        differences = np.array(each) - min(each, key=np.sum)
        table[criterion], table["se"] = [-2 * r.elpd for r in results], [2 * r.se for r in results]
        table["p"], table["difference"] = [r.p for r in results], differences.sum(axis=1)
        table["difference_se"] = np.sqrt(differences.shape[1] * differences.var(axis=1))
    table["weight"] = np.exp(-table["difference"] / 2) / np.exp(-table["difference"] / 2).sum()
    doubtful = [False] * len(entries) if criterion == "dic" else [bool(result.warnings) for result in results]
    table["warning"] = [
        "not converged" if not fit.converged else f"see .{criterion}()" if doubt else ""
        for fit, doubt in zip(entries.values(), doubtful, strict=True)
    ]
    return table.sort_values(criterion, kind="stable")


def _entries(fits: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Fit]:
    given = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    entries = dict(given) if isinstance(given, Mapping) else {f"model {k}": fit for k, fit in enumerate(given, 1)}
    entries |= named
    if len(entries) < 2 or not all(isinstance(fit, Fit) for fit in entries.values()):
        raise FullcondError("`compare` takes two or more fits, as in `compare(pooled=fit1, varying=fit2)`.")
    return entries


def _observations(fit: Fit) -> tuple[Floats, Integers]:
    """The observed numbers, and the order of the observed nodes, by name and index whatever the statements' order."""
    factors = observed_factors(fit._draws.graph)
    names = sorted({factor.variable.name for factor in factors})
    rank = np.concatenate([np.full(factor.rows.size, names.index(factor.variable.name)) for factor in factors])
    first = np.concatenate([factor.elements.reshape(factor.rows.size, -1)[:, 0] for factor in factors])
    seen = {
        name: np.sort(np.concatenate([f.elements.ravel() for f in factors if f.variable.name == name]))
        for name in names
    }
    variables = {factor.variable.name: factor.variable for factor in factors}
    return np.concatenate([variables[name].values[seen[name]] for name in names]), np.lexsort((first, rank))
