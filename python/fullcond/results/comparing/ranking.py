"""Several models of the same data, side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from fullcond.arguments import one_of
from fullcond.errors import FullcondError
from fullcond.likelihood.tricks import Trick
from fullcond.results.comparing.bayes_factors import bayes_factors
from fullcond.results.comparing.criteria import NOT_CONVERGED, Kfold, Loo, Pointwise, Waic, loo, waic
from fullcond.results.comparing.same_rows import Observed, require_same_rows
from fullcond.results.fit import Fit
from fullcond.results.pointwise.caveats import deviance_faults
from fullcond.results.pointwise.implied_labels import without_implied_labels

if TYPE_CHECKING:
    import pandas as pd

CRITERIA = ("waic", "loo", "dic", "kfold", "evidence")
_KINDS = {Waic: "waic", Loo: "loo", Kfold: "kfold"}
_TRICK = "Its evidence includes the constant of a zeros or ones trick. Compare by WAIC or leave-one-out."
Entry = Fit[Any] | Pointwise


def compare(
    *fits: Entry | Sequence[Entry] | Mapping[str, Entry], criterion: str | None = None, **named: Entry
) -> pd.DataFrame:
    """Rank two or more fits of the same data by how well they would predict new data, or by their evidence.

    Args:
        *fits: The fits, or one list of them, or one mapping from names to them. In place of the fits, what their
            `waic`, `loo` or `kfold` gave.
        criterion: "waic" (the default), "loo", "kfold" or "dic", which are on the deviance scale, where less is
            better; or "evidence", for Bayes factors.
        **named: Fits by name, as in `compare(pooled=a, varying=b)`.

    Returns:
        A row for each fit, the best first. `p` is the effective number of parameters, `difference` is from the best,
        and `weight` is exp(-difference / 2), normalised. A difference of less than about two of its standard errors,
        `difference_se`, is no clear preference. By evidence, `bf` is the Bayes factor against the best, and
        `log_bf_narrower` is what its log would be if every top-level prior were squared.
    """
    entries = _entries(fits, named)
    if results := {name: entry for name, entry in entries.items() if isinstance(entry, Pointwise)}:
        kind = _KINDS[type(next(iter(results.values())))]
        if criterion not in (None, kind):
            raise FullcondError(f"These are results of `{kind}()`. To compare by {criterion!r}, give the fits.")
        _require_same_data({name: result.observed for name, result in results.items()})
        return _ranked(results, kind)
    fitted = {name: entry for name, entry in entries.items() if isinstance(entry, Fit)}
    table = _compared(fitted, one_of("criterion", criterion or CRITERIA[0], CRITERIA))
    table.loc[[name for name, fit in fitted.items() if not fit.converged], "warning"] = "not converged"
    return table


def _compared(fits: Mapping[str, Fit[Any]], criterion: str) -> pd.DataFrame:
    import pandas as pd

    draws = {name: fit.posterior.draws for name, fit in fits.items()}
    data = {name: fit.posterior.spec.data for name, fit in fits.items()}
    if criterion in ("waic", "loo") and len({len(each.observations) for each in draws.values()}) > 1:
        draws = {name: without_implied_labels(each) for name, each in draws.items()}
    _require_same_data({name: Observed.of(draws[name].observations, data[name]) for name in fits})
    if criterion == "evidence":
        for name, each in draws.items():
            terms = each.observations.terms
            _refuse_faults(name, [_TRICK for term in terms if isinstance(term, Trick) and term.log_constant != 0])
        return bayes_factors({name: fit.posterior for name, fit in fits.items()})
    if criterion == "kfold":
        return _ranked({name: fit.kfold() for name, fit in fits.items()}, criterion)
    if criterion != "dic":
        estimate = waic if criterion == "waic" else loo
        return _ranked({name: estimate(draws[name], data[name]) for name in fits}, criterion)
    for name, each in draws.items():
        _refuse_faults(name, deviance_faults(each.observations))
    table = pd.DataFrame([(d.dic, d.pd) for d in map(Fit.dic, fits.values())], list(fits), ["dic", "p"])
    table["difference"] = table["dic"] - table["dic"].min()
    return _weighted(table, [""] * len(fits))


def _require_same_data(observed: Mapping[str, Observed]) -> None:
    for one, other in combinations(observed, 2):
        require_same_rows((one, other), observed[one], observed[other])


def _ranked(results: Mapping[str, Pointwise], criterion: str) -> pd.DataFrame:
    import pandas as pd

    for name, result in results.items():
        _refuse_faults(name, result.faults)
    if len({len(result.pointwise) for result in results.values()}) > 1:
        raise FullcondError("One model observes as a vector what another observes one by one. Use `criterion='dic'`.")
    if len({r.folds[r.observed.order].tobytes() for r in results.values() if isinstance(r, Kfold)}) > 1:
        raise FullcondError(
            "These results are for different folds, so their differences would not be the models' alone. Give each "
            "`kfold` the same `k`, `by` and `seed`."
        )
    best, rows = max(results.values(), key=lambda result: result.elpd), []
    for result in results.values():
        differences = best.pointwise.copy()
        differences[best.observed.order] -= result.pointwise[result.observed.order]
        rows.append((-2 * result.elpd, 2 * result.se, result.p, 2 * differences.sum(), 2 * best.error_of(differences)))
    table = pd.DataFrame(rows, list(results), [criterion, "se", "p", "difference", "difference_se"])
    return _weighted(table, [_warning(result, criterion) for result in results.values()])


def _warning(result: Pointwise, criterion: str) -> str:
    if any(warning.startswith(NOT_CONVERGED) for warning in result.warnings):
        return "not converged"
    return f"see .{criterion}()" if result.warnings else ""


def _weighted(table: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    table["weight"] = np.exp(-table["difference"] / 2) / np.exp(-table["difference"] / 2).sum()
    table["warning"] = warnings
    return table.sort_values(table.columns[0], kind="stable")


def _refuse_faults(name: str, faults: list[str]) -> None:
    if faults:
        raise FullcondError(f"`{name}` cannot be ranked. {faults[0]}")


def _entries(fits: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Entry]:
    given = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    entries = dict(given) if isinstance(given, Mapping) else {f"model {k}": fit for k, fit in enumerate(given, 1)}
    entries |= named
    kinds = {Fit if isinstance(entry, Fit) else type(entry) for entry in entries.values()}
    if len(entries) < 2 or len(kinds) > 1 or not kinds <= {Fit, *_KINDS}:
        raise FullcondError(
            "`compare` takes two or more fits, as in `compare(pooled=fit1, varying=fit2)`, or results of one kind, as "
            "in `compare(pooled=fit1.kfold(), varying=fit2.kfold())`."
        )
    return entries
