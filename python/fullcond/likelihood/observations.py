"""All of a model's observations, numbered, and the deviance that they give."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from copy import copy
from functools import cached_property

import numpy as np

from fullcond.arguments import one_of
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Bernoulli, Flat, Uniform, Weighted
from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Role
from fullcond.indexing import Flags, Floats, Integers, starts_of
from fullcond.likelihood.censoring import interval_terms, nodes_with_children, parent_rows
from fullcond.likelihood.intervals import observed_function
from fullcond.likelihood.partly_observed import PartlyObserved, has_marginals
from fullcond.likelihood.term import Share, Term
from fullcond.likelihood.tricks import Trick, data_read_by, trick_of


class Observations:
    """A model's observations, numbered variable by variable, as the model first names them, and then by index.

    Observed nodes that only restrict the prior, such as a `dconstraint`, are not among them. The variables named in
    `ordinary` are known to be no tricks, even if their values are all 0 or 1.
    """

    def __init__(self, graph: Graph, ordinary: Collection[str] = ()) -> None:
        self.graph = graph
        terms = [*_density_terms(graph, ordinary), *interval_terms(graph), *_sum_terms(graph)]
        self.terms = [term for term in terms if not _is_prior(graph, term)] or terms
        self.terms.sort(key=lambda term: (term.nodes.place.line, term.nodes.place.column))
        self.variables = list(dict.fromkeys(term.nodes.variable for term in self.terms))

    def __len__(self) -> int:
        return sum(map(len, self.terms))

    def require_some(self) -> None:
        if not self.terms:
            raise FullcondError("The model observes nothing, so it has no likelihood.")

    @cached_property
    def numbers(self) -> dict[Term, Integers]:
        """The number of each observation of each term."""
        variables = np.concatenate([np.full(len(t), self.variables.index(t.nodes.variable)) for t in self.terms])
        elements = np.concatenate([term.nodes.elements.reshape(len(term), -1)[:, 0] for term in self.terms])
        numbers = np.argsort(np.lexsort((elements, variables)))
        starts = starts_of(np.array([len(term) for term in self.terms]))
        return dict(zip(self.terms, np.split(numbers, starts[1:-1]), strict=True))

    @property
    def weights(self) -> Floats:
        """How many times each observation counts. A row of frequency weight w stands for w observations."""
        found = np.ones(len(self))
        for term, numbers in self.numbers.items():
            if isinstance(law := term.nodes.distribution, Weighted):
                weight = self.graph.lowering.scalar(law.weight, term.nodes.rows)
                found[numbers] = 1 if weight.inputs else weight.offset
        return found

    def each(self, find: Callable[[Factor], Integers]) -> Integers:
        """A whole number for each observation, in order, from a function that gives those of a term's nodes."""
        found = np.empty(len(self), np.int64)
        for term, numbers in self.numbers.items():
            found[numbers] = find(term.nodes)
        return found

    def flags(self, numbers: Integers) -> Flags:
        """Whether each observation has one of these numbers."""
        return np.bincount(numbers, minlength=len(self)) > 0

    def of_response(self, name: str | None) -> tuple[Observations, Integers]:
        """The observations of one variable, or of all, and the numbers that they have here."""
        self.require_some()
        if name is None:
            return self, np.arange(len(self))
        variables = {variable.name: variable for variable in self.variables}
        variable, some = variables[one_of("response", name, variables)], copy(self)
        some.terms, some.variables = [term for term in self.terms if term.nodes.variable is variable], [variable]
        vars(some).pop("numbers", None)
        return some, np.sort(np.concatenate([self.numbers[term] for term in some.terms]))

    def names(self, wanted: Integers) -> list[str]:
        """The nodes that have these numbers, such as `y[3]`."""
        found: dict[int, str] = {}
        for term, numbers in self.numbers.items():
            for row in np.flatnonzero(np.isin(numbers, wanted)).tolist():
                found[int(numbers[row])] = term.nodes.node_name(row)
        return [found[number] for number in wanted.tolist()]

    def deviance(self) -> Vector:
        """-2 times the log likelihood of the observations, given their parents."""
        graph = self.graph
        plain = [term.nodes for term in self.terms if type(term) is Term and term.nodes in graph.position]
        rest = (t.log_likelihood(graph.lowering, np.arange(len(t))) for t in self.terms if t.nodes not in plain)
        return sum(map(sum_all, rest), graph.log_density(plain)).scaled(-2)


def _density_terms(graph: Graph, ordinary: Collection[str]) -> Iterator[Term]:
    """The terms of the observed factors that have a density: ordinary ones, tricks, and partly observed vectors."""
    for factor in graph.with_role(Role.OBSERVED):
        if factor.has_gaps and has_marginals(factor):
            yield PartlyObserved.of(factor)
        elif not observed_function(graph, factor):
            trick = None if factor.variable.name in ordinary else trick_of(graph, factor)
            yield trick or Term(factor, (Share.whole(factor),))


def _sum_terms(graph: Graph) -> Iterator[Term]:
    """The terms of observed sums. A `dsum` fixes its last summand, whose density is then that of the total."""
    implied = [factor for factor in graph.factors if factor.total is not None]
    has_children = nodes_with_children(graph) if implied else {}
    for factor in implied:
        assert factor.total is not None
        is_read = any(has_children[owner].any() for owner, _ in factor.variable.owners(factor.elements))
        if not is_read or np.ptp(factor.total.variable.values[factor.total.elements]):
            yield Term(factor.total, (Share.whole(factor),))


def _is_prior(graph: Graph, term: Term) -> bool:
    """Whether a term is a trick, or a step function observed as 1, that involves the parameters alone."""
    if not isinstance(term, Trick) and not _is_step(graph, term.nodes):
        return False
    return not data_read_by(graph, term.nodes) or _shapes_flat_nodes(graph, term.nodes)


def _shapes_flat_nodes(graph: Graph, trick: Factor) -> bool:
    """Whether each row of a trick reads a flat node of its own, on which other distributions then rest."""
    size = trick.rows.size
    flat = [f for f in graph.inputs if f.rows.size == size > 1 and isinstance(f.distribution, Flat | Uniform)]
    if not flat:
        return False
    others = [factor for factor in graph.with_role(Role.OBSERVED, Role.LATENT) if factor is not trick]
    of_first = graph.ancestry({trick: np.arange(size) == 0}, through=lambda relation: isinstance(relation, Definition))
    of_all, of_others = parent_rows(graph, [trick]), parent_rows(graph, others)
    return any(of_first[node].sum() == 1 and of_all[node].all() and of_others[node].any() for node in flat)


def _is_step(graph: Graph, factor: Factor) -> bool:
    """Whether a factor is a Bernoulli observed as 1 whose probability can only be 0 or 1."""
    if not isinstance(factor.distribution, Bernoulli) or not (factor.variable.values[factor.elements] == 1).all():
        return False
    probability = graph.lowering.scalar(factor.distribution.p, factor.rows)
    return probability.discrete and not probability.offset.any() and probability.range == (0, 1)
