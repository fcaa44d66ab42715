"""Each mistake names who is at fault, the line, the element and what to do."""

import re

import pytest
from hypothesis import HealthCheck, given, note, settings

import fullcond as fc
from fullcond.errors import DataError, ModelError
from support.random_models import DATA, models
from support.slips import slipped

V = {"v": [1, 2], "y": 1}
MISTAKES = [
    (
        "z ~ dcat(c(1, 1, 1)); y ~ dnorm(v[z], 1)",
        V,
        ModelError,
        "`z` runs from 1 to 3, but `v` has places only from 1 to 2",
    ),
    ("z ~ dbern(0.5); y ~ dnorm(v[z], 1)", V, ModelError, "Add 1 to it"),
    ("z ~ dpois(1); y ~ dnorm(v[z + 1], 1)", V, ModelError, "Bound its prior"),
    ("z ~ dbern(0.5); y ~ dnorm(0, 1) T(-v[z], )", V, ModelError, "runs from 0 to 1"),
    ("z ~ dunif(1, 2); y ~ dnorm(v[z], 1)", V, ModelError, "need not be a whole number"),
    ("z ~ dunif(1, 3); y ~ dnorm(v[round(z)], 1)", V, ModelError, "runs from 1 to 3"),
    ("z ~ dcat(c(1, 1, 1)); m[1] <- 0; m[3] <- 1; y ~ dnorm(m[z], 1)", V, ModelError, "`m[2]` is needed here"),
    ("z ~ dcat(v); m[z] <- 1", V, ModelError, "must be fixed by the data"),
    ("z ~ dcat(v); m <- sum(v[1:z])", V, ModelError, "must be fixed by the data"),
    ("z ~ dpois(2); for (i in 1:z) { m[i] <- 1 }", V, ModelError, "must be fixed by the data"),
    ("for (i in 1:(y / 2)) { m[i] <- 1 }", V, ModelError, "must be whole, but it is 0.5"),
    ("mu <- 0; mu ~ dnorm(0, 1); m <- mu + 1; y ~ dnorm(m, 1)", V, ModelError, "starting values go in `inits`"),
    ("mu <- mean(v); mu ~ dnorm(0, 1); y ~ dnorm(mu, 1)", V, ModelError, "`mu` is given a value on line 2"),
    (
        "b[1] <- 0; t ~ dexp(1); for (j in 1:2) { b[j] ~ dnorm(0, t) }; y ~ dnorm(sum(b), 1)",
        V,
        ModelError,
        "`b[1]` is given",
    ),
    ("m ~ dnorm(0, 1); m ~ dnorm(1, 1)", V, ModelError, "`m` is also defined on line 2"),
    ("y <- 2", V, DataError, "the data give it a value too"),
    ("z <- log(y - 1); z ~ dnorm(0, 1)", V, DataError, "is not a finite number"),
    ("for (i in 1:2) { m[i] <- ifelse(i > 1, x[i], 0) }", {"x": [1, None]}, DataError, "`x[2]` is missing"),
    ("for (i in 1:2) { m[i] <- ifelse(v[i] > 0, v[i - 1], 0) }", V, DataError, "indices start at 1"),
    ("m <- v[1.5]", V, DataError, "must be a whole number"),
    ("m <- v[1, 2]", V, ModelError, "`v` is a vector of 2, but here it has 2 indices"),
    ("m[1] <- 1; m[1, 2] <- 1", V, ModelError, "on another left side"),
    ("m <- v + c(1, 2, 3)", V, ModelError, "must agree in size"),
    ("m[1:3] <- v", V, ModelError, "The two sides of `<-` must agree"),
    ("m[1:3] ~ dnorm(v, 1)", V, ModelError, "The left of `~` and its parameters"),
    ("y ~ dnorm(v, 1)", V, ModelError, "The mean of `dnorm` must be one number"),
    ("m[1:3] ~ ddirch(v)", V, ModelError, "gives a vector of 2"),
    ("y ~ dnorm(0)", V, ModelError, "takes 2 parameters (mean, precision)"),
    ("m <- dnorm(0, 1)", V, ModelError, "stands after `~`"),
    ("m ~ exp(1)", V, ModelError, "write `<-` in place of `~`"),
    ("m <- cut(y)", V, ModelError, "blocks feedback"),
    ("m <- sqr(y)", V, ModelError, "Did you mean `sqrt`"),
    ("for (i in 1:2) { m[i] <- 1 }; s <- m[i]", V, ModelError, "outside its loop"),
    ("a <- b; b <- a + 1", V, ModelError, "cycle"),
    ("m[1] <- m[2]; m[2] <- m[1]", V, ModelError, "`m[1]` depends on `m[2]`, which depends on `m[1]`"),
    ("m <- inverse(R)", {"R": [[2, 1], [0, 2]]}, DataError, "`inverse` takes only a symmetric"),
    ("m <- logdet(R)", {"R": [[1, 2], [2, 1]]}, DataError, "positive definite"),
    (
        "r ~ dunif(0, 1); m <- inverse(I - r * W)",
        {"I": [[1, 0], [0, 1]], "W": [[0, 1], [0.5, 0]]},
        DataError,
        "symmetric",
    ),
    (
        "r ~ dunif(0, 1); S[1, 1:2] <- c(1, r); S[2, 1:2] <- c(-r, 1); v ~ dmnorm(c(0, 0), S)",
        V,
        ModelError,
        "`dmnorm` takes only a symmetric",
    ),
    ("t ~ dnorm(0, 1); y ~ dinterval(t, c(2, 1))", V, ModelError, "increasing order"),
    ("m ~ dflat()", V, ModelError, "has no posterior"),
    ("m ~ dflat() T(0, )", V, ModelError, "has no posterior"),
    ("m ~ dloglik(1)", V, ModelError, "must be observed"),
    ("a ~ dnorm(0, 1); b ~ dnorm(0, 1) I(a, )", V, ModelError, "two meanings"),
    ("m ~ dhyper(9, 7, 10, 2)", V, ModelError, "dhyper.groups"),
    ("m ~ ddirch(v) T(0, 1)", V, ModelError, "cannot be bounded"),
    ("m ~ dnorm(0, 1) T(2, 1)", V, ModelError, "allows no values"),
    ("m ~ dnorm(0, 1) T(v[3], )", V, DataError, "no `v[3]`"),
    ("y ~ dnorm(0, 1) T(2, )", V, DataError, "`y` is 1, but"),
    ("y ~ dbin(3, 0.5)", V, ModelError, "the p must be a number from 0 to 1, but it is 3"),
    ("y ~ dpois(0)", V, DataError, "is impossible"),
    ("v ~ dmulti(c(1, 1), 4)", V, DataError, "that sum to 4"),
    ("x ~ ddirch(v)", {**V, "x": [0.5, None]}, ModelError, "observed whole or not at all"),
    ("x ~ dmulti(v, 4)", {**V, "x": [1.5, None]}, DataError, "are counts"),
    ("m ~ dwish(R, 1)", {"R": [[1, 0], [0, 1]]}, ModelError, "the df must be a number above 1"),
    ("a ~ dpois(1); y ~ dsum(a^2, 1)", V, ModelError, "needs a term that is itself"),
    ("a ~ dpois(1); b ~ dpois(1); y ~ dsum(a, b)", {"y": 2.5}, ModelError, "not whole"),
    ("y ~ dnorm(g[1], 1)", {"g": ["a", "b"], "y": 1}, DataError, "holds text"),
    ("for (i in 1:1.0E9) { m[i] <- 1 }", V, ModelError, "the limit is 50,000,000"),
    ("m[1.0E5, 1.0E5] <- 1", V, ModelError, "the limit is 50,000,000"),
    ("m <- sum(v[2:1])", V, ModelError, "never counts down"),
    ("y ~ dnorm(sum(rep(1, 1.0E12)), 1)", V, ModelError, "the limit is 50,000,000"),
]


@pytest.mark.parametrize(("code", "data", "fault", "words"), MISTAKES, ids=[case[0] for case in MISTAKES])
def test_mistake(code, data, fault, words):
    with pytest.raises(fault, match=re.escape(words)) as caught:
        fc.Model.from_bugs(f"model {{\n{code}\n}}", data)
    assert "line 2:" in str(caught.value)
    assert str(caught.value).endswith("^")


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(slipped(models()))
def test_a_mangled_model_runs_or_is_refused(code):
    note(code)
    try:
        model = fc.Model.from_bugs(code, {**DATA, "rr": [1, 2, 1]})
        model.sample(5, warmup=5, chains=1, seed=0, plan="textbook")
    except fc.FullcondError as error:
        assert error.message  # noqa: PT017
