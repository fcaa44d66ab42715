"""`make test-slow`: no wrong verdict in 20,000, with each problem at every scale, in 3 to 10,000 rows.

`ROUNDS=1` in the environment makes a shorter run, and `SEED` another one.
"""

import os
import time
from collections import Counter

import numpy as np
import pytest

from teach.mutation import ROWS, SCALES, marked
from teach.problems import PROBLEMS

ROUNDS, SEED = int(os.environ.get("ROUNDS", "10")), int(os.environ.get("SEED", "0"))


@pytest.fixture(scope="module")
def totals():
    counts, start = Counter(), time.process_time()
    yield counts
    print(f"\n{dict(counts)} in {time.process_time() - start:.0f} CPU seconds")


@pytest.mark.parametrize("name", PROBLEMS)
def test_no_verdict_is_wrong(name, totals):
    rng, faults = np.random.default_rng([SEED, *name.encode()]), []
    for _ in range(ROUNDS):
        for scale, rows in zip(SCALES, rng.permutation(ROWS), strict=True):
            counts, found = marked(PROBLEMS[name], scale, int(rows), rng)
            totals.update(counts + Counter({"wrong verdicts": len(found)}))
            faults += found
    assert not faults, "\n".join(faults)
