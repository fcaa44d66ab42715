"""A Metropolis-Hastings step that crosses between the regions of a posterior.

It proposes u' from a fixed mixture q, whatever the present coordinates u, and accepts with probability

    min(1, p(u') q(u) / (p(u) q(u')))

where p is the marginal posterior. What was integrated out of p is then drawn again. A discrete node's coordinate is its
value plus fresh uniform noise on (-1/2, 1/2), so that rounding a coordinate gives the node. Effects that are carried
keep their standardised values, on which p is then conditional.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fullcond.dataflow.elementwise import Random, apply, log, mul
from fullcond.dataflow.structured import Segments, Take, rewired, segments
from fullcond.dataflow.sums import segment_sum
from fullcond.dataflow.vector import Copy, Vector
from fullcond.graph.graph import Graph
from fullcond.indexing import Floats
from fullcond.plan.collapsed import coordinates
from fullcond.plan.derivations import completed
from fullcond.plan.forward import Forward
from fullcond.plan.integrals import GaussianIntegral
from fullcond.plan.parts import Part
from fullcond.plan.plan import Candidate, Plan
from fullcond.plan.reparameterised import Reparameterised, Standardised
from fullcond.plan.step import Nodes, Step, Update
from fullcond.plan.t_mixture import DEGREES, TMixture


@dataclass(frozen=True, eq=False)
class Jump(Step):
    """An independence proposal for one part of the model."""

    part: Part
    mixture: TMixture
    method = "jump by Metropolis, with proposals from a mixture over the regions that the search found"
    reason = "Without this step the chains did not give each region its share of the posterior."

    @property
    def nodes(self) -> list[Nodes]:
        return [*self.part.nodes, *(nodes for own in self.part.integrals for nodes in own.nodes)]

    @property
    def limits_precisions(self) -> bool:
        """Whether a vague prior takes a normal block's precisions past those at which it can be drawn."""
        return any(isinstance(own, GaussianIntegral) and own.limits.has_upper for own in self.part.integrals)

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        part, size = self.part, self.mixture.dimension
        noise = Random("random_uniform", f"{label} noise", size, []).output - 0.5
        present, proposed = part.proposal.start + noise.scaled(part.is_discrete), _draw(self.mixture, label)
        rounded = apply("ifelse", Vector.constant(part.is_discrete), apply("floor", proposed + 0.5), proposed)

        def at(position: Vector, vector: Vector) -> Vector:
            return rewired(vector, {part.proposal.position: Copy(position)})

        new = at(rounded, part.log_density) - _log_density(self.mixture, proposed)
        old = at(part.proposal.start, part.log_density) - _log_density(self.mixture, present)
        is_accepted = accepted(new - old, label)
        values = Vector.joined([graph.inputs[nodes.factor].output for nodes in part.nodes])
        yield Update(part.nodes, apply("ifelse", is_accepted, at(rounded, part.stored), values))
        yield from (own.at(graph, graph.lowering, f"{label} {k}").redraw for k, own in enumerate(part.integrals))


def with_jumps(plan: Plan, jumps: Sequence[Step]) -> Plan:
    """The plan with these steps at the start of its sweep, and of each alternative's."""
    if not jumps:
        return plan
    if carrying := {jump.part.carried: jump.part for jump in jumps if isinstance(jump, Jump) and jump.part.carried}:
        return replace(plan, steps=_standardising(plan, jumps, carrying), alternatives=())
    if any(isinstance(jump, Jump) and jump.limits_precisions for jump in jumps):
        # Its block is drawn at the limit, which would bias any alternative that moves the scales given that draw.
        return replace(plan, steps=[*jumps, *plan.steps], alternatives=())

    def after_jumps(candidate: Candidate) -> list[Step]:
        return [*jumps, *candidate()]

    alternatives = [partial(after_jumps, candidate) for candidate in plan.alternatives]
    return replace(plan, steps=[*jumps, *plan.steps], alternatives=alternatives)


def _standardising(plan: Plan, jumps: Sequence[Step], carrying: dict[Standardised, Part]) -> list[Step]:
    """A sweep in which carried effects are always moved in standardised form, by the step that learns that form."""
    derivations = plan.derivations
    own: list[Step] = [
        Reparameterised(derivations, effects.block, [coordinates(derivations, f, label="carry") for f in part.factors])
        for effects, part in carrying.items()
    ]
    taken = {nodes.factor for step in own for nodes in step.nodes}
    others = (step for step in plan.steps if not isinstance(step, Forward))
    kept = [step for step in others if taken.isdisjoint(nodes.factor for nodes in step.nodes)]
    sweep = completed(derivations, [*own, *kept])
    return [*own, *jumps, *sweep[len(own) :]]


def accepted(log_ratios: Vector, label: str) -> Vector:
    """The Metropolis-Hastings test of each proposal. A ratio that is infinite or not a number fails it."""
    log_ratios = log_ratios.written()
    uniform = Random("random_uniform", f"{label} accept", len(log_ratios), []).output
    return mul(apply("lt", log(uniform), log_ratios), apply("lt", log_ratios, np.inf))


def standard_t(size: int, label: str, is_joint: bool) -> Vector:
    """Normal variates over the roots of gamma ones: one multivariate t if `is_joint`, and otherwise independent ts."""
    normal = Random("random_normal", f"{label} normal", size, []).output
    shape = Vector.constant(DEGREES / 2, 1 if is_joint else size)
    precision = Random("random_gamma", f"{label} precision", len(shape), [shape] * 2).output
    return apply("div", normal, apply("sqrt", precision))


def _draw(mixture: TMixture, label: str) -> Vector:
    """`TMixture.draw`, for the compiler: one t vector is placed by every component, and one of those is picked."""
    count, size = mixture.means.shape
    t = standard_t(size, label, is_joint=True)
    placed = _products(mixture.roots, t.take(np.tile(np.arange(size), count))) + mixture.means.ravel()
    component = Segments("categorical", Vector.constant(np.log(mixture.weights)), np.array([0, count]), f"{label} pick")
    return Take(placed, (component.output - 1.0).scaled(size).repeated(size) + np.arange(size)).output


def _log_density(mixture: TMixture, point: Vector) -> Vector:
    """`TMixture.log_density`, for the compiler."""
    count, size = mixture.means.shape
    centred = (point.take(np.tile(np.arange(size), count)) - mixture.means.ravel()).written()
    squares = apply("square", _products(mixture.inverse_roots, centred))
    distances = segment_sum(squares, np.repeat(np.arange(count), size), count)
    terms = apply("log1p", distances.scaled(1 / DEGREES)).scaled(-(DEGREES + size) / 2) + mixture.log_heights
    return segments("logsumexp", terms, np.array([0, count]))


def _products(matrices: Floats, vectors: Vector) -> Vector:
    """Each of some known square matrices times its own vector. The vectors come one after another."""
    size = matrices.shape[1]
    which, row, column = np.indices(matrices.shape).reshape(3, -1)
    return segment_sum(vectors.take(which * size + column).scaled(matrices.ravel()), which * size + row, len(vectors))
