"""A conjugate model's posterior, predictive distribution and marginal likelihood, against quadrature and scipy."""

import numpy as np
import pytest
from scipy import special, stats

import fullcond as fc
from fullcond.graph.rows import ONE_ROW
from fullcond.teach.evaluating import Formulas
from fullcond.teach.integrating.products import exponentiated, log_terms
from fullcond.teach.integrating.reference import is_written_rightly
from teach.printed import multiplied

U = np.linspace(-30, 30, 6001)
GRIDS = {  # values, and the log of their spacing
    "real": (U, np.log(0.01) + 0 * U),
    "positive": (np.exp(U), np.log(0.01) + U),
    "unit": (special.expit(U), np.log(0.01) + special.log_expit(U) + special.log_expit(-U)),
    "above 4": (4 + np.exp(U), np.log(0.01) + U),
}
PRIORS = {
    "dgamma(3, 2)": (stats.gamma(3, scale=0.5), "positive"),
    "dinvgamma(3, 2)": (stats.invgamma(3, scale=2), "positive"),
    "dbeta(3, 2)": (stats.beta(3, 2), "unit"),
    "dunif(0, 1)": (stats.uniform(), "unit"),
    "dnorm(1, 0.25)": (stats.norm(1, 2), "real"),
    "dnorm(1, 0.25) T(0, )": (stats.truncnorm(-0.5, np.inf, 1, 2), "positive"),
    "dpar(3, 2)": (stats.pareto(3, scale=2), "above 4"),
}
PAIRS = [
    ("dgamma(3, 2)", "dpois(2 * t)", lambda t: stats.poisson(2 * t)),
    ("dgamma(3, 2)", "dexp(2 * t)", lambda t: stats.expon(scale=0.5 / t)),
    ("dgamma(3, 2)", "dgamma(1.5, 2 * t)", lambda t: stats.gamma(1.5, scale=0.5 / t)),
    ("dgamma(3, 2)", "dnorm(1, 2 * t)", lambda t: stats.norm(1, (2 * t) ** -0.5)),
    ("dgamma(3, 2)", "dlnorm(1, t)", lambda t: stats.lognorm(t**-0.5, scale=np.e)),
    ("dgamma(3, 2)", "ddexp(1, t)", lambda t: stats.laplace(1, 1 / t)),
    ("dgamma(3, 2)", "dweib(2, t)", lambda t: stats.weibull_min(2, scale=t**-0.5)),
    ("dgamma(3, 2)", "dpar(t, 0.5)", lambda t: stats.pareto(t, scale=0.5)),
    ("dgamma(3, 2)", "dinvgamma(2, t)", lambda t: stats.invgamma(2, scale=t)),
    ("dinvgamma(3, 2)", "dnorm(1, 1 / t)", lambda t: stats.norm(1, t**0.5)),
    ("dinvgamma(3, 2)", "dexp(1 / t)", lambda t: stats.expon(scale=t)),
    ("dbeta(3, 2)", "dbin(t, 6)", lambda t: stats.binom(6, t)),
    ("dunif(0, 1)", "dbin(t, 6)", lambda t: stats.binom(6, t)),
    ("dbeta(3, 2)", "dnegbin(t, 2)", lambda t: stats.nbinom(2, t)),
    ("dnorm(1, 0.25)", "dnorm(1 + 2 * t, 0.5)", lambda t: stats.norm(1 + 2 * t, 2**0.5)),
    ("dnorm(1, 0.25)", "dlnorm(t, 4)", lambda t: stats.lognorm(0.5, scale=np.exp(t))),
    ("dnorm(1, 0.25) T(0, )", "dnorm(t, 1)", lambda t: stats.norm(t, 1)),
    ("dpar(3, 2)", "dunif(0, t)", lambda t: stats.uniform(0, t)),
]
Y = [1, 4, 2]
MEAN = "mu[1:2] ~ dmnorm(m, 0.3 * t)"


def log_density(frozen, x):
    return frozen.logpmf(x) if hasattr(frozen, "logpmf") else frozen.logpdf(x)


def model_of(code, data):
    return fc.Model.from_bugs(f"model {{ {code} }}", data)


def exact_of(code, data):
    """The closed form, once its printed marginal likelihood is seen to have the right value."""
    exact = model_of(code, data).closed_form()
    assert is_written_rightly(exact._solution.elimination, exact._models.actual().states[:1])
    graph, logs = exact._solution.graph, exact._solution.elimination.logs
    printed = [(multiplied(exponentiated(list(log_terms(log)))), f.rows if f else ONE_ROW) for f, log in logs.items()]
    values = [Formulas(graph, [product], rows)(exact._solution._any_state)[0] for product, rows in printed]
    assert np.log(np.concatenate(values)).sum() == pytest.approx(exact.log_evidence)
    assert "log(1)" not in str(exact)
    assert "p(data) =" in str(exact)
    assert "No closed form" not in str(exact)
    return exact


@pytest.mark.parametrize(("prior", "child", "frozen"), PAIRS, ids=[f"{prior} {child}" for prior, child, _ in PAIRS])
def test_each_pair_agrees_with_quadrature(prior, child, frozen):
    exact = exact_of(f"t ~ {prior}; for (i in 1:3) {{ y[i] ~ {child} }}; next ~ {child}", {"y": Y})
    before, grid = PRIORS[prior]
    t, spacing = GRIDS[grid]
    with np.errstate(all="ignore"):
        logs = before.logpdf(t) + sum(log_density(frozen(t), y) for y in Y)
        evidence = special.logsumexp(logs + spacing)
        new = special.logsumexp(logs + spacing + log_density(frozen(t), 3)) - evidence
    assert exact.log_evidence == pytest.approx(evidence)
    assert exact.posterior("t").logpdf(t[3050]) == pytest.approx(logs[3050] - evidence)
    assert [log_density(exact.predictive(node), 3) for node in ("next", "y[2]")] == pytest.approx([new, new])


@pytest.mark.parametrize(
    ("prior", "child", "y"),
    [
        ("t[1:2] ~ ddirch(m)", "y[i, 1:2] ~ dmulti(t, 5)", [[1, 4], [2, 3], [5, 0]]),
        ("t[1:2] ~ ddirch(m)", "y[i] ~ dcat(t)", [1, 2, 2]),
        ("t[1:2] ~ dmnorm(m, S)", "y[i, 1:2] ~ dmnorm(t, 2 * S)", [[1, 4], [2, 3], [5, 0]]),
        ("t[1:2, 1:2] ~ dwish(S, 4)", "y[i, 1:2] ~ dmnorm(m, t)", [[1, 4], [2, 3], [5, 0]]),
        (f"t[1:2, 1:2] ~ dwish(S, 4); {MEAN}", "y[i, 1:2] ~ dmnorm(mu, t)", [[1, 4], [2, 3], [5, 0]]),
        (
            "V[1:2, 1:2] ~ dinvwish(S, 4); t <- inverse(V); mu[1:2] ~ dmnorm(m, cov = V / 0.3)",
            "y[i, 1:2] ~ dmnorm(mu, t)",
            [[1, 4], [2, 3], [5, 0]],
        ),
        ("t ~ dgamma(3, 2)", "y[i, 1:2] ~ dmnorm(m, t * S)", [[1, 4], [2, 3], [5, 0]]),
    ],
)
def test_a_predictive_density_is_a_ratio_of_marginal_likelihoods(prior, child, y):
    code, data = f"{prior}; for (i in 1:n) {{ {child} }}", {"m": [1.5, 2], "S": [[2, 0.5], [0.5, 1]]}
    two, three = (exact_of(code, data | {"n": n, "y": y[:n]}) for n in (2, 3))
    new = two.predictive("y[1, ]" if np.ndim(y) > 1 else "y[1]")
    assert log_density(new, y[2]) == pytest.approx(three.log_evidence - two.log_evidence)


def test_one_vector_under_a_normal_wishart_prior_is_a_t():
    S = np.array([[2, 0.5], [0.5, 1]])
    code = f"t[1:2, 1:2] ~ dwish(S, 4); {MEAN}; y[1:2] ~ dmnorm(mu, t)"
    right = stats.multivariate_t([1.5, 2], S * (1 + 1 / 0.3) / 3, 3).logpdf([1, 4])
    assert exact_of(code, {"m": [1.5, 2], "S": S, "y": [1, 4]}).log_evidence == pytest.approx(right)


def test_latent_values_that_share_a_parent_have_no_closed_form():
    code = "b ~ dnorm(0, 1); for (i in 1:3) { z[i] ~ dnorm(b, 1); y[i] ~ dinterval(z[i], 0) }"
    with pytest.raises(fc.FullcondError, match="with `b` integrated out"):
        model_of(code, {"y": [1, 0, 1]}).closed_form()


def test_a_count_behind_a_binomial():
    exact = model_of("N ~ dpois(6); y ~ dbin(0.3, N)", {"y": 2}).closed_form()
    assert exact.log_evidence == pytest.approx(stats.poisson.logpmf(2, 1.8))
    assert exact.posterior("N").mean() == pytest.approx(2 + 4.2)


@pytest.mark.parametrize(
    "prior", ["b[1:2] ~ dmnorm(m, tau * P)", "for (j in 1:2) { b[j] ~ dnorm(m[j], tau * P[j, j]) }"]
)
def test_conjugate_regression_has_t_distributions(prior):
    x, y, m, P = np.array([0.3, -1.2, 0.8, 1.9, -0.4]), np.array([1.1, -0.7, 2.3, 2.6, 0.9]), [1, 2], np.diag([2, 0.5])
    rest = "tau ~ dgamma(3, 2); for (i in 1:5) { y[i] ~ dnorm(b[1] + b[2] * x[i], tau) };"
    rest += "at3 ~ dnorm(b[1] + 3 * b[2], tau)"
    exact, X = exact_of(f"{prior}; {rest}", {"x": x, "y": y, "m": m, "P": P}), np.c_[np.ones(6), [*x, 3]]

    def evidence(y):
        design = X[: len(y)]
        return stats.multivariate_t(
            design @ m, (np.eye(len(y)) + design @ np.linalg.inv(P) @ design.T) * 2 / 3, 6
        ).logpdf(y)

    assert exact.log_evidence == pytest.approx(evidence(y))
    assert exact.predictive("at3").logpdf(4.0) == pytest.approx(evidence([*y, 4.0]) - evidence(y))
    Q = P + X[:5].T @ X[:5]
    mean = np.linalg.solve(Q, P @ m + X[:5].T @ y)
    rate = 2 + (y @ y + m @ P @ m - mean @ Q @ mean) / 2
    assert exact.posterior("tau").mean() == pytest.approx(5.5 / rate)
    found = exact.posterior("b")
    variances = [each.var() for each in found] if isinstance(found, list) else np.diag(found.shape) * 11 / 9
    assert variances == pytest.approx(np.diag(np.linalg.inv(Q)) * rate / 4.5)


def test_the_marginal_likelihood_agrees_with_a_fits():
    model = model_of(
        "mu ~ dnorm(1, 0.5 / s2); s2 ~ dinvgamma(3, 2); for (i in 1:3) { y[i] ~ dnorm(mu, 1 / s2) }", {"y": Y}
    )
    estimate = model.sample(seed=1, cores=1, progress=False).evidence()
    assert abs(model.closed_form().log_evidence - estimate.log) < 5 * estimate.se


def test_answers_are_marked():
    exact = exact_of("t ~ dgamma(a, b); for (i in 1:n) { y[i] ~ dpois(t) }", {"y": Y, "n": 3, "a": 2.5, "b": 2})
    assert exact.check_posterior("t", "dgamma(a + sum(y), b + n)").headline == "Right: this is the posterior of t."
    assert not exact.check_posterior("t", "dgamma(a + sum(y), n)")
    assert exact.check_predictive("y", "B <- b + n; dnegbin(B / (B + 1), a + sum(y))", general=True)
    assert not exact.check_predictive("y", "dpois((a + sum(y)) / (b + n))")
    assert "uses `t`" in str(exact.check_predictive("y", "dpois(t)"))
    kernel = "A <- a + sum(y)\n a * log(b) - loggam(a) + loggam(A) - A * log(b + n)"
    assert exact.check_log_evidence(f"{kernel} - sum(logfact(y))", general=True)
    assert not exact.check_log_evidence(kernel)
    assert exact.check_log_evidence(round(exact.log_evidence, 2))
    assert not exact.check_log_evidence(exact.log_evidence + 0.02)


def test_what_has_no_closed_form_is_refused():
    code = "mu ~ dnorm(0, 1); tau ~ dgamma(1, 1); for (i in 1:3) { y[i] ~ dnorm(mu, tau) }"
    with pytest.raises(fc.FullcondError, match="with `mu` integrated out, no conjugate pair was found for `tau`"):
        model_of(code, {"y": Y}).closed_form()
    exact = model_of(code.replace("dnorm(0, 1)", "dflat()"), {"y": Y}).closed_form()
    assert exact.posterior("mu").mean() == pytest.approx(7 / 3)
    with pytest.raises(fc.FullcondError, match="flat prior"):
        _ = exact.log_evidence


def test_answers_may_be_in_a_books_notation():
    exact = exact_of("mu ~ dnorm(0, var = v); for (i in 1:n) { y[i] ~ dnorm(mu, 1) }", {"y": Y, "n": 3, "v": 2.5})
    assert "variance =" in str(exact).partition("Take mu")[2]
    answer = "Q = 1/v + n\n" + r"\tilde y \sim N(n \bar y / Q, 1 + 1/Q)"
    assert exact.check_predictive("y", answer, notation="hoff")
    assert not exact.check_predictive("y", answer.replace("1 + 1/Q", "1/Q"), notation="hoff")
    squares = r"\frac12 \sum_i y_i^2 + \frac{n^2 \bar y^2}{2 (n + 1/v)}"
    assert exact.check_log_evidence(r"-\frac{n}{2} \log(2 \pi) - \frac12 \log(1 + n v) - " + squares)


def test_a_log_evidence_far_below_zero_must_be_exact():
    code = "model { for (i in 1:n) { y[i] ~ dpois(r) }; r ~ dgamma(a, b) }"
    exact = fc.Model.from_bugs(code, {"y": [400, 51, 290], "n": 3, "a": 2.5, "b": 1.5}).closed_form()
    answer = "loggam(a + sum(y)) - (a + sum(y)) * log(b + n) - sum(logfact(y)) - loggam(a)"
    assert exact.check_log_evidence(f"{answer} + a * log(b)").ok
    assert not exact.check_log_evidence(answer).ok
