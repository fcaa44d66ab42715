"""R's selections, such as `y[g == j]` and `y[-j]`.

An array's length cannot depend on an unknown. So a selection is rewritten as all of the array, with 0 for the rest.
"""

from __future__ import annotations

from collections.abc import Callable

from fullcond.frontends.syntax import Call, Name, Term, terms_in
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, is_call, name, rewritten

REDUCTIONS = ("sum", "prod", "mean", "var", "sd", "length")


def each_rewritten(term: Term, rule: Callable[[Call], Term]) -> Term:
    """Apply a rule to the selections in a term, but for those that a sum or a matrix product inside it uses up."""

    def visit(part: Term) -> Term | None:
        if is_call(part, b.SELECTION):
            return rule(part)
        return part if is_call(part, *REDUCTIONS) or are_multiplied(part) else None

    return rewritten(term, visit)


def found_in(term: Term) -> list[Call]:
    """The selections that `each_rewritten` would reach."""
    found: list[Call] = []

    def noted(selection: Call) -> Term:
        found.append(selection)
        return selection

    each_rewritten(term, noted)
    return found


def are_multiplied(term: Term) -> bool:
    """Whether this is like `X[, -j] %*% b[-j]`."""
    if not is_call(term, "%*%"):
        return False
    sides = [{getattr(part, "function", "") for part in terms_in(side)} for side in term.arguments]
    return all(b.SELECTION in side and side.isdisjoint(("%*%", *REDUCTIONS)) for side in sides)


def omits_one(selection: Call) -> bool:
    """Whether this is like `y[-j]`."""
    whole, test, axis = selection.arguments
    every = call(":", 1, call(b.EXTENT, name(whole.name) if isinstance(whole, Name) else whole, 0))
    return is_call(test, "!=") and test.arguments[0] == every and not b.value_of(axis)


def shortened(selection: Call) -> Term:
    """`y[-j]` as an array, in which the elements after the jth have moved up."""
    (whole, test, _), counter = selection.arguments, name("l#")
    assert isinstance(test, Call)
    element = call(b.ELEMENT, whole, call("+", counter, call(">=", counter, test.arguments[1])))
    return call(b.ARRAY, counter, call(":", 1, b.minus(call(b.EXTENT, whole, 0), 1)), element)


def zeroed(selection: Call) -> Term:
    """The whole array, with 0 wherever the test fails."""
    whole, test, axis = selection.arguments
    if b.value_of(axis):
        return call("t", zeroed(call(b.SELECTION, call("t", whole), test, 0)))
    counter = name("l#")
    rows = call("ifelse", call(b.ELEMENT, test, counter), call(b.ELEMENT, whole, counter), 0)
    return call(b.ARRAY, counter, call(":", 1, call(b.EXTENT, whole, 0)), rows)


def reduced(function: str, argument: Term, test: Term) -> Term:
    """A sum, mean or the like of the elements that pass the test, as sums in which the others are 0."""
    values = call("drop", each_rewritten(argument, lambda selection: selection.arguments[0]))
    if function == "prod":
        return call("prod", call("ifelse", test, values, 1))
    count, total = call("sum", test), call("sum", call("ifelse", test, values, 0))
    mean = call("/", total, call("max", count, 1))  # so that n * ybar is 0 for an empty group
    squares = call("sum", call("ifelse", test, call("^", b.minus(values, mean), 2), 0))
    variance = call("/", squares, call("max", b.minus(count, 1), 1))
    return {"length": count, "sum": total, "mean": mean, "var": variance, "sd": call("sqrt", variance)}[function]
