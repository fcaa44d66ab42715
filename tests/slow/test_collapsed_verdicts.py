"""Verdicts on blocks and collapsed conditionals are right whatever the scale and amount of the data."""

from contextlib import suppress
from itertools import permutations

import numpy as np
import pytest

import fullcond as fc
from fullcond import exercises
from fullcond.conditionals.patterns import DeclinedError
from fullcond.dataflow.symbols import Table
from fullcond.dataflow.vector import Vector
from fullcond.graph.rows import ONE_ROW
from fullcond.teach.evaluating import compiled
from fullcond.teach.integrating.elimination import Elimination
from fullcond.teach.integrating.names import Names
from fullcond.teach.integrating.reference import log_marginal
from teach.test_integrating import ANSWERS, MODELS


@pytest.mark.parametrize("n", [3, 40, 3000])
@pytest.mark.parametrize(("centre", "spread"), [(0, 1e-6), (0, 1), (1000, 1), (0, 1e6), (1e6, 1e3)])
@pytest.mark.parametrize(
    ("name", "node", "out", "answer", "slips"), [each for each in ANSWERS if "x" in MODELS[each[0]][1]]
)
def test_right_passes_and_each_slip_fails(name, node, out, answer, slips, centre, spread, n):
    (code, data), rng = MODELS[name], np.random.default_rng(n)
    rows = {"n": n, "x": rng.normal(size=n), "y": rng.normal(centre, spread, n), "g": np.arange(n) % 3 + 1}
    model = fc.Model.from_bugs(f"model {{ {code} }}", data | rows)
    assert model.check(node, answer, integrate=out).ok
    for right, wrong in slips.items():
        assert not model.check(node, answer.replace(right, wrong), integrate=out).ok, right


@pytest.mark.parametrize("name", exercises.names())
def test_printed_posteriors_cancel_their_nodes_out_of_the_joint(name):
    """The joint over the printed posteriors is the same at any value of the nodes as at the reference's centre."""
    trial = exercises.load(name).model._teacher.trial_models.actual()
    graph, latent = trial.graph, trial.derivations.latent[:5]
    for first, second in [(latent, []), *(([a], [b]) for a, b in permutations(latent, 2))]:
        elimination = Elimination(trial.derivations, Names(graph))
        with suppress(DeclinedError):
            elimination.integrate(first).integrate(second)
        if any(stage.posterior is None for stage in elimination.stages):
            continue
        terms = [graph.log_density(graph.posterior_factors), -log_marginal(elimination)]
        for stage in elimination.stages:
            value, rows = stage.members[0].target, stage.members[0].rows
            if stage.block:
                stacked = Vector.joined([graph.inputs[member].output for member in stage.members])
                value, rows = Table("block", (len(stacked),), stacked).at(), ONE_ROW
            terms.append(-graph.lowering.scalar(stage.posterior.log_density(value), rows))
        found = compiled(graph, Vector.joined(terms))(trial.states[:3])
        assert (np.abs(found.sum(axis=1)) < 1e-7 * np.abs(found).sum(axis=1)).all()
