"""How far group effects are pulled towards their population.

Pooling factors follow Gelman and Pardoe (2006), "Bayesian measures of explained variance and pooling in multilevel
(hierarchical) models", Technometrics 48. With e[j] an effect less its prior mean, and V the variance over groups,

    for the batch:   1 - V(E e[j]) / E V(e[j])          for one group:   Var(e[j]) / E V(e[j]), at most 1.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fullcond.arguments import Names
from fullcond.errors import FullcondError
from fullcond.graph.relations import Factor
from fullcond.results.findings import named
from fullcond.results.parts import Part, names_of, parts_of
from fullcond.results.plates import group_level
from fullcond.run.draws import Draws

if TYPE_CHECKING:
    import pandas as pd


def batches(draws: Draws) -> list[tuple[Factor, int, Part]]:
    """The batches of group effects, as (factor, element of a vector node, the effects themselves)."""
    found = []
    for factor in group_level(draws.graph):
        for column, numbers in enumerate(factor.elements.reshape(factor.rows.size, -1).T):
            indices = np.unravel_index(numbers, factor.variable.shape)
            slots = [str(index[0] + 1) if (index == index[0]).all() else "" for index in indices]
            title = factor.variable.name + (f"[{','.join(slots)}]" if any(slots) else "")
            found.append((factor, column, Part(draws, title, factor.variable, numbers)))
    if not found:
        raise FullcondError("Nothing is pooled in this model: no plate of nodes has a prior with unknown parameters.")
    return found


def pooling_factors(draws: Draws, names: Names) -> pd.Series[float]:
    """The pooling factor of each batch; or, with names, of each of those effects."""
    import pandas as pd

    of_batch, of_group = [], dict[str, float]()
    for factor, column, part in batches(draws):
        errors = draws.graph.lowering.flat(factor.value - factor.distribution.centre, factor.rows).vector
        e = draws.evaluate(errors.take(np.arange(column, len(errors), factor.elements[0].size)))
        spread = e.var(axis=2, ddof=1).mean()
        of_batch.append((part.title, 1 - e.mean(axis=(0, 1)).var(ddof=1) / spread))
        of_group |= dict(zip(part.names, np.minimum(e.var(axis=(0, 1)) / spread, 1), strict=True))
    if names is None:
        return pd.Series([factor for _, factor in of_batch], [title for title, _ in of_batch], name="pooling")
    wanted = names_of(parts_of(draws, names))
    if others := [name for name in wanted if name not in of_group]:
        raise FullcondError(f"`{others[0]}` is not a group effect. This model's are {named([t for t, _ in of_batch])}.")
    return pd.Series([of_group[name] for name in wanted], wanted, name="pooling")
