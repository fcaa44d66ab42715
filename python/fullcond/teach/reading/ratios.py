"""A Metropolis-Hastings ratio in LaTeX, plain mathematics or R."""

from __future__ import annotations

from collections.abc import Sequence

from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Name, Statement, Stochastic
from fullcond.teach.reading.building import KERNEL, call, name
from fullcond.teach.reading.claims import as_bugs, require_short, statements_of, within_limits
from fullcond.teach.reading.normalise import outside_brackets
from fullcond.teach.reading.notation import Notation
from fullcond.teach.reading.sheet import Sheet
from fullcond.teach.reading.vocabulary import Vocabulary

PROPOSED = ("new", "star", "prop", "can")  # how the proposed value may be named, as in tau.new


def ratio_in(text: object, node: Name, vocabulary: Vocabulary, notation: Notation) -> Sequence[Statement]:
    r"""The formula that a text ends with, as `answer ~ logkernel(formula)`. `\tau^*` and `tau'` are `tau.new`."""
    if not isinstance(text, str):
        raise FullcondError(f"A ratio is text, not a {type(text).__name__}.")
    require_short(text)
    spellings = [f"{node.name}'", *(f"{node.name}{joint}{word}" for word in PROPOSED for joint in (".", "_", ""))]
    proposed = next(word for word in spellings[1:] if word not in vocabulary.shapes)
    vocabulary = vocabulary.with_proposed(node.name, proposed, spellings)
    start = max(map(outside_brackets(text).rstrip().rfind, ";\n")) + 1
    if as_bugs(code := f"{text[:start]}answer ~ {KERNEL}({text[start:]}\n)", vocabulary, node):
        return statements_of(code)
    sheet = Sheet(text, vocabulary, notation)
    if (last := sheet.last_formula()) is None:
        raise FullcondError("A ratio is a formula, not a distribution or words, and there is none in it.")
    with within_limits(last.place):
        if last.error:
            raise last.error
        reader = sheet.reader(int(last.position), node.name, "R" if "<-" in last.place.text else "mathematics")
        reader.set_free(vocabulary.own_counters(node))
        term = reader.formula(last.right)
        reader.require_bound(term)
    return [Stochastic(name("answer"), call(KERNEL, term), None)]
