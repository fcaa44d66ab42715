"""Marking files of answers. A file is parsed and evaluated as formulas, and never run."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fullcond.errors import FullcondError
from fullcond.teach.checking.collapsed import check_request, marginal_in
from fullcond.teach.integrating.request import Request
from fullcond.teach.marking.marker import Mark, Marker, result_of
from fullcond.teach.reading.notation import notation_from
from fullcond.teach.selection import select
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.wording import error_in_words

LARGEST_FILE = 100_000  # bytes
_HIDDEN = re.compile(r"(?i)\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx")  # left by Word, Windows and macOS


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            found = (file for file in sorted(path.rglob("*")) if not file.is_dir())
            yield from (file for file in found if not any(map(_HIDDEN.fullmatch, file.relative_to(path).parts)))
        elif path.exists():
            yield path
        else:
            raise FullcondError(f"There is no file or folder `{path}`.")


def read_text(file: Path, limit: int = LARGEST_FILE) -> str:
    """A file's text, in UTF-8, UTF-16, or the code page in which Word saves its dashes and quotes."""
    if not file.exists():
        raise FullcondError(f"There is no file `{file}`.")
    if not file.is_file() or file.stat().st_size > limit:
        raise FullcondError(f"This is not a text file of at most {limit:,} bytes.")
    contents = file.read_bytes()
    try:
        text = contents.decode(json.detect_encoding(contents))
    except UnicodeDecodeError:
        text = contents.decode("cp1252", errors="replace")
    if "\0" in text or text.startswith(("%PDF", "{\\rtf")):
        raise FullcondError("This is not plain text, but a document, picture or archive. Save it as plain text.")
    return text


def marks(
    models: TrialModels, files: Sequence[Path], nodes: Sequence[str], general: bool, notation: str | None = None
) -> list[Mark]:
    """A mark for each file and node. The nodes are those named or, if none are, all that any file gets a verdict on."""
    wanted = [select(models.graph, node)[0].name for node in nodes]
    models.actual()  # so that a fault of the model is not put down to each file
    marker, only = Marker(models, general, notation_from(notation)), nodes[0] if len(nodes) == 1 else ""
    by_file = {file: _marks_or_error(marker, file, only) for file in files}
    answered = (mark.node for found in by_file.values() for mark in found.values() if mark.result != "error")
    expected, result = list(dict.fromkeys(wanted or answered)), []
    for file, found in by_file.items():
        if "" in found:
            result.append(found[""])
            continue
        result += [found.get(node) or Mark(str(file), node, "missing", ["There is no answer."]) for node in expected]
        result += [mark for node, mark in found.items() if node not in expected and not wanted]
    return result


def _marks_or_error(marker: Marker, file: Path, node: str) -> dict[str, Mark]:
    try:
        found = marker.of_text(read_text(file), node)
    except (FullcondError, OSError) as error:
        found = {"": Mark("", "", "error", [error_in_words(error)])}
    return {name: replace(mark, file=str(file)) for name, mark in found.items()}


def marks_for(
    models: TrialModels, files: Sequence[Path], request: Request, general: bool, notation: str | None = None
) -> list[Mark]:
    """A mark for each file, which holds one answer about a block or a collapsed conditional."""
    request.parts(models.graph)
    marginal_in(models.actual(), request)  # so that a fault of the question is not put down to each file
    settings = notation_from(notation)
    node, marks = ", ".join(request.nodes), []
    for file in files:
        try:
            verdict = check_request(models, request, read_text(file), None, None, general, settings)
            marks.append(Mark(str(file), node, result_of(verdict), verdict.findings))
        except (FullcondError, OSError, RecursionError, MemoryError) as error:
            marks.append(Mark(str(file), node, "error", [error_in_words(error)]))
    return marks
