"""Each scalar distribution against scipy, in BUGS's parameterisation: by hand, and as a model runs it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import fullcond as fc
from fullcond.distributions import Lifetime, Observable
from fullcond.distributions.base import by_name
from support import densities
from support.geweke import assert_invariant

EXAMPLES = {
    "dnorm": (0.4, 2.5),
    "dlnorm": (0.4, 2.5),
    "dt": (0.4, 2.5, 3.5),
    "dnt": (0.9, 2.5, 3.5),
    "dcauchy": (0.4, 2.5),
    "dlogis": (0.4, 2.5),
    "ddexp": (0.4, 2.5),
    "dunif": (-0.4, 2.5),
    "dbeta": (1.4, 2.5),
    "dgamma": (1.4, 2.5),
    "dexp": (2.5,),
    "dchisqr": (3.5,),
    "dnchisqr": (3.5, 2.5),
    "df": (3.5, 6.5),
    "df.scaled": (3.5, 6.5, 0.4, 2.5),
    "dweib": (1.4, 2.5),
    "dweib.scale": (1.4, 2.5),
    "dgen.gamma": (1.4, 2.5, 1.7),
    "dpar": (2.5, 1.4),
    "dinvgamma": (2.5, 1.4),
    "dinvgauss": (1.4, 2.5),
    "drecipinvgauss": (1.4, 2.5),
    "dinvchisq": (5.5, 1.4),
    "drootinvgamma": (2.5, 1.4),
    "dscaled.gamma": (1.4, 3.5),
    "dgev": (0.4, 1.4, 0.2),
    "dgpar": (0.4, 1.4, 0.2),
    "dbern": (0.3,),
    "dbin": (0.3, 9),
    "dpois": (3.5,),
    "dnegbin": (0.3, 2.5),
    "dgeom": (0.3,),
    "dgeom0": (0.3,),
    "dbetabin": (1.4, 2.5, 9),
    "dhyper.groups": (9, 7, 8, 1.4),
    "dhyper.total": (9, 8, 15, 1.4),
}
AWKWARD = [
    ("dgev", (0.4, 1.4, -0.3)),
    ("dgev", (0.4, 1.4, 0)),
    ("dgpar", (0.4, 1.4, -0.3)),
    ("dgpar", (0.4, 1.4, 0)),
    ("dnt", (-3, 4, 1)),
    ("dnt", (12, 1, 60)),
    ("dnt", (0.1, 1, 0.6)),
    ("dnchisqr", (0.7, 0)),
    ("dnchisqr", (2, 3000)),
]
EACH = pytest.mark.parametrize("name", EXAMPLES)
LEVELS = np.array([0.001, 0.13, 0.52, 0.91, 0.999])


def frozen(name, parameters):
    family, *arguments = densities.SCALAR[name](*parameters)
    return family(*arguments)


def written(name, parameters):
    return f"{name}({', '.join(map(str, parameters))})"


def test_every_scalar_distribution_has_an_example():
    others = {by_name()[name] for name in ("dcat", "dordered.logit", "dflat", "dreciprocal", "dloglik")}
    others |= {by_name()[name] for name in by_name() if name.endswith((".probit", ".zi", ".hurdle"))}  # tested apart
    others |= {family for family in by_name().values() if issubclass(family, Lifetime)}  # in test_lifetimes.py
    others |= {by_name()["dhalfflat"], by_name()["dpois.conv"]}  # in test_dialects.py
    scalars = {family for family in by_name().values() if not family.value_rank and not issubclass(family, Observable)}
    assert {by_name()[name] for name in EXAMPLES} == scalars - others


@pytest.mark.parametrize(
    "names",
    [
        "dbin dbinom",
        "dchisqr dchisq",
        "dnchisqr dnchisq",
        "dweib dweibull",
        "dgen.gamma dggamma gen.gamma",
        "dnegbin dnbinom",
        "dmulti dmultinom",
        "ddirch ddirich",
        "dmt dmvt",
    ],
)
def test_aliases(names):
    assert len({by_name()[name] for name in names.split()}) == 1


@EACH
@settings(max_examples=8, derandomize=True, deadline=None)
@given(factors=st.lists(st.floats(0.3, 3), min_size=4, max_size=4), level=st.floats(0.001, 0.999))
def test_density_by_hand(name, factors, level):
    parameters = [x if isinstance(x, int) else x * factor for x, factor in zip(EXAMPLES[name], factors, strict=False)]
    x = float(frozen(name, parameters).ppf(level))
    assert_allclose(by_name()[name](*parameters).log_density(x), densities.log_density(name, x, parameters), 1e-7, 1e-9)


@pytest.mark.parametrize(("name", "parameters"), [*EXAMPLES.items(), *AWKWARD])
def test_density_cdf_and_quantile_functions(name, parameters):
    exact, stem, rest = frozen(name, parameters), name[1:], ", ".join(map(str, parameters))
    x = exact.ppf(LEVELS)
    lines = [f"d[i] <- {name}(x[i], {rest})", f"l[i] <- logdensity.{stem}(x[i], {rest})"]
    expected = {"l": [densities.log_density(name, value, parameters) for value in x]}
    expected["d"] = np.exp(expected["l"])
    if name != "dbern":
        lines += [f"p[i] <- p{stem}(x[i], {rest})", f"q[i] <- q{stem}(level[i], {rest})"]
        lines += [f"ends[i] <- p{stem}(1.0E9 * (i - 3)^3, {rest})"]
        expected |= {"p": exact.cdf(x), "q": x}
    model = fc.Model.from_bugs(f"model {{ for (i in 1:5) {{ {'; '.join(lines)} }} }}", {"x": x, "level": LEVELS})
    found = model.spec.layout.unpack(np.zeros(0))
    for node, values in expected.items():
        assert_allclose(found[node], values, 1e-6, 1e-9, err_msg=node)
    if name != "dbern":
        assert_allclose(found["ends"][[0, 4]], [0, 1], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        (name, bounds)
        for name in EXAMPLES
        for bounds in ("", "T(a, )", "T(, b)", "T(a, b)")
        if name != "dbern" or not bounds
    ],
)
def test_draws_and_truncation(name, bounds):
    """The draws are the Rust engine's, of a node with no data below it."""
    parameters, size = EXAMPLES[name], 100 if bounds and name in ("dnt", "dnchisqr") else 4000
    exact = frozen(name, parameters)
    a, b = exact.ppf([0.4, 0.93])
    lower, upper = a if "a" in bounds else -np.inf, b if "b" in bounds else np.inf
    model = fc.Model.from_bugs(f"model {{ x ~ {written(name, parameters)} {bounds} }}", {"a": a, "b": b})
    for x in (a, b, exact.median()):
        assert_allclose(
            model.log_density({"x": x}), densities.log_density(name, x, parameters, lower, upper), 1e-6, 1e-12
        )

    draws = model.sample(size, chains=1, warmup=0, seed=1, plan="textbook")["x"].ravel()
    assert lower <= draws.min() <= draws.max() <= upper
    is_count = isinstance(exact.dist, stats.rv_discrete)
    below, points = exact.cdf(lower - is_count), np.unique(np.quantile(draws, LEVELS[1:4], method="lower"))
    share = (exact.cdf(points) - below) / (exact.cdf(upper) - below)
    observed = (draws[:, None] <= points).mean(axis=0)
    assert np.abs(observed - share).max() < np.sqrt(np.log(2 / 1e-7) / (2 * size))  # Dvoretzky-Kiefer-Wolfowitz


@EACH
def test_samplers_on_it_as_a_prior_and_as_a_child(name):
    """Its first parameter is unknown, and so is its value, which is seen through noise."""
    first, *rest = EXAMPLES[name]
    position = -1 if isinstance(first, int) else 0
    parameters = [*map(str, (first, *rest))]
    parameters[position] += " * u"
    code = f"model {{ u ~ dunif(0.6, 1.4)\n x ~ {written(name, parameters)}\n y ~ dt(x, 0.5, 4) }}"
    assert_invariant(code, {"y": float(frozen(name, EXAMPLES[name]).ppf(0.7))}, replicates=1500)


@EACH
def test_the_centre_is_a_place_to_start(name):
    distribution = by_name()[name](*EXAMPLES[name])
    assert distribution.support.lower <= distribution.centre <= distribution.support.upper
    assert distribution.support.contains(distribution.sample(0))
