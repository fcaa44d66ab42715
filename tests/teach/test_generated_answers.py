"""Answers for awkward random models: one made from the log joint must pass, and one changed a little must not."""

from dataclasses import replace

import numpy as np
from hypothesis import HealthCheck, Phase, assume, given, note, settings
from hypothesis import strategies as st

import fullcond as fc
from fullcond.distributions import Beta, Gamma, Normal
from support.identities import NoStateError, simulated
from support.random_models import DATA, models

FAMILIES = {"normal": Normal, "gamma": Gamma, "beta": Beta}


def assert_marked_rightly(tried, node, rng):
    variable, _, index = node.partition("[")
    place = tuple(int(k) - 1 for k in index[:-1].split(",")) if index else ()
    unknown = {update.node.partition("[")[0] for update in tried.steps(1).sweeps(1)}

    def log_joint(x, state):
        values = {name: np.array(state[name], float) for name in unknown}
        values[variable][place] = x
        for nodes in forward:  # so that they are integrated out
            values[nodes.factor.variable.name].flat[nodes.factor.elements.ravel()] = np.nan
        return tried.log_density(values)

    def conditional(state):
        return tried.conditional(node, {name: state[name] for name in unknown})

    steps = tried.plan("textbook").steps
    forward = [nodes for step in steps if "from the model" in step.method for nodes in step.nodes]
    assert tried.check(node, log_kernel=log_joint).ok
    found = conditional(tried.steps(1).sweeps(1)[-1].state)
    if found.family != "categorical" or np.count_nonzero(found.params["p"]) > 1:  # else every kernel is the same
        assert not tried.check(node, log_kernel=lambda x, state: log_joint(x, state) + 0.01 * np.sin(x)).ok
    if family := FAMILIES.get(found.family):
        name = rng.choice(list(found.params))

        def law(state, change=1.0):
            right = family(**conditional(state).params)
            return replace(right, **{name: getattr(right, name) * change + change - 1})

        assert tried.check(node, law).ok
        assert not tried.check(node, lambda state: law(state, 1.001)).ok


@settings(
    max_examples=3,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(models(), st.integers(0, 2**32))
def test_generated_right_answers_pass_and_mutated_ones_fail(written, seed):
    note(written.code)
    rng = np.random.default_rng(seed)
    try:
        tried = fc.Model.from_bugs(written.code, simulated(written.code, DATA, written.observed, rng)[0])
    except NoStateError:
        assume(False)
    assert str(tried.explain())
    steps = [step for step in tried.plan("textbook").steps if "from the model" not in step.method]
    nodes = [n.factor.node_name(row) for step in steps for n in step.nodes if not n.factor.event for row in n.members]
    assume(nodes)
    assert_marked_rightly(tried, rng.choice(nodes), rng)
