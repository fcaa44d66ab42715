"""The families of a response: how each is written in BUGS, and the links that it takes."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fullcond.errors import FullcondError, did_you_mean
from fullcond.indexing import Flags, Floats


@dataclass(frozen=True)
class Values:
    """The values that a response may take."""

    holds: Callable[[Floats], Flags]
    wanted: str  # in words, for an error


NUMBERS = Values(np.isfinite, "a finite number")
POSITIVE = Values(lambda y: y > 0, "positive")
COUNTS = Values(lambda y: (y >= 0) & (y % 1 == 0), "a count: 0, 1, 2, ...")
PROPORTIONS = Values(lambda y: (y > 0) & (y < 1), "strictly between 0 and 1")
CATEGORIES = Values(lambda y: y % 1 == 0, "a whole number, or a level of an ordered factor")
BINARY = Values(
    lambda y: (y == 0) | (y == 1), "0 or 1. For counts, write `cbind(successes, failures)` with the binomial family"
)


@dataclass(frozen=True)
class Family:
    """How a response is distributed, as BUGS text. The parameters' names and meanings are those of brms."""

    distribution: str
    values: Values
    links: tuple[str, ...]  # the first is the default
    parameters: tuple[str, ...] = ()
    mean: str = "mu"  # the node that has the linear predictor


_IDENTITY, _LOG, _PROBABILITY = ("identity",), ("log",), ("logit", "probit", "cloglog")
_NEGBIN = "{shape} / ({shape} + mu[i]), {shape}"
FAMILIES = {
    "gaussian": Family("dnorm(mu[i], {precision})", NUMBERS, _IDENTITY, ("sigma",)),
    "student": Family("dt(mu[i], {precision}, {nu})", NUMBERS, _IDENTITY, ("sigma", "nu")),
    "lognormal": Family("dlnorm(mu[i], {precision})", POSITIVE, _IDENTITY, ("sigma",)),
    "gamma": Family("dgamma({shape}, {shape} / mu[i])", POSITIVE, _LOG, ("shape",)),
    "weibull": Family("dweib.scale({shape}, mu[i] / exp(loggam(1 + 1 / {shape})))", POSITIVE, _LOG, ("shape",)),
    "exponential": Family("dexp(1 / mu[i])", POSITIVE, _LOG),
    "beta": Family("dbeta(mu[i] * {phi}, (1 - mu[i]) * {phi})", PROPORTIONS, _PROBABILITY, ("phi",)),
    "poisson": Family("dpois(mu[i])", COUNTS, _LOG),
    "negative_binomial": Family(f"dnegbin({_NEGBIN})", COUNTS, _LOG, ("shape",)),
    "zero_inflated_poisson": Family("dpois.zi(mu[i], {zi})", COUNTS, _LOG, ("zi",)),
    "zero_inflated_negbinomial": Family(f"dnegbin.zi({_NEGBIN}, {{zi}})", COUNTS, _LOG, ("shape", "zi")),
    "hurdle_poisson": Family("dpois.hurdle(mu[i], {hu})", COUNTS, _LOG, ("hu",)),
    "hurdle_negbinomial": Family(f"dnegbin.hurdle({_NEGBIN}, {{hu}})", COUNTS, _LOG, ("shape", "hu")),
    "bernoulli": Family("dbern(p[i])", BINARY, _PROBABILITY, mean="p"),
    "binomial": Family("dbin(p[i], {trials})", COUNTS, _PROBABILITY, mean="p"),
    "cumulative": Family("dordered.{link}(eta[i], threshold[])", CATEGORIES, ("logit", "probit"), mean="eta"),
}
PARAMETER_LINKS = {"sigma": "log", "shape": "log", "phi": "log", "zi": "logit", "hu": "logit"}  # if given a formula
_OTHER_NAMES = {"normal": "gaussian", "t": "student", "student_t": "student", "ordinal": "cumulative"}
_OTHER_NAMES |= {"log_normal": "lognormal", "beta_family": "beta"}
_OTHER_NAMES |= dict.fromkeys(("negbin", "negbinomial", "negativebinomial", "nbinom2"), "negative_binomial")
_OTHER_NAMES |= {f"{kind}_negative_binomial": f"{kind}_negbinomial" for kind in ("zero_inflated", "hurdle")}


def family_and_link(family: object, link: str | None) -> tuple[str, str]:
    """Check a family and a link, which may be written together as in R: `binomial(link = "probit")`."""
    written = re.fullmatch(r"""([\w. -]+?) *(?:\( *(?:link *= *)?["']?(\w*)["']? *\))?""", str(family)[:80].strip())
    name = re.sub(r"[ .-]", "_", written[1].lower()) if written else str(family)[:80]
    name = _OTHER_NAMES.get(name, name)
    if not written or name not in FAMILIES:
        raise FullcondError(f"The family is one of {', '.join(FAMILIES)}, not `{name}`.{did_you_mean(name, FAMILIES)}")
    if link and written[2] and link != written[2]:
        raise FullcondError(f"The link is given twice, as `{written[2]}` and as `{link}`.")
    if written[1] == "Gamma" and not (link or written[2]):
        raise FullcondError('R gives `Gamma` the inverse link, which is not offered. Write `Gamma(link = "log")`.')
    links = FAMILIES[name].links
    if (link := link or written[2] or links[0]) not in links:
        raise FullcondError(f"The link of the {name} family is {' or '.join(links)}, not `{link}`.")
    return name, link
