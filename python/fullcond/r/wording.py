"""Advice that names Python's calls and libraries, reworded for someone who works in R."""

import re

_IN_R = {
    r"as with `fit\.extend\(\d+\)`": "with a larger `n.iter`",
    r"`fit\.plot\.trace\(\)`": "`traceplot()`",
    r"`fit\.plot\.pairs\(\)`": "`pairs()` of the draws",
    r"`model\.(check|explain)(\(\))?`": r"`\1()`",
    r"`warmup`": "burn-in",
    r"`draws`": "iterations",
    r"`thin`": "thinning",
    r"raised RError": "failed",
    r"numpy\s+and\s+scipy\s+take\s+a\s+scale,\s+not\s+a\s+rate": "a scale is 1 / rate",
    r"numpy\s+and\s+scipy\s+take": "R takes",
    r"\s+or another `plan`": "",
}


def in_r_terms(message: object) -> str:
    """The text of an error, a finding or a verdict."""
    text = str(message)
    for pattern, words in _IN_R.items():
        text = re.sub(pattern, words, text)
    return text
