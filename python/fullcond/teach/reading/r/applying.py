"""R's functions that take another function: `apply`, `sapply`, `tapply`, `sweep` and `outer`."""

from __future__ import annotations

from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Term
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, is_call, value_of
from fullcond.teach.reading.draws import has_draw
from fullcond.teach.reading.functions import FUNCTIONS, as_rows
from fullcond.teach.reading.grammar import factors_of, kind, lone_word
from fullcond.teach.reading.normalise import OPERATORS
from fullcond.teach.reading.operators import OperatorReader
from fullcond.teach.reading.symbols import Item


class ApplyReader(OperatorReader):
    """Adds these functions to what an `OperatorReader` reads."""

    def _higher_order(self, word: str, items: tuple[Item, ...]) -> Term | None:
        """The call's value, or None if it is not one of them."""
        match word, items:
            case "tapply", (values, labels, function):
                return self._by_group(values, labels, function)
            case "sapply", (values, function):
                split = _split(values)
                return self._by_group(*split, function) if split else self._for_each(self.term(values), function)
            case "apply", (matrix, margin, function):
                whole = self.term(matrix)
                return self._for_each(whole if self._is_by_row(margin) else call("t", whole), function)
            case "sweep", (matrix, margin, values, *operator) if len(operator) < 2:
                whole, is_by_row = self.term(matrix), self._is_by_row(margin)
                spread = as_rows(self.term(values), call(b.EXTENT, whole, int(is_by_row)))
                sign = _sign(operator[0]) if operator else "-"
                return _combined(sign, whole, call("t", spread) if is_by_row else spread)
            case "outer", (first, second, operator):
                rows, columns = self.term(first), self.term(second)
                down = call("t", as_rows(rows, call("length", columns)))
                return _combined(_sign(operator), down, as_rows(columns, call("length", rows)))
        return None

    def _function(self, word: str, terms: list[Term]) -> Term:
        try:
            return FUNCTIONS[word](*terms) if word in FUNCTIONS else call(word, *terms)
        except TypeError:
            raise FullcondError(f"`{word}` does not take {len(terms)} arguments.") from None

    def _at(self, function: Item, value: Term) -> Term:
        """The value of a function that is named, or that was written as `function(x) body`."""
        if kind(function) == "equation":
            argument, *_, body = function.children  # type: ignore[union-attr]
            with self.binding({lone_word(argument): value}):
                return self.term(body)
        if not (word := lone_word(function)):
            raise FullcondError("The last argument must be a function, such as `mean` or `function(x) sum(x^2)`.")
        return self._function(word, [value])

    def _for_each(self, values: Term, function: Item) -> Term:
        """A function of each element of a vector, or of each row of a matrix."""
        counter = self.counter("k")
        if is_call(values, ":"):
            span, each = values, self._at(function, counter)
        else:
            span, each = call(":", 1, call(b.EXTENT, values, 0)), self._at(function, call(b.ELEMENT, values, counter))
        if has_draw(each):
            raise FullcondError("A draw inside `sapply` or `apply` is not read. Draw in a `for` loop, or all at once.")
        return call(b.AS_COLUMNS, call(b.ARRAY, counter, span, each))

    def _by_group(self, values: Item, labels: Item, function: Item) -> Term:
        counter, groups = self.counter("k"), self.term(labels)
        group = call(b.SELECTION, self.term(values), call("==", groups, counter), 0)
        return call(b.ARRAY, counter, call(":", 1, call("max", groups)), self._at(function, group))

    def _is_by_row(self, margin: Item) -> bool:
        if (value := value_of(self.term(margin))) not in (1, 2):
            raise FullcondError("A margin is 1, for rows, or 2, for columns.")
        return value == 1


def _split(item: Item) -> tuple[Item, Item] | None:
    """The two arguments of `split(y, g)`, if the item is that."""
    factors = list(factors_of(item)) if kind(item) == "product" else []
    group = factors[1].group if len(factors) == 2 and factors[0].word == "split" else None
    return (group.items[0], group.items[1]) if group and len(group.items) == 2 else None


def _sign(operator: Item) -> str:
    for sign, word in OPERATORS.items():
        if lone_word(operator) == word:
            return sign
    raise FullcondError('The last argument must be "+", "-", "*" or "/".')


def _combined(sign: str, left: Term, right: Term) -> Term:
    return b.minus(left, right) if sign == "-" else call(sign, left, right)
