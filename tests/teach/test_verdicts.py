"""Verdicts that the scale of the data, impossible values or equal constants might get wrong."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from teach.mutation import marked
from teach.problems import PROBLEMS

NORMAL = "for (i in 1:n) { y[i] ~ dnorm(mu, tau) }\n mu ~ dnorm(m, p)\n tau ~ dgamma(a, b)"
S = "sum((y - mu)^2)"
DEVIATES = np.random.default_rng(3).normal(size=189)


def built(code, **data):
    return fc.Model.from_bugs(f"model {{ {code} }}", data)


@cache
def normal(centre=3000, sd=700, m=0, p=1e-6, a=0.001, b=0.001):
    return built(NORMAL, y=centre + sd * DEVIATES, n=189, m=m, p=p, a=a, b=b)


def words(verdict):
    return " ".join(str(verdict).split())


@pytest.mark.parametrize(
    ("name", "scale", "rows"),
    [
        ("normal", 1e6, 10_000),
        ("vague priors, typed in", 1e-6, 3),
        ("hierarchy", 1e3, 100),
        ("mixture", 1e3, 3),
        ("zero-inflated Poisson", 1, 10),
        ("occupancy", 1e6, 10),
        ("probit", 1e-3, 10),
        ("logistic", 1e3, 100),
    ],
)
def test_right_answers_pass_and_slips_fail(name, scale, rows):
    counts, faults = marked(PROBLEMS[name], scale, rows, np.random.default_rng(1), most_slips=2)
    assert counts["slips"] > 1
    assert faults == []


@pytest.mark.parametrize("centre", [3e3, 3e9])
def test_a_prior_left_out_is_named_beside_large_data(centre):
    model = normal(centre, centre / 4)
    assert "left out the prior" in words(model.check("mu", "dnorm(mean(y), n * tau)"))
    assert not model.check("tau", f"dgamma(a + n / 2, {S} / 2)").ok


def test_a_constant_typed_in_is_right_even_where_it_is_lost_in_rounding():
    for rate in ("0.001", "a"):
        verdict = normal(3e9, 1e9).check("tau", f"dgamma(a + 189 / 2, {rate} + {S} / 2)")
        assert (verdict.ok, verdict.general) == (True, False)


def test_a_function_with_its_own_data_is_tried_where_the_prior_matters():
    y, model = 3e6 + 7e5 * DEVIATES, normal(3e6, 7e5, p=1e-14)

    def mean_and_sd(s, p):
        precision = p + len(y) * s["tau"]
        return s["tau"] * y.sum() / precision, precision**-0.5

    assert model.check("mu", lambda s: stats.norm(*mean_and_sd(s, 1e-14))).ok
    assert not model.check("mu", lambda s: stats.norm(*mean_and_sd(s, 0))).ok
    assert model.check("mu", draw=lambda s, rng: rng.normal(*mean_and_sd(s, 1e-14))).ok
    assert not model.check("mu", draw=lambda s, rng: rng.normal(*mean_and_sd(s, 0))).ok


@pytest.mark.parametrize(
    "squares", ["sum(y^2) - 2 * mu * sum(y) + n * mu^2", "sum(y^2) - n * mean(y)^2 + n * (mean(y) - mu)^2"]
)
@pytest.mark.parametrize("centre", [1e5, 1e9])
def test_a_right_formula_that_loses_its_digits_is_right(squares, centre):
    assert normal(centre, 1).check("tau", f"dgamma(a + n / 2, b + ({squares}) / 2)", general=True).ok


def test_a_large_constant_that_is_typed_in_may_cancel():
    answer = "Q <- 3.0E-13 + n * tau\n mu ~ dnorm(7.0E5 + (mean(y) - 7.0E5) * n * tau / Q, Q)"
    assert normal(3e6, 7e5, m=7e5, p=3e-13).check("mu", answer).ok


@pytest.mark.parametrize("trials", [1.5e7, 1.5e13])
def test_a_large_constant_that_is_typed_in_hides_no_slip(trials):
    y = np.resize([3, 0, 7, 2, 12], 100) * trials / 15
    model = built("for (i in 1:n) { y[i] ~ dbin(x, k) }\n x ~ dbeta(a, b)", y=y, n=100, k=trials, a=2.3, b=1.7)
    assert model.check("x", f"dbeta(2.3 + sum(y), 1.7 + 100 * {trials} - sum(y))").ok
    assert not model.check("x", f"dbeta(2.3 + sum(y), 1.717 + 100 * {trials} - sum(y))").ok


@pytest.mark.parametrize(("m", "p"), [(3e6, 1e-6), (7e-7, 3e11), (7e5, 3e-13)])
def test_a_constant_may_be_typed_in_beside_a_number_computed_from_it(m, p):
    answer = f"dnorm(({p * m!r} + tau * sum(y)) / ({p!r} + n * tau), {p!r} + n * tau)"
    assert normal(m, m / 4, m=m, p=p).check("mu", answer).ok


def test_a_slip_is_found_in_a_kernel_that_overflows_on_the_data_and_has_its_constants_typed_in():
    problem = PROBLEMS["logistic"]
    data = problem["data"] | {"x": np.multiply(problem["data"]["x"], 1e6), "m": 7e-7, "p": 3e11}
    model = fc.Model.from_bugs(problem["model"], data)
    answer = "q <- 1 / (1 + exp(-c - d * x))\n"
    answer += "d ~ logkernel(sum(y * log(q) + (1 - y) * log(1 - {} * q)) - 3.0E11 * (d - 7.0E-7)^2 / 2)"
    assert model.check("d", answer.format(1)).ok
    assert not model.check("d", answer.format(1.01)).ok


def test_many_large_covariates_hide_no_slip_in_a_typed_prior():
    problem = PROBLEMS["probit"]
    y, x = (np.resize(problem["data"][name], 10_000) for name in "yx")
    model = fc.Model.from_bugs(problem["model"], problem["data"] | {"y": y, "x": 1e3 * x, "n": 10_000})
    answer = "dnorm((0.3 * 0.7 + sum(x * z)) / ({} + sum(x^2)), 0.3 + sum(x^2))"
    assert model.check("d", answer.format(0.3)).ok
    assert not model.check("d", answer.format(0.303)).ok


def test_a_sum_of_squares_left_out_is_caught_though_the_data_hardly_vary():
    assert not normal(1e9, 1).check("tau", "dgamma(a + n / 2, b + n * (mean(y) - mu)^2 / 2)").ok


def test_data_that_are_both_read_and_typed_in_are_right_for_these_numbers():
    mean = float(np.mean(3000 + 700 * DEVIATES))
    verdict = normal().check("tau", f"dgamma(a + n / 2, b + (sum((y - {mean})^2) + n * (mu - {mean})^2) / 2)")
    assert (verdict.ok, verdict.general) == (True, False)


def test_a_rounded_number_is_named():
    model = built("for (i in 1:3) { y[i] ~ dexp(r) }\n r ~ dgamma(2, 1 / 3)", y=[1.5, 2, 4])
    assert "rounding `7.833`" in words(model.check("r", "dgamma(5, 7.833)"))
    assert "rounding `7.833`" in words(model.check("r", log_kernel="4 * log(r) - 7.833 * r"))
    assert "rounding" not in words(model.check("r", "dgamma(5, 7.933)"))


def test_a_function_may_overflow_far_out():
    model = built("y ~ dpois(exp(x))\n x ~ dnorm(0, 1)", y=3)
    assert model.check("x", log_kernel=lambda x, s: s["y"] * x - math.exp(x) - x**2 / 2, general=True).ok
    assert not model.check("x", log_kernel=lambda x, s: s["y"] * x - math.exp(x)).ok


def test_an_impossible_value_must_have_no_chance():
    problem = PROBLEMS["zero-inflated Poisson"]
    model = fc.Model.from_bugs(problem["model"], problem["data"])
    assert model.check("r[2]", "dbern(1)").ok
    assert not model.check("r[2]", "dbern(0.999999)").ok
    assert "allows r = 0" in words(model.check("r[2]", log_kernel="r[2] * (logit(q) - rate)"))


def test_a_group_with_no_data_may_have_no_mean():
    code = "for (i in 1:4) { y[i] ~ dnorm(theta[g[i]], 1) }\n for (j in 1:3) { theta[j] ~ dnorm(0, 1) }"
    model = built(code, y=[1.2, 3.1, 0.4, 2], g=[1, 3, 3, 1])
    mean = "sum(g == j) * (sum((g == j) * y) / sum(g == j)) / (1 + sum(g == j))"
    assert model.check("theta[j]", f"dnorm({mean}, 1 + sum(g == j))").ok
    assert not model.check("theta[2]", "dnorm(0, -1)").ok


def test_a_large_bound_is_infinite_only_if_nothing_lies_beyond_it():
    answer = "dnorm((p * m + tau * sum(y)) / (p + n * tau), p + n * tau) T(-1.0E6, 1.0E6)"
    assert normal().check("mu", answer, general=True).ok
    assert "which the model allows" in words(normal(3e6, 7e5).check("mu", answer))


@pytest.mark.parametrize("rows", [2, 4, 30])
def test_a_general_answer_does_not_rest_on_equal_constants(rows):
    code = """for (i in 1:nA) { yA[i] ~ dpois(theta) }\n for (i in 1:nB) { yB[i] ~ dpois(theta * ratio) }
    theta ~ dgamma(2, 1)\n ratio ~ dgamma(a, b)"""
    model = built(code, nA=rows, nB=rows, yA=np.resize([1, 0, 2], rows), yB=np.resize([1, 0, 2], rows), a=8, b=8)
    answer = "dgamma(a + sum(yB), b + nB * theta)"
    assert model.check("ratio", answer).general
    for slip in (("nB", "nA"), ("b +", "a +"), ("yB", "yA")):
        assert model.check("ratio", answer.replace(*slip)).general is False
    assert model.check("ratio", answer.replace("nB", "nA")).ok


def test_equal_counts_are_separated_too():
    model = built("y ~ dbin(q, n)\n x ~ dbin(r, k)\n q ~ dbeta(1, 1)\n r ~ dbeta(1, 1)", y=3, x=3, n=9, k=9)
    assert model.check("q", "dbeta(1 + y, 1 + n - y)").general
    for slip in ("dbeta(1 + y, 1 + k - y)", "dbeta(1 + x, 1 + n - x)", "dbeta(4, n - 2)"):
        assert model.check("q", slip).general is False


def test_a_chance_is_judged_at_the_states_where_it_is_in_doubt():
    """Under this prior most states settle `r[i]`, and there an impossible formula rounds to the right 0 or 1."""
    model = fc.Model.from_bugs(
        """model { for (i in 1:n) { r[i] ~ dbern(q); y[i] ~ dpois(rate * r[i]) }
                   q ~ dbeta(2, 3); rate ~ dgamma(a, b) }""",
        {"y": [0, 3e6, 0, 2e6, 4e6], "n": 5, "a": 2.5, "b": 1.7e-6},
    )
    answer = "dbern(q * exp(-rate) / (q * exp(-rate) + ({} - q) * (y[i] == 0)))"
    assert model.check("r[i]", answer.format(1)).ok
    assert not model.check("r[i]", answer.format(0)).ok
