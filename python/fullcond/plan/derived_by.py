"""The call of `Model.explain` that shows the algebra behind a block or a collapsed step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fullcond.conditionals.gaussian_block import GaussianBlock, NormalView
from fullcond.distributions import SparseNormal
from fullcond.graph.relations import Factor
from fullcond.plan.blocks import BlockDraw
from fullcond.plan.integrals import GaussianIntegral, Integral, PlateIntegral
from fullcond.plan.step import Step


def derived_by(step: Step) -> str | None:
    """None if the step rests on no such algebra, or on some that is not written out, such as a forward filter's."""
    if isinstance(step, BlockDraw):
        return _call(step.block.members, ()) if _is_plain(step.block) else None
    integrals: list[Integral] = list(getattr(step, "integrals", ()))
    if not integrals or not all(map(_is_written_out, integrals)):
        return None
    out = [member for integral in integrals for member in integral.members]
    moved = [nodes.factor for nodes in step.nodes if nodes.factor not in out]
    if {factor.variable for factor in moved} & {factor.variable for factor in out}:
        return None
    return _call(moved, out) if moved else _call(out, ())


def _is_written_out(integral: Integral) -> bool:
    return isinstance(integral, PlateIntegral) or (isinstance(integral, GaussianIntegral) and _is_plain(integral.block))


def _is_plain(block: GaussianBlock) -> bool:
    """Whether each factor is a normal with a mean and a precision, and needs no extra variables."""
    factors = [view.factor for view in block.views]
    return not block.changes and all(NormalView.of(f) and not isinstance(f.distribution, SparseNormal) for f in factors)


def _call(nodes: Sequence[Factor], out: Iterable[Factor]) -> str:
    asked, integrated = (list(dict.fromkeys(factor.variable.name for factor in each)) for each in (nodes, out))
    is_one = len(nodes) == 1 and nodes[0].rows.size == 1
    return f"model.explain({repr(asked[0]) if is_one else asked}{f', integrate={integrated}' if integrated else ''})"
