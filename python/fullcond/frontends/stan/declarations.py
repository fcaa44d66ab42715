"""The variables of a Stan program: their types, sizes and bounds, and their data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from fullcond.data import Data
from fullcond.errors import FullcondError, ModelError, Place
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.stan.expressions import Expressions
from fullcond.frontends.stan.output import Hindsight, Output
from fullcond.frontends.stan.priors import put_in_order
from fullcond.frontends.stan.requirements import OF_TYPE, POSITIVE, Comparison, impose, require
from fullcond.frontends.stan.texts import INFINITY, NAN
from fullcond.frontends.stan.values import RANKS, Size, filled_with, require_same
from fullcond.frontends.stan.variables import KINDS, Variable, given_values
from fullcond.frontends.text import Text
from fullcond.indexing import Floats

Compute = Callable[[str, Data], dict[str, Floats]]  # the nodes of BUGS text that has no unknowns

_NO_BOUND = {"lower": f"-{INFINITY}", "upper": INFINITY}
_RESERVED = ("NA", "Inf", "TRUE", "FALSE")


class Declarations(Expressions):
    """Reads declarations. `data` has what the BUGS statements read, and `variables` is the outermost scope."""

    def __init__(self, text: Text, data: Data, compute: Compute, hindsight: Hindsight) -> None:
        self.text, self.given, self.data, self._compute = text, data, Data(), compute
        names = set(re.findall(r"[A-Za-z]\w*", text.string))
        super().__init__(Output(names, self._computed, hindsight))
        self.variables = self.scope.maps[0]
        self.outer_names: set[str] = set()  # which no local variable takes, even before they are declared

    def _computed(self, code: str, further: Mapping[str, Floats]) -> dict[str, Floats]:
        return self._compute(code, replace(self.data, arrays={**self.data.arrays, **further}))

    @contextmanager
    def _at(self, place: Place | None) -> Iterator[None]:
        """Make errors point at this place in the program."""
        around, self.out.place = self.out.place, place
        try:
            yield
        except FullcondError as error:
            raise type(error)(error.message, error.place or place) from None
        except RecursionError:
            raise ModelError("This is nested too deeply. Give parts of it names of their own.", place) from None
        self.out.place = around

    def _fixed(self, tree: ParseTree) -> Size:
        value = self.value(tree)
        size = value.size if value.sizes or value.kind != "int" else self.decided(value).size
        if self.out.is_random(size.text):
            raise ModelError(f"`{size.text}` is random, but a size or the end of a loop must be fixed by the data.")
        return size

    def _new_name(self, name: str) -> str:
        if name in self.scope:
            raise ModelError(f"`{name}` is already declared.")
        is_local = self.scope.maps[0] is not self.variables
        is_in_use = name in self.declared or any(loop.counter == name for loop in self.out.loops)
        is_taken = name in _RESERVED or (is_local and (is_in_use or name in self.outer_names))
        return self.out.fresh(name) if is_taken else str(name)

    def _declared(
        self, outer: ParseTree, type_: str, limits: ParseTree, inner: ParseTree, *names: ParseTree
    ) -> Iterator[tuple[Variable, ParseTree]]:
        """Each variable of a declaration, with its initial value if it has one."""
        kind = KINDS[type_]
        is_square = kind == "matrix" and type_ != "matrix"
        own = [self._fixed(size) for size in inner.children] if inner else []
        if is_square and len(own) == 1:
            own *= 2
        if type_ == "cholesky_factor_cov" and len(own) == 2 and own[0] != own[1]:
            raise ModelError("A `cholesky_factor_cov` is read only if it is square.")
        if len(own) != RANKS[kind] or (is_square and own[0] != own[1]):
            example = {0: f"array[N] {type_} x", 1: f"{type_}[N] x", 2: "matrix[N, K] x` or `corr_matrix[K] x"}
            raise ModelError(f"The sizes do not suit the type. Write it like `{example[RANKS[kind]]}`.")
        bounds = {
            str(limit.children[0]): self.value(limit.children[2]) for limit in (limits.children[1:-1] if limits else ())
        }
        bounds = {key: end for key, end in bounds.items() if self.out.texts(end) != [_NO_BOUND.get(key)]}
        if bounds.keys() - {"lower", "upper", "offset", "multiplier"}:
            raise ModelError("Between `<` and `>` go `lower`, `upper`, `offset` and `multiplier`.")
        if "multiplier" in bounds and self.block == "parameters":  # otherwise, like `offset`, it changes nothing
            require(self.out, bounds["multiplier"], POSITIVE, "the `multiplier`")
        for name, old_style, _, initial in (declared.children for declared in names):
            sizes = (*(self._fixed(size) for part in (outer, old_style) if part for size in part.children), *own)
            if any((size.number or 0) < 0 for size in sizes):
                raise ModelError(f"A size of `{name}` is negative.")
            if any(size.number is None and self.out.is_drawn(size.text) for size in sizes):
                raise ModelError(f"A size of `{name}` is random, but it must be fixed by the data.")
            new = self._new_name(name)
            value = replace(self.out.array(new, kind, sizes), is_definite=type_.endswith("_matrix"))
            variable = Variable(new, str(type_), self.block, value, self.out.place, self.out.loops, name.start_pos)
            variable.has_value = self.block in ("data", "parameters") or any(size.number == 0 for size in sizes)
            if self.out.conditions or name.start_pos in self.out.hindsight.reassigned:
                variable.has_versions, variable.value = True, filled_with(NAN, kind, sizes)
            variable.lower, variable.upper = bounds.get("lower"), bounds.get("upper")
            for bound in filter(None, (variable.lower, variable.upper)):
                require_same(bound.sizes or sizes, sizes, bound, value)
            self.scope[str(name)] = self.declared[new] = variable
            if self.block == "data":
                self._take_data(str(name), variable)
            elif self.block == "parameters":
                self._parameter(variable)
            yield variable, initial

    def _take_data(self, name: str, variable: Variable) -> None:
        self.data.arrays[variable.name] = values = given_values(name, variable, self.given)
        self.data = replace(self.data, notes=self.given.only(self.variables).notes)
        if name in self.given.labels:
            self.data.labels[variable.name] = self.given.labels[name]
        variable.value = replace(variable.value, known=values)
        self._impose_declaration(variable)

    def _impose_declaration(self, variable: Variable) -> None:
        """Require a variable to fit its bounds and type, as Stan does once it has its value."""
        value = variable.value
        if variable.block != "data":
            value = replace(value, is_definite=variable.is_assigned_definite and value.known is None)
        with self._at(variable.place):
            for bound, side, relation in ((variable.lower, "lower", ">="), (variable.upper, "upper", "<=")):
                if bound:
                    shown = "" if bound.known is None or bound.sizes else f", {float(bound.known):g}"
                    impose(self.out, Comparison(value, relation, bound), f"that is past its {side} bound{shown}", value)
            if variable.type in OF_TYPE:
                require(self.out, value, OF_TYPE[variable.type], f"the `{variable.type}` `{variable.name}`")

    def _settle_transformed_data(self) -> None:
        """Compute the transformed data now, since later sizes and checks need their numbers."""
        found = self.out.computed(names=[variable.name for variable in self.variables.values()])
        self.out.computed_versions = found
        for variable in self.variables.values():
            is_whole = 0 < np.size(found.get(variable.name, ())) == np.prod(variable.shape)
            if variable.block == "transformed data" and is_whole and not self.out.is_drawn(variable.name):
                values = found[variable.name].reshape(variable.shape)
                variable.value = replace(variable.value, known=values)
                if not np.isnan(values).any():
                    self.out.computed_data[variable.name] = values

    def _parameter(self, variable: Variable) -> None:
        if variable.type == "int":
            raise ModelError("Stan has no int parameters. BUGS has: write the model in BUGS to sample one.")
        if variable.type == "unit_vector":
            raise ModelError("Stan's type `unit_vector` is not read for a parameter.")
        self.out.random.add(variable.name)
        if variable.lower and variable.lower.known is not None and np.all(variable.lower.known >= 0):
            self.out.positive.add(variable.name)
        if variable.type.endswith("ordered"):
            put_in_order(self.out, variable)
