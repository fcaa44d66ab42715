"""Importance weights."""

import numpy as np
import pytest

from fullcond.plan.t_mixture import TMixture
from fullcond.search.weighing import Weighted


@pytest.mark.parametrize("offset", [0, -3e15, -1e17])
def test_weights_add_up_to_one_however_low_the_density(offset):
    mixture = TMixture(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1)))
    weighted = Weighted(mixture, np.zeros((1000, 1)), offset - 64.0 * np.arange(1000))
    assert weighted.weights.sum() == pytest.approx(1)
