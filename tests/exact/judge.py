"""Whether a sampler's draws match the exact posterior, and whether it said so."""

from functools import cache

import arviz as az
import numpy as np

from .quadrature import posterior
from .samplers import RefusedError

RIGHT, SILENT, FLAGGED, FALSE_ALARM = "right and converged", "silently wrong", "wrong and flagged", "right but flagged"
REFUSED, NO_REFERENCE = "refused", "no reference"

_STANDARD_ERRORS, _LEAST_GAP = 5, 0.01  # a CDF is wrong if it is off by more than both
_USABLE_ESS = 400  # a flagged fit is held to the error of a usable one
_FINER = 2.5


class Judge:
    """Judges any number of samplers on one case."""

    def __init__(self, case):
        self.case, self._posterior = case, cache(lambda fineness: posterior(case, fineness))

    def verdict(self, sampler, seed=1):
        """One of the verdicts above, and its grounds. A finer quadrature must confirm that a fit is silently wrong."""
        if not (exact := self._posterior(1) or self._posterior(_FINER)):
            return NO_REFERENCE, ""
        try:
            draws, is_converged = sampler(self.case, list(exact), seed)
        except RefusedError as error:
            return REFUSED, " ".join(str(error).split())
        gap = _largest_gap(draws, is_converged, exact)
        if not is_converged:
            return FLAGGED if gap else FALSE_ALARM, gap
        if gap and not (exact := self._posterior(_FINER)):
            return NO_REFERENCE, ""
        gap = gap and _largest_gap(draws, is_converged, exact)
        return SILENT if gap else RIGHT, gap


def _largest_gap(draws, is_converged, exact):
    """The worst error in a CDF at an exact quantile, in words; or nothing, if the draws are right."""
    gaps = [(0, "")]
    for name, (cuts, probabilities) in exact.items():
        for cut, p in zip(cuts, probabilities, strict=True):
            is_below = 1.0 * (draws[name] <= cut)
            if abs((share := is_below.mean()) - p) > _LEAST_GAP:
                ess = az.ess(is_below, method="mean") if 0 < share < 1 else az.ess(draws[name], method="bulk")
                ess = max(np.nan_to_num(ess), 1 if is_converged else _USABLE_ESS)
                errors = abs(share - p) / np.sqrt(max(p * (1 - p), share * (1 - share), 1e-9) / ess)
                gaps.append((errors, f"P({name} <= {cut:.4g}) is {p:.3f}, not {share:.3f} ({errors:.0f} errors)"))
    errors, words = max(gaps)
    return words if errors > _STANDARD_ERRORS else ""
