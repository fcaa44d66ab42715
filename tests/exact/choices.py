"""The priors that students write, picked at random."""

import numpy as np

digits = np.vectorize(lambda x: float(f"{x:.7g}"))  # data are rounded, as they would be in a file


def pick(rng, *options):
    """One of the options. Repeating one makes it likelier."""
    return options[rng.integers(len(options))]


def real(rng, name):
    normal = ["dnorm(0, 1.0E-6)", "dnorm(0, 1.0E-6)", "dnorm(0, 0.001)", "dnorm(0, 0.01)", "dnorm(0, 1)"]
    return f"{name} ~ " + pick(rng, *normal, "dunif(-1000, 1000)", "dunif(-10, 10)", "dt(0, 0.16, 1)")


def positive(rng, name):
    gamma = ["dgamma(0.001, 0.001)", "dgamma(0.001, 0.001)", "dgamma(0.01, 0.01)", "dgamma(1, 1)"]
    return f"{name} ~ " + pick(
        rng, *gamma, "dunif(0, 1000)", "dexp(0.001)", "dlnorm(0, 0.01)", "dnorm(0, 1.0E-4) T(0,)"
    )


def probability(rng, name):
    return f"{name} ~ " + pick(rng, "dbeta(1, 1)", "dunif(0, 1)", "dbeta(0.5, 0.5)", "dbeta(2, 8)")


def deviation(rng, name):
    return f"{name} ~ " + pick(rng, "dunif(0, 1000)", "dunif(0, 100)", "dt(0, 0.04, 1) T(0,)", "dexp(1)")


def precision(rng, name):
    """Statements that give a precision its prior: directly, or through a variance, an sd or a log sd."""
    vague, through_sd = [f"{name} ~ dgamma(0.001, 0.001)"], [deviation(rng, f"s{name}"), f"{name} <- pow(s{name}, -2)"]
    return pick(
        rng,
        *[vague] * 3,
        *[through_sd] * 4,
        [f"{name} ~ dgamma(0.1, 0.1)"],
        [f"v{name} ~ dgamma(0.001, 0.001)", f"{name} <- 1 / v{name}"],
        [f"l{name} ~ dnorm(0, 0.01)", f"{name} <- exp(-2 * l{name})"],
    )
