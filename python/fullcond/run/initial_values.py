"""Valid, dispersed starting values.

A few amounts of jitter are tried at once. Where every try is impossible, the nodes that are to blame are jittered
again, by more and by less, until the joint density is finite.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache, cached_property

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.compiler.program import Program
from fullcond.dataflow.elementwise import apply
from fullcond.dataflow.symbols import Table
from fullcond.dataflow.vector import Input, Vector
from fullcond.distributions import Observable
from fullcond.errors import InitError
from fullcond.graph.dice import ModelDice
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Definition, Factor, Relation, Role
from fullcond.graph.stacking import stacked, stacks
from fullcond.graph.state import Layout
from fullcond.graph.validate.values import impossibility, violation
from fullcond.indexing import Flags, Floats
from fullcond.plan.forward import in_order
from fullcond.plan.jitter import jittered
from fullcond.run.engines import Machine

# Tried in turn, as the (spread, use_prior) of `jittered`. Without `use_prior` a scale starts near 1.
_FIRST_TRIES = np.array([(1, 1), (0.3, 1), (1, 0), (0.1, 1), (0.01, 1), (0.01, 0)])
# Every second chain gets far less jitter. Dispersed chains reveal other modes; these let the data choose the signs.
_CAUTION = 0.05
_REPAIRS = 600


class Starter:
    """Finds initial values. `load` makes a machine of one of the engines."""

    def __init__(self, graph: Graph, load: Callable[[Program], Machine]) -> None:
        self.graph, self._load = graph, load
        self.state = list(graph.inputs.values())
        self.layout = Layout(graph)
        self.factors = graph.posterior_factors
        self._jitter = load(self._jitter_program())
        self._log_density = load(function(self.state, graph.log_density(self.factors)))

    def _jitter_program(self) -> Program:
        """From a state, which elements to renew and the two settings, to a new state."""
        graph, renew, settings = self.graph, Input("renew", self.layout.size), Input("settings", 2)
        spread, use_prior = (Table("setting", (2,), settings.output).at(k) for k in (1, 2))

        stack_of = {factor: stack for stack in map(tuple, _sibling_stacks(graph)) for factor in stack}

        @cache
        def values(lowering: Lowering, stack: tuple[Factor, ...]) -> dict[Factor, Vector]:
            first, is_alone = stack[0], len(stack) == 1
            prior, _, rows = (first.distribution, None, first.rows) if is_alone else stacked(stack, lowering)
            dice = ModelDice(lowering, rows, f"start {first.node_name(0)}")
            fresh = lowering.flat(jittered(graph, first, prior, dice, spread, use_prior), dice.rows).vector
            is_renewed = renew.at(np.r_[tuple(self.layout.slices[factor] for factor in stack)])
            new = apply("ifelse", is_renewed, fresh, Vector.joined([graph.inputs[factor].output for factor in stack]))
            return {factor: new if is_alone else new.take(np.array([k])) for k, factor in enumerate(stack)}

        def value(lowering: Lowering, factor: Factor) -> Vector:
            return values(lowering, stack_of[factor])[factor]

        after = in_order(graph, graph.lowering, graph.with_role(Role.LATENT), value)
        return function([*self.state, renew, settings], Vector.joined([after.values[f] for f in graph.inputs]))

    def states(self, given: Floats, seed: int, spread: float = 1) -> Floats:
        """A start for each row of `given`, in which NaN marks what is to be found. `spread` multiplies the jitter."""
        chains, tries, is_free = len(given), len(_FIRST_TRIES), np.isnan(given)
        settings = np.tile(_FIRST_TRIES * (spread, 1), (chains, 1, 1))
        settings[1::2, :, 0] *= _CAUTION
        known = np.repeat(np.hstack([np.where(is_free, 0, given), is_free]), tries, 0)
        requests = np.hstack([known, settings.reshape(-1, 2)])
        candidates = self._jitter.evaluate(requests, seed)
        densities = self.log_densities(candidates).reshape(chains, tries)
        # The most dispersed try is taken, unless it is worse than the best by orders of magnitude.
        best = densities.max(axis=1, keepdims=True)
        states = candidates[np.arange(chains) * tries + np.argmax(densities >= best - 10 * np.abs(best) - 100, axis=1)]
        for chain in np.flatnonzero(best == -np.inf):
            states[chain] = self._repaired(states[chain], is_free[chain], np.random.default_rng([seed, int(chain)]))
        for chain in np.flatnonzero(~is_free.all(axis=1)):
            self._check(states[chain])
        return np.asarray(states)

    def log_densities(self, states: Floats) -> Floats:
        """The joint log density at each state, or -inf where it is not finite."""
        densities = self._log_density.evaluate(states)[:, 0]
        return np.where(np.isfinite(densities), densities, -np.inf)

    @cached_property
    def _each_density(self) -> Machine:
        densities = [self.graph.lowering.scalar(factor.log_density, factor.rows) for factor in self.factors]
        return self._load(function(self.state, Vector.joined(densities)))

    def _faults(self, state: Floats) -> Flags:
        return np.asarray(~np.isfinite(self._each_density.evaluate(state[None])[0]))

    def _repaired(self, state: Floats, is_free: Flags, rng: np.random.Generator) -> Floats:
        """Jitter the nodes that are to blame for impossible values, until there are none."""
        faults = self._faults(state)
        blame = cache(lambda faults, far: self._blamed(np.frombuffer(faults, bool), far) & is_free)
        for attempt in range(_REPAIRS):
            # Now and then the blame goes further up the graph, and a step for the worse is let through.
            blamed = blame(faults.tobytes(), attempt % 4 == 3)
            if not blamed.any() and not blame(faults.tobytes(), True).any():
                break
            renew = blamed & (self._by_node(rng) < rng.choice([1, 0.5, 2 / max(2, blamed.sum())]))
            settings = 10 ** (rng.uniform(-0.3, 1) * min(0.4 + attempt / 60, 6) * rng.random()), rng.random() < 0.7
            request = np.concatenate([state, renew, settings])
            proposal = self._jitter.evaluate(request[None], int(rng.integers(2**63)))[0]
            new_faults = self._faults(proposal)
            if new_faults.sum() <= faults.sum() or rng.random() < 0.02:
                state, faults = proposal, new_faults
            if not faults.any():
                return state
        raise self._explanation(state, is_free)

    def _by_node(self, rng: np.random.Generator) -> Floats:
        """A uniform number for each node, shared by its elements."""
        return np.concatenate([np.repeat(rng.random(f.rows.size), f.elements[0].size) for f in self.graph.inputs])

    def _blamed(self, faults: Flags, far: bool) -> Flags:
        """The unknowns that are impossible or are parents of a node that is; with `far`, all their ancestors too."""
        inputs, ends = self.graph.inputs, np.cumsum([factor.rows.size for factor in self.factors])[:-1]
        bad: dict[Relation, Flags] = dict(zip(self.factors, np.split(faults, ends), strict=True))
        marks = self.graph.ancestry(bad, through=lambda r: isinstance(r, Definition) or (far and r in inputs))
        return np.concatenate([np.repeat(marks[f] | bad.get(f, False), f.elements[0].size) for f in self.graph.inputs])

    def _explanation(self, state: Floats, is_free: Flags) -> InitError:
        lowering = self.layout.lowering(state)
        remedy = "No starting values were found that avoid this. Check that the priors allow the data, or give `inits`."
        if not is_free.all():
            remedy = "Change the initial values, or leave them out."
        for factor in (factor for group in self.graph.order for factor in group if factor in self.factors):
            assert isinstance(factor, Factor)
            if found := violation(factor, lowering) or impossibility(factor, lowering):
                return InitError(f"{found[0]} {remedy}", factor.place)
        return InitError(f"The log density is not finite. {remedy}")

    def _check(self, state: Floats) -> None:
        """Refuse a state that has a finite density by accident, as with a count of 2.5 or an asymmetric matrix."""
        lowering = self.layout.lowering(state)
        for factor in self.factors:
            if found := violation(factor, lowering):
                raise InitError(found[0], factor.place)


def _sibling_stacks(graph: Graph) -> list[list[Factor]]:
    """The latent factors, in stacks that can be jittered at once since they have the same parents."""
    siblings: dict[Hashable, list[Factor]] = {}
    is_censored = any(isinstance(factor.distribution, Observable) for factor in graph.factors)  # each in its own way
    for factor in graph.with_role(Role.LATENT):
        siblings.setdefault(factor if is_censored else frozenset(graph.parents(factor)), []).append(factor)
    return [stack for group in siblings.values() for stack in stacks(group, graph.lowering)]
