"""ArviZ, which is optional, in the same way for its versions before and after 1.0."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Mapping
from typing import Any

from fullcond.errors import FullcondError
from fullcond.indexing import Floats


def import_arviz(user: str) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # 0.23 announces 1.0 whenever it is imported
            import arviz
    except ImportError:
        raise FullcondError(f"{user} needs ArviZ. Install it with `pip install arviz`.") from None
    return arviz


def from_datasets(groups: Mapping[str, Any]) -> Any:
    """ArviZ's container, from xarray's datasets, in which one name may have other axes in each group."""
    arviz = import_arviz("This")
    import xarray

    return arviz.InferenceData(**groups) if arviz.__version__.startswith("0.") else xarray.DataTree.from_dict(groups)


def pareto_smoothed(log_ratios: Floats, efficiency: float = 1.0) -> tuple[Floats, Floats]:
    """The logs of Pareto-smoothed importance weights, which add up to 1 along the last axis, and their Pareto k."""
    arviz = import_arviz("Pareto smoothing")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the caller judges k
        if arviz.__version__.startswith("0."):
            logs, k = arviz.psislw(log_ratios, efficiency)
        else:  # which takes log likelihoods, and negates them
            logs, k = importlib.import_module("arviz_stats.base").array_stats.psislw(-log_ratios, efficiency)
    return logs, k
