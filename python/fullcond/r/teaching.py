"""Derivations and checks for R, where an answer may be an R function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fullcond import assignments
from fullcond.assignments.scripts import score_all, scripts_in
from fullcond.model import Model
from fullcond.r.values import from_r, to_r
from fullcond.r.wording import in_r_terms
from fullcond.teach.checking import geweke
from fullcond.teach.checking.verdict import Verdict
from fullcond.teach.document import Derivation

RFunction = Callable[..., dict[str, Any]]  # which replies with a `value` or an `error`


class RError(Exception):
    """An error in the user's R function."""


def explain(model: Model, **options: Any) -> dict[str, str]:
    """`Model.explain`, in each of its forms."""
    return _forms(model.explain(**options))


def check(model: Model, node: Any, answer: Any, log_kernel: Any, draw: Any, **options: Any) -> dict[str, object]:
    """`Model.check`."""
    return _fields(model.check(node, **_answers(answer, log_kernel, draw), **options))


def check_sampler(model: Model, sweep: RFunction, **options: Any) -> dict[str, object]:
    """`fullcond.check_sampler`."""
    return _fields(geweke.check_sampler(model, _sweep(sweep), **options))


def check_question(path: str, number: int, answer: str | RFunction) -> dict[str, object]:
    """`Assignment.check`."""
    return _total([assignments.load(path).check(number, _sweep(answer) if callable(answer) else answer)], [])


def check_script(path: str, file: str) -> dict[str, object]:
    """What `fullcond mark` gives one student's file."""
    assignment = assignments.load(path)
    (script,) = (script for script in scripts_in([Path(file)], assignment.students, "") if script.files)
    score_all(assignment, [script], 1)
    return _total(script.scores, script.to_review)


def _sweep(function: RFunction) -> geweke.Sweep:
    return lambda state, rng: _called(function, to_r(state))


def _answers(answer: Any, log_kernel: Any, draw: Any) -> dict[str, Any]:
    """The forms of an answer, with R's functions made into those that `Model.check` takes."""

    def distribution(state: Mapping[str, Any]) -> object:
        from scipy import stats

        found = _called(answer, *_lazily(state))
        return getattr(stats, found["family"])(**{name: value[()] for name, value in found["arguments"].items()})

    def kernel(x: Any, state: Mapping[str, Any]) -> object:
        return _called(log_kernel, *_lazily(state), to_r(x))

    def drawn(state: Mapping[str, Any], rng: np.random.Generator) -> object:
        return _called(draw, *_lazily(state))

    forms = {"answer": (answer, distribution), "log_kernel": (log_kernel, kernel), "draw": (draw, drawn)}
    return {name: wrapped if callable(given) else given for name, (given, wrapped) in forms.items()}


def _lazily(state: Mapping[str, Any]) -> tuple[list[str], Callable[[str], object]]:
    """A state's names, and a function that fetches one value. The check needs to know which ones an answer reads."""
    return list(state), lambda name: to_r(state[name])


def _called(function: RFunction, *arguments: object) -> Any:
    reply = function(*arguments)
    if "error" in reply:
        raise RError(reply["error"])
    return from_r(reply["value"])


def _forms(derivation: Derivation) -> dict[str, str]:
    return {"text": str(derivation), "markdown": derivation.markdown, "latex": derivation.latex}


def _fields(verdict: Verdict) -> dict[str, object]:
    findings = [in_r_terms(finding) for finding in verdict.findings]
    return {"ok": bool(verdict.ok), "findings": findings, "general": verdict.general, "text": in_r_terms(verdict)}


def _total(scores: Sequence[assignments.Score], remarks: Sequence[str]) -> dict[str, object]:
    return {
        "ok": bool(scores) and all(score.ok for score in scores),
        "findings": [in_r_terms(finding) for score in scores for finding in score.findings],
        "points": sum(score.points for score in scores),
        "text": in_r_terms("\n".join(map(str, [*scores, *remarks]))),
    }
