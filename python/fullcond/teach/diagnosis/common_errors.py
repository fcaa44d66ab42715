"""The conditionals that one common error in the derivation would give, each with what to say about it.

They come from the derivation itself: a conjugate conditional is the prior's terms plus each child's, so an error is a
share that is weighted wrongly, or computed from a misread parameter. None of this looks at how an answer is written.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fullcond.conditionals.conditional import Conjugate, Contribution
from fullcond.conditionals.natural_parameters import NormalTerms, Terms, VectorNormalTerms
from fullcond.conditionals.priors import prior_terms
from fullcond.distributions import Distribution
from fullcond.expr.formula import ONE, ZERO, Quantity, formula
from fullcond.expr.functions import inverse
from fullcond.expr.printing import text
from fullcond.indexing import Floats
from fullcond.teach.checking.reference_density import ReferenceDensity
from fullcond.teach.evaluating import BatchEvaluator
from fullcond.teach.wording import node_words, parameter_in_words

_SPREADS = {-1.0: "variance", -0.5: "standard deviation"}  # as powers of a precision
_TERMS_IN_WORDS = {"shift": "weighted sum in the mean"}


@dataclass(frozen=True)
class CommonError:
    """A description of an error, and the distribution that it leads to."""

    words: str
    distribution: Distribution


def power(values: Floats, exponent: float) -> Floats:
    """Raise each row's number to a power or, for an exponent of -1, invert each row's matrix."""
    with np.errstate(all="ignore"):
        if values.ndim < 3:
            return np.asarray(values**exponent)
        is_regular = np.isfinite(values).all() and np.linalg.det(values).all()
        return np.asarray(np.linalg.inv(values) if exponent == -1 and is_regular else values * np.nan, float)


def conventions(name: str, rank: int, in_python: bool) -> dict[float, str]:
    """What it means if a parameter comes out as a power of the right one."""
    if rank == 2:
        takes = f"BUGS takes the {parameter_in_words(name)}"
        if in_python:
            takes = "numpy and scipy take a covariance, or a Wishart's scale"
        return {-1: f"Your matrix is the inverse of the right one: {takes}."}
    if name == "precision" and in_python:
        takes = "numpy and scipy take the sd"
        return {
            2: f"Your sd equals the variance: take its square root, since {takes}.",
            -2: f"Your sd equals the precision: {takes}, 1 / sqrt(precision).",
            -1: f"Your sd is sqrt(precision), the reciprocal of the right one: {takes}, 1 / sqrt(precision).",
        }
    if name == "precision":
        wrong = {**_SPREADS, 0.5: "reciprocal of the standard deviation"}
        return {k: f"You gave the {kind}, but BUGS takes the precision, 1 / variance." for k, kind in wrong.items()}
    if name not in ("rate", "scale"):
        return {}
    other = "scale" if name == "rate" else "rate"
    if in_python:
        return {-1: f"Your {name} is the reciprocal of the right one: numpy and scipy take a scale, not a rate."}
    return {-1: f"Your {name} is the reciprocal of the right one: you gave the {other}, and BUGS takes the {name}."}


def common_errors(reference: ReferenceDensity, in_python: bool) -> Iterator[CommonError]:
    """Yield the errors that might be made in this conditional, the likeliest first."""
    assert reference.distribution is not None
    distribution = reference.distribution.untruncated
    own = {name: value for name, value, _ in distribution.parameters if hasattr(distribution, name)}
    for name, value in own.items():
        for exponent, words in conventions(name, value.ndim - 1, in_python).items():
            yield CommonError(words, replace(distribution, **{name: power(value, exponent)}))
    for first, second in combinations(own, 2):
        if own[first].shape == own[second].shape:
            words = f"Your {parameter_in_words(first)} and {parameter_in_words(second)} have changed places."
            yield CommonError(words, replace(distribution, **{first: own[second], second: own[first]}))
    assert isinstance(reference.conditional, Conjugate)
    if reference.conditional.contributions:
        for words, terms in _Shares(reference, reference.conditional).common_errors():
            yield CommonError(words, _distribution(terms))


def _distribution(terms: Terms) -> Distribution:
    with np.errstate(all="ignore"):
        if not isinstance(terms, VectorNormalTerms):
            return terms.distribution()
        batch = BatchEvaluator(len(terms.values[0]))
        return terms.map(batch.put).distribution().map(batch.get)


class _Shares:
    """The prior's terms and each child's, in numbers."""

    def __init__(self, reference: ReferenceDensity, conditional: Conjugate) -> None:
        self.reference, self.parts = reference, conditional.contributions
        self.prior = getattr(reference.factor.distribution, "base", reference.factor.distribution)
        self.kind = type(self.parts[0].terms)
        shares = [prior_terms(self.prior, self.kind), *(part.total for part in self.parts)]
        priors = _misread_parameters(self.prior, reference.labels[0])
        misread = [(0, words, prior_terms(prior, self.kind)) for words, prior in priors]
        for k, part in enumerate(self.parts, 1):
            misread += [(k, words, terms.reduce(part.child.total)) for words, terms in _misread_child(part)]
        self.likely = len(misread)  # those after it can fit by coincidence, so they are tried later
        misread += [(0, words, prior_terms(prior, self.kind)) for words, prior in _with_plain_constants(self.prior)]
        every = [*shares, *(terms for _, _, terms in misread)]
        counts = [part.child.total(ONE) for part in self.parts]
        formulas = reference.formulas([*counts, *(value for terms in every for value in terms.values)])
        values = iter(formulas(reference.states))
        self.counts = [next(values) for _ in counts]
        numbers = [terms.map(lambda _: next(values)) for terms in every]
        self.shares = numbers[: len(shares)]
        self.misread = [(k, words, terms) for (k, words, _), terms in zip(misread, numbers[len(shares) :], strict=True)]
        self.labels = [reference.labels[0], *(node_words(part.child.factor) for part in self.parts)]
        self.names = list(shares[0].by_name)

    def with_share(self, position: int, share: Terms) -> Terms:
        first, *rest = (share if k == position else other for k, other in enumerate(self.shares))
        return sum(rest, first)

    def weighted(self, position: int, weight: Quantity, names: Sequence[str]) -> Terms:
        share = self.shares[position]
        with np.errstate(all="ignore"):
            return self.with_share(position, replace(share, **{n: (getattr(share, n).T * weight).T for n in names}))

    def shifted(self, amount: float) -> Iterator[tuple[str, Terms]]:
        """The errors of a parameter that is off by 1 or by 1/2."""
        whole = self.with_share(0, self.shares[0])
        size = "1" if abs(amount) == 1 else "1/2"
        side = "short" if amount < 0 else "too large"
        for name in self.names if not isinstance(whole, NormalTerms | VectorNormalTerms) else ():
            words = f"Your {parameter_in_words(name)} is {size} {side}"
            if abs(amount) == 1 and name in ("shape", "a", "b", "counts"):
                words += ": the power in the kernel is not the parameter itself"
            yield f"{words}.", replace(whole, **{name: getattr(whole, name) + amount})

    def common_errors(self) -> Iterator[tuple[str, Terms]]:
        children, every = range(1, len(self.shares)), range(len(self.shares))
        for k in every:
            yield f"You have left out {self.labels[k]}.", self.weighted(k, 0, self.names)
        if self.kind.flat:
            flat = self.kind(*self.kind.flat).map(lambda value: np.full(len(self.counts[0]), value))
            yield f"You have left out {self.labels[0]}.", self.with_share(0, flat)
        for k in children:
            yield from self._reweighted(k, 2, "The share of {}{} is twice too large: a half is lost.")
        yield from ((words, self.with_share(k, terms)) for k, words, terms in self.misread[: self.likely])
        for k in children:
            yield from self._miscounted(k)
        yield from (found for amount in (-1, 1) for found in self.shifted(amount))
        yield from ((words, self.with_share(k, terms)) for k, words, terms in self.misread[self.likely :])
        for k in every:
            for name in self.names:
                why = " Its normalising factor contains the node too." if k and name in ("shape", "df") else ""
                yield f"Your {_term(name)} lacks the share of {self.labels[k]}.{why}", self.weighted(k, 0, [name])
        yield from (found for amount in (-0.5, 0.5) for found in self.shifted(amount))
        for k in every:
            yield from self._reweighted(k, 0.5, "The share of {}{} is half what it should be.")
            yield from self._reweighted(k, -1, "The share of {}{} has the wrong sign.")

    def _reweighted(self, k: int, weight: Quantity, words: str) -> Iterator[tuple[str, Terms]]:
        """Weight share k wrongly, in all its terms and then in each alone. `words` has gaps for share and term."""
        yield words.format(self.labels[k], ""), self.weighted(k, weight, self.names)
        for name in self.names if len(self.names) > 1 else ():
            yield words.format(self.labels[k], f" in your {_term(name)}"), self.weighted(k, weight, [name])

    def _miscounted(self, k: int) -> Iterator[tuple[str, Terms]]:
        count, graph = np.maximum(self.counts[k - 1], 1), self.reference.graph
        if (count > 1).any():
            once = "You count {} once{}, or take its mean for its sum, but every one of them is a child."
            yield from self._reweighted(k, 1 / count, once)
        levels = {factor.rows.size: f"the {factor.rows.size} nodes of {node_words(factor)}" for factor in graph.factors}
        for factor in graph.factors:
            for counter in factor.loops:
                size = len(np.unique(factor.rows.columns[counter]))
                levels.setdefault(size, f"the {size} values of `{counter.head}` on line {factor.place.line}")
        for size, level in levels.items():
            if size > 1 and (count != size).any():
                right = f"the {count[0]:.0f} nodes" if (count == count[0]).all() else "only its own nodes"
                words = f"You count {level}{{1}}, which is the wrong level: its children are {right} of {{0}}."
                yield from self._reweighted(k, size / count, words)


def _term(name: str) -> str:
    return _TERMS_IN_WORDS.get(name, parameter_in_words(name))


def _misread_parameters(distribution: Distribution, label: str) -> Iterator[tuple[str, Distribution]]:
    for name, value, domain in distribution.parameters:
        meanings = _SPREADS if name == "precision" else {-1.0: "scale"} if name == "rate" else {}
        for exponent, meaning in meanings.items() if hasattr(distribution, name) else ():
            if not domain.rank or exponent == -1:
                words = f"This fits a {meaning} of {text(value)} in {label}. "
                words += f"In `{distribution.names[0]}` that is the {name}."
                yield words, replace(distribution, **{name: inverse(value) if domain.rank else value ** (1 / exponent)})


def _with_plain_constants(prior: Distribution) -> Iterator[tuple[str, Distribution]]:
    for name, value, domain in prior.parameters:
        if not domain.rank and hasattr(prior, name) and name not in ("lower", "upper"):
            for constant in (1, 0):
                words = (
                    f"This would be right if the prior's {parameter_in_words(name)}, {text(value)}, were {constant}."
                )
                yield words, replace(prior, **{name: formula(constant)})


def _misread_child(part: Contribution) -> Iterator[tuple[str, Terms]]:
    """What one child would add if some part of it were misread."""
    child, label, contribution = part.child, node_words(part.child.factor), part.pair.contribution
    view = part.view
    for words, distribution in _misread_parameters(view.distribution, label):
        pairs = zip(distribution.parameters, view.distribution.parameters, strict=True)
        if all(child.unknown not in formula(new).symbols or new is old for (_, new, _), (_, old, _) in pairs):
            yield words, contribution(replace(view, distribution=distribution))
    slope, offset, through = formula(view.slope), formula(view.offset), part.pair.through.parameter
    if slope is not ONE and not slope.shape:
        multiplied = f"In the {through} of {label} the node is multiplied by {text(slope)}"
        right, plain = contribution(view), contribution(replace(view, slope=ONE))
        yield f"{multiplied}, which you take as 1.", plain
        if isinstance(right, NormalTerms) and isinstance(plain, NormalTerms):
            yield f"{multiplied}, which your precision leaves out.", replace(right, precision=plain.precision)
            yield f"{multiplied}, which your precision must square.", replace(right, precision=plain.precision * slope)
            yield f"{multiplied}, which your {_term('shift')} leaves out.", replace(right, shift=plain.shift)
    if offset is not ZERO and not offset.shape:
        words = f"The {through} of {label} has other terms, which you have not taken off the child's value."
        yield words, contribution(replace(view, offset=ZERO))
    if child.factor.is_unknown and child.factor.variable.from_data:
        words = f"`{child.factor.node_name(0)}` is missing, yet you treat it as 0."
        words += " Draw it too, or leave it out of sums and counts."
        yield words, contribution(replace(view, value=view.value * 0))
