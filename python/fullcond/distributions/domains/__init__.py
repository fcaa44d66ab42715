"""The sets that values and parameters live in, and how each is mapped onto unconstrained coordinates.

Metropolis and its kin move on coordinates u that may take any value. `constrain` gives the value x(u) and the log of
the Jacobian |dx/du|, which must be added to the log density; `unconstrain` goes back.
"""

from fullcond.distributions.domains.intervals import (
    BOUND,
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_VECTOR,
    PROBABILITY,
    REAL,
    REAL_VECTOR,
    WEIGHTS,
    Domain,
    Interval,
)
from fullcond.distributions.domains.matrices import Correlation, EachRow, PositiveDefinite, symmetry
from fullcond.distributions.domains.vectors import INCREASING, FixedSum, Simplex, SumToZero

__all__ = [
    "BOUND",
    "COUNT",
    "INCREASING",
    "NON_NEGATIVE",
    "POSITIVE",
    "POSITIVE_VECTOR",
    "PROBABILITY",
    "REAL",
    "REAL_VECTOR",
    "WEIGHTS",
    "Correlation",
    "Domain",
    "EachRow",
    "FixedSum",
    "Interval",
    "PositiveDefinite",
    "Simplex",
    "SumToZero",
    "symmetry",
]
