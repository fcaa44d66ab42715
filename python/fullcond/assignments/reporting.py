"""What `fullcond mark` writes: a gradebook, each student's feedback, the class's mistakes, and Gradescope's results."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fullcond.assignments.assignment import Assignment
from fullcond.assignments.pages import file_names, rendered, write
from fullcond.assignments.scoring import Score
from fullcond.assignments.scripts import Script
from fullcond.results.io.files import spreadsheet_text

_NOT_A_CAUSE = ("The family is right", "With other numbers", "It is right for", "Not right:", "For example", "Read as")


def report(assignment: Assignment, scripts: Sequence[Script], folder: Path) -> None:
    names = file_names(script.student for script in scripts)
    for script in scripts:
        page = rendered("feedback.html", assignment=assignment, script=script)
        write(folder / "feedback" / f"{names[script.student]}.html", page)
    write(folder / "gradebook.csv", _gradebook(assignment, scripts))
    page = rendered("class.html", assignment=assignment, scripts=scripts, names=names, mistakes=mistakes(scripts))
    write(folder / "class.html", page)


def _gradebook(assignment: Assignment, scripts: Sequence[Script]) -> str:
    """CSV with the byte order mark by which Excel knows UTF-8. What was not marked is empty, and not 0."""
    writer = csv.writer(stream := io.StringIO())
    writer.writerow(["student", *(f"question {task.number}" for task in assignment.tasks), "total", "out of", "review"])
    for script in scripts:
        points = ["" if score.result == "not marked" else f"{round(score.points, 2):g}" for score in script.scores]
        total = "" if script.total is None or "" in points else f"{script.total:g}"
        row = [script.student, *(points or [""] * len(assignment.tasks)), total, f"{assignment.out_of:g}"]
        writer.writerow(map(spreadsheet_text, [*row, " ".join(script.to_review)]))
    return "\ufeff" + stream.getvalue()


def mistakes(scripts: Sequence[Script]) -> list[tuple[int, str, list[str]]]:
    """Each mistake's question, its description and the students who made it, with the commonest first."""
    students = defaultdict[tuple[int, str], list[str]](list)
    for script in scripts:
        for score in script.scores:
            if not score.ok and score.result not in ("missing", "not marked"):
                students[score.number, _cause(score)].append(script.student)
    return sorted(((*key, names) for key, names in students.items()), key=lambda each: (-len(each[2]), each[0]))


def _cause(score: Score) -> str:
    cause = next((words for words in score.findings if not words.startswith(_NOT_A_CAUSE)), "Not diagnosed.")
    return re.sub(r"^Line \d+: ", "", cause)


def for_gradescope(script: Script) -> dict[str, object]:
    """The contents of results.json, as Gradescope's autograder specification gives them."""
    tests = [
        {
            "name": f"Question {score.number}",
            "number": str(score.number),
            "score": round(score.points, 4),
            "max_score": score.out_of,
            "output": "\n".join([score.headline, *score.findings]),
            "output_format": "text",
        }
        for score in script.scores
    ]
    return {"score": script.total or 0, "output": "\n".join(script.to_review), "output_format": "text", "tests": tests}
