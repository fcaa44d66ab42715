"""Every derivation can be handed back, for each conjugate pair, exercise and example, and every line of it is right."""

import inspect

import pytest

import fullcond as fc
from conditionals import test_closed_forms as pairs
from fullcond import examples, exercises
from teach import classroom, test_reading
from teach.test_round_trip import assert_read_back, nodes_of

UNREADABLE = {
    "test_gamma_intrinsic_car": "uses lists of neighbours that it does not define",
    "test_gamma_proper_car": "uses lists of neighbours that it does not define",
    "geyser": "uses a label that it does not define",
}


def assert_all_read_back(model):
    for node in nodes_of(model):
        assert_read_back(model, node)


@pytest.mark.parametrize("name", exercises.names())
def test_an_exercise(name):
    assert_all_read_back(exercises.load(name).model)


@pytest.mark.parametrize("name", examples.names())
def test_an_example(name):
    if name in UNREADABLE:
        pytest.xfail(UNREADABLE[name])
    assert_all_read_back(fc.Model.from_bugs(*examples.files(name)))


@pytest.mark.parametrize("name", [*classroom.MODELS, *test_reading.MODELS])
def test_a_classroom_model(name):
    assert_all_read_back(test_reading.model_named(name))


@pytest.mark.parametrize(
    "name",
    [name for name, test in vars(pairs).items() if name.startswith("test_") and not inspect.signature(test).parameters],
)
def test_a_pair(name, monkeypatch):
    """Each model of the pairs' own tests, with the last data that it is given."""
    if name in UNREADABLE:
        pytest.xfail(UNREADABLE[name])
    models = {}

    def note(code, posterior, shift=0, **data):
        models[code] = fc.Model.from_bugs(code, data)

    monkeypatch.setattr(pairs, "assert_posterior", note)
    getattr(pairs, name)()
    for model in models.values():
        assert_all_read_back(model)
