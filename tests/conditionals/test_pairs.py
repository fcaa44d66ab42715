"""Every conjugate pair, by an exact identity and by a joint-distribution test of its draws."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fullcond as fc
from fullcond import conditionals as c
from fullcond.conditionals.conditional import Conjugate, NonConjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.expr.printing import text
from fullcond.extend import Conjugacy, GammaTerms, NormalTerms
from fullcond.registry import BUILT_IN
from support.geweke import assert_invariant
from support.identities import assert_agrees

DATA = {
    "x": [0, 1.5, -0.7],
    "w": [1, 0.4, 2.5],
    "n": [4, 0, 7],
    "on": [1, 0, 1],
    "m": [0.3, -0.5],
    "P": [[2, 0.6], [0.6, 1]],
    "A": [[1, 0.5], [-0.4, 2]],
    "X": [[1, 0], [1, 0.8], [0, -1.2]],
    "times": [1, 2, 4, 4.5],
    "adj": [2, 1, 3, 2],
    "num": [1, 2, 1],
    "C": [0.5, 0.2, 0.2, 1.25],
    "W": [2, 2, 0.5, 0.5],
}
GAMMA, NORMAL, VECTOR = "t ~ dgamma(3, 2)", "t ~ dnorm(0.5, 2)", "t[1:2] ~ dmnorm(m[], P[, ])"
DEEP = "; s0 <- t" + "".join(f"; s{k + 1} <- 0.9 * s{k} + 1" for k in range(20))

# The prior, and what stands in a loop over i from 1 to 3.
CASES = [
    (c.NormalNormal, NORMAL, "y[i] ~ dnorm(1 + t * x[i] - t / 3, w[i])"),
    (c.NormalNormal, "t ~ dexp(2)", "y[i] ~ dnorm(t * x[i], w[i])"),
    (c.NormalNormal, "t ~ dunif(-1, 2)", "y[i] ~ dnorm(t + x[i], w[i])"),
    (c.NormalNormal, "t ~ dnorm(0, 1) T(-0.5, 0.7)", "y[i] ~ dnorm(t, w[i])"),
    (c.NormalLogNormal, NORMAL, "y[i] ~ dlnorm(1 + t * x[i], w[i])"),
    (c.NormalInVector, NORMAL, "y[i, 1:2] ~ dmnorm(m[] + t * X[i, ], P[, ])"),
    (c.VectorNormalMean, VECTOR, "y[i, 1:2] ~ dmnorm(A[, ] %*% t[] + X[i, ], w[i] * P[, ])"),
    (c.VectorNormalRegression, VECTOR, "y[i] ~ dnorm(inprod(X[i, ], t[]) + t[1], w[i])"),
    (c.GammaPoisson, GAMMA, "y[i] ~ dpois(t * w[i] * on[i])"),
    (c.GammaPoisson, "t ~ dchisqr(3)", "y[i] ~ dpois(t)"),
    (c.GammaPoisson, "t ~ dexp(0.5) T(1, 4)", "y[i] ~ dpois(t)"),
    (c.GammaPoisson, "t ~ dunif(0.5, 4)", "y[i] ~ dpois(t)"),
    (c.GammaNormal, GAMMA, "y[i] ~ dnorm(x[i], t * w[i])"),
    (c.GammaNormal, "t ~ dpar(1, 0.5)", "y[i] ~ dnorm(x[i], t)"),
    (c.GammaLogNormal, GAMMA, "y[i] ~ dlnorm(x[i], t / w[i])"),
    (c.GammaGamma, GAMMA, "y[i] ~ dgamma(1 + n[i], t * w[i])"),
    (c.GammaExponential, GAMMA, "y[i] ~ dexp(t * w[i])"),
    (c.GammaWeibull, GAMMA, "y[i] ~ dweib(1 + w[i], t * w[i])"),
    (c.GammaLaplace, GAMMA, "y[i] ~ ddexp(x[i], t * w[i])"),
    (c.GammaPareto, GAMMA, "y[i] ~ dpar(2 * t * w[i], 1 + w[i])"),
    (c.GammaInverseGamma, GAMMA, "y[i] ~ dinvgamma(2 + n[i], t * w[i])"),
    (c.GammaVectorNormal, GAMMA, "y[i, 1:2] ~ dmnorm(m[], t * w[i] * P[, ])"),
    (c.GammaRandomWalk, GAMMA, "y[i, 1:4] ~ drw1(t * w[i], times[])"),
    (c.GammaIntrinsicCAR, GAMMA, "y[i, 1:3] ~ car.normal(adj[], W[], num[], t * w[i])"),
    (c.GammaProperCAR, GAMMA, "y[i, 1:3] ~ car.proper(x[], C[], adj[], num[], w[], t * w[i], 0.8)"),
    (c.GammaNormal, GAMMA + "; s <- 1 / sqrt(t)", "y[i] ~ dnorm(x[i], pow(s * w[i], -2))"),
    (c.NormalNormal, NORMAL + "; s[1] <- t; a ~ dexp(1)", "s[i + 1] <- a * s[i] + t * x[i]; y[i] ~ dnorm(s[i] - t, 1)"),
    (c.NormalNormal, NORMAL + DEEP, "y[i] ~ dnorm(s20 * w[i], 1)"),
    (c.InverseGammaNormal, "t ~ dinvgamma(3, 2)", "y[i] ~ dnorm(x[i], w[i] / t)"),
    (c.InverseGammaNormal, "t ~ dunif(0.2, 3)", "y[i] ~ dnorm(x[i], pow(sqrt(t), -2))"),
    (c.InverseGammaLaplace, "t ~ dinvgamma(3, 2)", "y[i] ~ ddexp(x[i], w[i] / t)"),
    (c.InverseGammaLogNormal, "t ~ dinvchisq(6, 2)", "y[i] ~ dlnorm(x[i], w[i] / t)"),
    (c.InverseGammaGamma, "t ~ dinvgamma(3, 2)", "y[i] ~ dexp(1 / (t * w[i]))"),
    (c.StandardDeviationNormal, "t ~ dunif(0, 3)", "y[i] ~ dnorm(x[i], w[i] / (t * t))"),
    (c.StandardDeviationLogNormal, "t ~ dunif(0.3, 2)", "y[i] ~ dlnorm(x[i], pow(t * w[i], -2))"),
    (c.InverseGammaNormal, "t ~ dinvchisq(6, 2)", "y[i] ~ dnorm(x[i], var = t * w[i] + t)"),
    (c.InverseGammaVectorNormal, "t ~ dinvgamma(3, 2)", "y[i, 1:2] ~ dmnorm(m[], cov = w[i] * t * inverse(P[, ]))"),
    (
        c.InverseGammaVectorNormal,
        "t ~ dinvgamma(3, 2); V[1, 1] <- t; V[2, 2] <- 3 * t; V[1, 2] <- 0; V[2, 1] <- 0",
        "y[i, 1:2] ~ dmnorm(m[], inverse(V[, ]))",
    ),
    (c.GammaVectorNormal, GAMMA, "y[i, 1:2] ~ dmnorm(m[], cov = P[, ] / t)"),
    (c.StandardDeviationVectorNormal, "t ~ dunif(0.2, 3)", "y[i, 1:2] ~ dmnorm(m[], cov = t^2 * P[, ])"),
    (c.LassoVariance, "", "t[i] ~ dexp(w[i]); y[i] ~ dnorm(x[i], var = 2 * t[i])"),
    (c.LassoVariance, "t ~ dgamma(2, 1.5) T(0.3, )", "y[i] ~ dnorm(x[i], w[i] / t)"),
    (c.LassoPrecision, "", "t[i] ~ dinvgamma(1, w[i]); y[i] ~ dnorm(x[i], 2 * t[i])"),
    (c.GroupLassoVariance, "", "t[i] ~ dgamma(1.5, w[i]); y[i, 1:2] ~ dmnorm(m[], cov = t[i] * P[, ])"),
    (c.GammaInverseGaussian, GAMMA, "y[i] ~ dinvgauss(1 + n[i], t * w[i])"),
    (c.BetaFailures, "t ~ dbeta(2, 3)", "y[i] ~ dbin(1 - t, n[i])"),
    (c.BetaMultinomial, "t ~ dunif(0, 1)", "y[i, 1:4] ~ dmulti(c(w[i], t / 3, (1 - t) / 2, t / 6), n[i] + 1)"),
    (
        c.BetaMultinomial,
        "t ~ dbeta(2, 3); s ~ dbeta(2, 2); p[1] <- t * s; p[2] <- t * (1 - s); p[3] <- 1 - t",
        "y[i, 1:3] ~ dmulti(p[], n[i] + 1)",
    ),
    (c.BetaCategorical, "t ~ dbeta(2, 3)", "y[i] ~ dcat(c(t^2, 2 * t * (1 - t), pow(1 - t, 2)))"),
    (c.BetaBinomial, "t ~ dbeta(2, 3)", "y[i] ~ dbin(t, n[i])"),
    (c.BetaBinomial, "t ~ dunif(0.1, 0.8)", "y[i] ~ dbern(t)"),
    (c.BetaBinomial, "t ~ dbeta(2, 3)", "z[i] ~ dbern(0.6); y[i] ~ dbin(z[i] * t, 4)"),
    (c.BetaBinomial, "t ~ dbeta(2, 3); s ~ dbeta(3, 1)", "z[i] ~ dbern(0.6); y[i] ~ dbin(ifelse(z[i], t, s), 4)"),
    (c.BetaNegativeBinomial, "t ~ dbeta(4, 3)", "y[i] ~ dnegbin(t, w[i])"),
    (c.BetaNegativeBinomial, "t ~ dbeta(4, 3)", "y[i] ~ dgeom0(t)"),
    (c.BetaGeometric, "t ~ dbeta(4, 3)", "y[i] ~ dgeom(t)"),
    (c.ParetoUniform, "t ~ dpar(9, 2)", "y[i] ~ dunif(0, t * w[i])"),
    (c.ParetoUniform, "t ~ dpar(3, 1) T(1.2, 4)", "y[i] ~ dunif(0, t)"),
    (c.ParetoUniform, "for (k in 1:2) { t[k] ~ dpar(9, k) }", "z[i] ~ dbern(0.4); y[i] ~ dunif(0, t[z[i] + 1])"),
    (c.DirichletCategorical, "t[1:3] ~ ddirch(w[] + 1)", "y[i] ~ dcat(t[])"),
    (c.DirichletMultinomial, "t[1:3] ~ ddirch(w[] + 1)", "y[i, 1:3] ~ dmulti(t[], n[i] + 1)"),
    (c.WishartNormal, "t[1:2, 1:2] ~ dwish(P[, ], 5)", "y[i, 1:2] ~ dmnorm(m[], w[i] * t[, ])"),
    (c.InverseWishartNormal, "t[1:2, 1:2] ~ dinvwish(P[, ], 6)", "y[i, 1:2] ~ dmnorm.vcov(m[], w[i] * t[, ])"),
    (
        c.InverseWishartNormal,
        "t[1:2, 1:2] ~ dinvwish(P[, ], 6); Q[1:2, 1:2] <- inverse(t[, ])",
        "y[i, 1:2] ~ dmnorm(m[], Q[, ])",
    ),
    (c.PoissonCount, "", "t[i] ~ dpois(3 * w[i]); y[i] ~ dbin(0.3, t[i])"),
    (c.BinomialCount, "", "t[i] ~ dbin(0.6, n[i] + 2); y[i] ~ dbin(0.3, t[i])"),
    (c.NegativeBinomialCount, "", "t[i] ~ dnegbin(0.4, w[i] + 1); y[i] ~ dbin(0.3, t[i])"),
    (c.MultinomialCounts, "t[1:4] ~ dmulti(times[], 9)", "y[i] ~ dbin(w[i] / 6, t[i + 1])"),
]
EACH_CASE = pytest.mark.parametrize(("pair", "prior", "child"), CASES, ids=[f"{p.__name__}-{t}" for p, t, _ in CASES])


def model_text(prior, child):
    return f"model {{ {prior}\n for (i in 1:3) {{ {child} }} }}"


def test_every_pair_has_a_case():
    """But for one that needs gaps in its data, which is in test_missing_cells.py."""
    assert set(BUILT_IN.subclasses(Conjugacy)) == {c.MissingCountMultinomial} | {pair for pair, _, _ in CASES}


@EACH_CASE
@settings(max_examples=3, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32))
def test_the_conditional_changes_as_the_joint_does(pair, prior, child, seed):
    assert assert_agrees(model_text(prior, child), DATA, ["y"], seed)[pair]


@EACH_CASE
def test_its_draws_keep_the_posterior(pair, prior, child):
    assert_invariant(model_text(prior, child), DATA, ["y"], sweeps=1)


def scale_for_rate(self, child):
    return GammaTerms(shape=child.value, rate=1 / child.slope)


def dropped_half(self, child):
    return GammaTerms(shape=1 / 2, rate=child.slope * (child.value - child.distribution.mean) ** 2)


def forgotten_offset(self, child):
    tau = child.distribution.precision
    return NormalTerms(tau * child.slope**2, tau * child.slope * child.value)


@pytest.mark.parametrize(
    ("pair", "mistake", "prior", "child"),
    [
        (c.GammaPoisson, scale_for_rate, GAMMA, "y[i] ~ dpois(t * (1 + w[i]))"),
        (c.GammaNormal, dropped_half, GAMMA, "y[i] ~ dnorm(x[i], t * w[i])"),
        (c.NormalNormal, forgotten_offset, NORMAL, "y[i] ~ dnorm(0.3 + t, w[i])"),
    ],
)
def test_both_tests_catch_a_wrong_conditional(monkeypatch, pair, mistake, prior, child):
    monkeypatch.setattr(pair, "contribution", mistake)
    with pytest.raises(AssertionError, match="Not equal"):
        assert_agrees(model_text(prior, child), DATA, ["y"])
    with pytest.raises(AssertionError, match="drifted"):
        assert_invariant(model_text(prior, child), DATA, ["y"])


def conditional_of_t(prior, child):
    code = model_text(prior, child)
    model = fc.Model.from_bugs(code, {**DATA, "y": [1, 1, 1]})
    (factor,) = (factor for factor in model.spec.graph.inputs if factor.variable.name == "t")
    (conditional,) = model.spec.derivations.conditionals(factor)
    return conditional


@pytest.mark.parametrize(
    ("prior", "child", "reason"),
    [
        (GAMMA, "y[i] ~ dnorm(t, t)", "in both the precision and the mean"),
        (GAMMA, "y[i] ~ dpois(t + w[i])", "is not a multiple of it"),
        (GAMMA, "y[i] ~ dpois(t + x[i] * x[i])", "is not a multiple of it"),
        (GAMMA, "y[i] ~ dgamma(t, 1)", "it is in the shape"),
        (NORMAL, "y[i] ~ dnorm(pow(t, i), 1)", "is not linear in it"),
        (NORMAL, "y[i] ~ dnorm(t, 1) T(0, )", "truncated normal child"),
        ("t ~ dbeta(1, 1)", "y[i] ~ dbern(t * w[i] / 3)", "times a 0/1 indicator"),
        ("t ~ dbeta(1, 1)", "z[i] ~ dbeta(1, 1); y[i] ~ dbern(t * z[i])", "times a 0/1 indicator"),
        ("t ~ dbeta(1, 1)", "y[i] ~ dcat(c(t^2, t * (1 - t), (1 - t)^2))", "with a fixed sum"),
        ("t ~ dbeta(1, 1)", "y[i] ~ dcat(c(2 + t, 1 - t))", "products of powers"),
        ("t ~ dexp(1)", "y[i] ~ dnorm(0, var = t)", "not a multiple of it"),
        ("t ~ dinvgamma(3, 2)", "y[i] ~ dnorm(0, var = t + w[i])", "not a multiple of 1 over it"),
        ("t ~ dinvgauss(3, 2)", "y[i] ~ dnorm(0, t)", "generalised inverse Gaussian"),
        ("t ~ dpois(4)", "y[i] ~ dbin(0.5, t)", "more than one child"),
        ("t ~ dunif(0, 5)", "y[i] ~ dnorm(0, ifelse(i == 1, pow(t, -2), 1))", "no pair was found for a uniform prior"),
        ("t ~ dpar(2, 1)", "y[i] ~ dnorm(0, t)", "no pair was found for a Pareto prior"),
        ("t ~ dpar(2, 1)", "y[i] ~ dunif(0.5, t)", "with 0 as the lower bound"),
        ("t ~ dpar(2, 1)", "y[i] ~ dunif(-t, t)", "in both the upper and the lower"),
        (NORMAL + "; s[1] <- t", "s[i + 1] <- s[i] * t; y[i] ~ dnorm(s[i + 1], 1)", "through the recursion"),
    ],
)
def test_near_misses_are_declined_with_the_reason(prior, child, reason):
    conditional = conditional_of_t(prior, child)
    assert isinstance(conditional, NonConjugate)
    assert reason in conditional.reason


def test_a_finite_node_is_enumerated():
    code = model_text("t ~ dbin(0.4, 5)", "y[i] ~ dnorm(t * x[i], 1 + t)")
    assert assert_agrees(code, DATA, ["y"])[Enumerated]
    assert_invariant(code, DATA, ["y"])


def test_an_ifelse_between_nodes_gates_them_like_a_label():
    code = model_text(
        "for (k in 1:2) { t[k] ~ dgamma(3, k) }", "z[i] ~ dnorm(0, 1); y[i] ~ dpois(ifelse(z[i] > 0, t[1], t[2]))"
    )
    assert assert_agrees(code, DATA, ["y"])[c.GammaPoisson] == 2
    model = assert_invariant(code, DATA, ["y"])
    assert not model.spec.derivations.blanket(next(iter(model.spec.graph.inputs))).colours.any()


@pytest.mark.parametrize(
    "rate",
    [
        "ifelse(step(k - i), t, u)",
        "ifelse(i > k, u, t)",
        "step(k - i) * t + (1 - step(k - i)) * u",
        "step(k - i) * t + step(i - k - 1) * u",
        "(i < k + 1) * t + (i > k) * u",
        "t + after[i] * (u - t)",
        "pow(t, 1 - after[i]) * pow(u, after[i])",
        "both[1 + after[i]]",
    ],
)
def test_a_change_point_gates_its_rates_however_it_is_written(rate):
    prior = GAMMA + "; u ~ dgamma(2, 1); k ~ dcat(w[]); both[1] <- t; both[2] <- u"
    child = f"after[i] <- step(i - k - 0.5); y[i] ~ dpois({rate})"
    assert [text(each.gate) for each in conditional_of_t(prior, child).children] == ["i <= k"]
    assert assert_agrees(model_text(prior, child), DATA, ["y"])[c.GammaPoisson] == 2
    assert_invariant(model_text(prior, child), DATA, ["y"], sweeps=1)


def test_steps_that_overlap_are_not_a_change_point():
    prior, child = GAMMA + "; k ~ dcat(w[])", "y[i] ~ dpois(step(k - i) * t + step(i - k) * 2)"
    assert isinstance(conditional_of_t(prior, child), NonConjugate)


def test_a_random_index_stays_out_of_ranges():
    sticks = "for (k in 1:3) { v[k] ~ dbeta(1, 2); p[k] <- v[k] * prod(1 - v[1:(k - 1)]) }"
    assert_invariant(model_text(sticks, "z[i] ~ dcat(p[]); y[i] ~ dnorm(z[i], 1)"), DATA, ["y"])


def test_censoring_cuts_off_a_conjugate_conditional():
    conditional = conditional_of_t(NORMAL, "y[i] ~ dinterval(t, x[i])")
    assert isinstance(conditional, Conjugate)
    assert conditional.distribution.family == "truncated normal"


def test_a_pair_works_by_hand_on_plain_numbers():
    terms = GammaTerms(2, 1) + c.GammaPoisson().contribution(c.Child(np.array([3, 5]), slope=2)).map(np.sum)
    assert (terms.shape, terms.rate) == (10, 3)
