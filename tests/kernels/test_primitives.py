"""Rust's primitives equal numpy's, one number at a time and along arrays."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import gammaln

from fullcond.compiler import rust_engine
from fullcond.expr import special
from fullcond.expr.primitives import PRIMITIVES, computed
from kernels.programs import EDGES, Builder, assert_engines_agree, evaluate

BINARY = {"mul", "div", "pow", "min", "max", "xlogy", "eq", "lt", "le", "position"}
SHAPED = {"log_gamma_cdf": 1, "log_gamma_tail": 1, "gamma_quantile": 1, "log_beta_cdf": 2, "beta_quantile": 2}
ARITY = {name: 3 if name == "ifelse" else 2 if name in BINARY else 1 for name in PRIMITIVES if name not in SHAPED}
VECTORISED = ["exp", "expm1", "log", "log1p", "softplus", "ilogit", "tanh", "lgamma"]


def mapped(function, columns, length):
    """The function of some columns, cut into instructions of the given length."""
    builder = Builder()
    arrays = [builder.constant(column) for column in columns]
    parts = [[array[i : i + length] for array in arrays] for i in range(0, len(columns[0]), length)]
    return builder.program(np.concatenate([builder.map(function, *part) for part in parts]))


@pytest.mark.parametrize("length", [1, 3, 7, 10_000])
@pytest.mark.parametrize("function", ARITY)
def test_edges_and_ordinary_values(function, length):
    rng, arity = np.random.default_rng(1), ARITY[function]
    edges = np.array(list(itertools.product(EDGES[: 6 if arity == 3 else None], repeat=arity)))
    values = np.vstack([edges, rng.normal(0, 20, (60, arity)), rng.random((60, arity))])
    assert_engines_agree(mapped(function, values.T, length), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("function", ARITY)
def test_every_mix_of_strides(function):
    rng, builder, outputs = np.random.default_rng(2), Builder(), []
    for sizes, first in itertools.product(itertools.product([1, 21], repeat=ARITY[function]), [0, 1, 3]):
        operands = [builder.constant(np.r_[first + k, rng.integers(0, 4, 20)][:size]) for k, size in enumerate(sizes)]
        outputs.append(builder.map(function, *operands, size=21))
    assert_engines_agree(builder.program(np.concatenate(outputs)))


@pytest.mark.parametrize("function", VECTORISED)
def test_simd_is_accurate_to_a_few_units_in_the_last_place(function):
    rng = np.random.default_rng(3)
    x = np.r_[10 ** rng.uniform(-320, 305, 5000), rng.uniform(0, 750, 5000), rng.uniform(0, 10, 5000), 709.7, 0, np.inf]
    x = x if function == "lgamma" else np.r_[x, -x]
    with np.errstate(all="ignore"):
        # ilogit's formula in numpy loses digits far in the left tail, and math.lgamma near its zeros.
        exact = {
            "ilogit": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))),
            "lgamma": lambda x: np.where(x < 1e-300, -np.log(x), gammaln(x)),
        }
        expected = exact.get(function, PRIMITIVES[function])(x)
    found = evaluate(rust_engine, mapped(function, [x], x.size))
    np.testing.assert_allclose(found, expected, rtol=6 * 2.0**-52, atol=1e-15 if function == "lgamma" else 1e-322)


@pytest.mark.parametrize("function", SHAPED)
def test_cdfs_and_quantiles(function):
    shapes = [np.nan, -1.0, 0.0, 1e-3, 0.5, 1.0, 7.5, 300.0, 2e4]
    points = [np.nan, -np.inf, -1.0, 0.0, 1e-12, 1e-3, 0.3, 0.5, 0.9, 0.999, 1.0, 8.0, 290.0, 2.1e4, 1e6, np.inf]
    values = np.array(list(itertools.product(*[shapes] * SHAPED[function], points)))
    assert_engines_agree(mapped(function, values.T, 100), rtol=1e-7, atol=1e-300)


@pytest.mark.parametrize(
    ("function", "arguments", "law", "other_end"),
    [
        (special.log_gamma_cdf, (1000, 100), stats.gamma(1000), 90),
        (special.log_gamma_tail, (3.5, 2000), stats.gamma(3.5), 2060),
        (special.log_beta_cdf, (900, 40.5, 0.1), stats.beta(900, 40.5), 0.09),
    ],
)
def test_far_tails_match_quadrature(function, arguments, law, other_end):
    peak = law.logpdf(arguments[-1])
    area, _ = integrate.quad(lambda x: np.exp(law.logpdf(x) - peak), arguments[-1], other_end)
    assert peak < -800
    assert function(*arguments) == pytest.approx(peak + np.log(abs(area)), rel=1e-11)


def test_lgamma_needs_no_scipy():
    code = "import sys; from fullcond.expr import special, variates; special.lgamma(3); exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("function", ["digamma", "phi", "log_phi", "probit", *SHAPED])
def test_constants_are_folded_as_scipy_would(function):
    shapes = [np.array([[0.5], [7.5]])] * SHAPED.get(function, 0)
    points = np.array([np.nan, 1e-3, 0.3, 0.999])
    np.testing.assert_allclose(computed(function, *shapes, points), PRIMITIVES[function](*shapes, points), rtol=1e-7)
