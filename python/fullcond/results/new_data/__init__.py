"""A fitted model on new data: which data it reads, and which of its nodes keep their fitted draws."""

from fullcond.results.new_data.fitted import FittedModel
from fullcond.results.new_data.scenario import Scenario, on_arrays, on_new_data, on_own_data

__all__ = ["FittedModel", "Scenario", "on_arrays", "on_new_data", "on_own_data"]
