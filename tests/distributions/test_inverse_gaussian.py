"""The inverse Gaussian keeps its digits at every ratio of shape to mean. The references are mpmath's."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from fullcond.distributions import InverseGaussian, ReciprocalInverseGaussian


def log_cdf_and_tail(x, shape):
    with mp.workdps(200):
        x, shape = mp.mpf(x), mp.mpf(shape)
        root = mp.sqrt(shape / x)
        second = mp.exp(2 * shape) * mp.ncdf(-root * (x + 1))
        return float(mp.log(mp.ncdf(root * (x - 1)) + second)), float(mp.log(mp.ncdf(root * (1 - x)) - second))


@pytest.mark.parametrize("shape", [1e-30, 1e-8, 0.01, 1, 300, 1e12])
def test_both_tails(shape):
    x = np.array([1e-35, 1e-9, 0.01, 0.999, 1, 1.001, 3, 1e4, 1e9, 1e35])
    expected = np.array([log_cdf_and_tail(each, shape) for each in x])
    with np.errstate(all="ignore"):
        distribution = InverseGaussian(1.0, shape)
        found = np.column_stack([distribution.log_cdf(x), distribution.log_tail(x)])
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("engine", ["rust", "numpy"])
@pytest.mark.parametrize(("mean", "shape"), [(1, 1), (1e-100, 1e-99), (1e20, 1e-20), (1e-5, 1e9)])
def test_draws_follow_the_cdf(engine, mean, shape):
    model = fc.Model.from_bugs(f"model {{ for (i in 1:2000) {{ x[i] ~ dinvgauss({mean}, {shape}) }} }}")
    draws = model.sample(4, chains=1, warmup=0, seed=1, plan="textbook", engine=engine, cores=1)["x"].ravel()
    assert stats.kstest(np.exp(InverseGaussian(mean, shape).log_cdf(draws)), "uniform").pvalue > 1e-6


def test_a_lasso_coefficient_of_zero_gives_a_gamma():
    draws = ReciprocalInverseGaussian(np.full(4000, np.inf), 3.0).sample(1)
    assert stats.kstest(draws, stats.gamma(1 / 2, scale=2 / 3).cdf).pvalue > 1e-6
