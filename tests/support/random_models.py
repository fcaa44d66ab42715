"""A hypothesis strategy for small, awkward models. Every plate has three places, so any of the indices fits any."""

from dataclasses import dataclass, field

from hypothesis import strategies as st

DATA = {
    "N": 3,
    "x": [0, 1.5, -0.7],  # a covariate that starts with 0
    "w": [1, 0.4, 2.5],  # and an exposure that starts with 1
    "g": [2, 2, 1],  # group 3 is empty
    "size": [2, 0, 3],
    "first": [1, 2, 2, 4],
    "on": [1, 0, 1],
    "X": [[1, 0, 0.5], [1, 0.8, 0], [0, -1.2, 1]],
    "P": [[2, 0.6, 0], [0.6, 1, 0.2], [0, 0.2, 1.5]],
}

# In these, a kind in braces stands for any formula of that kind; NODE for a node of the kind; and @ for an index.
_FORMULAS = {
    "real": [
        *["NODE"] * 4,
        *["{real} + {real}", "{real} * x[@]", "x[@] - {real} / 2", "({real}) * ({real})", "{positive}", "sin({real})"],
        *["ifelse({flag}, {real}, {real})", "{flag} * ({real})", "inprod(VECTOR[], X[@, ])", "mean(VECTOR[])"],
        *["sum(VECTOR[1:FIXED])", "sum(VECTOR[2:3])", "pow({real}, g[@])", "max(VECTOR[])", "{count} / 3"],
    ],
    "positive": [
        *["NODE"] * 5,
        *["{positive} * w[@]", "{positive} * {positive}", "1 / ({positive})", "pow({positive}, -2)"],
        *["({positive} + on[@])", "exp(sin({real}))", "ifelse({flag}, {positive}, {positive})"],
    ],
    "chance": ["NODE", "NODE", "NODE", "ilogit({real})", "ifelse({flag}, {chance}, {chance})", "(1 - {chance})"],
    "flag": ["NODE", "NODE", "on[@]", "({real} > 0.1)", "(@ == 2)"],
    "count": ["NODE", "NODE", "size[@]"],
}
_CONSTANTS = {"real": "x[@]", "positive": "w[@]", "chance": "0.3", "flag": "on[@]", "count": "size[@]"}
_SCALARS = {
    "real": [
        *["dnorm({real}, {positive})"] * 5,
        *["dnorm({real}, {positive}) T(-1, )", "dnorm({real}, 1) T(, 1 + {positive})", "dnorm({real}, 1) C(-1, 2)"],
        *["dt({real}, {positive}, 5)", "ddexp({real}, {positive})", "dlogis({real}, 2)", "dunif(-1, 1 + {positive})"],
    ],
    "positive": [
        *["dgamma(4, {positive})", "dgamma(4, 3)", "dgamma(2 + {positive}, 3)", "dgamma(3, {positive}) T(0.2, 4)"],
        *["dexp({positive})", "dunif(0.3, 2)", "dinvgamma(4, {positive})", "dlnorm({real}, 4)", "dweib(2, {positive})"],
    ],
    "chance": ["dbeta(2, 3)", "dbeta(1 + {positive}, 2)", "dunif(0, 1)"],
    "flag": ["dbern({chance})", "dbern({chance} * {flag})"],
    "count": [
        *["dpois({positive})", "dpois({positive} * {flag})", "dpois({positive}) T(1, 6)", "dbin({chance}, {count})"],
        *["dbin({flag} * {chance}, 3)", "dnegbin({chance}, 2)"],
    ],
    "label": ["dcat(w[])", "dcat(SIMPLEX[])", "dcat(c(1, {positive}, 2))"],
}
# The text, and how an element of NAME is then named.
_PLATES = [
    ("NAME ~ SCALAR", "NAME"),
    ("NAME ~ SCALAR", "NAME"),
    ("for (i in 1:N) { NAME[i] ~ LOOPED }", "NAME[@]"),
    ("for (i in 1:N) { NAME[i] ~ LOOPED }", "NAME[@]"),
    ("for (i in c(3, 1, 2)) { NAME[N + 1 - i] ~ LOOPED }", "NAME[@]"),
    ("NAME[2] ~ SCALAR\n for (i in c(1, 3)) { NAME[i] ~ LOOPED }", "NAME[@]"),
    ("for (j in 1:N) { for (i in first[j]:(first[j + 1] - 1)) { NAME[i] ~ NESTED } }", "NAME[@]"),
    ("for (i in 1:N) { for (j in 1:size[i]) { NAME[i, j] ~ NESTED } }", "NAME[3, @]"),
    ("for (i in 1:N) { for (j in 1:2) { NAME[j, i] ~ NESTED } }", "NAME[g[@], @]"),
]
_DEFINITIONS = [
    ("NAME <- SCALAR", "NAME"),
    ("for (i in 1:N) { NAME[i] <- LOOPED }", "NAME[@]"),
    ("NAME[1] <- SCALAR\n for (i in 1:2) { NAME[i + 1] <- LOOPED }", "NAME[@]"),
    ("for (i in 1:N) { for (j in 1:N) { NAME[j, N + 1 - i] <- NESTED } }", "NAME[@, @]"),
]
_WHOLE = [  # the kind, the text, and what a formula in it must be
    ("real", "NAME[1] ~ dnorm(0, 1)\n for (i in 2:N) { NAME[i] ~ dnorm(LOOPED * NAME[i - 1], 2) }", "chance"),
    ("real", "for (i in 1:N) { NAME[i] ~ dnorm(ifelse(i > 1, NAME[i - 1], 0), LOOPED) }", "positive"),
    ("real", "NAME[1] <- SCALAR\n for (i in 2:N) { NAME[i] <- NAME[i - 1] / 2 + LOOPED }", "real"),
    ("real", "NAME[3] <- 1\n for (i in 1:2) { NAME[i] <- sin(NAME[i + 1] * (LOOPED)) }", "real"),
    ("real", "NAME[1:3] ~ dmnorm(VECTOR[], SCALAR * MATRIX[, ])", "positive"),
    ("real", "NAME[1:3] ~ dmnorm(X[, ] %*% VECTOR[] + SCALAR, MATRIX[, ])", "real"),
    ("real", "NAME[1] ~ dnorm(0, 1)\n NAME[2:3] ~ dmnorm(VECTOR[1:2] * NAME[1], SCALAR * P[1:2, 1:2])", "positive"),
    ("real", "NAME[1:3] <- VECTOR[] * (SCALAR) + x[]", "real"),
    ("label", "NAME[1] ~ dcat(w[])\n for (i in 2:N) { NAME[i] ~ dcat(P[NAME[i - 1], ]) }", "real"),
    ("simplex", "NAME[1:3] ~ ddirch(w[] + 1 + SCALAR)", "positive"),
    ("matrix", "NAME[1:3, 1:3] ~ dwish(P[, ], 6)", "real"),
    ("counts", "NAME[1:3] ~ dmulti(SIMPLEX[], 4)", "real"),
]
_FIRST_KINDS = [["label", "flag", "chance"], ["positive"], ["real"]]  # so that later statements have parents


@dataclass
class Written:
    code: str = ""
    observed: list = field(default_factory=list)
    gaps: list = field(default_factory=list)  # observed names of which one element is missing


class _Writer:
    def __init__(self, random):
        self.pick = random.choice
        self.nodes = {kind: [] for kind in (*_SCALARS, "simplex", "matrix", "counts")}

    def index(self, counters, labels=True):
        fixed = [form.replace("@", counter) for counter in counters for form in ("@", "@", "@", "g[@]", "N + 1 - @")]
        random = [node for node in self.nodes["label"] if labels] * 3
        chosen = self.pick([*fixed, *random, "1", "2", "3"])
        return self.filled(chosen, counters, 0, labels=False)

    def filled(self, template, counters, depth, labels=True):
        def whole(kind, default):
            return self.pick([node.partition("[")[0] for node in self.nodes[kind] if node.endswith("[@]")] or [default])

        slots = {
            "VECTOR": lambda: whole("real", "x"),
            "SIMPLEX": lambda: whole("simplex", "w"),
            "MATRIX": lambda: whole("matrix", "P"),
            "FIXED": lambda: f"({self.index(counters, labels=False)})",
            "@": lambda: self.index(counters, labels),
            **{f"{{{kind}}}": lambda kind=kind: self.formula(kind, counters, depth) for kind in _FORMULAS},
        }
        for slot, fill in slots.items():
            while slot in template:
                template = template.replace(slot, fill(), 1)
        return template

    def formula(self, kind, counters, depth):
        template = self.pick(_FORMULAS[kind]) if depth else "NODE"
        if template == "NODE":
            template = self.pick(self.nodes[kind] or [_CONSTANTS[kind]])
        return self.filled(template, counters, depth - 1)

    def statement(self, name, is_last, kinds):
        """Its text, and whether every element of the name is random."""
        form = self.pick(["random"] if is_last else ["random"] * 3 + ["whole", "computed"])
        if form == "whole":
            kind, text, inner = self.pick(_WHOLE)
            element, right = "NAME[@]", [f"({{{inner}}})"]
        else:
            kind = self.pick(kinds if form == "random" else ["real", "positive", "chance"])
            text, element = self.pick(_PLATES if form == "random" else _DEFINITIONS)
            right = _SCALARS[kind] if form == "random" else [f"{{{kind}}}"]
        for slot, counters in (("SCALAR", ""), ("LOOPED", "i"), ("NESTED", "iij")):
            text = text.replace(slot, self.filled(self.pick(right), counters, 2)) if slot in text else text
        text = self.filled(text, "", 0).replace("NAME", name)
        self.nodes[kind].append(element.replace("NAME", name))
        return text, "<-" not in text and kind not in ("simplex", "matrix", "counts")


def _model(random):
    writer, written, lines = _Writer(random), Written(), []
    count = random.randint(6, 10)
    for number in range(count):
        name, is_last = "abcdefhkmr"[number] * 2, number >= count - 3
        kinds = _FIRST_KINDS[number] if number < len(_FIRST_KINDS) else ["real", "real", "positive", *_SCALARS]
        text, is_random = writer.statement(name, is_last, kinds)
        lines.append(text)
        if is_random and (is_last or random.random() < 0.1):
            written.observed.append(name)
            written.gaps += [name] * (random.random() < 0.25)
    random.shuffle(lines)
    written.code = "model {\n " + "\n ".join(lines) + "\n}"
    return written


def models():
    """Hypothesis's own choices lean to the simplest, whose nodes have no children, so it only gives the seed."""
    return st.randoms(use_true_random=True).map(_model)
