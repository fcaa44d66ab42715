"""Small models of the kind that coursework sets. Their numbers are awkward, so that no mistake hides behind a 1."""

from functools import cache

import numpy as np

import fullcond as fc

rng = np.random.default_rng(11)
GROUPS = np.array([1, 1, 1, 2, 2, 3, 3, 3, 3, 1, 2, 3, 3, 1])

MODELS = {
    "normal": (
        """model {
          for (i in 1:n) { y[i] ~ dnorm(mu, tau) }
          mu ~ dnorm(m, p)
          tau ~ dgamma(a, b)
        }""",
        {"y": rng.normal(2, 1.5, 11).round(2), "n": 11, "m": 0.7, "p": 0.3, "a": 2.3, "b": 1.7},
    ),
    "tied": (
        """model {
          for (i in 1:n) { y[i] ~ dnorm(mu, tau) }
          mu ~ dnorm(m, k * tau)
          tau ~ dgamma(a, b)
          variance <- 1 / tau
        }""",
        {"y": rng.normal(2, 1.5, 9).round(2), "n": 9, "m": 0.7, "k": 0.4, "a": 2.3, "b": 1.7},
    ),
    "levels": (
        """model {
          for (j in 1:J) {
            for (i in 1:n) { y[i, j] ~ dnorm(theta[j], tau) }
            theta[j] ~ dnorm(mu, w)
          }
          mu ~ dnorm(m, p)
          w ~ dgamma(a, b)
          tau ~ dgamma(3, 2)
        }""",
        {"y": rng.normal(1, 2, (6, 5)).round(2), "n": 6, "J": 5, "m": 0.7, "p": 0.3, "a": 2.3, "b": 1.7},
    ),
    "groups": (
        """model {
          for (i in 1:N) { y[i] ~ dnorm(theta[g[i]] + slope * x[i], tau) }
          for (j in 1:J) { theta[j] ~ dnorm(mu, w) }
          mu ~ dnorm(0, 0.5)
          slope ~ dnorm(m, p)
          w ~ dgamma(a, b)
          tau ~ dgamma(a, b)
        }""",
        {"y": rng.normal(1, 2, 14).round(2), "x": rng.normal(0, 1, 14).round(2), "g": GROUPS, "N": 14, "J": 3}
        | {"m": 0.7, "p": 0.3, "a": 2.3, "b": 1.7},
    ),
    "counts": (
        """model {
          for (i in 1:N) {
            y[i] ~ dpois(rate[i] * t[i])
            rate[i] ~ dgamma(alpha, beta)
          }
          alpha ~ dgamma(6, 2)
          beta ~ dgamma(a, b)
        }""",
        {"y": [3, 0, 7, 2, 12, 5, 4], "t": [1.5, 0.4, 2.2, 1, 3.1, 2, 0.9], "N": 7, "a": 4.3, "b": 1.7},
    ),
    "coin": (
        "model { for (i in 1:N) { y[i] ~ dbin(q, n[i]) }\n q ~ dbeta(a, b) }",
        {"y": [3, 0, 7, 2], "n": [10, 4, 9, 8], "N": 4, "a": 2.3, "b": 1.7},
    ),
    "pair": ("model { y ~ dnorm(0, 1)\n x ~ dnorm(r * y, 1 / (1 - r^2)) }", {"r": 0.8}),
    "gamma": ("model { x ~ dgamma(3, 1) }", {}),
    "mixture": (
        """model {
          for (i in 1:N) {
            z[i] ~ dcat(q[])
            y[i] ~ dnorm(mu[z[i]], 1)
          }
          for (k in 1:3) { mu[k] ~ dnorm(m[k], 0.5) }
          q[1:3] ~ ddirch(a[])
        }""",
        {"y": rng.normal(0, 2, 10).round(2), "N": 10, "m": [-2, 0.5, 2], "a": [1.5, 2, 3]},
    ),
    "gaps": (
        """model {
          for (i in 1:n) { y[i] ~ dnorm(mu, tau) }
          mu ~ dnorm(m, p)
          tau ~ dgamma(a, b)
        }""",
        {"y": [2.1, 3.4, None, 1.2, 4.4, 2.9], "n": 6, "m": 0.7, "p": 0.3, "a": 2.3, "b": 1.7},
    ),
    "vectors": (
        """model {
          for (j in 1:J) { v[j, 1:2] ~ dmnorm(mu[], Omega[,]) }
          mu[1:2] ~ dmnorm(m[], P[,])
          Omega[1:2, 1:2] ~ dwish(R[,], 4)
        }""",
        {"v": rng.normal(1, 1, (7, 2)).round(2), "J": 7, "m": [0.5, -1], "P": [[2, 0.5], [0.5, 1.2]]}
        | {"R": [[1.5, 0.3], [0.3, 2]]},
    ),
    "walk": (
        """model {
          x[1] ~ dnorm(0, 0.1)
          for (t in 2:N) { x[t] ~ dnorm(x[t - 1], w) }
          for (t in 1:N) { y[t] ~ dnorm(x[t], pow(sigma, -2)) }
          w ~ dgamma(3, 2)
          sigma ~ dunif(0, 5)
        }""",
        {"y": rng.normal(0, 1, 8).cumsum().round(2), "N": 8},
    ),
    "logistic": (
        """model {
          for (i in 1:N) {
            y[i] ~ dbern(p[i])
            logit(p[i]) <- inprod(X[i, ], b[])
          }
          for (k in 1:2) { b[k] ~ dnorm(0, 0.25) }
        }""",
        {"y": [0, 1, 1, 0, 1, 1, 0, 1], "X": np.c_[np.ones(8), rng.normal(0, 1, 8).round(2)], "N": 8},
    ),
    "censored": (
        """model {
          for (i in 1:N) {
            late[i] ~ dinterval(t[i], limit[i])
            t[i] ~ dexp(rate)
          }
          rate ~ dgamma(2, 3)
        }""",
        {"t": [0.5, None, 1.2, None, 0.3], "late": [0, 1, 0, 1, 0], "limit": [2, 2, 2, 1.5, 2], "N": 5},
    ),
}


@cache
def model(name, **changes):
    code, data = MODELS[name]
    return fc.Model.from_bugs(code, data | changes)
