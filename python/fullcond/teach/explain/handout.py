"""`Model.explain`: one node's derivation, or the whole sampler as a handout."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from fullcond.conditionals.written_form import has_variance
from fullcond.errors import FullcondError
from fullcond.expr.formula import ONE, Expr, Index, Total, substitute
from fullcond.expr.pretty import Template
from fullcond.expr.printing import Binding
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Definition, Factor, Relation, Role
from fullcond.indexing import Flags
from fullcond.plan.step import Step
from fullcond.teach.document import Block, Derivation, Display, Span, Words, listing, say
from fullcond.teach.explain.algebra import is_range
from fullcond.teach.explain.cases import Case, SumRange, cases_of, is_missing_part
from fullcond.teach.explain.derivation import Constants, NodeDerivation
from fullcond.teach.explain.notation import JOINT, density, notation_of
from fullcond.teach.explain.tidy import tidy
from fullcond.teach.selection import Selection, select
from fullcond.teach.trials.models import TrialModels

_RANGE = Template("<0> = <1>, ..., <2>", latex=r"<0> = <1>, \dots, <2>")
_PRODUCT = Template(
    "prod_{<0>=<1>:<2>} <3>", latex=r"\prod_{<0>=<1>}^{<2>} <3>", inside=Binding.PRODUCT, binding=Binding.PRODUCT
)
_MOST_LISTED = 8


def explain_node(models: TrialModels, node: str, constants: Constants) -> Derivation:
    """The derivation for each kind of node under this name."""
    _require_known(constants)
    derivations, graph = models.derivations, models.graph
    variable, parts = select(graph, node)
    unknown = [part for part in parts if part.relation in graph.inputs]
    if not unknown:
        return Derivation(_not_sampled(graph, parts) if parts else [say(f"{variable.name} is given in the data.")])
    blocks: list[Block] = []
    for part in unknown:
        for case in cases_of(derivations, part.factor, part.members):
            start = list(_joint(graph)) if not blocks and case.conditional.children else []
            blocks += [_heading(case), *start, *NodeDerivation(case, constants, models).blocks()]
    return Derivation(blocks)


def handout(models: TrialModels, automatic: Sequence[Step], constants: Constants) -> Derivation:
    """Derive every conditional of the model, and list the steps of the `automatic` plan."""
    _require_known(constants)
    derivations, graph = models.derivations, models.graph
    factors = [*derivations.latent, *graph.with_role(Role.PREDICTIVE)]
    cases = [case for factor in factors for case in cases_of(derivations, factor)]
    blocks: list[Block] = [Words(["A Gibbs sampler for this model"], 1), *_joint(graph)]
    if not cases:
        return Derivation([*blocks, say("Every node is observed or computed, so there is nothing to sample.")])
    sweep = "A sweep updates each unknown in turn from its full conditional, given the newest values of the rest."
    blocks.append(say(sweep))
    for case in cases:
        blocks += [_heading(case), *NodeDerivation(case, constants, models).blocks()]
    if not automatic:  # it needs the Rust extension
        return Derivation(blocks)
    steps = "The sampler above is the textbook plan. The default one has the same posterior, and takes these steps:"
    blocks += [Words(["What the automatic plan does"], 2), say(steps)]
    for number, step in enumerate(automatic, 1):
        blocks.append(say(f"{number}. {', '.join(map(str, step.nodes))}: {step.method}. {step.reason}"))
    return Derivation(blocks)


def _require_known(constants: str) -> None:
    if constants not in get_args(Constants):
        raise FullcondError(f"`constants` is 'written', 'symbols' or 'numbers', not {constants!r}.")


def _heading(case: Case) -> Words:
    return Words(["The full conditional of ", *_nodes_meant(case)], 2)


def _nodes_meant(case: Case) -> list[Span]:
    """The node, and which of the plate's nodes are meant if not all are."""
    variable, rows = case.factor.variable, case.conditional.rows
    if not case.counters or case.factor.elements[case.conditional.members].size == variable.size:
        return [case.target]
    ranges: list[list[Span]] = []
    values = {counter: np.unique(rows.columns[counter]) for counter in case.counters}
    for counter, taken in values.items() if np.prod([len(v) for v in values.values()]) == rows.size else ():
        if len(taken) == taken[-1] - taken[0] + 1 > 2:
            ranges.append([_RANGE.of(counter, taken[0], taken[-1])])
        elif len(taken) <= _MOST_LISTED:
            ranges.append([counter, f" = {', '.join(map(str, taken))}"])
    if len(ranges) < len(values):
        return [case.target, f", for {rows.size} nodes such as {case.factor.node_name(case.conditional.members[0])}"]
    return [case.target, ", for ", *listing(ranges)]


def _joint(graph: Graph) -> Iterator[Block]:
    """One factor for each `~` statement, though missing data may have split it."""
    factors = [f for f in graph.factors if (f.loops or not f.target.free) and not is_missing_part(f, graph)]
    statements = {(f.place, type(f.distribution)): f for f in factors}
    usual = (factor for factor in statements.values() if not has_variance(factor))
    families = {factor.distribution.untruncated.family for factor in usual}
    notes = [note for family, note in _CONVENTIONS.items() if family in families]
    yield say("The joint density is the product of each node's density given its parents.", *notes)
    densities = [_over_loops(f, tidy(density(f.distribution, f.value, f))) for f in statements.values()]
    yield Display(JOINT.of(), "=", densities or [ONE])
    needed = graph.ancestry({f: np.ones(f.rows.size, bool) for f in graph.factors}, through=lambda relation: True)
    definitions = {r.place: r for r in graph.relations if isinstance(r, Definition) and needed[r].any()}
    yield from (Display(relation.target, "=", [relation.formula]) for relation in definitions.values())


_CONVENTIONS = {
    "normal": " A normal is given by its mean and its precision, which is 1 / variance.",
    "gamma": " A gamma is given by its shape and its rate.",
}


def _over_loops(relation: Relation, body: Expr) -> Expr:
    for counter, values in reversed(list(relation.loops.items())):
        if is_range(values):
            body = _PRODUCT.of(counter, values.first, values.last, body)
        else:
            body = Total.of(("prod", SumRange((counter,), (), frozenset(), Index("row"))), ONE, body)
    return body


def _not_sampled(graph: Graph, parts: list[Selection]) -> Iterator[Block]:
    for part in parts:
        relation = part.relation
        pinned = relation.rows.values_at(part.members[0]) if len(part.members) == 1 else {}
        target = substitute(relation.target, pinned)
        if isinstance(relation, Definition):
            yield say(target, f" is computed on line {relation.place.line}, so it has no full conditional of its own.")
            yield Display(target, "=", [substitute(relation.formula, pinned)])
            wanted: dict[Relation, Flags] = {relation: np.isin(np.arange(relation.rows.size), part.members)}
            marks = graph.ancestry(wanted, through=lambda other: isinstance(other, Definition))
            if sources := dict.fromkeys(f.variable.name for f in graph.inputs if marks[f].any()):
                yield say("It changes whenever ", *listing([[name] for name in sources]), " changes. Explain those.")
        elif isinstance(relation, Factor):
            why = " is observed, so it is not sampled. Its density is a factor in its parents' conditionals."
            yield say(target, why)
            yield Display(target, "~", [tidy(substitute(notation_of(relation.distribution, True, relation), pinned))])
