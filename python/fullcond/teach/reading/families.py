"""The names that books and R give to distributions, and what their arguments mean, as BUGS's named arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from fullcond.distributions.base import by_name
from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Call, Term
from fullcond.registry import Registry
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, is_call, minus, term_of, value_of
from fullcond.teach.reading.notation import CHOICES, AmbiguityError, Notation, question_about

Argument = tuple[str | None, Term]  # with its name, if it has one


@dataclass(frozen=True)
class Family:
    """A BUGS distribution, and the names of its arguments in the order that some notation has them.

    A name in angle brackets is the notation's setting of that name. `unless_set` is the setting where it has none.
    """

    function: str
    names: str
    unless_set: str = ""


_IN_BOOKS = {
    "n phi normal norm gaussian gauss mvn mvnormal multivariatenormal": Family("dnorm", "mean <normal>"),
    "gamma": Family("dgamma", "shape <gamma>", "rate"),  # as `explain` prints it
    "ga g gam": Family("dgamma", "shape <gamma>"),
    "ig invgamma inversegamma invga invgam igamma": Family("dinvgamma", "shape <inverse_gamma>", "scale"),
    "be beta": Family("dbeta", "a b"),
    "po poi pois poisson": Family("dpois", "rate"),
    "ber bern bernoulli": Family("dbern", "p"),
    "bi bin binom binomial": Family("dbin", "?size prob"),
    "mult multi multinomial": Family("dmulti", "?size prob"),
    "cat categorical discrete": Family("dcat", "p"),
    "dir dirichlet": Family("ddirch", "alpha"),
    "exp expo expon exponential": Family("dexp", "<exponential>"),
    "u un unif uniform": Family("dunif", "min max"),
    "w wish wishart": Family("dwish", "?df <wishart>"),
    "iw invw invwish invwishart inversewishart": Family("dinvwish", "?df <inverse_wishart>"),
    "chisq": Family("dchisqr", "df"),
    "invchisq scaledinversechisq inversechisq": Family("dinvchisq", "df scale"),
    "invgaussian invgauss inversegaussian invnormal": Family("dinvgauss", "mean shape"),
    "tn truncatednormal": Family("dnorm", "mean <normal> lower upper"),
}
_IN_R = {  # after `r` or `d`, and without the first argument
    "norm": Family("dnorm", "mean=0 sd=1"),
    "truncnorm": Family("dnorm", "lower=-inf upper=inf mean=0 sd=1"),
    "lnorm": Family("dlnorm", "meanlog=0 sdlog=1"),
    "gamma": Family("dgamma", "shape rate=1"),
    "invgamma": Family("dinvgamma", "shape <inverse_gamma>", "scale"),
    "exp": Family("dexp", "rate=1"),
    "chisq": Family("dchisqr", "df"),
    "invchisq": Family("dinvchisq", "df scale"),
    "invgauss": Family("dinvgauss", "mean shape"),
    "beta": Family("dbeta", "shape1 shape2"),
    "unif": Family("dunif", "min=0 max=1"),
    "pois": Family("dpois", "lambda"),
    "binom": Family("dbin", "size prob"),
    "nbinom": Family("dnegbin", "size prob"),
    "geom": Family("dgeom0", "p"),
    "multinom": Family("dmulti", "size prob"),
    "dirichlet": Family("ddirch", "alpha"),
    "mvnorm": Family("dmnorm", "mean cov"),
    "Wishart": Family("dwish", "df S"),
    "wish": Family("dwish", "df S"),
    "iwish": Family("dinvwish", "df S"),
}
_R_NAMES = {
    "dmnorm": {"mu": "mean", "Sigma": "cov", "sigma": "cov"},
    "dwish": {"Sigma": "S", "v": "df"},
    "dinvwish": {"v": "df"},
    "dnorm": {"a": "lower", "b": "upper"},
    "dgeom0": {"prob": "p"},
}
# What a setting, or a student's own label, is called among the named arguments.
_LABELS = {"variance": "var", "precision": "tau", "prec": "tau", "covariance": "var", "cov": "var", "mu": "mean"}
_MATRICES = {"scale": "S", "inverse_scale": "R"}


@cache
def _books(registry: Registry) -> dict[str, Family]:
    """Every family by its title, with the settings' names and short forms on top."""
    titles = {}
    for function, family in by_name(registry).items():
        if function == family.names[0]:
            titles[_plain(family.family)] = Family(function, " ".join(family.signature()), "others")
    return titles | {word: family for words, family in _IN_BOOKS.items() for word in words.split()}


def _plain(word: str) -> str:
    return re.sub(r"[^a-z]", "", word.lower()) if not re.search(r"\d", word) else word


def is_family(word: str, registry: Registry) -> bool:
    return _plain(word) in _books(registry) and word not in ("n", "g", "u", "w", "f", "sample", "sum")


def is_r_draw(word: str) -> bool:
    return word in ("sample", "sample.int", "mvrnorm") or (word[:1] == "r" and word[1:] in _IN_R)


def draws_numbers(word: str) -> bool:
    """Whether the first argument of an R function that draws counts numbers, and not vectors or matrices."""
    return word[1:] not in ("vrnorm", "mvnorm", "multinom", "dirichlet", "Wishart", "wish", "iwish")


def is_r_density(word: str) -> bool:
    return word[:1] == "d" and word[1:] in _IN_R


def from_book(word: str, arguments: Sequence[Argument], notation: Notation, registry: Registry) -> Call:
    """A distribution such as `N(m, v)` or `Gamma(shape = a, rate = b)`."""
    family = _books(registry)[_plain(word)]
    labelled = [(label and label.replace(".", "_"), term) for label, term in arguments]
    if family.unless_set == "others" and "others" not in notation and not all(label for label, _ in labelled):
        names = ", ".join(f"{name} = ..." for name in family.names.split())
        raise AmbiguityError(
            f"Books differ on the parameters of `{word}`. Which are yours? Name them: {word}({names})."
        )
    if family.function == "dinvchisq" and len(arguments) == 1:
        return _law("dinvgamma", [(None, call("/", arguments[0][1], 2)), (None, term_of(0.5))])
    if family.function in ("ddirch", "dcat") and len(arguments) > 1:
        return call(family.function, call("c", *(term for _, term in arguments)))
    if family.function == "dnorm":
        labelled = [(_LABELS.get(label or "", label), term) for label, term in labelled]
    if family.function in ("dwish", "dinvwish"):
        labelled = [(_MATRICES.get(label or "", label), term) for label, term in labelled]
    if family.function == "dlnorm":
        labelled = [({"variance": "varlog", "sd": "sdlog"}.get(label or "", label), term) for label, term in labelled]
    named = _named(word, family, labelled, notation)
    return _law(family.function, named)


def taken_for_granted(word: str, arguments: Sequence[Argument], notation: Notation, registry: Registry) -> list[str]:
    """A sentence on the convention that was used, if neither the answer nor the notation chose one."""
    family = _books(registry)[_plain(word)]
    setting, default = family.names.split()[-1].strip("<>") if family.names else "", family.unless_set
    if default not in CHOICES.get(setting, ()) or setting in notation or dict(arguments).keys() & CHOICES[setting]:
        return []
    other = next(choice for choice in CHOICES[setting] if choice != default)
    return [f"The last argument of `{word}` was taken as its {default}. If you mean its {other}, write `{other} = `."]


def from_r(word: str, arguments: Sequence[Argument], notation: Notation) -> Call:
    """The distribution of a call such as `rnorm(1, m, s)`, whose first argument, a count or a value, has been taken."""
    family = _IN_R["mvnorm" if word == "mvrnorm" else word[1:]]
    labelled = [(_R_NAMES.get(family.function, {}).get(label or "", label), term) for label, term in arguments]
    if family.function == "dinvgamma" and "rate" in dict(labelled):
        raise AmbiguityError(f"R's packages differ on the `rate` of `{word}`. Write it as 1 / rgamma(1, a, b).")
    named = _named(word, family, labelled, notation)
    if family.function == "dbin" and value_of(dict(named).get("size")) == 1:
        return _law("dbern", [argument for argument in named if argument[0] != "size"])
    return _law(family.function, named)


def from_sample(arguments: Sequence[Argument]) -> Call:
    """R's `sample(1:K, 1, prob = p)`. The values may be any run of whole numbers."""
    given = dict(_named("sample", Family("", "x size=1 replace=0 prob"), arguments, {}))
    values = given.get("x")
    if values is None or "prob" not in given:
        raise FullcondError("Write `sample(1:K, 1, prob = p)`, with the values and their probabilities.")
    is_listed = is_call(values, ":", "c")
    law = call("dcat", call(b.ONE_EACH, given["prob"], values if is_listed else call(":", 1, values)))
    if not isinstance(values, Call) or not is_listed:
        return law
    first, listed = values.arguments[0], [value_of(term) for term in values.arguments]
    if values.function == "c" and (None in listed or listed != [(listed[0] or 0) + k for k in range(len(listed))]):
        raise FullcondError("List the values of `sample` in increasing order, with no gaps, as in `0:1`.")
    return law if value_of(first) == 1 else call(b.SHIFTED, law, minus(first, 1))


def _named(word: str, family: Family, arguments: Sequence[Argument], notation: Notation) -> list[Argument]:
    """Give each argument its name. As in R, those that have none take the names that are left, in order."""
    labels = [label for label, _ in arguments if label]
    defaults = {name: default for name, _, default in (each.partition("=") for each in family.names.split())}
    vacant = [name for name in defaults if name.lstrip("?") not in labels]
    foreign = len(labels) - (len(defaults) - len(vacant))  # such a label stands in for one of the last names
    vacant = vacant[: max(len(vacant) - foreign, 0)]
    named: list[Argument] = []
    for label, term in arguments:
        if not label and not vacant:
            raise FullcondError(f"`{word}` has too many arguments here.")
        name = label or vacant.pop(0)
        named.append((_setting(word, family, name[1:-1], notation) if name[0] == "<" else name, term))
    if any(not defaults[name] for name in vacant) and family.function:
        raise FullcondError(f"`{word}` takes {len(defaults)} parameters, but here it has {len(arguments)}.")
    if labels:
        named = [(name and name.lstrip("?"), term) for name, term in named]
    return named + [(name, term_of(float(defaults[name]))) for name in vacant if defaults[name]]


def _setting(word: str, family: Family, setting: str, notation: Notation) -> str:
    follows_gamma = setting == "inverse_gamma" and notation.get("gamma") == "scale"
    if not (choice := notation.get(setting, "" if follows_gamma else family.unless_set)):
        options = [option.replace("_", ".") for option in CHOICES[setting]]
        what = "matrix" if "wishart" in setting else "last argument"
        question = f"Is the {what} of `{word}` its {', its '.join(options[:-1])} or its {options[-1]}?"
        raise question_about(setting, f"{question} Name it, as in `{options[0]} = `.")
    if "wishart" in setting:
        return _MATRICES[choice]
    return "?sd" if choice == "sd" else _LABELS.get(choice, choice)


def _law(function: str, named: Sequence[Argument]) -> Call:
    given = dict(named)
    if function == "dnorm" and {"lower", "upper"} <= given.keys():
        base = _law(function, [argument for argument in named if argument[0] not in ("lower", "upper")])
        return call(b.TRUNCATED, base, given["lower"], given["upper"])
    return as_written(function, named)


def as_written(function: str, arguments: Sequence[Argument]) -> Call:
    """A BUGS distribution, with any named arguments."""
    names = tuple(name for name, _ in arguments)
    return Call(function, tuple(term for _, term in arguments), b.NOWHERE, names if any(names) else ())
