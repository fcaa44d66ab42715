"""Marking files of answers. A file is parsed and evaluated as formulas, and never run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fullcond.conditionals.conditional import Conjugate
from fullcond.errors import FullcondError
from fullcond.frontends import read_model
from fullcond.frontends.syntax import Call, Term, terms_in
from fullcond.graph.relations import Role
from fullcond.teach.checking.chain import judged_steps, steps_of
from fullcond.teach.checking.evidence import quoted
from fullcond.teach.checking.question import Question
from fullcond.teach.checking.trial_models import TrialModels
from fullcond.teach.checking.verdict import Verdict, judged
from fullcond.teach.reading.building import KERNEL, LOG_DENSITY
from fullcond.teach.reading.claims import Reading, as_bugs, read
from fullcond.teach.reading.notation import Notation, notation_from
from fullcond.teach.reading.sheet import Claim, Sheet
from fullcond.teach.selection import parsed_node, select

_NOT_DERIVED = "not derived"
_WORST_FIRST = ("error", "wrong", _NOT_DERIVED, "incomplete", "not general", "right here", "right")
_LARGEST_FILE = 100_000  # bytes
_LONGEST_READING = 500  # characters
_RESTATED = "This only multiplies the model's densities. Write them out, and collect terms."
_Check = Callable[[], Verdict]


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


def marks(
    models: TrialModels, files: Sequence[Path], nodes: Sequence[str], general: bool, notation: str | None = None
) -> list[Mark]:
    """A mark for each file and node. The nodes are those named or, if none are, all that any file gets a verdict on."""
    wanted = [select(models.graph, node)[0].name for node in nodes]
    models.actual()  # so that a fault of the model is not put down to each file
    settings, only = notation_from(notation), nodes[0] if len(nodes) == 1 else ""
    by_file = {file: _marked(models, file, only, general, settings) for file in files}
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
    if verdict.headline == _NOT_DERIVED:
        return _NOT_DERIVED
    if verdict.general is False:
        return "right here" if verdict.ok else "not general"
    return "right" if verdict.ok else "wrong"


def _marked(models: TrialModels, file: Path, node: str, general: bool, notation: Notation) -> dict[str, Mark]:
    try:
        checks = _checks(models, text_of(file), node, general, notation)
    except (FullcondError, OSError) as error:
        return {"": Mark(str(file), "", "error", in_words(error))}
    found = {}
    for name, each in checks.items():
        try:
            found[name] = Mark(str(file), name, *_result(models, name, each))
        except (FullcondError, RecursionError, MemoryError) as error:
            found[name] = Mark(str(file), name, "error", in_words(error))
    return found


def _checks(models: TrialModels, text: str, node: str, general: bool, notation: Notation) -> dict[str, list[_Check]]:
    """For each node that a text answers, its checks, not yet run. An answer that names none is about `node`."""
    checks: dict[str, list[_Check]] = defaultdict(list)

    def of_answer(name: str, reading: Reading) -> Verdict:
        return _if_derived(models, name, reading, judged(models, Question.of(reading), name, general))

    def of_claim(name: str, claim: Claim, asked: Term | None) -> Verdict:
        return of_answer(name, read(sheet, claim, asked))

    def of_steps(name: str, steps: Sequence[Claim], asked: Term | None) -> Verdict:
        verdict = judged_steps(models, sheet, steps, asked, name, general)
        if verdict.line:
            return replace(verdict, findings=[verdict.headline, *verdict.findings])
        return _if_derived(models, name, read(sheet, steps[-1], asked), verdict)

    if readings := as_bugs(text, models.vocabulary):
        for reading in readings:
            checks[reading.statement.target.name].append(partial(of_answer, reading.statement.target.name, reading))
        return checks
    sheet, by_node = Sheet(text, models.vocabulary, notation), defaultdict(list)
    for claim in sheet.claims or (sheet.bare[-1:] if node else []):
        by_node[sheet.subject(claim.head or node)].append(claim)
    for name, claims in by_node.items():
        asked = parsed_node(node) if node and not claims[0].head else None
        if len(steps := steps_of(claims)) > 1 and steps[0].relation in ("∝", "="):
            checks[name].append(partial(of_steps, name, steps, asked))
        elif name not in models.vocabulary.observed or sheet.nodes_in(name):  # not a line of the model, restated
            checks[name] += [partial(of_claim, name, claim, asked) for claim in claims]
    if not checks:
        raise next(
            (each.error for each in sheet.unread if each.error), FullcondError("There is no `~` relation in it.")
        )
    return checks


def _if_derived(models: TrialModels, name: str, reading: Reading, verdict: Verdict) -> Verdict:
    """Withhold the mark from a kernel that only multiplies the densities, where the conditional has a name."""
    law = reading.statement.distribution
    functions = (term.function for term in terms_in(law) if isinstance(term, Call))
    if (
        not verdict.ok
        or law.function != KERNEL
        or not any(f.startswith(("logdensity.", LOG_DENSITY)) for f in functions)
    ):
        return verdict
    factors = (factor for factor in models.graph.with_role(Role.LATENT) if factor.variable.name == name)
    if not any(isinstance(each, Conjugate) for factor in factors for each in models.derivations.conditionals(factor)):
        return verdict
    return Verdict(False, _NOT_DERIVED, [_RESTATED], nodes=verdict.nodes)


def in_words(error: BaseException) -> str:
    if isinstance(error, FullcondError):
        return f"{f'Line {error.place.line}: ' if error.place else ''}{error.message}"
    return str(error.strerror) if isinstance(error, OSError) else "It is too large or too deeply nested."


def _result(models: TrialModels, name: str, checks: list[_Check]) -> tuple[str, str]:
    results, covered = [], set[str]()
    for check in checks:
        verdict = check()
        reading = [f"Read as: {verdict.reading[:_LONGEST_READING]}"] if verdict.reading and not verdict.ok else []
        results.append((result_of(verdict), " ".join([*verdict.findings, *reading])))
        covered.update(verdict.nodes)
    graph = models.graph
    factors = (factor for factor in graph.with_role(Role.LATENT) if factor.variable.name == name)
    if left := [node for f in factors for row in range(f.rows.size) if (node := f.node_name(row)) not in covered]:
        results.append(("incomplete", f"There is no answer for {quoted(left)}."))
    return min(results, key=lambda found: _WORST_FIRST.index(found[0]))
