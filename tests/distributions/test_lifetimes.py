"""The reliability distributions, against the densities that OpenBUGS's manual prints and their integrals."""

import numpy as np
import pytest
from numpy import exp, pi, sqrt
from numpy.testing import assert_allclose
from scipy import integrate

import fullcond as fc
from fullcond.distributions import Lifetime
from fullcond.distributions.base import by_name
from support.geweke import assert_invariant

a, b, c = 1.7, 0.6, 0.3
MANUAL = {
    "dbs": lambda x: (x + b) / (sqrt(2 * pi * x**3) * 2 * a * sqrt(b)) * exp(-(x / b + b / x - 2) / (2 * a**2)),
    "dburrX": lambda x: 2 * a * b**2 * x * exp(-((b * x) ** 2)) * (1 - exp(-((b * x) ** 2))) ** (a - 1),
    "dburrXII": lambda x: a * b * x ** (b - 1) * (1 + x**b) ** -(a + 1),
    "dexp.power": lambda x: a * b**a * x ** (a - 1) * exp((b * x) ** a) * exp(1 - exp((b * x) ** a)),
    "dexp.weib": lambda x: a * b * x ** (a - 1) * exp(-(x**a)) * (1 - exp(-(x**a))) ** (b - 1),
    "dext.exp": lambda x: a * b * exp(-b * x) / (1 - (1 - a) * exp(-b * x)) ** 2,
    "dext.weib": lambda x: b * a * x ** (a - 1) * exp(-(x**a)) / (1 - (1 - b) * exp(-(x**a))) ** 2,
    "dflex.weib": lambda x: (a + b / x**2) * exp(a * x - b / x) * exp(-exp(a * x - b / x)),
    "dgen.exp": lambda x: a * b * exp(-b * x) * (1 - exp(-b * x)) ** (a - 1),
    "dgp.weib": lambda x: a * b * x ** (a - 1) * (1 + x**a) ** (b - 1) * exp(1 - (1 + x**a) ** b),
    "dgpz": lambda x: b * exp(a * x) * exp(b / a * (1 - exp(a * x))),
    "dgumbel": lambda x: b * exp(-b * (x - a)) * exp(-exp(-b * (x - a))),
    "dinv.weib": lambda x: a * b**a * x ** -(a + 1) * exp(-((b / x) ** a)),
    "dlin.fr": lambda x: (a + b * x) * exp(-(a * x + b * x**2 / 2)),
    "dlogistic.exp": lambda x: b * a * exp(b * x) * (exp(b * x) - 1) ** (a - 1) / (1 + (exp(b * x) - 1) ** a) ** 2,
    "dlog.logis": lambda x: a * (x / b) ** a / (x * (1 + (x / b) ** a) ** 2),
    "dlog.weib": lambda x: exp((x - a) / b) * exp(-exp((x - a) / b)) / b,
    "dweib.modified": lambda x: a * (b + c * x) * x ** (b - 1) * exp(c * x) * exp(-a * x**b * exp(c * x)),
}
X = np.array([0.15, 0.6, 1.3])


def parameters(name):
    return (a, b, c)[: len(by_name()[name].signature())]


def test_each_has_a_density_from_the_manual():
    assert set(MANUAL) == {family.names[0] for family in by_name().values() if issubclass(family, Lifetime)}


@pytest.mark.parametrize("name", MANUAL)
def test_density_cdf_and_quantile(name):
    distribution = by_name()[name](*parameters(name))
    cdf = np.array([integrate.quad(MANUAL[name], max(distribution.support.lower, -30), x)[0] for x in X])
    assert_allclose(exp(distribution.log_density(X)), MANUAL[name](X), 1e-10)
    assert_allclose(exp(distribution.log_cdf(X)), cdf, 1e-6)
    assert_allclose(exp(distribution.log_tail(X)), 1 - cdf, 1e-6)
    assert_allclose([distribution.quantile(p) for p in cdf], X, 1e-5)
    assert_allclose(distribution.log_tail(distribution.from_log_tail(-100.0)), -100, 1e-6)
    with np.errstate(all="ignore"):
        assert_allclose(exp(distribution.log_cdf(np.array([-np.inf, np.inf]))), [0, 1])
        assert_allclose(exp(distribution.log_tail(np.array([-np.inf, np.inf]))), [1, 0])


@pytest.mark.parametrize("name", MANUAL)
def test_truncated_in_a_model(name):
    model = fc.Model.from_bugs(f"model {{ x ~ {name}{parameters(name)} T(0.15, 1.3) }}")
    mass = integrate.quad(MANUAL[name], 0.15, 1.3)[0]
    assert_allclose(exp(model.log_density({"x": 0.6})), MANUAL[name](0.6) / mass, 1e-6)


@pytest.mark.parametrize("name", ["dgen.exp", "dlog.logis", "dgpz"])
def test_samplers_on_one_of_each_kind(name):
    code = f"model {{ u ~ dunif(0.6, 1.4)\n x ~ {name}(2 * u, 0.6)\n y ~ dt(x, 0.5, 4) }}"
    assert_invariant(code, {"y": 1.0}, replicates=1500)
