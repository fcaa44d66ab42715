"""Rules that propose Hamiltonian Monte Carlo."""

from __future__ import annotations

from dataclasses import dataclass

from fullcond.graph.relations import Factor
from fullcond.plan.collapsed import collapsed, movable
from fullcond.plan.integrals import GaussianIntegral
from fullcond.plan.plan import Candidate
from fullcond.plan.step import Step
from fullcond.plan.structure import Structure, are_few
from fullcond.plan.textbook import Draw


def hamiltonian(model: Structure) -> list[Candidate] | str:
    """Move all the continuous nodes that are not worth integrating out, in each of their parameterisations."""
    return [_Sweep(model, non_centred) for non_centred in model.non_centring_choices(model.worth_integrating)]


def collapsed_hamiltonian(model: Structure) -> list[Candidate] | str:
    """Try that before a block if it integrates out nodes that would hold the block back, such as censored times."""
    if not model.has_many_coordinates:
        return "a fitted proposal can move what is left"
    if all(isinstance(part, GaussianIntegral) for part in model.worth_integrating):
        return "nothing but normal nodes is worth integrating out"
    return hamiltonian(model)[:1]


@dataclass(frozen=True)  # compared by value, so that a sweep that both rules propose is tried once
class _Sweep:
    """A trajectory, after a direct draw of each conjugate hyperparameter, which is cheap and reaches any tail.

    The spread of a hierarchy's mean can vary tenfold with its scale, and one step size then misses the tails without
    diverging.
    """

    model: Structure
    non_centred: tuple[Factor, ...]

    def __call__(self) -> list[Step]:
        derivations, integrated = self.model.derivations, self.model.worth_integrating
        draws, moved = list[Step](), dict.fromkeys(movable(derivations, integrated))
        for factor in moved:
            is_hyperparameter = all(child in moved for child in derivations.children(factor))
            if is_hyperparameter and are_few([factor]) and derivations.may_be_conjugate(factor):
                draws += [step for step in derivations.steps(factor) if isinstance(step, Draw)]
        return [*draws, *collapsed(derivations, "hamiltonian", integrated, self.non_centred)]
