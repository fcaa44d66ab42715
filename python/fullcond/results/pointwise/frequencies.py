"""Frequency weights. A row of weight w stands for w observations, which are left out and scored one by one."""

from __future__ import annotations

import numpy as np

from fullcond.distributions import Weighted
from fullcond.expr.formula import Ref, formula
from fullcond.indexing import Floats
from fullcond.likelihood.observations import Observations


def frequencies(observations: Observations) -> Floats:
    """How many times each observation counts."""
    found = np.ones(len(observations))
    for term, numbers in observations.numbers.items():
        if isinstance(law := term.nodes.distribution, Weighted):
            weight = observations.graph.lowering.scalar(formula(law.weight), term.nodes.rows)
            found[numbers] = 1 if weight.inputs else weight.offset
    return found


def frequency_column(observations: Observations) -> str | None:
    """The array of data that has the weight of each observation in turn, if there is one that serves nothing else."""
    law = observations.terms[0].nodes.distribution
    if not (isinstance(law, Weighted) and isinstance(law.weight, Ref)):
        return None
    name, graph = law.weight.head.name, observations.graph
    formulas = (expr for relation in graph.relations for expr in relation.formulas)
    uses = sum(law.weight.head in expr.symbols for expr in formulas)
    is_in_order = np.array_equal(graph.data.arrays.get(name, ()), frequencies(observations))
    return name if is_in_order and uses == 1 else None
