"""`fullcond exercise`: the exercise bank."""

from __future__ import annotations

import argparse
from pathlib import Path

from fullcond.cli.inputs import AddCommand
from fullcond.errors import FullcondError

_USAGE = """
fullcond exercise NAME                 shows one
fullcond exercise NAME NODE "ANSWER"   marks your answer; the question's number will do for NODE
fullcond exercise NAME --solution      derives it"""


def register(add_command: AddCommand) -> None:
    parser = add_command("exercise", _run, "list the exercises, show one, or mark an answer")
    add = parser.add_argument
    add("name", metavar="NAME", nargs="?", help="leave it out for a list")
    add("node", metavar="NODE", nargs="?", help="the node that a question asks for, or the question's number")
    add("answer", metavar="ANSWER", nargs="?", help='such as "dgamma(a + sum(y), b + n)"')
    add("--solution", action="store_true", help="derive the answer")
    add("--out", type=Path, metavar="FILE", help="write the solution to a .tex, .md or text file")


def _run(arguments: argparse.Namespace) -> int:
    from fullcond import exercises

    wants_solution = arguments.solution or arguments.out
    if arguments.name is None:
        if wants_solution:
            raise FullcondError(f"Say which exercise:{_USAGE}")
        for topic, members in exercises.by_topic().items():
            print(topic, *(f"  {exercise.name:26}{exercise.title}" for exercise in members), "", sep="\n")
        print(_USAGE.lstrip())
        return 0
    exercise, status = exercises.load(arguments.name), 0
    if arguments.answer is not None:
        verdict = exercise.check(arguments.node, arguments.answer)
        status = 0 if verdict.ok else 1
        print(verdict)
    elif not wants_solution:
        if arguments.node is not None:
            raise FullcondError(f"Give your answer for {exercise.question(arguments.node)} too:{_USAGE}")
        print(exercise)
    if arguments.out:
        exercise.solution(arguments.node).save(arguments.out)
    elif arguments.solution:
        print(exercise.solution(arguments.node))
    return status
