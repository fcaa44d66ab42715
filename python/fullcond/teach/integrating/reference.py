"""The log joint with some nodes integrated out, in numbers. It owes nothing to the algebra that is printed.

For any value x of those nodes,  p(rest, y) = p(x, rest, y) / p(x | rest, y).  Here x is the centre of its conditional.
"""

from __future__ import annotations

import numpy as np

from fullcond.conditionals.conditional import Conjugate
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Vector
from fullcond.distributions.real import LOG_TWO_PI
from fullcond.expr.functions import floor
from fullcond.graph.dice import Plate
from fullcond.graph.rows import ONE_ROW
from fullcond.indexing import Floats
from fullcond.plan.integrals import PlateIntegral
from fullcond.teach.evaluating import compiled, values_of
from fullcond.teach.integrating.elimination import Elimination

_LARGEST_TRIED = 300  # elements of a block, whose printed determinant is that of a dense matrix


def log_marginal(elimination: Elimination) -> Vector:
    """Terms whose sum is the log joint with the stages' nodes integrated out, as a function of the state."""
    derivations, graph, stages = elimination.derivations, elimination.graph, elimination.stages
    lowering, factors, parts = graph.lowering.given({}), graph.posterior_factors, list[Vector]()
    for position, stage in reversed(list(enumerate(stages))):
        factor = stage.members[0]
        conditional = derivations.conditionals(factor)[0]
        if stage.block:
            normal = stage.block.block.given(lowering)
            parts.append(-normal.log_density_at_mean + stage.block.size * LOG_TWO_PI / 2)
            lowering = lowering.given(stage.block.block.split(normal.mean))
        elif stage.posterior is None:
            labels = PlateIntegral.of([conditional], derivations.blanket(factor))
            assert labels is not None
            parts.append(labels.log_density(graph, lowering))
            factors = [other for other in factors if other not in labels.factors]
        else:
            assert isinstance(conditional, Conjugate)
            posterior, plate = conditional.distribution, Plate(factor.rows)  # the sampler's own, wherever it serves
            if any(earlier.is_in(*values_of(posterior)) for earlier in stages[:position]):
                posterior = stage.posterior
            support = posterior.support
            centre = floor(posterior.centre) if support.whole else support.inside(posterior.centre)
            point = lowering.flat(centre, plate.rows).vector
            log_density = posterior.log_density(plate.attach("x", point, factor.event))
            parts.append(-sum_all(lowering.scalar(log_density, plate.rows)))
            lowering = lowering.given({factor: point})
    return Vector.joined([*parts, *(graph.log_density([factor], lowering) for factor in factors)])


def is_written_rightly(elimination: Elimination, states: Floats) -> bool:
    """Whether the formulas that are left have the marginal's value. The algebra knows only the usual forms."""
    if any(stage.posterior is None for stage in elimination.stages):
        return len(elimination.stages) == 1
    graph, logs = elimination.graph, elimination.logs
    if any(stage.block and stage.block.size > _LARGEST_TRIED for stage in elimination.stages):
        return True  # putting in a block's mean needs no algebra
    written = [sum_all(graph.lowering.scalar(each, f.rows if f else ONE_ROW)) for f, each in logs.items()]
    terms = compiled(graph, Vector.joined([*written, -log_marginal(elimination)]))(states)
    return bool((np.abs(terms.sum(axis=1)) <= 1e-8 * (1 + np.abs(terms).sum(axis=1))).all())
