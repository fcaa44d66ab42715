"""The elementwise functions from which every formula is made, by name, as numpy computes them.

The Rust kernels have the same functions under the same names, and tests hold the two equal.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fullcond.expr import special
from fullcond.expr.nodes import Quantity
from fullcond.extension import HAS_RUST

if HAS_RUST:
    from fullcond import _kernels

PRIMITIVES: dict[str, Callable[..., Quantity]] = {
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "square": np.square,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "trunc": np.trunc,
    "min": np.minimum,
    "max": np.maximum,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "softplus": lambda x: np.logaddexp(0.0, x),
    "ilogit": lambda x: np.exp(-np.logaddexp(0.0, -x)),
    "xlogy": lambda x, y: np.where(x == 0, 0.0, x * np.log(y)),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "eq": lambda a, b: np.equal(a, b) * 1.0,
    "lt": lambda a, b: np.less(a, b) * 1.0,
    "le": lambda a, b: np.less_equal(a, b) * 1.0,
    "ifelse": lambda condition, yes, no: np.where(condition != 0, yes, no),
    # The log of an indicator: it adds nothing to a log density where a condition holds, and forbids the rest.
    "barrier": lambda condition: np.where(condition > 0, 0.0, -np.inf),
    # From a one-based index to an offset, so that an index out of range cannot land on another element.
    "position": lambda index, extent: np.where(
        (index >= 1) & (index <= extent) & (index == np.floor(index)), index - 1.0, np.nan
    ),
    "lgamma": special.lgamma,
}
_FROM_SCIPY: dict[str, Callable[..., Quantity]] = {
    "digamma": special.digamma,
    "phi": special.phi,
    "log_phi": special.log_phi,
    "probit": special.probit,
    "log_gamma_cdf": special.log_gamma_cdf,  # (shape, x), at rate 1
    "log_gamma_tail": special.log_gamma_tail,  # (shape, x)
    "log_beta_cdf": special.log_beta_cdf,  # (a, b, x)
    "gamma_quantile": special.gamma_quantile,  # (shape, p)
    "beta_quantile": special.beta_quantile,  # (a, b, p)
}
PRIMITIVES |= _FROM_SCIPY


def computed(name: str, *arguments: Quantity) -> Quantity:
    """A primitive of numbers that a model fixes. Importing scipy takes longer than a small fit, so Rust stands in."""
    if HAS_RUST and name in _FROM_SCIPY:
        table = np.stack(np.broadcast_arrays(*arguments), axis=-1, dtype=float)
        return _kernels.primitive(name, table.reshape(-1, len(arguments))).reshape(table.shape[:-1])
    with np.errstate(all="ignore"):
        return PRIMITIVES[name](*arguments)
