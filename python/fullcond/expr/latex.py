"""Formulas in LaTeX. They need amsmath alone, so MathJax and KaTeX can show them too."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from fullcond.expr.formula import Const, Element, Expr, Index, Ref, Symbol, is_call
from fullcond.expr.pretty import Beside, PrettyPrinter, Template, reaches
from fullcond.expr.printing import Binding, Piece, as_ratio, number_text

Spelling = tuple[str, tuple[str, ...]]  # a letter and its subscripts

_GREEK_LETTERS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
GREEK = frozenset(_GREEK_LETTERS.split())
_ACCENTS = ("hat", "bar", "tilde")
_SCALES = ("sigma", "tau", "s", "lambda", "omega", "gamma")  # after which a 2 is a square
_SUFFIX = "|".join([*_ACCENTS, "sq"])
_PARTS = re.compile(r"[A-Za-z]+|[0-9]+")
_NAME = re.compile(rf"(?P<stem>{'|'.join(sorted(GREEK))}|[A-Za-z])(?P<rest>({_SUFFIX})?([0-9._][A-Za-z0-9._]*)?)")
_OPERATORS = {">=": r"\ge", "!=": r"\ne", "&&": r"\wedge", "||": r"\vee"}
_SPECIAL = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"$\sim$", "<": "$<$", ">": "$>$", "|": "$|$"}
_TALL = re.compile(r"\\frac|\\sum|\\prod|\\begin")


def escaped(words: str) -> str:
    """Escape text for LaTeX. Non-ASCII letters, for which it has no glyphs, appear as their code points."""
    words = re.sub(r"[\\^~<>|&%$#_{}]", lambda found: _SPECIAL.get(found[0], f"\\{found[0]}"), words)
    return re.sub(r"[^ -~]", lambda found: f"U+{ord(found[0]):04X}", words)


def _word(word: str) -> str:
    if word in GREEK:
        return f"\\{word}"
    if word.isascii() and (word.isdigit() or (len(word) == 1 and word.isalpha())):
        return word
    return _upright(word)


def _upright(word: str) -> str:
    return rf"\mathrm{{{escaped(word)}}}"


def spelled(name: str, others: Collection[str] = ()) -> Spelling:
    """A name as a letter and its subscripts: `sigma.y` is sigma with y below, `ybar` wears a bar, and `tau0sq` and
    `tau20` are squares. But a 2 is a subscript if the `others` hold the like of `tau1`.
    """
    found = _NAME.fullmatch(name)
    if not found:
        return _primed(name), ()
    stem, rest = found["stem"], _PARTS.findall(found["rest"])
    twins = {name.replace("2", "1", 1)} | ({name.replace("2", "", 1)} if stem != "sigma" else set())
    if stem in _SCALES and "sq" not in rest and twins.isdisjoint(set(others) - {name}):
        if rest[:1] in (["2"], ["20"], ["02"]):
            rest[:1] = ["sq", *rest[0].replace("2", "")]
        elif rest[-1:] == ["2"] and stem == "sigma":
            rest[-1] = "sq"
    letter = _word(stem)
    for word in rest:
        letter = rf"\{word}{{{letter}}}" if word in _ACCENTS else letter
    below = tuple(_word(word) for word in rest if word not in (*_ACCENTS, "sq"))
    return f"{letter}^{{2}}" if "sq" in rest else letter, below


def spellings_of(names: Collection[str]) -> dict[str, Spelling]:
    """Spell names together. One that would look like another, as `mu.0` like `mu0`, is written as it stands."""
    spellings = {name: spelled(name, names) for name in names}
    looks = Counter(spellings.values())

    def is_ambiguous(letter: str, below: tuple[str, ...]) -> bool:
        is_like_an_element = bool(below) and below[-1].strip("0").isdigit() and (letter, below[:-1]) in looks
        return looks[letter, below] > 1 or is_like_an_element  # as `beta1` is like `beta[1]`

    return {name: (_upright(name), ()) if is_ambiguous(*look) else look for name, look in spellings.items()}


class Latex(PrettyPrinter):
    """Prints formulas in LaTeX. `spellings` has the letter and the subscripts of each name."""

    def __init__(self, reserved: Iterable[Index] = (), spellings: Mapping[str, Spelling] | None = None) -> None:
        super().__init__(reserved)
        self.spellings = spellings or {}
        self.is_small = False  # in an exponent or a fraction, where another fraction takes a slash

    def form(self, template: Template) -> str:
        return template.latex

    def bracketed(self, shown: str) -> str:
        return rf"\left({shown}\right)" if _TALL.search(shown) else f"({shown})"

    def piece(self, expr: Expr) -> Piece:
        if isinstance(expr, Const) and as_ratio(expr.head) is None:
            digits, _, power = number_text(expr.head).replace("Inf", r"\infty").partition("e")
            if not power:
                return digits, Binding.SUM if expr.head < 0 else Binding.ATOM
            shown = rf"{digits} \cdot 10^{{{int(power)}}}".removeprefix(r"1 \cdot ")
            return shown, Binding.SUM if expr.head < 0 else Binding.PRODUCT
        if isinstance(expr, Index):
            return _primed(self.names.get(expr, expr.head)), Binding.ATOM
        if isinstance(expr, Ref):
            name = expr.head.name
            letter, below = self.spellings.get(name) or spelled(name)
            return self.subscripted(letter, [*below, *self.visible(expr.parts, expr.head.shape)]), Binding.ATOM
        if isinstance(expr, Element) and not all(index in self.whole for index in expr.parts[1:]):
            whole = self.show(expr.parts[0])
            whole = whole if whole.isalpha() else rf"\left[{whole}\right]"
            return self.subscripted(whole, self.visible(expr.parts[1:], ())), Binding.ATOM
        return super().piece(expr)

    def visible(self, indices: Iterable[Expr], extents: tuple[int, ...]) -> list[str]:
        slots = self.slots(indices, extents)
        return [slot or r"\cdot" for slot in slots] if any(slots) else []

    def subscripted(self, letter: str, below: list[str]) -> str:
        return f"{letter}_{{{','.join(below)}}}" if below else letter

    def bind(self, counters: Iterable[Index], symbols: Collection[Symbol] = ()) -> str:
        return ", ".join(map(_primed, filter(None, super().bind(counters, symbols).split(", "))))

    def operator(self, operation: str, counters: str, tests: list[str], body: Expr) -> Piece:
        scope = r":\, ".join(filter(None, [counters, r",\ ".join(tests)]))
        if operation == "count":
            return rf"\#\{{{scope}\}}", Binding.ATOM
        if operation == "array":
            return rf"\left[{self.show(body)}\right]_{{{scope}}}", Binding.ATOM
        return rf"\{operation}_{{{scope}}} {self.show(body, Binding.PRODUCT)}", Binding.PRODUCT

    def listed(self, items: list[Expr]) -> str:
        return r"\begin{pmatrix} " + r" \\ ".join(f"{{{self.show(item)}}}" for item in items) + r" \end{pmatrix}"

    def function(self, name: str, arguments: Iterable[Expr]) -> str:
        known = name in ("exp", "log", "min", "max", "sin", "cos", "tan")
        start = f"\\{name}" if known else rf"\operatorname{{{escaped(name)}}}"
        return start + self.bracketed(", ".join(map(self.show, arguments)))

    def infix(self, operator: str, parts: tuple[Expr, ...], binding: Binding) -> Piece:
        return super().infix(_OPERATORS.get(operator, operator), parts, binding)

    def power(self, base: Expr, exponent: Expr) -> str:
        outer, self.is_small = self.is_small, True
        raised = self.exponent(exponent, Binding.COMPARISON)
        self.is_small = outer
        shown = self.show(base, Binding.ATOM)
        if isinstance(base, Ref) and "^" in shown.partition("_")[0]:  # a name that is itself a square
            shown = self.bracketed(shown)
        return f"{{{shown}}}^{{{raised}}}" if "^" in shown or "'" in shown else f"{shown}^{{{raised}}}"

    def between(self, operation: str, counter: str, first: Expr, last: Expr, body: Expr) -> Piece:
        limits = f"_{{{counter}={self.show(first)}}}^{{{self.show(last)}}}"
        return rf"\{operation}{limits} {self.show(body, Binding.PRODUCT)}", Binding.PRODUCT

    def reaches(self, expr: Expr) -> bool:
        return reaches(expr, divisors=self.is_small)

    def spaced(self, shown: list[str]) -> str:
        rest = ((r" \cdot " if item[0].isdigit() else r"\,") + item for item in shown[1:])
        return "".join([*shown[:1], *rest])

    def ratio(self, above: list[Expr], below: list[Expr]) -> str:
        """Print a fraction. If its denominator is short, sums and squares go after it and not in the numerator."""
        if self.is_small:
            return super().ratio(above, below)
        is_short = not any(is_call(item, "add") or reaches(item) for item in below)
        after = [item for item in above if is_short and _is_long(item)]
        above = [item for item in above if item not in after]
        self.is_small = True
        top, bottom = (self.show(side[0]) if len(side) == 1 else self.beside(side) or "1" for side in (above, below))
        self.is_small = False
        return rf"\frac{{{top}}}{{{bottom}}}" + (rf"\,{self.beside(after)}" if after else "")


def _primed(name: str) -> str:
    return _word(name.rstrip("'")) + "'" * name.count("'")


def _is_long(expr: Expr) -> bool:
    is_square = is_call(expr, "pow") and is_call(expr.parts[0], "add")
    is_of_matrices = isinstance(expr.head, Beside) or getattr(expr.head, "name", "") == "quadratic"
    return reaches(expr) or is_square or is_of_matrices
