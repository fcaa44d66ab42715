"""Families of small models. Each is a function from a random generator to a case."""

from dataclasses import replace

import numpy as np
from scipy import special, stats

from . import marginals
from .case import Case
from .choices import deviation, digits, pick, positive, precision, probability, real
from .statements import evaluate

FAMILIES = {}
_INTERCEPT = "mu ~ dnorm(0, 1.0E-6)"  # as marginals.VAGUE has it


def family(function):
    FAMILIES[function.__name__] = function
    return function


def numbered(seed, number):
    """A family's name, and a case of it. The families take turns."""
    name = list(FAMILIES)[number % len(FAMILIES)]
    return name, FAMILIES[name](np.random.default_rng([seed, number]))


@family
def location(rng):
    """A few measurements in any unit, some of them outliers or missing."""
    n, unit = pick(rng, 1, 2, 3, 5, 10, 30), pick(rng, 1, 1, 1, 1, 100, 1e3, 1e-6, 1e6)
    y = rng.normal(pick(rng, 0, 3, 50, 500), 1, n) + pick(rng, 0, 0, 30) * (rng.random(n) < 0.4)
    y = np.r_[digits(y * unit), [np.nan] * pick(rng, 0, 0, 2)]
    heavy = ["dt(mu, tau, 1)", "dt(mu, tau, 4)", "ddexp(mu, sqrt(tau))", "dlogis(mu, sqrt(tau))"]
    law = pick(rng, "dnorm(mu, tau)", "dnorm(mu, tau)", *heavy)
    return Case([real(rng, "mu"), *precision(rng, "tau")], [f"y[i] ~ {law}"], {"y": y})


@family
def bimodal(rng):
    """One unknown, with two clusters of data or two roots."""
    centres = pick(rng, 5, 20, 300) * np.repeat([1, pick(rng, -1, 0, 3, 1)], 2)
    roots = ["dnorm(mu * mu, 1)", "dnorm(abs(mu - 3), 4)", "dt(1000 / mu, 1, 2)"]
    law = pick(rng, "dt(mu, 1, 1)", "dt(mu, 100, 3)", *roots)
    return Case([real(rng, "mu")], [f"y[i] ~ {law}"], {"y": digits(rng.normal(centres, 0.5))})


@family
def glm(rng):
    """Counts or binary data, on a predictor that may be uncentred or may separate them."""
    t = np.sort(rng.normal(size=pick(rng, 3, 5, 8, 15)))
    x = digits(t * pick(rng, 1, 1, 1, 100, 1e-3) + pick(rng, 0, 0, 10, 2000))
    if rng.random() < 0.35:
        link, law, y = "exp", "dpois(m[i])", rng.poisson(np.exp(pick(rng, -3, -1, 1, 6) + pick(rng, 0, 1) * t))
    else:
        trials, link = pick(rng, 1, 1, 5), pick(rng, "ilogit", "ilogit", "phi", "icloglog")
        law = "dbern(m[i])" if trials == 1 else f"dbin(m[i], {trials})"
        y = rng.binomial(trials, special.expit(pick(rng, 0, 0, -3) + pick(rng, 1, 50) * t))
    rows = [f"m[i] <- {link}(a + b * x[i])", f"y[i] ~ {law}"]
    return Case([real(rng, "a"), real(rng, "b")], rows, {"x": x, "y": y})


_CURVES = [
    *("a * b * x[i]", "a * (x[i] - b)", "a + b * b * x[i]", "a + exp(b) * x[i]", "a / b + 0.1 * a * x[i]"),
    *("a * exp(-b * x[i])", "a * (1 - exp(-b * x[i]))", "a * x[i] / (abs(b) + x[i])", "a * pow(x[i], b)"),
    *("a * ilogit(x[i] - b)", "a * abs(x[i] - b)", "a * step(x[i] - b)", "a * max(0, x[i] - b)"),
    *("max(a, b * x[i])", "min(a, b * x[i])"),
]


def _curve(rng, sd):
    """A mean, priors for its two unknowns, and data."""
    mean, x = pick(rng, *_CURVES), np.sort(rng.uniform(0.2, 5, pick(rng, 3, 6, 10))).round(2)
    y = digits(rng.normal(evaluate(mean, {"a": rng.uniform(1, 5), "b": rng.uniform(0.3, 2.5), "x": x}), sd))
    return mean, [pick(rng, real, real, positive)(rng, "a"), pick(rng, real, positive)(rng, "b")], {"x": x, "y": y}


@family
def curve(rng):
    """A nonlinear regression with known noise."""
    mean, priors, data = _curve(rng, sd := pick(rng, 0.1, 0.5, 1))
    return Case(priors, [f"y[i] ~ dnorm({mean}, {sd**-2:g})"], data)


@family
def noisy_curve(rng):
    """Three unknowns, of which the precision can explain the data by itself."""
    (mean, priors, data), shape = _curve(rng, pick(rng, 0.1, 0.5)), pick(rng, 0.001, 0.1)

    def marginal(v):
        return marginals.unknown_precision(v["y"] - evaluate(mean, v), shape)

    return Case(priors, [f"y[i] ~ dnorm({mean}, tau)"], data, [f"tau ~ dgamma({shape}, {shape})"], marginal)


@family
def basis_curve(rng):
    """Four or five unknowns: a wave, a bump, a decay or a hinge, whose linear coefficients are normal."""
    terms = pick(
        rng,
        ["1", "sin(w * x[i])", "cos(w * x[i])"],
        ["1", "exp(-pow(x[i] - w, 2))"],
        ["1", "exp(-w * x[i])"],
        ["1", "x[i]", "max(0, x[i] - w)"],
    )
    x, sd = np.sort(rng.uniform(0, 8, pick(rng, 8, 14))).round(2), pick(rng, 10, 1000)
    truth = {"w": rng.uniform(0.5, 4), "x": x}
    y = digits(rng.normal(sum(rng.normal(0, 3) * evaluate(term, truth) for term in terms), pick(rng, 0.2, 1)))
    mean = " + ".join(f"b[{k}] * {term}" for k, term in enumerate(terms, 1))
    return Case(
        [pick(rng, "w ~ dunif(0, 8)", "w ~ dexp(0.5)"), *precision(rng, "tau")],
        [f"y[i] ~ dnorm({mean}, tau)"],
        {"x": x, "y": y},
        [f"for (k in 1:{len(terms)}) {{ b[k] ~ dnorm(0, {sd**-2:f}) }}"],
        lambda v: marginals.linear_model(y, [sd * evaluate(term, v) for term in terms], v["tau"]),
    )


@family
def censored(rng):
    """Lifetimes, of which up to all are censored."""
    y = digits(rng.weibull(1.5, pick(rng, 3, 6, 12)) * pick(rng, 1, 1, 30, 1000))
    shape, rate, normal = positive(rng, "v"), positive(rng, "r"), [real(rng, "mu"), *precision(rng, "tau")]
    priors, law = pick(
        rng,
        ([rate], "dexp(r)"),
        ([shape, rate], "dweib(v, r)"),
        ([shape, real(rng, "b")], "dweib(v, exp(b))"),
        ([shape, rate], "dgamma(v, r)"),
        (normal, "dlnorm(mu, tau)"),
        (normal, "dnorm(mu, tau)"),
    )
    limit = digits(np.full(len(y), np.quantile(y, pick(rng, 0, 0.3, 0.7)) * 0.99))
    data = {"y": np.where(y > limit, np.nan, y), "limit": limit, "over": y > limit}
    return Case(priors, [f"y[i] ~ {law}", "over[i] ~ dinterval(y[i], limit[i])"], data)


@family
def bounded(rng):
    """Truncation, and supports or tails that depend on the unknowns."""
    y, mu = digits(1 + rng.gamma(pick(rng, 1, 4), pick(rng, 0.1, 1, 20), pick(rng, 3, 6, 12))), real(rng, "mu")
    priors, law = pick(
        rng,
        ([mu, *precision(rng, "tau")], "dnorm(mu, tau) T(1,)"),
        ([mu], "dnorm(mu, 1) T(1,)"),
        ([positive(rng, "b")], "dunif(0, b)"),
        ([positive(rng, "a"), positive(rng, "b")], "dpar(a, b)"),
        ([mu, positive(rng, "w")], "dunif(mu - w, mu + w)"),
        ([mu, positive(rng, "k")], "dt(mu, 1, k)"),
    )
    return Case(priors, [f"y[i] ~ {law}"], {"y": y})


@family
def mixture(rng):
    """Two components, zero inflation and occupancy."""
    n = pick(rng, 4, 8, 14)
    z = rng.random(n) < pick(rng, 0.1, 0.5)
    y, p, a, b = digits(rng.normal(z * pick(rng, 0, 3, 10))), probability(rng, "p"), real(rng, "a"), real(rng, "b")
    rates = [positive(rng, "a"), positive(rng, "b")]
    priors, weight, law, y = pick(
        rng,
        ([a, b], "0.3", "dnorm(a * (1 - z[i]) + b * z[i], 1)", y),
        ([a, rates[1]], "0.5", "dnorm(a + b * z[i], 1)", y),
        ([p, b], "p", "dnorm(b * z[i], 1)", y),
        ([a, *precision(rng, "tau")], "0.1", "dnorm(a, ifelse(z[i], tau, 1))", y),
        ([p, rates[0]], "p", "dpois(a * z[i])", z * rng.poisson(pick(rng, 0.7, 5), n)),
        ([a, b], "ilogit(a)", "dbin(z[i] * ilogit(b), 4)", z * rng.binomial(4, 0.4, n)),
        (rates, "0.3", "dpois(a * (1 - z[i]) + b * z[i])", rng.poisson(2 + 6 * z)),
    )
    return Case(priors, [f"z[i] ~ dbern({weight})", f"y[i] ~ {law}"], {"y": y})


@family
def change_point(rng):
    n = pick(rng, 4, 7)
    rise, reals = pick(rng, 0, 1, 4) * (np.arange(n) > n // 2), [real(rng, "a"), real(rng, "b")]
    priors, law, y = pick(
        rng,
        ([positive(rng, "a"), positive(rng, "b")], "dpois(ifelse(i <= k, a, b))", rng.poisson(1 + 2 * rise)),
        (reals, "dnorm(a + b * step(i - k - 0.5), 1)", digits(rng.normal(rise))),
        (reals, "dpois(exp(a + b * step(i - k)))", rng.poisson(1 + 2 * rise)),
    )
    return Case(["k ~ dcat(w[])", *priors], [f"y[i] ~ {law}"], {"y": y, "w": np.ones(n)})


@family
def switch(rng):
    """An indicator that turns a predictor off."""
    x = rng.normal(size=pick(rng, 4, 7)).round(2)
    y = digits(rng.normal(pick(rng, 0, 0.5, 2) * x))
    priors, law, y = pick(
        rng,
        (precision(rng, "tau"), "dnorm(g * b * x[i], tau)", y),
        ([], "dbern(ilogit(g * b * x[i]))", y > 0),
        ([real(rng, "c")], "dnorm(g * b * exp(c * x[i]), 1)", y),
    )
    return Case(["g ~ dbern(0.5)", real(rng, "b"), *priors], [f"y[i] ~ {law}"], {"x": x, "y": y})


@family
def unknown_trials(rng):
    priors = ["N ~ " + pick(rng, "dpois(20)", "dpois(100)", "dnegbin(0.05, 1)"), probability(rng, "p")]
    return Case(priors, ["y[i] ~ dbin(p, N)"], {"y": rng.binomial(30, 0.3, pick(rng, 4, 7))})


@family
def beta_binomial(rng):
    y = rng.binomial(10, special.expit(rng.normal(pick(rng, -2, 0, 1.5), pick(rng, 0, 1), pick(rng, 3, 5, 10))))

    def marginal(v):
        a, b, rising = v["a"], v["b"], marginals.log_rising
        return rising(a, y) + rising(b, 10 - y) - rising(a + b, np.full(len(y), 10))

    rows = ["p[i] ~ dbeta(a, b)", "y[i] ~ dbin(p[i], 10)"]
    return Case([positive(rng, "a"), positive(rng, "b")], rows, {"y": y}, marginal=marginal)


@family
def gamma_poisson(rng):
    y = rng.poisson(rng.lognormal(pick(rng, -2, 0, 1.5), pick(rng, 0, 1), pick(rng, 3, 5, 10)))

    def marginal(v):
        return marginals.log_rising(v["a"], y) - v["a"] * np.log1p(1 / v["b"]) - y * np.log1p(v["b"])

    rows = pick(rng, ["m[i] ~ dgamma(a, b)", "y[i] ~ dpois(m[i])"], ["y[i] ~ dnegbin(b / (1 + b), a)"])
    return Case([positive(rng, "a"), positive(rng, "b")], rows, {"y": y}, marginal=marginal)


def _normal_effects(rng, design, effects, mean, data):
    """Data on any scale, with an intercept, effects of precision `tu` and noise of precision `tau`."""
    signal = 5 + design @ rng.normal(0, pick(rng, 0, 1, 10), design.shape[1])
    y = digits(rng.normal(signal) * pick(rng, 1, 1, 1, 1e-6, 100, 1e4))
    priors, rows = precision(rng, "tau") + precision(rng, "tu"), [f"y[i] ~ dnorm({mean}, tau)"]
    return Case(priors, rows, {"y": y, **data}, [_INTERCEPT, effects], marginals.normal_effects(y, design))


@family
def groups(rng):
    count = pick(rng, 2, 3, 6)
    group = np.repeat(np.arange(count), pick(rng, 1, 2, 5))
    effects = f"for (j in 1:{count}) {{ u[j] ~ dnorm(mu, tu) }}"
    return _normal_effects(rng, np.eye(count)[group], effects, "u[g[i]]", {"g": group + 1})


@family
def ridge_regression(rng):
    design = rng.normal(size=(pick(rng, 4, 10), pick(rng, 2, 3, 6))).round(2)
    effects = f"for (j in 1:{design.shape[1]}) {{ u[j] ~ dnorm(0, tu) }}"
    return _normal_effects(rng, design, effects, "mu + inprod(X[i, ], u[])", {"X": design})


@family
def random_walk(rng):
    n = pick(rng, 6, 9, 18)
    effects = f"u[1] ~ dnorm(mu, tu); for (j in 2:{n}) {{ u[j] ~ dnorm(u[j - 1], tu) }}"
    return _normal_effects(rng, np.tri(n), effects, "u[i]", {})


@family
def correlated_effects(rng):
    """A line for each group, on a predictor such as the calendar year."""
    count, x = pick(rng, 4, 10, 25), np.arange(5.0) + pick(rng, -2, 10, 100, 2000)
    levels, slopes = rng.normal(size=(2, count, 1)) * [[[pick(rng, 0.5, 3)]], [[pick(rng, 0, 0.3, 1)]]]
    y = digits(rng.normal(levels + slopes * (x - x.mean())))
    pair = "a[j] ~ dnorm(0, pow(sa, -2)); b[j] ~ dnorm(rho * sb / sa * a[j], 1 / (sb * sb * (1 - rho * rho)))"
    return Case(
        [deviation(rng, "sa"), deviation(rng, "sb"), "rho ~ dunif(-1, 1)"],
        ["y[i] ~ dnorm(a[g[i]] + b[g[i]] * t[i], 1)"],
        {"y": y.ravel(), "t": np.tile(x, count), "g": np.repeat(np.arange(count) + 1, len(x))},
        [f"for (j in 1:{count}) {{ {pair} }}"],
        lambda v: marginals.correlated_lines(x, y, v["sa"], v["sb"], v["rho"]),
    )


@family
def glmm(rng):
    """Counts with a normal effect for each of up to 40 groups."""
    u = rng.normal(pick(rng, -2, 0, 1), pick(rng, 0, 0.5, 2), pick(rng, 4, 15, 40)).clip(max=3)
    counts, successes = rng.poisson(np.exp(u)), rng.binomial(8, special.expit(u))
    law, y, log_likelihood = pick(
        rng,
        ("dpois(exp({}))", counts, lambda u: counts * u - np.exp(u)),
        ("dbin(ilogit({}), 8)", successes, lambda u: successes * u + 8 * special.log_expit(-u)),
    )
    mean, predictor = pick(rng, ("mu", "u[i]"), ("0", "mu + u[i]"))
    rows = [f"u[i] ~ dnorm({mean}, tau)", f"y[i] ~ {law.format(predictor)}"]
    priors = [real(rng, "mu"), *precision(rng, "tau")]
    return Case(priors, rows, {"y": y}, marginal=marginals.over_normal_effects(log_likelihood))


@family
def measurement_error(rng):
    """A regression on a predictor that is seen with noise of variance 1."""
    sd = pick(rng, 0.5, 1, 3)
    truth = rng.normal(0, sd, pick(rng, 5, 10, 25))
    seen, y = digits(rng.normal(truth)), digits(rng.normal(2 + pick(rng, 0, 1, 5) * truth, pick(rng, 0.2, 1)))
    share = sd**2 / (1 + sd**2)  # given what is seen, a true value has mean `share * seen` and variance `share`

    def marginal(v):
        variance, residuals = 1 / v["tau"] + share * v["b"] ** 2, y - v["b"] * share * seen
        mean = residuals.mean(axis=1, keepdims=True)
        within = ((residuals - mean) ** 2).sum(axis=1, keepdims=True) / variance + (len(y) - 1) * np.log(variance)
        return stats.norm.logpdf(mean, 0, np.sqrt(1 / marginals.VAGUE + variance / len(y))) - within / 2

    rows = [f"t[i] ~ dnorm(0, 1 / {sd**2})", "seen[i] ~ dnorm(t[i], 1)", "y[i] ~ dnorm(mu + b * t[i], tau)"]
    return Case([real(rng, "b"), *precision(rng, "tau")], rows, {"seen": seen, "y": y}, [_INTERCEPT], marginal)


@family
def state_space(rng):
    """An autoregression that is seen with noise, whose precision may be unknown too."""
    n, phi = pick(rng, 8, 20), pick(rng, -0.7, 0.3, 0.95)
    lags = np.subtract.outer(np.arange(n), np.arange(n))
    y = digits(rng.normal(np.tril(phi ** np.abs(lags)) @ rng.normal(0, pick(rng, 0.3, 1, 4), n)))
    noise = pick(rng, ["tau <- 1"], ["tau <- 1"], precision(rng, "tau"))
    return Case(
        [pick(rng, "phi ~ dunif(-1, 1)", "phi ~ dnorm(0, 1)"), *precision(rng, "tu"), *noise],
        ["y[i] ~ dnorm(u[i], tau)"],
        {"y": y},
        [f"u[1] ~ dnorm(0, 0.01); for (t in 2:{n}) {{ u[t] ~ dnorm(phi * u[t - 1], tu) }}"],
        lambda v: marginals.kalman_filter(y, v["phi"], 1 / v["tu"], 1 / v["tau"], 100),
    )


@family
def hidden_markov(rng):
    """Two regimes, one with a known mean."""
    n = pick(rng, 10, 25)
    y = digits(rng.normal(pick(rng, 0, 2, 6) * (np.cumsum(rng.random(n) < 0.2) % 2)))
    chain = f"s[1] ~ dbern(0.5); for (t in 2:{n}) {{ s[t] ~ dbern(ifelse(s[t - 1], stay, 1 - stay)) }}"
    return Case(
        [real(rng, "b"), probability(rng, "stay")],
        ["y[i] ~ dnorm(b * s[i], 1)"],
        {"y": y},
        [chain],
        lambda v: marginals.forward_algorithm(y, (0, v["b"]), v["stay"]),
    )


@family
def beside_a_large_model(rng):
    """One of the hardest families, in one text with an unrelated Poisson GLMM."""
    case = pick(rng, location, bimodal, curve, noisy_curve, mixture, switch, groups)(rng)
    large = [
        "level ~ dnorm(0, 0.1); spread ~ dexp(1)",
        "for (j in 1:100) { effect[j] ~ dnorm(level, pow(spread, -2)); count[j] ~ dpois(exp(effect[j])) }",
    ]
    counts = rng.poisson(rng.lognormal(2, 0.7, 100))
    return replace(case, data={**case.data, "count": counts}, others=[*case.others, *large])
