import numpy as np
import pytest

from fullcond.engine import numpy_engine, rust_engine
from fullcond.engine.compiler import function


@pytest.fixture(params=[numpy_engine, rust_engine], ids=["numpy", "rust"], scope="session")
def evaluate(request):
    """A vector's values, given those of one input."""

    def run(vector, node, values):
        return request.param.Machine(function([node], vector)).evaluate(np.atleast_2d(np.asarray(values, float)))[0]

    return run
