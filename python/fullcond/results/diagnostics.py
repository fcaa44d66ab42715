"""R-hat, effective sample size (ESS) and Monte Carlo standard error (MCSE), and what they must be.

They are the rank-normalised, split-chain ones of Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021). The formulas
and their code are in rust/kernels/src/diagnostics.rs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fullcond import _kernels
from fullcond.dataflow.tables import Floats

RHAT_LIMIT = 1.01  # the paper's recommendations
LEAST_ESS = 400
LEAST_DRAWS = 4

_CHUNK, _CACHE_LINE = 250_000, 8  # numbers handed over at a time, and the fewest nodes that are worth gathering


class Diagnostics(NamedTuple):
    """One number for each node. NaN where the draws hold NaN or are too few, and for the R-hat of a constant."""

    mcse: Floats  # of the mean
    ess_bulk: Floats
    ess_tail: Floats
    rhat: Floats

    @property
    def ess(self) -> Floats:
        return np.fmin(self.ess_bulk, self.ess_tail)

    def shortfall(self, least_ess: float) -> Floats:
        """Roughly how many times longer the chains must be: above 1 for a node that has not converged."""
        # Once chains mix, R-hat - 1 falls in proportion to their length.
        by_rhat = (self.rhat - 1) / (RHAT_LIMIT - 1)
        return np.where(np.isnan(self.rhat), 0.0, np.fmax(by_rhat, least_ess / self.ess))


def diagnose(values: Floats) -> Diagnostics:
    """From draws of shape (chain, draw, node)."""
    chains, draws, nodes = values.shape
    table = np.full((nodes, 4), np.nan)
    if draws >= LEAST_DRAWS:
        step = max(_CACHE_LINE, _CHUNK // (chains * draws))
        for start in range(0, nodes, step):
            by_node = np.ascontiguousarray(values[..., start : start + step].transpose(2, 0, 1), dtype=float)
            table[start : start + step] = _kernels.diagnose(by_node)
    return Diagnostics(*table.T)
