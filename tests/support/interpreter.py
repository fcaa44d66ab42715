"""BUGS the slow way: unroll every loop, and evaluate one node at a time with scipy. It shares only the parser."""

import operator
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from scipy import special

from fullcond.frontends import parse_bugs, syntax
from support import densities

_FUNCTIONS = {
    "+": lambda *terms: reduce(operator.add, terms),
    "*": lambda *factors: reduce(operator.mul, factors),
    "-": operator.neg,
    "/": np.divide,
    ":": lambda first, last: np.arange(first, last + 1),
    "<": lambda a, b: 1.0 * (a < b),
    ">": lambda a, b: 1.0 * (a > b),
    "==": lambda a, b: 1.0 * (a == b),
    "%*%": np.matmul,
    "^": np.power,
    "pow": np.power,
    "step": lambda x: 1.0 * (x >= 0),
    "ilogit": special.expit,
    "inprod": np.dot,
    "inverse": np.linalg.inv,
    "c": lambda *parts: np.hstack(parts),
    "max": lambda *parts: np.hstack(parts).max(),
    "min": lambda *parts: np.hstack(parts).min(),
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "abs", "sum", "prod", "mean", "sort")},
}


@dataclass(frozen=True, eq=False)
class Node:
    """One pass of one statement. A key is a name and its one-based indices."""

    statement: syntax.Stochastic | syntax.Assignment
    counters: dict
    keys: tuple
    shape: tuple

    @property
    def is_random(self):
        return isinstance(self.statement, syntax.Stochastic)


class Interpreter:
    def __init__(self, code, data):
        arrays = {name: np.array(value, float) for name, value in data.items()}
        self.shapes = {name: array.shape for name, array in arrays.items()}
        self.data = {
            (name, *(k + 1 for k in at)): x for name, a in arrays.items() for at, x in np.ndenumerate(a) if x == x
        }
        self.owner = {}
        self.nodes = list(self._unrolled(parse_bugs(code).model, {}))
        self.random = [node for node in self.nodes if node.is_random]
        self.owner = {key: node for node in self.nodes for key in node.keys}
        for name, *at in self.owner:
            if name not in arrays:
                self.shapes[name] = tuple(map(max, at, self.shapes.get(name, at)))

    def _unrolled(self, block, counters):
        for statement in block:
            if isinstance(statement, syntax.Loop):
                for value in np.atleast_1d(Pass(self, {}).term(statement.values, counters)):
                    yield from self._unrolled(statement.body, {**counters, statement.counter.name: value})
            else:
                yield Node(statement, counters, *Pass(self, {}).keys(statement.target, counters))

    def draw(self, rng):
        """A value for every random element that is not data."""
        forward = Pass(self, {}, rng)
        return {key: forward.element(key) for node in self.random for key in node.keys if key not in self.data}

    def redrawn(self, rest, keys, rng):
        forward = Pass(self, rest, rng)
        return {key: forward.element(key) for key in keys}

    def arrays(self, state):
        found = {}
        for (name, *at), value in state.items():
            found.setdefault(name, np.full(self.shapes[name], np.nan))[tuple(k - 1 for k in at)] = value
        return found

    def log_densities(self, state, nodes=None):
        at_state = Pass(self, state)
        return {node: at_state.log_density(node) for node in (self.random if nodes is None else nodes)}

    def involved(self, state, node):
        """The random elements that a node's factor reads at this state, its own too."""
        at_state = Pass(self, state)
        at_state.arguments(node)
        return (at_state.read | set(node.keys)) & state.keys()


class Pass:
    """The values at one state. With a generator, those that are lacking are drawn."""

    def __init__(self, model, state, rng=None):
        self.model, self.values, self.rng, self.read = model, {**model.data, **state}, rng, set()

    def keys(self, name, counters):
        slots = name.indices or (None,) * len(self.model.shapes.get(name.name, ()))
        ranges = [
            np.arange(1, self.model.shapes[name.name][axis] + 1) if slot is None else self.term(slot, counters)
            for axis, slot in enumerate(slots)
        ]
        keys = tuple((name.name, *map(int, at)) for at in product(*map(np.atleast_1d, ranges)))
        return keys, tuple(len(values) for values in ranges if np.ndim(values))

    def element(self, key):
        self.read.add(key)
        if key not in self.values:
            node = self.model.owner[key]
            if node.is_random:
                name, parameters, *bounds = self.arguments(node)
                value = densities.draw(name, parameters, self.rng, *bounds)
            else:
                value = self.term(node.statement.value, node.counters)
            self.values = dict(zip(node.keys, np.ravel(value), strict=True)) | self.values
        return self.values[key]

    def term(self, term, counters):
        if isinstance(term, syntax.Number):
            return np.float64(term.value)
        if isinstance(term, syntax.Name):
            if term.name in counters:
                return counters[term.name]
            keys, shape = self.keys(term, counters)
            return np.reshape([self.element(key) for key in keys], shape)[()]
        if term.function == "ifelse":
            return self.term(term.arguments[1 if self.term(term.arguments[0], counters) else 2], counters)
        return _FUNCTIONS[term.function](*(self.term(argument, counters) for argument in term.arguments))

    def arguments(self, node):
        call, bounds = node.statement.distribution, node.statement.bounds
        lower = self.term(bounds.lower, node.counters) if bounds and bounds.lower else -np.inf
        upper = self.term(bounds.upper, node.counters) if bounds and bounds.upper else np.inf
        values = [self.term(argument, node.counters) for argument in call.arguments]
        for k, name in enumerate(call.names):
            values[k] = {None: lambda x: x, "var": lambda x: 1 / x, "cov": np.linalg.inv}[name](values[k])
        return call.function, values, lower, upper

    def log_density(self, node):
        name, parameters, lower, upper = self.arguments(node)
        x = np.reshape([self.element(key) for key in node.keys], node.shape)[()]
        if node.statement.bounds and node.statement.bounds.kind == "C":
            is_allowed = lower <= x <= upper or node.keys[0] in self.model.data
            return densities.log_density(name, x, parameters) if is_allowed else -np.inf
        return densities.log_density(name, x, parameters, lower, upper)
