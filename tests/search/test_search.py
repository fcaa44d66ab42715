"""Regions that no chain visits are found, weighed and mended."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, softmax

import fullcond as fc
from fullcond import sampling
from fullcond.plan.concavity import is_log_concave
from fullcond.plan.jump import Jump
from fullcond.plan.plan import Plan
from fullcond.plan.t_mixture import DEGREES, TMixture
from fullcond.search.density import Density, held_at
from fullcond.search.proofs import has_one_mode
from support.geweke import assert_invariant

# Two narrow modes, at 303 and -297, whose shares are as the prior's densities there.
MIRROR = "mu ~ dnorm(100, 1.0E-5); for (i in 1:4) { y[i] ~ dnorm(abs(mu - 3), 4) }"
DATA = {"y": [299.7, 300.3, 299.6, 300.4]}
UPPER = 1 / (1 + np.exp(-1e-5 * (397**2 - 203**2) / 2))
STUCK = {"seed": 1, "cores": 1, "inits": {"mu": 303}}


def mirror(more="", **data):
    return fc.Model.from_bugs(f"model {{ {MIRROR}\n {more} }}", DATA | data)


def assert_mended(fit):
    assert fit.converged
    assert (fit["mu"] > 0).mean() == pytest.approx(UPPER, abs=0.06)
    assert isinstance(fit.plan.steps[0], Jump)


@pytest.mark.parametrize("draws", [None, 1500])
def test_a_missed_mode_gets_its_share(draws):
    fit = mirror().sample(draws, **STUCK)
    assert_mended(fit)
    assert "a search found that `mu` is at most" in " ".join(str(fit).split())


def test_an_unrelated_part_hides_nothing():
    other = "m ~ dt(0, 1, 4); for (j in 1:30) { w[j] ~ dt(m, 1, 4); c[j] ~ dpois(exp(w[j])) }"
    assert_mended(mirror(other, c=[3, 5, 8] * 10).sample(**STUCK))


def test_another_parts_normal_block_is_left_out():
    model = mirror("m ~ dnorm(0, 1); t ~ dexp(1); for (j in 1:2) { c[j] ~ dnorm(m, t) }", c=[1, 2])
    assert {part.name: len(part.integrals) for part in model.spec.searcher.parts} == {"mu": 0, "t": 1}
    assert_mended(model.sample(**STUCK))


def test_nodes_that_are_not_kept_are_searched():
    fit = mirror("upper <- step(mu)").sample(keep=["upper"], **STUCK)
    assert fit["upper"].mean() == pytest.approx(UPPER, abs=0.06)


def test_data_far_from_a_vague_prior():
    code = "model { mu ~ dnorm(0, 0.001); tau ~ dgamma(0.001, 0.001); for (i in 1:30) { y[i] ~ dnorm(mu, tau) } }"
    y = np.random.default_rng(0).normal(500, 4, 30)
    fit = fc.Model.from_bugs(code, {"y": y}).sample(seed=1, cores=1)
    assert fit.converged
    assert np.median(fit["mu"]) == pytest.approx(y.mean(), abs=0.5)


def test_a_mended_fit_is_saved_and_extended(tmp_path):
    fit = mirror().sample(1000, **STUCK)
    fit.save(tmp_path / "fit.zip")
    longer = fc.load(tmp_path / "fit.zip").extend(500, cores=1)
    assert_mended(longer)
    np.testing.assert_array_equal(longer["mu"], fit.extend(500, cores=1)["mu"])


def test_a_miss_that_is_not_mended_is_unconverged(monkeypatch, tmp_path):
    model = mirror()
    monkeypatch.setattr(model.spec.searcher, "mended", lambda plan, mixtures: plan)
    fit = model.sample(**STUCK)
    fit.save(tmp_path / "fit.zip")
    for each in (fit, fit.extend(100, cores=1), fc.load(tmp_path / "fit.zip")):
        (finding,) = [warning for warning in each.warnings if warning.kind == "missed region"]
        assert not each.converged
        assert finding.nodes == ("mu",)


@pytest.mark.parametrize("options", [{"plan": "textbook"}, {"plan": "nuts"}, {"plan": "textbook", "engine": "numpy"}])
def test_other_plans_get_no_jump_but_a_finding(options):
    fit = mirror().sample(200, warmup=200, **options, **STUCK)
    assert not any(isinstance(step, Jump) for step in fit.plan.steps)
    assert "missed region" in {warning.kind for warning in fit.warnings}


def test_chains_in_different_modes_are_mended_although_their_shares_are_about_right():
    assert_mended(mirror().sample(1000, seed=1, cores=1, chains=3, inits=[{"mu": 303}, {"mu": 303}, {"mu": -297}]))


def test_a_small_region_that_changes_the_mean_is_visited():
    code = "model { mu ~ dnorm(293, 3.0E-5); for (i in 1:4) { y[i] ~ dnorm(abs(mu - 3), 4) } }"
    share = 1 / (1 + np.exp(3e-5 * (590**2 - 10**2) / 2))
    fit = fc.Model.from_bugs(code, DATA).sample(**STUCK)
    assert share < 0.006
    assert (fit["mu"] < 0).mean() == pytest.approx(share, rel=0.5)


def test_a_ridge_that_the_usual_coordinates_bend():
    """If every label is 1, only a + d is known. The probability is from a sum over the labels and a grid of d."""
    code = """model { a ~ dnorm(0, 1.0E-6); d ~ dexp(0.001)
        for (i in 1:4) { z[i] ~ dbern(0.5); y[i] ~ dnorm(a + d * z[i], 1) } }"""
    fit = fc.Model.from_bugs(code, {"y": [0.7053561, -0.3266895, -0.6809791, -0.7756198]}).sample(seed=1, cores=1)
    assert fit.converged
    assert (fit["d"] <= 91.76).mean() == pytest.approx(0.119, abs=0.02)
    assert (fit["a"] < -1000).mean() > 0.03


def test_a_switch_that_is_on_only_in_a_narrow_region():
    code = """model { g ~ dbern(0.5); b ~ dunif(-1000, 1000); c ~ dnorm(0, 0.001)
        for (i in 1:4) { y[i] ~ dnorm(g * b * exp(c * x[i]), 1) } }"""
    x, y = np.array([-1.09, 0.18, 0.84, -1.62]), np.array([-3.77, -0.86, 2.66, -2.88])
    c = np.linspace(-40, 40, 8001)
    slopes = np.exp(c[:, None] * x)
    precision = (slopes**2).sum(axis=1)
    ratios = np.exp((slopes @ y) ** 2 / precision / 2) * np.sqrt(2 * np.pi / precision) / 2000  # with b integrated out
    odds = ratios @ stats.norm(0, 1000**0.5).pdf(c) * (c[1] - c[0])
    fit = fc.Model.from_bugs(code, {"x": x, "y": y}).sample(seed=1, cores=1)
    assert fit.converged
    assert fit["g"].mean() == pytest.approx(odds / (1 + odds), abs=0.01)


def test_a_vague_noise_level_with_more_coefficients_than_data():
    """The data can be fitted exactly, so they say nothing between tiny values of the sd."""
    code = """model { l ~ dnorm(0, 0.01); t ~ dgamma(2, 2); for (j in 1:6) { u[j] ~ dnorm(0, t) }
        for (i in 1:4) { y[i] ~ dnorm(inprod(X[i, ], u[]), exp(-2 * l)) } }"""
    data = {"y": [1, -0.5, 0.3, 2], "X": np.random.default_rng(0).normal(size=(4, 6))}
    log_sd = fc.Model.from_bugs(code, data).sample(4000, seed=1, cores=1)["l"]
    expected = stats.norm.cdf(-1.8) / stats.norm.cdf(-0.8)
    assert (log_sd < -18).sum() / (log_sd < -8).sum() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("prior", "likelihood", "is_proved"),
    [
        ("dnorm(0, 1)", "dpois(exp(a + b * i))", True),
        ("dunif(-5, 5)", "dbern(ilogit(a + b * i))", True),
        ("ddexp(0, 1)", "dbin(phi(a + b * i), 3)", True),
        ("dt(0, 1, 1)", "dpois(exp(a + b * i))", False),
        ("dgamma(0.5, 1)", "dpois(exp(a + b * i))", False),
        ("dunif(b, 9)", "dpois(exp(a + b * i))", False),
        ("dpois(3)", "dpois(exp(a + b * i))", False),
        ("dnorm(0, 1)", "dt(a + b, 1, 4)", False),
        ("dnorm(0, 1)", "dpois(exp(a * b))", False),
        ("dnorm(0, 1)", "dnorm(abs(a) + b, 1)", False),
        ("dnorm(0, 1)", "dnorm(a * a + b, 1)", False),
        ("dnorm(0, 1)", "dnorm(exp(a) + b, 1)", False),
        ("dnorm(0, 1)", "dpois(exp(abs(a) + b))", False),
        ("dnorm(0, 1)", "dpois(exp(a) + exp(b))", False),
        ("dgamma(2, 1)", "dnorm(b, a)", False),
    ],
)
def test_log_concavity_is_proved_only_where_it_holds(prior, likelihood, is_proved):
    code = f"model {{ a ~ {prior}; b ~ dnorm(0, 1); for (i in 1:3) {{ y[i] ~ {likelihood} }} }}"
    assert is_log_concave(fc.Model.from_bugs(code, {"y": [0, 1, 1]}).spec.derivations) == is_proved


@pytest.mark.parametrize(
    ("coefficients", "scale", "is_proved"),
    [
        ("a ~ dflat(); b ~ dflat()", "s ~ dt(0, 1, 1) T(0, ); t <- pow(s, -2)", True),
        ("a ~ dnorm(0, 1.0E-6); b ~ dnorm(0, 0.01)", "t ~ dgamma(0.001, 0.001)", True),
        ("a ~ dnorm(0, 1.0E-6); b ~ dnorm(0, t)", "l ~ dunif(-9, 9); t <- exp(l)", True),
        ("c[1:2] ~ dmnorm(m[], P[, ] / 1.0E6); a <- c[1]; b <- c[2]", "s ~ dunif(0, 99); t <- 1 / s", True),
        ("c[1:2] ~ dmnorm(m[], P[, ] / 1000); a <- c[1]; b <- c[2]", "t ~ dgamma(0.001, 0.001)", False),
        ("a ~ dnorm(0, 0.001); b ~ dflat()", "t ~ dgamma(0.001, 0.001)", False),  # the chains miss the mode at 500
        ("a ~ dnorm(490, 0.1); b ~ dflat()", "t ~ dgamma(0.001, 0.001)", True),
        ("a ~ dnorm(480, 0.1); b ~ dflat()", "t ~ dgamma(0.001, 0.001)", False),
        ("a ~ dnorm(0, 1.0E-6); b ~ dnorm(a, 1.0E-6)", "t ~ dgamma(0.001, 0.001)", False),
        ("a ~ dflat(); b ~ dflat()", "s ~ dt(90, 1, 1) T(0, ); t <- pow(s, -2)", False),
        ("a ~ dflat(); b ~ dflat()", "l ~ dt(0, 1, 1); t <- exp(l)", False),
        ("a ~ dflat(); b ~ dflat()", "s ~ dexp(1); t <- 1 / (1 + s)", False),
        ("a ~ dflat(); b ~ dnorm(0, 1 / t)", "t ~ dexp(1)", False),
        ("a ~ dflat(); b ~ dflat(); k ~ dpois(t)", "t ~ dexp(1)", False),
    ],
)
def test_a_linear_model_is_proved_to_have_one_mode_only_if_its_priors_allow(coefficients, scale, is_proved):
    code = f"model {{ {coefficients}; {scale}; for (i in 1:30) {{ y[i] ~ dnorm(a + b * (i - 15.5), t) }} }}"
    data = {"y": np.random.default_rng(0).normal(500, 4, 30), "m": [0, 0], "P": [[1, 0.5], [0.5, 1]], "k": 9}
    model = fc.Model.from_bugs(code, {name: value for name, value in data.items() if re.search(rf"\b{name}\b", code)})
    fit = model.sample(200, seed=1, cores=1, plan="textbook")
    (part,) = model.spec.searcher.parts
    assert has_one_mode(part, fit[part.name], fit.posterior.draws) == is_proved


def test_a_huge_log_prior_does_not_round_the_likelihood_away():
    (part,) = fc.Model.from_bugs("model { s ~ dexp(1); y ~ dt(s, 1, 4) }", {"y": 0}).spec.searcher.parts
    found = Density(part)(np.array([[60.0]]), by_likelihood=np.array([True]))
    assert found.item() == pytest.approx(stats.t(4).logpdf(np.exp(60)))


def test_finding_nothing_leaves_the_draws_alone(monkeypatch):
    code = "model { mu ~ dnorm(0, 0.01); s ~ dexp(1); for (i in 1:4) { y[i] ~ dt(mu, s, 4) } }"
    searched = fc.Model.from_bugs(code, {"y": [1, 2, 2.5, 3]}).sample(seed=1, cores=1, keep=["mu"]).extend(50)
    monkeypatch.setattr(sampling, "misses", lambda *arguments: [])
    plain = fc.Model.from_bugs(code, {"y": [1, 2, 2.5, 3]}).sample(seed=1, cores=1, keep=["mu"]).extend(50)
    np.testing.assert_array_equal(searched["mu"], plain["mu"])


def test_a_mixture_keeps_one_labelling():
    code = """model { for (k in 1:2) { mu[k] ~ dnorm(0, 0.01) }
        for (i in 1:40) { z[i] ~ dcat(p[]); y[i] ~ dnorm(mu[z[i]], 1) } }"""
    y = np.random.default_rng(0).normal(np.repeat([-5, 5], 20))
    inits = {"mu": [-5, 5], "z": np.repeat([1, 2], 20)}
    fit = fc.Model.from_bugs(code, {"y": y, "p": [0.5, 0.5]}).sample(seed=1, cores=1, inits=inits)
    assert not any(isinstance(step, Jump) for step in fit.plan.steps)


def two_normals(centres):
    code = """model { for (k in 1:2) { mu[k] ~ dnorm(centre[k], 1.0E-6); tau[k] ~ dgamma(0.001, 0.001) }
        p[1:2] ~ ddirch(one[]); for (i in 1:50) { z[i] ~ dcat(p[]); y[i] ~ dnorm(mu[z[i]], tau[z[i]]) } }"""
    y = np.random.default_rng(0).normal(np.repeat([55, 80], 25), 6)
    return fc.Model.from_bugs(code, {"y": y, "one": [1, 1], "centre": centres})


@pytest.mark.parametrize("seed", range(4))
def test_a_mixture_with_vague_priors_keeps_the_labelling_of_its_inits(seed):
    inits = {"mu": [55, 80], "tau": [0.1, 0.1], "z": np.repeat([1, 2], 25)}
    fit = two_normals([0, 0]).sample(draws=500, seed=seed, cores=1, inits=inits)
    assert (fit["mu"][..., 0] < fit["mu"][..., 1]).all()


@pytest.mark.parametrize("seed", range(2))
def test_labellings_that_the_priors_tell_apart_get_their_shares(seed):
    inits = {"mu": [55, 80], "tau": [0.1, 0.1], "z": np.repeat([1, 2], 25)}
    fit = two_normals([-2000, 2000]).sample(seed=seed, cores=1, inits=inits)
    mu = fit["mu"][fit["p"].min(axis=-1) > 0.2]  # the draws in which neither component is empty
    log_odds = 1e-6 * 4000 * np.ptp(mu, axis=1).mean()
    assert (mu[:, 0] < mu[:, 1]).mean() == pytest.approx(1 / (1 + np.exp(-log_odds)), abs=0.05)
    assert "put the components in order" in " ".join(str(fit).split())


def skewed_mixture(centre):
    size = len(centre)
    roots = np.array([np.tri(size), 0.5 * np.tri(size).T])
    return TMixture(np.array([0.3, 0.7]), np.array([np.add(centre, 1.0), np.add(centre, -0.5)]), roots)


def test_the_mixture_has_scipys_density():
    mixture = skewed_mixture([0, 1, 2])
    points = mixture.draw(20, np.random.default_rng(0))
    components = zip(mixture.weights, mixture.means, mixture.roots, strict=True)
    expected = sum(w * stats.multivariate_t(mean, root @ root.T, DEGREES).pdf(points) for w, mean, root in components)
    np.testing.assert_allclose(mixture.log_density(points), np.log(expected))


@pytest.mark.parametrize(
    ("code", "centre"),
    [
        ("a ~ dunif(-2, 3); s ~ dgamma(3, 3); for (i in 1:2) { y[i] ~ dt(a * a, s, 4) }", [0, 0]),
        ("m ~ dnorm(0, 1); s ~ dexp(1); for (i in 1:2) { u[i] ~ dnorm(m, s); y[i] ~ dnorm(u[i], 1) }", [0]),
        ("n ~ dpois(3); a ~ dt(0, 1, 5); for (i in 1:2) { y[i] ~ dt(a + n / 2, 1, 4) }", [0, 3]),
        ("a ~ dt(0, 1, 5); for (i in 1:2) { z[i] ~ dbern(0.4); y[i] ~ dnorm(a * z[i], 1) }", [0]),
        ("b ~ dgamma(4, 2); a ~ dunif(0, b); for (i in 1:2) { y[i] ~ dt(a, 1, 4) }", [0, 0]),
    ],
)
def test_a_jump_leaves_the_posterior_invariant(code, centre):
    def only_a_jump(model):
        (part,) = model.spec.searcher.parts
        return Plan(model.spec.derivations, "edited", [Jump(part, skewed_mixture(centre))])

    assert_invariant(f"model {{ {code} }}", {"y": [0.8, 1.9]}, plan=only_a_jump, sweeps=6)


def test_a_jump_keeps_the_depth_of_a_node_that_underflows():
    """Near 0 the likelihood is b^0.002, so the posterior's tail is three times as steep as the prior's."""
    model = fc.Model.from_bugs("model { b ~ dgamma(0.001, 1); y ~ dnegbin(b / (1 + b), 0.002) }", {"y": 2})
    (part,) = model.spec.searcher.parts
    mixture = TMixture(np.ones(1), np.array([[-40.0]]), np.array([[[2.0]]]))
    fit = model.sample(50_000, seed=1, cores=1, plan=Plan(model.spec.derivations, "edited", [Jump(part, mixture)]))
    assert (fit["b"] < 1e-307).mean() == pytest.approx(1e-307**0.003, abs=0.007)


@pytest.mark.parametrize(("scale", "centre"), [(0, [0, 1]), (1, [18, 0])])
def test_a_jump_on_another_scale_leaves_the_posterior_invariant(scale, centre):
    def only_a_jump(model):
        (part,) = model.spec.searcher.parts
        return Plan(model.spec.derivations, "edited", [Jump(part.rescaled[scale], skewed_mixture(centre))])

    code = "model { a ~ dunif(-2, 3); s ~ dgamma(3, 3); for (i in 1:2) { y[i] ~ dt(a, s, 4) } }"
    assert_invariant(code, {"y": [0.8, 1.9]}, plan=only_a_jump, sweeps=6)


@pytest.mark.parametrize("slope", ["u[i] ~ dnorm(0, s); e[i] <- m + u[i]", "u[i] ~ dnorm(1, 4); e[i] <- m + s * u[i]"])
def test_a_jump_that_carries_effects_leaves_the_posterior_invariant(slope):
    def only_a_jump(model):
        (part,) = model.spec.searcher.parts
        fixed = held_at(part.standardised, np.full((1, 4), 0.5))
        return Plan(model.spec.derivations, "edited", [Jump(replace(fixed, held=None), skewed_mixture([0]))])

    code = f"model {{ m ~ dnorm(0, 2); s ~ dgamma(4, 4); for (i in 1:2) {{ {slope}; y[i] ~ dbin(ilogit(e[i]), 9) }} }}"
    assert_invariant(code, {"y": [3, 6]}, plan=only_a_jump, sweeps=6)


@pytest.mark.parametrize("effects", ["dnorm(0, 1 / v); e[j] <- m + u[j]", "dnorm(m, 1 / v); e[j] <- u[j]"])
def test_a_vague_variance_of_many_effects_with_counts(effects):
    """The probabilities are by quadrature over log v and m, with Gauss-Hermite quadrature for each effect."""
    code = f"""model {{ m ~ dnorm(0, 1.0E-4); v ~ dgamma(0.001, 0.001)
        for (j in 1:20) {{ u[j] ~ {effects}; y[j] ~ dpois(exp(e[j])) }} }}"""
    rng = np.random.default_rng(0)
    y = rng.poisson(np.exp(1.5 + 0.55 * rng.normal(size=20)))
    fit = fc.Model.from_bugs(code, {"y": y}).sample(seed=1, cores=1)
    assert fit.converged
    assert [(fit["v"] < np.exp(cut)).mean() for cut in (-100, -20)] == pytest.approx([0.911, 0.982], abs=0.025)


def test_vague_variances_at_two_nested_levels():
    """The probabilities are from the normal marginal likelihood on a grid of the two log variances."""
    code = """model { m ~ dnorm(0, 1.0E-4); v1 ~ dgamma(0.001, 0.001); v2 ~ dgamma(0.001, 0.001)
        for (s in 1:5) { a[s] ~ dnorm(m, 1 / v1) }; for (c in 1:15) { b[c] ~ dnorm(a[school[c]], 1 / v2) }
        for (i in 1:45) { y[i] ~ dnorm(b[room[i]], 1) } }"""
    rng, school, room = np.random.default_rng(1), np.repeat(np.arange(5), 3), np.repeat(np.arange(15), 3)
    y = 5 + 0.6 * rng.normal(size=5)[school][room] + 0.3 * rng.normal(size=15)[room] + rng.normal(size=45)
    fit = fc.Model.from_bugs(code, {"school": school + 1, "room": room + 1, "y": y}).sample(2000, seed=1, cores=1)
    assert fit.converged
    assert [(fit[name] < np.exp(-20.2)).mean() for name in ("v1", "v2")] == pytest.approx([0.972, 0.978], abs=0.015)


def test_the_long_tail_of_a_slope_on_a_noisy_dose():
    """The standard deviation is by quadrature. Most of it is from the 0.5% of the posterior beyond 10."""
    code = """model { a ~ dnorm(0, 1.0E-4); b ~ dnorm(0, 1.0E-4)
        for (j in 1:3) { x[j] ~ dnorm(1.5 * j - 0.5, 1.234568); r[j] ~ dbin(ilogit(a + b * x[j]), 30) } }"""
    fit = fc.Model.from_bugs(code, {"r": [9, 14, 19]}).sample(seed=1, cores=1)
    assert fit["b"].std() == pytest.approx(1.846, rel=0.3)


def test_rounding_errors_make_no_peak():
    """With slopes on calendar years, the marginal likelihood is meaningless where the correlation rounds to 1."""
    code = """model {
      for (j in 1:J) { u[j, 1:2] ~ dmnorm.vcov(zero[], S[, ])
        for (t in 1:T) { y[j, t] ~ dnorm(a + u[j, 1] + (b + u[j, 2]) * year[t], pow(sigma, -2)) } }
      for (k in 1:2) { for (l in 1:2) { S[k, l] <- s[k] * R[k, l] * s[l] } }
      a ~ dnorm(0, 2.0E-7); b ~ dnorm(0, 1); sigma ~ dexp(0.5); s[1] ~ dexp(0.001); s[2] ~ dexp(2)
      R[1:2, 1:2] ~ dlkj(2, 2)
    }"""
    rng, year = np.random.default_rng(0), np.arange(1970, 1987)
    y = rng.normal(rng.normal(6, 1, (20, 1)) + rng.normal(0, 0.2, (20, 1)) * (year - 1978), 1)
    model = fc.Model.from_bugs(code, {"y": y, "year": year, "J": 20, "T": 17, "zero": [0, 0]})
    (part,) = model.spec.searcher.parts
    density, points = Density(part), rng.normal(0, [1, 8, 8, 100], (5000, 4))
    highest = density(np.array([[0, 6, -1.6, -6.0]])).item() + 50  # the true peak is near this point
    with np.errstate(all="ignore"):
        assert density(points).max() > highest
        assert density.doubting_above(highest)(points).max() <= highest


def test_a_small_region_gets_its_share():
    """By quadrature, 2% of the posterior has b above 1.6e-5. This seed's first run gives that 0.5%."""
    code = "a ~ dnorm(0, 0.01); b ~ dgamma(0.001, 0.001); for (i in 1:3) { y[i] ~ dnorm(a * x[i] / (b + x[i]), 1) }"
    data = {"x": [1.64, 2.05, 2.07], "y": [2.461993, 1.581665, 0.8945119]}
    fit = fc.Model.from_bugs(f"model {{ {code} }}", data).sample(seed=1, cores=1)
    assert (fit["b"] > 1.6e-5).mean() == pytest.approx(0.02, abs=0.01)


def test_every_chain_gives_a_small_region_its_share():
    """Its share is by quadrature over b, with a integrated out. A chain's fitted proposal can leave the region out."""
    code = "model { a ~ dnorm(0, 1); b ~ dlnorm(0, 0.01); for (i in 1:3) { y[i] ~ dnorm(a * abs(x[i] - b), 100) } }"
    x, y = np.array([0.82, 2.51, 2.92]), np.array([0.8547977, 1.970854, 2.500154])
    logs = np.linspace(-60, 10, 70_001)
    slopes = np.abs(x - np.exp(logs)[:, None])
    precision = 1 + 100 * (slopes**2).sum(axis=1)
    log_density = (100 * slopes @ y) ** 2 / precision / 2 - np.log(precision) / 2 - logs**2 / 200
    share = np.average(logs > 0, weights=np.exp(log_density - log_density.max()))
    fit = fc.Model.from_bugs(code, {"x": x, "y": y}).sample(seed=1, cores=1)
    assert (fit["b"] > 1).mean(axis=1) == pytest.approx([share] * 4, abs=0.02)


def test_a_jump_past_the_limit_of_a_precision_biases_no_other_step():
    """More coefficients than rows can fit the data exactly. The probability is by quadrature over the two scales."""
    code = """model { ltau ~ dnorm(0, 0.01); tu ~ dgamma(0.001, 0.001); mu ~ dnorm(0, 1.0E-6)
        for (j in 1:6) { u[j] ~ dnorm(0, tu) }
        for (i in 1:4) { y[i] ~ dnorm(mu + inprod(X[i, ], u[]), exp(-2 * ltau)) } }"""
    design = [
        [-0.84, 0.17, 1.89, -0.67, -0.68, -0.01],
        [-0.38, 0.63, -0.97, 1.03, 0.64, 0.9],
        [0.06, 1.96, 0.18, 1.13, -0.23, 0.46],
        [-1.45, -0.35, 0.65, 1.96, 0.4, -0.52],
    ]
    fit = fc.Model.from_bugs(code, {"y": [47423.37, 47698.44, 48603.95, 31515.35], "X": design}).sample(seed=1, cores=1)
    assert (fit["ltau"] <= -10.68).mean() == pytest.approx(0.1, abs=0.012)


def test_a_ridge_is_followed_to_the_bound():
    """The data leave d uniform, on the ridge a = -d as well as at a = 0."""
    code = "a ~ dunif(-1000, 1000); d ~ dunif(0, 1000); "
    code += "for (i in 1:4) { z[i] ~ dbern(0.5); y[i] ~ dnorm(a + d * z[i], 1) }"
    data = {"y": [0.4837565, 0.3230701, -0.05492968, -0.02654738]}
    fit = fc.Model.from_bugs(f"model {{ {code} }}", data).sample(seed=1, cores=1)
    assert (fit["d"] > 949.5).mean() == pytest.approx(0.05, abs=0.01)


def test_a_change_point_is_drawn_almost_independently():
    rate = "step(k - i) * a + (1 - step(k - i)) * b"
    code = f"model {{ a ~ dgamma(1, 1); b ~ dgamma(1, 1); k ~ dcat(p[]); for (i in 1:112) {{ y[i] ~ dpois({rate}) }} }}"
    y = np.random.default_rng(1).poisson([3] * 40 + [1] * 72)
    fit = fc.Model.from_bugs(code, {"y": y, "p": np.ones(112)}).sample(1000, seed=1, cores=1)
    k, before = np.arange(1, 113), y.cumsum()
    after = y.sum() - before
    log_p = gammaln(1 + before) - (1 + before) * np.log(1 + k) + gammaln(1 + after) - (1 + after) * np.log(113 - k)
    summary = fit.summary("k")
    assert fit["k"].mean() == pytest.approx(softmax(log_p) @ k, abs=5 * summary.mcse.item())
    assert summary.ess_bulk.item() > 2500


def test_a_density_is_the_same_on_several_threads(monkeypatch):
    monkeypatch.setattr("fullcond.search.density._WORTH_THREADS", 0)
    (part,) = fc.Model.from_bugs("model { m ~ dt(0, 1, 3); y ~ dt(m, 1, 3) }", {"y": 5}).spec.searcher.parts
    points = np.linspace(-3, 8, 7)[:, None]
    assert np.array_equal(Density(part, cores=3)(points), Density(part)(points))
