"""Our lexer gives the parser the same tokens as Lark's own, and stops at the same place."""

import re

import lark
import numpy as np
import pytest

from fullcond.data import r_text
from fullcond.frontends.bugs import grammar as bugs
from fullcond.frontends.formula import parsing as formula
from fullcond.frontends.stan import grammar as stan

TEXTS = {
    "BUGS": (bugs, "source", "model { for (i in 1:n) { y[i] ~ dnorm(-m[i, ] %*% b^2, 1.e-3) T(0, )\n }; a <- 1 }"),
    "Stan": (stan, None, "data { int<lower=0> n; } model { if (n >= 1) target += f(y | x' .* b[2:]); }"),
    "formula": (formula, None, "cbind(a, n - a) ~ I(x^2) + `a b`:c + poly(x, 2, raw = TRUE) + (1 + x || g/h)"),
    "R": (r_text, None, '"x" <- c(1:3, NA, -2.5e3)\ny = structure(.Data = c(1L, 2), .Dim = c(1, 2))'),
}


@pytest.mark.parametrize("language", TEXTS)
def test_a_text_with_any_word_replaced(language):
    module, start, text = TEXTS[language]
    grammar, rng, words = module._GRAMMAR, np.random.default_rng(0), re.findall(r"\w+|\W", text)
    keywords = [terminal.pattern.value for terminal in grammar._parser.terminals if terminal.pattern.type == "str"]
    assert grammar.parse(text, LookupError, start) == grammar._parser.parse(text, start=start)
    for k in rng.integers(len(words), size=300):
        changed = "".join([*words[:k], rng.choice([*keywords, "", "é"]), rng.choice(["", "x"]), *words[k + 1 :]])
        try:
            expected = grammar._parser.parse(changed, start=start)
        except lark.UnexpectedInput as failure:
            at_end = isinstance(failure, lark.UnexpectedToken) and failure.token.type == "$END"
            expected = len(changed) if at_end else failure.pos_in_stream
        try:
            found = grammar.parse(changed, LookupError, start)
        except LookupError as failure:
            (found,) = failure.args
        assert found == expected, changed
