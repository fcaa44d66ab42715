"""Whether a density fails only where the posterior has no mass, so that proposals lost there do no harm."""

from __future__ import annotations

import numpy as np

from fullcond.indexing import Floats
from fullcond.search.density import Density

_PROBES, _STRIDES = 600, 2.0 ** np.arange(-1, 7)  # a probe is a draw, plus a stride times the difference of two others
_BISECTIONS = 30
_NEGLIGIBLE = 10  # in log density, below the lowest at a draw


def fails_only_far_out(density: Density, values: Floats) -> bool:
    """Whether probes find points where the density cannot be computed, and it dies away before each of them.

    `values` are the chains' draws of the moved nodes, as (chain, draw, element).
    """
    rng = np.random.default_rng(0)
    draws = density.points(values.reshape(-1, values.shape[2]))
    inside, one, other = rng.choice(draws, (3, _PROBES))
    outside = inside + rng.choice(_STRIDES, (_PROBES, 1)) * (one - other)
    lowest, has_failed = density(inside).min(), density.fails_at(outside)
    if not has_failed.any():
        return False
    inside, outside = inside[has_failed], outside[has_failed]
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        is_finite = np.isfinite(density(middle))[:, None]
        inside, outside = np.where(is_finite, middle, inside), np.where(is_finite, outside, middle)
    return bool((density(inside) < lowest - _NEGLIGIBLE).all())
