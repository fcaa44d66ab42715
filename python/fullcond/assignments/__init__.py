"""Assignments: exercises with points and conventions, in one TOML file, to be set and marked.

Examples:
    >>> from fullcond.assignments import Assignment
    >>> homework = Assignment({"title": "Counts", "exercises": [{"name": "poisson-gamma", "points": 3}]})
    >>> homework.check(1, "dgamma(a + sum(y), b)").points
    2.0
"""

from fullcond.assignments.assignment import Assignment, load
from fullcond.assignments.scoring import Score

__all__ = ["Assignment", "Score", "load"]
