"""Every function and operator against known values: on data, and on unknowns as the Rust engine computes them."""

import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import fullcond as fc
from fullcond.compiler import rust_engine
from fullcond.compiler.instructions import function
from fullcond.graph.build.builtins import FUNCTIONS

A, V = np.array([[2, 0.5], [0.5, 1]]), np.array([3.0, 1, 2, 1])
B = np.array([[1.0, 2, 3], [4, 5, 6]])
VALUES = {"h": 0.3, "v": V, "A": A, "B": B}
TRIGONOMETRY = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
KNOWN = {
    **{
        f"{name}(h)": getattr(math, name)(0.3)
        for name in [*TRIGONOMETRY, "exp", "log", "sqrt", "log10", "log1p", "expm1"]
    },
    **{f"{prefix}{name}({name}(h))": 0.3 for name in TRIGONOMETRY for prefix in ("a", "arc")},
    "abs(h - 1)": 0.7,
    "pow(h, 3) + h^2 + h**-1": 0.027 + 0.09 + 1 / 0.3,
    "2^v[1]^2 - -v[3]^2": 516,
    "logit(h)": special.logit(0.3),
    "ilogit(h) + expit(h)": 2 * special.expit(0.3),
    "probit(h)": special.ndtri(0.3),
    "phi(h)": special.ndtr(0.3),
    "cloglog(h)": math.log(-math.log(0.7)),
    "icloglog(h)": 1 - math.exp(-math.exp(0.3)),
    "logfact(v[1])": math.log(6),
    "loggam(h)": math.lgamma(0.3),
    "c(round(v[1] - 0.5), round(0.5 - v[1]), trunc(h - 2), truncate(h - 2))": [3, -2, -1, -1],
    "c(floor(h - 2), ceiling(h - 2))": [-2, -1],
    "step(v - 2)": [1, 0, 1, 0],
    "equals(v, 1) + (v == 1) + (v != 1)": [1, 2, 1, 2],
    "(v < 2) + 2 * (v <= 2) + 4 * (v > 2) + 8 * (v >= 2)": [12, 3, 10, 3],
    "c(h && v[1], h && (v[2] - 1), (v[2] - 1) || h, (v[2] - 1) || 0, !h)": [1, 0, 1, 0, 0],
    "ifelse(v > 1, v, h)": [3, 0.3, 2, 0.3],
    "c((v[1] + 4) %% 3, (v[1] + 4) %/% 3, -v[2] %% 3)": [1, 2, 2],
    "c(sum(v), sum(B, h, v[2:3]), prod(v), prod(v, h))": [7, 24.3, 6, 1.8],
    "c(max(v), max(v, B), min(v), min(v, h))": [3, 6, 1, 0.3],
    "c(mean(v), mean(B), sd(v))": [1.75, 3.5, V.std(ddof=1)],
    "inprod(v[1:3], B[2, ])": 29,
    "c(logdet(A), inverse(A))": [math.log(1.75), *np.linalg.inv(A).ravel()],
    "c(min.bound(c(2, 2), c(2, 1), c(1, 1), c(1, 1)), max.bound(c(2, 2), c(2, 1), c(1, 1), c(1, 1))) + h": [-0.2, 0.8],
    "cholesky(A)": np.linalg.cholesky(A),
    "c(interp.lin(h + 1, B[1, ], v[1:3]), interp.lin(h, B[1, ], v[1:3]), interp.lin(9, B[1, ], v[1:3]))": [2.4, 3, 2],
    "c(B)": [1, 4, 2, 5, 3, 6],
    "c(h, v[2:3], B[, 1])": [0.3, 1, 2, 1, 4],
    "c(rep(v[1:2], 2), rep(v[1:3], c(2, 0, 1)), rep(h, 2))": [3, 1, 3, 1, 3, 3, 2, 0.3, 0.3],
    "c(sort(v), order(v), rank(v))": [1, 1, 2, 3, 2, 4, 3, 1, 4, 1, 3, 2],
    "c(ranked(v[], 3), rank(v[], 2))": [2, 2],
    "A %*% B": A @ B,
    "c(v %*% v, A %*% v[1:2], v[1:2] %*% B)": [15, 6.5, 2.5, 7, 11, 15],
    "t(B) %*% A": B.T @ A,
    "B / 2 - h * B": 0.2 * B,
    "c(length(v), length(B), length(B[1, ]), dim(B)) + h": [4.3, 6.3, 3.3, 2.3, 3.3],
    "v[c(3, 1, 1)] + B[2, ]": [6, 8, 9],
    "B[1:1, ] + (1:4 - 1) %*% v + 2 * 1:3": [11, 14, 17],
    "c(dinterval(v[3], c(1, 2, 3)), dround(v[2] + 0.25, 1), dsum(h, v[1]), dsum(h, h, h))": [1, 1.2, 3.3, 0.9],
    "logdensity.mnorm(v[1:2], c(3, 1), A)": math.log(1.75) / 2 - math.log(2 * math.pi),
    "pnorm(h, 0, 4)": special.ndtr(0.6),
    "c(pnorm(h, sd = 4, 0), dnorm(h, 0, var = 1, log = 1))": [special.ndtr(0.075), -0.045 - math.log(2 * math.pi) / 2],
    "c(softplus(h), logsumexp(v))": [math.log1p(math.exp(0.3)), special.logsumexp(V)],
    "c(round.away(0.5 - v[1]), nimRound(v[1] - 0.5), nimStep(h), nimEquals(h, 1), cube(h))": [-3, 3, 1, 0, 0.027],
    "c(factorial(v[1]), gammafn(v[1]), exp(lgamma(v[1])), exp(lfactorial(v[1])))": [6, 2, 2, 6],
    "c(gammap(2, h), iprobit(h), pow_int(-h, 2))": [special.gammainc(2, 0.3), special.ndtr(0.3), 0.09],
    "nimC(pmin(v, 2), pmax(v, 2), nimRep(h, 2))": [2, 1, 2, 1, 3, 2, 2, 2, 0.3, 0.3],
    "c(var(v), any(v > 2), any(v > 3), all(v > 0), all(v > 1))": [V.var(ddof=1), 1, 0, 1, 0],
    "c(det(A), inverse(A, 1, 2), diag(A), solve(A, v[1:2]))": [1.75, -0.5 / 1.75, 2, 1, *np.linalg.solve(A, V[:2])],
    "chol(A) + diag(2) + diag(v[1:2])": np.linalg.cholesky(A).T + np.diag([4, 2]),
    "asCol(v[1:2]) %*% asRow(v[2:3])": [[3, 6], [1, 2]],
    "carMinBound(c(2, 2), c(2, 1), c(1, 1), c(1, 1)) * carMaxBound(c(2, 2), c(2, 1), c(1, 1), c(1, 1)) + h": 0.05,
}


def test_every_function_is_covered():
    words = {word for text in KNOWN for word in re.findall(r"[a-z][\w.]*(?=\()", text)}
    assert [
        name for name in FUNCTIONS if name not in words and (name[0].isalpha() or name not in " ".join(KNOWN))
    ] == []


@pytest.mark.parametrize("text", KNOWN)
def test_of_data(text):
    model = fc.Model.from_bugs(f"model {{ r <- {text} }}", VALUES)
    assert_allclose(model.spec.layout.unpack(np.zeros(0))["r"], KNOWN[text], 1e-12, 1e-12)


@pytest.mark.parametrize("text", KNOWN)
def test_of_unknowns(text):
    priors = """h ~ dnorm(0, 1); for (k in 1:4) { v[k] ~ dnorm(0, 1) }
                A ~ dwish(I, 3); for (k in 1:2) { for (m in 1:3) { B[k, m] ~ dnorm(0, 1) } }"""
    model = fc.Model.from_bugs(f"model {{ {priors}\n r <- {text} }}", {"I": np.eye(2)})
    graph, result = model.spec.graph, model.spec.graph.variables["r"]
    program = function(list(graph.inputs.values()), graph.lowering.elements(result, np.arange(result.size)))
    found = rust_engine.Machine(program).evaluate(model.spec.layout.pack(VALUES)[None])
    assert_allclose(found[0], np.ravel(KNOWN[text]), 1e-12, 1e-12)


def test_interpolation_in_a_long_table():
    rng = np.random.default_rng(0)
    data = {"xs": np.sort(rng.uniform(-2, 2, 257)), "ys": rng.normal(size=257)}
    model = fc.Model.from_bugs("model { x ~ dnorm(0, 1); r <- interp.lin(x, xs, ys) }", data)
    fit = model.sample(seed=1, cores=1)
    assert_allclose(fit["r"], np.interp(fit["x"], data["xs"], data["ys"]), atol=1e-9)
