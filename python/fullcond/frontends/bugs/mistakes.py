"""Messages for common syntax errors, which say what was probably meant."""

from __future__ import annotations

import re

from fullcond.errors import FullcondError
from fullcond.frontends.text import Text

_STAN = (
    r"\b(?:parameters|transformed\s+data|generated\s+quantities)\s*\{"
    r"|<\s*(?:lower|upper)\s*=(?!=)|\btarget\s*\+=|\b(?:int|real) +\w+ *;"
)
_NAME = r"(?<![\w.])[A-Za-z][\w.]*"
_RUN_ON = r"[^\n~<=]*\s*\S?"  # a stray name is taken for the next relation's start, so the parser sticks only after it
_CONTEXT = 200  # characters searched on each side of the sticking point

NO_IF = "BUGS has no `{}`. Choose between values with `x <- ifelse(condition, a, b)`."
SINGLE_BAR = "Write `||` for 'or'. To condition on a node, use it in the distribution's arguments."

# A pattern applies if its match reaches the point where the parser stuck, and the first that applies is reported.
# The carets go under its first group, which `{}` stands for.
_MISTAKES = (
    (r"\b(if|else)\b[^\n]*", NO_IF),
    (r"\b(while|repeat|return|print|function)\b[^\n]*", "BUGS has no `{}`: a model only lists relations and loops."),
    (r"\b(const)\b[^\n]*", "`{}` lines are not read. Give the constants with the data."),
    (r"\b(list)\s*\([^\n]*", "This `{}(...)` holds data or initial values. Pass it apart from the model."),
    (r"(->|<<-|:=|[-+*/]=(?!=))", "BUGS has no `{}`. Each node is defined once, as in `total <- a + b`."),
    (r"(//)", "`{}` does not start a comment in BUGS. Use `#`."),
    (r"(?<!\|)(\|)(?!\|)", SINGLE_BAR),
    (r"(\$)", "BUGS has no `{}`. Pass the column with the data, and use its name alone."),
    (r"([\"'`])", "This quote ({}) has no place in a model. Remove it, or close the R string; a transpose is `t(X)`."),
    (rf"(?<![\w.])(\d+L)\b{_RUN_ON}", "`{}` is R's way to write an integer. Leave out the L."),
    (r"\b[TIC]\s*\([^,\n]*(\))", "Bounds need a comma even if one side is blank, as in `T(0, )` or `T(, 1)`."),
    (r"(?<=[)\]])\s*(\[)", "Index with one pair of brackets, as in `x[i, j]`."),
    (r"(\[\[)", "Index with single brackets, as in `x[i]`."),
    (r"\b(for)\b[^\n{~]*\{?", "A loop is written `for (i in 1:N) { ... }`."),
    (rf"[(,]\s*({_NAME}\s*=)(?!=)", "`{}` cannot come here. To compare two values, write `==`."),
    (r"(?:<(?!-)|>|[=!]=)[^<>\n&|,]*(<(?!-)|>|[=!]=)", "Comparisons do not chain. Write `a < b && b < c`."),
    (r"(==)", "`{}` compares. To define a node, write `<-`."),
    (rf"(~)\s*(?:{_NAME}(?![\w.]|\s*\()\s*\S?|[^\sA-Za-z])", "`~` needs a distribution, as in `y ~ dnorm(mu, tau)`."),
    (r"~[^\n~]*\)\s*([-+*/^])", "A distribution cannot be part of a sum or product. Give it a node of its own."),
    (r"(?:<-|=)[^\n~]*\)\s*([TIC])\s*\([^\n]*", "`{}(,)` bounds a distribution, so its relation needs `~`."),
    (rf"\n\s*{_NAME}(?:\[[^\]]*\])? +(d[a-z.]+)\(", "`~` is missing before `{}`."),
    (r"(,)\s*[,)]|\(\s*(?=,)()", "An argument is missing beside this comma."),
    (
        rf"(?<=[\w.)\]]) +([\w.]+){_RUN_ON}|(?<![\w.])[\d.]+ *(?![eE][-+]?\d)([A-Za-z(]){_RUN_ON}|(?<=[)\]]) *([\w(])",
        "An operator or a comma is missing before `{}`. Products need `*`, as in `2 * x`.",
    ),
    (r"(<-|~|=)", "`{}` cannot come here. Finish the relation before it, and put just one node on its left."),
    (r"(,)", "A comma cannot come here. Relations need nothing between them, and decimals take a point."),
)


def check_is_bugs(text: Text, code: str) -> None:
    """Refuse text that is not a BUGS model at all."""
    if not code.strip():
        raise text.error_type("The text is empty. A model looks like `model { y ~ dnorm(mu, 1) ... }`.")
    if stan := re.search(_STAN, code):
        raise text.error(
            "This is Stan code, not BUGS. Write the model with relations such as `y ~ dnorm(mu, tau)`.", *stan.span()
        )
    if "{" in code:
        return
    start = len(code) - len(code.lstrip())
    if re.fullmatch(r"(?:~/)?[^\n~<=]*\.[A-Za-z]{1,5}", code.strip()):
        remedy = f"To read the file, pass `Path({code.strip()[:200]!r})`, with `Path` from `pathlib`."
        raise text.error(f"This is a file's name, not a model's text. {remedy}", start, len(code))
    raise text.error("No model was found. Put the relations inside `model { ... }`.", start)


def diagnose(text: Text, code: str, stuck: int) -> FullcondError:
    """The error for code that the grammar could follow only up to the position `stuck`."""
    for pattern, message in _MISTAKES:
        for match in re.compile(pattern).finditer(code, max(0, stuck - _CONTEXT), stuck + _CONTEXT):
            if match.start() <= stuck < match.end():
                culprit = match.lastindex or 0
                return text.error(message.replace("{}", match[culprit]), *match.span(culprit))
    word = re.compile(r"[\w.]{1,40}|\S").match(code, stuck)
    if word is None:
        return text.error("The text ends before the expression or model is complete.", max(0, len(code.rstrip()) - 1))
    before = code[:stuck]
    if "}" in before and before.count("{") == before.count("}") and re.search(r"\bmodel\b", before):
        return text.error("This comes after the model's closing `}`. Remove it, or move it inside.", *word.span())
    return text.error(f"`{word[0]}` was not expected here. Look for something missing just before it.", *word.span())
