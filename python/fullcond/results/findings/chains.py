"""Findings about the chains: whether the draws can be taken to come from the posterior."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fullcond.extension import HAS_RUST
from fullcond.graph.relations import Role
from fullcond.indexing import Flags, Integers
from fullcond.plan.step import MOVE_NAMES
from fullcond.results.checkpoint import Checkpoint, Settings, StepRecord
from fullcond.results.diagnostics import LEAST_DRAWS, RHAT_LIMIT, Diagnostics
from fullcond.results.findings import Finding, named
from fullcond.results.findings.boundaries import boundary_findings, has_only_flat_boundaries
from fullcond.results.findings.improper import flat_factors, unconfined
from fullcond.results.findings.indicators import spike_findings, switch_findings
from fullcond.results.findings.label_switching import label_switching
from fullcond.results.findings.modes import in_separate_modes
from fullcond.results.findings.rounding import exponent_findings, overflow_findings, rounding_findings
from fullcond.results.findings.tricks import cut_off
from fullcond.results.findings.underflow import underflow_findings
from fullcond.run.draws import Draws
from fullcond.spec import ModelSpec

# The kinds that make a fit unconverged.
FATAL = frozenset(
    [
        "improper",
        "cut off",
        "too few draws",
        "rhat",
        "ess",
        "modes",
        "stuck",
        "switch",
        "failures",
        "divergences",
        "missed region",
    ]
)

_NOTICEABLE, _WORTH_A_WORD = 0.01, 0.001  # shares of a step's attempts
_LOST_PROPOSALS = 0.02  # a move now and then proposes a point so far out that it overflows, and rightly rejects it
_LEAST_TO_MOVE = 20  # draws, in which even a poor move accepts something
_EXAMINED = 50  # of the worst nodes
_ADRIFT = 1.1  # an R-hat
_RIDGE = 0.98  # a correlation


def chain_findings(
    draws: Draws, found: Diagnostics, checkpoint: Checkpoint, settings: Settings, spec: ModelSpec
) -> Iterator[Finding]:
    """All the findings about the chains. One that makes the draws meaningless ends the list."""
    length = draws.values.shape[1]
    if settings.interrupted:
        text = f"Ctrl-C stopped the run after {length:,} draws of each chain. `fit.extend` goes on from there."
        yield Finding("interrupted", (), text)
    if nodes := unconfined(draws.graph, checkpoint.states[0]):
        yield Finding(
            "improper",
            nodes,
            f"The posterior is improper, so these draws mean nothing: the data do not keep {named(nodes)} from "
            "going to infinity (or to 0, under `dreciprocal`), and a flat prior does not either. Use a proper prior, "
            "such as `dnorm(0, 0.01)`, or `dunif(0, 100)` for a standard deviation.",
        )
        return
    if cuts := list(cut_off(draws.graph, checkpoint.states)):
        yield from cuts
        return
    sweeps = length * len(draws.values) * settings.thin
    steps = _without_harmless_failures(checkpoint.steps, draws, spec)
    yield from dict.fromkeys(finding for step in steps for finding in _step_findings(step, draws, sweeps))
    if length < LEAST_DRAWS:
        yield Finding("too few draws", (), "There are too few draws to judge convergence. Ask for more `draws`.")
        return
    yield from _undefined_predictions(draws, found)
    yield from overflow_findings(draws)
    yield from exponent_findings(draws)
    yield from switch_findings(draws, settings.planner == "auto")
    yield from spike_findings(draws, settings.planner == "auto")
    yield from underflow_findings(draws, checkpoint.steps, settings.planner == "auto")
    yield from rounding_findings(draws, checkpoint.steps)
    yield from label_switching(draws, checkpoint.states)
    yield from _mixing(draws, found, settings)
    for node, shares in settings.missed.items():
        yield Finding(
            "missed region",
            [node],
            f"These draws do not match the posterior. A search that does not rely on the chains found that {shares}. "
            "Firmer priors, or predictors that are centred and scaled, often leave a single region.",
        )


def _without_harmless_failures(steps: list[StepRecord], draws: Draws, spec: ModelSpec) -> list[StepRecord]:
    """Lost proposals do not count if the density dies away before it fails, or if slice steps, which reach each
    conditional's ends, never fail on those nodes.
    """
    sound = (step for step in steps if step.method == MOVE_NAMES["slice"] and not step.failures)
    safe = {column for step in sound for column in step.columns}
    losing = (step for step in steps if step.proposals and step.failures > _LOST_PROPOSALS * step.attempts)
    is_unexplained = any(boundary_findings(draws, step.columns) is None for step in losing)
    if is_unexplained and has_only_flat_boundaries(draws.graph):  # there may be mass behind a curved boundary
        safe |= spec.searcher.with_harmless_failures(draws)
    return [
        replace(step, failures=0) if step.proposals and step.columns and safe.issuperset(step.columns) else step
        for step in steps
    ]


def _step_findings(step: StepRecord, draws: Draws, sweeps: int) -> Iterator[Finding]:
    """A step's failures and divergences, and the chains in which it never moved."""
    which = f"The step for `{textwrap.shorten(step.nodes, 80, placeholder=' ...')}`"
    nodes = step.nodes.split(", ")
    share, is_move = step.failures / max(step.attempts, 1), step.proposals > 0
    is_failing = share > (_LOST_PROPOSALS if is_move else _WORTH_A_WORD)
    # A step that weighs densities rightly refuses a point where a parameter is invalid. A direct draw is just lost.
    boundaries = boundary_findings(draws, step.columns) if is_failing and (is_move or step.attempts > sweeps) else None
    if boundaries is not None:
        yield from boundaries
    elif is_failing:
        yield Finding(
            "failures" if share > _NOTICEABLE else "rare failures",
            nodes,
            f"{which} met a number that is not finite in {min(share, 1):.1%} of its attempts, and stayed where it was. "
            "Look for an overflow, the log or root of a negative number, or a matrix that is not positive definite; "
            "standardise large covariates, or use priors that rule such values out.",
        )
    if step.divergences:
        yield Finding(
            "divergences" if step.divergences > _NOTICEABLE * sweeps else "rare divergences",
            nodes,
            f"{which} diverged in {step.divergences:,} of its trajectories over {sweeps:,} sweeps, so it may have "
            "missed a narrow part of the posterior. `fit.plot.pairs()` shows where. Try a longer `warmup`, a "
            "non-centred form or firm priors.",
        )
    if draws.values.shape[1] >= _LEAST_TO_MOVE:
        is_still = np.full(len(draws.values), bool(step.columns))
        for column in step.columns:
            is_still &= (draws.values[:, :, column] == draws.values[:, :1, column]).all(axis=1)
            if not is_still.any():
                break
        if stuck := max(step.stuck_chains, int(is_still.sum())):
            yield Finding(
                "stuck",
                nodes,
                f"{which} never moved in {stuck} of {len(draws.values)} chains. Try other `inits`, a longer `warmup` "
                "or another `plan`, and check that the model leaves these nodes free to vary.",
            )


def _undefined_predictions(draws: Draws, found: Diagnostics) -> Iterator[Finding]:
    """Predictive nodes that are sometimes not finite."""
    for factor in draws.graph.with_role(Role.PREDICTIVE):
        columns = draws.selection.kept_of(factor)
        columns = columns[np.isnan(found.rhat[columns])][:_EXAMINED]
        if (shares := 1 - np.isfinite(draws.values[..., columns]).mean(axis=(0, 1))).any():
            name = draws.selection.name(int(columns[np.argmax(shares)]))
            yield Finding(
                "undefined",
                [name],
                f"`{name}` is not a finite number in {shares.max():.1%} of the draws, because its parents then have "
                f"values that `{factor.distribution}` cannot take. No data lie below it, so the rest is unaffected.",
            )


def _mixing(draws: Draws, found: Diagnostics, settings: Settings) -> Iterator[Finding]:
    """Chains in separate modes; or else a high R-hat, or a low effective sample size."""

    def names(columns: Integers) -> list[str]:
        return [draws.selection.name(column) for column in columns.tolist()]

    def worst_first(is_bad: Flags, badness: np.ndarray) -> Integers:
        """The bad columns. Discrete nodes come last, since they usually just follow the continuous ones."""
        columns = np.flatnonzero(is_bad)
        is_label = (draws.values[:, -1, columns] % 1 == 0).all(axis=0)
        return columns[np.lexsort((-badness[columns], is_label))]

    disagreeing = worst_first(found.rhat >= RHAT_LIMIT, found.rhat)
    slow = worst_first(~np.isnan(found.rhat) & (found.ess < settings.least_ess), -found.ess)
    if not len(disagreeing) and not len(slow):
        return
    examined = disagreeing[:_EXAMINED]
    if len(apart := examined[in_separate_modes(draws.values[..., examined])]):
        means = ", ".join(f"{mean:.3g}" for mean in draws.values[:8, :, apart[0]].mean(axis=1))
        yield Finding(
            "modes",
            names(apart),
            f"The chains have settled in different modes of {named(names(apart))}: the chains' means of "
            f"`{names(apart)[0]}` are {means}. Running longer will hardly help. See `fit.plot.trace()`; if the modes "
            "are mirror images, rule out all but one by an order or a sign; otherwise choose `inits` with care.",
        )
        return
    more = int(np.ceil(min(found.shortfall(settings.least_ess).max() * 1.5 - 1, 20))) * draws.values.shape[1]
    other_plan = "" if settings.planner == "auto" or not HAS_RUST else ", or use the default plan"
    remedy = f"Make more draws, as with `fit.extend({more})`{other_plan}.{_ridge(draws, slow[:_EXAMINED])}"
    is_adrift = found.rhat > _ADRIFT
    if flat := [f.variable.name for f in flat_factors(draws.graph) if is_adrift[draws.selection.kept_of(f)].any()]:
        remedy += f" With a flat prior on {named(flat)} there may be no posterior to converge to: try a proper one."
    if len(disagreeing):
        listed = named(names(disagreeing), [f"{rhat:#.4g}" for rhat in found.rhat[disagreeing]])
        text = f"The chains do not agree yet. R-hat should be below {RHAT_LIMIT}, and is not for {listed}. {remedy}"
        yield Finding("rhat", names(disagreeing), text)
        remedy = "More draws help with this too."
    if len(slow):
        listed = named(names(slow), [f"{ess:.0f}" for ess in found.ess[slow]])
        text = f"The effective sample size is below {settings.least_ess:,} for {listed}. {remedy}"
        yield Finding("ess", names(slow), text)


def _ridge(draws: Draws, columns: Integers) -> str:
    """A sentence on a likely cause of slow mixing, if two of these nodes are almost perfectly correlated."""
    columns = columns[(draws.values[:, -1, columns] % 1 != 0).any(axis=0)]  # labels have no covariates to centre
    if len(columns) < 2 or draws.values.shape[1] < 100:
        return ""
    with np.errstate(all="ignore"):
        steps = draws.at_most(4000).values[..., columns].reshape(-1, len(columns))
        correlations = np.triu(np.nan_to_num(np.corrcoef(steps.T)), 1)
    correlations[np.abs(correlations) > 1 - 1e-12] = 0  # two names for one number, as in a symmetric matrix
    first, second = np.unravel_index(np.argmax(np.abs(correlations)), correlations.shape)
    if abs(correlations[first, second]) < _RIDGE:
        return ""
    pair = [draws.selection.name(int(columns[k])) for k in (first, second)]
    return (
        f" The draws of {named(pair)} have a correlation of {correlations[first, second]:.3f}, so the data can hardly "
        "tell them apart. If they are coefficients, centre the covariates or drop one of the two."
    )
