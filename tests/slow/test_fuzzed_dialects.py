"""Mangled texts in every dialect give a model or a `FullcondError`, and nothing else."""

import random
import re
from contextlib import suppress

import pytest

import fullcond as fc

DATA = {"y": [1.0, 2.5, 2.0], "x": [0.0, 1, 3], "adj": [2, 1, 3, 2], "num": [1, 2, 1], "P": [[2, 0.5], [0.5, 1]]}
SEEDS = [
    "model { a ~ dunif(0, min(b, 9)); b ~ dunif(a, 10); y ~ dnorm(a + b * x, 1.0E - 2) T(0, ) }",
    "model { s[1] ~ dnorm(s[2], t); s[2] ~ dnorm(s[1], t); t ~ dgamma(2, 1 + (s[1] - s[2])^2 / 2)\n"
    "y[1:2] ~ dnorm(s, 1) }",
    "model { for (i in 1:3) { y[i] ~ dgpz(a, 1); r[i] < - hrf(y[i], x[i]) + inverse(P[, ], 1, 2) }; a ~ dhalfflat() }",
    "model { y[1:3] ~ spatial.exp(x[], x[], num[], t, 1, 1); t ~ dexp(1); n ~ spatial.unipred(0, 1, 1, y[]) }",
    "model { S[1:2, 1:3] ~ mv.car(adj[], adj / adj, num[], P[, ]); z[1:2] ~ dmnorm(S[, 1], P) C(x[1:2], ) }",
    "model { n[1:3, 1:2] ~ dpois(1); num ~ dsum(n[, 1], n[, 2]); v <- solve(P, diag(2)); u ~ dcat(P[, ]) }",
    "nimbleCode({ s[1:3] ~ dcar_normal(adj, num = num, tau = 1); y ~ T(dnorm(s, sd = 1), 0, Inf) })",
    "nimbleCode({ if (x[1] | TRUE) { logit(p) ~ dnorm(0, 1) } else p <- 1; q <- pnorm(p) + dbinom(1, 2, p, log = 1) })",
    "nimbleCode({ s[1:3] ~ dcar_proper(x, adj = adj, num = num, tau = 1, gamma = 0.5) })",
    "model { w ~ dnorm(m * k, A[1, 2]); m ~ dflat() }\n# Data\nk[]\n1\n2\nEND\n"
    "list(w = c(- 1, 2.0 E-1), A = structure(.Data = c(1, 2), . Dim = c(1, 2)))\nInits\nlist(m = 0)",
]
TOKEN = re.compile(r"[\w.]+|<-|\s+|.")
WORDS = sorted({word for seed in SEEDS for word in TOKEN.findall(seed)} | {"0", "1e300", "", "var", "é", '"', "P"})


def mangled(rng):
    tokens = TOKEN.findall(rng.choice(SEEDS))
    for _ in range(rng.randint(1, 2)):
        k = rng.randrange(len(tokens))
        alike = [word for word in WORDS if word[:1].isalnum() == tokens[k][:1].isalnum()]
        tokens[k : k + rng.choice([1, 1, 1, 1, 0, 3])] = [rng.choice(alike)]
    return "".join(tokens)


@pytest.mark.parametrize("text", SEEDS)
def test_the_seeds_are_models(text):
    assert fc.Model.from_bugs(text, DATA).spec.graph.factors


@pytest.mark.parametrize("seed", range(10))
def test_mangled_texts(seed):
    rng = random.Random(seed)
    for _ in range(600):
        print(text := mangled(rng))
        with suppress(fc.FullcondError):
            fc.Model.from_bugs(text, DATA)


@pytest.mark.parametrize(
    "text",
    [
        "nimbleCode({" + "if (1) " * 5000 + "a <- 1 })",
        "model { a ~ dnorm(0, 1) }" + "\nlist(a = 1)" * 5000,
        "model { a[1:100000, 1:100000] ~ dnorm(0, 1) }",
        "model { a <- diag(1000000) }",
    ],
    ids=["branches", "lists", "array", "identity"],
)
def test_huge_texts_are_refused_under_a_limit(text):
    with pytest.raises(fc.FullcondError, match="limit"):
        fc.Model.from_bugs(text)
