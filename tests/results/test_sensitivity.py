"""Power-scaling and Bayes factors, and the top-level parameters on which both rest."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc

Y = np.array([1.2, 0.3, 2.1, 1.7])


def fitted(prior):
    code = f"model {{ mu ~ {prior}; for (i in 1:4) {{ y[i] ~ dnorm(mu, 1) }} }}"
    return fc.Model.from_bugs(code, {"y": Y}).sample(5000, seed=1, cores=1)


def distance(x, one, other):
    """The cumulative Jensen-Shannon distance of two normals, over the range of the draws."""
    grid = np.linspace(x.min(), x.max(), 2001)
    sides = [(one.cdf(grid), other.cdf(grid)), (one.sf(grid), other.sf(grid))]
    return (
        max(np.sum(p * np.log2(2 * p / (p + q)) + q * np.log2(2 * q / (p + q))) / np.sum(p + q) for p, q in sides)
        ** 0.5
    )


@pytest.mark.parametrize(
    ("mean", "precision", "words"), [(0, 0.01, "data decide"), (-2, 4, "conflict"), (1.3, 400, "prior decides")]
)
def test_sensitivity_is_that_of_the_exact_posteriors(mean, precision, words):
    def posterior(a, b):
        total = a * precision + b * 4
        return stats.norm((a * precision * mean + b * Y.sum()) / total, total**-0.5)

    fit = fitted(f"dnorm({mean}, {precision})")
    row = fit.sensitivity().loc["mu"]
    for name, powers in (("prior", [(1.01, 1), (1 / 1.01, 1)]), ("likelihood", [(1, 1.01), (1, 1 / 1.01)])):
        wanted = sum(distance(fit["mu"], posterior(1, 1), posterior(*pair)) for pair in powers) / (2 * np.log2(1.01))
        assert row[name] == pytest.approx(wanted, rel=0.15)
    assert words in row["diagnosis"]


@pytest.mark.parametrize(
    "effects", ["theta[j] ~ dnorm(mu, pow(tau, -2))", "z[j] ~ dnorm(0, 1); theta[j] <- mu + tau * z[j]"]
)
def test_effects_are_not_top_level(effects):
    code = (
        f"model {{ for (j in 1:4) {{ y[j] ~ dnorm(theta[j], 1); {effects} }}; mu ~ dunif(-9, 9); tau ~ dunif(0, 3) }}"
    )
    fit = fc.Model.from_bugs(code, {"y": Y}).sample(seed=1, cores=1)
    assert fit.sensitivity()["prior"].to_dict() == pytest.approx({"mu": 0, "tau": 0}, abs=1e-4)
    assert fit.sensitivity("tau", priors=effects.partition("[")[0])["prior"].item() > 0.01
    assert [line.split()[0] for line in str(fit).splitlines()[3:5]] == ["mu", "tau"]


def test_the_plot_follows_the_exact_mean():
    powers, means = fitted("dnorm(0, 4)").plot.sensitivity()[0].lines[0].get_data()
    np.testing.assert_allclose(means, Y.sum() / (4 + 4 * powers), atol=0.02)


def test_bayes_factors():
    def evidence(precision):
        return stats.multivariate_normal.logpdf(Y, np.zeros(4), np.eye(4) + 1 / precision)

    table = fc.compare(vague=fitted("dnorm(0, 0.01)"), unit=fitted("dnorm(0, 1)"), criterion="evidence")
    assert list(table.index) == ["unit", "vague"]
    assert table["log_bf"]["vague"] == pytest.approx(evidence(0.01) - evidence(1))
    assert table["probability"]["vague"] == pytest.approx(1 / (1 + np.exp(evidence(1) - evidence(0.01))))
    assert table["log_bf_narrower"]["vague"] == pytest.approx(evidence(0.02) - evidence(2), abs=0.04)
    with pytest.raises(fc.FullcondError, match=r"`flat` cannot be ranked.*improper"):
        fc.compare(flat=fitted("dflat()"), unit=fitted("dnorm(0, 1)"), criterion="evidence")


def test_a_prior_whose_square_has_no_integral_is_not_narrowed():
    code = "model { tau ~ dgamma(0.001, 0.001); for (i in 1:4) { y[i] ~ dnorm(1, tau) } }"
    spiked = fc.Model.from_bugs(code, {"y": Y}).sample(seed=1, cores=1)
    row = fc.compare(spiked=spiked, unit=fitted("dnorm(0, 1)"), criterion="evidence").loc["spiked"]
    assert row["warning"] == "`tau` not narrowed"
    assert row["log_bf_narrower"] == pytest.approx(row["log_bf"], abs=0.5)


def test_a_bound_that_holds_the_posterior_back_is_named():
    assert fitted("dunif(-5, 0.5)").sensitivity()["diagnosis"].item() == "the prior's bound matters"


def test_the_data_are_not_said_to_be_weak_because_effects_stand_between():
    code = "model { mu ~ dnorm(-2, 1); for (j in 1:4) { u[j] ~ dnorm(mu, 1); y[j] ~ dnorm(u[j], 10000) } }"
    table = fc.Model.from_bugs(code, {"y": Y}).sample(seed=1, cores=1).sensitivity()
    assert table["diagnosis"].item() == "the prior matters"  # the data have four fifths of the precision


def test_a_conjugate_prior_for_coefficients_is_top_level():
    code = """model { tau ~ dgamma(20, 20); for (k in 1:2) { b[k] ~ dnorm(0, 4 * tau) }
        for (i in 1:4) { y[i] ~ dnorm(b[1] + b[2] * (i - 2.5), tau) } }"""
    fit = fc.Model.from_bugs(code, {"y": Y}).sample(seed=1, cores=1)
    assert fit.sensitivity()["diagnosis"]["b[1]"] == "prior and data may conflict"
    table = fc.compare(conjugate=fit, unit=fitted("dnorm(0, 1)"), criterion="evidence")
    assert table["warning"]["conjugate"] == "`b` not narrowed"
