"""`check_sampler`: a whole sweep, by the joint-distribution test of Geweke (2004).

Draw parameters and data from the model. The parameters are then an exact draw from their posterior, and a right sweep
keeps them so: every function of parameters and data has the same mean after it as before. Each replicate starts afresh
(Gandy and Scott 2020), so the differences are independent and no burn-in is needed.

Vague priors simulate absurd data, and flat ones none. The same test then starts from fullcond's own draws from the
posterior of the model's data, thinned until they are as good as independent.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np

from fullcond.arguments import count
from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.index_names import for_user, integers
from fullcond.graph.relations import Role
from fullcond.indexing import Floats, Integers
from fullcond.model import Model
from fullcond.results.fit import Fit
from fullcond.teach.checking.draws import FALSE_ALARMS
from fullcond.teach.checking.verdict import Verdict
from fullcond.teach.evaluating import evenly_spaced
from fullcond.teach.predictive import as_taught
from fullcond.teach.states import called, generator, require_arguments
from fullcond.teach.sweeps.joint import Joint
from fullcond.teach.sweeps.moves import about_moves
from fullcond.teach.wording import node_words, quoted

Sweep = Callable[[dict[str, Any], np.random.Generator], Mapping[str, Any] | None]

_FIRST_LOOK = 2000  # replicates, which are enough for most mistakes
_TAIL = 1.3  # the normal score beyond which a tenth of the values lie
_WATCHED = 3  # elements of each variable
_QUANTILES = np.array([NormalDist().inv_cdf((k + 0.5) / 200) for k in range(200)])
_MOST_IMPOSSIBLE = 0.005  # a right draw can underflow now and then
_LEAST_MOVE = 0.05  # as a share of the textbook sampler's. Noise much larger than this shows as a fault
_VAGUE = 30  # times the largest datum
_THINNING, _MOST_THIN = 3, 300  # three autocorrelation times leave a correlation of about exp(-6)


class Experiment:
    """Runs a student's sweep from exact draws of the joint, and compares statistics before and after it."""

    def __init__(self, code: str, graph: Graph, sweep: Sweep, rng: np.random.Generator) -> None:
        self.joint, self.graph, self.sweep, self.rng = Joint(code, graph), graph, sweep, rng
        self.slots: dict[str, Integers] = {}
        self.elements: dict[str, Integers] = {}
        for name in dict.fromkeys(factor.variable.name for factor in graph.inputs):
            own = [factor for factor in graph.inputs if factor.variable.name == name]
            self.slots[name] = np.concatenate([self.joint.slots(factor) for factor in own])
            self.elements[name] = np.concatenate([factor.elements.ravel() for factor in own])
        self.whole = integers(graph)
        self.constants = {name: for_user(values, name in self.whole) for name, values in graph.data.arrays.items()}
        self.ignored = np.zeros(self.joint.layout.size, bool)  # predictive nodes that the sweep integrates out

    def swept(self, states: Floats) -> Floats:
        values = {name: for_user(each, name in self.whole) for name, each in self.joint.values(states).items()}
        after, results = states.copy(), []
        for row in zip(*values.values(), strict=True):
            state = {**self.constants, **dict(zip(values, row, strict=True))}
            with np.errstate(all="ignore"):
                returned = called("The sweep", self.sweep, state, state, self.rng)
            if returned is not None and not isinstance(returned, Mapping):
                raise FullcondError(f"A sweep changes the state or returns a mapping, not a {type(returned).__name__}.")
            results.append([np.array((returned or state).get(name, state[name])) for name in self.slots])
        for name, column in zip(self.slots, zip(*results, strict=True), strict=True):
            variable = self.graph.variables[name]
            try:
                swept = np.array(column, float).reshape(len(states), variable.size)
                after[:, self.slots[name]] = swept[:, self.elements[name]]
            except (TypeError, ValueError):
                raise FullcondError(f"The sweep must leave `{name}` as numbers of shape {variable.shape}.") from None
        return after

    def statistics(self, states: Floats) -> Iterator[tuple[str, Floats]]:
        """Some of each variable's elements, and each statement's log density, which ties nodes to their parents."""
        densities, first = self.joint.log_densities(states), 0
        for factor, where in self.joint.layout.slices.items():
            kept = np.flatnonzero(~self.ignored[where])
            for k in kept[evenly_spaced(len(kept), _WATCHED)] if len(kept) else ():
                yield f"`{factor.variable.element_name(int(factor.elements.flat[k]))}`", states[:, where.start + k]
            rows = first + np.unique(kept // factor.elements[0].size)
            yield f"the log density of {node_words(factor)}", densities[:, rows].sum(axis=1).round(9)
            first += factor.rows.size

    def worst(self, before: Floats, after: Floats, looks: int) -> str | None:
        """In words, the statistic that changed most, if chance cannot account for it."""
        is_possible = self.joint.is_possible(after)
        states = np.vstack([before, np.where(is_possible[:, None], after, before)])
        varying = (each for each in self.statistics(states) if np.ptp(each[1]))  # the model's own data do not vary
        labels, columns = zip(*varying, strict=True)
        scores = np.array([_scores(column, len(before)) for column in columns])
        old, new = np.split(scores, 2, axis=1)
        tests: list[tuple[float, str]] = []
        for label, a, b in zip(labels, old, new, strict=True):
            tests.append(_test(b - a, f"{label} is too {{}}", "low", "high"))
            tests.append(_test(b**2 - a**2, f"{label} is too {{}}", "concentrated", "spread out"))
            for end, sign in (("lowest", -1), ("highest", 1)):
                more_often = (sign * b > _TAIL).astype(float) - (sign * a > _TAIL)
                tests.append(_test(more_often, f"{label} takes its {end} values too {{}}", "seldom", "often"))
        nodes = [k for k, label in enumerate(labels) if label.startswith("`")]
        for j, k in combinations(nodes, 2):
            change = f"from {np.mean(old[j] * old[k]):.2f} to {np.mean(new[j] * new[k]):.2f}"
            words = f"the correlation of {labels[j]} and {labels[k]} {{}} {change}"
            tests.append(_test(new[j] * new[k] - old[j] * old[k], words, "falls", "rises"))
        limit = -NormalDist().inv_cdf(FALSE_ALARMS / 2 / len(tests) / looks)
        failed = [(words.startswith("the log"), -z, words) for z, words in tests if z > limit]
        return f"{min(failed)[2]} ({-min(failed)[1]:.0f} standard errors)" if failed else None

    def with_new(self, before: Floats, after: Floats, names: list[str]) -> Floats:
        mixed = before.copy()
        for name in names:
            mixed[:, self.slots[name]] = after[:, self.slots[name]]
        return mixed

    def diagnosis(self, before: Floats, after: Floats, looks: int) -> list[str]:
        """Find the wrong update. Each node's new value is tried with the others' old ones, then in a growing set."""

        def holds(names: list[str]) -> bool:
            mixed = self.with_new(before, after, names)
            return self.joint.is_possible(mixed).mean() > 1 - _MOST_IMPOSSIBLE and not self.worst(before, mixed, looks)

        names = [name for name, slots in self.slots.items() if not self.ignored[slots].all()]
        if len(names) > 1 and holds(names):
            return ["The fault is too small to place in one update. More `replicates` may show where it is."]
        if len(names) > 1 and all(holds([name]) for name in names):
            return [
                "Each node's update is right given the values of the last sweep, but together they are not: some use "
                "stale values. Draw each node given the newest value of every other."
            ]
        sound: list[str] = []
        while len(sound) < len(names) - 1:
            name = next((name for name in names if name not in sound and holds([*sound, name])), None)
            if name is None:
                break
            sound.append(name)
        suspects = [name for name in names if name not in sound]
        found = [f"No fault shows in the update of {quoted(sound)}."] if sound else []
        if len(suspects) > 1:
            among = quoted(suspects)
            found.append(f"The first wrong update is among {among}: it is the one that your sweep does first.")
        start = self.with_new(before, after, sound)
        for name in suspects:
            slot, variable = int(self.slots[name][0]), self.graph.variables[name]
            node = variable.element_name(int(self.elements[name][0]))
            found += about_moves(self.joint, node, start, slot, after[:, slot], is_certain=len(suspects) == 1)
        return found


def _is_vague(joint: Joint, graph: Graph, rng: np.random.Generator) -> bool:
    """Whether the priors cannot be simulated, or give numbers far beyond the data."""
    data = [np.abs(np.nan_to_num(factor.variable.values)).max() for factor in graph.with_role(Role.OBSERVED)]
    try:
        sizes = np.quantile(np.abs(joint.draw(_FIRST_LOOK, rng)), 0.9, axis=0)
    except FullcondError:
        if not data:
            raise
        return True
    return bool(data) and bool(sizes.max() > _VAGUE * (1 + max(data)))


def _from_posterior(model: Model, joint: Joint, size: int, rng: np.random.Generator) -> Floats:
    """States that hold the model's own data, and nearly independent draws from their posterior."""
    sample = partial(model.sample, cores=1, progress=False)
    pilot = sample(seed=int(rng.integers(2**31)))
    thin = _THINNING * pilot.draws * pilot.chains / pilot.summary()["ess_bulk"].min()
    if not pilot.converged or not thin < _MOST_THIN:
        raise FullcondError(
            "On the model's data, the test starts from fullcond's own draws from the posterior, but they do not "
            "converge quickly. See `model.sample()`, or run the test with moderate priors, such as dgamma(3, 2)."
        )
    fit = sample(math.ceil(size / pilot.chains), thin=math.ceil(thin), seed=int(rng.integers(2**31)))
    return _states_of(fit, joint)[:size]


def _states_of(fit: Fit[Model], joint: Joint) -> Floats:
    columns = [fit[f.variable.name].reshape(-1, f.variable.size)[:, f.elements.ravel()] for f in joint.graph.inputs]
    return np.hstack(columns)


def hardly_moved(model: Model, sweep: Sweep) -> list[str]:
    """The continuous unknowns that a sweep moves far less than the textbook sampler does, from the same states.

    `check_sampler` cannot fault such a sweep, since to stand nearly still is to keep any distribution.
    """
    graph = as_taught(model.code, model.spec.derivations).graph
    experiment = Experiment(model.code, graph, sweep, generator(0))
    fit = model.sample(500, chains=1, plan="textbook", seed=0, cores=1, progress=False)
    chain = _states_of(fit, experiment.joint)
    swept, names = experiment.swept(chain[:-1]), []
    for factor in (each for each in graph.with_role(Role.LATENT) if not each.distribution.support.whole):
        values = np.stack([chain[:-1], chain[1:], swept])[..., experiment.joint.slots(factor)]
        start, textbook, own = np.searchsorted(np.sort(values, axis=None), values)  # ranks, for heavy tails
        if np.linalg.norm(own - start) < _LEAST_MOVE * np.linalg.norm(textbook - start):
            names.append(factor.variable.name)
    return names


def _scores(column: Floats, count: int) -> Floats:
    """Normal scores by rank, so that heavy tails do no harm."""
    ordered = np.sort(column)
    ranks = (np.searchsorted(ordered, column, "left") + np.searchsorted(ordered, column, "right") - 1) / (4 * count)
    return np.asarray(_QUANTILES[(ranks * len(_QUANTILES)).astype(int)])


def _test(differences: Floats, words: str, down: str, up: str) -> tuple[float, str]:
    z = differences.sum() / np.sqrt((differences**2).sum() + 1e-300)
    return abs(float(z)), words.format(up if z > 0 else down)


def check_sampler(
    model: Model,
    sweep: Sweep,
    *,
    replicates: int = 20_000,
    sweeps: int = 3,
    seed: int | None = 0,
    own_data: bool = False,
) -> Verdict:
    """Test whether a sweep that you wrote leaves the posterior unchanged, and if not, say which update is wrong.

    Args:
        model: The model. If its priors are vague or flat, the test is on its own data.
        sweep: `sweep(state, rng)` updates every unknown in `state`, or returns their new values. It may be run on
            simulated data, so it must read the data from the state.
        replicates: How many exact draws to start from.
        sweeps: How many sweeps to run from each.
        seed: Makes the result repeatable.
        own_data: Test on the model's own data, whatever the priors, for a sweep that does not read them from the state.

    Examples:
        >>> model = fc.Model.from_bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 7})
        >>> def sweep(state, rng):
        ...     state["p"] = rng.beta(1 + state["y"], 1 + 10 - state["y"])
        >>> fc.check_sampler(model, sweep, replicates=500).ok
        True
    """
    if not callable(sweep):
        raise FullcondError(f"A sweep is a function of (state, rng), not a {type(sweep).__name__}.")
    require_arguments("A sweep", sweep, "state", "rng")
    replicates, sweeps = count("replicates", replicates, least=100), count("sweeps", sweeps)
    graph = as_taught(model.code, model.spec.derivations).graph
    experiment = Experiment(model.code, graph, sweep, generator(seed))
    joint = experiment.joint
    is_vague = own_data or _is_vague(joint, graph, generator(seed))
    draw = partial(_from_posterior, model, joint) if is_vague else joint.draw
    source = "posterior draws for these data" if is_vague else "exact draws"
    looks = 2 * sweeps  # each sweep is tested after a first batch of replicates, and after them all
    history = [np.zeros((0, joint.layout.size))] * (sweeps + 1)
    for size in filter(None, [min(_FIRST_LOOK, replicates), max(replicates - _FIRST_LOOK, 0)]):
        states = draw(size, experiment.rng)
        history[0] = np.vstack([history[0], states])
        for number in range(1, sweeps + 1):
            before, states = states, experiment.swept(states)
            history[number] = np.vstack([history[number], states])
            if number == 1 and (still := _never_moved(experiment, before, states)):
                finding = f"It never changes {quoted(still)}."
                return Verdict(False, "Not right: this sweep cannot reach the posterior.", [finding])
            is_possible = joint.is_possible(states)
            fault: str | None
            if (lost := 1 - is_possible.mean()) > _MOST_IMPOSSIBLE:
                fault = f"{lost:.0%} of the states are impossible, with a value that is out of bounds or NaN"
            else:
                fault = experiment.worst(history[0], history[number], looks)
            if fault:
                first = f"After {number} sweep{'s' if number > 1 else ''} from {source}, {fault}."
                starts, ends = history[:2]
                if (more := replicates - len(starts)) > _FIRST_LOOK:  # a fault is harder to place than to find
                    starts = np.vstack([starts, fresh := draw(more, experiment.rng)])
                    ends = np.vstack([ends, experiment.swept(fresh)])
                findings = [first, *experiment.diagnosis(starts, ends, looks)]
                return Verdict(False, "Not right: this sweep does not keep the posterior.", findings)
            states = np.where(is_possible[:, None], states, before)
    note = (
        f"This is a statistical test, of {sweeps} sweeps from each of {len(history[0]):,} {source}. It fails a "
        f"right sweep once in {1 / FALSE_ALARMS:,.0f} times, can miss a small error, "
        "and says nothing of how fast it mixes."
    )
    return Verdict(True, "Right: no fault shows in this sweep.", [note])


def _never_moved(experiment: Experiment, before: Floats, after: Floats) -> list[str]:
    """Name the nodes that no sweep changed. Predictive ones need not change, and are ignored from now on."""
    is_still = (before == after).all(axis=0) & (before != before[0]).any(axis=0)
    names: list[str] = []
    for factor in experiment.graph.inputs:
        slots = experiment.joint.slots(factor)
        if factor.role is Role.PREDICTIVE:
            experiment.ignored[slots] = is_still[slots]
        else:
            names += map(factor.variable.element_name, factor.elements.ravel()[is_still[slots]].tolist())
    return names
