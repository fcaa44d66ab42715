"""`Model.sample`: from the user's arguments to a fit."""

from __future__ import annotations

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from fullcond.data import read_inits
from fullcond.engine.draws import Draws, Selection
from fullcond.engine.driver import Driver
from fullcond.engine.sampler import Sampler
from fullcond.engine.start import Starter
from fullcond.results.fit import Fit


def sample(
    model: Any,
    sampler: Sampler,
    starter: Starter,
    engine: Any,
    draws: int | None,
    *,
    warmup: int | None,
    chains: int,
    thin: int,
    seed: int | None,
    inits: Any,
    keep: Iterable[str] | None,
    cores: int | None,
    executor: Executor | None,
    progress: bool | None,
) -> Fit:
    graph, seed = starter.graph, int(np.random.SeedSequence().entropy % 2**63) if seed is None else seed
    selection, driver = Selection(graph, keep), Driver(cores or os.cpu_count() or 1, executor)
    given = [starter.layout.pack(values) for values in ([{}] if inits is None else read_inits(inits))]
    states = starter.states(np.array([given[chain % len(given)] for chain in range(chains)]), seed)
    run = sampler.begin(engine, selection, states, seed, 1000 if warmup is None else warmup, driver)
    return Fit(Draws(graph, selection, driver.advance(run, draws or 1000, thin), engine), run)
