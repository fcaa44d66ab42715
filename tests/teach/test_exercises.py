import re

import pytest

import fullcond as fc
from fullcond import exercises
from fullcond.cli import main


def slipped(solution):
    """The solution with a term doubled or, if it has no sum, a product made a sum or a precision a variance."""
    for right, wrong in [
        (r"var = ", "var = 2 * "),
        (r"(.*) \+ ", r"\1 + 2 * "),
        (r"(.*) \* ", r"\1 + "),
        (r"(.*), (?!\))", r"\1, 2 * "),
        (r"\(", "(2 * "),
    ]:
        if re.search(right, solution):
            return re.sub(right, wrong, solution, count=1)
    raise AssertionError(solution)


@pytest.mark.parametrize("name", exercises.names())
def test_a_solution_is_right_and_a_slip_is_not(name):
    exercise = exercises.load(name)
    for number, question in enumerate(exercise.questions, 1):
        verdict = exercise.check(number, question.solution)
        assert verdict.ok, verdict
        assert str(exercise.check(number, slipped(question.solution))).startswith("Not right"), question
    assert exercise.solution().latex.count("As an answer") == len(exercise.questions)


@pytest.mark.parametrize("name", ["hierarchical-variances", "g-prior", "multivariate-normal", "occupancy", "lasso"])
def test_a_derivation_is_an_answer_as_it_is_printed(name):
    exercise = exercises.load(name)
    for question in exercise.questions:
        derivation = question.derivation(exercise.model)
        assert exercise.check(question.node, str(derivation)).ok
        assert exercise.check(question.node, derivation.latex).ok


def test_an_exercise_keeps_its_solution_until_asked(capsys):
    assert main(["exercise"]) == 0
    assert len(set(capsys.readouterr().out.split()) & set(exercises.names())) >= 50
    assert main(["exercise", "pumps"]) == 0
    assert main(["exercise", "pumps", "lambda", "dgamma(alpha + y[i], beta + 1)"]) == 1
    assert "beta + t[i]" not in capsys.readouterr().out + repr(exercises.load("pumps").questions)
    assert main(["exercise", "pumps", "1", "dgamma(alpha + y[i], beta + t[i])"]) == 0
    assert main(["exercise", "pumps", "1", "--solution"]) == 0
    assert "Gamma(shape = alpha + y[i], rate = beta + t[i])" in capsys.readouterr().out


def test_an_answer_must_hold_for_other_data():
    assert not exercises.load("poisson-gamma").check("theta", "dgamma(a + 21, b + 6)").ok


@pytest.mark.parametrize(
    ("ask", "expected"),
    [
        (lambda: exercises.load("pump"), "Did you mean `pumps`"),
        (lambda: exercises.load("../pumps"), "no exercise"),
        (lambda: exercises.load("pumps").check("mu", "dexp(1)"), "asks for `lambda[i]`, `beta`, `alpha`"),
        (lambda: exercises.load("pumps").solution(4), "not for `4`"),
    ],
)
def test_bad_requests_are_refused(ask, expected):
    with pytest.raises(fc.FullcondError, match=re.escape(expected)):
        ask()
