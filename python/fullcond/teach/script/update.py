"""The lines of a script that update one group of nodes: a direct draw, an enumeration or a Metropolis step."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from functools import partial

import numpy as np

from fullcond.conditionals.conditional import Conjugate, NonConjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.dataflow.elementwise import may_vanish
from fullcond.distributions import Distribution, NegativeBinomial, Truncated
from fullcond.distributions.domains import Correlation, Domain, FixedSum
from fullcond.distributions.naming import with_article
from fullcond.expr.formula import (
    ZERO,
    Array,
    Expr,
    Quantity,
    Symbol,
    Total,
    factors,
    formula,
    is_call,
    number,
    substitute,
    terms,
)
from fullcond.expr.functions import total, xlogy
from fullcond.expr.numpy_source import Names, NumpySource
from fullcond.expr.numpy_terms import from_zero
from fullcond.expr.pretty import board
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.index_names import structural
from fullcond.graph.relations import Factor, Relation, Variable
from fullcond.indexing import Floats
from fullcond.plan.derivations import Derivations
from fullcond.teach.explain.algebra import multiplied
from fullcond.teach.explain.cases import Case, whole
from fullcond.teach.explain.kernels import DensityKernel, KernelVariable
from fullcond.teach.script.parts import DRAWS, RESERVED, TRUNCATED_DRAWS
from fullcond.teach.script.rows import RowWriter, indented


class ScriptScope:
    """The script's names, the symbols that it has used, and which deterministic nodes are up to date."""

    def __init__(self, derivations: Derivations, start: dict[str, Floats]) -> None:
        self.derivations, self.graph = derivations, derivations.graph
        self.names = Names(RESERVED)
        for variable in self.graph.variables.values():
            self.names.of(variable, variable.name)
        self.rows = RowWriter(self.graph, self.names)
        self.used: dict[Symbol, None] = {}
        self.start, self.indices = start, structural(self.graph)
        self.up_to_date: set[Relation] = set()  # deterministic nodes, at this point in the sweep

    def is_integer(self, symbol: Symbol) -> bool:
        """Whether a variable is used as an index and is always whole, so that the script can hold it as integers."""
        if not isinstance(symbol, Variable) or symbol.name not in self.indices or (self.start[symbol.name] % 1).any():
            return False
        live = (relation for relation in symbol.relations if relation in self.graph.position)
        return all(r.distribution.support.whole if isinstance(r, Factor) else not self.rows.varies(r) for r in live)


class UpdateWriter:
    """The lines that update the nodes of one case."""

    def __init__(self, script: ScriptScope, case: Case) -> None:
        self.script, self.case, self.conditional = script, case, case.conditional
        self.printer = NumpySource(script.names, self._is_integer, self._counters_of)
        for counter in case.counters:
            self.printer.names[counter] = self.printer.local(counter)
        self.printer.names[case.factor.row] = ""  # it is never printed, but it too is one number at a time
        self.target = self.printer.source(case.target)
        self._counters: dict[tuple[object, Expr], list[str]] = {}
        self._set_up: list[str] = []

    def _is_integer(self, symbol: Symbol) -> bool:
        if symbol is self.case.unknown:
            return isinstance(self.conditional, Enumerated)
        return self.script.is_integer(symbol)

    def _counters_of(self, total: Total) -> list[str] | str:
        scope, printer, rows = total.head[1], self.printer, self.script.rows
        if not scope.summed:
            return rows.only_child(printer, self.case, total)
        if (key := (scope, total.parts[0])) not in self._counters:
            names = self._counters[key] = []
            for counter in scope.summed:
                names.append(printer.local(counter))
                printer.kept.add(names[-1])
            self._set_up += rows.children(printer, self.case, total, names)
        return self._counters[key]

    def _update(self) -> tuple[str, list[str]]:
        """Choose how one node is updated. Return a description of that, and its lines."""
        conditional = self.conditional
        if isinstance(conditional, Enumerated):
            return "finitely many values, so weigh each", self._enumerated()
        if isinstance(conditional, Conjugate):
            posterior = conditional.distribution
            draws = TRUNCATED_DRAWS if isinstance(posterior, Truncated) else DRAWS
            if pattern := draws.get(type(posterior.untruncated)):
                return f"{with_article(posterior.family)} conditional", self._direct(posterior, pattern)
        reason = conditional.reason if isinstance(conditional, NonConjugate) else "numpy cannot draw from its family"
        return f"Metropolis, since it has no direct draw ({reason})", self._metropolis()

    def lines(self) -> list[str]:
        """The whole update: a comment, the deterministic nodes that it reads, and a loop over the plate."""
        script, case, conditional = self.script, self.case, self.conditional
        about, body = self._update()

        through, needed = case.blanket.influence.through, script.rows.needed(self.printer.used)
        inside = needed & set[Relation](through) if case.counters else set()
        ahead = script.rows.definitions(self.printer, needed - inside - script.up_to_date)
        body = [*script.rows.definitions(self.printer, inside), *self._set_up, *body]
        script.up_to_date = ((script.up_to_date | needed) - through) & script.graph.position.keys()  # never slopes
        script.used |= self.printer.used
        if case.counters:
            names = [self.printer.names[counter] for counter in case.counters]
            body = [script.rows.loop(names, [conditional.rows.columns[c] for c in case.counters]), *indented(body)]
        comment = [f"# {line}" for line in textwrap.wrap(f"{board(case.target)}: {about}.", 110)]
        return [*comment, *ahead, *body]

    def _direct(self, posterior: Distribution, pattern: str) -> list[str]:
        """A line for each parameter, and one that draws."""
        values = {name: self.case.plain(value) for name, value, _ in posterior.untruncated.parameters}
        if isinstance(posterior, Truncated):
            values["lower"], values["upper"] = map(self.case.plain, (posterior.support.lower, posterior.support.upper))
        lines, names, local = [], {}, dict[Expr, Expr]()
        for name in sorted(values, key=lambda name: name != "precision"):  # a mean is written in terms of the precision
            symbol = Symbol(name, tuple(int(number(extent) or 0) for extent in values[name].shape))
            names[name] = self.script.names.of(("parameter", name), name)
            self.script.names.alias(symbol, names[name])
            lines.append(f"{names[name]} = {self.printer.source(substitute(values[name], local))}")
            if name == "precision" and (symbol.shape or is_call(values[name], "add")):
                local[values[name]] = whole(symbol)
        return [*lines, f"{self.target} = {pattern.format(**names)}"]

    def _kernel(self) -> list[str]:
        """`def log_kernel(value)`, with a line for the prior and one for each child."""
        case, script, printer, influence = self.case, self.script, self.printer, self.case.blanket.influence
        script.names.alias(case.unknown, "value")
        prior, support = case.factor.distribution.map(case.plain), case.factor.distribution.support
        lines = ["", "def log_kernel(value):"]
        lower, upper = case.plain(support.lower), case.plain(support.upper)
        if not isinstance(self.conditional, Enumerated) and (number(lower), number(upper)) != (-np.inf, np.inf):
            sign = "<=" if support.whole or case.factor.event else "<"
            tests = [f"{printer.source(lower)} {sign} value"] if number(lower) != -np.inf else []
            if number(upper) != np.inf:
                tests.append(f"value {sign} {printer.source(upper)}")
            inside = " and ".join(f"np.all({test})" if case.factor.event else test for test in tests)
            lines += [f"    if not ({inside}):", "        return -np.inf"]
        shares = [(f"the prior, line {case.factor.place.line}", sum(self._pieces(prior, case.value, None), ZERO))]
        for child in self.conditional.children:
            plain = partial(case.plain, child=child)
            pieces = self._pieces(child.distribution.map(plain), plain(child.value), child)
            label = f"{board(child.factor.target)}, line {child.factor.place.line}"
            shares.append((label, case.plain(child.total(sum(pieces, ZERO)))))
        first, *rest = (f"{printer.source(share)}  # {label}" for label, share in shares)
        sources = [f"        {first}", *(f"        + {source}" for source in rest)]
        if influence.recursion:
            hidden = script.rows.needed(printer.used) & set[Relation](influence.through)
            lines += indented([f"{self.target} = value", *script.rows.definitions(printer, hidden)])
        return [*lines, "    return (", *sources, "    )", ""]

    def _pieces(self, distribution: Distribution, value: Expr, child: ChildFactor | None) -> Iterator[Quantity]:
        """Yield the terms of a log density that contain the node, with the bounds that a child puts on it."""
        case, influence = self.case, self.case.blanket.influence
        symbols = frozenset({case.unknown, *(influence.variables if influence.recursion and child else ())})
        node = KernelVariable(case.unknown, case.factor.distribution.support, symbols)
        guarded = terms(formula(distribution.guarded_log_density(value)))
        needed = (term for term in guarded if node.is_in(term) and not self._is_redundant(term, child))
        if isinstance(self.conditional, Enumerated) or (child and self._size_may_be_zero(child, node, distribution)):
            yield from needed
            return
        kernel = DensityKernel(node)
        kernel.add(node.pieces(distribution.log_density(value)))
        for piece in kernel.pieces:
            logs = [factor for factor in factors(piece) if is_call(factor, "log") and node.is_in(factor)]
            rest = multiplied(factor for factor in factors(piece) if factor not in logs[:1])
            may_vanish = logs and rest.symbols and logs[0].parts[0] is not case.value  # so that 0 log 0 is 0
            yield xlogy(rest, logs[0].parts[0]) if may_vanish else piece
        if child:
            yield from filter(_is_barrier, needed)

    def _size_may_be_zero(self, child: ChildFactor, node: KernelVariable, distribution: Distribution) -> bool:
        """Whether the node is in a negative binomial's size that can be 0, where the textbook kernel is inf - inf."""
        base = distribution.untruncated
        if not isinstance(base, NegativeBinomial) or not node.is_in(base.r):
            return False
        written = child.factor.distribution.untruncated
        assert isinstance(written, NegativeBinomial)
        size = self.script.graph.lowering.scalar(written.r, child.factor.rows)
        return may_vanish(size) or not size.offset[size.known].all()

    def _is_redundant(self, term: Expr, child: ChildFactor | None) -> bool:
        """Whether it is a bound that the node's own bounds already ensure."""
        if not _is_barrier(term):
            return False
        if child is None:
            return term.symbols == {self.case.unknown}
        lowered = self.script.graph.lowering.scalar(child.at_target(term), child.link.rows)
        return not lowered.blocks and not lowered.offset.any()

    def _enumerated(self) -> list[str]:
        support = self.case.factor.distribution.support
        ends = (self.printer.integer(from_zero(self.case.plain(end))) for end in (support.lower, support.upper + 1))
        return [*self._kernel(), f"{self.target} = enumerated(log_kernel, range({', '.join(ends)}))"]

    def _metropolis(self) -> list[str]:
        case, target, support = self.case, self.target, self.case.factor.distribution.support
        key = ", ".join([repr(board(case.target)), *(self.printer.names[counter] for counter in case.counters)])
        whole_option = ", whole=True" if support.whole else ""
        lines = self._kernel()
        key = f"({key})" if case.counters and not case.factor.event else key
        if case.factor.event:
            table = self.script.rows.table("directions", _directions(support, case.factor.event))
            step = f"{target} = metropolis(({key}, number), log_kernel, {target}.copy(), direction{whole_option})"
            return [*lines, f"for number, direction in enumerate({table}):", f"    {step}"]
        if not support.whole and (number(support.lower), number(support.upper)) == (0, np.inf):
            on_logs = f"metropolis({key}, lambda value: log_kernel(np.exp(value)) + value, np.log({target}))"
            comment = "# The step is on the log scale, so the log of the Jacobian is added."
            return [*lines, comment, f"{target} = np.exp({on_logs})"]
        return [*lines, f"{target} = metropolis({key}, log_kernel, {target}{whole_option})"]


def _directions(support: Domain, event: tuple[int, ...]) -> str:
    """Source for the directions in which a vector or matrix may step, keeping its sum or its symmetry."""
    eye = f"np.eye({event[0]})"
    if len(event) == 2:
        last = "k" if isinstance(support, Correlation) else "k + 1"
        return f"[np.outer(e, f) + np.outer(f, e) for k, e in enumerate({eye}) for f in {eye}[:{last}]]"
    return f"{eye}[1:] - {eye}[0]" if isinstance(support, FixedSum) else eye


def _is_barrier(term: Expr) -> bool:
    inner = term.parts[0] if term.head is total else term
    while isinstance(inner, Array):
        inner = inner.body
    return is_call(inner, "barrier")
