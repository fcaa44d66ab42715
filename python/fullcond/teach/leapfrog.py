"""One trajectory of Hamiltonian Monte Carlo, step by step (Neal 2011, "MCMC using Hamiltonian dynamics").

The energy is -log p(position) + |momentum|^2 / 2, and exact dynamics would conserve it. Leapfrog nearly does, unless
the step is too long for the curvature. Then the energy runs away, which is a divergence.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fullcond.arguments import count
from fullcond.compiler.instructions import function
from fullcond.dataflow.gradient import NoGradientError, gradient
from fullcond.dataflow.vector import Vector
from fullcond.errors import FullcondError
from fullcond.graph.index_names import integers
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.plan.joint import Proposal
from fullcond.plan.transforms import Unconstrained
from fullcond.run import numpy_engine
from fullcond.teach.states import StateView, generator, positive, starting_state

DIVERGENCE = 1000  # the rise in energy at which Hoffman and Gelman (2014) stop a trajectory


@dataclass(frozen=True, repr=False)
class LeapfrogStep:
    """One point of a trajectory. `position` is on the unconstrained scale, and `state` has the nodes by name."""

    number: int
    position: Floats
    momentum: Floats
    log_density: float
    energy_error: float
    vector: Floats
    layout: Layout

    @property
    def state(self) -> StateView:
        return StateView(self.layout, self.vector, integers(self.layout.graph))

    @property
    def divergent(self) -> bool:
        return not self.energy_error < DIVERGENCE

    def __str__(self) -> str:
        numbers = f"log density {self.log_density:10.5g}   energy error {self.energy_error:+10.3g}"
        return f"step {self.number:3}   {numbers}{'   divergent' if self.divergent else ''}"

    __repr__ = __str__


class Trajectory(list[LeapfrogStep]):
    """The start, and then each step."""

    @property
    def divergent(self) -> bool:
        return self[-1].divergent

    @property
    def acceptance(self) -> float:
        """The chance that a Metropolis test accepts the last point."""
        return 0.0 if self.divergent else float(np.exp(-max(self[-1].energy_error, 0)))

    def plot(self, x: str, y: str, ax: Any = None) -> Any:
        """The path of two nodes, or of formulas such as "log(tau)", beside the energy. Returns both axes."""
        from fullcond.teach.pictures.plots import plot_trajectory

        states, errors = np.array([step.vector for step in self]), np.array([step.energy_error for step in self])
        return plot_trajectory(self[0].layout, states, errors, self.divergent, (x, y), ax)

    def __str__(self) -> str:
        end = f"The end would be accepted with probability {self.acceptance:.3g}."
        if self.divergent:
            end = "The trajectory diverged: the step is too long for the curvature here. Shorten it, or reparameterise."
        return "\n".join([*map(str, self), end])

    __repr__ = __str__


def _machine(proposal: Proposal) -> numpy_engine.Machine:
    """Compile the function from a state and a position to the log density, its gradient and the new state."""
    graph, position, after = proposal.graph, proposal.position, proposal.lowering
    log_jacobian = proposal.log_density(leaving_out=graph.factors)
    density = graph.log_density(graph.posterior_factors, after) + log_jacobian
    try:
        slope = gradient(density, position)
    except NoGradientError:
        raise FullcondError("This model's density has no gradient that fullcond can compute.") from None
    outputs = Vector.joined([density, slope, *(after.values[factor] for factor in graph.inputs)])
    return numpy_engine.Machine(function([*graph.inputs.values(), position], outputs))


def trajectory(derivations: Derivations, step_size: float, steps: int, seed: int | None, inits: Any) -> Trajectory:
    """Draw a momentum and take leapfrog steps, until there are `steps` of them or the energy diverges."""
    graph, rng = derivations.graph, generator(seed)
    step_size, steps = positive("step_size", step_size), count("steps", steps)
    if not (moving := [factor for factor in derivations.latent if not factor.distribution.support.whole]):
        raise FullcondError("A trajectory needs continuous unknowns, and this model has none.")
    parts, layout, start = Unconstrained.of_each(moving), Layout(graph), starting_state(graph, inits, rng)
    machine = _machine(Proposal(derivations, "position", parts))
    position = np.concatenate([part.of_state(layout.lowering(start)).offset for part in parts])

    def at(position: Floats) -> tuple[float, Floats, Floats]:
        outputs = machine.evaluate(np.concatenate([start, position])[None])[0]
        return float(outputs[0]), outputs[1 : 1 + len(position)], outputs[1 + len(position) :]

    momentum = rng.standard_normal(len(position))
    log_density, slope, state = at(position)
    energy = momentum @ momentum / 2 - log_density
    path = Trajectory([LeapfrogStep(0, position, momentum, log_density, 0.0, state, layout)])
    with np.errstate(all="ignore"):
        while len(path) <= steps and not path.divergent:
            momentum = momentum + step_size / 2 * slope
            position = position + step_size * momentum
            log_density, slope, state = at(position)
            momentum = momentum + step_size / 2 * slope
            error = float(momentum @ momentum / 2 - log_density - energy)
            path.append(LeapfrogStep(len(path), position, momentum, log_density, error, state, layout))
    return path
