"""Derivations and checks for R, where an answer may be an R function."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fullcond import assignments
from fullcond.assignments.scripts import score_all, scripts_in
from fullcond.errors import FullcondError
from fullcond.graph.names import elements_of
from fullcond.graph.relations import Role
from fullcond.indexing import Floats
from fullcond.model import Model
from fullcond.r.values import from_r, to_r
from fullcond.r.wording import in_r_terms
from fullcond.teach.checking.verdict import Verdict
from fullcond.teach.document import Derivation
from fullcond.teach.sweeps import geweke

RFunction = Callable[..., dict[str, Any]]  # which replies with a `value` or an `error`

_PROBES = 50  # states at which a sweep is tried, to see whether it reads the data


class RError(Exception):
    """An error in the user's R function."""


def explain(model: Model, **options: Any) -> dict[str, str]:
    """`Model.explain`, in each of its forms."""
    return _forms(model.explain(**options))


def check(model: Model, node: Any, answer: Any, log_kernel: Any, draw: Any, **options: Any) -> dict[str, object]:
    """`Model.check`."""
    return _fields(model.check(node, **_answers(model, node, answer, log_kernel, draw), **options))


def check_sampler(model: Model, sweep: RFunction, **options: Any) -> dict[str, object]:
    """`fullcond.check_sampler`. A sweep that takes its data from R's workspace is tested on those data."""
    states: list[dict[str, Any]] = []
    swept = _sweep(sweep)

    def watched(state: dict[str, Any], rng: np.random.Generator) -> Mapping[str, Any] | None:
        if len(states) < _PROBES:
            states.append(state)
        return swept(state, rng)

    verdict = geweke.check_sampler(model, watched, **options)
    observed = {factor.variable.name for factor in model.spec.graph.with_role(Role.OBSERVED)}
    if not verdict.ok and any(_ignores(sweep, name, states) for name in observed):
        verdict = geweke.check_sampler(model, swept, own_data=True, **options)
    return _fields(verdict)


def _ignores(sweep: RFunction, name: str, states: list[dict[str, Any]]) -> bool:
    """Whether, with the same random numbers, the sweep gives the same values when this variable is swapped."""
    swaps = [(a, a | {name: b[name]}) for a, b in pairwise(states) if not np.array_equal(a[name], b[name])]
    return bool(swaps) and all(sweep(to_r(a), seed) == sweep(to_r(b), seed) for seed, (a, b) in enumerate(swaps))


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
    def sweep(state: dict[str, Any], rng: np.random.Generator) -> dict[str, Floats]:
        changed = _called(function, to_r(state)) or {}
        return {name: _filled(values, np.shape(state[name])) for name, values in changed.items()}

    return sweep


def _filled(values: Floats, shape: tuple[int, ...]) -> Floats:
    """A vector with a number for each element, such as `rgamma` gives for a matrix, filled in by columns as R does."""
    return values.reshape(shape, order="F") if values.shape == (math.prod(shape),) else values


def _recycled(values: Floats, shape: tuple[int, ...]) -> Floats:
    """A parameter of an array's elements. R repeats a short vector down the columns, where numpy goes along rows."""
    size = math.prod(shape)
    if len(shape) > 1 and values.ndim == 1 and values.size and size % values.size == 0:
        return _filled(np.resize(values, size), shape)
    return values


def _answers(model: Model, node: Any, answer: Any, log_kernel: Any, draw: Any) -> dict[str, Any]:
    """The forms of an answer, with R's functions made into those that `Model.check` takes."""
    shape: tuple[int, ...] = ()
    with suppress(FullcondError):  # `check` has its own words for a name that is not one node's
        if asked := elements_of(model.spec.graph, node):
            shape = asked.numbers.shape

    def distribution(state: Mapping[str, Any]) -> object:
        from scipy import stats

        found = _called(answer, *_lazily(state))
        family, arguments = getattr(stats, found["family"]), found["arguments"]
        if isinstance(family, stats.rv_continuous | stats.rv_discrete):
            arguments = {name: _recycled(value, shape) for name, value in arguments.items()}
        return family(**{name: value[()] for name, value in arguments.items()})

    def kernel(x: Any, state: Mapping[str, Any]) -> object:
        return _filled(_called(log_kernel, *_lazily(state), to_r(x)), shape)

    def drawn(state: Mapping[str, Any], rng: np.random.Generator) -> object:
        return _filled(_called(draw, *_lazily(state)), shape)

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
