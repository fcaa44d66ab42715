"""Every derivation of the exercise bank can be handed back, and every line of it is right."""

import pytest

from fullcond import exercises
from teach.test_round_trip import assert_read_back, nodes_of


@pytest.mark.parametrize("name", exercises.names())
def test_an_exercises_derivations_are_read_back(name):
    model = exercises.load(name).model
    for node in nodes_of(model):
        assert_read_back(model, node)
