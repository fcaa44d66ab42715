"""The rules of the automatic plan answer for themselves, and a fit's plan shows every move that ran."""

import re
from pathlib import Path

import numpy as np
import pytest

import fullcond as fc
from fullcond.plan.auto import RULES

LOGISTIC = "model { b ~ dnorm(0, 1); for (i in 1:3) { y[i] ~ dbern(ilogit(b * i)) } }", {"y": [0, 1, 1]}


def words(plan):
    return " ".join(str(plan).split())


def test_a_rule_that_declines_says_why():
    rules = fc.Model.from_bugs(*LOGISTIC).plan().rules
    assert list(rules) == [rule.propose.__name__ for rule in RULES]
    assert [name for name in rules if rules[name] == "yes"] == ["joint_proposal", "hamiltonian", "blocked_gibbs"]
    assert rules["exact_draws"] == "no: some continuous nodes cannot be integrated out"


def test_a_rule_with_no_rivals_ends_the_list():
    plan = fc.Model.from_bugs("model { rate ~ dgamma(2, 1); y ~ dpois(rate) }", {"y": 4}).plan()
    assert list(plan.rules.items())[-1] == ("conjugate", "yes")
    assert not plan.alternatives


def test_a_sweep_that_two_rules_propose_is_tried_once():
    code = """model {
      for (i in 1:20) { b[i] ~ dt(0, 1, 4); y[i] ~ dpois(exp(b[i])); z[i] ~ dbern(0.5); w[i] ~ dnorm(z[i], 1) }
    }"""
    plan = fc.Model.from_bugs(code, {"y": np.arange(20), "w": np.zeros(20)}).plan()
    assert plan.rules["collapsed_hamiltonian"] == plan.rules["hamiltonian"] == "yes"
    sweeps = [plan.steps, *(alternative() for alternative in plan.alternatives)]
    assert sum(any("Hamiltonian" in step.method for step in sweep) for sweep in sweeps) == 1


def test_rivals_rank_lower_than_the_rule_that_names_them():
    for rank, rule in enumerate(RULES):
        assert set(rule.rivals or ()) <= {later.propose for later in RULES[rank + 1 :]}


def test_the_manual_lists_the_rules_in_their_order():
    section = (Path(__file__).parents[2] / "docs" / "plans.md").read_text("utf-8").split("### Rules")[1]
    assert re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE) == [rule.propose.__name__ for rule in RULES]


@pytest.mark.parametrize("plan", ["nuts", "nuts-centred", "textbook"])
def test_a_named_plan_makes_no_move_of_its_own_between_modes(plan):
    model = fc.Model.from_bugs("model { m ~ dnorm(2, 1); y ~ dnorm(abs(m), 400) }", {"y": 10})
    fit = model.sample(2000, plan=plan, inits=[{"m": m} for m in (10, 10, 10, -10)], warmup=100, seed=1, cores=1)
    assert np.ptp(np.sign(fit["m"]), axis=1).max() == 0
    assert not fit.converged


def test_a_jump_is_a_step_of_the_fit_s_plan(tmp_path):
    fit = fc.Model.from_bugs("model { m ~ dnorm(0, 1); y ~ dnorm(abs(m), 400) }", {"y": 10}).sample(
        200, inits={"m": 10}, seed=1, cores=1
    )
    assert "jump" in fit.plan.steps[0].method
    fit.save(tmp_path / "saved.fit")
    assert words(fc.load(tmp_path / "saved.fit").plan) == words(fit.plan)
