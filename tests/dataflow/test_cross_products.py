import numpy as np
import pytest

from fullcond.compiler import rust_engine
from fullcond.compiler.instructions import function
from fullcond.dataflow.cross_products import CrossProducts
from fullcond.dataflow.jacobian import Entries
from fullcond.dataflow.vector import Input, Vector


@pytest.mark.parametrize("many_entries", [10, 500_000])
@pytest.mark.parametrize(("precisions", "dense_columns"), [(1, 8), (3, 0), (2000, 8)])
def test_dense_and_tabulated_terms_add_up_to_the_product(precisions, dense_columns, many_entries, monkeypatch):
    monkeypatch.setattr("fullcond.dataflow.cross_products._MANY_ENTRIES", many_entries)
    rng, height, every = np.random.default_rng(precisions), 2000, np.arange(2000)
    matrix = rng.normal(size=(height, 30)) * (rng.random((height, 30)) < np.where(np.arange(30) % 4, 0.05, 0.9))
    rows, columns = np.tile(np.nonzero(matrix), 2)  # each entry comes in two halves
    unknown, multiples, values = (
        Input("precision", precisions),
        rng.gamma(2, size=height),
        rng.gamma(2, size=precisions),
    )
    weights = Entries(every, every, unknown.at(every % precisions).scaled(multiples))

    products = CrossProducts(Entries(rows, columns, Vector(matrix[rows, columns] / 2)), weights)
    found, (cells, sums) = np.zeros((30, 30)), products.entries(30)
    found[cells % 30, cells // 30] = rust_engine.Machine(function([unknown], sums)).evaluate([values])[0]
    assert len(products.dense) == dense_columns
    assert found == pytest.approx(np.tril(matrix.T * multiples * values[every % precisions] @ matrix))
    assert {30 * min(place) + max(place) for place in products.pattern.T} == set(cells)
