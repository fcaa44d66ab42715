"""Marking files of answers, written as BUGS relations. A file is parsed and evaluated as formulas, and never run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fullcond.errors import FullcondError
from fullcond.frontends import read_model, syntax
from fullcond.graph.build.declare import statements_in
from fullcond.graph.relations import Role
from fullcond.teach.checking.evidence import quoted
from fullcond.teach.checking.question import Question, statements_of
from fullcond.teach.checking.trial_models import TrialModels
from fullcond.teach.checking.verdict import Verdict, judged
from fullcond.teach.selection import select

_WORST_FIRST = ("error", "wrong", "incomplete", "not general", "right here", "right")
_LARGEST_FILE = 100_000  # bytes


@dataclass(frozen=True)
class Mark:
    """The result for one node in one file. `node` is empty if the whole file could not be read."""

    file: str
    node: str
    result: str
    comment: str = ""

    @property
    def ok(self) -> bool:
        return self.result.startswith("right")


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            found = (file for file in sorted(path.rglob("*")) if not file.is_dir())
            yield from (file for file in found if not any(p.startswith(".") for p in file.relative_to(path).parts))
        elif path.exists():
            yield path
        else:
            raise FullcondError(f"There is no file or folder `{path}`.")


def marks(models: TrialModels, files: Sequence[Path], nodes: Sequence[str], general: bool) -> list[Mark]:
    """A mark for each file and node. The nodes are those named or, if none are, all that any file gets a verdict on."""
    wanted = [select(models.graph, node)[0].name for node in nodes]
    models.actual()  # so that a fault of the model is not put down to each file
    by_file = {file: _marked(models, file, general) for file in files}
    answered = (mark.node for found in by_file.values() for mark in found.values() if mark.result != "error")
    expected, result = list(dict.fromkeys(wanted or answered)), []
    for file, found in by_file.items():
        if "" in found:
            result.append(found[""])
            continue
        result += [found.get(node) or Mark(str(file), node, "missing", "There is no answer.") for node in expected]
        result += [mark for node, mark in found.items() if node not in expected and not wanted]
    return result


def text_of(file: Path) -> str:
    if not file.is_file() or file.stat().st_size > _LARGEST_FILE:
        raise FullcondError(f"This is not a text file of at most {_LARGEST_FILE:,} bytes.")
    return read_model(file)


def result_of(verdict: Verdict) -> str:
    if verdict.general is False:
        return "right here" if verdict.ok else "not general"
    return "right" if verdict.ok else "wrong"


def _marked(models: TrialModels, file: Path, general: bool) -> dict[str, Mark]:
    try:
        block = statements_of(text_of(file))
    except (FullcondError, OSError) as error:
        return {"": Mark(str(file), "", "error", in_words(error))}
    questions: dict[str, list[Question]] = {}
    for written in statements_in(block):
        if isinstance(statement := written.statement, syntax.Stochastic):
            question = Question(statement.target, statement, block, written.loops)
            questions.setdefault(statement.target.name, []).append(question)
    if not questions:
        return {"": Mark(str(file), "", "error", "There is no `~` relation in it.")}
    found = {}
    for name, asked in questions.items():
        try:
            found[name] = Mark(str(file), name, *_result(models, name, asked, general))
        except (FullcondError, RecursionError, MemoryError) as error:
            found[name] = Mark(str(file), name, "error", in_words(error))
    return found


def in_words(error: BaseException) -> str:
    if isinstance(error, FullcondError):
        return f"{f'Line {error.place.line}: ' if error.place else ''}{error.message}"
    return str(error.strerror) if isinstance(error, OSError) else "It is too large or too deeply nested."


def _result(models: TrialModels, name: str, questions: list[Question], general: bool) -> tuple[str, str]:
    results, covered = [], set[str]()
    for question in questions:
        verdict = judged(models, question, name, general)
        results.append((result_of(verdict), " ".join(verdict.findings)))
        covered.update(verdict.nodes)
    graph = models.graph
    factors = (factor for factor in graph.with_role(Role.LATENT) if factor.variable.name == name)
    if left := [node for f in factors for row in range(f.rows.size) if (node := f.node_name(row)) not in covered]:
        results.append(("incomplete", f"There is no answer for {quoted(left)}."))
    return min(results, key=lambda found: _WORST_FIRST.index(found[0]))
