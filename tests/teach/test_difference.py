import numpy as np

from fullcond.teach.checking.difference import Difference
from teach.classroom import model


def difference(truth, given):
    trial = model("normal")._teacher.trial_models.actual()
    points = np.linspace(0.5, 33, 9)[:, None] + trial.states[:, 0] % 1
    return Difference(trial, truth, given, trial.states, points)


def log_chance(states, x):
    return -np.logaddexp(0, x)


def test_a_term_that_is_constant_in_the_node_is_no_difference():
    assert difference(log_chance, lambda states, x: log_chance(states, x) + states[:, 1] ** 2).ok


def test_a_slight_difference_is_found_and_placed():
    found = difference(log_chance, lambda states, x: log_chance(states, x) + 1e-8 * (x > 20))
    assert not found.ok
    assert found.is_within(1e-7)
    assert (found.wrong == (found.points > 20)).all()


def test_digits_lost_by_a_right_formula_are_no_difference():
    found = difference(log_chance, lambda states, x: np.log(1 - 1 / (1 + np.exp(-x))))
    assert np.abs(found.error).max() > 1e-4
    assert found.ok
