"""The scale of the data, for default priors, and the user's replacements for those."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fullcond.data import Data
from fullcond.distributions.links import LINKS
from fullcond.errors import DataError, FullcondError, did_you_mean
from fullcond.frontends import parse_bugs, syntax
from fullcond.frontends.formula.centring import least_squares
from fullcond.frontends.formula.design import Design
from fullcond.indexing import Floats

FIGURES = 4  # to which the numbers in default priors are written
DEFAULTS_NOTE = "Default priors, scaled to the data"


def null_model(design: Design, data: Data, x: Floats) -> tuple[Floats, float]:
    """The coefficients of x that come nearest to giving every row the average response, and the spread about that."""
    y = data.arrays[design.response]
    offset = data.arrays[design.offset] if design.offset else np.zeros(len(y))
    if design.link == "identity":
        level = np.mean(y - offset)
    else:
        trials = data.arrays[design.trials].sum() if design.trials else len(y)
        level = LINKS[design.link].function((y.sum() + 0.5) / (trials + 1)) - offset.mean()
    centres = least_squares(x, np.full(len(y), level))
    if design.link != "identity":
        return centres, 1.0
    spread = float(np.sqrt(np.mean((y - offset - x @ centres) ** 2)))
    if not 1e-13 * abs(level) < spread < 1e100:
        raise DataError(f"The response `{design.response}` must vary from row to row, by less than 1e100.")
    return centres, spread


def unit_errors(columns: Floats) -> Floats:
    """The square roots of the diagonal of inverse(X'X / n)."""
    triangle = np.linalg.qr(columns, mode="r")
    return np.asarray(np.linalg.norm(np.linalg.inv(triangle), axis=1) * math.sqrt(len(columns)))


def rounded(value: float, scale: float | None = None) -> str:
    """The value as text, to a few significant figures of the scale, or else of itself."""
    return f"{round(float(value), FIGURES - 1 - math.floor(math.log10(scale or value))) + 0.0:.15g}"


def exponential(mean: float) -> str:
    return f"dexp(1 / {rounded(mean)})".replace("1 / 1)", "1)")


class Priors:
    """Writes each prior's lines, the user's if there is one, and keeps a list of what it wrote.

    `chosen` is keyed by the parameters that a fit reports. If one is computed from a centred node, its entry is the
    whole statement for that node, so that any entry can be given back and mean the same.
    """

    def __init__(self, given: Mapping[str, str] | None) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise FullcondError('`priors` maps names to BUGS text, as in `{"sigma": "dunif(0, 100)"}`.')
        self.given = {str(name).strip(): _checked(name, text) for name, text in (given or {}).items()}
        self.chosen: dict[str, str] = {}
        self.defaults: dict[str, str] = {}
        self.reported_as: dict[str, str] = {}  # for each centred node, the one that is computed from it
        self._known: set[str] = set()

    def _reported(self, name: str) -> str:
        node, bracket, index = name.partition("[")
        return self.reported_as.get(node, node) + bracket + index

    def _replacement(self, *names: str) -> str | None:
        names = (*names, *map(self._reported, names))
        self._known.update(names)
        found = [name for name in dict.fromkeys(names) if name in self.given]
        if len(found) > 1:
            raise FullcondError(f"`{found[0]}` and `{found[1]}` are the same parameter. Give it one prior.")
        return self.given[found[0]] if found else None

    def _line(self, name: str, target: str, text: str | None, default: str, loop: str = "") -> str:
        if text is None:
            text = self.defaults[name] = default
        statement = text if "~" in text else f"{target} ~ {text}"
        if loop:
            statement = f"{loop} {{ {statement} }}"
        self.chosen[self._reported(name)] = text if self._reported(name) == name else statement
        return statement

    def single(self, node: str, default: str, slots: str = "", label: str = "") -> list[str]:
        """The statement that gives one node its prior."""
        return [self._line(node, node + slots, self._replacement(node, label or node), default)]

    def each(self, node: str, defaults: Sequence[str], labels: Sequence[str] = ()) -> list[str]:
        """The statements for a vector's elements, together or one by one. A default may use `k` for the index."""
        if len(defaults) == 1:
            return self.single(node, defaults[0], label="".join(labels))
        elements = [f"{node}[{k + 1}]" for k in range(len(defaults))]
        whole = self._replacement(node)
        own = list(map(self._replacement, elements, labels or elements))
        if whole and "~" in whole:
            if any(own):
                raise FullcondError(
                    f"The statements given for `{node}` must define all its elements. Remove the others."
                )
            return [self._line(node, node, whole, "")]
        if not any(own) and (whole or len(set(defaults)) == 1):
            return [self._line(node, f"{node}[k]", whole, defaults[0], loop=f"for (k in 1:{len(defaults)})")]
        defaults = [default.replace("[k", f"[{k + 1}") for k, default in enumerate(defaults)]
        return [self._line(name, name, text or whole, d) for name, text, d in zip(elements, own, defaults, strict=True)]

    def share(self, name: str, members: Mapping[str, Sequence[str]]) -> None:
        """Give a class's prior to each member that has none of its own. Each comes with the other keys that it has."""
        is_column = any(name in others for others in members.values())
        for key in self.given.keys() & {f"class {name}", *(() if is_column else [name])}:
            text = self.given.pop(key)
            takers = [node for node, others in members.items() if self.given.keys().isdisjoint([node, *others])]
            if "~" in text or not takers:
                problem = "must be one distribution" if takers else "would be given to no parameter"
                raise FullcondError(f"The prior for the class `{name}` {problem}.")
            self.given |= dict.fromkeys(takers, text)

    def refuse_unused(self) -> None:
        for name in sorted(self.given.keys() - self._known):
            hint = did_you_mean(name, self._known) or f" The parameters are {', '.join(list(self.chosen)[:20])}."
            raise FullcondError(f"A prior is given for `{name}`, which is not a parameter of this model.{hint}")


def _checked(name: object, text: object) -> str:
    """The user's text on one line, if it is a distribution or whole statements that define the node."""
    example = 'such as "dnorm(0, 0.01)", or statements such as "tau ~ dgamma(1, 1); sigma <- 1 / sqrt(tau)"'
    if not isinstance(text, str):
        raise FullcondError(f"The prior for `{name}` must be BUGS text, {example}.")
    line = " ".join(part.partition("#")[0].strip() for part in text.splitlines()).strip()
    try:
        statements = parse_bugs(f"model {{\n{line if '~' in line else f'x ~ {line}'}\n}}").model
    except FullcondError as error:
        raise FullcondError(f"The prior for `{name}` must be BUGS text, {example}. {error.message}") from None
    if "~" not in line and not (len(statements) == 1 and isinstance(statements[0], syntax.Stochastic)):
        raise FullcondError(f"The prior for `{name}` must be one distribution, {example}.")
    return line
