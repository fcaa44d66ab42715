"""Diagnose a wrong Metropolis step, from one node's moves away from exact draws."""

from __future__ import annotations

import numpy as np

from fullcond.indexing import Floats
from fullcond.teach.at_state import owner_of
from fullcond.teach.sweeps.joint import Joint

_CLEAR = 4  # standard errors


def about_moves(joint: Joint, node: str, states: Floats, slot: int, new: Floats, is_certain: bool) -> list[str]:
    """Say what is wrong with a node's moves. Guesses are offered only if it is certain that this update is wrong."""
    old, factor = states[:, slot], owner_of(joint.layout, slot)
    if factor.event or factor.distribution.support.whole:
        return [f"Try `model.check` on the draw of `{factor.variable.name}`."] if is_certain else []

    def rise(values: Floats) -> Floats:
        moved = states.copy()
        moved[:, slot] = values
        with np.errstate(invalid="ignore"):
            change = (joint.log_densities(moved) - joint.log_densities(states)).sum(axis=1)
        return np.where(joint.is_possible(moved), change, -np.inf)

    has_moved = new != old
    if has_moved.all():
        uphill = np.sign(rise(old + 1e-6 * (np.abs(old) + 1e-6)))
        if abs(np.nansum(uphill * np.sign(new - old))) < _CLEAR * np.sqrt(len(old)):
            return [f"`{node}` moves downhill as readily as uphill, and never stays: every proposal is accepted."]
        remark = (
            f"`{node}` never repeats a value. If it is a direct draw, try `model.check` on it with `draw=`. If it is "
            "Metropolis, a rejection must record the old value again, or the chain targets the "
            "density times the chance of moving."
        )
        return [remark] if is_certain else []
    rises = rise(new)[has_moved]
    if (rises >= -1e-9).all() or (rises <= 1e-9).all():
        side = "downhill" if rises.sum() > 0 else "uphill"
        return [f"No {side} move of `{node}` is ever accepted. Accept if log u < log f(proposal) - log f(current)."]
    if (old > 0).all() and (new > 0).all():
        exponent, error = _missing_power(np.log(new / old)[has_moved])
        if abs(abs(exponent) - 1) < _CLEAR * error < abs(exponent):
            remedy = "add" if exponent < 0 else "take"
            return [
                f"The target of `{node}` is off by a factor {node}, which is the Jacobian of a step on the log scale: "
                f"{remedy} log({node}) {'to' if exponent < 0 else 'from'} the log density."
            ]
    remark = (
        f"`{node}` accepts some proposals and rejects others, but its moves are out of balance. If the proposal is "
        "asymmetric, as when it is redrawn until it is valid, the ratio needs the Hastings correction. Otherwise try "
        "`model.check` on the log kernel."
    )
    return [remark] if is_certain else []


def _missing_power(jumps: Floats) -> tuple[float, float]:
    """The c, with its standard error, for which the moves would be in balance under the density times x^c.

    From draws of the density itself, a jump d in log x is then exp(c d) times as common as its reverse. So c is the
    slope of a logistic regression, which Newton's method finds.
    """
    exponent = information = 0.0
    for _ in range(20):
        against = 0.5 - np.tanh(exponent * jumps / 2) / 2
        information = (jumps**2 * against * (1 - against)).sum() + 1e-300
        exponent += np.clip((jumps * against).sum() / information, -1, 1)
    return exponent, information**-0.5
