"""Hand-built targets whose exact distributions are known."""

from __future__ import annotations

import dataclasses

import numpy as np
from scipy import stats

from fullcond.compiler.program import Move, Store, Target
from kernels.programs import Builder

GUIDED = ("hamiltonian", "nuts")
MOVES = ("metropolis", "slice", "independence", "independence_and_slice", *GUIDED)


def skewed(method, mixing, shift=0.0, shape=2.0, count=1, drift=None, **options):
    """In each block, y = mixing @ x - shift has independent log-gamma coordinates. The outputs are y, then exp(y).

    With a `drift`, y also has a normal child of that standard deviation, which a Gibbs step draws anew in each sweep.
    """
    size = count * len(mixing)
    builder, mixing, identity = Builder(size), np.kron(np.eye(count), mixing), np.eye(size)
    child = builder.constant(np.zeros(size))
    blocks, precision = np.eye(count).repeat(size // count, axis=1), drift**-2 if drift else 0.0

    y = builder.linear(-shift, (mixing, builder.state))
    exp_y, error = builder.map("exp", y), builder.linear(0.0, (identity, y), (-identity, child))
    squares = builder.map("square", error)
    log_density = builder.linear(0.0, (shape * blocks, y), (-blocks, exp_y), (-precision / 2 * blocks, squares))
    density = builder.cut()
    slope = builder.linear(shape * mixing.sum(axis=0), (-mixing.T, exp_y), (-precision * mixing.T, error))
    target = Target(0, count, size // count, density, log_density[0], builder.cut(), slope[0], cached=not drift)
    sweep = (Move(method, dataclasses.replace(target, **options), 0),)

    if drift:
        noise = builder.map("random_normal", size=size)
        drawn = builder.linear(-shift, (mixing, builder.state), (drift * identity, noise))
        sweep = ((*builder.cut(), Store(drawn[0], child, 0)), *sweep)
    return builder.program(np.r_[builder.linear(-shift, (mixing, builder.state)), exp_y], sweep)


def poisson(method, rate, count, dimension):
    """Independent Poisson coordinates. The density is zero at negative ones, where lgamma is infinite."""
    builder, size = Builder(count * dimension), count * dimension
    blocks = np.eye(count).repeat(dimension, axis=1)
    log_factorial = builder.map("lgamma", builder.linear(1.0, (np.eye(size), builder.state)))
    log_density = builder.linear(0.0, (np.log(rate) * blocks, builder.state), (-blocks, log_factorial))
    target = Target(0, count, dimension, builder.cut(), log_density[0], discrete=True, cached=True)
    return builder.program(builder.state, (Move(method, target, 0),))


def chain_z(uniforms, batches=50):
    """The largest z-score of a few probabilities, in draws (by row) that should be uniform and may be correlated.

    Standard errors come from batch means, and Student's t is converted to a z-score. Also returns the least ESS.
    """
    levels = np.array([0.1, 0.5, 0.9])
    means = (uniforms[..., None] < levels).reshape(batches, -1, uniforms.shape[1], levels.size).mean(axis=1)
    variance = means.var(axis=0, ddof=1) / batches + 1e-300
    t = np.abs(means.mean(axis=0) - levels) / np.sqrt(variance)
    return stats.norm.isf(stats.t.sf(t.max(), batches - 1)), (levels * (1 - levels) / variance).min()
