"""`make test-slow`: simulation-based calibration of every kind of step that the automatic plan can choose.

The kinds are found by listing classes, so a new one fails here until some model reaches it. Each candidate of a plan is
run by itself, since an alternative would otherwise run only if pilot runs chose it. The name of this file keeps it
out of `make test`.
"""

import importlib
import pickle
import pkgutil
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import get_args

import numpy as np
import pytest

import fullcond as fc
import fullcond.plan
from fullcond.compiler.program import Move
from fullcond.conditionals.gaussian_block import GaussianBlock, NormalView
from fullcond.conditionals.substitutions import Substitution
from fullcond.dataflow.cross_products import TooLargeError
from fullcond.plan.auto import automatic, nuts
from fullcond.plan.custom import OwnUpdate
from fullcond.plan.derivations import Derivations
from fullcond.plan.integrals import Integral
from fullcond.plan.step import Method, Step
from fullcond.plan.transforms import Unconstrained
from plan.test_invariance import CASES, Case, prepared
from support.geweke import with_simulated

REPLICATES, WARMUP = 500, 200
Z_LIMIT = 5  # 6 in 10 million for each score; there are a few hundred
FAMILIES = (Step, Integral, NormalView, Substitution, Unconstrained)
ELSEWHERE = {
    "Jump",  # only the search adds it, and tests/search judges it
    "_SignedLog",  # coordinates of the search
    "_Drawn",  # an augmented view, within one update
    "_WithoutBarriers",  # views of the zeros trick, which the invariance tests judge
    "_WrittenOut",
    "IgnoringBounds",  # its model's bounds are reached, so whole chains are too slow; the invariance tests judge it
    "_Pooled",  # needs thousands of rows
    "_Squares",  # the view of spatial priors, which are mostly improper
}
# A likelihood that is written out cannot simulate its data.
MODELS = {name: case for name, case in CASES.items() if "dloglik" not in case.code and "zero" not in case.data} | {
    "missing responses": Case(
        "",
        "for (i in 1:3) { count[i] ~ dpois(rate) }\n rate ~ dgamma(3, 1)",
        {"count": [1, None, 4]},
    )
}
del MODELS["bounds that matter"]


def all_kinds():
    """The classes that can stand in a plan, and the moves that they make."""
    for module in pkgutil.iter_modules(fullcond.plan.__path__):
        importlib.import_module(f"fullcond.plan.{module.name}")
    classes = list(FAMILIES)
    for kind in classes:
        classes += [sub for sub in kind.__subclasses__() if sub.__module__.startswith("fullcond.")]
    concrete = {kind for kind in classes if not kind.__subclasses__()} | {Unconstrained}
    return {kind.__name__ for kind in concrete - {OwnUpdate}} - ELSEWHERE | set(get_args(Method))


def classes_in(value):
    if isinstance(value, FAMILIES):
        yield type(value).__name__
    is_part = type(value).__module__.startswith("fullcond.plan.") and not isinstance(value, Derivations)
    if is_part or isinstance(value, GaussianBlock):
        value = vars(value)
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from classes_in(part)


def kinds_of(fit):
    """Each step that ran, alone and with each of its parts and of the moves in its program."""
    run, kinds = fit.posterior.stop, set()
    for number, step in enumerate(run.steps):
        moves = {part.method for part in run.machine.program.sweep if isinstance(part, Move) and part.tally == number}
        name, *parts = classes_in(step)
        kinds |= {name, *(f"{name} with {part}" for part in (*parts, *moves))}
    return kinds


def candidate(model, choice):
    if choice == "nuts":
        return replace(nuts(model.spec.derivations), alternatives=())
    whole = automatic(model.spec.derivations)
    choice = min(choice, len(whole.alternatives))
    return replace(whole, steps=whole.alternatives[choice - 1]() if choice else whole.steps, alternatives=())


@cache
def reachable():
    """For each candidate of each model: its kinds, and the length of its program, which stands for its cost."""
    found = {}
    for name, case in MODELS.items():
        with pytest.MonkeyPatch.context() as patch:
            model = with_simulated(*prepared(case, patch), seed=0)
            for choice in [*range(len(automatic(model.spec.derivations).alternatives) + 1), "nuts"]:
                with suppress(fc.ModelError, TooLargeError):  # no gradient, or too large: pilot runs pass over it too
                    fit = model.sample(1, warmup=0, chains=1, seed=1, plan=candidate(model, choice))
                    found[name, choice] = kinds_of(fit), len(pickle.dumps(fit.posterior.stop.machine.program))
    return found


def reached():
    return set().union(*(kinds for kinds, _ in reachable().values()))


def covering():
    """A few cheap candidates that hold every kind between them, picked greedily."""
    left, chosen, found = reached(), [], reachable()
    while left:
        best = max(found, key=lambda key: len(found[key][0] & left) / found[key][1] ** 0.5)
        chosen.append((*best, sorted(found[best][0] & left)))
        left -= found[best][0]
    return chosen


def calibrated(name, plan, patch, replicates=REPLICATES, seed=1):
    model = with_simulated(*prepared(MODELS[name], patch), seed=0)
    return fc.calibrate(model, replicates, plan=plan, warmup=WARMUP, seed=seed)


def largest_score(result):
    return float(np.abs(list(result.scores.values())).max())


@pytest.fixture(scope="module")
def report():
    rows = [
        "| Model | Sweep | Kinds that it answers for | Quantities | Slow chains | Largest score |",
        "| --- " * 6 + "|",
    ]

    def add(name, sweep, kinds, result):
        cells = name, sweep, ", ".join(kinds), len(result.ranks), result.sticky, f"{largest_score(result):.1f}"
        rows.append(f"| {' | '.join(map(str, cells))} |")

    yield add
    print("", "", *rows, sep="\n")


def test_some_model_reaches_every_kind():
    assert all_kinds() - {word for kind in reached() for word in kind.split(" with ")} == set()


@pytest.mark.parametrize(("name", "choice", "kinds"), covering())
def test_a_candidate_is_calibrated(name, choice, kinds, monkeypatch, report):
    ran, sample = Counter(), fc.Model.sample

    def counted(*arguments, **options):
        ran.update(kinds_of(fit := sample(*arguments, **options)))
        return fit

    monkeypatch.setattr(fc.Model, "sample", counted)
    result = calibrated(name, lambda model: candidate(model, choice), monkeypatch)
    if min(ran[kind] for kind in kinds) < REPLICATES:  # now and then the data lead the planner to another form
        more = calibrated(name, lambda model: candidate(model, choice), monkeypatch, REPLICATES // 10, seed=2)
        ranks = {quantity: np.append(found, more.ranks[quantity]) for quantity, found in result.ranks.items()}
        result = replace(result, ranks=ranks, sticky=result.sticky + more.sticky)
    report(name, {0: "first choice", "nuts": "NUTS"}.get(choice, f"alternative {choice}"), kinds, result)
    assert min(ran[kind] for kind in kinds) >= REPLICATES, ran
    assert largest_score(result) < Z_LIMIT, result


def test_the_choice_of_pilot_runs_is_calibrated(monkeypatch, report):
    """No first choice is let off, so the winner depends on the warm-up's own draws."""
    monkeypatch.setattr("fullcond.run.pilot._is_evidently_fine", lambda *_: False)
    monkeypatch.setattr("fullcond.run.pilot._PilotResult.is_good_enough", False)
    result = calibrated("regression", "auto", monkeypatch)
    report("regression", "the choice of forced pilot runs", ["the pilot runs"], result)
    assert largest_score(result) < Z_LIMIT, result


def test_a_lost_jacobian_is_caught(monkeypatch, report):
    correct = Unconstrained.place

    def careless(self, position, lowering):
        placed = correct(self, position, lowering)
        return replace(placed, log_weight=placed.log_weight.scaled(0))

    monkeypatch.setattr(Unconstrained, "place", careless)
    result = calibrated("collapsed gamma", lambda model: candidate(model, 0), monkeypatch)
    report("collapsed gamma", "first choice", ["**wrong on purpose:** no Jacobian"], result)
    assert largest_score(result) > Z_LIMIT
