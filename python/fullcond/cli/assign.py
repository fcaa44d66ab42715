"""`fullcond assign` and `fullcond mark`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fullcond.arguments import count
from fullcond.cli.inputs import AddCommand
from fullcond.cli.teach import printable
from fullcond.errors import FullcondError

if TYPE_CHECKING:
    from fullcond.assignments import Assignment
    from fullcond.assignments.scripts import Script

_MOST_SHOWN = 5


def register(add_command: AddCommand) -> None:
    assign = add_command("assign", _assign, "write an assignment's handouts, notebooks, solutions and tests")
    mark = add_command("mark", _mark, "mark an assignment's scripts, with feedback and a gradebook")
    for parser, default in ((assign, "NAME"), (mark, "NAME-marks")):
        add = parser.add_argument
        add("assignment", metavar="NAME.toml", type=Path, help="the assignment")
        add("--out", type=Path, metavar="FOLDER", help=f"where to write (default: {default})")
        add("--force", action="store_true", help="replace the files that are already there")
    add = mark.add_argument
    about = "a folder with a file or a folder for each student; or one file, whose feedback is printed"
    add("scripts", metavar="SCRIPTS", type=Path, nargs="+", help=about)
    add("--student", metavar="NAME", help="all the files are this student's")
    add("--gradescope", type=Path, metavar="FILE", help="mark one submission, and write only its results.json")
    add("--cores", type=int, default=os.cpu_count() or 1, metavar="N", help="use at most this many processes")


def _folder(arguments: argparse.Namespace, suffix: str) -> Path:
    folder: Path = arguments.out or Path(arguments.assignment.stem + suffix)
    if folder.exists() and any(folder.iterdir()) and not arguments.force:
        raise FullcondError(
            f"`{folder}` has files in it. Name another folder with --out, or replace them with --force."
        )
    return folder


def _assign(arguments: argparse.Namespace) -> int:
    from fullcond.assignments import load
    from fullcond.assignments.setting import set_out

    assignment, folder = load(arguments.assignment), _folder(arguments, "")
    set_out(assignment, folder)
    print(f"{assignment.title}: {len(assignment.tasks)} questions, {assignment.out_of:g} points.")
    print(
        f"Hand out the folders in {folder / 'students'}." if assignment.students else f"Hand out {folder / 'handout'}."
    )
    for number, variant in enumerate(assignment.variants(assignment.students[0]) if assignment.students else (), 1):
        if variant.data == assignment.exercises[number - 1].data:
            print(f"The observations of exercise {number} are tied to one another, so they are not varied.")
    print(f"Keep {folder / 'solutions.html'} and {folder / 'tests'} to yourself.")
    return 0


def _mark(arguments: argparse.Namespace) -> int:
    from fullcond.assignments import load, reporting
    from fullcond.assignments.pages import write
    from fullcond.assignments.scripts import score_all, scripts_in

    assignment = load(arguments.assignment)
    is_one = len(arguments.scripts) == 1 and arguments.scripts[0].is_file() and not arguments.out
    only = arguments.student or ("submission" if arguments.gradescope else "")
    folder = arguments.gradescope or (None if is_one else _folder(arguments, "-marks"))
    if folder and any(
        folder.resolve().is_relative_to(path.resolve()) for path in (*arguments.scripts, arguments.assignment)
    ):
        raise FullcondError(f"`{folder}` would be among the inputs. Keep the scripts in a folder of their own.")
    scripts = scripts_in(arguments.scripts, assignment.students, only)
    if not arguments.gradescope and not any(script.files for script in scripts):
        raise FullcondError(f"There are no scripts in `{arguments.scripts[0]}`.")
    score_all(assignment, scripts, count("cores", arguments.cores))
    if arguments.gradescope:
        write(arguments.gradescope, reporting.for_gradescope(scripts[0]))
    elif folder:
        reporting.report(assignment, scripts, folder)
        _summarise(assignment, scripts, folder)
    else:
        (script,) = (script for script in scripts if script.files)
        for line in [*"\n".join(map(str, script.scores)).splitlines(), *script.to_review]:
            print(printable(line))
    return 0


def _summarise(assignment: Assignment, scripts: Sequence[Script], folder: Path) -> None:
    from fullcond.assignments.reporting import mistakes

    totals = [script.total for script in scripts if script.total is not None]
    mean = f" The mean is {sum(totals) / len(totals):.2f} of {assignment.out_of:g}." if totals else ""
    print(f"Marked {len(totals)} of {len(scripts)} scripts.{mean}")
    for number, cause, students in mistakes(scripts)[:_MOST_SHOWN]:
        print(f"{len(students):5} in question {number}: {printable(cause)}")
    print(f"{sum(bool(script.to_review) for script in scripts)} to review. Open {folder / 'class.html'}.")
    print(f"The marks are in {folder / 'gradebook.csv'}.")
