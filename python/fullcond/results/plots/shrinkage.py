"""The shrinkage plot: from each group's own estimate to its posterior mean, which the population pulls inwards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from fullcond.compiler.instructions import function
from fullcond.dataflow.gradient import NoGradientError, gradient
from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError
from fullcond.graph.relations import Role
from fullcond.indexing import Floats
from fullcond.plan.forward import drawn, in_order
from fullcond.results.parts import Part
from fullcond.results.plates import plates_of
from fullcond.results.plots.canvas import BLACK, BLUE, GREY, ORANGE, SKY, Canvas, Element, plain
from fullcond.results.plots.marginals import across_groups
from fullcond.run.draws import Draws

_LEVELS = (0.1, 0.3, 0.5, 0.8, 0.99)  # of the population, inside each ellipse
_AGREEMENT, _FARTHEST = 0.1, 50  # posterior sds: between estimates from two starts, and from the posterior mean
_DRAWS = 1000  # from which means and sds are taken
_POPULATION = 20_000  # effects that are drawn to describe it


def in_one_dimension(
    canvas: Canvas, nodes: Sequence[Element], unpooled: Floats, population: Floats, classical: Floats
) -> Axes:
    """The plot for one batch of effects, in order of their unpooled estimates."""
    order = np.argsort(unpooled)
    nodes, unpooled = [nodes[k] for k in order], unpooled[order]
    panel, places = across_groups(canvas, nodes)
    pooled = np.array([node.values.mean() for node in nodes])
    low, high = np.quantile(population, [0.1, 0.9])
    panel.axhspan(low, high, color=SKY, alpha=0.15, linewidth=0, label="80% of the population")
    panel.axhline(population.mean(), color=GREY, linewidth=1, linestyle="--", label="its mean")
    panel.set_xlabel("group, in order of its unpooled estimate")
    panel.vlines(places, unpooled, pooled, color=GREY, linewidth=0.8)
    _ends(panel, (places, unpooled), (places, pooled))
    if len(classical):
        panel.plot(places, classical[0, order], "x", color=BLACK, markersize=4, label="classical")
    canvas.legend([panel])
    return panel


def in_two_dimensions(
    canvas: Canvas, titles: Sequence[str], pooled: Floats, unpooled: Floats, population: Floats, classical: Floats
) -> Axes:
    """The plot for two batches, as (batch, group), over the ellipses of a normal that matches the population."""
    panel, angles = canvas.single((6.0, 5.0)), np.linspace(0, 2 * np.pi, 200)
    variances, directions = np.linalg.eigh(np.cov(population))
    circle = directions * np.sqrt(variances.clip(0)) @ np.array([np.cos(angles), np.sin(angles)])
    for level in _LEVELS:
        x, y = population.mean(axis=1)[:, None] + np.sqrt(-2 * np.log(1 - level)) * circle
        panel.fill(x, y, facecolor=SKY, edgecolor=BLUE, alpha=0.12, linewidth=1, label="population, 10% to 99%")
    joins = np.stack([unpooled.T, pooled.T], axis=1)  # (group, end, coordinate)
    panel.add_collection(LineCollection(list(joins), color=GREY, linewidth=0.6, alpha=0.8))
    _ends(panel, unpooled, pooled)
    if len(classical):
        panel.plot(*classical, "x", color=BLACK, markersize=4, label="classical")
    panel.set(xlabel=plain(titles[0]), ylabel=plain(titles[1]))
    canvas.legend([panel])
    return panel


def _ends(panel: Axes, unpooled: Sequence[Floats] | Floats, pooled: Sequence[Floats] | Floats) -> None:
    """Mark the unpooled estimates and the posterior means, each given as (x, y)."""
    size = 5 if len(pooled[0]) <= 40 else 4
    hollow: dict[str, Any] = {"color": "white", "markeredgecolor": ORANGE, "markeredgewidth": 1.3}
    panel.plot(unpooled[0], unpooled[1], "o", markersize=size, label="unpooled", **hollow)
    panel.plot(pooled[0], pooled[1], "o", color=BLUE, markersize=size, label="posterior mean")
    if lacking := int(np.isnan([unpooled[0], unpooled[1]]).any(axis=0).sum()):
        text = f"{lacking} of {len(pooled[0])} groups have too little data for an unpooled estimate"
        panel.set_title(text, fontsize=8, color=GREY, loc="right")


class Groups:
    """The effects behind some nodes, with everything else held at its posterior mean."""

    def __init__(self, draws: Draws, parts: Sequence[Part]) -> None:
        graph = draws.graph
        self._draws, self._parts = draws.at_most(_DRAWS), parts
        self._vector = Vector.joined([part.vector for part in parts])
        latent = [factor for factor in graph.with_role(Role.LATENT) if not graph.inputs[factor].discrete]
        behind = [factor for factor in latent if graph.inputs[factor] in self._vector.inputs and factor.rows.size > 1]
        if not behind or not all(part.is_node for part in parts):
            raise FullcondError(f"`{parts[0].title}` is not a plate of continuous group effects.")
        largest = max(behind, key=lambda factor: factor.rows.size)
        self._effects = [factor for factor in latent if plates_of(factor) == plates_of(largest)]

        self._inputs = [graph.inputs[f] for f in (*self._effects, *(f for f in graph.inputs if f not in self._effects))]
        values = self._draws.evaluate(Vector.joined([node.output for node in self._inputs]))
        is_whole = np.repeat([node.discrete for node in self._inputs], [node.size for node in self._inputs])
        self._means = np.where(is_whole, np.quantile(values, 0.5, (0, 1), method="lower"), values.mean(axis=(0, 1)))
        self._sds = values.std(axis=(0, 1))[: sum(factor.elements.size for factor in self._effects)]

    def _at(self, vector: Vector, states: Floats, seed: int = 0) -> Floats:
        return np.asarray(self._draws.engine.Machine(function(self._inputs, vector)).evaluate(states, seed))

    def unpooled(self) -> Floats:
        """What each group's own data say, by maximum likelihood: (part, group). NaN where they leave it open."""
        from scipy.optimize import minimize

        graph, free = self._draws.graph, self._inputs[: len(self._effects)]
        others = [f for f in graph.posterior_factors if f not in self._effects]
        likelihood = graph.log_density(others).only(free)
        try:
            outputs = Vector.joined([likelihood, *(gradient(likelihood, node) for node in free)])
        except NoGradientError as error:
            raise FullcondError(f"The unpooled estimates need a gradient, and `{error}` has none.") from None
        machine, size = self._draws.engine.Machine(function(self._inputs, outputs)), len(self._sds)

        def state(z: Floats) -> Floats:  # z is in posterior sds from the posterior mean
            return np.concatenate([self._means[:size] + z * self._sds, self._means[size:]])

        def cost(z: Floats) -> tuple[float, Floats]:
            found = machine.evaluate(state(z)[None])[0]
            return (-found[0], -found[1:] * self._sds) if np.isfinite(found).all() else (1e100, z)

        ends = np.repeat([node.bounds for node in free], [node.size for node in free], axis=0).T
        with np.errstate(all="ignore"):
            limits = np.nan_to_num((ends - self._means[:size]) / self._sds) * (1 - 1e-6)
        low, high = np.clip(limits, -2 * _FARTHEST, 2 * _FARTHEST)
        # An estimate that the data fix is the same from any start.
        start = np.random.default_rng(0).choice([-1, 1], size) * np.linspace(0.5, 1, size)
        options: Any = {"method": "L-BFGS-B", "bounds": np.c_[low, high], "options": {"ftol": 1e-14, "maxiter": 2000}}
        optima = [minimize(cost, np.clip(z, low / 2, high / 2), jac=True, **options).x for z in (start, -start)]
        first, second = self._at(self._vector, np.array([state(z) for z in optima]))
        posterior = self._draws.evaluate(self._vector)
        mean, sd = posterior.mean(axis=(0, 1)), posterior.std(axis=(0, 1))
        is_fixed = (np.abs(first - second) < _AGREEMENT * sd) & (np.abs(first - mean) < _FARTHEST * sd)
        return np.where(is_fixed, first, np.nan).reshape(len(self._parts), -1)

    def population(self) -> Floats:
        """Draws of the effects of many new groups, as (part, group)."""
        graph = self._draws.graph
        after = in_order(graph, graph.lowering, self._effects, lambda lowering, f: drawn(lowering, f, "population"))
        vector = Vector.joined([after.elements(part.variable, part.numbers) for part in self._parts])
        values = self._at(vector, np.tile(self._means, (1 + _POPULATION // self._parts[0].numbers.size, 1)))
        return values.reshape(len(values), len(self._parts), -1).transpose(1, 0, 2).reshape(len(self._parts), -1)
