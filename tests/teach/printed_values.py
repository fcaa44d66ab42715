"""A naive evaluator of the formulas that a derivation displays. Sums run over what is written under them."""

import re
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import special

from fullcond.distributions import Truncated
from fullcond.distributions.base import by_name
from fullcond.distributions.parameterisations import matched
from fullcond.expr.formula import Apply, Array, Call, Const, Element, Index, Ref, Total, is_call, unfolded
from fullcond.expr.pretty import BESIDE, Held, Template
from fullcond.expr.primitives import PRIMITIVES
from fullcond.graph.relations import Definition
from fullcond.teach.explain.notation import title

FAMILIES = {title(family): (name, family) for name, family in reversed(by_name().items()) if family.names[0] == name}
FAMILIES |= {title(by_name()[name]): (name, by_name()[name]) for name in ("dmnorm", "dweib", "dpois")}
TEMPLATES = {
    "<0>": lambda x: x,
    "<0>^-1": lambda x: np.linalg.inv(x),
    "<0>'": lambda x: x[None] if x.ndim == 1 else x.T,
    "beside": lambda *parts: np.prod(parts),
    "matrix product": lambda *parts: reduce(matrix_times, parts),
    "scalar product": lambda *parts: reduce(matrix_times, parts).item(),
    "det(<0>)": np.linalg.det,
    "trace(<0> <1>)": lambda a, b: np.trace(a @ b),
    "Gamma(<0>)": special.gamma,
    "I(<0> <= <1> <= <2>)": lambda low, x, high: float(low <= x <= high),
    "<0> != <1>": lambda a, b: float(a != b),
}


def matrix_times(left, right):
    return (left[:, None] if left.ndim == 1 else left) @ right


class PrintedValues:
    """`state` has every node and datum, and `definitions` the derivation's own `name = formula` lines."""

    def __init__(self, state, definitions):
        self.state, self.definitions = state, {display.left.head.name: display for display in definitions}

    def product(self, display, at):
        return reduce(np.multiply, [self.of(factor, at) for factor in display.factors])

    def log(self, expr, at):
        """The logarithm of a product, factor by factor, so that nothing underflows."""
        if isinstance(expr, Total) and expr.head[0] == "prod":
            return sum(self.log(expr.parts[1], place) for place in self.places(expr, at))
        if expr.head is BESIDE or is_call(expr, "mul"):
            return sum(self.log(part, at) for part in expr.parts)
        if is_call(expr, "div"):
            return self.log(expr.parts[0], at) - self.log(expr.parts[1], at)
        if is_call(expr, "pow") and self.of(expr.parts[0], at) > 0:
            return self.of(expr.parts[1], at) * self.log(expr.parts[0], at)
        return self.of(expr.parts[0], at) if is_call(expr, "exp") else np.log(self.of(expr, at))

    def of(self, expr, at):
        if isinstance(expr, Const):
            return np.float64(expr.head)
        if isinstance(expr, Index):
            return at[expr]
        if isinstance(expr, Array):
            span = range(int(self.of(expr.first, at)), int(self.of(expr.last, at)) + 1)
            return np.array([self.of(expr.body, at | {expr.head: k}) for k in span])
        if isinstance(expr, Total):
            return self.total(expr, at)
        if not isinstance(expr, Ref | Call | Element) and expr.meaning is not None:
            return self.of(unfolded(expr), at)
        if isinstance(expr, Apply) and expr.head.name.startswith("<0> T("):
            (x, *given), (lower, upper) = ([self.of(p, at) for p in ps] for ps in (expr.parts[0].parts, expr.parts[1:]))
            return self.density(expr.parts[0].head.name, given, x, lower, upper)
        if isinstance(expr, Apply) and expr.head.name == "P(<0> <= <1> <= <2>)":
            law = self.law(expr.parts[1].head.name, [self.of(part, at) for part in expr.parts[1].parts])
            return np.exp(Truncated(law, self.of(expr.parts[0], at), self.of(expr.parts[2], at)).log_mass())
        parts = [self.of(part, at) for part in expr.parts]
        if isinstance(expr, Ref):
            for relation in getattr(expr.head, "relations", ()):  # a computed node follows the node that is moved
                element = np.ravel_multi_index([int(k) - 1 for k in parts], expr.head.shape) if parts else 0
                if isinstance(relation, Definition) and element in relation.elements:
                    return self.of(relation.formula, relation.rows.values_at(expr.head.slot[element]))
            return self.named(expr.head.name, parts, at)
        if isinstance(expr, Element):
            return parts[0][tuple(int(k) - 1 for k in parts[1:])]
        if isinstance(expr, Call):
            combine = {"add": np.add, "mul": np.multiply}.get(expr.head)
            return reduce(combine, parts) if combine else PRIMITIVES[expr.head](*parts) * 1.0
        if not isinstance(expr.head, Template):
            return expr.head.numpy(*parts)
        if isinstance(expr.head, Held):
            return parts[0]
        if expr.head.name in TEMPLATES:
            return TEMPLATES[expr.head.name](*parts)
        return self.density(expr.head.name, parts[1:], parts[0])

    def named(self, name, indices, at):
        if name in self.definitions:
            own = self.definitions[name].left.parts
            value = self.product(self.definitions[name], at | dict(zip(own, indices, strict=False)))
            indices = indices[len(own) :]
        else:
            value = self.state[name]
        return np.asarray(value, float)[tuple(int(k) - 1 for k in indices)]

    def places(self, expr, at):
        scope, gate = expr.head[1], expr.parts[0]
        if scope.limits:
            rows = [(k,) for k in range(int(self.of(scope.limits[0], at)), int(self.of(scope.limits[1], at)) + 1)]
        else:
            link = scope.link
            if any(isinstance(test.head, Template) for test in scope.conditions):  # words, such as "y[i,j] observed"
                link = replace(link, rows=link.rows.take(np.flatnonzero(link.parent + 1 == at[link.parent_row])))
            rows = set(zip(*(link.rows.columns[counter] for counter in scope.summed), strict=True)) or [()]
        tests = [gate, *(test for test in scope.conditions if not isinstance(test.head, Template))]
        places = (at | dict(zip(scope.summed, row, strict=True)) for row in rows)
        return [place for place in places if all(self.of(test, place) for test in tests)]

    def total(self, expr, at):
        values = [self.of(expr.parts[1], place) for place in self.places(expr, at)]
        return {"sum": np.sum, "prod": np.prod, "max": np.max, "min": np.min}[expr.head[0]](values, axis=0)

    def distribution(self, expr, at, x):
        """The density at x of the right side of a `~`."""
        if expr.head.name == "<0> + <1>":
            return self.distribution(expr.parts[1], at, x - self.of(expr.parts[0], at))
        if "truncated" in expr.head.name:
            return self.distribution(expr.parts[0], at, x) * (
                self.of(expr.parts[1], at) <= x <= self.of(expr.parts[2], at)
            )
        return self.density(expr.head.name, [self.of(part, at) for part in expr.parts], x)

    def law(self, text, values):
        function, family = FAMILIES[text.partition("(")[0]]
        labels = [label.strip().replace(" ", "_") or None for label in re.findall(r"(?:([a-z ]+) = )?<\d>", text)]
        way, values = matched(function, family, values, labels[len(labels) - len(values) :])
        return way.build(*values)

    def density(self, text, values, x, *bounds):
        distribution = Truncated(self.law(text, values), *bounds) if bounds else self.law(text, values)
        return np.exp(distribution.log_density(x)) if np.all(distribution.support.contains(x)) else 0.0
