"""The default priors of the fixed coefficients, as BUGS text.

They are independent normals for the coefficients of the centred columns. The model keeps the columns as the user gave
them, so a coefficient's prior mean has a term for each one of higher order: a prior Normal(m, s) for the line's height
at mean(x) is written `b.Intercept ~ dnorm(m - mean(x) * b.x, ...)`.

The centre m is the coefficient's value in the null model, where every row has the average response. The sd s is 2.5
times the standard error that it would have if the data held just one row's worth of information, as in Kass and
Wasserman's (1995) unit-information prior: for a lone predictor, 2.5 sd(y) / sd(x). Under a link, 1 stands in for sd(y).
That is no bound on an effect, as sd(y) is, so s is also at least 2.5 times any effect that the data determine.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from fullcond.data import Data
from fullcond.frontends.formula.centring import Column, centring
from fullcond.frontends.formula.design import Design, Fixed
from fullcond.frontends.formula.priors import rounded, unit_errors
from fullcond.frontends.formula.scales import StandIn
from fullcond.indexing import Floats

# From columns and their coefficients in the null model, to how far from those the data show each coefficient to be.
EffectSizes: TypeAlias = Callable[[Design, Data, Floats, Floats], Floats]

WIDTH = 2.5  # rstanarm's multiplier
_MOST_SPELT_OUT = 3  # elements of one node, in a prior's mean


class CoefficientPriors:
    """Writes the default priors. `store` adds an array to the model's data, and returns the name that it got."""

    def __init__(
        self,
        stand_in: StandIn,
        columns: Sequence[Column],
        effect_sizes: EffectSizes,
        store: Callable[[str, Floats], str],
    ) -> None:
        design, data = stand_in.design, stand_in.data
        self.terms, self.columns, self.store, self.link = design.fixed, columns, store, design.link
        x = design.matrix(data)
        uncentre, self.shifts = centring(x, columns)
        centred = x @ uncentre
        self.centres, self.spread = stand_in.null_model(centred)
        sizes = effect_sizes(design, data, centred, self.centres)
        self.widths = WIDTH * np.maximum(self.spread * unit_errors(centred), sizes)
        self.raw_widths = np.linalg.norm(uncentre * self.widths, axis=1)
        np.fill_diagonal(self.shifts, 0)
        ends = accumulate(len(term.names) for term in self.terms)
        self.parts = {term.node: slice(end - len(term.names), end) for term, end in zip(self.terms, ends, strict=True)}

    def of(self, term: Fixed) -> list[str]:
        """The prior of each of a term's coefficients. Those that share a statement have one text, indexed by `k`."""
        part = self.parts[term.node]
        centres, widths = self.centres[part], self.widths[part]
        has_one_unit = len({column.numbers for column in self.columns[part]}) == 1
        is_shared = len(widths) > 1 and has_one_unit and widths.max() < 3 * widths.min()
        if is_shared:
            widths = np.full_like(widths, widths.max() + np.ptp(centres))
            centres = np.full_like(centres, centres.mean())
        means = [rounded(centre, width) for centre, width in zip(centres, widths, strict=True)]
        for other in self.terms:
            block = self.shifts[part, self.parts[other.node]].copy()
            for row, column in zip(*np.nonzero(block), strict=True):
                scale = widths[row] / self.raw_widths[self.parts[other.node]][column]
                block[row, column] = float(rounded(block[row, column], scale))
            if block.any() and is_shared:
                shift = self._shared(term, other, block)
                means = [mean + shift for mean in means]
            elif block.any():
                means = [mean + shift for mean, shift in zip(means, self._each(term, other, block), strict=True)]
        return [f"dnorm({_tidy(mean)}, pow({rounded(width)}, -2))" for mean, width in zip(means, widths, strict=True)]

    def _shared(self, term: Fixed, other: Fixed, block: Floats) -> str:
        """What `other`'s coefficients add to the prior mean of `term[k]`, as one text for every k."""
        if len(other.names) == 1:
            weights, source = block[:, 0], other.node
        elif len(other.names) == len(block) and np.array_equal(block, np.diag(np.diag(block))):
            weights, source = np.diag(block), f"{other.node}[k]"
        else:
            return f" - inprod({self._stored(term, other, block)}[k, ], {other.node}[])"
        if np.ptp(weights):
            return f" - {self._stored(term, other, weights)}[k] * {source}"
        return _less(weights[0], source)

    def _each(self, term: Fixed, other: Fixed, block: Floats) -> list[str]:
        """What `other`'s coefficients add to the prior mean of each of `term`'s."""
        if other is term or np.count_nonzero(block, axis=1).max() <= _MOST_SPELT_OUT:
            sources = [f"{other.node}[{k + 1}]" if other.names[1:] else other.node for k in range(len(other.names))]
            return ["".join(_less(row[k], sources[k]) for k in np.flatnonzero(row)) for row in block]
        if len(block) == 1:
            return [f" - inprod({self._stored(term, other, block[0])}[], {other.node}[])"]
        array = self._stored(term, other, block)
        return [f" - inprod({array}[{k + 1}, ], {other.node}[])" for k in range(len(block))]

    def _stored(self, term: Fixed, other: Fixed, weights: Floats) -> str:
        return self.store(
            f"centre.{other.node.removeprefix('b.')}.on.{term.node.removeprefix('b.').partition('[')[0]}", weights
        )


def _less(weight: float, source: str) -> str:
    return f" {'-' if weight > 0 else '+'} {abs(weight):.15g} * {source}"


def _tidy(mean: str) -> str:
    return "-" + mean[4:] if mean.startswith("0 - ") else mean.removeprefix("0 + ")
