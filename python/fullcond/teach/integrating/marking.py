"""Marking files that each hold one answer, about a block or a collapsed conditional."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from fullcond.errors import FullcondError
from fullcond.teach.checking.marking import Mark, in_words, result_of, text_of
from fullcond.teach.checking.trial_models import TrialModels
from fullcond.teach.integrating.check import check_request, marginal_in
from fullcond.teach.integrating.request import Request
from fullcond.teach.reading.notation import notation_from


def marks_for(
    models: TrialModels, files: Sequence[Path], request: Request, general: bool, notation: str | None = None
) -> list[Mark]:
    request.parts(models.graph)
    marginal_in(models.actual(), request)  # so that a fault of the question is not put down to each file
    settings = notation_from(notation)
    node, marks = ", ".join(request.nodes), []
    for file in files:
        try:
            verdict = check_request(models, request, text_of(file), None, None, general, settings)
            marks.append(Mark(str(file), node, result_of(verdict), verdict.findings))
        except (FullcondError, OSError, RecursionError, MemoryError) as error:
            marks.append(Mark(str(file), node, "error", [in_words(error)]))
    return marks
