"""Rules for discrete nodes that would stick if they were drawn one at a time."""

from __future__ import annotations

from fullcond.plan.blocked_gibbs import gibbs
from fullcond.plan.collapsed import movable
from fullcond.plan.constrained_allocations import ConstrainedAllocations
from fullcond.plan.derivations import textbook
from fullcond.plan.indicators import indicator_sweep, spike_sweep
from fullcond.plan.label_swaps import LabelSwap
from fullcond.plan.plan import Candidate
from fullcond.plan.structure import Structure, are_few


def indicators(model: Structure) -> list[Candidate] | str:
    """Move a few indicators with the nodes that they govern integrated out."""
    if sweep := indicator_sweep(model.derivations) or spike_sweep(model.derivations):
        return [lambda: sweep]
    return "there are no indicators, or too little below them can be integrated out"


def constrained_allocations(model: Structure) -> list[Candidate] | str:
    """Carry discrete nodes that share a constraint along with the continuous ones."""
    derivations, continuous = model.derivations, movable(model.derivations)
    if not are_few(continuous):
        return "there are too many coordinates for a fitted proposal"
    found = (ConstrainedAllocations.of(derivations, factor, continuous) for factor in derivations.latent)
    if step := next(filter(None, found), None):
        return [lambda: [step, *textbook(derivations)]]
    return "no discrete nodes share a constraint that allows it"


def stick_breaking(model: Structure) -> list[Candidate] | str:
    """Add swaps of a mixture's components to a Gibbs sweep."""
    found = (LabelSwap.of(model.derivations, factor) for factor in model.derivations.latent)
    if swaps := list(filter(None, found)):
        return [lambda: [*swaps, *gibbs(model.derivations)]]
    return "no labels have weights that are broken from a stick"
