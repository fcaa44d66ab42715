"""Findings about gamma nodes whose posterior goes on nearer to 0 than the plan's steps could follow it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fullcond.dataflow.elementwise import apply, log
from fullcond.dataflow.vector import Vector
from fullcond.distributions import Gamma
from fullcond.distributions.domains.intervals import TINY
from fullcond.graph.relations import Factor, Role
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.plan.integrals import PlateIntegral
from fullcond.plan.precisions import PowerLaw
from fullcond.plan.step import Nodes
from fullcond.plan.underflow import WithAtom, coordinates_of, is_censored, small_shapes
from fullcond.results.checkpoint import StepRecord
from fullcond.results.findings import Finding
from fullcond.results.findings.weighed import falls_towards_zero, is_weighed
from fullcond.run.draws import Draws, NotKeptError

_NOTICEABLE = 0.001  # share of the draws
_BULK = 12  # on the log scale: the tail starts this far below the 99th percentile
_LEAST_DEPTH, _LEAST_DRAWS = 4, 200  # a level tail goes this far down on average, and is judged from this many draws
_MOST_REACH = 3  # deepest over mean depth: 2 for a level tail that is cut, and above 5 for 200 exponential draws
_MOST_EXAMINED, _EXAMINED_DRAWS = 20, 4000  # nodes of each statement, and their draws
_NEAR_LIMIT, _SHIFT = 1e-280, 200  # the log of a value below the first is shifted so far, to see if the data notice
_REMEDY = "Use a prior with less weight near 0, such as `dexp(1)`, or `dunif(0, 10)` on a standard deviation."


def underflow_findings(draws: Draws, steps: Sequence[StepRecord], is_automatic: bool) -> Iterator[Finding]:
    """A finding for each gamma statement whose draws miss, or misplace, mass near 0."""
    for factor in draws.graph.with_role(Role.LATENT):
        columns, name = draws.selection.kept_of(factor), factor.variable.name
        if not isinstance(factor.distribution, Gamma) or not len(columns):
            continue
        if (shapes := small_shapes(draws.graph, factor)) is not None:
            examined = (draws.values[..., column].ravel() for column in columns[:_MOST_EXAMINED])
            missed, least = max(_missed_share(values, float(shapes.min())) for values in examined)
            has_failed = any(step.failures for step in steps)  # the search then meets the same limit as the chains
            is_cleared = falls_towards_zero if has_failed else is_weighed
            if missed and not (is_automatic and is_cleared(draws.graph, factor)):
                text = (
                    f"The draws of `{name}` stop near {least:.0e}, although the data say nothing against smaller "
                    f"values. Under `{factor.distribution}`, about {missed:.0%} of the posterior lies below that."
                )
                yield Finding("cut off", [name], f"{text} {_REMEDY}")
            elif _is_lost_at_limit(draws, factor, steps):
                text = (
                    f"The draws of `{name}` run down to the smallest number that a computer can hold, and the data "
                    "still depend on how small it is. The posterior goes on below that."
                )
                yield Finding("cut off", [name], f"{text} {_REMEDY}")
        elif shape := _shape_moved_apart(draws, factor, steps):
            share = (draws.values[..., columns] <= TINY).mean(axis=(0, 1)).max()
            if share > _NOTICEABLE:
                text = (
                    f"`{name}` was too near 0 for a computer to hold in {share:.1%} of the draws, so the step for its "
                    f"shape `{shape}` cannot reach small values, where much of the posterior may lie."
                )
                yield Finding("cut off", [name, shape], f"{text} {_REMEDY}")


def _missed_share(values: Floats, shape: float) -> tuple[float, float]:
    """The share of the posterior below the least draw, and that draw. The share is 0 unless a level tail is cut.

    Where the likelihood is level, the density of log x falls off as the prior's does, over a length of 1 / shape.
    """
    least = float(values.min())
    if least <= TINY or least > values.max() * np.exp(-_BULK):
        return 0.0, least
    logs = np.log(values)
    depths = np.quantile(logs, 0.99) - _BULK - logs
    depths = depths[depths > 0]
    if len(depths) < _LEAST_DRAWS or not _LEAST_DEPTH < depths.mean() > depths.max() / _MOST_REACH:
        return 0.0, least
    odds = len(depths) / len(logs) / np.expm1(shape * depths.max())
    return float(odds / (1 + odds)), least


def _is_lost_at_limit(draws: Draws, factor: Factor, steps: Sequence[StepRecord]) -> bool:
    """Whether the data tell values near the smallest float apart, as by a ratio or a tiny power, and the steps cannot.

    Each such draw counts by the change in its log likelihood, up to 1. A joint move knows the log of the value, and
    follows it down if the likelihood goes on changing in the same way.
    """
    graph, own = draws.graph, draws.selection.kept_of(factor)
    if (draws.values[..., own] < _NEAR_LIMIT).mean() < _NOTICEABLE:
        return False
    derivations, x = Derivations(graph), graph.inputs[factor].output
    shifts = apply("lt", x, _NEAR_LIMIT).scaled(_SHIFT)
    values = (apply("exp", log(x) + shifts.scaled(sign)) for sign in (0, 1, -1))
    here, above, below = (_log_likelihood(derivations, factor, value) for value in values)
    try:
        changes = draws.at_most(_EXAMINED_DRAWS).evaluate(Vector.joined([above - here, here - below]))
    except NotKeptError:
        return False
    up, down = np.nan_to_num(changes).T
    others = {c for f, node in graph.inputs.items() if node in here.inputs for c in draws.selection.kept_of(f).tolist()}
    is_joint = all(own[0] in step.columns for step in steps if others.intersection(step.columns))
    has_depth = isinstance(coordinates_of(Nodes.whole(factor), derivations.blanket(factor), ""), WithAtom)
    is_followed = (is_joint and has_depth) & (np.abs(down - up) < np.abs(up))
    return bool((np.abs(up).clip(max=1) * ~is_followed).mean() > _NOTICEABLE)


def _log_likelihood(derivations: Derivations, factor: Factor, value: Vector) -> Vector:
    """Of the data just below a relation, censored or not, if its nodes had this value."""
    graph, total = derivations.graph, Vector.constant(0.0)
    lowering = graph.lowering.given({factor: value})
    for child in derivations.children(factor):
        if (law := PowerLaw.of(graph, child)) and law.node is factor:
            continue  # the plan takes a normal precision to its limit
        if child.role is Role.OBSERVED:
            total += graph.log_density([child], lowering)
        elif is_censored(graph, child):
            tails = PlateIntegral.of(derivations.conditionals(child), derivations.blanket(child))
            total += tails.log_density(graph, lowering) if tails else 0.0
    return total


def _shape_moved_apart(draws: Draws, factor: Factor, steps: Sequence[StepRecord]) -> str | None:
    """The name of an unknown in the nodes' shape that some step moves given their stored values."""
    graph, prior = draws.graph, factor.distribution
    assert isinstance(prior, Gamma)
    inputs, own = graph.lowering.scalar(prior.shape, factor.rows).inputs, draws.selection.kept_of(factor)[0]
    for parent in (parent for parent, unknown in graph.inputs.items() if unknown in inputs):
        columns = set(draws.selection.kept_of(parent).tolist())
        if any(own not in step.columns and not columns.isdisjoint(step.columns) for step in steps):
            return parent.variable.name
    return None
