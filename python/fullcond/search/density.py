"""A part's marginal posterior, compiled to be evaluated at many points at once."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from fullcond.compiler import rust_engine
from fullcond.compiler.instructions import function
from fullcond.dataflow.structured import rewired
from fullcond.dataflow.vector import Copy, Input, Vector
from fullcond.extension import HAS_RUST
from fullcond.graph.state import Layout
from fullcond.indexing import Flags, Floats
from fullcond.plan.forward import drawn, in_order
from fullcond.plan.parts import Part
from fullcond.plan.reparameterised import Standardised
from fullcond.run.engines import Machine, fastest_machine
from fullcond.run.workers import on_threads

_NUDGE, _ROUGHNESS = 1e-12, 0.01  # relative to a coordinate; and in log density
_WORTH_THREADS, _MOST_THREADS = 1e7, 4  # numbers computed in one call; each thread has a copy of the program's arrays
_NUMPY_CALL = 3000.0  # the work of one instruction without Rust


def held_at(part: Part, states: Floats) -> Part:
    """The part with any given nodes or carried effects held as they are in the first state, and so free of the state.

    The approximation that standardises effects is the average of those at the other states, if there are any. One
    that was fitted to the held effects themselves would shift their scales by many standard deviations.
    """
    if part.given:
        return replace(part, held=Vector.constant(states[0]))
    if not part.carried:
        return part
    graph, block, views = part.derivations.graph, copy.copy(part.carried.block), part.carried.approximations
    inputs = list(graph.inputs.values())

    def averaged(vector: Vector, states: Floats) -> Floats:
        return np.asarray(fastest_machine(function(inputs, vector)).evaluate(states).mean(axis=0))

    others = states[1:] if len(states) > 1 else states
    fixed = {view.factor: view.fixed(averaged(view.tangent(graph.lowering), others)) for view in views}
    block.views = [fixed.get(view.factor, view) for view in block.views]
    carried = Standardised(block)
    return replace(part, carried=carried, held=Vector.constant(averaged(carried.present, states[:1])))


class Density:
    """Functions of points, which are unconstrained coordinates of shape (point, coordinate)."""

    def __init__(self, part: Part, cores: int = 1) -> None:
        self._cores = cores
        self.part, self.graph, self.dimension = part, part.derivations.graph, len(part.is_discrete)
        self._ceiling, self._has_discrete = np.inf, bool(part.is_discrete.any())
        outputs = Vector.joined([part.log_density, part.log_likelihood, part.log_prior])
        self._densities = self._compiled([part.proposal.position], outputs)

    def __call__(self, points: Floats, by_likelihood: Flags | None = None) -> Floats:
        """The log density, or at some points the log likelihood; minus infinity where it cannot be computed."""
        if self._cores > 1 and len(points) * self._densities.program.arena.size > _WORTH_THREADS:
            shares = np.array_split(self._rounded(points), min(self._cores, _MOST_THREADS, len(points)))
            found, likelihood, _ = np.vstack(list(on_threads(self._densities.evaluate, shares, self._cores))).T
        else:
            found, likelihood, _ = self._densities.evaluate(self._rounded(points)).T
        if len(high := (found > self._ceiling).nonzero()[0]):
            found[high[~self._is_smooth(points[high], found[high])]] = np.nan
        if by_likelihood is not None:
            found = np.where(by_likelihood & np.isfinite(found), likelihood, found)
        return np.where(found < np.inf, found, -np.inf)

    def fails_at(self, points: Floats) -> Flags:
        """Whether the priors allow each point, but its density cannot be computed."""
        posterior, _, prior = self._densities.evaluate(self._rounded(points)).T
        return np.asarray(np.isfinite(prior) & ~(posterior < np.inf))

    def doubting_above(self, ceiling: float) -> Density:
        """A copy that tests any higher log density, since a search would find every peak that rounding errors make."""
        twin = copy.copy(self)
        twin._ceiling = ceiling
        return twin

    def _is_smooth(self, points: Floats, heights: Floats) -> Flags:
        """Whether a nudge to either side changes the log density in a straight line, as it does without such errors."""
        nudges = _NUDGE * points * np.sqrt(np.arange(2, self.dimension + 2))  # unequal, so that differences change too
        nudged = points + np.multiply.outer([1, 3, 10, 30, -1, -3, -10, -30], nudges)  # one size may pass by chance
        up, down = self._densities.evaluate(self._rounded(np.concatenate(nudged)))[:, 0].reshape(2, -1, len(points))
        return np.asarray((np.abs(up + down - 2 * heights) < _ROUGHNESS).all(axis=0))

    @cached_property
    def cost(self) -> float:
        """The work of one evaluation, as a chain would count it."""
        program = self._densities.program
        if not HAS_RUST:
            return _NUMPY_CALL * len(program.record) + program.arena.size
        machine = rust_engine.Machine(replace(program, sweep=(program.record,), record=()))
        chain = machine.chain(np.zeros(self.dimension), 0, 0, 0)
        rust_engine.advance([chain], [np.empty((1, machine.width))], [0], 1, 1, 1.0)
        return max(chain.work, 1.0)

    @property
    def names(self) -> list[str]:
        """The name of each column of `values`."""
        return [f.variable.element_name(element) for f in self.part.factors for element in f.elements.ravel().tolist()]

    def values(self, points: Floats) -> Floats:
        """The elements of the moved nodes at each point."""
        return self._values.evaluate(self._rounded(points))

    def points(self, values: Floats) -> Floats:
        """The inverse of `values`."""
        return self._points.evaluate(values)

    def prior_points(self, states: Floats, seed: int) -> Floats:
        """A draw of the moved nodes from their priors at each state, which supplies any other parents."""
        return self.points(self._prior.evaluate(states, seed))

    def _rounded(self, points: Floats) -> Floats:
        return np.where(self.part.is_discrete, np.floor(points + 0.5), points) if self._has_discrete else points

    def _compiled(self, inputs: list[Input], outputs: Vector) -> Machine:
        """A function of these inputs alone: any given nodes are replaced by the values at which they are held."""
        if self.part.given and (state := self.part.held):
            values = Layout(self.graph).lowering(state.offset).values
            outputs = rewired(outputs, {self.graph.inputs[f]: Copy(values[f]) for f in self.part.given})
        return fastest_machine(function(inputs, outputs))

    @cached_property
    def _values(self) -> Machine:
        return self._compiled([self.part.proposal.position], self.part.proposal.stored)

    @cached_property
    def _points(self) -> Machine:
        return self._compiled([self.graph.inputs[f] for f in self.part.factors], self.part.proposal.start)

    @cached_property
    def _prior(self) -> Machine:
        proper = [factor for factor in self.part.factors if factor.distribution.can_draw]
        after = in_order(self.graph, self.graph.lowering, proper, partial(drawn, label="search"))
        values = Vector.joined([after.values[factor] for factor in self.part.factors])
        return fastest_machine(function(list(self.graph.inputs.values()), values))
