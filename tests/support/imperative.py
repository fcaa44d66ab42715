"""Random imperative programs, each written both in Stan and in Python, so that running one checks the other."""

import math
import random
import re

SIZE = 4
DATA = {"N": SIZE, "x": [0.7, -1.1, 0.4, 1.3], "g": [2, 4, 2, 1]}
_STAN = """
data {{ int N; vector[N] x; array[N] int g; }}
parameters {{ real a; }}
transformed parameters {{
  real s = a; real t = 1; vector[N] u = x * a; vector[N] v = rep_vector(0, N); matrix[N, N] m = rep_matrix(x, N);
  {}
}}
model {{ a ~ normal(0, 1); }}"""


class Program:
    """`stan` is the text, and `run(a)` gives the values of its transformed parameters."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        stan, self.python = self.block([], 0)
        self.stan = _STAN.format(stan)

    def run(self, a):
        each = range(1, SIZE + 1)
        x, g = (dict(zip(each, DATA[name], strict=True)) for name in "xg")
        names = {"a": a, "N": SIZE, "x": x, "g": g, "sin": math.sin, "s": a, "t": 1, "v": dict.fromkeys(each, 0)}
        names |= {"u": {i: x[i] * a for i in each}, "m": {(i, j): x[i] for i in each for j in each}}
        exec("\n".join(self.python), names)
        return {name: list(names[name].values()) if name in "uvm" else [names[name]] for name in "stuvm"}

    def block(self, indices, depth):
        parts = [self.statement(indices, depth) for _ in range(self.random.randint(1, 3))]
        return " ".join(stan for stan, _ in parts), [line for _, lines in parts for line in lines]

    def statement(self, indices, depth):
        pick, kind = self.random.choice, self.random.random()
        if kind < 0.55 - 0.15 * depth and depth < 3:
            i = "ijk"[depth]
            first, last = pick([("1", "N"), ("2", "N"), ("1", "N - 1"), (self.index(indices), self.index(indices))])
            more = [i, i, i, f"N + 1 - {i}", f"g[{i}]"]
            more += [f"{i} - 1"] * (first == "2") + [f"{i} + 1"] * (last == "N - 1")
            stan, lines = self.block(indices + more, depth + 1)
            heading = f"for {i} in range({first}, {last} + 1):"
            return f"for ({i} in ({first}):({last})) {{ {stan} }}", [heading, *_indented(lines)]
        if kind < 0.7 - 0.1 * depth and depth < 4:
            test = pick([f"{self.term(indices)} > 0.123", f"{self.index(indices)} > 2", "a > 0"])
            (yes, yes_lines), (no, no_lines) = self.block(indices, depth + 1), self.block(indices, depth + 1)
            if indices and self.random.random() < 0.3:
                jump = pick(["break", "continue"])
                yes, yes_lines = f"{yes} {jump};", [*yes_lines, jump]
            if self.random.random() < 0.6:
                return f"if ({test}) {{ {yes} }}", [f"if {test}:", *_indented(yes_lines)]
            lines = [f"if {test}:", *_indented(yes_lines), "else:", *_indented(no_lines)]
            return f"if ({test}) {{ {yes} }} else {{ {no} }}", lines
        left = self.element(indices)
        right = pick(["{} + {}", "sin({}) * {}", "{}", f"{left} - {{}}"]).format(self.term(indices), self.term(indices))
        line = f"{left} {pick(['=', '=', '+=', '-='])} {right}"
        return f"{line};", [line]

    def index(self, indices):
        return self.random.choice([*indices, *indices, "1", "3", "N"])

    def element(self, indices):
        return re.sub("_", lambda _: self.index(indices), self.random.choice(["s", "t", "u[_]", "v[_]", "m[_, _]"]))

    def term(self, indices):
        return self.random.choice([self.element(indices), self.element(indices), f"x[{self.index(indices)}]", "a"])


def _indented(lines):
    return [f"    {line}" for line in lines]
