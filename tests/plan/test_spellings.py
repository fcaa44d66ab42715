"""The planner asks about algebra, so spellings of one model get equally good plans."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc

rng = np.random.default_rng(1)
X = rng.normal(5, 1, (60, 3))  # far from 0, so the coefficients are strongly correlated
Y = X @ [1, -1, 0.2] + rng.normal(size=60)
REGRESSION = """model {
  for (i in 1:60) { mu[i] <- inprod(X[i, ], b[]); CHILD }
  for (k in 1:3) { b[k] ~ PRIOR }
  tau ~ dgamma(2, 2)
}"""


def words(plan):
    return " ".join(str(plan).split())


@pytest.mark.parametrize(
    ("child", "y", "prior"),
    [
        ("y[i] ~ dlnorm(mu[i], tau)", np.exp(Y), "dflat()"),
        ("y[i] ~ dloglik(log(tau) / 2 - (Y[i] - mu[i])^2 * tau / 2)", 0 * Y, "dflat()"),
        ("y[i] ~ dpois(1000 - log(tau) / 2 + (Y[i] - mu[i])^2 * tau / 2)", 0 * Y, "dflat()"),
        ("y[i] ~ dnorm(mu[i], tau)", Y, "dunif(-100, 100)"),
        ("y[i] ~ dnorm(mu[i], tau)", Y, "dnorm(0, 1.0E-6) T(-100, )"),
    ],
)
def test_a_regression_mixes_well_and_is_exact_however_it_is_written(child, y, prior):
    code = REGRESSION.replace("CHILD", child).replace("PRIOR", prior)
    data = {"X": X, "y": y} | ({"Y": Y} if "Y[i]" in child else {})
    fit = fc.Model.from_bugs(code, data).sample(1000, seed=1, cores=1)
    summary, (least_squares, (squares,), *_) = fit.summary(["b", "tau"]), np.linalg.lstsq(X, Y, rcond=None)
    assert summary["ess_bulk"].min() > 1000
    errors = summary["mean"] - [*least_squares, (2 + 57 / 2) / (2 + squares / 2)]
    assert (abs(errors) < 5 * summary["sd"] / np.sqrt(summary["ess_bulk"])).all()


def test_labels_of_classes_that_have_labelled_data_are_drawn_directly():
    code = """model {
      for (i in 1:30) { x[i] ~ dnorm(m[known[i]], tau) }
      for (i in 1:5) { z[i] ~ dcat(p[]); y[i] ~ dnorm(m[z[i]], tau) }
      for (k in 1:10) { m[k] ~ dnorm(0, 1.0E-4); ones[k] <- 1 }
      p[1:10] ~ ddirch(ones[]); tau ~ dgamma(1, 1)
    }"""
    for classes, rule in ((10, "conjugate_mixture"), (9, "indicators")):  # the tenth class may have no data
        model = fc.Model.from_bugs(code, {"x": Y[:30], "y": Y[30:35], "known": np.arange(30) % classes + 1})
        assert model.plan().rules[rule] == "yes"


@pytest.mark.parametrize(("prior", "is_drawn"), [("20, 20", True), ("0.5, 0.5", False)])
def test_direct_draws_run_unless_their_pilot_run_shows_them_to_stick(prior, is_drawn):
    code = f"""model {{
      for (i in 1:15) {{ for (j in 1:15) {{ y[i, j] ~ dpois(a[i] * b[j]) }} }}
      for (k in 1:15) {{ a[k] ~ dgamma(2, 1); b[k] ~ dgamma({prior}) }}
    }}"""
    y = np.random.default_rng(1).poisson(0.5 if is_drawn else 50, (15, 15))  # large counts fix only the products
    model = fc.Model.from_bugs(code, {"y": y})
    assert "Hamiltonian" not in words(model.plan())
    assert ("Hamiltonian" in words(model.sample(200, seed=1, cores=1).plan)) != is_drawn


def test_log_normal_scores_of_a_factor_model_are_integrated_out():
    code = """model {
      for (i in 1:60) { f[i] ~ dlnorm(0, 1); for (j in 1:7) { y[i, j] ~ dnorm(b[j] * log(f[i]), tau[j]) } }
      for (j in 1:7) { b[j] ~ dnorm(0, 1) T(0, ); tau[j] ~ dgamma(2, 2) }
    }"""
    assert "integrate out f[i]" in words(fc.Model.from_bugs(code, {"y": np.tile(X - 5, 3)[:, :7]}).plan())


def test_a_long_cumulative_sum_in_stan_is_a_random_walk():
    code = """data { vector[60] y; } parameters { vector[60] e; }
    transformed parameters { vector[60] x = cumulative_sum(2 * e); }
    model { e ~ std_normal(); y ~ normal(x, 1); }"""
    model = fc.Model.from_stan(code, {"y": Y})
    assert "change of variables" in words(model.plan())
    fit, sums = model.sample(1000, seed=1, cores=1), 2 * np.tri(60)
    assert np.allclose(fit["x"], fit["e"] @ sums.T)
    covariance = np.linalg.inv(np.eye(60) + sums.T @ sums)
    assert (abs(fit["e"].mean((0, 1)) - covariance @ sums.T @ Y) < 5 * np.sqrt(np.diag(covariance) / 4000)).all()


def test_a_node_outside_the_squares_joins_no_block():
    code = "model { for (j in 1:20) { u[j] ~ dnorm(0, 1); y[j] ~ dloglik(-u[j]^2 - exp(u[j])) } }"
    assert "joint" not in words(fc.Model.from_bugs(code, {"y": np.zeros(20)}).plan())


def test_a_scale_that_multiplies_its_effects_is_moved_with_them_integrated_out():
    code = """model {
      for (i in 1:60) { y[i] ~ dnorm(s * z[g[i]], 1) }
      for (j in 1:20) { z[j] ~ dnorm(0, 1) }
      s ~ dunif(0, 10)
    }"""
    assert "integrate out z[j]" in words(fc.Model.from_bugs(code, {"y": Y, "g": np.arange(60) % 20 + 1}).plan())


@pytest.mark.parametrize("p", ["ilogit(u[j])", "1 / (1 + exp(-u[j]))", "exp(u[j]) / (1 + exp(u[j]))"])
def test_a_logit_is_known_by_its_algebra(p):
    code = f"model {{ for (j in 1:20) {{ y[j] ~ dbin({p}, 9); u[j] ~ dnorm(0, tau) }}; tau ~ dgamma(1, 1) }}"
    assert fc.Model.from_bugs(code, {"y": np.arange(20) % 9}).plan().rules["laplace"] == "yes"


STICKS = "w[1] <- v[1]; for (k in 2:4) { w[k] <- v[k] * (1 - sum(w[1:(k - 1)])) }"


@pytest.mark.parametrize(
    ("weights", "bounds", "first", "has_swaps"),
    [
        (STICKS, "", None, True),
        (STICKS, "T(0.001, 0.999)", None, True),
        (STICKS, "", 2, False),  # an observed label fixes the order
        ("w[1:4] <- v[1:4]", "", None, False),
    ],
)
def test_components_are_swapped_only_if_their_weights_are_broken_from_a_stick(weights, bounds, first, has_swaps):
    code = f"""model {{
      for (i in 1:60) {{ z[i] ~ dcat(w[]); y[i] ~ dnorm(m[z[i]], 1) }}
      for (k in 1:4) {{ v[k] ~ dbeta(1, 2) {bounds}; m[k] ~ dnorm(0, 0.1) }}
      {weights}
    }}"""
    assert ("swap" in words(fc.Model.from_bugs(code, {"y": Y, "z": [first] + [None] * 59}).plan())) == has_swaps


def test_a_random_walk_of_innovations_keeps_the_tail_of_a_vague_variance():
    code = """model {
      for (t in 1:15) { e[t] ~ dnorm(0, 1); y[t] ~ dnorm(x[t], 1) }
      for (t in 2:15) { x[t] <- x[t - 1] + sqrt(v) * e[t] }
      x[1] <- e[1]; v ~ dgamma(0.05, 0.05)
    }"""
    y, log_v = Y[:15] - Y[:15].mean(), np.linspace(-400, 4, 2000)
    steps = np.minimum.outer(np.arange(15), np.arange(15))
    log_likelihood = [stats.multivariate_normal.logpdf(y, cov=np.eye(15) + 1 + np.exp(u) * steps) for u in log_v]
    density = np.exp(log_likelihood + 0.05 * (log_v - np.exp(log_v)))
    fit = fc.Model.from_bugs(code, {"y": y}).sample(2000, seed=1, cores=1)
    assert (np.log(fit["v"]) < -40).mean() == pytest.approx(density[log_v < -40].sum() / density.sum(), abs=0.04)


@pytest.mark.parametrize(("prior", "is_integrated"), [("2, 2", True), ("0.05, 0.05", False)])
def test_a_prior_that_is_written_out_joins_no_block_if_its_variance_may_be_tiny(prior, is_integrated):
    code = f"""model {{
      for (j in 1:20) {{ u[j] ~ dflat(); zero[j] ~ dloglik(-log(v) / 2 - u[j]^2 / v / 2); y[j] ~ dnorm(u[j], 1) }}
      v ~ dgamma({prior})
    }}"""
    plan = fc.Model.from_bugs(code, {"y": Y[:20], "zero": np.zeros(20)}).plan()
    assert ("jointly normal" in words(plan)) == is_integrated


@pytest.mark.parametrize(("growth", "is_trusted"), [(1.1, True), (3, False)])
def test_innovations_that_rounding_keeps_from_giving_their_states_are_not_trusted(growth, is_trusted):
    code = f"""model {{
      for (t in 1:60) {{ e[t] ~ dnorm(0, 1); y[t] ~ dnorm(x[t], 1) }}
      for (t in 2:60) {{ x[t] <- {growth} * x[t - 1] + e[t] }}
      x[1] <- e[1]
    }}"""
    fit = fc.Model.from_bugs(code, {"y": Y}).sample(1000, seed=1, cores=1)
    assert (abs(fit["x"]).max() < 20) == fit.converged == is_trusted
