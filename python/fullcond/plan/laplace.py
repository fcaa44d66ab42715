"""Normal nodes whose children are not normal, as in a generalised linear mixed model.

Each such child's log likelihood is approximated by a parabola in its linear predictor, so that it can join a Gaussian
block as a normal child would. reparameterised.py uses that block as a change of variables.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import cast

import numpy as np

from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.gaussian_block import NormalView, Quadratic
from fullcond.dataflow.elementwise import Map, apply, log, mul
from fullcond.dataflow.gradient import gradient
from fullcond.dataflow.jacobian import Entries
from fullcond.dataflow.structured import Scan, rewired
from fullcond.dataflow.substitution import arithmetic_cost
from fullcond.dataflow.vector import Block, Copy, Input, Node, Vector, upstream, upstream_blocks
from fullcond.distributions import Distribution, Laplace, Logistic, Normal, StudentT, Truncated
from fullcond.distributions.links import IDENTITY, LOG, LOGIT, Link
from fullcond.graph.dice import Plate
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.indexing import Floats
from fullcond.plan.blocks import Linearity, linear_normals
from fullcond.plan.derivations import Derivations
from fullcond.plan.thresholds import FEW

_LINKS = {"exp": LOG, "ilogit": LOGIT}  # by their inverses


class LaplaceApproximation(NormalView):
    """exp(pull eta - weight eta^2 / 2) in place of a factor, for each of its linear predictors eta."""

    def __init__(self, graph: Graph, factor: Factor) -> None:
        self.graph, self.factor = graph, factor
        self.etas = [Input(f"predictor {k}", len(own)) for k, own in enumerate(self.predictors(graph.lowering))]
        # Averages over warm-up of the log likelihood's curvature and slope, and of the predictors.
        name, size = factor.node_name(0), sum(eta.size for eta in self.etas)
        self.memory = [Input(f"{part} of {name}", size) for part in ("weight", "slope", "eta")]
        self.averages = [part.output.compact() for part in self.memory]

    def predictors(self, lowering: Lowering) -> list[Vector]:
        raise NotImplementedError

    def in_predictors(self, plate: Plate) -> Distribution:
        """The factor's distribution, with `etas` in place of the predictors."""
        raise NotImplementedError

    def residual(self, lowering: Lowering) -> Vector:
        return Vector.joined(self.predictors(lowering))

    @property
    def read_elsewhere(self) -> frozenset[Node]:
        """The unknowns that reach the factor other than through the predictor, as a dispersion does."""
        plate = Plate(self.factor.rows)
        values = (self.graph.lowering.flat(value, plate.rows) for _, value, _ in self.in_predictors(plate).parameters)
        return frozenset[Node]().union(*(value.vector.inputs for value in values))

    def fixed(self, tangent: Floats) -> LaplaceApproximation:
        """The same, with known values of `tangent` in place of what warm-up learns."""
        twin = copy.copy(self)
        twin.averages = [Vector.constant(part) for part in np.split(tangent, 3)]
        return twin

    def quadratic(self, lowering: Lowering) -> Quadratic:
        weight, slope, eta = self.averages
        every = np.arange(len(weight))
        return Quadratic(self.residual(lowering), Entries(every, every, weight), slope + mul(weight, eta))

    def log_likelihood(self, lowering: Lowering) -> Vector:
        """In terms of `etas`."""
        plate = Plate(self.factor.rows)
        return lowering.scalar(self.in_predictors(plate).log_density(self.factor.value), plate.rows)

    def tangent(self, lowering: Lowering) -> Vector:
        """The log likelihood's curvature and slope, and the predictors, at the present state. Warm-up averages them."""
        log_likelihood = self.log_likelihood(lowering)
        slopes = {eta: gradient(log_likelihood, eta) for eta in self.etas}
        weights = [apply("max", -gradient(slope, eta), 0.0) for eta, slope in slopes.items()]
        present = dict[Node, Node](zip(self.etas, map(Copy, self.predictors(lowering)), strict=True))
        return rewired(Vector.joined([*weights, *slopes.values(), *(eta.output for eta in self.etas)]), present)


class _LinkedParameters(LaplaceApproximation):
    """Each predictor is the link of a parameter, such as the log of a Poisson's mean or of a normal's precision."""

    def __init__(self, graph: Graph, factor: Factor, links: dict[str, Link]) -> None:
        self.links = links
        super().__init__(graph, factor)

    def predictors(self, lowering: Lowering) -> list[Vector]:
        values = {name: value for name, value, _ in self.factor.distribution.parameters}
        return [lowering.scalar(link.function(values[name]), self.factor.rows) for name, link in self.links.items()]

    def in_predictors(self, plate: Plate) -> Distribution:
        distribution = self.factor.distribution
        for (name, link), eta in zip(self.links.items(), self.etas, strict=True):
            distribution = distribution.with_parameter(name, link.inverse(plate.attach(name, eta.output)))
        return distribution


class InnerLinks(LaplaceApproximation):
    """The predictors are the arguments of inverse links within the parameters, as in dnegbin(r / (r + exp(eta)), r).

    An ordinal observation has several, which move together. So each takes a row sum of the curvatures as its weight.
    """

    def __init__(self, graph: Graph, factor: Factor, links: Sequence[Map]) -> None:
        self.links = links
        super().__init__(graph, factor)

    def predictors(self, lowering: Lowering) -> list[Vector]:
        arguments = Vector.joined([link.operands[0].repeated(link.size) for link in self.links])
        return [self.graph.valued(arguments, lowering)]

    def in_predictors(self, plate: Plate) -> Distribution:
        shares = np.split(np.arange(self.etas[0].size), np.cumsum([link.size for link in self.links])[:-1])
        new: dict[Node, Node] = {
            link: Map(link.function, link.size, [self.etas[0].at(share)])
            for link, share in zip(self.links, shares, strict=True)
        }
        distribution = self.factor.distribution
        for name, value, _ in distribution.parameters:
            flat = self.graph.lowering.flat(value, self.factor.rows)
            if (vector := rewired(flat.vector, new)) is not flat.vector:
                distribution = distribution.with_parameter(name, plate.attach(name, vector, tuple(flat.extents[0])))
        return distribution


class _WrittenOut(LaplaceApproximation):
    """A log likelihood such as y eta - exp(eta), however it is written: known multiples of links, and a linear term."""

    def __init__(self, graph: Graph, factor: Factor, links: Sequence[Block], linear: Vector) -> None:
        self.links, self.linear = [(block, cast(Map, block.node)) for block in links], linear
        super().__init__(graph, factor)

    @staticmethod
    def within(graph: Graph, factor: Factor) -> _WrittenOut | None:
        total = graph.lowering.scalar(factor.log_density, factor.rows)
        others = [block for block in total.blocks if not _is_plain_term(block.node)]
        names = [block.node.function if isinstance(block.node, Map) else "" for block in others]
        links = [block for block, name in zip(others, names, strict=True) if name != "barrier"]
        if not links or not {"barrier", "exp", "softplus"}.issuperset(names) or arithmetic_cost(total) == np.inf:
            return None
        return _WrittenOut(graph, factor, links, Vector(total.offset, (b for b in total.blocks if b not in others)))

    def predictors(self, lowering: Lowering) -> list[Vector]:
        arguments = (link.operand(0, block.columns) for block, link in self.links)
        return [self.graph.valued(predictor, lowering) for predictor in (*arguments, self.linear)]

    def log_likelihood(self, lowering: Lowering) -> Vector:
        each = zip(self.links, self.etas, strict=False)
        terms = (apply(link.function, eta.output).scaled(block.weights) for (block, link), eta in each)
        return Vector.joined([*terms, self.etas[-1].output])

    @property
    def read_elsewhere(self) -> frozenset[Node]:
        return frozenset()


class BellShaped(NormalView):
    """A t, logistic or double exponential prior, seen as a normal one of about its width."""

    @staticmethod
    def of(factor: Factor) -> NormalView | None:
        for prior in forms(factor.distribution) if factor.is_unknown else []:
            if isinstance(prior, StudentT):
                return BellShaped(factor, Normal(prior.mean, prior.precision))
            if isinstance(prior, Logistic | Laplace):
                return BellShaped(factor, Normal(prior.mean, prior.rate**2 / 2))
        return None


def normal_or_laplace(graph: Graph, factor: Factor) -> NormalView | None:
    """A factor as a normal one, exactly or approximately, in the predictor with most unknowns and any with many."""
    normal = NormalView.of(factor)
    if factor.event or isinstance(factor.distribution, Truncated):
        return normal
    values = {name: graph.lowering.flat(value, factor.rows) for name, value, _ in factor.distribution.parameters}
    links, varieties = dict[str, Link](), dict[str, int]()
    for name, value in values.items():
        is_shared = any(own is not value and own.vector.inputs & value.vector.inputs for own in values.values())
        if not is_shared and not value.extents.size and (link := _link(name, value.vector)):
            links[name], varieties[name] = link, _variety(value.vector)
    if not links and not normal:
        inner = _through_inner_links(graph, factor)
        is_enough = factor.is_unknown or (inner and not inner.read_elsewhere)
        return inner if is_enough else _WrittenOut.within(graph, factor) or inner
    if not links:
        return normal
    most = max(varieties, key=varieties.__getitem__)
    links = {name: link for name, link in links.items() if name == most or varieties[name] > FEW}
    if normal and len(links) == 1 and _variety(normal.residual(graph.lowering)) >= varieties[most]:
        return normal
    return _LinkedParameters(graph, factor, links)


def linear_effects(
    derivations: Derivations, also: Collection[Factor] = (), seen_as: Mapping[Factor, NormalView] = {}
) -> dict[Factor, Linearity]:
    """The normal relations that reach their children only through linear predictors; `also` some with heavier tails.

    Some factors may be `seen_as` normal ones in a given way.
    """
    graph, given = derivations.graph, {**{f: view for f in also if (view := BellShaped.of(f))}, **seen_as}
    linear = linear_normals(derivations, cache(lambda f: given.get(f) or normal_or_laplace(graph, f)), given)
    views = {view for found in linear.values() for view in found.views if isinstance(view, LaplaceApproximation)}
    elsewhere = {node for view in views for node in view.read_elsewhere}
    return {factor: found for factor, found in linear.items() if graph.inputs[factor] not in elsewhere}


def uses_laplace(linear: dict[Factor, Linearity]) -> bool:
    """Whether any of their factors is only approximately normal."""
    return any(isinstance(view, LaplaceApproximation | BellShaped) for own in linear.values() for view in own.views)


def _through_inner_links(graph: Graph, factor: Factor) -> InnerLinks | None:
    """The view through the innermost links that read the largest relation; None if they are not one predictor."""
    parameters = [graph.lowering.flat(value, factor.rows) for _, value, _ in factor.distribution.parameters]
    nodes = list(upstream(source for parameter in parameters for source in parameter.vector.sources))
    has_categories = any(own.extents.size for own in parameters)
    inverses = ("ilogit", "phi") if has_categories else ("ilogit", "phi", "exp")  # a softmax has many predictors
    links = [node for node in nodes if isinstance(node, Map) and node.function in inverses]
    read = [node for node in graph.inputs.values() if any(node in link.inputs for link in links)]
    if not read or any(isinstance(node, Scan) for node in nodes):
        return None
    largest = max(read, key=lambda node: (not node.discrete, node.size))
    links = [link for link in links if largest in link.inputs]
    links = [link for link in links if set(links).isdisjoint(upstream(link.sources))]
    return InnerLinks(graph, factor, links) if has_categories or len(links) == 1 else None


def _link(name: str, parameter: Vector) -> Link | None:
    """The link that undoes the last operation of a parameter's formula, if there is one."""
    node = parameter.single.node if parameter.single else None
    if isinstance(node, Map) and node.function in _LINKS:
        return _LINKS[node.function]
    is_product = any(isinstance(source, Map) for source in parameter.sources) and (parameter.widths <= 1).all()
    if is_product and all(map(_is_plain_term, log(parameter).sources)):
        return LOG  # of a power, or a product of exponentials and log-normal nodes
    if isinstance(node, Map) and name in ("rate", "scale"):
        return LOG  # such as shape / exp(eta), whose log is still linear in eta
    return IDENTITY if parameter.blocks and name in ("mean", "location") else None


def _is_plain_term(node: Node) -> bool:
    if isinstance(node, Map) and node.function == "log":
        return all(isinstance(source, Input) for source in node.sources)
    return isinstance(node, Input | Copy) or (isinstance(node, Map) and node.function == "mul")


def _variety(vector: Vector) -> int:
    """How many unknown elements the vector is computed from."""
    is_read = {node: np.zeros(node.size, bool) for node in vector.inputs}
    for block in upstream_blocks([vector]):
        if block.node in is_read:
            is_read[block.node][block.columns] = True
    return sum(int(flags.sum()) for flags in is_read.values())
