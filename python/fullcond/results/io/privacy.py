"""The data that go into a saved fit. It is made to be shared, so it has only what the model reads."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fullcond.data import Data
from fullcond.frontends.formula.design import Design
from fullcond.frontends.formula.factors import LOGICAL
from fullcond.graph.data_use import data_read
from fullcond.graph.graph import Graph
from fullcond.indexing import Floats
from fullcond.results.labels import Labels
from fullcond.results.new_data.columns import fitted_table, formula_columns
from fullcond.run.draws import Selection
from fullcond.spec import ModelSpec


def data_to_share(spec: ModelSpec, selection: Selection) -> Data:
    given: Data = spec.data
    if spec.regression is not None:  # a formula has made these arrays, from the columns and rows that it uses
        return given
    read = data_read(spec.code, given, spec.graph)
    asked = (variable.name for variable, kept in selection.elements.items() if (variable.owner[kept] < 0).any())
    whole = {*spec.data_block, *asked}  # `keep` may name data, which are then among the draws
    arrays = {
        name: array if name in whole else read.arrays[name]
        for name, array in given.arrays.items()
        if name in whole or name in read.arrays
    }
    labels = {name: _words_in_use(words, arrays[name], spec.graph) for name, words in read.labels.items()}
    withheld = [word for name, words in read.labels.items() for word in set(words) - set(labels[name])]
    notes = tuple(note for note in read.notes if not any(f"`{word}`" in note for word in withheld))
    design = read.design and _without_unread_groups(read.design, arrays)
    return replace(read, arrays=arrays, labels=labels, notes=notes, design=design)


def table_to_share(spec: ModelSpec, all_data: bool) -> Data:
    """A formula's columns as they were before it transformed them, which contrasts and plots need."""
    if spec.regression is None or (table := fitted_table(spec.data)) is None:
        return Data()
    table = table if all_data else table.only(formula_columns(spec.regression))
    labels = {name: _words_in_use(words, table.arrays[name], spec.graph) for name, words in table.labels.items()}
    return Data(table.arrays, labels | {name: words for name, words in table.labels.items() if words == LOGICAL})


def _without_unread_groups(design: Design, names: Collection[str]) -> Design:
    """The design with numbers for the levels of any grouping factor that an edit dropped. They often name people."""
    varying, memory = list(design.varying), dict(design.memory)
    for position, term in enumerate(varying):
        if term.index not in names:
            numbered = [f"level {code}" for code in range(1, len(term.levels) + 1)]
            varying[position], memory[f"groups {term.group}"] = replace(term, levels=numbered), numbered
            memory.pop(f"spellings {term.group}", None)
    return replace(design, varying=varying, memory=memory)


def _words_in_use(words: tuple[str, ...], codes: Floats, graph: Graph) -> tuple[str, ...]:
    """A factor's levels, with only a number for each that no row has and that labels no node."""
    present = set(np.unique(codes).tolist())
    if not present.issuperset(range(1, len(words) + 1)):
        labels = Labels(graph)
        axes = ((node, axis) for node in graph.variables.values() if node.relations for axis in range(len(node.shape)))
        shown = {word for axis in axes for word in labels.along(*axis)}
        words = tuple(w if code in present or w in shown else f"level {code}" for code, w in enumerate(words, 1))
    return words
