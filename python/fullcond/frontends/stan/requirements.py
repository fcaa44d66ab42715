"""Where Stan rejects a point: a value that breaks its declaration, or an invalid argument of a density or a function.

Each requirement is a few comparisons. One that the data break is an error, and one that can be proved is left out of
the translation. Any other becomes an observed `dconstraint`. The proofs need the model's graph, so a program is first
translated as if all of them held, and then again if some may not.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fullcond.errors import DataError, ModelError
from fullcond.frontends.stan.output import Claim, Output, loops_needed
from fullcond.frontends.stan.texts import all_of, fill, names_in
from fullcond.frontends.stan.values import Size, Value, elementwise, scalar, whole_number

TOLERANCE = 1e-8  # Stan's, for sums and symmetry
ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_IN_BUGS = {name: f"{{0:+}} {name} {{1:+}}" for name in ORDERINGS} | {
    "near": f"abs({{0:+}} - {{1:*}}) <= {TOLERANCE}",
    "number": "{0:+} == {0:+}",  # only NaN differs from itself
    "definite": "logdet({0}) > -1e300",  # the log determinant of any other matrix is NaN
}
_ALWAYS_NUMBERS = {"inprod", "sum", "exp", "ilogit"}  # functions of any numbers
ZERO, ONE = scalar("0", "int", 0), scalar("1", "int", 1)


class Comparison(NamedTuple):
    """A test of each element of `left`. The relations "number" and "definite" have no right side."""

    left: Value
    relation: str
    right: Value = ZERO


@dataclass(frozen=True)
class Requirement:
    """What Stan requires of a value, in words and as comparisons."""

    words: str
    comparisons: Callable[[Value], Sequence[Comparison]]


def require(out: Output, value: Value, requirement: Requirement, subject: str) -> Value:
    """Impose a requirement, and give the value to use from here on."""
    reason = f"{subject} must be {requirement.words}"
    for comparison in requirement.comparisons(value):
        value = impose(out, comparison, reason, value)
    return value


def impose(out: Output, comparison: Comparison, reason: str, value: Value) -> Value:
    """Reject points that fail the comparison, and return the value; in generated quantities, NaN where it fails."""
    left, relation, right = comparison
    sides = [Comparison(side, "number") for side in (left, right)] if relation in ORDERINGS else []
    for part in (comparison, *sides):
        claim = _doubted(out, part, reason)
        if not claim:
            continue
        if not out.is_generated:
            _constrain(out, claim)
        elif part.left is value and part.relation in ORDERINGS:
            value = elementwise(f"ifelse({_IN_BUGS[relation]}, {{0}}, 0 / 0)", value, right)
    return value


def may_break(out: Output, value: Value, requirement: Requirement) -> bool:
    """Whether the requirement is in doubt. Nothing is imposed."""
    claims = [_doubted(out, comparison, reason="") for comparison in requirement.comparisons(value)]
    return any(claims)


def _doubted(out: Output, comparison: Comparison, reason: str) -> Claim | None:
    """Record the comparison as a claim to prove, unless it is known. Return the claim if an earlier proof failed."""
    left, relation, right = comparison
    number = next(out.claim_numbers)
    if left.known is not None and relation in (*ORDERINGS, "number") and right.known is not None:
        holds = ORDERINGS[relation](left.known, right.known) if relation in ORDERINGS else ~np.isnan(left.known)
        if np.all(holds):
            return None
        if reason and not out.loops and not out.conditions:
            where = tuple(np.argwhere(np.logical_not(holds))[0])
            name = left.at([str(index + 1) for index in where]).replace(", ", ",")
            fault = DataError if names_in(name) else ModelError
            raise fault(broken(name, float(np.asarray(left.known)[where]), reason))
    loops, indices = next(out.each(left.sizes))
    sides = left.at(indices), right.at(indices[: len(right.sizes)])
    if relation in (">", ">=") and sides[1] == "0" and sides[0] in out.positive:
        return None
    claim = Claim(out.loops + loops, all_of(*out.conditions), relation, *sides, reason, out.place)
    if number in out.hindsight.doubtful:
        return claim
    out.claims[number] = claim
    return None


def broken(name: str, value: float, reason: str) -> str:
    """The message for a value that fails a check. A reason that is a whole sentence stands alone."""
    if reason.endswith("."):
        return reason
    return f"`{name}` is {'not a number' if np.isnan(value) else f'{value:.10g}'}, but {reason}."


def _constrain(out: Output, claim: Claim) -> None:
    """Observe that the claim holds. That also keeps the nodes in it from being drawn forward, which would ignore it."""
    test = fill(_IN_BUGS[claim.relation], claim.left, claim.right)
    test = test if claim.condition == "1" else f"ifelse({claim.condition}, {test}, 1)"
    # A loop that the test does not mention can be left out, unless it may be empty.
    kept = [loop.counter for loop in claim.loops if not loop.passes]
    needed = loops_needed(claim.loops, test, *kept)
    right = f"dconstraint({test})"
    if not any((line.loops, line.right) == (needed, right) for line in out.lines):
        out.observe(needed, "valid", "1", right)


def open_claims(out: Output) -> dict[int, Claim]:
    """The claims to prove. Sums of products are plainly not NaN, and would be slow to prove on many rows."""
    unsafe: set[str] = set()

    def may_be_nan(text: str) -> bool:
        functions = set(re.findall(r"([\w.]+)\(", text))
        return "/" in text or bool(functions - _ALWAYS_NUMBERS or names_in(text) & unsafe)

    finite = {name for name, values in out.computed_data.items() if np.isfinite(values).all()}
    definitions, before = [line for line in out.lines if line.arrow == "<-" and line.name not in finite], -1
    while len(unsafe) > before:  # in a loop, a line can read a later one
        before = len(unsafe)
        unsafe.update(line.name for line in definitions if may_be_nan(line.right))
    return {key: claim for key, claim in out.claims.items() if claim.relation != "number" or may_be_nan(claim.left)}


def _compared(words: str, *tests: tuple[str, int]) -> Requirement:
    return Requirement(words, lambda x: [Comparison(x, name, whole_number(Size.of(end))) for name, end in tests])


def _of_each(x: Value, rank: int, template: str) -> Value:
    """A function of each vector or matrix in an array of them."""
    return Value("real", x.sizes[:-rank], lambda indices: template.format(x.at([*indices, *[""] * rank])))


def _diagonal(x: Value) -> Value:
    return Value("real", x.sizes[:-2] + x.sizes[-1:], lambda indices: x.at([*indices, indices[-1]]))


def _ordered(x: Value) -> list[Comparison]:
    sizes = (*x.sizes[:-1], Size(fill("{:+} - 1", x.sizes[-1].text), None))
    later = Value("real", sizes, lambda indices: x.at([*indices[:-1], f"{indices[-1]} + 1"]))
    return [Comparison(later, ">", Value("real", sizes, x.at))]


def _positive_ordered(x: Value) -> list[Comparison]:
    return [Comparison(Value("real", x.sizes[:-1], lambda indices: x.at([*indices, "1"])), ">=", ZERO), *_ordered(x)]


def _simplex(x: Value) -> list[Comparison]:
    return [Comparison(x, ">=", ZERO), Comparison(_of_each(x, 1, "sum({})"), "near", ONE)]


def _unit_length(x: Value) -> list[Comparison]:
    return [Comparison(_of_each(x, 1, "inprod({0}, {0})"), "near", ONE)]


def _definite(x: Value) -> list[Comparison]:
    """Test that a matrix is positive definite. The graph itself refuses an asymmetric argument."""
    is_plain = x.is_definite and x.known is None
    return [Comparison(x, "number") if is_plain else Comparison(_of_each(x, 2, "{}"), "definite")]


def _covariance(x: Value) -> list[Comparison]:
    mirrored = Value("real", x.sizes, lambda indices: x.at([*indices[:-2], indices[-1], indices[-2]]))
    return [Comparison(x, "near", mirrored), *_definite(x)]


def _cholesky_factor(x: Value) -> list[Comparison]:
    above = replace(x, known=None, at=lambda ij: f"ifelse({ij[-2]} < {ij[-1]}, {x.at(ij)}, 0)")
    return [Comparison(above, "near", ZERO), Comparison(_diagonal(x), ">", ZERO)]


NUMBER = Requirement("a number", lambda x: [Comparison(x, "number")])
POSITIVE = _compared("positive", (">", 0))
NON_NEGATIVE = _compared("at least 0", (">=", 0))
NOT_ZERO = Requirement("other than 0", lambda x: [Comparison(elementwise("abs({0})", x), ">")])
AT_LEAST_MINUS_ONE = _compared("at least -1", (">=", -1))
AT_MOST_ONE = _compared("at most 1", ("<=", 1))
PROBABILITY = _compared("from 0 to 1", (">=", 0), ("<=", 1))
PROPORTION = _compared("above 0 and below 1", (">", 0), ("<", 1))
ORDERED = Requirement("in strictly increasing order", _ordered)
SIMPLEX = Requirement("a simplex, which has no negative elements and sums to 1", _simplex)
DEFINITE = Requirement("positive definite", _definite)
CHOLESKY_FACTOR = Requirement("lower triangular, with a positive diagonal", _cholesky_factor)
OF_TYPE = {
    "ordered": ORDERED,
    "positive_ordered": Requirement("at least 0 and in strictly increasing order", _positive_ordered),
    "simplex": SIMPLEX,
    "unit_vector": Requirement("a vector of length 1", _unit_length),
    "sum_to_zero_vector": Requirement(
        "a vector that sums to 0", lambda x: [Comparison(_of_each(x, 1, "sum({})"), "near")]
    ),
    "cov_matrix": Requirement("symmetric and positive definite", _covariance),
    "corr_matrix": Requirement(
        "symmetric and positive definite, with ones on its diagonal",
        lambda x: [Comparison(_diagonal(x), "near", ONE), *_covariance(x)],
    ),
    "cholesky_factor_cov": CHOLESKY_FACTOR,
    "cholesky_factor_corr": Requirement(
        "lower triangular, with a positive diagonal and rows of length 1",
        lambda x: [*_cholesky_factor(x), *_unit_length(x)],
    ),
}
