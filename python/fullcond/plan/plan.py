"""A plan: the steps of a sweep, which together update every unknown."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, cast

import numpy as np

from fullcond.conditionals.conditional import NonConjugate
from fullcond.conditionals.derive import derive
from fullcond.errors import FullcondError
from fullcond.gibbs.custom import UpdateFunction
from fullcond.graph.graph import Graph
from fullcond.graph.names import elements_of
from fullcond.graph.relations import Factor, Role
from fullcond.plan.custom import OwnUpdate
from fullcond.plan.derivations import Derivations
from fullcond.plan.derived_by import derived_by
from fullcond.plan.joint import JointMove
from fullcond.plan.step import Method, Nodes, Step
from fullcond.plan.textbook import Draw, Metropolis
from fullcond.plan.transforms import Unconstrained

Candidate: TypeAlias = Callable[[], Sequence[Step]]
_STEPS = ("draw", "metropolis", "slice", "independence", "nuts")
_WIDTH = 100


@dataclass(frozen=True, eq=False)
class Plan:
    """The steps of a sweep, as `Model.plan` gives them. Printing it shows each with the reason for it.

    Examples:
        >>> import fullcond as fc
        >>> model = fc.Model.from_bugs("model { rate ~ dgamma(2, 1); y ~ dpois(rate) }", {"y": 4})
        >>> plan = model.plan("textbook")
    """

    derivations: Derivations
    kind: str
    steps: Sequence[Step]
    alternatives: Sequence[Candidate] = ()  # other sweeps, which get pilot runs in warm-up if this one is slow
    rules: Mapping[str, str] = field(default_factory=dict)  # each rule that was asked: "yes", or "no" with the reason
    remarks: Sequence[str] = ()  # in a fit's plan, what else moved the chains
    guesses: int = 0  # how many sweeps, from the first, are dropped unless they mix briskly in a pilot run

    def replace(self, node: str, step: str | UpdateFunction) -> Plan:
        """A plan in which a node gets another step. Nodes that shared a step with it get their textbook steps.

        Args:
            node: An unknown node, or some of its elements, such as "theta[1:3]".
            step: "draw" (from its conditional), "metropolis", "slice", "independence" or "nuts"; or your own function
                `update(state, rng)`, which is given every node by name and returns the new value.

        Examples:
            >>> print(plan.replace("rate", "slice").steps[0])
            rate: slice sampling
            >>> mine = plan.replace("rate", lambda state, rng: rng.gamma(2 + state["y"], 1 / 2))
            >>> fit = model.sample(100, warmup=0, plan=mine, seed=1)
        """
        chosen = _unknown_nodes(self.derivations.graph, node)
        steps: list[Step] = []
        taken = {factor: np.zeros(factor.rows.size, bool) for factor in self.derivations.latent}
        for nodes in chosen:
            taken[nodes.factor][nodes.members] = True
        new = _steps_for(self.derivations, node, chosen, step)
        for old in self.steps:
            if not any(nodes.factor in taken and taken[nodes.factor][nodes.members].any() for nodes in old.nodes):
                steps.append(old)
                continue
            steps, new = steps + new, []
            for nodes in old.nodes:
                if len(rest := nodes.members[~taken[nodes.factor][nodes.members]]):
                    steps += self.derivations.steps(nodes.factor, members=rest)
        return Plan(self.derivations, "edited", steps)

    def __str__(self) -> str:
        lines = [f"The {self.kind} plan. Each sweep takes these steps in turn:"]
        for number, step in enumerate(self.steps, 1):
            lines.append(textwrap.fill(f"{number}. {step}", _WIDTH, subsequent_indent="   "))
            lines.append(textwrap.fill(step.reason, _WIDTH, initial_indent="     ", subsequent_indent="     "))
            if call := derived_by(step):
                lines.append(f"     For its algebra, see {call}.")
        lines += [textwrap.fill(remark, _WIDTH) for remark in self.remarks]
        if self.alternatives:
            lines.append("If this proves slow in warm-up, other plans race it; `fit.plan` shows the one that ran.")
        return "\n".join(lines)

    __repr__ = __str__


def _unknown_nodes(graph: Graph, name: str) -> list[Nodes]:
    found = elements_of(graph, name)
    owners = list(found.variable.owners(found.numbers.ravel())) if found else []
    chosen = [
        Nodes(owner, np.unique(found.variable.slot[found.numbers.ravel()[where]] // owner.elements[0].size))
        for owner, where in owners
        if found and isinstance(owner, Factor) and owner.role is Role.LATENT
    ]
    if not chosen:
        raise FullcondError(f"No step updates `{name}`: only unknown nodes with data below them are in the sweep.")
    return chosen


def _steps_for(derivations: Derivations, name: str, chosen: list[Nodes], step: str | UpdateFunction) -> list[Step]:
    if callable(step):
        return [OwnUpdate(name, chosen, step)]
    if step not in _STEPS:
        raise FullcondError(f"A step is {', '.join(map(repr, _STEPS))} or a function, not {step!r}.")
    if step in ("nuts", "independence") and any(nodes.factor.distribution.support.whole for nodes in chosen):
        raise FullcondError(f"`{name}` takes whole values, but {step!r} is for continuous nodes.")
    if step == "nuts":
        return [JointMove(derivations, "nuts", [Unconstrained(nodes) for nodes in chosen])]
    steps: list[Step] = []
    for nodes in chosen:
        blanket = derivations.blanket(nodes.factor)
        conditional = derive(blanket, nodes.members)
        if step == "draw" and isinstance(conditional, NonConjugate):
            raise FullcondError(f"`{name}` cannot be drawn directly: {conditional.reason}.")
        steps.append(
            Draw(conditional, blanket) if step == "draw" else Metropolis(conditional, blanket, cast(Method, step))
        )
    return steps
