"""A design, written out as the BUGS model that a student would write for it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fullcond.data import Data
from fullcond.errors import FullcondError
from fullcond.frontends.formula.centring import Column
from fullcond.frontends.formula.coefficients import WIDTH, CoefficientPriors, EffectSizes
from fullcond.frontends.formula.design import Design, Smooth, Varying, columns
from fullcond.frontends.formula.families import FAMILIES, PARAMETER_LINKS
from fullcond.frontends.formula.priors import Priors, exponential, rounded
from fullcond.frontends.formula.scales import FIRST_THRESHOLD, default_prior, stand_in
from fullcond.frontends.formula.varying import COVARIANCES, VaryingPriors
from fullcond.indexing import Floats

_LINE_WIDTH = 100


class Writer:
    """Writes the model: `code` is its text, `data` all that it reads, and `shown` the parameters to report."""

    def __init__(
        self,
        design: Design,
        data: Data,
        columns: Mapping[str, Column],
        effect_sizes: EffectSizes,
        priors: Priors,
        covariance: str,
    ) -> None:
        if covariance not in COVARIANCES:
            raise FullcondError(f"`covariance` is one of {', '.join(map(repr, COVARIANCES))}, not {covariance!r}.")
        self.design, self.priors, self.covariance = design, priors, covariance
        self.data = replace(data, arrays=dict(data.arrays))
        self.columns = columns
        self.defaults: dict[str, CoefficientPriors] = {}
        for parameter in ("", *design.modelled):
            plain = stand_in(design, data, parameter)
            fixed = [columns[name] for name in plain.design.names]
            self.defaults[parameter] = CoefficientPriors(plain, fixed, effect_sizes, self._store)
        self.constants = [name for name in design.parameters if name not in design.modelled]
        self.shown = [*(term.node for term in design.fixed), *self.constants]
        self.positive = list(self.constants)
        self._share_priors()
        sections = [self._likelihood(), self._coefficients(data), *map(self._varying, design.varying)]
        sections += map(self._smooth, design.smooths)
        body = "\n\n".join("\n".join(f"  {line}" for line in lines) for lines in map(list, sections) if lines)
        priors.refuse_unused()
        self.code = "\n".join([*map(_comment, (design.formula, *data.notes)), "model {", body, "}\n"])

    def _store(self, name: str, values: Floats) -> str:
        while name in self.data.arrays:
            name += "_"
        self.data.arrays[name] = values
        return name

    def _share_priors(self) -> None:
        """Hand out the priors that are given for brms's classes."""
        design, share = self.design, self.priors.share
        for parameter in self.defaults:
            terms = design.part(parameter).fixed
            slopes = {term.node: [] if term.names[1:] else term.names for term in terms if term.array}
            share(f"b.{parameter}" if parameter else "b", slopes)
        share("Intercept", {term.node: term.names for term in design.part("").fixed if not term.array})
        share("sd", {_renamed(term.node, "sd"): [] for term in design.varying})
        share("sds", {_renamed(term.node, "sds"): [] for term in design.smooths})

    def _likelihood(self) -> Iterator[str]:
        design, family = self.design, FAMILIES[self.design.family]
        given = {role: f"{array}[i]" for role, array in design.additions.items()}
        parameters = {name: name if name in self.constants else f"{name}[i]" for name in design.parameters}
        precision = _precision(parameters.get("sigma"), given.get("se"), given.get("precision"))
        law = family.distribution.format(
            trials=f"{design.trials}[i]", link=design.link, precision=precision, **parameters
        )
        if "frequency" in given:
            law = f"{law[:-1]}, weight = {given['frequency']})"
        if "lower" in given:
            law += f" C({given['lower']}, {given['upper']})"
        yield "for (i in 1:N) {"
        yield f"  {design.response}[i] ~ {law}"
        yield from _predictor(design.part(""), family.mean, "identity" if family.mean == "eta" else design.link)
        for name in design.modelled:
            yield from _predictor(design.part(name), name, PARAMETER_LINKS[name])
        yield "}"

    def _coefficients(self, data: Data) -> Iterator[str]:
        if any(defaults.shifts.any() for defaults in self.defaults.values()):
            yield "# The default priors are for centred predictors, so a mean may involve other coefficients."
        for defaults in self.defaults.values():
            for term in defaults.terms:
                if len(term.names) > 1:
                    yield _comment(f"{term.node}: {_listed(term.names)}")
                if term.node == FIRST_THRESHOLD:
                    yield from self._thresholds(*defaults.of(term))
                else:
                    yield from self.priors.each(term.node, defaults.of(term), term.names)
        for name in self.constants:
            yield from self.priors.single(name, default_prior(self.design, data, name))

    def _thresholds(self, first: str) -> Iterator[str]:
        """They are in order because the gaps between them are positive."""
        count = len(self.design.memory["response levels"]) - 1
        self.shown.insert(len(self.design.fixed), "threshold")
        self.positive.append("gap")
        yield from self.priors.single(FIRST_THRESHOLD, first)
        if count > 1:
            yield f"for (k in 2:{count}) {{ threshold[k] <- threshold[1] + sum(gap[1:(k - 1)]) }}"
            default = exponential(2 * WIDTH * self.defaults[""].spread / math.sqrt(count))
            yield from (
                self.priors.each("gap", [default] * (count - 1))
                if count > 2
                else self.priors.single("gap", default, "[1]")
            )

    def _smooth(self, term: Smooth) -> Iterator[str]:
        sd, size = _renamed(term.node, "sds"), self.data.arrays[term.array].shape[1]
        self.shown.append(sd)
        self.positive.append(sd)
        yield _comment(f"How {term.label} departs from a straight line. A small {sd} makes it smooth.")
        yield f"for (k in 1:{size}) {{ {term.node}[k] ~ dnorm(0, pow({sd}, -2)) }}"
        # Sharp bends need an sd of many times the response's, so the prior is a half-t, with a heavy tail.
        scale = rounded(WIDTH * self.defaults[term.parameter].spread)
        yield from self.priors.single(sd, f"dt(0, pow({scale}, -2), 3) T(0, )")

    def _varying(self, term: Varying) -> Iterator[str]:
        name, size = term.node.removeprefix("u."), len(term.names)
        x = columns(self.data, term.arrays)
        # Groups often have an sd well above 1 on the logit scale, where a row's own noise has 1.8.
        defaults_of_fixed = self.defaults[term.parameter]
        spread = defaults_of_fixed.spread * (1 if defaults_of_fixed.link in ("identity", "log") else WIDTH)
        if self.priors.given:  # defaults that are given back, as in `model.priors | {...}`, stay defaults
            defaults = Priors(None)
            list(VaryingPriors(term, x, self.columns, spread, defaults, lambda name, _: name).lines(self.covariance))
            given = self.priors.given.items()
            self.priors.given = {key: text for key, text in given if text != defaults.chosen.get(key)}
        varying = VaryingPriors(term, x, self.columns, spread, self.priors, self._store)
        self.shown += [f"sd.{name}", *(f"cor.{name}[{k + 1},{m + 1}]" for k in range(size) for m in range(k + 1, size))]
        self.positive += [f"sd.{varying.own}", f"xi.{varying.own}"]
        yield _comment(f"What varies by {term.group}: {_listed(term.names)}")
        yield from varying.lines(self.covariance)


def _predictor(design: Design, node: str, link: str) -> list[str]:
    """The statement that gives a node its linear predictor."""
    terms = [f"{design.offset}[i]"] if design.offset else []
    for fixed in design.fixed:
        terms.append(
            f"inprod({fixed.array}[i, ], {fixed.node}[])" if fixed.names[1:] else _times(fixed.node, fixed.array)
        )
    terms += [f"inprod({smooth.array}[i, ], {smooth.node}[])" for smooth in design.smooths]
    for term in design.varying:
        for k, array in enumerate(term.arrays, start=1):
            column = f", {k}" if len(term.arrays) > 1 else ""
            terms.append(_times(f"{term.node}[{term.index}[i]{column}]", array))
    target = f"{node}[i]" if link == "identity" else f"{link}({node}[i])"
    lines = [f"  {target} <- {terms[0] if terms else 0}"]
    for text in terms[1:]:
        if len(lines[-1]) + len(text) > _LINE_WIDTH:
            lines[-1:] = [f"{lines[-1]} +", f"    {text}"]
        else:
            lines[-1] += f" + {text}"
    return lines


def _precision(sigma: str | None, error: str | None, weight: str | None) -> str:
    if sigma and error:
        return f"1 / (pow({sigma}, 2) + pow({error}, 2))"
    return f"{weight} * pow({sigma}, -2)" if weight else f"pow({sigma or error}, -2)"


def _renamed(node: str, prefix: str) -> str:
    return prefix + node.removeprefix("u")


def _times(coefficient: str, array: str | None) -> str:
    return f"{coefficient} * {array}[i]" if array else coefficient


def _listed(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 8 else [*names[:3], "...", names[-1]])


def _comment(text: str) -> str:
    """The text as a BUGS comment on one line, whatever characters a label holds."""
    return "# " + " ".join("".join(c if c.isprintable() else " " for c in text).split())
