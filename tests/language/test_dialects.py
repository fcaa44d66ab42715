"""What OpenBUGS, NIMBLE and JAGS each accept, against the same model written plainly or an exact answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fullcond as fc
from fullcond.frontends.bugs.lacking import LACKING

DATA = {
    "y": [1.0, 2.5, 2.0],
    "k": [1, 0, 3],
    "x": [0.0, 1, 3],
    "o": [0.0, 0, 0],
    "Y": [[1.0, 2], [0.5, 3]],
    "on": 1,
    "adj": [2, 1, 3, 2],
    "num": [1, 2, 1],
    "C": [1, 0.5, 0.5, 1],
    "M": [1, 0.5, 1],
    "P": [[2, 0.5], [0.5, 1]],
}
STATE = {"a": 0.4, "b": 1.3, "s": [0.2, 0.5, -0.7], "logit_p": 0.3}
PRIORS = "a ~ dnorm(0, 1); b ~ dexp(1)"
SEEN = "for (i in 1:3) { y[i] ~ dnorm(s[i], 1) }"
WALK = """m[1] <- s[2]; m[2] <- (s[1] + s[3]) / 2; m[3] <- s[2]
    for (t in 1:3) { s[t] ~ dnorm(m[t], num[t] * b); q[t] <- num[t] * s[t] * (s[t] - m[t]) }"""


def log_density(code, state=STATE, data=DATA):
    model = fc.Model.from_bugs(code, data)
    return model.log_density({name: value for name, value in state.items() if name in model.spec.graph.variables})


def plain(text):
    return f"model {{ {PRIORS}\n {text} }}"


def nimble(text):
    return f'library("nimble")\ncode <- nimbleCode({{ {PRIORS}\n {text} }})\nconstants <- list(N = 3)'


def value_of(text, data=DATA):
    return fc.Model.from_bugs(text, data).spec.layout.unpack(np.zeros(0))["r"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (plain("m < - a - 1.0E - 1 + 2.0 E-1; y[1] ~ dnorm(m, 1 * (a < -b) + 1)"), "y[1] ~ dnorm(a + 0.1, 1)"),
        (plain("v <- x[2]\n var <- x[3]\n data[1] <- var\n model <- v\n on ~ dexp(data[1] + model)"), "on ~ dexp(4)"),
        (plain("y ~ dnorm(a * x, b) T(o, )"), "for (i in 1:3) { y[i] ~ dnorm(a * x[i], b) T(0, ) }"),
        (plain("y[2:3] ~ dnorm(x[1:2], sd = b)"), "for (i in 2:3) { y[i] ~ dnorm(x[i - 1], 1 / b^2) }"),
        (plain("Y ~ dnorm(P, b)"), "for (i in 1:2) { for (j in 1:2) { Y[i, j] ~ dnorm(P[i, j], b) } }"),
        (plain("k[3] ~ dpois.conv(b * y[])"), "k[3] ~ dpois(5.5 * b)"),
        (plain("k[3] ~ dcat(b * Y[, ])"), "k[3] ~ dcat(c(1, 0.5, 2, 3))"),
        (plain("on ~ dexp(y[0.3 / 0.1])"), "on ~ dexp(2)"),
        (plain("s[1:3] ~ car.proper(adj, C, num, o, M, b, a)"), "s[1:3] ~ car.proper(o, C, adj, num, M, b, a)"),
        (
            nimble("s[1:3] ~ dcar_proper(o[1:3], adj = adj[1:4], num = num[1:3], tau = b, gamma = a)"),
            "s[1:3] ~ car.proper(o, C, adj, num, M, b, a)",
        ),
        (
            nimble(f"s[1:3] ~ dcar_normal(adj[1:4], num = num[1:3], tau = b); {SEEN}"),
            f"s[1:3] ~ car.normal(adj, rep(1, 4), num, b); {SEEN}",
        ),
        (nimble("y[1] ~ T(dnorm(a, sd = b), 0, Inf)"), "y[1] ~ dnorm(a, 1 / b^2) T(0, )"),
        (nimble("y[1] ~ dnorm(a, b) I(0, )"), "y[1] ~ dnorm(a, b) T(0, )"),
        (nimble("on ~ dbern(pnorm(a, 1, 2) * pnorm(b))"), "on ~ dbern(phi((a - 1) / 2) * phi(b))"),
        (nimble("on ~ dloglik(dbinom(2, 5, a, log = TRUE))"), "on ~ dloglik(logdensity.bin(2, a, 5))"),
        (
            nimble("s[1:3] ~ dflat(); y ~ dnorm(s + trunc(-b) + round(-2.5), 1)"),
            "s[1:3] ~ dflat(); y ~ dnorm(s - 4, 1)",
        ),
        (nimble("y[1] ~ dnorm(a, b) C(0, )"), "y[1] ~ dnorm(a, b)"),
        (nimble("on ~ dbern(pnorm(a, 1, 2, FALSE) * punif(a))"), "on ~ dbern(a * phi((1 - a) / 2))"),
        (nimble("on ~ dloglik(pexp(b, 2, lower.tail = 0, log.p = 1) + dpois(0, a, 1))"), "on ~ dloglik(-2 * b - a)"),
        (nimble("on ~ dloglik(dnorm(a, tau = 4, log = TRUE))"), "on ~ dloglik(logdensity.norm(a, 0, 4))"),
        (nimble("on ~ dexp((x[1:3] %*% y[1:3])[1, 1] + (Y %*% y[1:2])[2, 1] + chol(P)[2, 1])"), "on ~ dexp(16.5)"),
        (nimble("y[1:2] ~ dnorm((Y %*% x[2:3])[, 1] + (Y * a)[1:2, 2], 1)"), "y[1:2] ~ dnorm(c(7.8, 10.7), 1)"),
        (plain("on ~ dexp(inverse(P[, ], 2, 2))"), "on ~ dexp(2 / 1.75)"),
        (
            nimble(f"s[1:3] ~ dcar_normal(adj[1:4], num = num[1:3], tau = b, c = on, zero_mean = 1); {SEEN}"),
            f"s[1:3] ~ car.normal(adj, rep(1, 4), num, b); {SEEN}",
        ),
        (nimble("logit(p) ~ dnorm(a, b); on ~ dbern(p)"), "logit_p ~ dnorm(a, b); on ~ dbern(ilogit(logit_p))"),
        (nimble("if (on == 2 | FALSE) { y[1] ~ dexp(absent) } else y[1] ~ dlaplace(a, b)"), "y[1] ~ ddexp(a, b)"),
        (nimble("P[1:2, 1:2] ~ dwishart(b * diag(2), 3)"), "P[1:2, 1:2] ~ dwish(b * (Y[1:2, 1:2] == 1 || Y == 3), 3)"),
    ],
)
def test_it_means_the_plain_model(written, meant):
    assert_allclose(log_density(written), log_density(plain(meant)), 1e-12)


def test_spaces_in_data(tmp_path):
    (path := tmp_path / "data.txt").write_text(
        "list(A = structure(. Data = c(- 1, 1.0E - 1, -\n 2.0 E+1, + 4), .\n Dim = c(2, 2)))"
    )
    assert_allclose(value_of("model { r <- A[, ] }", path), [[-1, 0.1], [-20, 4]])


def test_counts_and_proportions_that_were_rounded():
    assert_allclose(log_density("model { n ~ dbin(0.5, 20) }", {}, {"n": 0.07 * 100}), stats.binom.logpmf(7, 20, 0.5))
    assert_allclose(log_density("model { p ~ ddirch(rep(1, 3)) }", {}, {"p": [0.333] * 3}), np.log(2))


@pytest.mark.parametrize(
    "values",
    [
        "list(n = 2, y = c(1, 3))\nlist(mu = 9)",
        "list(mu = 9)\nlist(n = 2, y = c(1, 3))",
        "Data:\nlist(n = 2)\ny[]\n1\n3\nEND\n\nInits for chain 1\nlist(mu = 9, new = 1)",
        "list(n = 2)\n# Data\nlist(y = c(1, 3))",
    ],
)
def test_data_in_the_models_file(values):
    code = "model { for (i in 1:n) { y[i] ~ dnorm(mu, 1) }\n mu ~ dnorm(0, 1); new ~ dnorm(mu, 1) }\n"
    model = fc.Model.from_bugs(code + values)
    assert_allclose(model.log_density({"mu": 0.5}), stats.norm.logpdf([1, 3, 0], 0.5).sum())
    assert model.code.strip() == code.strip()


@pytest.mark.parametrize(
    ("values", "given"),
    [
        ("list(y = c(1, 3))\nlist(mu = 9)", None),  # y is read by a residual, but is no parameter
        ("list(mu = 9)\nlist(y = c(1, 3))", None),
        ("list(y = c(1, 3))\nlist(mu = 9, unused = 1, r = c(0, 0))", None),
        ("list(y = c(1, 3))\n# Data-driven starting values\nlist(mu = 9)", None),
        ("# Data are in another file\nlist(mu = 9)", {"y": [1, 3]}),
    ],
)
def test_initial_values_are_not_taken_for_data_nor_data_for_them(values, given):
    code = "model { for (i in 1:2) { y[i] ~ dnorm(m, 1); r[i] <- y[i] - m }\n m <- mu; mu ~ dnorm(0, 1) }\n"
    assert set(fc.Model.from_bugs(code + values, given).data.arrays) == {"y"}


def test_what_was_changed_is_noted():
    def notes(code, data):
        return " ".join(fc.Model.from_bugs(f"model {{ {code} }}", data).spec.graph.notes)

    assert "divided by their sum" in notes("p ~ ddirch(rep(1, 3))", {"p": [0.33] * 3})
    assert not notes("p ~ ddirch(rep(1, 3))", {"p": [1 / 3] * 3})
    with pytest.raises(fc.FullcondError, match="sum"):  # too many decimals for rounding to explain it
        notes("p ~ ddirch(rep(1, 2))", {"p": [0.5123, 0.4701]})
    island = "s[1:3] ~ dcar_normal(c(2, 1), num = c(1, 1, 0), tau = 1, zero_mean = 1); y ~ dnorm(s, 1)"
    assert "no neighbours" in notes(island, DATA)


@pytest.mark.parametrize(
    "new", ["s ~ spatial.unipred(0, 1, 0, y[])", "s[1:2] ~ spatial.pred(o[1:2], M[1:2], o[1:2], y)"]
)
def test_a_prediction_at_an_old_point_is_its_value(new):
    model = fc.Model.from_bugs(f"model {{ y[1:3] ~ spatial.exp(o, x, k, 2, 0.7, 1); {new} }}", DATA)
    assert_allclose(model.sample(500, seed=1, cores=1)["s[1]"], 2.5, atol=1e-3)


def test_a_list_that_may_be_either_needs_a_heading():
    with pytest.raises(fc.FullcondError, match="data or initial values"):
        fc.Model.from_bugs("model { y ~ dnorm(mu, s); mu ~ dnorm(0, 1) }\nlist(s = 2)\nlist(y = 1)")


def test_functions_of_a_nodes_distribution():
    functions = "cumulative(y[2], 2), density(y[3], 2), deviance(y[1], 2), R(y[2], 2), hrf(y[3], 2)"
    found = value_of(f"model {{ for (i in 1:3) {{ y[i] ~ dnorm(x[i], 1) T(0, ) }}\n r <- c({functions}) }}")
    one, two, three = (stats.truncnorm(-mean, np.inf, mean) for mean in DATA["x"])
    assert_allclose(found, [two.cdf(2), three.pdf(2), -2 * one.logpdf(2), two.sf(2), three.pdf(2) / three.sf(2)])


@pytest.mark.parametrize(
    ("call", "correlation"),
    [
        ("spatial.exp(o, x, k, 2, 0.7, 1.5)", lambda d: np.exp(-((0.7 * d) ** 1.5))),
        ("spatial.disc(o, x, k, 2, 9)", lambda d: 2 / np.pi * (np.arccos(d / 9) - d / 9 * np.sqrt(1 - (d / 9) ** 2))),
    ],
)
@pytest.mark.parametrize(
    "new", ["s[1:2] ~ spatial.pred(o[1:2], M[1:2], C[2:3], y[])", "s ~ spatial.unipred(0, 1, 0.5, y[])"]
)
def test_a_field_and_its_predictions_are_one_normal(call, correlation, new):
    values = [*DATA["y"], 0.2, 0.5][: 4 if "uni" in new else 5]
    points = np.array([1j, 1, 3 + 3j, 1 + 0.5j, 0.5 + 0.5j])[: len(values)]
    exact = stats.multivariate_normal(cov=correlation(np.abs(points[:, None] - points)) / 2).logpdf(values)
    assert_allclose(log_density(f"model {{ y[1:3] ~ {call}; {new} }}", {"s": np.squeeze(values[3:])}), exact)


def assert_mean(fit, name, exact):
    assert fit.converged
    draws = fit[name]
    assert abs(draws.mean() - exact) < 5 * draws.std() / np.sqrt(400)  # converged means an effective size of 400


def test_the_multivariate_car_has_its_exact_posterior():
    code = "model { S[1:2, 1:3] ~ mv.car(adj, rep(1, 4), num, P); Z ~ dnorm(S, 4) }"
    seen = np.array([[1.0, 2, -3], [0.5, -2, 1.5]])  # the rows sum to 0, so the constraint leaves the mean alone
    precision = np.kron(DATA["P"], [[1, -1, 0], [-1, 2, -1], [0, -1, 1]]) + 4 * np.eye(6)
    fit = fc.Model.from_bugs(code, DATA | {"Z": seen}).sample(seed=1, cores=1)
    assert_mean(fit, "S[2, 2]", np.linalg.solve(precision, 4 * seen.ravel())[4])
    assert_allclose(fit["sum(S[2, ])"], 0, atol=1e-9)


def test_a_censored_vector():
    code = "model { z[1:2] ~ dmnorm(m[], P[, ]) C(lo[], ); m[1:2] ~ dnorm(0, 1) }"
    rng = np.random.default_rng(0)
    m = rng.normal(size=(400_000, 2))
    z = m + rng.multivariate_normal([0, 0], np.linalg.inv(DATA["P"]), len(m))
    fit = fc.Model.from_bugs(code, DATA | {"lo": [1, 0]}).sample(seed=1, cores=1)
    assert_mean(fit, "m[1]", m[(z > [1, 0]).all(axis=1), 0].mean())


@pytest.mark.parametrize(
    ("code", "name", "exact"),
    [
        ("a ~ dunif(0, min(b, d)); b ~ dunif(a, 1); d ~ dunif(a, 1)", "b", 5 / 8),
        ("a ~ dnorm(0, 1) T(, b); b ~ dnorm(0, 1) T(a, )", "b", 1 / np.sqrt(np.pi)),
        ("a ~ dnorm(0, 1); b ~ dnorm(0, 1); k[3] ~ dsum(2 * a, 3 * b)", "b", 9 / 13),
        ("b ~ dhalfflat(); k[3] ~ dpois(b)", "b", 4),
        ("n[1:2, 1:2] ~ dpois(1); for (i in 1:2) { R[i] ~ sum(n[i, ]); K[i] ~ sum(n[, i]) }", "n[1, 1]", 1.2),
    ],
)
def test_exact_means(code, name, exact):
    data = DATA | {"R": [2, 3], "K": [3, 2]}
    assert_mean(fc.Model.from_bugs(f"model {{ {code} }}", data).sample(seed=1, cores=1), name, exact)


@pytest.mark.parametrize("precision", ["b ~ dgamma(2, 3)", "b ~ dgamma(2 + 1, 3 + sum(q[]) / 2)"])
def test_a_walk_by_its_conditionals_is_the_walk(precision):
    steps = "b ~ dgamma(2, 3); s[1] ~ dflat(); for (t in 2:3) { s[t] ~ dnorm(s[t - 1], b) }"
    assert_allclose(
        log_density(f"model {{ {WALK}; {precision}; {SEEN} }}"), log_density(f"model {{ {steps}; {SEEN} }}")
    )


def test_the_precision_of_such_a_walk_is_conjugate():
    model = fc.Model.from_bugs(f"model {{ {WALK}; b ~ dgamma(2, 3); {SEEN} }}", DATA)
    assert "b | rest ~ Gamma(shape = 3," in str(model.explain("b"))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("a ~ dunif(0, b); b ~ dunif(0, a)", "only one of the two"),
        ("a ~ dunif(b, b); b ~ dunif(a, a)", "no values can be in this order"),
        ("a ~ dunif(0, b); b ~ dunif(2 * a, 9)", "a bound is not"),
        ("a ~ dunif(0, b); b ~ dunif(a, top); top ~ dexp(1)", "only one of the two"),
        ("s[1] ~ dnorm(s[2] / 2, 1); s[2] ~ dnorm(s[1] / 3, 1)", "disagree"),
        ("s[1] ~ dnorm(2 * s[2], 1); s[2] ~ dnorm(2 * s[1], 1)", "without limit"),
        (f"{WALK}; b ~ dgamma(3, 3 + sum(q[])); {SEEN}", "not one that a gamma prior"),
        ("n[1:3, 1:3] ~ dpois(1); for (i in 1:3) { num[i] ~ sum(n[i, ]); K[i] ~ sum(n[, i]) }", "2 by 2"),
        ("s[1] ~ dnorm(s[2] / 2, 1 + step(b - 1)); s[2] ~ dnorm(s[1] / 2, 1); b ~ dexp(1)", "not fixed multiples"),
        (f"s[1:3] ~ dcar_normal(adj, num = num, tau = 1, c = 2); {SEEN}", "the deficit in rank, is 1"),
        ("for (i in 1:2) { num[i] ~ dcat(Y[, ]) }", "Index it by the loop's counter"),
        ("a ~ dnorm((Y %*% Y)[3, 1], 1)", "lie within"),
        ("a ~ dnorm((Y %*% y[1:2])[2, 2], 1)", "do not fit"),
        ("y ~ spatial.exp(o, x, k, 2, 1, 1); a ~ spatial.unipred(0, 1, 1, y[c(3, 2, 1)])", "all of a `spatial.exp`"),
        ("D(u[1], t) <- -u[1]", "differential equations"),
        ("a ~ dnorm(cumulative(a, 1), 1)", "in terms of itself"),
        ("a <- cumulative(x[1], 1)", "must be a random node"),
    ],
)
def test_refusals(code, words):
    with pytest.raises(fc.FullcondError, match=words):
        fc.Model.from_bugs(f"model {{ {code} }}", DATA | {"K": [1, 1, 2]})


@pytest.mark.parametrize("sign", ["~", "<-"])
def test_no_other_distribution_is_offered_for_one_that_is_lacking(sign):
    unknown = ["dzipois", "dhalfnorm", "dskewnorm"] if sign == "~" else []
    for name in [*LACKING, *unknown]:
        with pytest.raises(fc.FullcondError) as caught:
            fc.Model.from_bugs(f"model {{ a {sign} {name}(1) }}")
        assert "Did you mean" not in str(caught.value)
        assert (name in unknown) != ("does not have" in str(caught.value))
