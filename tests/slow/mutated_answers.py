"""`make test-slow`: no wrong verdict in 20,000, with each problem at every scale, in 3 to 10,000 rows.

`ROUNDS=1` in the environment makes a shorter run, and `SEED` another one.
"""

import os
import re
import time
from collections import Counter

import numpy as np
import pytest

import fullcond as fc
from fullcond import exercises
from teach.mutation import ROWS, SCALES, marked
from teach.problems import PROBLEMS

ROUNDS, SEED = int(os.environ.get("ROUNDS", "10")), int(os.environ.get("SEED", "0"))


@pytest.fixture(scope="module")
def totals():
    counts, start = Counter(), time.process_time()
    yield counts
    print(f"\n{dict(counts)} in {time.process_time() - start:.0f} CPU seconds")


def assert_marked_rightly(name, problem, rounds, totals):
    rng, faults = np.random.default_rng([SEED, *name.encode()]), []
    for _ in range(rounds):
        for scale, rows in zip(SCALES, rng.permutation(ROWS), strict=True):
            counts, found = marked(problem, scale, int(rows), rng)
            totals.update(counts + Counter({"wrong verdicts": len(found)}))
            faults += found
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", PROBLEMS)
def test_no_verdict_is_wrong(name, totals):
    assert_marked_rightly(name, PROBLEMS[name], ROUNDS, totals)


@pytest.mark.parametrize("name", exercises.names())
def test_the_exercises_are_marked_alike_at_every_scale(name, totals):
    """Their solutions have constant factors, so a change is a slip only if it fails on the exercise's own data."""
    exercise, answers = exercises.load(name), {}
    for question in exercise.questions:
        if (
            isinstance(question.node, str)
            and not question.integrate
            and question.form in ("distribution", "log_kernel")
        ):
            text = question.solution if question.form == "distribution" else f"logkernel({question.solution})"
            answers[question.node] = [text]

    def is_slip(node, text):
        try:
            return not exercise.model.check(node, text).ok
        except fc.FullcondError:
            return False

    has_measurements = np.nan_to_num(np.array(exercise.data.get("y", 0), float) % 1).any()
    problem = {"model": exercise.code, "data": exercise.data, "answers": answers, "is_slip": is_slip}
    problem["units"] = {"y": 1} if has_measurements and "dinterval" not in exercise.code else {}
    names_a_row = any(re.search(r"\[\d", node) for node in answers)
    problem["resized"] = bool(problem["units"]) and np.ndim(exercise.data.get("n")) == 0 and not names_a_row
    assert_marked_rightly(name, problem, max(1, ROUNDS // 5), totals)
