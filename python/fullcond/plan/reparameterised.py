"""Moving normal effects in standardised form.

By the parabolas of laplace.py, the effects x have an approximate normal conditional, with mean m(h) and precision
L(h) L(h)' given the hyperparameters h. The sampler moves not x but

    u = L(h)' (x - m(h))

which is nearly standard normal and nearly independent of h: centred where the data are strong and non-centred where
they are weak (Christensen, Roberts and Skold 2006). This is only a change of variables, with Jacobian 1 / det L(h), so
a poor approximation costs speed and never exactness. The parabolas are learnt in warm-up and then stay fixed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fullcond.conditionals.gaussian_block import GaussianBlock
from fullcond.dataflow.elementwise import apply, div
from fullcond.dataflow.gradient import gradient
from fullcond.dataflow.vector import Input, Vector
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.plan.derivations import Derivations
from fullcond.plan.joint import Proposal
from fullcond.plan.laplace import LaplaceApproximation
from fullcond.plan.precisions import PrecisionLimits
from fullcond.plan.step import MOVE_NAMES, Method, Nodes, Step, Transition, Update, listed
from fullcond.plan.thresholds import FEW
from fullcond.plan.transforms import Unconstrained

# For so many sweeps the parabolas follow the chain. Then they are averaged, with a weight that favours the later ones.
_FOLLOWING, _FORGETTING = 40, 0.25


class Standardised:
    """A block's values x as a function of their standardised values u, and of the other nodes."""

    def __init__(self, block: GaussianBlock, has_limits: bool = True) -> None:
        self.block = block
        self._limited = PrecisionLimits(block, may_vanish=False).applied if has_limits else lambda same: same
        self.factors = [view.factor for view in block.views]
        self.approximations = [view for view in block.views if isinstance(view, LaplaceApproximation)]

    @property
    def present(self) -> Vector:
        """The u of the present state."""
        lowering = self.block.graph.lowering
        return self.block.given(self._limited(lowering)).whitened(self.block.variables(lowering))

    def at(self, lowering: Lowering, u: Vector) -> tuple[Vector, Vector]:
        """x, and the log density of all the factors that it appears in, plus the log Jacobian."""
        lowering = self._limited(lowering)
        conditional = self.block.given(lowering)
        x = conditional.unwhitened(u)
        return self.block.values(lowering, x), self.block.log_joint(lowering, x) - conditional.log_density_at_mean


@dataclass(frozen=True, eq=False)
class Reparameterised(Step):
    """Move the `parents` h and then the block's standardised values u; or both at once, if they are few."""

    derivations: Derivations
    block: GaussianBlock
    parents: Sequence[Unconstrained]
    reason = (
        "They enter linearly, but their conditional is not quite normal. Standardised, they are nearly "
        "independent of each other and of their scales. The approximation is only a change of variables, so the "
        "draws stay exact."
    )

    @property
    def nodes(self) -> list[Nodes]:
        return [*(part.nodes for part in self.parents), *map(Nodes.whole, self.block.members)]

    @property
    def is_small(self) -> bool:
        return self._move == "independence" and self.block.size + sum(part.size for part in self.parents) <= FEW

    @property
    def _move(self) -> Method:
        """The kernel for the parents, which are either all continuous or all indicators."""
        return "slice" if any(part.nodes.factor.distribution.support.whole for part in self.parents) else "independence"

    @property
    def method(self) -> str:
        parents, effects = listed(self.nodes[: len(self.parents)]), listed(self.nodes[len(self.parents) :])
        opening = f"standardise {effects} by a normal approximation to their conditional"
        if self.is_small:
            return f"{opening}; move everything by {MOVE_NAMES['independence']}"
        first = f"; move {parents} by {MOVE_NAMES[self._move]}, carrying them along" if parents else ""
        return f"{opening}{first}; move them by {MOVE_NAMES['elliptical']}"

    def updates(self, graph: Graph, label: str) -> Iterator[Update]:
        # Indicators leave the precisions to other steps, which would not know of a limit.
        standardised = Standardised(self.block, has_limits=self._move == "independence")
        yield self._learning(graph, standardised.approximations, label)
        start, noise = standardised.present, Input(f"{label} noise", self.block.size)
        proposal = Proposal(self.derivations, label, self.parents, extra=start if self.is_small else None)
        values, log_density = standardised.at(proposal.lowering, proposal.extra if self.is_small else noise.output)
        log_density += proposal.log_density(leaving_out=standardised.factors)
        transitions = [proposal.transition(self._move, log_density)] if proposal.position.size else []
        if not self.is_small:
            slope = gradient(log_density, noise)
            transitions.append(Transition("elliptical", noise, start, log_density.only([noise]), slope))
        yield Update(self.nodes, Vector.joined([proposal.stored, values]), transitions)

    def _learning(self, graph: Graph, approximations: list[LaplaceApproximation], label: str) -> Update:
        """The update that averages the approximations over warm-up."""
        memory, clock = [part for view in approximations for part in view.memory], Input(f"{label} clock", 1)
        old = Vector.joined([part.output for part in memory])
        new = Vector.joined([view.tangent(graph.lowering) for view in approximations])
        age = apply("max", clock.output - _FOLLOWING, 0.0).scaled(_FORGETTING) + 1
        return Update([], Vector.joined([old + div(new - old, age), clock.output + 1]), memory=[*memory, clock])
