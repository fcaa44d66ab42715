"""From a Stan program and its data to a model."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from fullcond.data import Data, read_data
from fullcond.errors import ModelError, building, within_nesting_limit
from fullcond.frontends.bugs.grammar import MAX_CHARACTERS, parse_bugs
from fullcond.frontends.stan.grammar import parse_stan
from fullcond.frontends.stan.output import Hindsight, Restart
from fullcond.frontends.stan.program import Program
from fullcond.frontends.stan.requirements import open_claims
from fullcond.frontends.text import Text
from fullcond.graph.graph import Graph
from fullcond.indexing import Floats
from fullcond.run.simulate import simulated, with_data_block
from fullcond.spec import ModelSpec
from fullcond.spec.stan_proofs import unproved

_MOST_TRANSLATIONS = 100
_REPORTED = ("parameters", "transformed parameters", "generated quantities")


@building()
def stan_model(code: str, data: Data) -> ModelSpec:
    if len(code) > MAX_CHARACTERS:
        raise ModelError(f"The text is longer than the limit of {MAX_CHARACTERS:,} characters. Use loops and data.")
    source, hindsight = Text(code, ModelError), Hindsight()
    computed: dict[str, dict[str, Floats]] = {}

    def compute(text: str, arrays: Data) -> dict[str, Floats]:
        if text not in computed:
            with within_nesting_limit():
                relations = parse_bugs(text)
                graph = Graph(relations.model, relations.declarations, arrays, needs_posterior=False)
                computed[text] = simulated(graph, seed=0)
        return computed[text]

    blocks = parse_stan(source)
    for _ in range(_MOST_TRANSLATIONS):  # once, unless a translation proves to have assumed too much
        program = Program(source, data, compute, hindsight)
        with suppress(Restart), within_nesting_limit():
            spec = _proved(program.translated(blocks), program)
            break
    else:
        raise ModelError(f"The program was not settled within the limit of {_MOST_TRANSLATIONS} translations.")
    outer = [variable for variable in program.variables.values() if variable.name in spec.graph.variables]
    shown = tuple(variable.name for variable in outer if variable.block in _REPORTED and variable.lines)
    return replace(spec, shown=shown)


def _proved(text: str, program: Program) -> ModelSpec:
    """The model, if it has no cycle and none of Stan's checks is missing from it."""
    arrays, hindsight, claims = read_data(program.data), program.out.hindsight, open_claims(program.out)
    try:
        spec = ModelSpec.built(text, arrays, data_block=program.out.data_block())
    except ModelError as error:  # perhaps for a flat prior with nothing below it, until the checks confine it
        if error.message.startswith("There is a cycle") and hindsight.cycles < 2:
            hindsight.cycles += 1
            raise Restart from None
        source = parse_bugs(text)
        graph = Graph(source.model, source.declarations, with_data_block(source, arrays), needs_posterior=False)
        if not (doubtful := unproved(graph, claims)):
            raise
    else:
        if not (doubtful := unproved(spec.graph, claims)):
            return spec
    hindsight.doubtful |= doubtful
    raise Restart
