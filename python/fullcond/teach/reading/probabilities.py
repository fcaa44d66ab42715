"""`p(y | mu)`, `p(mu)` and `L(mu)` in a derivation: the model's own densities."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Name, Stochastic, Term
from fullcond.graph.build.declare import Written
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, name, rewritten
from fullcond.teach.reading.vocabulary import Vocabulary


def log_probability(vocabulary: Vocabulary, node: str, of: Sequence[Term], given: Sequence[Term] | None) -> Term:
    """log p(of | given), as a function of the node. `given` is None for "the rest"."""
    behind = {word for term in (*of, *(given or ())) for word in (*vocabulary.unknowns_in(term), *b.names_in(term))}
    if node not in behind and given is not None:
        return b.term_of(0)  # such as the p(y) of Bayes' theorem
    variables = [_variable(vocabulary, term) for term in of]
    conditions = {word for term in given or () for word in b.names_in(term)}
    children = vocabulary.children(node)
    if node in (variable.name for variable in variables) and (given is None or conditions & children):
        return log_joint(vocabulary, [node, *sorted(children)])  # the full conditional itself
    return call("+", *(_log_density(written, v) for v in variables for written in vocabulary.stochastic(v.name)))


def at_proposal(vocabulary: Vocabulary, node: str, log_density: Term) -> Term:
    """One of the model's densities, with the proposed value in place of the node."""
    computed = [word for word in b.names_in(log_density) if word != node and node in vocabulary.unknowns_in(name(word))]
    if computed or vocabulary.shapes[node]:
        raise FullcondError(f"Here a density at the proposed value of `{node}` cannot be named. Write it out.")
    return renamed(log_density, node, vocabulary.proposed)


def renamed(term: Term, old: str, new: str) -> Term:
    return rewritten(term, lambda part: name(new) if b.is_name(part, old) else None)


def log_likelihood(vocabulary: Vocabulary) -> Term:
    return log_joint(vocabulary, vocabulary.observed)


def log_joint(vocabulary: Vocabulary, variables: Iterable[str]) -> Term:
    return call("+", 0, *(_log_density(w, name(word)) for word in variables for w in vocabulary.stochastic(word)))


def _variable(vocabulary: Vocabulary, term: Term) -> Name:
    if not isinstance(term, Name) or not vocabulary.stochastic(term.name):
        shown = f"`{term.name}`" if isinstance(term, Name) else "a formula"
        raise FullcondError(f"The model gives no density to {shown}. Write the density out.")
    return term


def _log_density(written: Written, asked: Name) -> Term:
    """One statement's log density, over those of its nodes that are asked for."""
    statement = written.statement
    assert isinstance(statement, Stochastic)
    law = b.law_with_bounds(statement) if statement.bounds and statement.bounds.kind == "T" else statement.distribution
    own = {loop.counter.name: name(f"{loop.counter.name}#model") for loop in written.loops}
    values: dict[str, Term] = dict(own)
    tests: list[Term] = []
    for slot, wanted in zip(statement.target.indices or (), asked.indices or (), strict=False):
        if isinstance(slot, Name) and slot.name in own and wanted and not b.is_call(wanted, ":"):
            values[slot.name] = wanted
        elif slot and wanted and not b.is_call(slot, ":") and not b.is_call(wanted, ":"):
            tests.append(call("==", slot, wanted))
    term: Term = call(b.LOG_DENSITY, statement.target, law)
    for test in tests:
        term = call("ifelse", test, term, 0)
    for loop in reversed(written.loops):
        term = _over(loop.counter, loop.values, term, own.values(), values)
    return rewritten(term, lambda part: values.get(part.name) if isinstance(part, Name) and not part.indices else None)


def _over(counter: Name, span: Term, term: Term, own: Collection[Term], values: dict[str, Term]) -> Term:
    if values[counter.name] in own:
        return call(b.SUM, counter, span, term)
    if b.is_call(span, ":") and b.value_of(span.arguments[0]) != 1:
        return call("ifelse", call("<=", span.arguments[0], counter), term, 0)
    return term
