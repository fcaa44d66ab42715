"""Mixed and selection models that are quick only if their effects are standardised."""

import numpy as np
import pytest
from scipy.special import expit

import fullcond as fc
from fullcond.dataflow.cross_products import CrossProducts
from fullcond.dataflow.elementwise import apply
from fullcond.dataflow.gradient import gradient
from fullcond.dataflow.jacobian import Entries
from fullcond.dataflow.substitution import substituted
from fullcond.dataflow.vector import Input, Vector

NESTED = """model {
  for (i in 1:120) { eta[i] <- a + u[g[i]] + v[h[i]]; y[i] ~ FAMILY }
  for (j in 1:24) { u[j] ~ dnorm(0, pow(s[1], -2)) }
  for (j in 1:6) { v[j] ~ dnorm(0, pow(s[2], -2)) }
  for (k in 1:2) { s[k] ~ dexp(1) }
  a ~ dnorm(0, 0.01); log.r ~ dnorm(0, 0.1); r <- exp(log.r)
}"""
FAMILIES = {
    "dnegbin(r / (r + exp(eta[i])), r)": lambda rng, eta: rng.negative_binomial(3, expit(-eta) / 2),
    "dbeta(r * ilogit(eta[i]), r * (1 - ilogit(eta[i])))": lambda rng, eta: rng.beta(9 * expit(eta), 9 * expit(-eta)),
    "dgamma(r, r / exp(eta[i]))": lambda rng, eta: rng.gamma(4, np.exp(eta) / 4),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_nested_effects_beside_a_dispersion_mix_well(family):
    rng, g, h = np.random.default_rng(1), np.arange(120) // 5, np.arange(120) // 20
    y = FAMILIES[family](rng, rng.normal(0, 0.1, 24)[g] + rng.normal(0, 0.5, 6)[h])
    fit = fc.Model.from_bugs(NESTED.replace("FAMILY", family), {"y": y, "g": g + 1, "h": h + 1}).sample(
        500, warmup=500, seed=1, cores=1
    )
    assert "standardise u[j], v[j], a by" in str(fit.plan.steps[0])
    assert fit.summary(["s", "r", "a"])["ess_bulk"].min() > 400


def test_switches_under_vague_cauchy_priors_mix_well():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(60, 3))
    code = """model {
      for (i in 1:60) { y[i] ~ dt(inprod(x[i,], on[] * b[]), tau, 4) }
      for (k in 1:3) { on[k] ~ dbern(0.5); b[k] ~ dt(0, 0.001, 1) }
      tau ~ dgamma(1, 1)
    }"""
    model = fc.Model.from_bugs(code, {"x": x, "y": x @ [0.5, 0.5, 0] + rng.standard_t(4, 60)})
    assert model.sample(500, warmup=500, seed=1, cores=1).summary(["on", "b"])["ess_bulk"].min() > 400


def test_unknown_scales_come_out_of_cross_products():
    rng, scale = np.random.default_rng(3), Input("scale", 2)
    known, weights, values = rng.normal(size=(20, 3)), rng.uniform(1, 2, 20), np.array([0.7, 1.9])
    (rows, columns), every = np.indices(known.shape).reshape(2, -1), np.arange(20)
    # The first column is known, the second has one scale, and the third is a sum of terms with two.
    slopes = Vector.joined([Vector.constant(1.0), scale.output]).take(columns).scaled(known.ravel())
    design = Entries.joined([Entries(rows, columns, slopes), Entries(every, np.full(20, 2), scale.at(every * 0))])
    cells, sums = CrossProducts(design, Entries(every, every, Vector(weights))).entries(3)
    matrix = known * [1, *values] + [0, 0, values[0]]
    assert sums.widths.sum() < 20
    assert np.allclose(substituted(sums, {scale: Vector(values)}).offset, (matrix.T * weights @ matrix).ravel()[cells])


def test_the_root_of_an_underflow_has_a_gradient():
    x = Input("x", 1)
    slope = gradient(apply("sqrt", apply("exp", x.output)), x)
    assert substituted(slope, {x: Vector.constant(-1000.0)}).offset == 0


@pytest.mark.parametrize(("p", "has_slices"), [("ilogit(a + b * i)", False), ("0.2 + 0.8 * ilogit(a + b * i)", True)])
def test_a_floor_on_a_probability_may_make_a_ridge(p, has_slices):
    code = f"model {{ for (i in 1:4) {{ y[i] ~ dbin({p}, 5) }}\n a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01) }}"
    assert (fc.Model.from_bugs(code, {"y": [1, 2, 2, 4]}).plan().rules["proposal_with_slices"] == "yes") == has_slices


def test_a_regression_with_uniform_priors_needs_no_slices_or_derivations():
    code = "model { for (i in 1:4) { y[i] ~ dpois(exp(a + b * i)) }\n a ~ dunif(-9, 9); b ~ dunif(-9, 9) }"
    plan = fc.Model.from_bugs(code, {"y": [1, 2, 2, 4]}).plan()
    assert plan.rules["proposal_with_slices"] == "no: nothing suggests a ridge"
    assert not any(map(plan.derivations.may_be_conjugate, plan.derivations.latent))
