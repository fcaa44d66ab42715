"""The conventions on which textbooks differ. The lecturer sets them; one that is not set is asked about."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from fullcond.errors import FullcondError, did_you_mean

Notation: TypeAlias = Mapping[str, str]

CHOICES = {
    "normal": ("variance", "precision", "sd"),
    "gamma": ("rate", "scale"),
    "inverse_gamma": ("scale", "rate"),
    "exponential": ("rate", "scale"),
    "wishart": ("scale", "inverse_scale"),
    "inverse_wishart": ("scale", "inverse_scale"),
    "division": ("a/(2b)", "(a/2)b"),
    "others": ("bugs",),
}
_RATES = {"gamma": "rate", "inverse_gamma": "scale", "exponential": "rate"}
_AS_IN_BUGS = {"normal": "precision", "wishart": "inverse_scale", "inverse_wishart": "scale"}
_BOOKS = {
    "bugs": _RATES | _AS_IN_BUGS | {"division": "(a/2)b", "others": "bugs"},
    "bda": _RATES | {"normal": "variance", "wishart": "scale", "inverse_wishart": "inverse_scale"},
}
_BOOKS["hoff"] = _BOOKS["bda"]


def notation_from(given: str | Notation | None) -> Notation:
    """The settings, from a mapping or from text such as "hoff" or "bda, gamma=scale"."""
    settings: dict[str, str] = {}
    if isinstance(given, str):
        for item in filter(None, given.lower().replace(" ", "").split(",")):
            name, equals, value = item.partition("=")
            if not equals and name not in _BOOKS:
                raise FullcondError(
                    f"A notation is {', '.join(_BOOKS)}, or settings such as normal=variance, not `{name}`."
                )
            settings |= {name: value} if equals else _BOOKS[name]
    elif isinstance(given, Mapping):
        settings |= given
    elif given is not None:
        raise FullcondError(f"`notation` is text or a dict, such as {{'normal': 'variance'}}, not {given!r}.")
    for name, value in settings.items():
        if name not in CHOICES:
            hint = did_you_mean(str(name), CHOICES) or f" It has {', '.join(CHOICES)}."
            raise FullcondError(f"A notation has no setting `{name}`.{hint}")
        if value not in CHOICES[name]:
            raise FullcondError(f"In a notation `{name}` is {' or '.join(CHOICES[name])}, not {value!r}.")
    return settings


class AmbiguityError(FullcondError):
    """An answer has two readings, so the student is asked which is meant."""


def question_about(setting: str, question: str) -> AmbiguityError:
    return AmbiguityError(f'{question} A lecturer can settle it with notation="{setting}={CHOICES[setting][0]}".')
