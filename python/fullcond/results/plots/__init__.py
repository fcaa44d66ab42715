"""`fit.plot`: which nodes each plot shows. The drawing itself is in the other files here."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fullcond.arguments import Names, count, probability, seed_from
from fullcond.errors import FullcondError
from fullcond.indexing import Flags, Floats
from fullcond.results.comparing.sensitivity import log_densities, shown
from fullcond.results.parts import Part, parts_of
from fullcond.results.plates import group_level
from fullcond.results.plots import chains, marginals, predictions, regression, shrinkage
from fullcond.results.plots.canvas import Canvas, Element, GivenAxes, Panels
from fullcond.results.plots.classical import classical_effects, estimates_of
from fullcond.results.plots.effects import conditional_effects
from fullcond.results.plots.predictions import Statistic
from fullcond.results.pooling import batches
from fullcond.results.posterior import Posterior
from fullcond.results.predictive.expected import Expectation
from fullcond.results.predictive.prior import exact_density, prior_sample
from fullcond.results.predictive.replication import response
from fullcond.run.draws import Draws
from fullcond.spec import ModelSpec

# How many elements are shown: when none are named, and at most.
_PANELS, _ROWS, _PAIRS = (12, 120), (40, 200), (5, 12)


def _pyplot_figure(**options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(**options)


class Plots:
    """The plots of a fit, as `fit.plot`. Those with a panel for each node return an array of axes; the rest, one.

    Wherever a plot takes `names`, they are nodes, elements or expressions, as for `Fit.summary`; with none, it chooses
    a few. `ax` is your own axes to draw on, one for each panel; with none, the plot makes a new figure.

    Examples:
        >>> import fullcond as fc
        >>> from fullcond import examples
        >>> fit = fc.Model.from_bugs(*examples.files("schools")).sample(seed=1)
        >>> len(fit.plot.trace(["mu", "tau"]))
        2
        >>> axes = fit.plot.intervals("theta", outer=0.9, sort=True)
        >>> axes = fit.plot.predictive("effect", statistic=max)
    """

    def __init__(
        self, posterior: Posterior, new_figure: Callable[..., Any] = _pyplot_figure, page_width: float = math.inf
    ) -> None:
        self._posterior, self._canvas = posterior, partial(Canvas, new_figure, page_width=page_width)
        self._seed = posterior.seed_for(None, "predict")

    def trace(self, names: Names = None, *, ax: GivenAxes = None) -> Panels:
        """Each chain's draws in order. Chains that have mixed lie over one another, and do not drift."""
        canvas, nodes = self._chosen(names, _PANELS, ax)
        return canvas.panels(nodes, partial(chains.trace, divergent=self._divergent), "draw")

    def rank(self, names: Names = None, *, ax: GivenAxes = None) -> Panels:
        """Where each chain's draws rank among all. Chains that have mixed give flat histograms."""
        canvas, nodes = self._chosen(names, _PANELS, ax)
        return canvas.panels(nodes, chains.rank, "rank")

    def autocorrelation(self, names: Names = None, *, lags: int = 30, ax: GivenAxes = None) -> Panels:
        """The correlation of each chain with itself, from 0 to `lags` draws later. The sooner it falls, the better."""
        canvas, nodes = self._chosen(names, _PANELS, ax)
        return canvas.panels(nodes, partial(chains.autocorrelation, lags=count("lags", lags)), "lag")

    def gelman_rubin(self, names: Names = None, *, ax: GivenAxes = None) -> Panels:
        """The Gelman-Rubin-Brooks plot. The ratio should reach 1, and both widths should settle."""
        if self._posterior.chains < 2 or self._posterior.length < 4:
            raise FullcondError("This plot compares chains, so it needs at least 2 chains of 4 draws.")
        canvas, nodes = self._chosen(names, _PANELS, ax)
        return canvas.panels(nodes, chains.gelman_rubin, "draws so far")

    def pairs(self, names: Names = None, *, ax: GivenAxes = None) -> Panels:
        """Each node against each other, with divergences marked."""
        return chains.pairs(*self._chosen(names, _PAIRS, ax), self._divergent)

    def density(self, names: Names = None, *, by_chain: bool = False, ax: GivenAxes = None) -> Panels:
        """The posterior density, or the probabilities of a discrete node; with `by_chain`, of each chain apart."""
        canvas, nodes = self._chosen(names, _PANELS, ax)
        return canvas.panels(nodes, partial(marginals.density, by_chain=by_chain))

    def areas(self, names: Names = None, *, prob: float = 0.8, ax: GivenAxes = None) -> Axes:
        """Densities one above another, each with its median, and its central interval of probability `prob` shaded."""
        return marginals.areas(*self._on_one_axis(names, ax), probability("prob", prob))

    def intervals(
        self, names: Names = None, *, inner: float = 0.8, outer: float = 0.95, sort: bool = False, ax: GivenAxes = None
    ) -> Axes:
        """Medians with two central intervals.

        Args:
            inner: The probability of the thick interval.
            outer: The probability of the thin one.
            sort: Whether to order the nodes by their means.
        """
        inner, outer = sorted([probability("inner", inner), probability("outer", outer)])
        return marginals.intervals(*self._on_one_axis(names, ax, sort), inner, outer)

    def box(self, names: Names = None, *, sort: bool = False, ax: GivenAxes = None) -> Axes:
        """WinBUGS's box plot of the groups side by side; with `sort`, in order of their means."""
        return marginals.box(*self._on_one_axis(names, ax, sort))

    def sensitivity(self, names: Names = None, *, priors: Names = None, ax: GivenAxes = None) -> Panels:
        """The mean and 95% interval as the prior or the likelihood is raised to a power. Flat lines are insensitive.

        Args:
            priors: As for `Fit.sensitivity`.
        """
        canvas, nodes = self._chosen([part.title for part in shown(self._posterior, names)], _PANELS, ax)
        return marginals.power_scaled(canvas, nodes, log_densities(self._posterior, priors))

    def prior_posterior(self, names: Names = None, *, mle: bool = True, ax: GivenAxes = None) -> Panels:
        """Prior and posterior on one scale; with `mle`, also the maximum-likelihood estimate, where there is one."""
        canvas, nodes = self._chosen(names, _PANELS, ax)
        estimates = estimates_of(self._posterior.spec) if mle else {}
        priors: dict[str, Floats] = {}
        for title in dict.fromkeys(node.part.title for node in nodes):
            with suppress(FullcondError):  # a flat prior has no draws
                prior = self._posterior.prior_draws(None, [title], most=8000)
                priors |= {n.name: replace(n.part, draws=prior).values for n in nodes if n.part.title == title}

        def draw(panel: Axes, node: Element) -> None:
            exact = exact_density(node.part, self._posterior.spec.is_stan)
            marginals.prior_and_posterior(panel, node, priors.get(node.name), exact, estimates.get(node.name))

        return canvas.panels(nodes, draw)

    def predictive(
        self, name: str | None = None, *, statistic: Statistic | None = None, prior: bool = False, ax: GivenAxes = None
    ) -> Axes:
        """A predictive check: the data beside data that the model replicates.

        Args:
            name: The observed node. By default, the largest.
            statistic: A function from the observations to one number, such as `np.max`, to show in their place.
            prior: Whether to replicate from the prior instead of the posterior.
        """
        posterior, variable = self._posterior, response(self._posterior.draws.observations, name)
        draws = posterior.prior_draws(None, most=1000) if prior else posterior.draws
        return predictions.predictive(self._canvas(ax), draws, variable, statistic, self._seed, prior)

    def regression(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        by: str | None = None,
        groups: Sequence[str | float] | None = None,
        ax: GivenAxes = None,
    ) -> Axes:
        """The fitted line against a column of the data, with 95% bands.

        Other covariates are held at their medians, except that a product of two columns stays their product, and
        that a formula's terms, such as `log(x)`, follow its columns.

        Args:
            x: The column, such as "x" or "X[,2]". By default, the first covariate.
            y: The observed node. By default, the largest.
            by: The column whose groups each get a line. By default, the first that indexes a node.
            groups: The numbers or labels of the groups to show, each with a band. By default, all.
        """
        name = response(self._posterior.draws.observations, y).name
        return regression.regression(self._canvas(ax), self._fitted(name), x, by, groups)

    def conditional_effects(
        self,
        x: str,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        effects: str | None = None,
        prob: float = 0.95,
        points: bool = True,
        response: str | None = None,
        ax: GivenAxes = None,
    ) -> Axes | Panels:
        """The expected response against one column, with other numbers at their means and factors at their modes.

        Args:
            x: A predictor, by its name in the data.
            by: A second predictor, whose values each get a colour; or, for a categorical response, a panel.
            at: Values for other columns, as in `{"age": 30}`; for `x` or `by`, the list of those to show.
            effects: As for `Fit.expected`. By default "zero", unless a column of groups is named.
            prob: The probability of the intervals.
            points: Whether to draw the data behind.
            response: The observed node, if the model has several.
        """
        return conditional_effects(self._canvas(ax), self._fitted(response), x, by, at, effects, prob, points)

    def shrinkage(self, x: str | None = None, y: str | None = None, *, mle: bool = False, ax: GivenAxes = None) -> Axes:
        """Each group's unpooled estimate, joined to its posterior mean.

        Args:
            x: A batch of group effects, such as "a" or "B[,1]". By default, the model's first one or two.
            y: A second batch for the same groups, to plot against the first.
            mle: For a formula, whether to mark the partially pooled estimates of `model.mle().ranef()` too.
        """
        draws = self._posterior.draws
        parts = _effects(draws, x, y)
        groups, size = shrinkage.Groups(draws, parts), parts[0].numbers.size
        shown = np.unique(np.linspace(0, size - 1, min(size, _ROWS[1])).astype(int))
        canvas = self._canvas(ax, _note(len(shown), size))
        unpooled, population = groups.unpooled()[:, shown], groups.population()
        classical = classical_effects(self._posterior.spec, parts)[:, shown] if mle else unpooled[:0]
        if len(parts) == 1:
            nodes = self._nodes(parts[0].take(shown))
            return shrinkage.in_one_dimension(canvas, nodes, unpooled[0], population[0], classical)
        titles = [part.title for part in parts]
        pooled = np.array([part.take(shown).values.mean(axis=(0, 1)) for part in parts])
        return shrinkage.in_two_dimensions(canvas, titles, pooled, unpooled, population, classical)

    @property
    def _divergent(self) -> Flags:
        return self._posterior.checkpoint.divergent_flags(self._posterior.length)

    def _fitted(self, response: str | None) -> Expectation:
        return Expectation(self._posterior.spec, self._posterior.draws, self._seed, response, "fitted")

    def _nodes(self, part: Part) -> list[Element]:
        values = np.moveaxis(part.values, 2, 0)
        fields = zip(part.names, part.labels(self._posterior.labels), values, strict=True)
        return [Element(*own, part.take(slice(k, k + 1))) for k, own in enumerate(fields)]

    def _on_one_axis(self, names: Names, ax: GivenAxes, sort: bool = False) -> tuple[Canvas, list[Element]]:
        """As `_chosen`, but the default is the first batch of group effects, since those share a scale."""
        draws = self._posterior.draws
        if names is None and draws.is_whole and not self._posterior.shown and group_level(draws.graph):
            names = batches(draws)[0][2].title
        canvas, nodes = self._chosen(names, _ROWS, ax)
        return canvas, sorted(nodes, key=lambda node: node.values.mean()) if sort else nodes

    def _chosen(self, names: Names, limits: tuple[int, int], ax: GivenAxes) -> tuple[Canvas, list[Element]]:
        """A canvas, and the elements to show. If they are too many, each name gets an equal share, evenly spread."""
        parts = self._posterior.parts(names)
        parts, most = (list(map(_informative, parts)), limits[0]) if names is None else (parts, limits[1])
        sizes = np.array([part.numbers.size for part in parts])
        turns = np.concatenate([np.arange(min(size, most)) for size in sizes])  # each name takes one in turn
        owners = np.repeat(np.arange(len(parts)), np.minimum(sizes, most))
        shares = np.bincount(owners[np.lexsort((sizes[owners], turns))[:most]], minlength=len(parts))
        nodes = []
        for part, size, share in zip(parts, sizes, shares, strict=True):
            if share:
                nodes += self._nodes(part.take(np.linspace(0, size - 1, share).round().astype(int)))
        return self._canvas(ax, _note(len(nodes), sizes.sum())), nodes


class PriorPlots:
    """What a model's priors say about the data, before any fit, as `model.plot`.

    Examples:
        >>> import fullcond as fc
        >>> from fullcond import examples
        >>> model = fc.Model.from_bugs(*examples.files("cars"))
        >>> axes = model.plot.predictive(statistic=max)
        >>> axes = model.plot.conditional_effects("speed")
    """

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec

    def predictive(
        self, name: str | None = None, *, statistic: Statistic | None = None, seed: int = 0, ax: GivenAxes = None
    ) -> Axes:
        """The data beside data sets that are drawn from the prior.

        Args:
            name: The observed node. By default, the largest.
            statistic: A function from the observations to one number, such as `np.max`, to show in their place.
            seed: Fixes the random numbers.
        """
        canvas, draws = Canvas(_pyplot_figure, ax), prior_sample(self._spec, seed_from(seed))
        if not draws.observations.terms:
            return predictions.without_data(canvas, draws, name, statistic)
        variable, seed = response(draws.observations, name), seed_from(f"predict {seed}")
        return predictions.predictive(canvas, draws, variable, statistic, seed, is_prior=True)

    def conditional_effects(
        self,
        x: str,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        effects: str | None = None,
        prob: float = 0.95,
        points: bool = True,
        response: str | None = None,
        seed: int = 0,
        ax: GivenAxes = None,
    ) -> Axes | Panels:
        """As `fit.plot.conditional_effects`, under the prior. `seed` fixes the random numbers."""
        draws = prior_sample(self._spec, seed_from(seed))
        expectation = Expectation(self._spec, draws, seed_from(f"predict {seed}"), response, "fitted")
        return conditional_effects(Canvas(_pyplot_figure, ax), expectation, x, by, at, effects, prob, points)


def _effects(draws: Draws, x: str | None, y: str | None) -> list[Part]:
    """The one or two batches of a shrinkage plot. A matrix with two columns is two."""
    if x is None and y is None:
        found = batches(draws)
        return [part for factor, _, part in found if factor.rows.size == found[0][0].rows.size][:2]
    parts = parts_of(draws, [name for name in (x, y) if name is not None])
    if y is None and x == parts[0].variable.name and parts[0].variable.shape[1:] == (2,):
        return parts_of(draws, [f"{x}[,1]", f"{x}[,2]"])
    if len({part.numbers.size for part in parts}) > 1:
        raise FullcondError(f"`{x}` and `{y}` differ in length, so they cannot be effects of the same groups.")
    return parts


def _informative(part: Part) -> Part:
    """A part without the constant and the repeated elements that a correlation or covariance matrix has."""
    if len(shape := part.variable.shape) != 2 or shape[0] != shape[1]:
        return part
    values = replace(part, draws=part.draws.at_most(200)).values.reshape(-1, part.numbers.size)
    first = np.sort(np.unique(values.astype(np.float32), axis=1, return_index=True)[1])
    varying = first[np.ptp(values[:, first], axis=0) > 0]
    return part.take(varying) if len(varying) else part


def _note(shown: int, size: int) -> str:
    return f"{shown} of {size:,} nodes; name those that you want" if shown < size else ""
