"""A derivation, checked line by line.

Proportionality is transitive. So the first line that does not follow from the one before is the first that is not
proportional to the full conditional, and each line can be marked, and diagnosed, as an answer is.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Term
from fullcond.teach.checking.question import Question
from fullcond.teach.checking.verdict import Verdict, judged
from fullcond.teach.reading.claims import read, require_short
from fullcond.teach.reading.notation import Notation, notation_from
from fullcond.teach.reading.sheet import Claim, Sheet
from fullcond.teach.selection import about, parsed_node
from fullcond.teach.trials.models import TrialModels

MOST_STEPS = 40


def checked_derivation(
    models: TrialModels, node: str, text: str, general: bool, notation: str | Notation | None
) -> Verdict:
    if not isinstance(text, str):
        raise FullcondError(f"A derivation is text, with a step on each line, not a {type(text).__name__}.")
    term, settings = parsed_node(node), notation_from(notation)
    with about("the derivation"):
        require_short(text)
        sheet = Sheet(text, models.vocabulary, settings, every_line=True)
    steps = steps_of([claim for claim in sheet.claims if not claim.head or sheet.nodes_in(claim.head)])
    if not steps:
        raise FullcondError(f"The derivation has no steps. Write one on each line, as in `p({node} | rest) ∝ ...`.")
    return judged_steps(models, sheet, steps, term, node, general)


def steps_of(claims: Sequence[Claim]) -> Sequence[Claim]:
    """The claims from the first proportionality on. A `~` before that restates the model."""
    return claims[next((k for k, claim in enumerate(claims) if claim.relation != "~"), 0) :]


def judged_steps(
    models: TrialModels, sheet: Sheet, steps: Sequence[Claim], asked: Term | None, node: str, general: bool
) -> Verdict:
    """The verdict on the first step that is wrong or, if none is, on the whole derivation."""
    if len(steps) > MOST_STEPS:
        raise FullcondError(f"The derivation has more steps than the limit of {MOST_STEPS}.")

    def verdict_on(step: Claim) -> Verdict:
        with about("the derivation"):
            question = replace(Question.of(read(sheet, step, asked)), is_normalised=False)
        return judged(models, question, node, general)

    def title(count: int) -> str:
        line = steps[count].place.line
        is_alone = sum(step.place.line == line for step in steps) == 1
        return f"line {line}" if is_alone else f"step {count + 1} (line {line})"

    for count, step in enumerate(steps):
        if (verdict := verdict_on(step)).ok:
            continue
        fault = f"does not follow from {title(count - 1)}" if count else f"is not proportional to p({node} | rest)"
        findings = list(verdict.findings)
        with suppress(FullcondError):
            if step is not steps[-1] and verdict_on(steps[-1]).ok:
                findings.append("The last line is right all the same.")
        return replace(verdict, headline=f"Not right: {title(count)} {fault}.", findings=findings, line=step.place.line)
    if verdict.general is False:
        return verdict
    headline = f"Right: every step follows ({len(steps)} in all), and the last is the full conditional of {node}."
    return replace(verdict, headline=headline)
