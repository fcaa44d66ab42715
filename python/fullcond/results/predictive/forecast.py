"""Predictive draws: go down the graph from each draw of the parameters, drawing whatever the fit does not supply."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fullcond.arguments import Names, name_list
from fullcond.data import Data
from fullcond.data.cells import is_whole
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Input, Node, Vector
from fullcond.distributions import Truncated
from fullcond.distributions.observable import Constraint, Within
from fullcond.errors import FullcondError
from fullcond.expr import printing
from fullcond.frontends import parse_term, syntax
from fullcond.graph.graph import Graph
from fullcond.graph.lowering import Lowering
from fullcond.graph.names import elements_of, formula_of
from fullcond.graph.relations import Factor, Relation, Role, Variable
from fullcond.graph.rows import ONE_ROW
from fullcond.indexing import Floats, Integers
from fullcond.plan.forward import drawn, in_order, why_not_drawn
from fullcond.results.findings.improper import is_flat
from fullcond.results.labels import with_labels_numbered
from fullcond.results.new_data import FittedModel, Scenario, on_arrays, on_own_data
from fullcond.results.new_data.columns import given_arrays
from fullcond.results.new_data.statements import names_in
from fullcond.results.parts import block_width
from fullcond.results.predictive.prior import descendants
from fullcond.results.predictive.responses import censored, indicator_names, responses
from fullcond.results.summary import describe, joined
from fullcond.run.draws import Draws
from fullcond.spec import ModelSpec

Replacement = Callable[[Lowering, Factor], Vector]
_NEGLIGIBLE = 0.01  # a share of the draws
_SUMMARISE = "`fit.predict_summary()` never holds them all; or pick some elements with `names`."


def predict(spec: ModelSpec, draws: Draws, data: Any, names: Names, new: Names, seed: int) -> dict[str, NDArray[Any]]:
    """Predictive draws of each name, as (chain, draw, *its shape). With no names, of the responses."""
    asked = [variable.name for variable in responses(draws.graph)] if names is None else name_list("names", names)
    wanted = [with_labels_numbered(draws.graph, name) for name in asked]
    forecast = _forecast(spec, draws, data, new, wanted)
    found = [forecast.named(name) for name in wanted]
    # One evaluation, so that all the results of a draw share its new groups.
    values = draws.evaluate(Vector.joined([vector for vector, _ in found]), seed, _SUMMARISE)
    parts = np.split(values, np.cumsum([len(vector) for vector, _ in found])[:-1], axis=2)
    return {
        name: _as_levels(_ordinal_levels(spec, name), part.reshape(*part.shape[:2], *shape))
        for name, part, (_, shape) in zip(asked, parts, found, strict=True)
    }


def _ordinal_levels(spec: ModelSpec, name: str) -> list[str]:
    """What the codes 1, 2, ... stand for, if this is a formula's ordinal response."""
    design = spec.regression
    is_ordinal = design and design.family == "cumulative" and name == design.response
    return list(design.memory["response levels"]) if design and is_ordinal else []


def _as_levels(levels: list[str], codes: Floats) -> NDArray[Any]:
    """The levels that the codes stand for, as numbers if they are all whole numbers."""
    if not levels:
        return codes
    return np.array(levels, float if all(map(is_whole, levels)) else object)[codes.astype(np.int64) - 1]


def predict_summary(
    spec: ModelSpec, draws: Draws, data: Any, new: Names, seed: int, prob: float, hdi: bool
) -> tuple[list[str], dict[str, Floats]]:
    """The responses' elements, and columns that describe their predictions, made a few elements at a time."""
    wanted = [variable.name for variable in responses(draws.graph)]
    forecast = _forecast(spec, draws, data, new, wanted)
    names, blocks, step = list[str](), list[dict[str, Floats]](), block_width(draws)
    for variable in (forecast.graph.variables[name] for name in wanted):
        for numbers, vector in forecast.in_blocks(variable, step):
            values = draws.evaluate(vector, seed + len(blocks))
            names += map(variable.element_name, numbers.tolist())
            levels = enumerate(_ordinal_levels(spec, variable.name), 1)
            shares = {f"P({level})": (values == code).mean(axis=(0, 1)) for code, level in levels}
            blocks.append(shares or describe(values, prob, hdi, draws.cores))
    return names, joined(blocks)


def _forecast(spec: ModelSpec, draws: Draws, data: object, new: Names, wanted: Collection[str]) -> Forecast:
    """The model on new data, or on its own if `data` is None. `wanted` are the names that will be asked for."""
    old, fresh = spec.graph, _with_descendants(spec.graph, new)
    terms = [term for text in wanted if (term := _parsed(text)) is not None]
    by_name = {term.name for term in terms if isinstance(term, syntax.Name)}
    # An indicator such as that of `dinterval` has no draws of its own: it is computed once it is left missing.
    if data is None and by_name.isdisjoint(indicator_names(old)):
        return Forecast.on(old, on_own_data(old), fresh)
    fitted, read = FittedModel(spec), set[str]()
    for term in terms:  # a response that is asked for by name is drawn, so its values are not read
        read |= names_in(term) - (fitted.responses & {term.name} if isinstance(term, syntax.Name) else set())
    given = Data(labels=fitted.data.labels) if data is None else given_arrays(fitted, data)
    scenario = on_arrays(fitted, given, wanted=read, drawn=by_name if len(terms) == len(wanted) else None, new=fresh)
    forecast = Forecast.on(old, scenario, fresh)
    if spec.is_stan and data is not None:
        refuse_rejections(forecast, draws)
    return forecast


def at_centre(lowering: Lowering, factor: Factor) -> Vector:
    """Each node at the centre of its distribution."""
    return lowering.flat(factor.distribution.centre, factor.rows).vector


def refuse_rejections(forecast: Forecast, draws: Draws) -> None:
    """Refuse new data at which Stan would reject draws, as for a negative scale, whose sign a precision loses."""
    fitted = set(draws.graph.inputs.values())
    for factor in draws.graph.with_role(Role.OBSERVED):
        variable = forecast.graph.variables.get(factor.variable.name)
        if not (isinstance(factor.distribution, Constraint) and variable and draws.is_whole):
            continue
        holds = forecast.lowering.elements(variable, np.flatnonzero(variable.owner >= 0))
        share = np.mean(draws.at_most(1000).evaluate(sum_all(1 - holds)) > 0) if holds.inputs <= fitted else 0
        if share > _NEGLIGIBLE:
            raise FullcondError(
                f"With these data, `{printing.text(factor.distribution.condition)}` fails in {share:.0%} "
                "of the draws, and Stan would reject them. Predict nearer to the data, or use a link.",
                factor.place,
            )


@dataclass(frozen=True)
class Forecast:
    """A model, perhaps on new data, in which every node is a random function of the fitted model's unknowns."""

    graph: Graph
    lowering: Lowering
    replicated: list[Factor]  # the rows of responses whose values in `lowering` are the data's or the fit's
    refusals: dict[Node, str]  # stand-ins for nodes that cannot be drawn, which matter only if a result reads them

    @staticmethod
    def on(
        old: Graph, scenario: Scenario, fresh: Collection[str] = (), replaced: Mapping[str, Replacement] | None = None
    ) -> Forecast:
        """The model in a scenario. Nodes in `fresh` are drawn afresh, and `replaced` gives the values of others."""
        fitted = {f: np.full(n.shape, -1) if f.variable.name in fresh else n for f, n in scenario.fitted.items()}
        graph, refusals = scenario.graph, dict[Node, str]()
        uncensored = {variable.name for variable in censored(old)}

        def value(lowering: Lowering, factor: Factor) -> Vector:
            """An unknown factor's nodes: the fit's draws where it has them, and new draws elsewhere."""
            numbers, name = fitted[factor].ravel(), factor.variable.name
            if replaced and name in replaced:
                return replaced[name](lowering, factor)
            pieces: list[tuple[Integers | None, Vector]] = []
            if len(kept := np.flatnonzero(numbers >= 0)):
                pieces.append((kept, old.lowering.elements(old.variables[name], numbers[kept])))
            if len(rest := np.flatnonzero(numbers < 0)):
                if reason := _refusal(factor, old, name in fresh):
                    stand_in = Input(f"undrawn {factor.node_name(0)}", len(rest))
                    refusals[stand_in] = reason
                    pieces.append((rest, stand_in.output))
                else:
                    bounded = factor if name in uncensored else within_bounds(graph, factor)
                    pieces.append((rest, drawn(lowering, bounded, "predict").take(rest)))
            return Vector.placed(len(numbers), pieces)

        replicated = graph.with_role(Role.OBSERVED)
        for factor, numbers in fitted.items():
            first, name = numbers.reshape(factor.rows.size, -1)[:, 0], factor.variable.name
            if len(rows := np.flatnonzero(first >= 0)) and name not in uncensored:
                rows = rows[~np.isnan(old.variables[name].values[first[rows]])]
            if len(rows):
                replicated.append(factor.part(factor.role, rows))
        return Forecast(graph, in_order(graph, graph.lowering, list(graph.inputs), value), replicated, refusals)

    def elements(self, variable: Variable, numbers: Integers) -> Vector:
        """Predictions of some elements. An observed or censored one is drawn again, as a `y.rep` beside `y` is."""

        def draw(owner: Factor, slots: Integers) -> Vector:
            return drawn(self.lowering, owner, "replicate").take(slots)

        return self._redrawn(variable, _owned_by(variable, self.replicated), numbers, draw)

    def in_blocks(self, variable: Variable, width: int) -> Iterator[tuple[Integers, Vector]]:
        """A response's elements, a few at a time. Each has the right distribution, at no cost for the others."""

        def draw(owner: Factor, slots: Integers) -> Vector:
            size = owner.elements[0].size
            row, within = np.divmod(slots, size)
            rows, row = np.unique(row, return_inverse=True)
            return drawn(self.lowering.given({}), owner.part(owner.role, rows), "replicate").take(row * size + within)

        redrawn = _owned_by(variable, [*self.graph.with_role(Role.PREDICTIVE), *self.replicated])
        # Its other elements, such as the unread columns of a matrix, are data and no predictions.
        modelled = np.unique(np.concatenate([relation.elements.ravel() for relation in variable.relations]))
        for start in range(0, len(modelled), width):
            numbers = modelled[start : start + width]
            yield numbers, self._redrawn(variable, redrawn, numbers, draw)

    def _redrawn(
        self, variable: Variable, redrawn: Variable, numbers: Integers, draw: Callable[[Factor, Integers], Vector]
    ) -> Vector:
        """These elements: by `draw` for those that `redrawn` owns, and as they stand for the rest."""
        rest = np.flatnonzero(redrawn.owner[numbers] < 0)
        pieces: list[tuple[Integers | None, Vector]] = [(rest, self.lowering.elements(variable, numbers[rest]))]
        for owner, where in redrawn.owners(numbers):
            assert isinstance(owner, Factor)
            pieces.append((where, draw(owner, redrawn.slot[numbers[where]])))
        return self.checked(Vector.placed(len(numbers), pieces))

    def named(self, name: str) -> tuple[Vector, tuple[int, ...]]:
        """A node or an expression, and its shape. In an expression, a response that has values stands for them."""
        if found := elements_of(self.graph, name):
            return self.elements(found.variable, found.numbers.ravel()), found.numbers.shape
        expr = formula_of(self.graph, name)
        flat = self.lowering.flat(expr, ONE_ROW)
        seen = [f.variable.name for f in self.graph.with_role(Role.OBSERVED) if f.variable in expr.symbols]
        if seen and all(symbol.name in self.graph.data.arrays or symbol.name in seen for symbol in expr.symbols):
            raise FullcondError(
                f"In `{name}`, `{seen[0]}` would be the data. Predict `{seen[0]}`, and compute from that; "
                "or give new data without it."
            )
        return self.checked(flat.vector), tuple(flat.extents[0].tolist())

    def checked(self, vector: Vector) -> Vector:
        """The vector, unless it needs a node that cannot be drawn."""
        for stand_in, reason in self.refusals.items():
            if stand_in in vector.inputs:
                raise FullcondError(reason)
        return vector


def _owned_by(variable: Variable, factors: Iterable[Factor]) -> Variable:
    """A copy of a variable whose elements belong to these factors alone, even in a partly observed vector."""
    twin = Variable(variable.name, variable.shape)
    for factor in factors:
        if factor.variable is variable:
            twin.add(factor)
    return twin


def _parsed(text: str) -> syntax.Term | None:
    try:
        return parse_term(text)
    except FullcondError:
        return None  # the mistake is reported when the text is looked up


def _with_descendants(graph: Graph, new: Names) -> set[str]:
    """The names in `new`, and all that depend on them: a new school has new classes too."""
    marked: set[Relation] = set()
    for name in [] if new is None else name_list("new", new):
        variable = found.variable if (found := elements_of(graph, name)) else None
        if variable is None or variable.name != name.strip() or graph.inputs.keys().isdisjoint(variable.relations):
            raise FullcondError(f"`new` takes the whole names of unknown stochastic nodes, and `{name}` is not one.")
        marked.update(variable.relations)
    return {relation.variable.name for relation in descendants(graph, marked)}


def _refusal(factor: Factor, old: Graph, is_asked_for: bool) -> str | None:
    """Why new elements of a factor cannot be drawn, if they cannot."""
    name, before = factor.variable.name, old.variables.get(factor.variable.name)
    if is_flat(factor):
        return f"`{name}` has a flat prior, so a new element of it cannot be drawn."
    if not factor.distribution.can_draw:
        return why_not_drawn(factor)
    shapes = {r.event for r in before.relations if isinstance(r, Factor) and r.role is Role.LATENT} if before else set()
    is_resized = shapes and factor.event not in shapes and factor.rows.size == 1
    if is_resized and not is_asked_for and name not in old.data.arrays:
        return (
            f"`{name}` is one vector, and the new data change its size. Fit the model with the new rows included and "
            f'their responses missing; or, to draw all of it afresh, pass `new="{name}"`.'
        )
    return None


def within_bounds(graph: Graph, factor: Factor) -> Factor:
    """The factor truncated to its `I(,)` bounds, if they are a constraint that a new element must meet too."""
    for other in graph.with_role(Role.IMPLIED):
        if other.variable is factor.variable and other.place == factor.place and isinstance(other.distribution, Within):
            bounds = other.distribution
            reads_itself = factor.variable in bounds.lower.symbols | bounds.upper.symbols
            if factor.distribution.defines("log_tail") and not reads_itself:
                return factor.with_distribution(Truncated(factor.distribution, bounds.lower, bounds.upper))
    return factor
