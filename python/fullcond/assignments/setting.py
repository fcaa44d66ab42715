"""What `fullcond assign` writes: the students' handouts and notebooks, the solutions, and otter-grader's tests."""

from __future__ import annotations

import pprint
from pathlib import Path

from fullcond.assignments.assignment import Assignment
from fullcond.assignments.pages import file_names, rendered, write
from fullcond.assignments.scoring import Task
from fullcond.errors import FullcondError
from fullcond.exercises import Exercise, Table
from fullcond.results.report import derivations_in_html

_BLANK_TEXT = 'answer_{} = r"""\n...\n"""'
_BLANK_SWEEP = "# Update each unknown in `state`. Or write the updates as text, as for a conditional.\n"
_BLANK_SWEEP += "def answer_{}(state, rng):\n    ..."


def set_out(assignment: Assignment, folder: Path) -> None:
    """Write all the files, once the lecturer's own solutions have passed."""
    worked = {}
    for task in assignment.tasks:
        if task.question.solution and not (score := assignment.check(task.number, task.question.solution)).ok:
            raise FullcondError(f"Your own solution does not get full marks. {score}")
        worked[task.number] = _worked(task)
    page = rendered("handout.html", assignment=assignment, exercises=assignment.exercises, student="", worked=worked)
    write(folder / "solutions.html", page)
    setup = _setup(assignment, assignment.exercises)
    for task in assignment.tasks:
        write(folder / "tests" / f"q{task.number}.py", rendered("otter.txt", task=task, setup=setup))
    _hand_out(assignment, assignment.exercises, "", folder / "handout")
    for student, name in file_names(assignment.students).items():
        _hand_out(assignment, assignment.variants(student), student, folder / "students" / name)


def _worked(task: Task) -> str:
    return derivations_in_html(lambda: task.question.derivation(task.exercise.model).markdown)


def _hand_out(assignment: Assignment, exercises: list[Exercise], student: str, folder: Path) -> None:
    values = {"assignment": assignment, "exercises": exercises, "student": student, "worked": {}}
    write(folder / "handout.html", rendered("handout.html", **values))
    write(folder / "answers.txt", rendered("answers.txt", **values))
    write(folder / "answers.ipynb", _notebook(assignment, exercises))
    write(folder / "assignment.json", assignment.public_table(exercises))
    for number, exercise in enumerate(exercises, 1):
        write(folder / f"model{number}.bug", exercise.code.strip() + "\n")
        write(folder / f"data{number}.json", dict(exercise.data))


def _setup(assignment: Assignment, exercises: list[Exercise]) -> str:
    table = pprint.pformat(assignment.public_table(exercises), width=110, compact=True, sort_dicts=False)
    return f"from fullcond.assignments import Assignment\n\nhomework = Assignment(\n{table}\n)"


def _notebook(assignment: Assignment, exercises: list[Exercise]) -> Table:
    """A notebook in format 4.5. Its checks carry the metadata that makes them nbgrader's tests."""
    cells = [_cell("title", rendered("introduction.md", assignment=assignment), "markdown")]
    cells += [_cell("setup", _setup(assignment, exercises), grade=False)]
    for number, exercise in enumerate(assignment.exercises, 1):
        about = f"## {exercise.title or f'Exercise {number}'}\n\n{exercise.statement}\n\n"
        about += f"```\n{exercise.code.strip()}\n```\n\nThis is `homework.exercises[{number - 1}].model`."
        cells += [_cell(f"exercise{number}", about, "markdown")]
        cells += [cell for task in assignment.tasks if task.exercise is exercise for cell in _cells_of(task)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


def _cells_of(task: Task) -> list[Table]:
    number, blank = task.number, _BLANK_SWEEP if task.question.form == "sampler" else _BLANK_TEXT
    return [
        _cell(f"question{number}", f"### Question {number}\n\n{task.wording}", "markdown"),
        _cell(f"answer{number}", blank.format(number)),
        _cell(f"q{number}", f"homework.points({number}, answer_{number})", grade=True, points=task.question.points),
    ]


def _cell(name: str, source: str, kind: str = "code", **nbgrader: float) -> Table:
    locked = {"grade_id": name, "locked": True, "solution": False, "task": False, "schema_version": 3}
    cell: Table = {"id": name, "cell_type": kind, "source": source}
    cell["metadata"] = {"nbgrader": locked | nbgrader} if nbgrader else {}
    return cell | ({"outputs": [], "execution_count": None} if kind == "code" else {})
