"""What the chains have missed: whether it may be mended, and how it is put into words."""

from __future__ import annotations

from fullcond.results.checkpoint import Settings
from fullcond.results.findings.improper import unconfined
from fullcond.run.draws import Draws
from fullcond.run.driver import Run
from fullcond.search.stages import Miss
from fullcond.spec import ModelSpec


def may_mend(settings: Settings) -> bool:
    """Only the default plan gains steps. The others run exactly what their names say, and a miss is only reported."""
    return settings.planner == "auto" and settings.engine == "rust"


def misses(spec: ModelSpec, run: Run, draws: Draws, settings: Settings, least_ess: float = 0) -> list[Miss]:
    """The parts of the model in which the draws disagree with the search. An improper posterior has no weights."""
    found = spec.searcher.misses(run, draws, settings.seed, may_mend(settings), least_ess)
    return [] if found and unconfined(draws.graph, run.chains[0].state) else found


def in_words(found: list[Miss], settings: Settings) -> dict[str, str]:
    """For `Settings.missed`: those that are certain."""
    remedy = "" if may_mend(settings) else ". The default plan of the Rust engine adds a step that goes there"
    return {miss.node: miss.words + remedy for miss in found if miss.is_certain}


def note_on_mending(miss: Miss) -> str:
    note = (
        f"A first run was dropped, because a search found that {miss.words}. These draws are from a new run, with a "
        "step that jumps across the posterior."
    )
    if miss.mixes_labellings:
        note += (
            " Its regions number the mixture's components differently. The priors tell them apart too weakly to rule "
            "either out, so the draws hold both, whatever the `inits`, and each component's summary blends the two. To "
            "keep one numbering, put the components in order, as with `sort` or `T(,)`."
        )
    return note
