"""Findings about indicators that switch other nodes on and off: their draws can be wrong though the chains agree."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fullcond.distributions import Gamma
from fullcond.distributions.domains.intervals import TINY
from fullcond.expr.formula import formula
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.plan.indicators import indicator_sweep, is_indicator, spike_law, spike_sweep, switched_off
from fullcond.plan.joint import JointMove
from fullcond.plan.underflow import WithAtom
from fullcond.results.findings import Finding, named
from fullcond.results.findings.weighed import is_weighed
from fullcond.run.draws import Draws

_RARE = 0.01  # a stuck switch may flicker as often as this without reaching its other state's bulk
_LOG_NARROW = np.log(1e8)  # a precision whose spikes the chains do not find
_LEAST_SHAPE = 0.01  # below this, over a thousandth of a gamma distribution is too near 0 for a float


def switch_findings(draws: Draws, is_automatic: bool) -> Iterator[Finding]:
    """A finding for each indicator that may be stuck, or whose probabilities rest on a precision that underflows."""
    derivations = Derivations(draws.graph)
    for indicator in (factor for factor in derivations.latent if is_indicator(derivations, factor)):
        columns, name = draws.selection.kept_of(indicator), indicator.variable.name
        if not len(columns) or not (off := switched_off(derivations, [indicator])):
            continue
        others = named(list(dict.fromkeys(factor.variable.name for factor in off)))
        values = draws.values[..., columns]
        fewest_on = (values > draws.graph.inputs[indicator].bounds[0]).sum(axis=-1).min()
        scale = _underflowing_precision(derivations, off) if fewest_on <= 1 else None
        if scale and not (is_automatic and _reached_atom(draws, derivations, scale)):
            yield Finding(
                "switch",
                [name],
                f"The probabilities of `{name}` cannot be trusted. With {others} switched off, "
                f"`{scale.variable.name}` follows its prior `{scale.distribution}`, much of which is too near 0 for a "
                "computer to hold. Put a prior that you mean on the standard deviation, such as `dunif(0, 10)`.",
            )
        elif _hardly_changes(values) and not (is_automatic and _is_freed(derivations, indicator, off)):
            yield Finding(
                "switch",
                [name],
                f"`{name}` hardly changed, and these chains cannot tell whether it is certain or stuck. It switches "
                f"{others} on and off, and a node that is off follows its prior, to values that the data would refuse. "
                "Give those nodes priors near their posteriors while they are off (pseudo-priors), or firmer priors.",
            )


def spike_findings(draws: Draws, is_automatic: bool) -> Iterator[Finding]:
    """A finding for each component that can shrink onto one observation, unless the plan integrates its mean out."""
    derivations = Derivations(draws.graph)
    for label in derivations.latent:
        if not (law := spike_law(derivations, label)) or (is_automatic and spike_sweep(derivations)):
            continue
        values = draws.values[..., draws.selection.kept_of(law.node)]
        coordinates = np.log(values.clip(TINY)) if draws.graph.is_positive(law.node) else values
        if values.size and (law.offset.mean() + law.power * coordinates > _LOG_NARROW).mean() > _RARE:
            name, scale = label.variable.name, law.node.variable.name
            yield Finding(
                "switch",
                [name, scale],
                f"The probabilities of `{name}` cannot be trusted. The prior of `{scale}` lets a component shrink onto "
                "a single observation, where these chains cannot follow. Use a prior that keeps its sd away from 0.",
            )


def switchable(graph: Graph) -> set[Factor]:
    """The factors with nodes that some indicator can turn off."""
    derivations = Derivations(graph)
    indicators = (factor for factor in derivations.latent if is_indicator(derivations, factor))
    return {factor for indicator in indicators for factor in switched_off(derivations, [indicator])}


def _hardly_changes(values: Floats) -> bool:
    return bool(((values != np.median(values, axis=(0, 1))).mean(axis=(0, 1)) < _RARE).all())


def _is_freed(derivations: Derivations, indicator: Factor, off: list[Factor]) -> bool:
    """Whether one step of the automatic plan, or a jump if it needs one, changes the switch with all it turns off."""
    sweep = indicator_sweep(derivations) or []
    is_together = any({indicator, *off} <= {nodes.factor for nodes in step.nodes} for step in sweep)
    return is_together or is_weighed(derivations.graph, indicator)


def _reached_atom(draws: Draws, derivations: Derivations, scale: Factor) -> bool:
    """Whether the automatic plan can follow the node below the smallest float, and did, so that R-hat can judge it."""
    if not (draws.values[..., draws.selection.kept_of(scale)] <= TINY).any():
        return False
    moves = (step for step in indicator_sweep(derivations) or [] if isinstance(step, JointMove))
    return any(isinstance(part, WithAtom) and part.nodes.factor is scale for move in moves for part in move.moved)


def _underflowing_precision(derivations: Derivations, off: list[Factor]) -> Factor | None:
    """A precision like dgamma(0.001, 0.001), with nothing below it but nodes that can be switched off."""
    for factor in derivations.latent:
        if isinstance(factor.distribution, Gamma) and set(derivations.blanket(factor).influence.children) <= set(off):
            shapes = derivations.graph.dependence.fixed(formula(factor.distribution.shape), factor.rows)
            if shapes is not None and shapes.min() < _LEAST_SHAPE:
                return factor
    return None
