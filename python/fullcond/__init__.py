"""A Gibbs sampler that shows its work."""

import importlib
from typing import TYPE_CHECKING, Any

from fullcond.errors import DataError, FullcondError, InitError, ModelError

if TYPE_CHECKING:
    from fullcond.loading import load
    from fullcond.model import Model
    from fullcond.plan.plan import Plan
    from fullcond.results.comparing.ranking import compare
    from fullcond.results.findings import Finding
    from fullcond.results.fit import Fit
    from fullcond.results.paper import Table
    from fullcond.teach.calibration import calibrate
    from fullcond.teach.sweeps.geweke import check_sampler

# Each is loaded at its first use: sampling does not need the checker, and the command must be ready for Ctrl-C at once.
_MODULES = {
    "Finding": "results.findings",
    "Fit": "results.fit",
    "Model": "model",
    "Plan": "plan.plan",
    "Table": "results.paper",
    "calibrate": "teach.calibration",
    "check_sampler": "teach.sweeps.geweke",
    "compare": "results.comparing.ranking",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fullcond' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fullcond.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "DataError",
    "Finding",
    "Fit",
    "FullcondError",
    "InitError",
    "Model",
    "ModelError",
    "Plan",
    "Table",
    "calibrate",
    "check_sampler",
    "compare",
    "load",
]
