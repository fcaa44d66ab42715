"""Named arguments: each parameterisation against scipy's, and the mistakes that can be made in them."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from fullcond.conditionals.written_form import in_written_form
from fullcond.expr.printing import Printer

S = np.array([[2.0, 0.6], [0.6, 1.0]])
U, X, M = np.linalg.cholesky(S).T, np.array([[1.5, 0.2], [0.2, 0.8]]), np.array([0.5, -1.0])
INVERSE = np.linalg.inv(S)
SCALARS = {
    "dnorm(1, sd = 2)": stats.norm(1, 2),
    "dnorm(var = 3, mean = 1)": stats.norm(1, 3**0.5),
    "dnorm(tau = 4, 1)": stats.norm(1, 0.5),
    "dnorm(1, precision = 4)": stats.norm(1, 0.5),
    "dlnorm(1, sdlog = 2)": stats.lognorm(2, scale=np.e),
    "dlnorm(1, varlog = 4)": stats.lognorm(2, scale=np.e),
    "dt(1, sigma = 2, df = 3)": stats.t(3, 1, 2),
    "dt(1, sigma2 = 4, df = 3)": stats.t(3, 1, 2),
    "dgamma(3, scale = 2)": stats.gamma(3, scale=2),
    "dgamma(mean = 6, sd = 3)": stats.gamma(4, scale=1.5),
    "dinvgamma(3, scale = 2)": stats.invgamma(3, scale=2),
    "dinvgamma(3, rate = 2)": stats.invgamma(3, scale=0.5),
    "dinvchisq(df = 4, scale = 3)": stats.invgamma(2, scale=6),
    "dexp(scale = 2)": stats.expon(scale=2),
    "ddexp(1, scale = 2)": stats.laplace(1, 2),
    "ddexp(1, var = 8)": stats.laplace(1, 2),
    "dlogis(1, scale = 2)": stats.logistic(1, 2),
    "dweib(3, scale = 2)": stats.weibull_min(3, scale=2),
    "dweib(3, rate = 0.5)": stats.weibull_min(3, scale=2),
    "dweib(3, lambda = 0.125)": stats.weibull_min(3, scale=2),
    "dbeta(mean = 0.4, sd = 0.2)": stats.beta(2, 3),
    "dunif(mean = 1, sd = 2)": stats.uniform(1 - 12**0.5, 48**0.5),
}
ARRAYS = {
    "dmnorm(m, cov = S)": (M + 1, stats.multivariate_normal(M, S)),
    "dmnorm(m, cholesky = U, prec_param = 0)": (M + 1, stats.multivariate_normal(M, S)),
    "dmnorm(m, cholesky = U, prec_param = 1)": (M + 1, stats.multivariate_normal(M, INVERSE)),
    "dmvt(m, scale = S, df = 4)": (M + 1, stats.multivariate_t(M, S, 4)),
    "dmvt(m, cholesky = U, df = 4, prec_param = 0)": (M + 1, stats.multivariate_t(M, S, 4)),
    "dwish(S = S, df = 4)": (X, stats.wishart(4, S)),
    "dwish(R = S, df = 4)": (X, stats.wishart(4, INVERSE)),
    "dwish(cholesky = U, df = 4, scale_param = 1)": (X, stats.wishart(4, S)),
    "dinvwish(R = S, df = 4)": (X, stats.invwishart(4, INVERSE)),
    "dinvwish(cholesky = U, df = 4, scale_param = 1)": (X, stats.invwishart(4, S)),
}


def build(code, **data):
    return fc.Model.from_bugs(f"model {{ {code} }}", {name: value for name, value in data.items() if name in code})


@pytest.mark.parametrize("call", SCALARS)
def test_scalar_density(call):
    assert build(f"x ~ {call}").log_density({"x": 0.7}) == pytest.approx(SCALARS[call].logpdf(0.7))


@pytest.mark.parametrize("call", ARRAYS)
def test_array_density(call):
    x, expected = ARRAYS[call]
    model = build(f"x ~ {call}", m=M, S=S, U=U)
    assert model.log_density({"x": x}) == pytest.approx(expected.logpdf(x))


def test_names_override_the_order():
    assert build("x ~ dbinom(size = 9, prob = 0.3)").log_density({"x": 2}) == pytest.approx(
        stats.binom.logpmf(2, 9, 0.3)
    )


def test_many_statements_with_different_names_are_not_one_loop():
    model = build("; ".join(f"x[{k + 1}] ~ dnorm(0, {'sd' if k % 2 else 'var'} = 4)" for k in range(100)))
    assert model.log_density({"x": np.ones(100)}) == pytest.approx(50 * stats.norm.logpdf(1, 0, [2, 4]).sum())


@pytest.mark.parametrize("bounds", ["", "T(0, )"])
def test_a_negative_sd_is_impossible(bounds):
    model = build(f"y ~ dnorm(0, sd = s) {bounds}; s ~ dnorm(0, 1)", y=0.5)
    assert np.isfinite(model.log_density({"s": 1.0}))
    assert model.log_density({"s": -1.0}) == -np.inf
    assert model.sample(draws=200, chains=1, cores=1, seed=1)["s"].min() > 0


@pytest.mark.parametrize(
    ("prior", "spellings"),
    [
        ("v ~ dinvgamma(2, 3)", ["1 / v", "var = v", "sd = sqrt(v)"]),
        ("v ~ dgamma(2, 3)", ["v", "var = 1 / v", "sd = 1 / sqrt(v)"]),
        ("v ~ dunif(0, 9)", ["1 / v^2", "sd = v", "var = v * v"]),
    ],
)
def test_the_plan_does_not_depend_on_the_spelling(prior, spellings):
    code = "for (i in 1:4) {{ y[i] ~ dnorm(mu, {}) }}; mu ~ dnorm(0, 0.1); " + prior
    models = [build(code.format(spelling), y=[1, 3, 2, 5]) for spelling in spellings]
    for kind in ("auto", "textbook"):
        assert len({str(model.plan(kind)) for model in models}) == 1


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x ~ dnorm(0, sigma = 1)", r"\(mean, sd\) or \(mean, var\), but here it has \(no name, sigma\)"),
        ("x ~ dnorm(0, 1, sd = 1)", "Name each argument"),
        ("x ~ dnorm(0, sd = 1, sd = 2)", "Name each argument"),
        ("x ~ dgamma(2, sd = 1)", "Name each argument"),
        ("x ~ dnorm(0, sd = -2)", "needs it to be positive"),
        ("x ~ dbeta(mean = 0.5, sd = 0.9)", r"writes this as `dbeta\(mean = 0.5, sd = 0.9\)`"),
        ("x ~ dinvgamma(0, 0)", "write `dreciprocal"),
        ("x <- exp(a = 2)", "by position"),
        ("x ~ dmnorm(m, cholesky = U, prec_param = 2)", "the number 0 or 1"),
    ],
)
def test_mistakes(code, words):
    with pytest.raises(fc.FullcondError, match=words):
        build(code, **({"m": M, "U": U} if "U" in code else {}))


@pytest.mark.parametrize(
    ("prior", "child", "written"),
    [
        ("t ~ dnorm(0, 1); v ~ dexp(1)", "dnorm(t, var = v)", "var = 1 / (1 + 4 / v)"),
        ("t ~ dnorm(0, 1); v ~ dexp(1)", "dnorm(t, 1 / v)", "var = 1 / (1 + 4 / v)"),
        ("t ~ dnorm(0, 1); v ~ dexp(1)", "dnorm(t, v / i)", None),
        ("t ~ dinvchisq(3, 2)", "dnorm(0, var = t)", "dinvchisq(df = 7, scale = (6 + "),
        ("t ~ dinvgamma(3, 2)", "dnorm(0, var = t)", None),
        ("t ~ dgamma(3, scale = 2)", "dpois(t)", "scale = 0.22"),
    ],
)
def test_a_conditional_keeps_the_form_of_its_model(prior, child, written):
    spec = build(f"{prior}; for (i in 1:4) {{ y[i] ~ {child} }}", y=[1, 3, 2, 5]).spec
    (conditional,) = spec.derivations.conditionals(spec.graph.variables["t"].relations[-1])
    named = in_written_form(conditional, conditional.distribution)
    assert named is None if written is None else written in named.show(Printer())
