"""Findings about the priors at the top of the model: those whose parameters are fixed numbers.

Priors of every family are put on one footing by u = probit(F(x)), with F the prior's distribution function. Under the
prior, u is Normal(0, 1). If its posterior has mean m and sd s, then in the normal approximation

    the likelihood alone has mean m / (1 - s^2), so the prior has moved the posterior by |m| s / (1 - s^2) of its sds;
    and prior and likelihood lie |m| / sqrt(1 - s^2) standard errors apart.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np

from fullcond.dataflow.vector import Vector
from fullcond.distributions import Distribution, Gamma, Normal, Truncated, Uniform
from fullcond.expr.formula import ONE, ZERO, Quantity, Ref
from fullcond.expr.traversal import subformulas
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Factor, Role
from fullcond.graph.state import Layout
from fullcond.indexing import Floats, Integers
from fullcond.results.diagnostics import diagnose
from fullcond.results.findings import Finding, named
from fullcond.results.findings.indicators import switchable
from fullcond.results.plates import multiplied
from fullcond.results.predictive.prior import is_top, with_numbers
from fullcond.results.summary import quantile
from fullcond.run.draws import Draws

_DRAWS, _MOST_STATEMENTS, _MOST_NODES = 4000, 50, 500  # that are looked at; the nodes are those of one statement
_LEAST_ESS = 100  # with fewer, the draws say too little about the posterior's shape
_PULL = 1.0  # posterior sds
_OUTWEIGHS = 0.8  # an s above this means that the prior counts for about twice as much as the data, or more
# Standard errors between prior and data that are worth a word: in general; when the prior outweighs the data; and when
# it is also a `dnorm` whose precision looks like an sd or a variance, which is the commonest slip in BUGS.
_CONFLICT, _CONFLICT_IF_OUTWEIGHED, _CONFLICT_IF_SLIP = 4.0, 2.5, 1.5
_PILED = 0.5  # the density at a bound, as a share of the highest
_UNMOVED = 0.15  # the most by which m and s may differ from 0 and 1
_MOST_JOINED = 50  # parameters whose covariance is examined
_LEAST_EFFECTS, _LEAST_ROWS = 6, 10  # for a plate to be taken for group effects, and for one node per observation
_MANY_EFFECTS = 0.25  # the share of a statement's effects that must disagree with it; a few always will
_NEAR = 0.25  # posterior sds, within which moving a bound would change little
_LEVEL = 0.1  # a difference of log likelihoods


@dataclass(frozen=True, eq=False)
class _Parameter:
    """One scalar node with a fixed prior: its draws x, and u and the log prior at each of them."""

    factor: Factor
    row: int
    prior: Distribution  # with numbers for parameters
    x: Floats
    u: Floats
    log_prior: Floats
    is_per_row: bool  # like a true value behind each measurement, whose distribution is more likelihood than prior

    @property
    def name(self) -> str:
        return self.factor.node_name(self.row)

    @property
    def statement(self) -> str:
        return f"`{self.name} ~ {self.prior}` (line {self.factor.place.line})"

    @property
    def precision(self) -> float:
        """The prior's precision if it is normal, and otherwise 0."""
        base = self.prior.untruncated
        return float(base.precision) if isinstance(base, Normal) else 0.0

    @property
    def precision_note(self) -> str:
        """A reminder that `dnorm` takes a precision, where that matters."""
        if (precision := self.precision) in (0, 1):
            return ""
        fact = f" dnorm takes a precision, 1 / variance, so {precision:.3g} means an sd of {precision**-0.5:.3g}."
        return fact + (f" For an sd of {precision:.3g}, write {precision**-2:.3g}." if precision > 1 else "")


def prior_findings(draws: Draws, state: Floats) -> Iterator[Finding]:
    """All the findings about the priors. `state` is any point of the posterior."""
    yield from _without_data(draws)
    moved, unmoved = list[_Parameter](), list[_Parameter]()
    found: dict[tuple[str, Factor], list[tuple[str, str]]] = {}
    for node in _top_nodes(draws.at_most(_DRAWS)):
        is_unmoved = abs(node.u.mean()) < _UNMOVED and abs(node.u.std() - 1) < _UNMOVED / 2
        if not node.is_per_row:
            (unmoved if is_unmoved else moved).append(node)
        if is_unmoved:
            continue
        if not node.is_per_row and (text := _piled_at_bound(node, draws.graph, state)):
            found.setdefault(("prior bound", node.factor), []).append((node.name, text))
        elif text := _conflict(node):
            found.setdefault(("prior conflict", node.factor), []).append((node.name, text))
    for (kind, factor), cases in found.items():
        if _is_per_row(draws.graph, factor) and len(cases) < _MANY_EFFECTS * factor.rows.size:
            continue
        names = [name for name, _ in cases]
        yield Finding(kind, names, cases[0][1] + (f" The same goes for {named(names[1:])}." if names[1:] else ""))
    if unmoved and (off := switchable(draws.graph)):  # which follow their priors by design, while they are off
        unmoved = [node for node in unmoved if node.factor not in off]
    if names := [node.name for node in unmoved]:
        yield Finding(
            "prior only",
            names,
            f"The data say next to nothing about {named(names)}: the posterior is much the same as the prior, "
            f"{unmoved[0].statement}.{unmoved[0].precision_note} Unless the prior is meant to decide, check that it is "
            "not too narrow for the data's units, and that the node reaches the data as you meant.",
        )
    yield from _unidentified(moved)


def _without_data(draws: Draws) -> Iterator[Finding]:
    """Findings about nodes that no data reach, as when the data spell the response's name differently."""
    graph = draws.graph
    is_seen = {factor.variable for factor in graph.posterior_factors}
    if not is_seen:
        names = list(dict.fromkeys(factor.variable.name for factor in graph.inputs))
        text = "No stochastic node is observed, so these are draws from the prior. If you meant otherwise, check that"
        yield Finding("no data", names, f"{text} the data use the model's names: {named(names)}.")
        return
    unread = (f for f in graph.with_role(Role.PREDICTIVE) if f.variable not in is_seen and not graph.readers[f])
    if names := list(dict.fromkeys(factor.variable.name for factor in unread if is_top(graph, factor))):
        text = f"Nothing in the model reads {named(names)}, so the posterior is just the prior."
        yield Finding("prior only", names, f"{text} Check that each is used where you meant it to be.")


def _top_nodes(draws: Draws) -> Iterator[_Parameter]:
    """The continuous scalar parameters with fixed priors that were kept and have mixed."""
    for factor, kept in islice(_top_factors(draws), _MOST_STATEMENTS):
        prior, rows = factor.distribution, factor.rows.take(kept)
        formulas = (factor.value, *_log_tails(prior, factor.value), prior.log_density(factor.value))
        values = draws.evaluate(Vector.joined([draws.graph.lowering.scalar(expr, rows) for expr in formulas]))
        has_mixed = diagnose(values[..., : len(kept)], draws.cores).ess_bulk > _LEAST_ESS
        x, below, above, log_prior = values.reshape(-1, len(formulas), len(kept)).transpose(1, 2, 0)
        u = np.where(below < above, -1, 1) * _normal_score(np.minimum(below, above))
        is_per_row = _is_per_row(draws.graph, factor)
        for k in np.flatnonzero(has_mixed & np.isfinite(u).all(axis=1) & (u != u[:, :1]).any(axis=1)):
            numbers = with_numbers(draws.graph, factor, kept[k])
            yield _Parameter(factor, int(kept[k]), numbers, x[k], u[k], log_prior[k], is_per_row)


def _top_factors(draws: Draws) -> Iterator[tuple[Factor, Integers]]:
    """The statements that give continuous scalars a fixed prior, with the rows of each that were kept."""
    for factor in draws.graph.with_role(Role.LATENT):
        prior = factor.distribution
        base = prior.untruncated
        if factor.event or prior.support.whole or factor.rows.size > _MOST_NODES or not base.defines("log_tail"):
            continue
        # Missing values and the standardised effects of a non-centred model are no parameters with priors to doubt.
        is_standard = prior == Normal(ZERO, ONE) and (
            factor.rows.size >= _LEAST_EFFECTS
            or (factor.rows.size > 1 and draws.graph.inputs[factor] in multiplied(draws.graph))
        )
        is_parameter = not is_standard and np.isnan(factor.variable.values).all()
        kept = np.flatnonzero(draws.selection.columns(factor.variable, factor.elements) >= 0)
        if is_parameter and len(kept) and is_top(draws.graph, factor):
            yield factor, kept


def _is_per_row(graph: Graph, factor: Factor) -> bool:
    """Whether its variable has as many rows as a response."""
    rows = factor.variable.shape[:1]
    return rows >= (_LEAST_ROWS,) and any(f.variable.shape[:1] == rows for f in graph.with_role(Role.OBSERVED))


def _log_tails(prior: Distribution, x: Quantity) -> list[Quantity]:
    """The log probabilities below x and above it."""
    if not isinstance(prior, Truncated):
        return [prior.log_cdf(x), prior.log_tail(x)]
    return [Truncated(prior.base, *ends).log_mass() - prior.log_mass() for ends in ((prior.lower, x), (x, prior.upper))]


def _normal_score(log_tail: Floats) -> Floats:
    """The z beyond which a standard normal has this log tail: from a table, or far out from its asymptote."""
    scores, depths = _normal_table()
    with np.errstate(all="ignore"):
        far_out = np.sqrt(-2 * log_tail - np.log(-4 * math.pi * log_tail))
    return np.where(-log_tail > depths[-1], far_out, np.interp(-log_tail, depths, scores))


@cache
def _normal_table() -> tuple[Floats, Floats]:
    """Scores, and minus the log of the standard normal tail beyond each."""
    scores = np.linspace(0, 30, 601)
    depths = np.array([-math.log(math.erfc(score / math.sqrt(2)) / 2) for score in scores.tolist()])
    return scores, depths


def _piled_at_bound(node: _Parameter, graph: Graph, state: Floats) -> str | None:
    """A warning if the posterior is piled against a bound of its prior, and the data would go beyond that."""
    if not isinstance(node.prior, Uniform | Truncated):
        return None
    support, margin = node.prior.support, _NEAR * node.x.std()
    lower, upper = float(support.lower), float(support.upper)

    def log_likelihood(value: float) -> float:
        """The log likelihood at this value of the node, with the others held where they are."""
        layout, moved = Layout(graph), state.copy()
        moved[layout.slices[node.factor].start + node.row] = value
        others = [f for f in graph.posterior_factors if f is not node.factor]
        return float(graph.log_density(others, layout.lowering(moved)).offset[0])

    for side, bound, outwards in (("lower", lower, -1), ("upper", upper, 1)):
        # Zero is where a scale ends by its nature, and a bound such as 0.001 only stands in for it.
        if not margin < abs(bound) < math.inf:
            continue
        distances = np.abs(node.x - bound)
        counts = np.histogram(distances, 8, (0, quantile(np.sort(distances), 0.99).item()))[0]
        if counts[0] <= _PILED * counts.max() or not math.isfinite(log_likelihood(bound + outwards * margin)):
            continue
        # Below another probability, as in `dbin(p * q, n)`, a probability can pass 1 a little, but not far.
        if bound == upper == 1 and lower >= 0 and (_is_weight(graph, node) or not math.isfinite(log_likelihood(10))):
            continue
        if abs(log_likelihood(outwards * abs(bound) * 1e3) - log_likelihood(outwards * abs(bound) * 1e4)) < _LEVEL:
            remedy = (
                "The data fit about as well however far out it goes, so it would follow any bound. Do not report its "
                "mean or its interval, or use a prior that falls away, such as `dgamma(2, 0.1)` for degrees of freedom."
            )
        elif math.isclose(upper - lower, 2 * math.pi, rel_tol=1e-3):
            remedy = "If it is an angle, shift both bounds so that the posterior lies well between them."
        else:
            remedy = (
                "The data would allow values beyond it, so the bound shapes the answer. "
                "Move it further out, unless you know that it holds."
            )
        where = f"{bound:g}, the {side} bound of its prior {node.statement}"
        return f"The posterior of `{node.name}` is piled against {where}. {remedy}"
    return None


def _is_weight(graph: Graph, node: _Parameter) -> bool:
    """Whether a node p is a mixture's weight: the model also reads 1 - p."""
    parts = list(subformulas(formula for reader in graph.readers[node.factor] for formula in reader.formulas))
    return any(1 - ref in parts for ref in parts if isinstance(ref, Ref) and ref.head is node.factor.variable)


def _conflict(node: _Parameter) -> str | None:
    """A warning if the prior conflicts with the data and has moved the posterior, by the formulas above."""
    m, s = abs(node.u.mean()), node.u.std()
    learnt = max(1 - s**2, 0.1)  # when s is near 1, its own error would swamp the difference
    # A prior that is level where the posterior lies pulls on nothing, however far out in its tail that may be.
    with np.errstate(all="ignore"):
        slope = abs(np.cov(node.u, node.log_prior)[0, 1]) / s
    limit = _CONFLICT
    if s >= _OUTWEIGHS:
        limit = _CONFLICT_IF_SLIP if node.precision > 1 else _CONFLICT_IF_OUTWEIGHED
    if not (m / math.sqrt(learnt) > limit and slope / learnt > _PULL):
        return None
    remedy = "Widen the prior, unless you mean it."
    if isinstance(node.prior, Gamma) and node.u.mean() > 0 and float(node.prior.shape) < 1:
        scale = 1 / float(node.prior.rate)
        remedy = f"It is vague only for values well below 1 / rate = {scale:g}. Lower its rate, or rescale the data."
    return (
        f"The prior {node.statement} overrules the data, which would put `{node.name}` well "
        f"{'above' if node.u.mean() > 0 else 'below'} its posterior mean of {node.x.mean():.3g}.{node.precision_note} "
        f"{remedy}"
    )


def _unidentified(nodes: Sequence[_Parameter]) -> Iterator[Finding]:
    """Parameters that are not identified: they fix one another, yet in some direction are as wide as their priors."""
    wide = [node for node in nodes if node.u.std() > 0.1][:_MOST_JOINED]
    if len(wide) < 2:
        return
    covariance = np.cov([node.u for node in wide])
    variances, directions = np.linalg.eigh(covariance)
    given_the_rest = 1 / (directions**2 @ (1 / np.maximum(variances, 1e-15)))
    is_free = (directions[:, variances > 0.8] ** 2 > 0.01).any(axis=1)
    is_tied = given_the_rest < 0.05 * np.diag(covariance)
    if len(names := [node.name for node, flag in zip(wide, is_free & is_tied, strict=True) if flag]) > 1:
        yield Finding(
            "unidentified",
            names,
            f"The data cannot identify {named(names)} separately: they fix a combination of them, and only the priors "
            "decide the rest. Drop one, fix one at a reference value, or report only the combination.",
        )
