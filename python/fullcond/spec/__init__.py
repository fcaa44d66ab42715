"""All that defines a model. `Model` and `Fit` each hold one, and hand it to the code that does their work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fullcond.compiler.instructions import function
from fullcond.data import Data, read_data
from fullcond.data.groups import with_groups_coded
from fullcond.distributions import Bernoulli, Binomial
from fullcond.errors import FullcondError, ModelError, building, within_nesting_limit
from fullcond.frontends import parse_bugs
from fullcond.frontends.bugs.ranges import ambiguous_ranges
from fullcond.frontends.formula.design import Design
from fullcond.frontends.syntax import Source
from fullcond.graph.build.ranges import choose_reading
from fullcond.graph.data_use import names_in
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Role
from fullcond.graph.state import Layout
from fullcond.indexing import Floats, Integers
from fullcond.plan.derivations import Derivations
from fullcond.registry import Registry
from fullcond.run.engines import fastest_machine
from fullcond.run.planner import Planner
from fullcond.run.simulate import simulated_anew, with_data_block
from fullcond.search.searcher import Searcher


@dataclass(eq=False)
class ModelSpec:
    """A model's BUGS text, its data, and the graph that they make. It does not change once it is made."""

    code: str
    data: Data
    graph: Graph
    shown: tuple[str, ...] = ()  # what a fit lists by default, if not simply the unknown nodes
    regression: Design | None = None  # the terms of a formula
    priors: Mapping[str, str] = field(default_factory=dict)  # a formula's priors, as BUGS text by parameter
    is_restored: bool = False  # from a saved fit, which lacks the data that the model does not read
    # A formula's text and data, had its default priors been scaled to these rows' responses, one for each of its own.
    rescaled: Callable[[Integers], tuple[str, Data]] | None = None

    def __post_init__(self) -> None:
        self.derivations = Derivations(self.graph)
        self.layout = Layout(self.graph)
        self.planner = Planner(self.derivations)
        self.searcher = Searcher(self.derivations)

    @staticmethod
    def built(
        code: str, data: Data, registry: Registry | None = None, data_block: Mapping[str, Floats] | None = None
    ) -> ModelSpec:
        """Read a model. `data_block` has the values that its `data` block gave, if that has been run before."""
        registry = registry or Registry.of()
        with building():
            source = parse_bugs(code)
            data = with_groups_coded(data, source)
            if data.notes:  # one about a column that the model never reads would only give its values away
                data = replace(data, notes=data.only(names_in(source)).notes)

            def graph_of(source: Source) -> Graph:
                whole = with_data_block(source, data, data_block, registry)
                return Graph(source.model, source.declarations, whole, registry=registry)

            ranges = ambiguous_ranges(code)
            if all(each.is_index_before_one for each in ranges):
                return ModelSpec(code, data, graph_of(source))
            choice = choose_reading(code, ranges, data.dialect, lambda text: graph_of(parse_bugs(text)))
            return ModelSpec(choice.code, replace(data, notes=(*data.notes, *choice.notes)), choice.graph)

    @staticmethod
    def rebuilt(code: str, data: Data, data_block: Mapping[str, Floats], extensions: list[str] | None) -> ModelSpec:
        """A model from a pickle or a saved fit, which hold only the names of the user's classes, if even those."""
        registry = Registry.of() if extensions is None else Registry.named(extensions)
        try:
            return ModelSpec.built(code, data, registry, data_block)
        except ModelError:
            if missing := ", ".join(f"`{name}`" for name in extensions or () if name not in registry.names):
                raise FullcondError(
                    f"This model was made with classes that are not defined here: {missing}. A saved fit holds no "
                    "code, so first define or import those that give it its distributions."
                ) from None
            raise

    def __reduce__(self) -> tuple[object, ...]:
        state = {"shown": self.shown, "regression": self.regression, "priors": self.priors}
        arguments = (self.code, self.data, self.data_block, self.graph.registry.names)
        return ModelSpec.rebuilt, arguments, state | {"is_restored": self.is_restored}

    @property
    def is_stan(self) -> bool:
        """Whether the text was translated from a Stan program."""
        return bool(self.shown) and self.regression is None

    @property
    def data_block(self) -> dict[str, Floats]:
        """The values that the `data` block gave."""
        given = self.data.arrays
        return {name: array for name, array in self.graph.data.arrays.items() if array is not given.get(name)}

    def translated_from(self, original: Data) -> ModelSpec:
        """The same model, remembering the data from which a formula or a Stan program made its own."""
        return replace(self, data=replace(self.data, original=original))

    def formula_design(self, asked: str) -> Design:
        """The terms of the model's formula, for something that only a formula has."""
        if self.regression is None:
            raise FullcondError(f"`{asked}` is for a model made by `Model.from_formula`, whose terms have names.")
        return self.regression

    def simulated(self, seed: int) -> dict[str, Floats]:
        """Every node, drawn from the model."""
        with within_nesting_limit():
            return simulated_anew(self.code, self.graph, self.is_stan, seed)

    def log_density(self, values: object) -> float:
        """The log joint density at these values. Predictions that have no value are integrated out."""
        state = self.layout.pack(read_data(values).arrays, FullcondError, strict=False)
        if missing := self.layout.missing(state, Role.LATENT):
            raise FullcondError(f"The log density needs a value for every unknown node, and `{missing}` has none.")
        lowering, result = self.layout.lowering(state), 0.0
        for factor in self.graph.factors:
            densities = lowering.scalar(factor.log_density, factor.rows).offset
            if factor.role is Role.OBSERVED and isinstance(factor.distribution, Bernoulli | Binomial):
                # Numbers would round ilogit(40) to 1, where the formula in the unknowns never computes it.
                exact = function(
                    list(self.graph.inputs.values()), self.graph.lowering.scalar(factor.log_density, factor.rows)
                )
                densities = fastest_machine(exact).evaluate(state[None])[0]
            is_inside = lowering.scalar(factor.distribution.support.contains(factor.value), factor.rows).offset != 0
            densities = np.where(is_inside & ~np.isnan(densities), densities, -np.inf)
            if factor.role is Role.PREDICTIVE:
                is_left_out = np.isnan(state[self.layout.slices[factor]]).reshape(factor.rows.size, -1).all(axis=1)
                densities = densities[~is_left_out]
            result += densities.sum()
        return float(result)
