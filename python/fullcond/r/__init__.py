"""The Python side of the R package in `r/`. R calls nothing but `call`."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from typing import Any

from fullcond.errors import FullcondError
from fullcond.r import chains, teaching
from fullcond.r.values import from_r, to_r

_FUNCTIONS: dict[str, Callable[..., object]] = {
    "read": chains.read,
    "build": chains.build,
    "start": chains.start,
    "run": chains.run,
    "explain": teaching.explain,
    "check": teaching.check,
    "check_sampler": teaching.check_sampler,
}
_IN_R = {  # advice that names Python's calls, and what an R user does instead
    r"as with `fit\.extend\(\d+\)`": "with a larger `n.iter`",
    r"`fit\.plot\.trace\(\)`": "`traceplot()`",
    r"`fit\.plot\.pairs\(\)`": "`pairs()` of the draws",
    r"`model\.(check|explain)(\(\))?`": r"`\1()`",
    r"`warmup`": "burn-in",
    r"`draws`": "iterations",
    r"`thin`": "thinning",
    r"\s+or another `plan`": "",
}


def call(name: str, arguments: dict[str, Any]) -> dict[str, object]:
    """Run a function for R. The reply has its `value` or an `error`, and its `warnings`, for R to signal as its own."""
    reply: dict[str, object] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            reply["value"] = to_r(_FUNCTIONS[name](**from_r(arguments)))
        except FullcondError as error:
            reply["error"] = _in_r_terms(error)
    return reply | {"warnings": list(dict.fromkeys(_in_r_terms(warning.message) for warning in caught))}


def _in_r_terms(message: object) -> str:
    text = str(message)
    for pattern, words in _IN_R.items():
        text = re.sub(pattern, words, text)
    return text
