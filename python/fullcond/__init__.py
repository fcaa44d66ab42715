"""A Gibbs sampler that shows its work."""

import importlib
from typing import TYPE_CHECKING, Any

from fullcond.errors import DataError, FullcondError, InitError, ModelError
from fullcond.loading import load
from fullcond.model import Model
from fullcond.plan.plan import Plan
from fullcond.results.comparison import compare
from fullcond.results.finding import Finding
from fullcond.results.fit import Fit

if TYPE_CHECKING:
    from fullcond.teach.calibration import calibrate
    from fullcond.teach.checking.sweeps import check_sampler

# These load the whole checker, which sampling does not need.
_ON_DEMAND = {"calibrate": "fullcond.teach.calibration", "check_sampler": "fullcond.teach.checking.sweeps"}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'fullcond' has no attribute {name!r}")
    return getattr(importlib.import_module(_ON_DEMAND[name]), name)


__all__ = [
    "DataError",
    "Finding",
    "Fit",
    "FullcondError",
    "InitError",
    "Model",
    "ModelError",
    "Plan",
    "calibrate",
    "check_sampler",
    "compare",
    "load",
]
