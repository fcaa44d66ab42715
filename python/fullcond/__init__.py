"""A Gibbs sampler that shows its work."""

from fullcond.errors import DataError, FullcondError, InitError, ModelError
from fullcond.loading import load
from fullcond.model import Model
from fullcond.plan.plan import Plan
from fullcond.results.comparison import compare
from fullcond.results.finding import Finding
from fullcond.results.fit import Fit

__all__ = [
    "DataError",
    "Finding",
    "Fit",
    "FullcondError",
    "InitError",
    "Model",
    "ModelError",
    "Plan",
    "compare",
    "load",
]
