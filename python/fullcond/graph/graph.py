"""The model as a graph of relations: checked, ordered, and with each unknown given its place in the state."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from fullcond.data import Data
from fullcond.dataflow.substitution import arithmetic_cost, substituted
from fullcond.dataflow.sums import sum_all
from fullcond.dataflow.vector import Input, Vector
from fullcond.distributions import Distribution, Weighted
from fullcond.errors import FullcondError, ModelError, pointing_at
from fullcond.expr.formula import formula
from fullcond.expr.printing import text
from fullcond.frontends import syntax
from fullcond.frontends.bugs.dialect import Dialect, dialect_of
from fullcond.frontends.bugs.rolling import rolled
from fullcond.graph.build.conditionals import with_joint_priors
from fullcond.graph.build.declare import Declarations
from fullcond.graph.build.roles import settle_roles
from fullcond.graph.build.translate import Pending, Translator
from fullcond.graph.components import components
from fullcond.graph.edges import reached
from fullcond.graph.integers import is_whole
from fullcond.graph.lowering import Lowering
from fullcond.graph.relations import Definition, Factor, Relation, Role
from fullcond.graph.rows import ONE_ROW
from fullcond.graph.stacking import stacked, stacks
from fullcond.graph.validate.arbitrary_state import at_arbitrary_state, is_sound_at
from fullcond.graph.validate.arguments import guard_standard_deviation, note_on_spelling
from fullcond.graph.validate.cycles import cycle_in
from fullcond.graph.validate.random_indices import check_random_indices
from fullcond.graph.validate.values import check_references, fault_of, impossibility, violation
from fullcond.indexing import Flags
from fullcond.registry import BUILT_IN, Registry

MANY_ROWS = 5000  # from which a pass over the rows costs more than the Python around it


class Graph:
    """A model's relations, built from its statements and data, and checked.

    `inputs` has a placeholder for each unknown relation's values, and `lowering` evaluates formulas in terms of them.
    """

    def __init__(
        self,
        block: Sequence[syntax.Statement],
        sizes: Sequence[syntax.Name],
        data: Data,
        dialect: Dialect | None = None,
        *,
        needs_posterior: bool = True,
        registry: Registry = BUILT_IN,
        left_out: Mapping[int, Flags] | None = None,
    ) -> None:
        """Without `needs_posterior`, a node with a flat prior may have no data below it. `without` gives `left_out`."""
        self._left_out = left_out or {}
        self.data, self._needs_posterior = data, needs_posterior
        self.registry = registry
        dialect = dialect or dialect_of(block, data.dialect)
        self._source = block, sizes, dialect
        if (shorter := rolled(block)) != tuple(block):
            with suppress(FullcondError):  # a mistake is reported from the statements as written, on its own line
                self._build(Declarations(shorter, sizes, data, dialect, registry))
                return
        self._build(Declarations(block, sizes, data, dialect, registry))

    def _build(self, declarations: Declarations) -> None:
        self._declarations = declarations
        self.dependence, self.variables = declarations.dependence, declarations.variables
        self.statements = list(declarations.origins)  # as written, before they are split by role
        for relation in self.statements:
            with pointing_at(relation.place):
                self._declarations.pending.random_references += check_references(
                    self.dependence, relation.formulas, relation.rows, relation.mentions, relation.place
                )
        self._settled = settle_roles(self._declarations)
        self.relations = [part for number, whole in enumerate(self._settled) for part in self._kept(number, whole)]
        if self._cycle():  # which may be a prior that is written by its conditionals
            self.relations = with_joint_priors(self.relations, self.dependence)
            if cycle := self._cycle():
                raise cycle
        self._set_aside_predictive()

        self.factors = [relation for relation in self.relations if isinstance(relation, Factor)]
        self.position = {relation: position for position, relation in enumerate(self.relations)}
        self.inputs = {factor: self._input(factor) for factor in self.factors if factor.is_unknown}
        self.lowering = self.dependence.lowering.given({factor: node.output for factor, node in self.inputs.items()})
        self._reduced: dict[Factor, Vector | None] = {}
        self.notes = self._checked()  # assumptions that the user should be told of

    def _kept(self, number: int, relation: Relation) -> list[Relation]:
        """What remains of a relation once its rows that are left out have gone."""
        if number not in self._left_out:
            return [relation]
        assert isinstance(relation, Factor)
        variable, kept = relation.variable, np.flatnonzero(~self._left_out[number])
        parts: list[Relation] = [relation.part(relation.role, kept)] if len(kept) else []
        if relation in variable.relations:
            variable.owner[relation.elements] = -1
            for part in parts:
                variable.add(part)
        return parts

    def _cycle(self) -> ModelError | None:
        """Group the relations, and return the error for a node that is its own ancestor, if any is."""
        self._groups = self._grouped()
        errors = (cycle_in(group, self.dependence) for group, is_cyclic in self._groups if is_cyclic)
        return next(filter(None, errors), None)

    def _checked(self) -> tuple[str, ...]:
        """Run the checks that need the finished graph, and return their notes."""
        for factor in self.factors:
            guard_standard_deviation(factor, self.lowering)
        for factor in self._doubtful():
            self._check_values(factor)
        pending = self._declarations.pending
        if pending.symmetric:
            state = at_arbitrary_state(self.inputs, self.lowering)
            for matrix in pending.symmetric:
                matrix.check_symmetric(state, self.lowering)
        for vector in pending.increasing:
            vector.check_increasing(self.lowering)
        if self._declarations.defined_twice:
            self._refuse_values_for_parameters()
        notes = [
            *pending.notes,
            *(check_random_indices(found, self.inputs, self.lowering) for found in pending.random_references),
            *(argument.note_on_trunc(self.lowering) for argument in pending.truncated),
        ]
        return tuple(dict.fromkeys(filter(None, notes)))

    def with_distributions(self, replacement: Callable[[Factor], Distribution]) -> Graph:
        """A copy with the same unknowns, whose factors have other distributions that read the same nodes."""
        twin = self.with_data(self.data)
        for factor in twin.factors:
            factor.distribution = replacement(factor)
            vars(factor).pop("log_density", None)  # which the checks have cached
        return twin

    def with_data(self, data: Data) -> Graph:
        """The same model, read in the same way, on other data."""
        block, sizes, dialect = self._source
        return Graph(block, sizes, data, dialect, registry=self.registry, left_out=self._left_out)

    def without(self, rows: Mapping[Factor, Flags]) -> Graph:
        """The same model, with these rows of its observed factors left out of the joint density."""
        block, sizes, dialect = self._source
        left_out = {self._settled.index(factor): flags for factor, flags in rows.items() if flags.any()}
        return Graph(block, sizes, self.data, dialect, registry=self.registry, left_out=left_out)

    def with_role(self, *roles: Role) -> list[Factor]:
        return [factor for factor in self.factors if factor.role in roles]

    @property
    def posterior_factors(self) -> list[Factor]:
        """The factors whose product is proportional to the posterior: all but those of predictive nodes."""
        return self.with_role(Role.OBSERVED, Role.IMPLIED, Role.LATENT)

    def translator(self) -> Translator:
        """A translator for further terms in this model's names, such as a user's `b[2] > 0`."""
        declarations, known = self._declarations, self.dependence.lowering
        return Translator(
            known, ONE_ROW, declarations.variable, {}, dialect=declarations.dialect, registry=self.registry
        )

    def as_written(self, relation: Relation) -> tuple[syntax.Stochastic | syntax.Assignment, Translator]:
        """The statement that a relation comes from, and a translator for its terms."""
        written = self._declarations.origins.items()
        source, translator = next(origin for whole, origin in written if whole.row is relation.row)
        return source.statement, replace(translator, mentions={}, pending=Pending())

    def parents(self, relation: Relation) -> list[Relation]:
        """The unknown or computed relations that this one reads."""
        return [p for p in self.dependence.parents(relation) if isinstance(p, Definition) or p in self.inputs]

    @cached_property
    def readers(self) -> dict[Relation, list[Relation]]:
        """For each relation, those that read it directly: the inverse of `parents`."""
        readers: dict[Relation, list[Relation]] = {relation: [] for relation in self.relations}
        for relation in self.relations:
            for parent in self.parents(relation):
                readers.setdefault(parent, []).append(relation)
        return readers

    @cached_property
    def order(self) -> list[list[Relation]]:
        """A topological order: parents first. Relations that read one another, as in a random walk, form a group."""
        return list(components(self.relations, self.parents))

    def is_cyclic(self, group: Sequence[Relation]) -> bool:
        return len(group) > 1 or group[0] in self.parents(group[0])

    def log_density(self, factors: Sequence[Factor], lowering: Lowering | None = None) -> Vector:
        """The sum of these factors' log densities, as one row."""
        lowering = lowering or self.lowering
        return Vector.placed(1, [(None, self._log_density(stack, lowering)) for stack in stacks(factors, lowering)])

    def _log_density(self, stack: list[Factor], lowering: Lowering) -> Vector:
        """Sum a stack's log density. A large plate is reduced to sufficient statistics once, if it has them."""
        factor, *others = stack
        if others:
            distribution, value, rows = stacked(stack, lowering)
            return lowering.total(formula(distribution.guarded_log_density(value)), rows)
        if factor.rows.size > MANY_ROWS and factor.role is Role.OBSERVED and factor not in self._reduced:
            total = sum_all(self.lowering.given({}).scalar(factor.log_density, factor.rows))
            self._reduced[factor] = total if arithmetic_cost(total) < factor.rows.size / 2 else None
            if lowering is self.lowering:
                return total
        if reduced := self._reduced.get(factor):
            return self.valued(reduced, lowering)
        return lowering.total(factor.log_density, factor.rows)

    def valued(self, vector: Vector, lowering: Lowering) -> Vector:
        """Substitute a lowering's values for the unknowns in a vector."""
        return substituted(
            vector, {node: lowering.values[f] for f, node in self.inputs.items() if node in vector.inputs}
        )

    def is_positive(self, factor: Factor) -> bool:
        """Whether these unknown nodes are never below 0."""
        return self.inputs[factor].bounds[0] >= 0

    def ancestry(self, wanted: dict[Relation, Flags], through: Callable[[Relation], bool]) -> dict[Relation, Flags]:
        """Mark the rows that the wanted rows read, and what those read in turn where `through(relation)` holds."""
        marks = {relation: np.zeros(relation.rows.size, bool) for relation in self.relations}
        passed_on = {relation: rows.copy() for relation, rows in wanted.items()}
        for group, is_cyclic in reversed(self._groups):
            if is_cyclic:
                self._spread_within(group, marks, passed_on, through)
            for relation in group:
                rows = passed_on.get(relation, False) | (marks[relation] & through(relation))
                if rows.any():
                    for variable, elements in self.dependence.read_by(relation, np.flatnonzero(rows)).items():
                        for owner, where in variable.owners(elements):
                            if owner in marks:
                                marks[owner][variable.slot[elements[where]] // math.prod(owner.event)] = True
        return marks

    def _grouped(self) -> list[tuple[list[Relation], bool]]:
        """Like `order`, but counting observed parents too; and whether each group reads itself."""
        parents = self.dependence.parents
        return [(g, len(g) > 1 or g[0] in parents(g[0])) for g in components(self.relations, parents)]

    def _spread_within(
        self,
        group: list[Relation],
        marks: dict[Relation, Flags],
        passed_on: dict[Relation, Flags],
        through: Callable[[Relation], bool],
    ) -> None:
        """Do the work of `ancestry` inside a group of relations that read one another."""
        starts, (reader, read) = self.dependence.edges(group)
        passes = np.concatenate([np.full(relation.rows.size, through(relation)) for relation in group])
        marked = np.concatenate([marks[relation] for relation in group])
        passing = np.concatenate([passed_on.get(r, False) | (marks[r] & through(r)) for r in group])
        if not marked.all():
            passing = reached(passing, (reader[passes[read]], read[passes[read]]))
            marked[read[passing[reader]]] = True
        marks.update(zip(group, np.split(marked, starts[1:-1]), strict=True))

    def _refuse_values_for_parameters(self) -> None:
        """Refuse `<-` and `~` on one node where it is meant as a starting value, and not as transformed data."""
        everything: dict[Relation, Flags] = {factor: np.ones(factor.rows.size, bool) for factor in self.factors}
        is_parent = self.ancestry(everything, through=lambda relation: isinstance(relation, Definition))
        for definition, elements in self._declarations.defined_twice:
            variable = definition.variable
            informs = any(self.parents(other) for other in variable.relations if other in everything)
            if informs and definition.formula.symbols:
                continue
            for owner, where in variable.owners(elements):
                if (used := is_parent[owner][variable.slot[elements[where]] // math.prod(owner.event)]).any():
                    raise ModelError(
                        f"`{variable.element_name(int(elements[where][used][0]))}` is given a value on line "
                        f"{definition.place.line} and a distribution here, but a node has one definition. To estimate "
                        "it, remove the `<-`; starting values go in `inits`. To fix it, leave it out of the `~`.",
                        owner.place,
                    )

    def _set_aside_predictive(self) -> None:
        """Mark the nodes with no observed descendant, which can be drawn given their parents alone."""
        anchors: dict[Relation, Flags] = {
            factor: np.ones(factor.rows.size, bool)
            for factor in self.relations
            if isinstance(factor, Factor) and not (factor.is_unknown and factor.distribution.can_draw)
        }
        needed = self.ancestry(anchors, through=lambda relation: True)
        relations = []
        for relation in self.relations:
            if not isinstance(relation, Factor) or not relation.is_unknown:
                relations.append(relation)
                continue
            prior = relation.distribution
            if not prior.untruncated.is_proper and self._needs_posterior and not needed[relation].all():
                name = relation.node_name(int(np.argmin(needed[relation])))
                message = (
                    f"`{name}` has a {prior.untruncated.family} prior and no data below it, so it has no posterior."
                )
                raise ModelError(message, relation.place)
            if isinstance(prior, Weighted) and needed[relation].any():
                name = relation.node_name(int(np.argmax(needed[relation])))
                raise ModelError(f"`{name}` is unknown, but `weight =` is for observations.", relation.place)
            is_latent = needed[relation] | (relation in anchors)
            for role, where in ((Role.LATENT, is_latent), (Role.PREDICTIVE, ~is_latent)):
                if where.any():
                    part = relation if where.all() else relation.part(role, np.flatnonzero(where))
                    part.role = role
                    relation.variable.add(part)
                    relations.append(part)
        if relations != self.relations:
            self.relations = relations
            self._groups = self._grouped()

    def _input(self, factor: Factor) -> Input:
        support, known = factor.distribution.support, self.dependence.lowering
        bounds = known.scalar(support.lower, factor.rows).range[0], known.scalar(support.upper, factor.rows).range[1]
        return Input(factor.node_name(0), factor.elements.size, bounds, support.whole)

    def _doubtful(self) -> list[Factor]:
        """The factors that need the exact check. It is slow, so a large plate that is valid at one state skips it."""
        large = [factor for factor in self.factors if factor.rows.size > MANY_ROWS and factor.role is not Role.IMPLIED]
        if not large or any(isinstance(r, Definition) and self.dependence.recursion_of(r) for r in self.relations):
            return self.factors  # a recursion is slow to run on numbers
        state = at_arbitrary_state(self.inputs, self.lowering)
        return [factor for factor in self.factors if factor not in large or not is_sound_at(state, factor)]

    def _check_values(self, factor: Factor) -> None:
        with pointing_at(factor.place):
            found = violation(factor, self.lowering)
            if not found and not factor.is_unknown:
                found = impossibility(factor, self.lowering)
            if found:
                raise fault_of(*found[1])(found[0] + note_on_spelling(factor))
            is_implied_count = factor.role is Role.IMPLIED and factor.distribution.support.whole
            if is_implied_count and not is_whole(self.lowering.scalar(factor.value, factor.rows)):
                name = text(factor.target)
                raise ModelError(f"`{name}` is a count, but its `dsum` has a total or another term that is not whole.")
