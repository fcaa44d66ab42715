"""Pretty printing: formulas in a textbook's notation, with products side by side and sums without brackets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from fullcond.expr.formula import Apply, Function, Index, coefficient, factors, formula, substitute
from fullcond.expr.nodes import COMPARISONS, ONE, ZERO, Array, Call, Const, Expr, Quantity, Total, is_call, number
from fullcond.expr.printing import Binding, Piece, Printer, as_ratio, fraction, prints_whole


@dataclass(frozen=True, eq=False)
class Template(Function):
    """Notation that is only ever printed. `name` and `latex` have a gap, such as <0>, for each part that shows."""

    latex: str = ""
    inside: Binding = Binding.COMPARISON  # parts that hold together less tightly are bracketed
    binding: Binding = Binding.ATOM

    def of(self, *parts: Quantity) -> Expr:
        return Apply.of(self, *map(formula, parts))


class Held(Template):
    """Prints its one part, which arithmetic leaves as it is."""


class Beside(Template):
    """Prints the product of its parts, in the order given."""


HELD, BESIDE = Held("held"), Beside("beside")
INVERSE = Template("<0>^-1", latex="{<0>}^{-1}", inside=Binding.ATOM, binding=Binding.POWER)
TRANSPOSE = Template("<0>'", latex=r"{<0>}^\top", inside=Binding.ATOM, binding=Binding.POWER)

_NOTATION = {
    "lgamma": Template("log Gamma(<0>)", latex=r"\log\Gamma(<0>)", binding=Binding.PRODUCT),
    "log1p": Template("log(1 + <0>)", latex=r"\log\left(1 + <0>\right)"),
    "softplus": Template("log(1 + exp(<0>))", latex=r"\log\left(1 + \exp(<0>)\right)"),
    "sqrt": Template("sqrt(<0>)", latex=r"\sqrt{<0>}"),
    "abs": Template("|<0>|", latex=r"\left|<0>\right|"),
    "phi": Template("Phi(<0>)", latex=r"\Phi\left(<0>\right)"),
    "ilogit": Template("ilogit(<0>)", latex=r"\operatorname{logit}^{-1}\left(<0>\right)"),
    "inverse": INVERSE,
    "logdet": Template("log det(<0>)", latex=r"\log\left|<0>\right|", binding=Binding.PRODUCT),
    "t": TRANSPOSE,
    "%*%": Template("<0> <1>", latex=r"<0>\,<1>", inside=Binding.PRODUCT, binding=Binding.PRODUCT),
    "inprod": Template("<0>' <1>", latex=r"{<0>}^\top <1>", inside=Binding.ATOM, binding=Binding.PRODUCT),
    "outer": Template("<0> <1>'", latex=r"<0>\,{<1>}^\top", inside=Binding.ATOM, binding=Binding.PRODUCT),
    "quadratic": Template("<0>' <1> <0>", latex=r"{<0>}^\top <1>\,<0>", inside=Binding.ATOM, binding=Binding.PRODUCT),
    "ifelse": Template("(<1> if <0>, else <2>)", latex=r"\left(<1> \text{ if } <0> \text{, else } <2>\right)"),
}
_BRACKETS = Template("(<0>)", latex=r"\left(<0>\right)")
_INDICATOR = Template("I(<0>)", latex=r"\mathbf{1}(<0>)")
_SIGNS = {
    "ge": (">=", r"\ge"),
    "eq": ("=", "="),
    "ne": ("!=", r"\ne"),
    "lt": ("<", "<"),
    "le": ("<=", r"\le"),
    "gt": (">", ">"),
}
_TESTS = {
    name: Template(f"<0> {sign} <1>", latex=f"<0> {latex} <1>", inside=Binding.SUM, binding=Binding.COMPARISON)
    for name, (sign, latex) in _SIGNS.items()
}
EQUAL = _TESTS["eq"]


def board(expr: Quantity) -> str:
    return PrettyPrinter().show(expr)


class PrettyPrinter(Printer):
    """Prints formulas in a textbook's notation, as plain text."""

    def form(self, template: Template) -> str:
        return template.name

    def filled(self, template: Template, parts: Iterable[Expr]) -> Piece:
        shown = self.form(template)
        for position, part in enumerate(parts):
            if (gap := f"<{position}>") in shown:
                is_test = template is _INDICATOR or (template is _NOTATION["ifelse"] and not position)
                shown = shown.replace(gap, self.condition(part) if is_test else self.show(part, template.inside))
        return shown, template.binding

    def condition(self, test: Expr) -> str:
        if is_call(test, "add") and is_call(opposite := formula(1 - test), "eq"):
            return self.filled(_TESTS["ne"], opposite.parts)[0]
        if not is_call(test, *COMPARISONS):
            return self.show(test)
        is_bound = isinstance(test.parts[1], Index) or (isinstance(test.parts[0], Const) and test.parts[1].free)
        if test.head != "eq" and is_bound and not isinstance(test.parts[0], Index):
            return self.filled(_TESTS["gt" if test.head == "lt" else "ge"], test.parts[::-1])[0]  # i > k
        is_backwards = test.head == "eq" and isinstance(test.parts[0], Const)
        return self.filled(_TESTS[test.head], test.parts[::-1] if is_backwards else test.parts)[0]

    def piece(self, expr: Expr) -> Piece:
        if isinstance(expr, Const) and (ratio := as_ratio(expr.head)) is not None:
            shown = self.ratio([formula(abs(ratio.numerator))], [formula(ratio.denominator)]).replace(" ", "")
            return (f"-{shown}", Binding.SUM) if ratio < 0 else (shown, Binding.PRODUCT)
        return super().piece(expr)

    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.show(base, Binding.ATOM)}^{self.exponent(exponent, Binding.ATOM)}"

    def exponent(self, expr: Expr, within: Binding) -> str:
        """-(a + 1), and not -a - 1."""
        if is_call(expr, "add") and all(coefficient(term)[0] < 0 for term in expr.parts):
            inside = sorted((-term for term in expr.parts), key=lambda term: isinstance(term, Const))
            expr = Call.of("mul", formula(-1), HELD.of(Call.of("add", *inside)))
        return self.show(expr, within)

    def total(self, expr: Total) -> Piece:
        operation, link = expr.head
        if link.limits is None or expr.parts[0] is not ONE or expr.parts[1] is ONE:
            return super().total(expr)
        piece = self.between(operation, self.bind(link.summed), *link.limits, expr.parts[1])
        del self.names[link.summed[0]]
        return piece

    def between(self, operation: str, counter: str, first: Expr, last: Expr, body: Expr) -> Piece:
        """A sum or product with limits. In plain text, those of a sum from 1 are left out."""
        span = "" if first is ONE else f" = {self.show(first, Binding.ATOM)}:{self.show(last, Binding.ATOM)}"
        return self.operator(operation, counter + span, [], body)

    def summand(self, body: Expr) -> Piece:
        return f" {self.show(body, Binding.PRODUCT)}", Binding.PRODUCT

    def over(self, operation: str, expr: Array) -> str:
        """A sum or product over an array. A sum whose term j is set to zero is printed as a sum over k != j."""
        counter = self.bind([expr.head], expr.symbols)
        body = expr.body
        tests = []
        for factor in factors(body) if operation == "sum" else ():
            if is_call(factor, "ifelse") and is_call(factor.parts[0], "eq") and factor.parts[1] is ZERO:
                tests.append(self.filled(_TESTS["ne"], factor.parts[0].parts)[0])
                body = substitute(body, {factor: factor.parts[2]})
        if expr.first is not ONE or expr.last.free:
            counter += f" = {self.span(expr)}"
        shown, _ = self.operator(operation, counter, tests, body)
        del self.names[expr.head]
        return shown

    def indexed(self, name: str, indices: Iterable[Expr], extents: tuple[int, ...]) -> str:
        slots = self.slots(indices, extents)
        return f"{name}[{','.join(slots)}]" if any(slots) else name

    def listed(self, items: list[Expr]) -> str:
        return self.bracketed(", ".join(map(self.show, items)))

    def call(self, expr: Expr) -> Piece:
        if expr.head in COMPARISONS:
            return self.filled(_INDICATOR, [expr])
        if expr.head in _NOTATION:
            return self.filled(_NOTATION[expr.head], expr.parts)
        return self.product(expr) if _is_divisor(expr) else super().call(expr)

    def apply(self, expr: Expr) -> Piece:
        name, parts = expr.head.name, expr.parts
        if isinstance(expr.head, Held):
            return self.piece(parts[0])
        if isinstance(expr.head, Beside):
            return self.beside(list(parts)), Binding.PRODUCT
        if isinstance(expr.head, Template):
            return self.filled(expr.head, parts)
        if name == "%*%" and len(parts[0].shape) == 1:
            name = "inprod"
        if name in _NOTATION:
            return self.filled(_NOTATION[name], parts)
        if name in ("sum", "prod") and isinstance(array := parts[0], Array):
            needs_counter = isinstance(array.body, Call) or not prints_whole(array)
            if needs_counter:
                return self.over(name, array), Binding.PRODUCT
        return (self.listed(list(parts)), Binding.ATOM) if name == "c" else super().apply(expr)

    def beside(self, items: list[Expr]) -> str:
        """Print factors side by side. A sum extends to the end of its term, so one that is not last gets brackets."""
        shown = [self.show(item, Binding.ATOM if self.reaches(item) else Binding.PRODUCT) for item in items[:-1]]
        return self.spaced(shown + [self.show(item, Binding.PRODUCT) for item in items[-1:]])

    def reaches(self, expr: Expr) -> bool:
        return reaches(expr)

    def spaced(self, shown: list[str]) -> str:
        return " ".join(shown)

    def product(self, expr: Expr) -> Piece:
        weight, repeated, below = fraction(expr)
        factors_above = [formula(item**times) for item, times in Counter(repeated).items()]
        if (ratio := as_ratio(number(factors_above[0]) or 0)) is not None:
            factors_above[:1] = [formula(ratio.numerator)] if ratio.numerator > 1 or len(repeated) == 1 else []
            below.insert(0, formula(ratio.denominator))
        below += [formula(item.parts[0] ** -item.parts[1]) for item in factors_above if _is_divisor(item)]
        above = sorted((item for item in factors_above if not _is_divisor(item)), key=reaches) or [ONE]
        shown = self.ratio(above, below) if below else self.beside(above)
        return (f"-{shown}", Binding.SUM) if weight < 0 else (shown, Binding.PRODUCT)

    def ratio(self, above: list[Expr], below: list[Expr]) -> str:
        divisor = self.show(below[0], Binding.POWER) if len(below) == 1 else self.bracketed(self.beside(below))
        last = above[-1]
        is_of_fractions = isinstance(last, Total) and is_call(last.parts[1], "div")
        return f"{self.beside([*above[:-1], _BRACKETS.of(last)] if is_of_fractions else above)} / {divisor}"


def _is_divisor(expr: Expr) -> bool:
    exponent = number(expr.parts[1]) if is_call(expr, "pow") else None
    return exponent is not None and exponent < 0 and exponent % 1 == 0


def reaches(expr: Expr, divisors: bool = True) -> bool:
    """Whether it ends in a sum or a product over an index, or in a divisor, that would swallow what follows."""
    if isinstance(expr, Apply) and not isinstance(expr.head, Held | Beside):
        return expr.head.name in ("sum", "prod")
    if isinstance(expr, Apply | Array):
        return reaches(expr.parts[-1], divisors)
    if is_call(expr, "mul") and any(reaches(part, divisors) for part in expr.parts):
        return True
    if isinstance(expr, Total):
        return expr.parts[1] is not ONE
    return divisors and (_is_divisor(expr) or (is_call(expr, "mul", "div") and bool(fraction(expr)[2])))
