"""The Python side of the R package in `r/`. R calls nothing but `call`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from fullcond.errors import FullcondError
from fullcond.r import chains, teaching
from fullcond.r.values import from_r, to_r
from fullcond.r.wording import in_r_terms

_FUNCTIONS: dict[str, Callable[..., object]] = {
    "read": chains.read,
    "build": chains.build,
    "start": chains.start,
    "run": chains.run,
    "explain": teaching.explain,
    "check": teaching.check,
    "check_sampler": teaching.check_sampler,
    "check_question": teaching.check_question,
    "check_script": teaching.check_script,
}


def call(name: str, arguments: dict[str, Any]) -> dict[str, object]:
    """Run a function for R. The reply has its `value` or an `error`, and its `warnings`, for R to signal as its own."""
    reply: dict[str, object] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            reply["value"] = to_r(_FUNCTIONS[name](**from_r(arguments)))
        except FullcondError as error:
            reply["error"] = in_r_terms(error)
    return reply | {"warnings": list(dict.fromkeys(in_r_terms(warning.message) for warning in caught))}
