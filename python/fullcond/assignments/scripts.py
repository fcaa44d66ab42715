"""Students' scripts, as they hand them in: found, read and scored. Nothing in a script is run."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fullcond.assignments.assignment import Assignment
from fullcond.assignments.scoring import Score, Task, is_blank
from fullcond.errors import FullcondError
from fullcond.teach.checking.marking import LARGEST_FILE, files_in, in_words, text_of

_LARGEST_NOTEBOOK = 50_000_000  # bytes, since plots are saved in it
_SCRIPTS_PER_WORKER = 40  # at least, to repay its start
_HEADING = re.compile(
    r"[\s#%*_']*(?:\\\w+\*?\{)?(?:(?i:question) *(\d{1,4})\b|Q(\d{1,4})(?=[.:)]\s|[.:)]?\s*$))[\s.:)*_}-]*"
)
_ANSWER = re.compile(r"(?m)^(?:def )?answer_(\d{1,4})\b")
_HANDED_OUT = re.compile(r"handout\.html|assignment\.json|model\d+\.bug|data\d+\.json")
_FUNCTION = "This is Python code, which `fullcond mark` does not run. Grade it with otter-grader or nbgrader."
_TO_REVIEW = {"error": "unreadable"} | {
    each: each for each in ("not marked", "two answers", "not named", "not derived")
}


@dataclass
class Script:
    """All that one student handed in. Its `lines` each have the number of the question they stand under, or 0."""

    student: str
    files: list[Path] = field(default_factory=list)
    lines: list[tuple[int, str]] = field(default_factory=list)
    functions: set[int] = field(default_factory=set)  # the questions that are answered in Python
    problems: list[str] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)  # none if no file could be read

    @property
    def total(self) -> float | None:
        return round(sum(score.points for score in self.scores), 2) if self.scores else None

    @property
    def to_review(self) -> list[str]:
        """Why a person should look at it."""
        doubts = [f"Question {s.number}: {_TO_REVIEW[s.result]}." for s in self.scores if s.result in _TO_REVIEW]
        missing = [s.number for s in self.scores if s.result == "missing" and not is_blank(self.under({0, s.number}))]
        if missing or (self.scores and all(score.result == "missing" for score in self.scores)):
            doubts.append(f"No answer was found{f' to {str(missing)[1:-1]}' if missing else ''}.")
        if self.scores and (last := max(number for number, _ in self.lines)) > len(self.scores):
            doubts.append(f"It has a heading for question {last}, which was not set.")
        several = [f"{len(self.files)} files were taken as one script."] if len(self.files) > 1 else []
        return [*self.problems, *several, *doubts]

    def under(self, numbers: set[int]) -> str:
        """The text under these questions. Other lines are left empty, so that each keeps its number."""
        return "\n".join(line if number in numbers else "" for number, line in self.lines)

    def add(self, file: Path) -> None:
        self.files.append(file)
        try:
            if file.suffix.lower() == ".ipynb":
                self._add_cells(_cells_of(text_of(file, _LARGEST_NOTEBOOK)))
            else:
                self._add_cells([text_of(file)])
        except (FullcondError, OSError) as error:
            self.problems.append(f"`{file.name}` was not read. {in_words(error)}")

    def _add_cells(self, cells: Sequence[str]) -> None:
        """Take what is given to `answer_1` and the rest or, if nothing is, all the text."""
        answers = {number: answer for cell in cells for number, answer in _answers_in(cell)}
        self.functions |= {number for number, answer in answers.items() if answer is None}
        text = "\n".join(f"# Question {n}\n{(each or '').strip()}" for n, each in answers.items()) or "\n".join(cells)
        if len(text) > LARGEST_FILE:
            raise FullcondError(f"It has more text than the limit of {LARGEST_FILE:,} characters.")
        number = 0
        for line in text.splitlines() or [""]:
            if heading := _HEADING.match(line):
                number, rest = int(heading[1] or heading[2]), line[heading.end() :]
                line = rest if re.search(r"~|∝|<-|\\sim|\u223c", rest) else f"# {line.lstrip('# ')}"
            self.lines.append((number, line))

    def scored(self, task: Task, tasks: Sequence[Task]) -> Score:
        """Score what is under a question's heading. Failing that, look in the rest of the exercise too."""
        if task.number in self.functions:
            return task.unscored("not marked", _FUNCTION)
        own = task.scored(self.under({task.number} if len(tasks) > 1 else {0, task.number}))
        if own.result not in ("missing", "error") or not (task.is_full_conditional or task.question.form == "sampler"):
            return own
        others = (t for t in tasks if t.exercise is task.exercise and not set(t.unknowns) & set(task.unknowns))
        wider = task.scored(self.under({0, task.number, *(other.number for other in others)}), is_own=False)
        return own if wider.result == "missing" and own.result == "error" else wider


def _cells_of(notebook: str) -> list[str]:
    try:
        return ["".join(cell["source"]) for cell in json.loads(notebook)["cells"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise FullcondError("It is not a Jupyter notebook. Save it again from Jupyter.") from None


def _answers_in(cell: str) -> Iterator[tuple[int, str | None]]:
    """The number and text of each `answer_1 = "..."`, by parsing alone. One that takes running has no text."""
    if not (numbers := _ANSWER.findall(cell)):
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # LaTeX in a string has escapes that Python does not know
            statements = ast.parse(re.sub(r"(?m)^[%!](?=\w)", "#", cell)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        yield from ((int(number), cell) for number in numbers)
        return
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(value)):
                answer: str | None = "" if value is ... else str(value)
            case ast.FunctionDef(name, body=[ast.Expr(ast.Constant())]):  # the notebook's own blank
                answer = ""
            case ast.Assign([ast.Name(name)]) | ast.FunctionDef(name):
                answer = None
            case _:
                continue
        if found := _ANSWER.fullmatch(name):
            yield int(found[1]), answer


def scripts_in(paths: Sequence[Path], students: Sequence[str], only: str = "") -> list[Script]:
    """A script for each file or folder directly in these folders, and for each student who handed nothing in.
    If there is `only` one student, all the files are theirs.
    """
    files = defaultdict[str, list[Path]](list, {student: [] for student in ([only] if only else students)})
    for path in paths:
        for file in files_in([path]):
            if _HANDED_OUT.fullmatch(file.name):
                continue
            files[only or _owner(Path(file.name) if file == path else file.relative_to(path), students)].append(file)
    scripts = [Script(student) for student in files]
    for script in scripts:
        for file in files[script.student]:
            script.add(file)
        if not script.files:
            script.problems.append("Nothing was handed in.")
        elif students and not only and script.student not in students:
            script.problems.append("This name is not in the list of students.")
    return scripts


def _owner(file: Path, students: Sequence[str]) -> str:
    """The one student whose name is in a file's path, as in Canvas's and Moodle's downloads; or else its first part."""
    present = (student for student in students if student.lower() in str(file).lower())
    named = [each for each in present if re.search(rf"(?i)(?<![^\W_]){re.escape(each)}(?![^\W_])", str(file))]
    if named and all(student in max(named, key=len) for student in named):
        return max(named, key=len)
    return file.parts[0] if len(file.parts) > 1 else file.stem


def score_all(assignment: Assignment, scripts: Sequence[Script], cores: int) -> None:
    """Give each script that was read its scores, in several processes if the class is large."""
    read = [script for script in scripts if script.lines]
    workers = min(cores, len(read) // _SCRIPTS_PER_WORKER) or 1
    shares = [read[k::workers] for k in range(workers)]
    with ProcessPoolExecutor(workers) if workers > 1 else nullcontext() as pool:
        for share, scores in zip(
            shares, (pool.map if pool else map)(partial(_scores, assignment), shares), strict=True
        ):
            for script, own in zip(share, scores, strict=True):
                script.scores = own


def _scores(assignment: Assignment, scripts: Sequence[Script]) -> list[list[Score]]:
    """Where numbers may be typed in, they are those of the student's own variant."""
    scores, is_general = [], all(task.question.general for task in assignment.tasks)
    for script in scripts:
        has_variant = not is_general and script.student in assignment.students
        tasks = assignment.tasks_of(assignment.variants(script.student)) if has_variant else assignment.tasks
        scores.append([script.scored(task, tasks) for task in tasks])
    return scores
