"""What is right in a wrong answer, and what is not. Nothing here gives the right answer away."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from fullcond.conditionals.conditional import Conjugate
from fullcond.conditionals.conjugacy import forms
from fullcond.distributions import Distribution
from fullcond.distributions.naming import with_article
from fullcond.indexing import Flags, Floats
from fullcond.teach.checking.comparison import AnswerComparison
from fullcond.teach.diagnosis.common_errors import CommonError, common_errors, conventions, power
from fullcond.teach.diagnosis.evidence import counterexample, dependence, unused
from fullcond.teach.diagnosis.refit import refitted
from fullcond.teach.evaluating import parameters_of
from fullcond.teach.wording import numerals, parameter_in_words


def is_close(mine: Floats, right: Floats, cells: Flags) -> bool:
    if np.shape(mine) != np.shape(right) or not cells.any():
        return False
    mine, right = (values[cells].reshape(cells.sum(), -1) for values in (mine, right))
    with np.errstate(invalid="ignore"):
        sizes = np.abs(right).max(axis=1, keepdims=True)
        return bool((np.abs(mine - right) <= 1e-10 * sizes + 1e-14 * np.median(sizes) * (right.min() < 0)).all())


class Diagnosis:
    """Says what is wrong with an answer. `elsewhere` is the same under other data, to tell apart like errors."""

    def __init__(self, comparison: AnswerComparison, elsewhere: Callable[[], Diagnosis | None] = lambda: None) -> None:
        self.comparison, self.elsewhere = comparison, elsewhere
        self.reference, self.answer = comparison.reference, comparison.answer
        given, truth = comparison.evaluated.distribution, self.reference.distribution
        self.mine: dict[str, Floats] = {}  # the answer's parameters, if it is of the right family
        self.right: dict[str, Floats] = {}
        self.cells: Flags = np.asarray((comparison.usable | comparison.undefined).any(axis=0))
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):  # a covariance that has no inverse
            for form in forms(given.untruncated) if given and truth else ():
                if truth and type(form) is type(truth.untruncated):
                    self.mine, self.right = parameters_of(self.in_every_cell(form)), parameters_of(truth.untruncated)
                    break
        self.wrong = [name for name in self.mine if not is_close(self.mine[name], self.right[name], self.cells)]
        self.is_explained = False

    def in_every_cell(self, form: Distribution) -> Distribution:
        """A wider family's form may have a constant, such as the shape 1 of an exponential."""
        return form.map(lambda value: value if np.ndim(value) else np.full(len(self.cells), float(value)))

    def findings(self) -> list[str]:
        comparison, found = self.comparison, list(self.comparison.evaluated.remarks)
        if comparison.is_wrong_kind:
            kind = "a whole number" if self.reference.support.whole else "continuous"
            return [f"This is the wrong family: `{self.reference.name}` is {kind}, and your distribution is not."]
        if self.mine:
            found += self._by_parameter()
        if not self.is_explained and comparison.wrong.any():
            found += self._undefined() or self._by_kernel()
        if not self.wrong and (not comparison.wrong.any() or self.mine):
            found += self._bounds()
        if not self.is_explained:
            found += dependence(self.answer)
        found += unused(self.answer)
        return found + ([] if self.is_explained else counterexample(comparison))

    def _word(self, name: str) -> str:
        is_sd = name == "precision" and self.answer.in_python and not self.reference.factor.event
        return "sd" if is_sd else parameter_in_words(name)

    def _by_parameter(self) -> list[str]:
        right = [self._word(name) for name in self.mine if name not in self.wrong]
        found = [f"The family is right{f', and so is your {right[0]}' if len(right) == 1 else ''}."]
        if len(right) > 1:
            found = [f"The family is right, and so are your {' and '.join(right)}."]
        if not self.wrong:
            return found
        explanations = self.explanations()
        other = self.elsewhere() if len(explanations) > 1 else None
        confirmed = other.explanations() if other else []
        if explanations:
            self.is_explained = True
            stable = (
                words
                for words in explanations
                if any(_without_digits(words) == _without_digits(other) for other in confirmed)
            )
            return found + next(stable, explanations[0])
        return found + [self._difference(name) for name in self.wrong]

    def explanations(self) -> list[list[str]]:
        """Each common error that gives all the wrong parameters; failing that, one for each, or two for one."""
        if not self.wrong:
            return []
        candidates = list(common_errors(self.reference, self.answer.in_python))

        def fitting(name: str, values: Floats) -> list[CommonError]:
            return [each for each in candidates if is_close(values, parameters_of(each.distribution)[name], self.cells)]

        fits = {name: fitting(name, self.mine[name]) for name in self.mine}
        for names in (self.mine, self.wrong):
            if whole := [s for s in candidates if all(any(s is fit for fit in fits[name]) for name in names)]:
                return [[error.words] for error in whole]
        found = []
        for name in self.wrong:
            options = [[error.words] for error in fits[name]]
            for exponent, words in conventions(name, self.mine[name].ndim - 1, self.answer.in_python).items():
                options += [[error.words, words] for error in fitting(name, power(self.mine[name], 1 / exponent))]
            if not options:
                return []
            found += options[0]
        return [list(dict.fromkeys(found))]

    def _difference(self, name: str) -> str:
        mine, right, word = self.mine[name][self.cells], self.right[name][self.cells], parameter_in_words(name)
        with np.errstate(all="ignore"):
            excess, ratio = mine - right, mine / right
        if np.allclose(mine, right, rtol=2e-3, atol=0):
            return f"Your {word} is close but not exact. Has a number been rounded, or a small term been dropped?"
        if np.allclose(excess, excess.flat[0], rtol=1e-7, atol=0):
            side = "large" if excess.flat[0] > 0 else "small"
            return f"Your {word} is always {numerals(abs(excess.flat[0]))} too {side}."
        if np.allclose(ratio, ratio.flat[0], rtol=1e-7, atol=0):
            return f"Your {word} is always {numerals(ratio.flat[0])} times the right one."
        if (excess <= 0).all() or (excess >= 0).all():
            return f"Your {word} is wrong. It is always too {'small' if (excess <= 0).all() else 'large'}."
        return f"Your {word} is wrong."

    def _undefined(self) -> list[str]:
        comparison, distribution = self.comparison, self.comparison.evaluated.distribution
        cells = np.asarray(comparison.undefined.any(axis=0))
        if distribution is None:
            return []
        for name, values, domain in distribution.parameters:
            word, flat = parameter_in_words(name), values.reshape(len(cells), -1)
            if (gaps := cells & np.isnan(flat).any(axis=1)).any():
                node = self.reference.node_name(int(np.argmax(gaps)))
                return [f"Your {word} has no value for `{node}`. Is an index out of range, or a value missing?"]
            if not domain.rank and (bad := cells & (domain.contains(values) == 0)).any():
                value = numerals(values[bad][0])
                return [f"Your {word} can be {value}, which no {distribution.family} distribution allows."]
        return []

    def _by_kernel(self) -> list[str]:
        distribution, truth = self.comparison.evaluated.distribution, self.reference.distribution
        found = refitted(self.comparison)
        self.is_explained = bool(found) and not self.comparison.undefined.any()
        if distribution is None or self.mine or (self.reference.support.whole and truth is None):
            return found
        if truth is not None:
            family = with_article(distribution.untruncated.family)
            return [f"This is the wrong family: the conditional is not {family} distribution.", *found]
        if not found and not isinstance(self.reference.conditional, Conjugate):
            return ["This is probably the wrong family: fullcond knows no standard form here. Give the log kernel."]
        return found

    def _bounds(self) -> list[str]:
        extra, lacking, values = self.comparison.support_errors
        self.is_explained = bool(extra.any() or lacking.any())
        if extra.any():
            value = f"{self.reference.name} = {float(values[extra][0]):.8g}"
            return [f"Its shape is right, but it allows {value}, which the model rules out. Truncate it."]
        if lacking.any():
            return [f"It rules out {self.reference.name} = {float(values[lacking][0]):.8g}, which the model allows."]
        return []


def _without_digits(words: list[str]) -> str:
    return "".join(letter for letter in " ".join(words) if not letter.isdigit())
