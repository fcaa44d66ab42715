"""Problems for the mutation test, as plain data. The answers are derived by hand, and owe nothing to `explain`.

`units` gives the power of the data's unit that each name carries. Counts are multiplied only by scales above 1.
Arrays as long as `n` are resampled to the number of rows. Every name and number in an answer matters to it.
"""

Y = [4.1, 5.3, 2.2, 3.4, 1.9, 6.2]
X = [-1.2, 0.4, 2.3, 0.7, -0.6, 1.5]
G = [1, 2, 3, 1, 3, 3]
COUNTS = [3, 0, 7, 2, 12, 5]
GAMMA = {"a": 2.3, "b": 1.7}
NORMAL = {"y": Y, "n": 6, "m": 0.7, "p": 0.3, **GAMMA}
UNITS = {"y": 1, "m": 1, "p": -2, "b": 2}


def problem(model, data, units, answers):
    return {"model": f"model {{ {model} }}", "data": data, "units": units, "answers": answers}


def one_pair(child, prior, y, units, *answers, **data):
    """n observations with one parameter, x."""
    model = f"for (i in 1:n) {{ y[i] ~ {child} }}\n x ~ {prior}"
    return problem(model, {"y": y, "n": 6, **GAMMA, **data}, units, {"x": list(answers)})


PROBLEMS = {
    "normal": problem(
        "for (i in 1:n) { y[i] ~ dnorm(mu, tau) }\n mu ~ dnorm(m, p)\n tau ~ dgamma(a, b)",
        NORMAL,
        UNITS,
        {
            "mu": [
                "dnorm((p * m + tau * sum(y)) / (p + n * tau), p + n * tau)",
                "k <- p / (p + n * tau)\n mu ~ dnorm(k * m + (1 - k) * mean(y), p / k)",
                "v <- 1 / p + 1 / (n * tau)\n mu ~ dnorm(m + (mean(y) - m) / (p * v), p * v * n * tau)",
                "logkernel(-p * (mu - m)^2 / 2 - tau * sum((y - mu)^2) / 2)",
            ],
            "tau": [
                "dgamma(a + n / 2, b + sum((y - mu)^2) / 2)",
                "dgamma((2 * a + n) / 2, b + ((n - 1) * sd(y)^2 + n * (mean(y) - mu)^2) / 2)",
                "dgamma(a + n / 2, b + (sum(y^2) - 2 * mu * sum(y) + n * mu^2) / 2)",
                "logkernel((a + n / 2 - 1) * log(tau) - tau * (b + sum((y - mu)^2) / 2))",
            ],
            "1 / tau": ["dinvgamma(a + n / 2, b + sum((y - mu)^2) / 2)"],
        },
    ),
    "vague priors, typed in": problem(
        "for (i in 1:n) { y[i] ~ dnorm(mu, tau) }\n mu ~ dnorm(3, 1.0E-6)\n tau ~ dgamma(0.001, 0.001)",
        {"y": Y, "n": 6},
        {"y": 1},
        {
            "mu": ["dnorm((0.000003 + tau * sum(y)) / (0.000001 + n * tau), 0.000001 + n * tau)"],
            "tau": ["dgamma(0.001 + n / 2, 0.001 + sum((y - mu)^2) / 2)"],
        },
    ),
    "known variance": problem(
        "for (i in 1:n) { y[i] ~ dnorm(mu, 1 / v) }\n mu ~ dnorm(m, p)",
        {"y": Y, "n": 6, "m": 0.7, "p": 0.3, "v": 2.6},
        {"y": 1, "v": 2, "m": 1, "p": -2},
        {"mu": ["dnorm((p * m + sum(y) / v) / (p + n / v), p + n / v)"]},
    ),
    "normal-inverse-gamma": problem(
        "for (i in 1:n) { y[i] ~ dnorm(mu, 1 / v) }\n mu ~ dnorm(m, p / v)\n v ~ dinvgamma(a, b)",
        NORMAL,
        {"y": 1, "m": 1, "b": 2},
        {
            "mu": ["dnorm((p * m + sum(y)) / (p + n), (p + n) / v)"],
            "v": ["dinvgamma(a + (n + 1) / 2, b + sum((y - mu)^2) / 2 + p * (mu - m)^2 / 2)"],
        },
    ),
    "regression": problem(
        """for (i in 1:n) { y[i] ~ dnorm(c + d * x[i], tau) }
        c ~ dnorm(m, p)\n d ~ dnorm(m, p)\n tau ~ dgamma(a, b)""",
        {**NORMAL, "x": X},
        UNITS,
        {
            "c": ["dnorm((p * m + tau * sum(y - d * x)) / (p + n * tau), p + n * tau)"],
            "d": ["Q <- p + tau * sum(x^2)\n d ~ dnorm((p * m + tau * inprod(x, y - c)) / Q, Q)"],
            "tau": ["dgamma(a + n / 2, b + sum((y - c - d * x)^2) / 2)"],
        },
    ),
    "hierarchy": problem(
        """for (i in 1:n) { y[i] ~ dnorm(theta[g[i]], tau) }\n for (j in 1:J) { theta[j] ~ dnorm(mu, w) }
        mu ~ dnorm(m, p)\n w ~ dgamma(a, b)\n tau ~ dgamma(a, b)""",
        {**NORMAL, "g": G, "J": 3},
        UNITS,
        {
            "theta[j]": [
                "dnorm((w * mu + tau * sum((g == j) * y)) / (w + tau * sum(g == j)), w + tau * sum(g == j))",
                "logkernel(-w * (theta[j] - mu)^2 / 2 - tau * sum((y - theta[g])^2) / 2)",
            ],
            "mu": ["dnorm((p * m + w * sum(theta)) / (p + J * w), p + J * w)"],
            "w": ["dgamma(a + J / 2, b + sum((theta - mu)^2) / 2)"],
            "tau": ["dgamma(a + n / 2, b + sum((y - theta[g])^2) / 2)"],
        },
    ),
    "mixture": problem(
        """for (i in 1:n) { z[i] ~ dcat(w[])\n y[i] ~ dnorm(mu[z[i]], tau) }
        for (k in 1:4) { mu[k] ~ dnorm(m, p) }\n w[1:4] ~ ddirch(alpha[])\n tau ~ dgamma(a, b)""",
        {**NORMAL, "alpha": [1.5, 2.2, 3.1, 0.8]},
        UNITS,
        {
            "z[i]": [
                "dcat(w * exp(-tau * (y[i] - mu)^2 / 2))",
                "logkernel(log(w[z[i]]) - tau * (y[i] - mu[z[i]])^2 / 2)",
            ],
            "mu[k]": [
                "dnorm((p * m + tau * sum((z == k) * y)) / (p + tau * sum(z == k)), p + tau * sum(z == k))",
                "dnorm((p * m + tau * sum(z == k) * (sum((z == k) * y) / sum(z == k))) / (p + tau * sum(z == k)), "
                "p + tau * sum(z == k))",
            ],
            "w": ["for (k in 1:4) { c[k] <- sum(z == k) }\n w[1:4] ~ ddirch(alpha + c)"],
        },
    ),
    "zero-inflated Poisson": problem(
        "for (i in 1:n) { r[i] ~ dbern(q)\n y[i] ~ dpois(rate * r[i]) }\n q ~ dbeta(c, d)\n rate ~ dgamma(a, b)",
        {"y": [0, 4, 1, 0, 0, 5], "n": 6, "c": 1.4, "d": 2.6, **GAMMA},
        {"y": 1, "b": -1},
        {
            "r[i]": [
                "dbern(q * exp(-rate) / (q * exp(-rate) + (1 - q) * (y[i] == 0)))",
                "dbern(ilogit(logit(q) - rate - log(y[i] == 0)))",
            ],
            "q": ["dbeta(c + sum(r), d + n - sum(r))"],
            "rate": ["dgamma(a + sum(y), b + sum(r))"],
        },
    ),
    "occupancy": problem(
        "for (i in 1:n) { z[i] ~ dbern(psi)\n y[i] ~ dbin(z[i] * q, J) }\n psi ~ dbeta(c, d)\n q ~ dbeta(a, b)",
        {"y": [0, 3, 1, 0, 0, 4], "n": 6, "J": 4, "c": 1.4, "d": 2.6, **GAMMA},
        {"y": 1, "J": 1},
        {
            "z[i]": ["dbern(ifelse(y[i] > 0, 1, psi * (1 - q)^J / (psi * (1 - q)^J + 1 - psi)))"],
            "q": ["dbeta(a + sum(y), b + J * sum(z) - sum(y))"],
        },
    ),
    "pumps": problem(
        """for (i in 1:n) { y[i] ~ dpois(rate[i] * t[i])\n rate[i] ~ dgamma(alpha, beta) }
        alpha ~ dexp(c)\n beta ~ dgamma(a, b)""",
        {"y": COUNTS, "t": [1.5, 0.4, 2.2, 1.3, 3.1, 0.9], "n": 6, "c": 0.6, **GAMMA},
        {"y": 1, "t": 1},
        {
            "rate": ["dgamma(alpha + y, beta + t)"],
            "beta": ["dgamma(a + n * alpha, b + sum(rate))"],
            "alpha": ["logkernel(alpha * (n * log(beta) + sum(log(rate)) - c) - n * loggam(alpha))"],
        },
    ),
    "logistic": problem(
        "for (i in 1:n) { y[i] ~ dbern(ilogit(c + d * x[i])) }\n c ~ dnorm(0, 1)\n d ~ dnorm(m, p)",
        {"y": [0, 1, 1, 0, 1, 0], "x": X, "n": 6, "m": 0.7, "p": 0.3},
        {"x": 1, "m": -1, "p": 2},
        {
            "d": [
                "logkernel(-p * (d - m)^2 / 2 + sum(y * d * x - log(1 + exp(c + d * x))))",
                "q <- 1 / (1 + exp(-c - d * x))\n"
                "d ~ logkernel(sum(y * log(q) + (1 - y) * log(1 - q)) - p * (d - m)^2 / 2)",
            ]
        },
    ),
    "Cauchy location": problem(
        "for (i in 1:n) { y[i] ~ dt(mu, w, 1) }\n mu ~ dnorm(m, p)",
        {"y": Y, "n": 6, "m": 0.7, "p": 0.3, "w": 0.45},
        {"y": 1, "m": 1, "p": -2, "w": -2},
        {"mu": ["logkernel(-p * (mu - m)^2 / 2 - sum(log(1 + w * (y - mu)^2)))"]},
    ),
    "t errors": problem(
        """for (i in 1:n) { y[i] ~ dnorm(mu, tau * u[i])\n u[i] ~ dgamma(nu / 2, nu / 2) }
        mu ~ dnorm(m, p)\n tau ~ dgamma(a, b)""",
        {**NORMAL, "nu": 4.5},
        UNITS,
        {
            "u[i]": ["dgamma((nu + 1) / 2, (nu + tau * (y[i] - mu)^2) / 2)"],
            "mu": ["dnorm((p * m + tau * sum(u * y)) / (p + tau * sum(u)), p + tau * sum(u))"],
        },
    ),
    "probit": problem(
        "for (i in 1:n) { z[i] ~ dnorm(d * x[i], 1)\n y[i] ~ dinterval(z[i], 0) }\n d ~ dnorm(m, p)",
        {"y": [0, 1, 1, 0, 1, 0], "x": X, "n": 6, "m": 0.7, "p": 0.3},
        {"x": 1, "m": -1, "p": 2},
        {
            "z[i]": ["dnorm(d * x[i], 1) T(ifelse(y[i] == 1, 0, -1.0E10), ifelse(y[i] == 1, 1.0E10, 0))"],
            "d": ["dnorm((p * m + sum(x * z)) / (p + sum(x^2)), p + sum(x^2))"],
        },
    ),
    "multivariate normal": problem(
        """for (i in 1:n) { y[i, 1:2] ~ dmnorm(mu[], W[,]) }
        mu[1:2] ~ dmnorm(m[], P[,])\n W[1:2, 1:2] ~ dwish(R[,], nu)""",
        {"y": list(zip(Y, X, strict=True)), "n": 6, "m": [0.5, -1.2], "nu": 4.5}
        | {"P": [[2, 0.5], [0.5, 1.2]], "R": [[1.5, 0.3], [0.3, 2]]},
        {"y": 1, "m": 1, "P": -2, "R": 2},
        {
            "mu": [
                "for (k in 1:2) { s[k] <- sum(y[, k]) }\n Q <- P + n * W\n"
                "mu[1:2] ~ dmnorm(inverse(Q) %*% (P %*% m + W %*% s), Q)"
            ],
            "W": [
                "for (k in 1:2) { for (l in 1:2) { S[k, l] <- inprod(y[, k] - mu[k], y[, l] - mu[l]) } }\n"
                "W[1:2, 1:2] ~ dwish(R + S, nu + n)"
            ],
        },
    ),
    "gamma-Poisson": one_pair("dpois(x)", "dgamma(a, b)", COUNTS, {"y": 1, "b": -1}, "dgamma(a + sum(y), b + n)"),
    "gamma-exponential": one_pair("dexp(x)", "dgamma(a, b)", Y, {"y": 1, "b": 1}, "dgamma(a + n, b + sum(y))"),
    "gamma-gamma": one_pair(
        "dgamma(k, x)", "dgamma(a, b)", Y, {"y": 1, "b": 1}, "dgamma(a + n * k, b + sum(y))", k=3.4
    ),
    "gamma-Weibull": one_pair(
        "dweib(k, x)", "dgamma(a, b)", Y, {"y": 1, "b": 1.4}, "dgamma(a + n, b + sum(y^k))", k=1.4
    ),
    "gamma-Laplace": one_pair(
        "ddexp(m, x)", "dgamma(a, b)", Y, {"y": 1, "m": 1, "b": 1}, "dgamma(a + n, b + sum(abs(y - m)))", m=3.3
    ),
    "gamma-lognormal": one_pair(
        "dlnorm(m, x)", "dgamma(a, b)", Y, {"y": 1}, "dgamma(a + n / 2, b + sum((log(y) - m)^2) / 2)", m=0.6
    ),
    "gamma-Pareto": one_pair(
        "dpar(x, k)", "dgamma(a, b)", Y, {"y": 1, "k": 1}, "dgamma(a + n, b + sum(log(y / k)))", k=0.6
    ),
    "normal-lognormal": one_pair(
        "dlnorm(x, k)", "dnorm(a, b)", Y, {"y": 1}, "dnorm((a * b + k * sum(log(y))) / (b + n * k), b + n * k)", k=0.6
    ),
    "beta-binomial": one_pair(
        "dbin(x, k)", "dbeta(a, b)", COUNTS, {"y": 1, "k": 1}, "dbeta(a + sum(y), b + n * k - sum(y))", k=15
    ),
    "beta-negative binomial": one_pair(
        "dnegbin(x, k)", "dbeta(a, b)", COUNTS, {"y": 1}, "dbeta(a + n * k, b + sum(y))", k=4
    ),
    "Pareto-uniform": one_pair("dunif(0, x)", "dpar(a, b)", Y, {"y": 1}, "dpar(a + n, max(y, b))", b=1.0e-9),
}
