"""Extra variables, given which a binary or binomial child looks like a normal observation of its linear predictor."""

from __future__ import annotations

import numpy as np

from fullcond.conditionals.conjugacy import forms
from fullcond.conditionals.gaussian_block import GaussianConditional, NormalView, Quadratic
from fullcond.dataflow.elementwise import Random, apply, div, made_by, mul
from fullcond.dataflow.jacobian import Entries
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Binomial
from fullcond.distributions.links import LOGIT, PROBIT
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor, Role
from fullcond.indexing import Floats, Integers

_MOST_CANCELLED = 0.475  # which makes `a` 0.9. Nearer to 1, a coordinate would hardly change its distance from the mean


class Augmented(NormalView):
    """A binomial child seen as a normal one, given extra variables that each step draws afresh and does not keep."""

    link: str
    name: str

    def __init__(self, factor: Factor, binomial: Binomial, successes: Floats, trials: Floats) -> None:
        self.factor, self.binomial, self.successes, self.trials = factor, binomial, successes, trials

    def residual(self, lowering: Lowering) -> Vector:
        """The linear predictor, eta."""
        made = made_by(lowering.scalar(self.binomial.p, self.factor.rows), self.link)
        assert made is not None
        return made[1][0]

    def quadratic(self, lowering: Lowering) -> Quadratic:
        """Its form alone, until the extra variables are drawn. The pull marks it as no plain sum of squares."""
        ones = Vector.constant(1, len(self.trials))
        return Quadratic(self.residual(lowering), Entries.diagonal(ones), pull=ones)

    def drawn(self, lowering: Lowering, label: str) -> NormalView:
        eta = self.residual(lowering)
        order = _by_group(eta)
        return _Drawn(self, order, *self.given(eta.take(order), self.successes[order], self.trials[order], label))

    @staticmethod
    def given(eta: Vector, y: Floats, n: Floats, label: str) -> tuple[Vector, Vector]:
        """Draw the extra variables. Returns the weight and the pull of eta's likelihood, given them."""
        raise NotImplementedError

    @staticmethod
    def missing_information(p: Floats) -> Floats:
        """How far a trial's mean weight exceeds its Fisher information about eta, if it succeeds with probability p."""
        raise NotImplementedError


class _Drawn(NormalView):
    """An augmented child with its extra variables drawn, and its rows in this order."""

    def __init__(self, view: Augmented, order: Integers, weights: Vector, pull: Vector) -> None:
        self.factor, self.view, self.order, self.weights, self.pull = view.factor, view, order, weights, pull

    def quadratic(self, lowering: Lowering) -> Quadratic:
        return Quadratic(self.view.residual(lowering).take(self.order), Entries.diagonal(self.weights), self.pull)


class PolyaGamma(Augmented):
    """For y ~ Binomial(ilogit(eta), n), let omega ~ PG(n, eta). Given omega, the likelihood of eta is proportional to

        exp((y - n / 2) eta - omega eta^2 / 2)

    (Polson, Scott and Windle 2013, theorem 1).
    """

    link, name = LOGIT.inverse_name, "Polya-gamma"

    @staticmethod
    def given(eta: Vector, y: Floats, n: Floats, label: str) -> tuple[Vector, Vector]:
        return Random("random_polya_gamma", label, len(y), [Vector(n), eta]).output, Vector(y - n / 2)

    @staticmethod
    def missing_information(p: Floats) -> Floats:
        half_eta = np.maximum(np.abs(np.arctanh(2 * p - 1)), 1e-8)
        return np.asarray(np.tanh(half_eta) / (4 * half_eta) - p * (1 - p))


class Probit(Augmented):
    """y ~ Bernoulli(phi(eta)) says that some z ~ Normal(eta, 1) is positive. Given z, the likelihood of eta is
    proportional to exp(z eta - eta^2 / 2) (Albert and Chib 1993).
    """

    link, name = PROBIT.inverse_name, "latent normal"

    @staticmethod
    def given(eta: Vector, y: Floats, n: Floats, label: str) -> tuple[Vector, Vector]:
        side = 2 * y - 1  # the sign that z must have
        precision_and_bounds = map(Vector.constant, (1.0, 0.0, np.inf))
        abs_z = Random("random_truncated_normal", label, len(y), [eta.scaled(side), *precision_and_bounds])
        return Vector.constant(1, len(y)), abs_z.output.scaled(side)

    @staticmethod
    def missing_information(p: Floats) -> Floats:
        return 1 - 2 / np.pi * (4 * p * (1 - p)) ** 0.7  # close to 1 - dnorm(eta)^2 / (p (1 - p))


def overrelaxed(conditional: GaussianConditional, u: Vector, label: str) -> Vector:
    """New values for a block, on the far side of the mean from the present ones, which are `u` when standardised.

    The extra variables remember the present values. So a plain draw keeps a correlation r with them, where r is the
    share of the precision that is missing information. If u is standard normal, then so is

        -a u + sqrt(1 - a^2) noise

    (Adler 1981), and a = r / (1 - r) cancels that correlation. A poor value of r costs speed and never exactness.
    """
    block, missing = conditional.block, np.zeros(len(u))
    for view in (view for view in block.views if isinstance(view, Augmented)):
        design = block.design(view.residual(block.graph.lowering))
        pivots, squares = block.pivot[design.columns], design.values.offset**2
        y, n = (np.bincount(pivots, counts[design.rows], len(u)) for counts in (view.successes, view.trials))
        p = (y + 0.5) / (n + 1)  # in the rows that each coordinate enters
        missing += view.missing_information(p) * np.bincount(pivots, squares * view.trials[design.rows], len(u))
    r = apply("min", div(Vector(missing), conditional.precision.take(block.starts[:-1])), _MOST_CANCELLED)
    a, noise = div(r, 1 - r), Random("random_normal", label, len(u), []).output
    return conditional.unwhitened(mul(apply("sqrt", 1 - mul(a, a)), noise) - mul(a, u))


def normal_or_augmented(graph: Graph, factor: Factor) -> NormalView | None:
    """A factor as a normal one, if it is normal or an observed logit or probit binomial."""
    binomial = next((form for form in forms(factor.distribution) if isinstance(form, Binomial)), None)
    if binomial is None or factor.role is not Role.OBSERVED:
        return NormalView.of(factor)
    successes, trials = (graph.lowering.constant(value, factor.rows) for value in (factor.value, binomial.n))
    made = made_by(graph.lowering.scalar(binomial.p, factor.rows), PolyaGamma.link, Probit.link)
    if made is None or successes is None or trials is None:
        return None
    if made[0] == PolyaGamma.link:
        return PolyaGamma(factor, binomial, successes, trials)
    return Probit(factor, binomial, successes, trials) if (trials == 1).all() else None


def _by_group(eta: Vector) -> Integers:
    """The rows in order of the largest factor's levels. A sum over a level then reads one stretch of memory."""
    level = np.zeros(len(eta), np.int64)
    if largest := max(eta.blocks, key=lambda block: block.node.size, default=None):
        level[largest.rows] = largest.columns
    return np.argsort(level, kind="stable")
