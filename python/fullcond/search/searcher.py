"""The search of one model: which parts are searched, and against which draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import islice

import numpy as np

from fullcond.graph.relations import Factor
from fullcond.graph.state import Layout
from fullcond.indexing import Floats, Integers
from fullcond.plan.derivations import Derivations
from fullcond.plan.element_jump import Colour, ElementJump, Modes, colours_of
from fullcond.plan.jump import Jump, with_jumps
from fullcond.plan.parts import Part, independent_parts
from fullcond.plan.plan import Plan
from fullcond.plan.t_mixture import TMixture
from fullcond.run import numpy_engine
from fullcond.run.draws import Draws
from fullcond.run.driver import Driver, Run
from fullcond.search.comparison import mixes_slowly
from fullcond.search.density import Density
from fullcond.search.elements import colours_to_scan, scanned
from fullcond.search.failures import fails_only_far_out
from fullcond.search.proofs import has_one_mode
from fullcond.search.scouts import last_states
from fullcond.search.stages import Miss, Search

_LEAST_DRAWS, _MOST_DRAWS = 20, 2000  # of each chain, that are compared with the weights
_MOST_SCANS = 12  # colours, each of which is compiled
_SWEEPS_AHEAD = 200  # of each chain, that are compared if `keep` has left out a node that is searched over


class Searcher:
    """Searches the posterior of one model. What it compiles is kept for the model's other fits."""

    def __init__(self, derivations: Derivations) -> None:
        self._derivations = derivations
        self._density = cache(Density)

    @cached_property
    def _every_part(self) -> list[Part | None]:
        return independent_parts(self._derivations)

    @cached_property
    def parts(self) -> list[Part]:
        return [part for part in self._every_part if part and part.moved]

    @cached_property
    def _unsearched(self) -> list[Factor]:
        parts = [part for part in self._every_part if part]
        done = {f for part in parts for own in (part.factors, *(i.members for i in part.integrals)) for f in own}
        return [factor for factor in self._derivations.latent if factor not in done]

    @property
    def leaves_some_out(self) -> bool:
        """Whether some unknowns are neither searched over nor integrated out."""
        return any(not part or part.is_conditional for part in self._every_part)

    def misses(self, run: Run, draws: Draws, seed: int, may_mend: bool, least_ess: float = 0) -> list[Miss]:
        """What these chains have missed. They are left as they are.

        Chains that mix slowly are flagged anyway, so they are searched only if the result `may_mend` them. A jump
        that leaves most of a part as it is would not.
        """
        if draws.values.shape[1] < _LEAST_DRAWS:
            return []
        found, ahead = list[Miss](), cache(partial(self._sweeps_ahead, run))
        states = self._last_states(run)
        for part in self.parts:
            if any(_is_never_drawn(factor, run, draws) for factor in part.given):
                continue
            if (values := _kept_values(part, draws)) is None:
                if run.engine is numpy_engine:  # whose sweeps are slow, and may call the user's own updates
                    continue
                values = ahead()[part]
            with np.errstate(all="ignore"):
                is_slow = mixes_slowly(np.moveaxis(values, 2, 0).copy(), least_ess)
                if (may_mend and not part.given) if is_slow else not has_one_mode(part, values, draws):
                    search = partial(Search, self._density, states=states, work=run.work, seed=seed, cores=draws.cores)
                    if miss := search(part).miss(values, is_slow):
                        found += filter(None, [miss, _standardised(search, part, miss, values) if may_mend else None])
        return found or self._misses_in_elements(run, draws, states, seed)

    def _misses_in_elements(self, run: Run, draws: Draws, states: Floats, seed: int) -> list[Miss]:
        """The same for single elements of the arrays that no search moves."""
        undrawn = {draws.graph.inputs[f] for f in self._unsearched if _is_never_drawn(f, run, draws)}
        jumping = {step.colour.name for step in run.steps if isinstance(step, ElementJump)}
        with np.errstate(all="ignore"):
            colours = islice(colours_to_scan(self._derivations, self._unsearched, states[0]), _MOST_SCANS)
            usable = (c for c in colours if undrawn.isdisjoint(c.move.density.inputs | c.move.start.inputs))
            return [miss for c in usable if (miss := scanned(c, states, draws, seed, c.name in jumping))]

    def with_harmless_failures(self, draws: Draws) -> set[int]:
        """The columns of the draws in those parts whose density fails only where it has died away."""
        found = set[int]()
        for part in self.parts:
            if not part.is_conditional and (values := _kept_values(part, draws)) is not None:
                with np.errstate(all="ignore"):
                    if fails_only_far_out(self._density(part), values):
                        found.update(_columns(part.derivations.latent, draws).tolist())
        return found

    def mended(self, plan: Plan, mixtures: Mapping[str, list[list[float]]]) -> Plan:
        """The plan with a jump for each part or colour that has a mixture, as its `rows` gives it."""
        parts = [p for part in self.parts for p in part.variants if p.name in mixtures] if mixtures else []
        jumps = [Jump(p, TMixture.from_rows(mixtures[p.name], len(p.is_discrete))) for p in parts]
        arrays = (f for f in self._derivations.latent if any(name.startswith(Colour.prefix(f)) for name in mixtures))
        colours = (colour for f in arrays for colour in colours_of(self._derivations, f) if colour.name in mixtures)
        return with_jumps(plan, [*jumps, *(ElementJump(c, Modes(np.array(mixtures[c.name]))) for c in colours)])

    def _last_states(self, run: Run) -> Floats:
        """The state of each chain. A lone chain adds a later one, since effects are standardised at other states."""
        chains = list(run.chains)
        if len(chains) == 1 and run.engine is not numpy_engine and any(part.carried for part in self.parts):
            chains.append(run.machine.restore(chains[0].snapshot()))
            Driver().advance(replace(run, chains=chains[1:]), 1, _SWEEPS_AHEAD)
        return last_states(replace(run, chains=chains), Layout(self._derivations.graph).size)

    def _sweeps_ahead(self, run: Run) -> dict[Part, Floats]:
        """Each part's moved nodes in the next sweeps of copies of the chains, as (chain, draw, element)."""
        layout = Layout(self._derivations.graph)
        places = [np.concatenate([np.arange(layout.size)[layout.slices[f]] for f in p.factors]) for p in self.parts]
        chains = [run.machine.restore(chain.snapshot()) for chain in run.chains]
        rooms, wanted, values = list(np.empty((len(chains), 1, run.machine.width))), np.concatenate(places), []
        for _ in range(_SWEEPS_AHEAD):
            run.engine.advance(chains, rooms, [0] * len(chains), 1, 1, 1)
            values.append([chain.state[wanted] for chain in chains])
        each = np.split(np.array(values).swapaxes(0, 1), np.cumsum([len(own) for own in places])[:-1], axis=2)
        return dict(zip(self.parts, each, strict=True))


def _standardised(search: Callable[[Part], Search], part: Part, miss: Miss, values: Floats) -> Miss | None:
    """The same miss with a second jump, which carries the part's normal effects, if the mixture fits only roughly."""
    if not miss.is_rough or not (other := part.standardised):
        return None
    is_moved = np.repeat([f in other.factors for f in part.factors], [f.elements.size for f in part.factors])
    found = search(other).miss(values[..., is_moved], is_slow=True)
    return found and replace(miss, part=found.part, mixture=found.mixture)


def _is_never_drawn(factor: Factor, run: Run, draws: Draws) -> bool:
    """Whether the chains' states still hold the initial values of some of these nodes."""
    return draws.graph.inputs[factor] in run.postponed and bool((_columns([factor], draws) < 0).any())


def _columns(factors: list[Factor], draws: Draws) -> Integers:
    return np.concatenate([draws.selection.columns(f.variable, f.elements.ravel()) for f in factors])


def _kept_values(part: Part, draws: Draws) -> Floats | None:
    """The chains' draws of a part's moved nodes, as (chain, draw, element), if they were all kept."""
    columns = _columns(part.factors, draws)
    return None if (columns < 0).any() else draws.at_most(_MOST_DRAWS * len(draws.values)).values[..., columns]
