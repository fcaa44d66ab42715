"""The parts that a fitted model's names play: its responses, its parameters, and what each is computed from."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fullcond.data import Data
from fullcond.distributions.observable import Within
from fullcond.frontends import parse_bugs
from fullcond.graph.build.declare import statements_in
from fullcond.graph.data_use import names_in
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Role
from fullcond.indexing import Floats
from fullcond.results.new_data.dimensions import Dimensions
from fullcond.results.new_data.statements import Reads
from fullcond.results.predictive.responses import censored, indicator_names
from fullcond.spec import ModelSpec


class FittedModel:
    """The names of a fitted model, sorted by the part that they play."""

    def __init__(self, spec: ModelSpec) -> None:
        self.data: Data = spec.data
        self.has_all_data: bool = not spec.is_restored  # a saved fit has only the columns that are read
        self.graph: Graph = spec.graph
        self.source = parse_bugs(spec.code)
        self.inputs = names_in(self.source) & self.data.arrays.keys()  # the data that the model reads
        self.from_data_block = {written.statement.target.name for written in statements_in(self.source.data)}
        graphs = [self.graph]
        if self.source.data:
            graphs.insert(0, Graph(self.source.data, self.source.declarations, self.data, registry=self.graph.registry))
        self.dimensions = Dimensions(self.source, graphs)

        factors = self.graph.factors
        self.bounded = {factor.variable.name for factor in factors if isinstance(factor.distribution, Within)}
        self.reads = Reads(self.source, self.bounded)
        self.observed = {factor.variable.name for factor in self.graph.with_role(Role.OBSERVED)}
        self.observed |= {variable.name for variable in censored(self.graph)}
        self.indicators = indicator_names(self.graph)
        self.responses = self.observed - self.indicators
        # The data that hold the ends of censored responses' intervals.
        intervals = self.bounded & self.observed
        self.limits = self.reads.sources(Reads(self.source).parents(intervals) - self.reads.parents(intervals))
        self.latent = {factor.variable.name for factor in self.graph.with_role(Role.LATENT)} - self.observed

    @cached_property
    def parameters(self) -> set[str]:
        """The unknowns that all observations share, as opposed to those of one row or one group."""
        return {name for name in self.latent if not self.dimensions.has_units(name)}

    def is_changed(self, name: str, values: Floats) -> bool:
        """Whether these differ from the fitted data. A saved fit has gaps for elements that were never read."""
        before = self.data.arrays[name]
        if values.shape == before.shape and not self.has_all_data and name not in self.observed | self.latent:
            values = np.where(np.isnan(before), np.nan, values)
        return not np.array_equal(values, before, equal_nan=True)

    def values(self, name: str) -> Floats | None:
        """A name's values in the fit, if the data fixed them all."""
        variable = self.graph.variables.get(name)
        if variable is None or variable.is_complete:
            return self.graph.data.arrays.get(name)
        vector = self.graph.lowering.elements(variable, np.arange(variable.size))
        return None if vector.blocks else vector.offset.reshape(variable.shape)


def at_same_indices(values: Floats, shape: tuple[int, ...], fill: float = np.nan) -> Floats:
    """An array cut or padded to another shape, with each element left at its indices."""
    result = np.full(shape, fill)
    if values.ndim == len(shape):
        shared = tuple(map(slice, np.minimum(values.shape, shape).astype(int).tolist()))
        result[shared] = values[shared]
    return result
