"""Students' scripts, as they hand them in: found, read and scored. Nothing in a script is run."""

from __future__ import annotations

import ast
import json
import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from fullcond.assignments.assignment import Assignment
from fullcond.assignments.scoring import Score, Task, is_blank
from fullcond.errors import FullcondError
from fullcond.teach.marking.files import LARGEST_FILE, files_in, read_text
from fullcond.teach.wording import error_in_words

_LARGEST_NOTEBOOK = 50_000_000  # bytes, since plots are saved in it
_SCRIPTS_PER_WORKER = 40  # at least, to repay its start
_HEADING = re.compile(
    r"[\s#%*_']*(?:\\\w+\*?\{)?(?:(?i:question) *(\d{1,4})\b|Q(\d{1,4})(?=[.:)]\s|[.:)]?\s*$))[\s.:)*_}-]*"
)
_ANSWER = re.compile(r"(?m)^(?:def )?answer_(\d{1,4})\b")
_HANDED_OUT = re.compile(r"handout\.html|assignment\.json|model\d+\.bug|data\d+\.json")
_HANDED_OUT_CELL = re.compile(r"Run the next cell first|homework = Assignment\(|This is `homework\.exercises")
_HANDED_OUT_LINE = re.compile(r"(?m)^(Give .* points?\)|homework\.points\(\d+, answer_\d+\))$")
_FUNCTION = "This is Python code, which `fullcond mark` does not run. Grade it with otter-grader or nbgrader."
_MISPLACED = "There is no answer here, but there may be one under another question's heading."
_OTHER_DATA = "These numbers are right for the data of the common handout, but not for your own."
_TO_REVIEW = {"error": "unreadable", "other data": "answered for other data"} | {
    each: each for each in ("not marked", "two answers", "not named", "not derived", "misplaced")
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
            if file.is_symlink():  # it could put the solutions, or another's work, in the feedback
                raise FullcondError("It is a link to another file.")
            is_notebook = file.suffix.lower() == ".ipynb"
            self._add_cells(_cells_of(read_text(file, _LARGEST_NOTEBOOK)) if is_notebook else [read_text(file)])
        except (FullcondError, OSError) as error:
            self.problems.append(f"`{file.name}` was not read. {error_in_words(error)}")

    def _add_cells(self, cells: Sequence[str]) -> None:
        """Take what is given to `answer_1` and the rest, and look in the other cells for any that is left blank."""
        found = [answer for cell in cells for answer in _answers_in(cell)]
        answers = {number: answer for number, answer in found if answer is None or not is_blank(answer)}
        self.functions |= {number for number, answer in answers.items() if answer is None}
        pieces = [f"# Question {number}\n{(answer or '').strip()}" for number, answer in answers.items()]
        headed = {_number_of(heading) for cell in cells if (heading := _HEADING.match(cell))}
        if not found:
            pieces = list(cells)
        elif (headed | dict(found).keys()) - answers.keys():
            pieces = [*_other_cells(cells, answers), *pieces]
        text = "\n".join(pieces)
        if len(text) > LARGEST_FILE:
            raise FullcondError(f"It has more text than the limit of {LARGEST_FILE:,} characters.")
        number = 0
        for line in text.splitlines() or [""]:
            if heading := _HEADING.match(line):
                number, rest = _number_of(heading), line[heading.end() :]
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
        if wider.result != "missing":
            return wider
        if own.result == "error":
            return own
        claim = rf"[^#~\n]*\b{re.escape(task.unknowns[0])}\b[^~\n]*(~|\\sim)"
        is_elsewhere = task.is_full_conditional and any(re.match(claim, line) for _, line in self.lines)
        return task.unscored("misplaced", _MISPLACED) if is_elsewhere else wider


def _number_of(heading: re.Match[str]) -> int:
    return int(heading[1] or heading[2])


def _other_cells(cells: Sequence[str], answered: Collection[int]) -> list[str]:
    """The student's own cells: under their question if its answer is blank, and otherwise before any heading."""
    number, loose, under_blanks = 0, [], []
    for cell in (cell for cell in cells if not _HANDED_OUT_CELL.search(cell) and not _ANSWER.search(cell)):
        if heading := _HEADING.match(cell):
            number = _number_of(heading)
        if is_blank(text := _HANDED_OUT_LINE.sub("", cell[heading.end() if heading else 0 :]).strip()):
            continue
        if number and number not in answered:
            under_blanks.append(f"# Question {number}\n{text}")
        else:
            loose.append(text)
    return loose + under_blanks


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
        found, earlier = list(files_in([path])), files.keys() - set(students)
        root = Path(os.path.commonpath(found)) if len(found) > 1 else path  # a course site adds a folder round them all
        for file in found:
            inside = Path(file.name) if file == path else file.relative_to(root)
            owner = only or _listed_in(inside, students) or _listed_in(Path(file.parent.name), students)
            if not owner:
                owner = inside.parts[0] if len(inside.parts) > 1 else file.stem
                owner = str(path if file == path else path / owner) if owner in earlier else owner
            if not _HANDED_OUT.fullmatch(file.name):
                files[owner].append(file)
            elif len(inside.parts) > 1:
                files.setdefault(owner, [])
    scripts = [Script(student) for student in files]
    for script in scripts:
        for file in files[script.student]:
            script.add(file)
        if not script.files:
            script.problems.append("Nothing was handed in.")
        elif students and not only and script.student not in students:
            script.problems.append("This name is not in the list of students.")
    return scripts


def _listed_in(path: Path, students: Sequence[str]) -> str:
    """The one student whose name is in a path, as in Canvas's and Moodle's downloads; or else nothing."""
    words = _words(str(path))
    named = [student for student in students if _words(student).strip() and _words(student) in words]
    longest = max(named, key=len, default="")
    is_clear = all(student == longest or _words(student) in _words(longest) != _words(student) for student in named)
    return longest if is_clear else ""


@cache
def _words(text: str) -> str:
    """The words of a name, each between spaces, whatever their case, their separators and the coding of accents."""
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFC", f" {text} ").casefold())


def score_all(assignment: Assignment, scripts: Sequence[Script], cores: int) -> None:
    """Give each script that was read its scores, in several processes if the class is large."""
    read = [script for script in scripts if script.lines]
    workers = min(cores, len(read) // _SCRIPTS_PER_WORKER) or 1
    shares = [read[k::workers] for k in range(workers)]
    with ProcessPoolExecutor(workers) if workers > 1 else nullcontext() as pool:
        results = (pool.map if pool else map)(partial(_scores, assignment), shares)
        for share, scores in zip(shares, results, strict=True):
            for script, own in zip(share, scores, strict=True):
                script.scores = own


def _scores(assignment: Assignment, scripts: Sequence[Script]) -> list[list[Score]]:
    return [list(_scores_of(assignment, script)) for script in scripts]


def _scores_of(assignment: Assignment, script: Script) -> Iterator[Score]:
    """Where numbers may be typed in, they are those of the student's own variant, which is built only if need be."""
    variant = cache(lambda: assignment.tasks_of(assignment.variants(script.student)))
    for task in assignment.tasks:
        try:
            score = script.scored(task, assignment.tasks)
            is_settled = task.question.general or score.result in ("right", "missing", "misplaced", "not marked")
            if not is_settled and script.student in assignment.students:
                own = script.scored(variant()[task.number - 1], variant())
                is_others = score.ok and not own.ok
                score = replace(own, result="other data", findings=[_OTHER_DATA]) if is_others else own
        except Exception as error:  # a fault of fullcond's own, in one answer, must not lose the class's marks
            score = task.unscored("not marked", f"fullcond failed on this answer, with {error!r}.")
        yield score
