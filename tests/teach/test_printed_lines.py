"""Every line that a derivation prints is proportional to the joint density, and so to the line before it."""

import re

import numpy as np
import pytest

import fullcond as fc
from fullcond import exercises
from fullcond.expr.formula import Ref, unnested
from fullcond.expr.pretty import board
from fullcond.teach.document import Display
from fullcond.teach.explain.cases import cases_of
from fullcond.teach.explain.derivation import NodeDerivation
from teach import classroom
from teach.printed_values import PrintedValues

CHANGE = (
    "lambda[1] ~ dgamma(2, 3)\n lambda[2] ~ dgamma(3, 2)\n k ~ dcat(p[])\n for (i in 1:n) { y[i] ~ dpois(%s) \n %s}"
)
COUNTS = {"y": [4, 5, 4, 1, 0, 2], "n": 6, "p": [0.1, 0.2, 0.3, 0.1, 0.2, 0.1]}
ROWS = {"y": [1, 0, 2, 3, 1, 4], "n": 6, "g": [1, 2, 3, 1, 2, 3], "h": [2, 3, 1, 3, 1, 2]}
EFFECTS = "a ~ dgamma(2, 1)\n b ~ dgamma(3, 2)\n"
RANGES = {  # in which a node's children are only some of a statement's rows, or differ in their formulas
    name: (code, {key: value for key, value in ROWS.items() if re.search(rf"\b{key}\b", code)})
    for name, code in {
        "cells": EFFECTS + "m[1] <- a\n m[2] <- b\n m[3] <- a\n for (i in 1:n) { y[i] ~ dpois(m[g[i]]) }",
        "contrasts": "a ~ dnorm(0, 1)\n b ~ dnorm(1, 2)\n m[1] <- a\n m[2] <- a + b\n m[3] <- a - b\n"
        "for (i in 1:n) { y[i] ~ dnorm(m[g[i]], 2) }",
        "first apart": "a ~ dnorm(0, 1)\n b ~ dnorm(1, 2)\n m[1] <- a\n for (i in 2:n) { m[i] <- a + b * y[i - 1] }\n"
        "for (i in 1:n) { y[i] ~ dnorm(m[i], 2) }",
        "sum to zero": "a[1] <- -sum(a[2:3])\n for (j in 2:3) { a[j] ~ dnorm(0, 1) }\n"
        "for (i in 1:n) { y[i] ~ dnorm(a[g[i]], 2) }",
        "matches": "for (j in 1:3) { a[j] ~ dnorm(0, 1) }\n for (i in 1:n) { y[i] ~ dnorm(a[h[i]] - a[g[i]], 2) }",
        "halves": EFFECTS + "for (i in 1:2) { y[i] ~ dpois(a) }\n for (i in 3:n) { y[i] ~ dpois(b) }",
        "second differences": "x[1] ~ dnorm(0, 1)\n x[2] ~ dnorm(0, 1)\n"
        "for (t in 3:n) { x[t] ~ dnorm(2 * x[t - 1] - x[t - 2], 3) }\n for (t in 1:n) { y[t] ~ dnorm(x[t], 2) }",
    }.items()
}
OTHERS = {
    "censored Weibull": ("t ~ dweib(1.7, 0.4)\n late ~ dinterval(t, 2)", {"late": 1}),
    "Weibull by scale": ("s ~ dgamma(2, 2)\n y ~ dweib(1.7, scale = s)", {"y": 1.3}),
    "truncated": ("r ~ dgamma(2, 2) T(, 3)\n for (i in 1:2) { y[i] ~ dexp(r) T(, 5) }", {"y": [1.3, 0.4]}),
    "censored count": ("N ~ dpois(2)\n many ~ dinterval(N, 3)", {"many": 1}),
    "thinned cells": (
        "N[1:3] ~ dmulti(q[], 20)\n for (k in 1:3) { y[k] ~ dbin(p[k], N[k]) }",
        {"q": [0.2, 0.3, 0.5], "y": [1, 2, 3], "p": [0.3, 0.4, 0.5]},
    ),
    "change by step": (CHANGE % ("lambda[1] * step(k - i) + lambda[2] * step(i - k - 1)", ""), COUNTS),
    "change by label": (CHANGE % ("lambda[era[i]]", "era[i] <- 1 + step(i - k - 0.5)"), COUNTS),
    "genotypes": (
        "t ~ dbeta(2, 3)\n for (i in 1:4) { y[i] ~ dcat(c(t^2, 2 * t * (1 - t), (1 - t)^2)) }",
        {"y": [1, 2, 2, 3]},
    ),
    "split cell": ("t ~ dbeta(2, 3)\n x[1:3] ~ dmulti(c(t / 4, 1 / 2, (2 - t) / 4), 19)", {"x": [None, None, 5]}),
    "variance by name": (
        "m ~ dnorm(0, 1)\n v ~ dinvchisq(3, 2)\n tau <- 1 / v\n for (i in 1:3) { y[i] ~ dnorm(m, tau) }",
        {"y": [1, 2, 4]},
    ),
    "ordered means": (
        "m[1] ~ dnorm(0, 1)\n m[2] <- m[1] + d\n d ~ dexp(1)\n"
        "for (i in 1:3) { y[i] ~ dnorm(m[z[i] + 1], 2)\n z[i] ~ dbern(0.3) }",
        {"y": [1, 2, 4]},
    ),
    **RANGES,
    "change from k on": (CHANGE % ("ifelse(i < k, lambda[1], lambda[2])", ""), COUNTS),
}
DEBRIS = re.compile(
    r"1 / \(1 / \w+\)|\+ 0\b(?!\.)|\b([a-z]\w*) / \1\b(?![\[.\w])|\bI\([^()]*\) = |\^1\b(?![./])|"
    r"\(\(-\w+ - |Inf \+|\.of\.|max\(0, |\)\^-1\)\^-1"
)


def model_named(name):
    if name in OTHERS:
        return fc.Model.from_bugs(f"model {{ {OTHERS[name][0]} }}", OTHERS[name][1])
    return classroom.model(name[6:]) if name.startswith("class ") else exercises.load(name).model


def states_along(model, case, member):
    """States that differ in one node alone, and the node's values."""
    sweeps = [dict(update.state) for update in model.steps(1).sweeps(4)][:: len(model.plan("textbook").steps)]
    name, elements = case.factor.variable.name, case.factor.elements[member]
    values = [np.asarray(state[name], float).ravel()[elements] for state in sweeps]
    if case.factor.distribution.support.whole and not case.factor.event:
        values = [values[0] + step for step in (0, -1, 1, 2)]
    for value in values:
        moved = np.array(sweeps[0][name], float)
        moved.put(elements, value)
        yield sweeps[0] | {name: moved}, value


def line_values(displays, case, member, state, value):
    printed = PrintedValues(
        state, [d for d in displays if d.relation == "=" and isinstance(d.left, Ref) and d.left.head.name not in state]
    )
    at = case.factor.rows.values_at(member)
    for display in displays:
        if display.relation == "∝":
            printed.state = state | {part.head.name: value for part in display.left.parts[1:]}  # P(z = k | rest)
            yield display, sum(printed.log(factor, at) for factor in display.factors)
        elif display.relation == "~":
            is_reciprocal = not isinstance(unnested(display.left.parts[0])[1], Ref)
            x, jacobian = (1 / value, value**-2) if is_reciprocal else (value, 1)
            yield display, np.log(printed.distribution(display.factors[0], at, x) * jacobian)


FULL_CONDITIONALS = [
    each.name for topic, group in exercises.by_topic().items() if "Blocks" not in topic for each in group
]
# The others are like exercises, or have nodes with no data below them, which the joint has and a derivation omits.
CLASSROOM = ["class tied", "class groups", "class mixture", "class vectors", "class walk", "class logistic"]


@pytest.mark.parametrize("name", [*FULL_CONDITIONALS, *OTHERS, *CLASSROOM])
def test_each_line_is_proportional_to_the_joint_density(name):
    model = model_named(name)
    trial_models = model._teacher.trial_models
    unknowns = {factor.variable.name for factor in trial_models.graph.inputs}
    for factor in trial_models.derivations.latent:
        for case in cases_of(trial_models.derivations, factor):
            displays = [b for b in NodeDerivation(case, "written", trial_models).blocks() if isinstance(b, Display)]
            assert not DEBRIS.search(" ".join(board(factor) for display in displays for factor in display.factors))
            member, ratios = case.conditional.members[-1], {}
            for state, value in states_along(model, case, member):
                joint = model.log_density({key: state[key] for key in unknowns})
                for display, line in line_values(displays, case, member, state, value) if joint > -np.inf else ():
                    ratios.setdefault(id(display), (display, []))[1].append(line - joint)
            assert ratios
            for display, logs in ratios.values():
                assert np.ptp(logs) < 1e-8, (board(case.target), [*map(board, display.factors)])


@pytest.mark.parametrize(
    ("name", "node", "shown"),
    [
        ("cells", "a", "shape = 2 + sum_{i: g[i] != 2} y[i]"),
        ("cells", "b", "shape = 3 + sum_{i: g[i] = 2} y[i]"),
        ("first apart", "b", "sum_{i = 2:n} y[i - 1]^2"),
        ("sum to zero", "a", "prod_{i: g[i] = j} Normal(y[i] | a[j], 2)"),
        ("matches", "a", "prod_{i: h[i] = j} Normal(y[i] | a[j] - a[g[i]], 2)"),
        ("halves", "a", "shape = 2 + sum_{i = 1:2} y[i]"),
        ("second differences", "x[4]", "Q = 20"),
        ("censored count", "N", "I(3 < N)"),
        ("split cell", "x[1]", "Binomial(p = t / (t + 2)"),
        ("thinned cells", "N", "y + Multinomial(p = q (1 - p), n = 20 - sum(y))"),
        ("multivariate-missing", "y[2, 1]", "theta[1] + Sigma[1,-1] Sigma[-1,-1]^-1 (y[2,-1] - theta[-1])"),
    ],
)
def test_a_line_says_which_rows_and_values_are_meant(name, node, shown):
    assert shown in str(model_named(name).explain(node))
