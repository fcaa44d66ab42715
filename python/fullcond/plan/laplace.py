"""Normal nodes whose children are not normal, as in a generalised linear mixed model.

Each such child's log likelihood is approximated by a parabola in its linear predictor. The nodes x then have an
approximate normal conditional, with mean m(h) and precision L(h) L(h)' given the hyperparameters h, and the sampler
moves not x but

    u = L(h)' (x - m(h))

which is nearly standard normal and nearly independent of h: centred where the data are strong and non-centred where
they are weak (Christensen, Roberts and Skold 2006). This is only a change of variables, with Jacobian 1 / det L(h), so
a poor approximation costs speed and never exactness. The parabolas are learnt in warm-up and then stay fixed.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fullcond.conditionals.gaussian_block import GaussianBlock, NormalView, Quadratic
from fullcond.dataflow.elementwise import Map, apply, div, log, made_by, mul
from fullcond.dataflow.gradient import gradient
from fullcond.dataflow.jacobian import Entries
from fullcond.dataflow.structured import rewired
from fullcond.dataflow.vector import Copy, Input, Vector
from fullcond.distributions import Truncated
from fullcond.distributions.links import CLOGLOG, IDENTITY, LOG, LOGIT, PROBIT, Link
from fullcond.graph.dice import Plate
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Factor
from fullcond.indexing import Floats, distinct
from fullcond.plan.blocks import Linearity
from fullcond.plan.derivations import Derivations
from fullcond.plan.joint import Proposal
from fullcond.plan.precisions import PrecisionLimits
from fullcond.plan.step import MOVE_NAMES, Method, Nodes, Step, Transition, Update, listed
from fullcond.plan.thresholds import FEW
from fullcond.plan.transforms import Unconstrained

# For so many sweeps the parabolas follow the chain. Then they are averaged, with a weight that favours the later ones.
_FOLLOWING, _FORGETTING = 40, 0.25
_LINKS = {"exp": LOG, "ilogit": LOGIT, "phi": PROBIT, "expm1": CLOGLOG}  # by the last operation of the inverse


class LaplaceApproximation(NormalView):
    """exp(pull eta - weight eta^2 / 2) in place of a factor, where eta is the link of one of its parameters."""

    def __init__(self, factor: Factor, parameter: str, link: Link) -> None:
        self.factor, self.parameter, self.link = factor, parameter, link
        # Averages over warm-up of the log likelihood's curvature and slope, and of the predictor.
        name = factor.node_name(0)
        self.memory = [Input(f"{part} of {name}", factor.rows.size) for part in ("weight", "slope", "eta")]
        self.averages = [part.output for part in self.memory]

    def fixed(self, tangent: Floats) -> LaplaceApproximation:
        """The same, with known values of `tangent` in place of what warm-up learns."""
        twin = copy.copy(self)
        twin.averages = [Vector.constant(part) for part in np.split(tangent, 3)]
        return twin

    def residual(self, lowering: Lowering) -> Vector:
        parameter = next(value for name, value, _ in self.factor.distribution.parameters if name == self.parameter)
        # The simplifier cancels log and logit against their inverses. The other two links need its help.
        if self.link is PROBIT:
            probability = lowering.scalar(parameter, self.factor.rows)
            made = made_by(probability, PROBIT.inverse_name)
            return made[1][0] if made else probability
        if self.link is CLOGLOG:
            return log(-log(1 - lowering.scalar(parameter, self.factor.rows)))
        return lowering.scalar(self.link.function(parameter), self.factor.rows)

    def quadratic(self, lowering: Lowering) -> Quadratic:
        every = np.arange(self.factor.rows.size)
        weight, slope, eta = self.averages
        return Quadratic(self.residual(lowering), Entries(every, every, weight), slope + mul(weight, eta))

    def tangent(self, lowering: Lowering) -> Vector:
        """The log likelihood's curvature and slope, and the predictor, at the present state. Warm-up averages them."""
        eta, plate = Input("predictor", self.factor.rows.size), Plate(self.factor.rows)
        parameter = self.link.inverse(plate.attach("eta", eta.output))
        distribution = self.factor.distribution.with_parameter(self.parameter, parameter)
        slope = gradient(lowering.scalar(distribution.log_density(self.factor.value), plate.rows), eta)
        weight = apply("max", -gradient(slope, eta), 0.0)
        return rewired(Vector.joined([weight, slope, eta.output]), {eta: Copy(self.residual(lowering))})


def normal_or_laplace(graph: Graph, factor: Factor) -> NormalView | None:
    """A factor as a normal one, exactly or approximately, in the parameter that reads the most unknowns."""
    normal = NormalView.of(factor)
    if factor.event or isinstance(factor.distribution, Truncated):
        return normal
    options: list[tuple[int, NormalView]] = []
    if normal:
        options.append((_variety(normal.residual(graph.lowering)), normal))
    for name, value, domain in factor.distribution.parameters:
        if not domain.rank and (link := _link(name, graph.lowering.scalar(value, factor.rows))):
            view = LaplaceApproximation(factor, name, link)
            options.append((_variety(view.residual(graph.lowering)), view))
    return max(options, key=lambda option: option[0])[1] if options else None


def uses_laplace(linear: dict[Factor, Linearity]) -> bool:
    return any(isinstance(view, LaplaceApproximation) for found in linear.values() for view in found.views)


def _link(name: str, parameter: Vector) -> Link | None:
    """The link that undoes the last operation of a parameter's formula, if there is one."""
    node = parameter.single.node if parameter.single else None
    if isinstance(node, Map) and node.function in _LINKS:
        return _LINKS[node.function]
    if isinstance(node, Map) and all(isinstance(source, Input) for source in log(parameter).sources):
        return LOG  # of a power or a product of exponentials
    if isinstance(node, Map) and name in ("rate", "scale"):
        return LOG  # such as shape / exp(eta), whose log is still linear in eta
    return IDENTITY if parameter.blocks and name in ("mean", "location") else None


def _variety(vector: Vector) -> int:
    """How many unknown elements the vector reads."""
    return sum(len(distinct(block.columns)[0]) for block in vector.blocks)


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
        values = Vector.joined([lowering.values[member] for member in self.block.members])
        return self.block.given(self._limited(lowering)).whitened(values)

    def at(self, lowering: Lowering, u: Vector) -> tuple[Vector, Vector]:
        """x, and the log density of all the factors that it appears in, plus the log Jacobian."""
        lowering = self._limited(lowering)
        conditional = self.block.given(lowering)
        values = conditional.unwhitened(u)
        joint = self.block.graph.log_density(self.factors, lowering.given(self.block.split(values)))
        return values, joint - conditional.log_density_at_mean


@dataclass(frozen=True, eq=False)
class Reparameterised(Step):
    """Move the `parents` h and then the block's standardised values u; or both at once, if they are few."""

    derivations: Derivations
    block: GaussianBlock
    parents: Sequence[Unconstrained]
    reason = (
        "They are normal and enter linearly, but their children are not normal. Standardised, they are nearly "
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
