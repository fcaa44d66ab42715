"""Models and runs in the shapes that rjags gives them. R keeps the chains' state between calls, as plain numbers."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from fullcond.data import read_data, read_inits
from fullcond.data.entries import Entry
from fullcond.errors import DataError, FullcondError, InitError
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.model import Model
from fullcond.plan.textbook import Metropolis
from fullcond.r.wording import in_r_terms
from fullcond.results.comparing.penalties import log_likelihoods, penalties
from fullcond.results.fit import Fit
from fullcond.results.parts import Part
from fullcond.results.summary import summarise
from fullcond.run.draws import Draws, Selection, is_defined
from fullcond.run.engines import DEFAULT_ENGINE, ENGINES

State = dict[str, Floats]

_MOST_KEPT = 20_000_000  # numbers; past this, only the monitored nodes are kept and judged


def read(path: str) -> dict[str, Floats]:
    """The arrays in a file of data."""
    data = read_data(path)
    for error in data.unreadable.values():
        raise error
    return data.arrays


def build(code: str, data: dict[str, Any]) -> dict[str, object]:
    """A model, with the names of its variables and its data as they were read."""
    try:
        model = Model.from_bugs(code, data)
    except DataError as doubt:  # which may only be that a factor is used as a number, as rjags allows
        model = Model.from_bugs(code, {name: x.array if isinstance(x, Entry) else x for name, x in data.items()})
        warnings.warn(f"As in rjags, a factor's levels count as the numbers 1, 2 and so on. {doubt}", stacklevel=1)
    for note in model.data.notes:
        warnings.warn(note, stacklevel=1)
    return {"model": model, "variables": sorted(model.spec.graph.variables), "data": model.data.arrays}


def start(model: Model, inits: list[dict[str, Any]], seed: int) -> dict[str, object]:
    """A state for each chain, the plan, and whether a textbook sampler such as JAGS would have steps to adapt."""
    layout, steps = model.spec.layout, model.plan("textbook").steps
    given = np.array([layout.pack(values) for values in read_inits(inits)])
    states = model.spec.planner.starter(DEFAULT_ENGINE).states(given, seed)
    adapts = any(isinstance(step, Metropolis) for step in steps)
    return {"state": [_unknowns(layout, state) for state in states], "adapts": adapts, "plan": str(model.plan())}


def run(
    model: Model,
    names: list[str],
    state: list[State],
    draws: int,
    warmup: int | None,
    thin: int,
    seed: int,
    summary: bool = False,
    pointwise: str | None = None,
) -> dict[str, object]:
    """Sample from these states, and warn of the fit's findings.

    The result has the `nodes` that were named and the last `state`. With `summary` each node has its rows of the
    table. With `pointwise`, which is "pD", "popt" or "WAIC", there are also each observation's deviance and penalty.
    """
    layout = model.spec.layout
    monitored = list(_valid(model, names))
    if not monitored and not pointwise and names:
        raise FullcondError("None of the names to monitor is in the model.")
    is_large = len(state) * draws * layout.size > _MOST_KEPT
    keep = monitored if is_large and not pointwise else None

    def sampled(inits: list[State] | None) -> Fit[Model]:
        return model.sample(draws, warmup=warmup, chains=len(state), thin=thin, seed=seed, inits=inits, keep=keep)

    try:
        fit = sampled(state)
    except InitError:  # a chain stopped at a value that rounds to its bound, which is no place to start
        fit = sampled(None)
    if fit.posterior.settings.interrupted:
        raise FullcondError("The run was interrupted.")
    findings = fit.warnings if names or pointwise else []
    for finding in findings:
        warnings.warn(str(finding), stacklevel=1)
    result: dict[str, object] = {
        "nodes": {name: _node(Part.named(fit.posterior.draws, name), summary) for name in monitored},
        "state": [_unknowns(layout, last) for last in fit.posterior.checkpoint.states],
        "plan": str(fit.plan),
        "findings": [in_r_terms(finding) for finding in findings],
        "notes": fit.posterior.settings.notes,
    }
    if summary and "deviance" in monitored and draws > 1:
        result["pV"] = fit.dic().pd
    return result | (_pointwise(fit.posterior.draws, pointwise, seed) if pointwise else {})


def _valid(model: Model, names: list[str]) -> Iterator[str]:
    """The names that can be monitored. As in JAGS, the others only cause a warning."""
    graph = model.spec.graph
    no_draws = Draws(graph, Selection(graph, []), np.zeros((1, 1, 0)), ENGINES[DEFAULT_ENGINE])
    for name in names:
        try:
            if not Part.named(no_draws, name).is_node:
                no_draws.observations.require_some()
        except FullcondError as error:
            warnings.warn(f"`{name}` cannot be monitored. {error.message}", stacklevel=1)
        else:
            yield name


def _node(part: Part, summary: bool) -> dict[str, object]:
    """Draws as (*shape, draw, chain), and in R's storage order the elements' names and whether each is defined."""
    flat = part.take(np.arange(part.numbers.size).reshape(part.numbers.shape).ravel(order="F"))
    values = part.values.reshape(*part.values.shape[:2], *(part.numbers.shape or (1,)))
    is_bare = part.variable.size == 1 and "[" not in part.title
    node: dict[str, object] = {
        "values": np.moveaxis(values, (0, 1), (-1, -2)),
        "names": [part.title] if is_bare else flat.names,
        "defined": is_defined(part.variable)[flat.numbers] | (not part.is_node),
    }
    return node | ({"summary": summarise([flat.listed()])} if summary else {})


def _pointwise(draws: Draws, kind: str, seed: int) -> dict[str, object]:
    logs = log_likelihoods(draws)
    names = draws.observations.names(np.arange(logs.shape[2]))
    penalty = logs.var(axis=1, ddof=1).mean(axis=0) if kind == "WAIC" else penalties(draws, kind, seed)
    if not np.isfinite(penalty).all():
        node = names[int(np.argmin(np.isfinite(penalty)))]
        why = "it is censored, partly observed or a trick, or its support depends on the parameters"
        warnings.warn(f"`{node}` has no {kind}: {why}. Use the DIC that `jags()` prints.", stacklevel=1)
    return {"observations": names, "deviance": -2 * logs.mean(axis=(0, 1)), "penalty": penalty}


def _unknowns(layout: Layout, state: Floats) -> State:
    """The variables that have unknown random elements, with NaN for their other elements."""
    found: State = {}
    for factor, where in layout.slices.items():
        variable = factor.variable
        found.setdefault(variable.name, np.full(variable.shape, np.nan)).flat[factor.elements.ravel()] = state[where]
    return dict(sorted(found.items()))
