"""A Gibbs sampler that shows its work."""

from fullcond.errors import DataError, FullcondError, InitError, ModelError
from fullcond.model import Model
from fullcond.plan.plan import Plan
from fullcond.results.fit import Fit

__all__ = ["DataError", "Fit", "FullcondError", "InitError", "Model", "ModelError", "Plan"]
