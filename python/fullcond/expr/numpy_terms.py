"""What numpy calls each function, and formulas renumbered to count from 0 as it does."""

from __future__ import annotations

from collections.abc import Sequence

from fullcond.expr.formula import (
    ONE,
    Apply,
    Array,
    Call,
    Element,
    Expr,
    Function,
    Index,
    Ref,
    Total,
    formula,
    transform,
    unfolded,
)
from fullcond.expr.printing import lifted

_SAME_NAME = "sqrt square abs floor trunc exp expm1 log log1p sin cos tan sinh cosh tanh"
_INVERSES = "asin acos atan asinh acosh atanh"
PRIMITIVES = {
    **{name: f"np.{name}({{0}})" for name in _SAME_NAME.split()},
    **{name: f"np.arc{name[1:]}({{0}})" for name in _INVERSES.split()},
    "min": "np.minimum({0}, {1})",
    "max": "np.maximum({0}, {1})",
    "softplus": "np.logaddexp(0, {0})",
    "ilogit": "special.expit({0})",
    "xlogy": "special.xlogy({0}, {1})",
    "lgamma": "special.gammaln({0})",
    "digamma": "special.digamma({0})",
    "phi": "special.ndtr({0})",
    "log_phi": "special.log_ndtr({0})",
    "probit": "special.ndtri({0})",
    "log_gamma_cdf": "np.log(special.gammainc({0}, np.maximum({1}, 0)))",
    "log_gamma_tail": "np.log(special.gammaincc({0}, np.maximum({1}, 0)))",
    "log_beta_cdf": "np.log(special.betainc({0}, {1}, np.clip({2}, 0, 1)))",
    "gamma_quantile": "special.gammaincinv({0}, {1})",
    "beta_quantile": "special.betaincinv({0}, {1}, {2})",
    "barrier": "np.where({0}, 0, -np.inf)",
}
REDUCTIONS = {"sum": "np.sum", "prod": "np.prod", "max": "np.max", "min": "np.min", "logsumexp": "special.logsumexp"}
OF_ARRAYS = {
    "sort": "np.sort({0})",
    "order": "(np.argsort({0}, kind='stable') + 1)",
    "cholesky": "np.linalg.cholesky({0})",
    "inverse": "np.linalg.inv({0})",
    "gram": "(lambda factor: factor @ factor.T)({0})",
    "invert_lower": "np.linalg.inv({0})",
    "logdet": "(2 * np.log(np.diag(np.linalg.cholesky({0}))).sum())",
    "%*%": "np.dot({0}, {1})",
    "outer": "np.outer({0}, {1})",
    "inprod": "np.vdot({0}, {1})",
    "quadratic": "np.linalg.multi_dot([{0}, {1}, {0}])",
    "mean": "np.mean({0})",
}
WHOLE = "whole"  # arithmetic on whole arrays, which is no longer to be taken element by element
SIGNS = {"eq": "==", "lt": "<", "le": "<="}


def from_zero(expr: Expr, single: frozenset[Index] = frozenset()) -> Expr:
    """The same formula in counters and subscripts that start at 0.

    Matrix notation stays where it involves only the `single` counters, which are one number at a time.
    """

    def again(node: Expr, counters: frozenset[Index] = single, less: Sequence[int] = ()) -> Expr:
        is_lifted = [isinstance(p, Call) and any(inner.shape for inner in p.parts) for p in node.parts]
        parts = (again(p) if lift else from_zero(p, counters) for p, lift in zip(node.parts, is_lifted, strict=True))
        return node.of(node.head, *(formula(part - 1) if k in less else part for k, part in enumerate(parts)))

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Index):
            return formula(node + 1)
        if isinstance(node, Total) and node.parts[1].shape:
            return again(node, single | frozenset(node.head[1].summed))
        if isinstance(node, Array) and node.free <= single and (simpler := _whole(node) or lifted(node)) is not None:
            inner = again(simpler) if isinstance(simpler, Call) else from_zero(simpler, single)
            return Apply.of(Function(WHOLE, shape=lambda _: node.shape), inner)
        if (
            isinstance(node, Element)
            or (isinstance(node, Apply) and not (node.head.name in OF_ARRAYS and node.free <= single))
        ) and (meaning := unfolded(node)) is not node:
            return from_zero(meaning, single)
        if isinstance(node, Ref | Element):
            return again(node, less=range(isinstance(node, Element), len(node.parts)))
        return again(node, less=(0, 1)) if isinstance(node, Array) else None

    return transform(expr, rule)


def _whole(expr: Array) -> Expr | None:
    """A, if this is the array of all A's elements."""
    counters: list[Expr] = []
    body: Expr = expr
    while isinstance(body, Array) and body.first is ONE:
        counters, body = [*counters, body.head], body.body
    if isinstance(body, Element) and list(body.parts[1:]) == counters and body.parts[0].shape == expr.shape:
        return body.parts[0] if body.parts[0].free.isdisjoint(counters) else None
    return None
