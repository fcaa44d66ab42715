"""The derivation of one full conditional: keep the factors, write their kernels, collect terms, name the result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, product
from typing import Literal, TypeAlias

from fullcond.conditionals.conditional import Conjugate, Contribution, NonConjugate
from fullcond.conditionals.enumeration import Enumerated
from fullcond.conditionals.natural_parameters import NormalTerms, Terms, VectorNormalTerms
from fullcond.conditionals.priors import own_terms, prior_terms
from fullcond.conditionals.written_form import has_variance
from fullcond.dataflow.symbols import Table
from fullcond.distributions import (
    Bernoulli,
    Distribution,
    IntrinsicCAR,
    Observable,
    ProperCAR,
    ReciprocalInverseGaussian,
    Truncated,
)
from fullcond.distributions.naming import with_article, with_capitals
from fullcond.expr.formula import ONE, Expr, Quantity, Ref, Symbol, formula, is_call, number, substitute, transform
from fullcond.expr.pretty import BESIDE, EQUAL, board
from fullcond.graph.blanket.children import ChildFactor
from fullcond.graph.blanket.inline import written_out
from fullcond.graph.relations import Definition, Role
from fullcond.graph.rows import ONE_ROW
from fullcond.teach.checking.pairs import has_kernel_of_factors
from fullcond.teach.document import Block, Display, Span, Words, listing, say
from fullcond.teach.evaluating import is_binary, values_of
from fullcond.teach.explain.algebra import beside, multiplied_out
from fullcond.teach.explain.cases import Case, is_missing_part
from fullcond.teach.explain.children import Children, children_of
from fullcond.teach.explain.interpretation import meaning, step_instead
from fullcond.teach.explain.kernels import KernelVariable, ShownKernel, in_short_factors
from fullcond.teach.explain.notation import (
    CHANCE_GIVEN_REST,
    DENSITY_GIVEN_REST,
    GIVEN_REST,
    density,
    notation_of,
    precision_behind,
    with_variance,
)
from fullcond.teach.explain.recognition import (
    LETTERS,
    completed_square,
    expanded_square,
    named_distribution,
    named_normal,
)
from fullcond.teach.explain.shorthand import Shorthand, held
from fullcond.teach.explain.tidy import tidy
from fullcond.teach.trials.models import TrialModels
from fullcond.teach.wording import quoted

Constants: TypeAlias = Literal["written", "symbols", "numbers"]

_LONGEST_PARAMETER = 40  # characters; a longer one keeps the name that the model gives it
_LONGEST_LINE = 90
_LONGEST_TERM = 36  # a longer one has its sum of squares named
_EXPONENTS = ("shape", "a", "b", "df")  # the terms to which a kernel adds a number, as in shape - 1
_PRIOR_LETTERS = {"mean": "m", "precision": "p", "shape": "a", "rate": "b", "lower": "l", "upper": "u", "df": "nu"}


class NodeDerivation:
    """The steps of one derivation. `blocks` gives them in order."""

    def __init__(self, case: Case, constants: Constants, models: TrialModels) -> None:
        self.case, self.constants, self.models = case, constants, models
        self.conditional = case.conditional
        self.shorthand, self._numbers = Shorthand(case), count(1)
        self._symbols: list[Display] = []
        self._by_name: set[Symbol] = set()  # deterministic nodes that contain the node, but are not written out
        self._last_line: list[str] = []
        factors = [case.factor, *(child.factor for child in self.conditional.children)]
        self._precisions = {name: relation for f in factors for name, relation in precision_behind(f).items()}
        self.value = self.plain(case.value)
        self.prior = self._with_symbols(case.factor.distribution.map(self.plain))
        self.children = [
            branch
            for each in children_of(case, self.plain)
            for branch in replace(each, distribution=self._as_shown(each)).branches()
        ]
        symbols = frozenset({case.unknown, *self._by_name})
        support = case.factor.distribution.support
        is_0_or_1 = isinstance(self.conditional, Enumerated) and is_binary(support)
        is_proved = isinstance(self.conditional, Conjugate) and not self.conditional.users_pairs
        self.node = KernelVariable(case.unknown, support, symbols, is_0_or_1, is_proved)

    def plain(self, expr: Quantity, child: ChildFactor | None = None) -> Expr:
        """A formula as this derivation shows it: simplified, in the model's variances, with any numbers put in."""
        plain = self.case.with_named_size(self.case.plain(expr, child), child.factor if child else self.case.factor)
        plain = transform(plain, self._as_variance)
        return transform(plain, self._as_number) if self.constants == "numbers" else plain

    def _as_variance(self, node: Expr) -> Expr | None:
        if isinstance(node, Ref) and node.head in self._precisions:
            return written_out(self._precisions[node.head], node)
        return None

    def _as_number(self, node: Expr) -> Expr | None:
        if isinstance(node, Ref) and not node.free and not node.parts and node.head is not self.case.unknown:
            values = self.case.dependence.fixed(node, ONE_ROW)
            return None if values is None else formula(values[0])
        return None

    def _with_symbols(self, prior: Distribution) -> Distribution:
        """If symbols were asked for, put one in place of each number in the prior."""
        if isinstance(prior, Truncated):
            return replace(prior, base=self._with_symbols(prior.base))
        for name, value, _ in prior.parameters if self.constants == "symbols" else ():
            if number(value) is not None and name not in ("lower", "upper"):
                is_variance = name == "precision" and has_variance(self.case.factor)
                letter = "v" if is_variance else _PRIOR_LETTERS.get(name, name)
                symbol = Ref.of(Symbol(self.shorthand.fresh(f"{letter}.{self.case.unknown.name}")))
                self._symbols.append(Display(symbol, "=", [1 / value if is_variance else value], is_definition=True))
                prior = replace(prior, **{name: 1 / symbol if is_variance else symbol})
        return prior

    def _as_shown(self, children: Children) -> Distribution:
        """The child's distribution with its parameters written out in the node, unless they become too long."""
        child, influence = children.child, self.case.blanket.influence
        originals = iter(values_of(child.factor.distribution))

        def shown(opened: Expr) -> Expr:
            written, opened = child.as_written(next(originals)), self.plain(opened, child)
            through = written.symbols & (influence.variables - {self.case.factor.variable})
            has_cases = any(isinstance(symbol, Table) for symbol in opened.symbols)
            is_hidden = bool(opened.shape) or has_cases
            if not through or not (is_hidden or influence.recursion):
                self.shorthand.notice(opened)
                is_hidden = len(board(self.shorthand.short(opened))) > _LONGEST_PARAMETER
            is_too_long = is_hidden and not isinstance(self.conditional, Conjugate)
            if through and (influence.recursion or has_cases or is_too_long):
                self._by_name |= through
                return self.plain(written, child)
            return opened

        return children.distribution.map(shown)

    def step(self, *spans: Span) -> Words:
        return say(f"{next(self._numbers)}. ", *spans)

    def show(self, left: Expr, relation: str, factors: list[Expr]) -> Iterator[Display]:
        shown = [self.shorthand.short(factor) for factor in factors if factor is not ONE] or [ONE]
        width = _LONGEST_LINE - len(board(left))
        shown = [part for factor in shown for part in in_short_factors(factor, width)] if relation != "~" else shown
        yield Display(left, relation, shown)
        yield from self.shorthand.definitions(shown)

    def proportional(self, factors: list[Expr], left: Expr | None = None) -> Iterator[Display]:
        """Show a line of the chain, unless it has the same factors as the last."""
        left = left or DENSITY_GIVEN_REST.of(self.case.target)
        words = sorted(" ".join(board(self.shorthand.short(f)) for f in [left, *factors] if f is not ONE).split())
        if words != self._last_line:
            self._last_line = words
            yield from self.show(left, "∝", factors)

    def blocks(self) -> Iterator[Block]:
        case, target = self.case, self.case.target
        if not self.children:
            why = " has no children" if case.factor.role is Role.LATENT else " has no data below it"
            yield say(target, f"{why}, so it is drawn from its own distribution, given its parents.")
            own = notation_of(self.prior, True, with_variance(case.factor))
            yield from self.show(GIVEN_REST.of(target), "~", [own])
            yield from self._symbols
            return
        yield from self._factors_of_joint()
        if isinstance(self.conditional, Enumerated):
            yield from self._binary() if self.node.is_binary else self._enumerated()
            return
        yield self.step("Write them out, and drop whatever does not contain ", target, ".")
        base = self.prior.untruncated
        numbers = {name: held(v) for name, v, _ in base.parameters if name in _EXPONENTS and number(v) not in (None, 1)}
        yield from self.proportional(self._written_out(_within(replace(base, **numbers), self.prior)))
        if isinstance(self.conditional, Conjugate):
            yield from self._conjugate(self.conditional)
        elif isinstance(self.conditional, NonConjugate):
            yield from self._collecting(self.proportional(self._collected().factors()))
            yield self.step(_no_pair(self.conditional))
            yield say(*step_instead(case))

    def _factors_of_joint(self) -> Iterator[Block]:
        case, target = self.case, self.case.target
        mentions = {each.child: _mention(each) for each in self.children}
        densities = [each.total(self._density(each), "prod") for each in self.children]
        sources = list(mentions.values())
        if not is_missing_part(case.factor, case.blanket.graph):
            sources.insert(0, [f"its prior (line {case.factor.place.line})"])
            densities.insert(0, density(self.prior, self.value, with_variance(case.factor)))
        yield self.step("Keep the factors of the joint that contain ", target, ": ", *listing(sources), ".")
        yield from self.proportional(densities)
        yield from self._symbols
        yield from self._definitions()
        yield from self._neighbours()
        for hidden, slopes in (case.blanket.slopes or {}).items() if isinstance(self.conditional, Conjugate) else ():
            yield say(Ref.of(hidden), " is linear in ", target, ". Its slope, ", Ref.of(slopes), ", follows too.")

    def _density(self, children: Children) -> Expr:
        if isinstance(children.distribution, Observable):
            return beside(self._kernel(children).limits)
        child = children.child
        return density(children.distribution, self.plain(child.value, child), with_variance(child.factor))

    def _kernel(self, children: Children) -> ShownKernel:
        return ShownKernel.of(self.node, children.distribution, self.plain(children.child.value, children.child))

    @cached_property
    def kernels(self) -> list[tuple[Children, ShownKernel]]:
        return [(each, self._kernel(each)) for each in self.children]

    def _written_out(self, prior: Distribution) -> list[Expr]:
        products = [each.total(beside(kernel.factors()), "prod") for each, kernel in self.kernels]
        return [beside(ShownKernel.of(self.node, prior, self.value).factors()), *products]

    def _definitions(self) -> Iterator[Block]:
        """The deterministic nodes that were left under their names, back to the node itself."""
        influence, graph = self.case.blanket.influence, self.case.blanket.graph
        found = [r for r in graph.relations if r in influence.through and r.variable in self._by_name]
        for relation in found:
            found += [p for p in graph.parents(relation) if p in influence.through and p not in found]
        if found:
            yield say("Here ", self.case.target, " enters through")
        yield from (Display(r.target, "=", [r.formula]) for r in found if isinstance(r, Definition))

    def _neighbours(self) -> Iterator[Block]:
        """What the lists are in which a CAR's sum of squares is written."""
        families = {type(each.untruncated) for each in (self.prior, *(c.distribution for c in self.children))}
        if families & {IntrinsicCAR, ProperCAR}:
            proper = " A weight is C / M, and total.weight sums an area's weights." if ProperCAR in families else ""
            yield say(f"Below, pair k of neighbours joins area[k] and neighbour[k], with weight[k].{proper}")

    def _at(self, value: Quantity, factors: list[Expr]) -> list[Expr]:
        """The factors with a value in place of the node."""
        return [tidy(substitute(factor, {self.value: value})) for factor in factors]

    def _enumerated(self) -> Iterator[Block]:
        case, support = self.case, self.prior.support
        k = Ref.of(Symbol(self.shorthand.fresh("k", "v", "c")))
        span = self.case.named(support.lower), " to ", self.case.named(support.upper)
        yield self.step("It has finitely many values, so put in each ", k, " from ", *span, ", in every factor.")
        chance = CHANCE_GIVEN_REST.of(case.target, k)
        yield from self.proportional(self._at(k, self._written_out(self.prior)), chance)
        if any(each.scope.summed for each in self.children):
            yield from self._collecting(self.proportional(self._at(k, self._collected().factors()), chance))
        yield self.step("Divide these weights by their sum, and draw from that categorical distribution.")

    def _binary(self) -> Iterator[Block]:
        target, weights = self.case.target, []
        yield self.step("It is 1 or 0, so put each value in every factor, to get its weight.")
        limits: list[Span] = []
        for value in (1, 0):
            factors = self._at(value, self._written_out(self.prior))
            weights.append(Ref.of(Symbol(self.shorthand.fresh(f"w{value}", f"u{value}")), *self.case.counters))
            yield from self.show(weights[-1], "=", factors)
            parts = (part for factor in factors for part in (factor.parts if factor.head is BESIDE else [factor]))
            for test in (part for part in parts if is_call(part, "eq")):
                limits += [" It is surely ", formula(1 - value), " unless ", EQUAL.of(*test.parts), "."]
        yield self.step("Divide by their sum.", *limits)
        chance = Bernoulli(weights[0] / (weights[0] + weights[1]))
        yield from self.show(GIVEN_REST.of(target), "~", [notation_of(chance, named=True)])

    def _collected(self) -> ShownKernel:
        """The product of the prior's kernel and the children's, with like terms collected. No pair takes part."""
        collected = ShownKernel.of(self.node, self.prior, self.value)
        for each, kernel in self.kernels:
            collected.add(map(each.total, kernel.pieces))
            collected.limits += [each.total(limit, "prod") for limit in kernel.limits]
        return collected

    def _collecting(self, shown: Iterable[Display]) -> Iterator[Block]:
        if lines := list(shown):
            yield self.step("Collect terms.")
            yield from lines

    def _conjugate(self, conditional: Conjugate) -> Iterator[Block]:
        left, posterior = GIVEN_REST.of(self.case.target), conditional.distribution.map(self.plain)
        if not conditional.contributions:
            yield self.step("The children only confine it, so it keeps its own distribution, between bounds.")
            yield from self.show(left, "~", [self.plain(named_distribution(self.shorthand, posterior))])
        elif has_kernel_of_factors(self.models, conditional):
            yield from self._recognised(conditional, posterior)
        else:
            pairs = quoted([pair.__name__ for pair in conditional.users_pairs or conditional.pairs])
            yield from self._collecting(self.proportional(self._collected().factors()))
            yield self.step(f"That is not the kernel of the distribution that {pairs} gives, so the pair is wrong:")
            yield from self.show(left, "~", [notation_of(posterior, named=True)])

    def _recognised(self, conditional: Conjugate, posterior: Distribution) -> Iterator[Block]:
        """Bring the kernel to its family's standard form, and then name the family."""
        prior = prior_terms(self.prior, type(conditional.contributions[0].terms))
        pairs = product(conditional.contributions, self.children)
        shares = [self._share(each, part) for part, each in pairs if each.child is part.child]
        data = sum(shares[1:], shares[0])
        if isinstance(data, NormalTerms | VectorNormalTerms):
            data = replace(data, shift=self.shorthand.with_means(data.shift))
            precision, shift = map(tidy, (prior.map(tidy) + data.map(tidy)).values)
            names = self.shorthand.name(precision, *LETTERS["precision"]), self.shorthand.name(shift, *LETTERS["shift"])
            limits = ShownKernel.of(self.node, posterior, self.value).limits
            yield self.step("Expand the squares, and collect the terms in ", self.case.target, ".")
            yield from self.proportional([expanded_square(tidy(self.value), *names), *limits])
            yield self.step("Complete the square.")
            yield from self.proportional([completed_square(tidy(self.value), *names), *limits])
            terms: Terms = type(data)(*names)
            result = named_normal(self.shorthand, posterior, precision, shift)
        else:
            terms = prior + data
            yield from self._in_standard_form(terms, posterior, own_terms(self.prior, type(prior)) is not None)
            terms = replace(terms, **{name: self._shortened(name, term) for name, term in terms.by_name.items()})
            result = named_distribution(self.shorthand, _within(terms.distribution(), posterior))
        yours = "".join(f", as your `{pair.__name__}` says" for pair in conditional.users_pairs)
        yield self.step(f"This is the kernel of {with_article(posterior.family)} distribution{yours}.")
        is_reciprocal = isinstance(posterior, ReciprocalInverseGaussian)
        yield from self.show(GIVEN_REST.of(1 / self.case.target if is_reciprocal else self.case.target), "~", [result])
        if spans := meaning(self.case, prior, data, terms):
            spans = [self.shorthand.short(span) if isinstance(span, Expr) else span for span in spans]
            yield say(*spans)
            yield from self.shorthand.definitions(span for span in spans if isinstance(span, Expr))

    def _in_standard_form(self, terms: Terms, posterior: Distribution, is_own_family: bool) -> Iterator[Block]:
        lines: list[Display] = []
        collected = self._collected()
        # Where the standard form only puts the collected terms in another order, one line does for both.
        if not (is_own_family and collected.has_terms_of(ShownKernel.of(self.node, terms.distribution(), self.value))):
            lines += self.proportional(collected.factors())
        if is_own_family:  # a borrowed family's standard form would only obscure it
            shown = {name: self._shortened(name, term) for name, term in terms.by_name.items()}
            for name in shown.keys() & _EXPONENTS:
                if any(number(term) for term in multiplied_out(shown[name])):
                    shown[name] = held(shown[name])
            standard = _within(replace(terms, **shown).distribution(), posterior)
            lines += self.proportional(ShownKernel.of(self.node, standard, self.value).factors())
        yield from self._collecting(lines)

    def _share(self, children: Children, part: Contribution) -> Terms:
        """What the children add to the prior's terms. The pair is asked again, so that a length is p and not 3."""
        child = children.child
        terms = part.pair.contribution(replace(part.view, value=self.plain(part.view.value, child)))
        return terms.reduce(lambda term, operation: children.total(self.plain(term, child), operation))

    def _shortened(self, field: str, term: Quantity) -> Expr:
        """Name a term that is a matrix, and the sum of squares in one that is long."""
        term = formula(term)
        if term.shape:
            return self.shorthand.name(term, *LETTERS.get(field, [field])) if len(term.shape) > 1 else term
        is_long = len(board(self.shorthand.short(term))) > _LONGEST_TERM
        return self.shorthand.with_sums_of_squares(tidy(term)) if is_long else tidy(term)


def _mention(children: Children) -> list[Span]:
    """Name a child and its line, and, where missing data split its statement, the part that is meant."""
    note = f", {children.note}" if children.note else ""
    return [children.target, f" (line {children.child.factor.place.line}{note})"]


def _within(distribution: Distribution, posterior: Distribution) -> Distribution:
    return replace(posterior, base=distribution) if isinstance(posterior, Truncated) else distribution


def _no_pair(conditional: NonConjugate) -> str:
    child, found, why = conditional.reason.partition(": ")
    _, is_missing, pair = (why or child).partition("no pair was found ")
    if is_missing:
        return with_capitals(f"No conjugate pair was found {pair}{f', in {child}' if found else ''}.")
    cause = f"In {child}, {why}" if found else child[:1].upper() + child[1:]
    return with_capitals(f"No conjugate pair was found. {cause}.")
