"""The methods of `Model` that show its work."""

from __future__ import annotations

from fullcond.data import Data
from fullcond.plan.derivations import Derivations


class Teaching:
    code: str
    data: Data
    _derivations: Derivations
