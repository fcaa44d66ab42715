"""A node that is defined twice is reported as that, whatever else follows from it; and wrong totals are shown."""

import numpy as np
import pytest
from scipy import stats

import fullcond as fc

DATA = {"y": [1, 2, 3, 4]}
EFFECTS = "for (j in 1:4) { e[j] ~ dnorm(0, 1); y[j] ~ dnorm(e[j], 1) }"


@pytest.mark.parametrize(
    ("one", "other", "node"),
    [
        (EFFECTS, "e[4] <- -sum(e[1:3])", "e[4]"),
        (EFFECTS, "s <- sum(e[1:3]); e[4] <- -s", "e[4]"),
        (EFFECTS, "e[4] <- -sum(e[])", "e[4]"),
        (EFFECTS, "for (j in 1:4) { e[j] <- e[j] - mean(e[]) }", "e[1]"),
        (EFFECTS, "e <- e - mean(e)", "e"),
        ("e[4] ~ dnorm(0, 1); e[1] ~ dnorm(0, 1)", "e[4] <- e[1]", "e[4]"),
        ("p[1:4] ~ ddirch(y)", "p[4] <- 1 - sum(p[1:3])", "p[4]"),
        ("tau ~ dgamma(1, 1); sigma <- 1 / sqrt(tau)", "tau <- pow(sigma, -2)", "tau"),
        ("s <- 0", "for (j in 1:4) { s <- s + y[j] }", "s"),
        ("z <- y[1]; z ~ dnorm(m, 1); m ~ dnorm(0, 1)", "z ~ dnorm(m, 2)", "z"),
    ],
)
def test_both_lines_of_a_node_defined_twice_are_given(one, other, node):
    for first, second in ((one, other), (other, one)):
        with pytest.raises(fc.ModelError) as caught:
            fc.Model.from_bugs(f"model {{\n{first}\n{second}\n}}", DATA)
        assert f"`{node}` is also defined on line 2" in str(caught.value)
        assert caught.value.place.line == 3


def test_transformed_data_may_be_computed_from_one_another():
    code = "model { z[1] <- y[1]; z[2] <- z[1] + 1; for (i in 1:2) { z[i] ~ dnorm(m, 1) }; m ~ dnorm(0, 1) }"
    assert fc.Model.from_bugs(code, DATA).log_density({"m": 0}) == pytest.approx(stats.norm.logpdf([0, 1, 2]).sum())


@pytest.mark.parametrize(
    ("statement", "data", "words"),
    [
        ("y[] ~ dmulti(p[], 12)", DATA | {"p": np.ones(4)}, "which sum to 10, but .* sum to 12"),
        ("y[] ~ dmulti(p[], 13)", {"y": np.ones(12), "p": np.ones(12)}, r"\.\.\.\), which sum to 12, but"),
        ("y[] ~ ddirch(a[])", {"y": [0.3] * 3, "a": np.ones(3)}, "which sum to 0.9, but"),
        ("t ~ dsum(y[1], y[2])", DATA | {"t": 7}, "`t` is 7, .* which sum to 3"),
    ],
)
def test_numbers_that_miss_their_total_are_shown_with_their_sum(statement, data, words):
    with pytest.raises(fc.DataError, match=words):
        fc.Model.from_bugs(f"model {{ {statement} }}", data)


def test_counts_that_exceed_their_total_leave_nothing_for_the_missing_one():
    with pytest.raises(fc.FullcondError, match="`k` would have to be -1 for the terms of `n`"):
        fc.Model.from_bugs("model { m ~ dpois(1); k ~ dpois(1); n ~ dsum(m, k) }", {"m": 6, "n": 5})
