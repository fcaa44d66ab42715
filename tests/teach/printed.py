"""Printed products as formulas that can be evaluated."""

from fullcond.expr.formula import call, formula, transform
from fullcond.expr.pretty import BESIDE


def multiplied(factors):
    def rule(node):
        return multiplied(node.parts) if node.head is BESIDE else None

    return formula(call("mul", 1, *(transform(factor, rule) for factor in factors)))
