"""Nodes as functions of unconstrained coordinates, on which Metropolis and its kin move."""

from __future__ import annotations

from dataclasses import dataclass

from fullcond.dataflow.vector import Vector
from fullcond.graph.dice import Plate
from fullcond.graph.lowering import Lowering
from fullcond.plan.step import Nodes


@dataclass(frozen=True)
class Placed:
    value: Vector
    stored: Vector  # the same, kept strictly inside its bounds
    log_jacobian: Vector  # a row for each node


def dimension(nodes: Nodes) -> int:
    """How many coordinates each node has."""
    return nodes.factor.distribution.support.dimension(nodes.factor.event)


def placed_at(nodes: Nodes, position: Vector, lowering: Lowering) -> Placed:
    plate, support = Plate(nodes.rows), nodes.factor.distribution.support
    value, log_jacobian = support.constrain(plate.attach("u", position, (dimension(nodes),)), nodes.factor.event)
    flat = lowering.flat(value, plate.rows).vector
    stored = lowering.flat(support.inside(plate.attach("x", flat, nodes.factor.event)), plate.rows).vector
    return Placed(flat, stored, lowering.scalar(log_jacobian, plate.rows))


def coordinates_of(nodes: Nodes, lowering: Lowering) -> Vector:
    return lowering.flat(nodes.factor.distribution.support.unconstrain(nodes.factor.target), nodes.rows).vector
