"""The conditionals of a whole model, and the textbook steps that follow from them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from fullcond.conditionals.conditional import Conditional, NonConjugate
from fullcond.conditionals.conjugacy import Conjugacy, belongs_to, forms
from fullcond.conditionals.derive import derive, derive_all
from fullcond.conditionals.priors import improper_terms
from fullcond.distributions import Observable
from fullcond.graph.blanket import Blanket
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Relation, Role
from fullcond.indexing import Flags, Integers
from fullcond.plan.forward import Forward
from fullcond.plan.step import Method, Nodes, Step
from fullcond.plan.textbook import Draw, Metropolis
from fullcond.plan.transforms import bound_inputs

_Kept = TypeVar("_Kept")


class Derivations:
    """The conditionals of a model's unknowns, each derived when it is first needed."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.too_large: set[frozenset[Factor]] = set()  # relations found not to make one block
        self._kept: dict[type, dict[Hashable, Any]] = {}
        self._blankets: dict[Factor, Blanket] = {}
        self._conditionals: dict[Factor, list[Conditional]] = {}

    def kept(self, kind: type[_Kept]) -> dict[Hashable, _Kept]:
        """A store for objects of one class that are slow to build again."""
        return self._kept.setdefault(kind, {})

    def blanket(self, factor: Factor) -> Blanket:
        if factor not in self._blankets:
            self._blankets[factor] = Blanket(self.graph, factor)
        return self._blankets[factor]

    def children(self, factor: Factor) -> list[Factor]:
        return self.blanket(factor).influence.children

    def conditionals(self, factor: Factor) -> list[Conditional]:
        if factor not in self._conditionals:
            self._conditionals[factor] = derive_all(self.blanket(factor))
        return self._conditionals[factor]

    def may_be_conjugate(self, factor: Factor) -> bool:
        """Whether the nodes are discrete, or each child's family has a pair. It is far quicker than deriving."""
        prior, influence = factor.distribution.untruncated, self.blanket(factor).influence
        borrowed = [terms.family for terms in improper_terms(prior, *self.graph.inputs[factor].bounds)]
        pairs = self.graph.registry.subclasses(Conjugacy)
        families = [*map(type, forms(prior)), *borrowed]
        covered = [pair.likelihood for pair in pairs if any(map(pair.prior.is_same, families))]
        children = (child.distribution for child in influence.children)
        has_pairs = all(isinstance(child, Observable) or belongs_to(child, *covered) for child in children)
        return (prior.support.whole or has_pairs) and influence.recursion is None

    @cached_property
    def in_chains(self) -> set[Relation]:
        """The relations that depend on themselves, as a random walk does."""
        return {relation for group in self.graph.order if self.graph.is_cyclic(group) for relation in group}

    @cached_property
    def in_bounds(self) -> set[Factor]:
        """The relations on which a continuous unknown's bounds depend. Its coordinates mean nothing without their
        values, so they cannot be carried along while it moves.
        """
        graph, continuous = self.graph, (factor for factor in self.latent if not factor.distribution.support.whole)
        read = {node for factor in continuous for node in bound_inputs(Nodes.whole(factor), graph.lowering)}
        return {factor for factor, node in graph.inputs.items() if node in read}

    def has_continuous_children(self, factor: Factor) -> bool:
        """Whether any child is a continuous unknown. Integrating its parent out would make its prior a mixture."""
        return any(child.is_unknown and not child.distribution.support.whole for child in self.children(factor))

    def touched_by(self, factor: Factor) -> list[Factor]:
        """The factors of the joint density in which a relation's nodes appear."""
        return list(dict.fromkeys([factor, *self.children(factor)]))

    @cached_property
    def latent(self) -> list[Factor]:
        """The latent relations, children before parents, so that the data reach the hyperparameters in one sweep."""
        relations = (relation for group in reversed(self.graph.order) for relation in group)
        return [relation for relation in relations if isinstance(relation, Factor) and relation.role is Role.LATENT]

    def steps(self, factor: Factor, move: Method = "metropolis", members: Integers | None = None) -> list[Step]:
        """The textbook's steps for a relation, or for some of its rows."""
        blanket = self.blanket(factor)
        if members is not None and len(members) < factor.rows.size:
            found = [derive(blanket, members)]
        else:
            found = self.conditionals(factor)
        return [Metropolis(c, blanket, move) if isinstance(c, NonConjugate) else Draw(c, blanket) for c in found]


def completed(
    derivations: Derivations,
    steps: Sequence[Step],
    move: Method | None = "metropolis",
    first: bool = False,
    then: Sequence[Step] = (),
) -> list[Step]:
    """A whole sweep: `steps`, a textbook step for each node that they leave, `then`, and the predictions.

    `move` is for conditionals with no standard form. With None, it is a slice step for a lone number, which costs more
    but never stalls, and otherwise Metropolis. With `first`, the textbook steps come before the others.
    """
    rest: list[Step] = []
    for factor, rows in left_by(derivations, steps).items():
        if rows.any():
            own: Method = move or ("slice" if factor.elements[rows].size == 1 else "metropolis")
            rest += derivations.steps(factor, own, np.flatnonzero(rows))
    predictive = derivations.graph.with_role(Role.PREDICTIVE)
    ordered = [*rest, *steps] if first else [*steps, *rest]
    return [*ordered, *then, *([Forward(predictive)] if predictive else [])]


def left_by(derivations: Derivations, steps: Sequence[Step]) -> dict[Factor, Flags]:
    """For each latent relation, the rows that none of these steps updates."""
    left: dict[Factor, Flags] = {factor: np.ones(factor.rows.size, bool) for factor in derivations.latent}
    for nodes in (nodes for step in steps for nodes in step.nodes if nodes.factor in left):
        left[nodes.factor][nodes.members] = False
    return left


def textbook(derivations: Derivations, move: Method = "metropolis") -> list[Step]:
    return completed(derivations, [], move)
