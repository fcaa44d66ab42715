"""From the parse tree of a Stan expression to its value."""

from __future__ import annotations

import inspect
import math
import re
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

from fullcond.errors import ModelError, did_you_mean
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.stan.containers import listed
from fullcond.frontends.stan.densities import DENSITIES, as_function, density_named, log_densities, vectorised
from fullcond.frontends.stan.effects import OF_SIZES
from fullcond.frontends.stan.functions import FUNCTIONS, GIVING_INTS
from fullcond.frontends.stan.matrices import product
from fullcond.frontends.stan.operators import negation, operation, truth
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.signatures import Function, suited
from fullcond.frontends.stan.texts import element_of
from fullcond.frontends.stan.unread import not_read, refuse_solver
from fullcond.frontends.stan.values import (
    Interval,
    Range,
    Term,
    Value,
    Vectorised,
    elementwise,
    require_assignable,
    require_same,
    scalar,
    subscripted,
    transposed,
)
from fullcond.frontends.stan.variables import Variable
from fullcond.frontends.stan.versions import selected

_SUFFIXES = dict.fromkeys(("lpdf", "lpmf", "lupdf", "lupmf", "log"), "logdensity")  # the short ones are Stan's of 2016
_SUFFIXES |= {"lcdf": "logcdf", "cdf_log": "logcdf", "cdf": "logcdf", "lccdf": "logtail", "ccdf_log": "logtail"}
# For each `_glm`: its plain distribution, and the position of the design matrix among the variate and the arguments.
_GLMS = {f"{name}_glm": (name, 1) for name in ("bernoulli_logit", "poisson_log", "neg_binomial_2_log")}
_GLMS |= {"normal_id_glm": ("normal", 1), "binomial_logit_glm": ("binomial_logit", 2)}
_GLMS |= {"categorical_logit_glm": ("categorical_logit", 1), "ordered_logistic_glm": ("ordered_logistic", 1)}


class Expressions:
    """Translates expressions, in the scope and the block that are being read."""

    def __init__(self, out: Output) -> None:
        self.out, self.block = out, ""
        self.scope: ChainMap[str, Variable] = ChainMap()
        self.functions: dict[str, list[Function]] = {}  # the program's own
        self.declared: dict[str, Variable] = {}  # all the variables, by their names in BUGS

    def inline(self, function: Function, arguments: Sequence[Value]) -> Value | None:
        """Run a function of the program's own, and give its result."""
        raise NotImplementedError

    def variable(self, name: str) -> Variable:
        if name not in self.scope:
            raise ModelError(f"`{name}` is not declared before this line.{did_you_mean(name, self.scope)}")
        return self.scope[name]

    def value(self, tree: ParseTree, target: Value | None = None) -> Value:
        """The value of an expression. If that is a random draw, it is written straight into the target."""
        first, *rest = parts = tree.children
        match tree.data:
            case "number":
                if math.isinf(float(first)):
                    raise ModelError("This number is too large: the limit is about 1e308.")
                return scalar(str(first), "int" if first.isdigit() else "real", float(first))
            case "name":
                variable = self.variable(str(first))
                if not variable.has_value and not self.out.unfinished:
                    raise ModelError(f"`{first}` is used here before it has been given a value.")
                return variable.value
            case "operation":
                return self._operation(str(rest[0]), self.value(first), rest[1])
            case "prefix":
                return self._prefix(str(first), self.value(rest[0]))
            case "choice":
                return self._choice(self.decided(truth(self.value(first))), *rest)
            case "indexed":
                return subscripted(self.value(first), self.subscripts(rest))
            case "transposed":
                return transposed(self.value(first))
            case "call" if first in OF_SIZES and [each.data for each in rest] == ["name"]:  # it needs no value yet
                return self._call(str(first), [self.variable(str(rest[0].children[0])).value])
            case "row" | "array":
                return listed(self.out, list(map(self.value, parts)), is_array=tree.data == "array")
        refuse_solver(str(first))  # before its arguments, one of which is a function
        return self._call(str(first), list(map(self.value, rest)), target)

    def decided(self, value: Value) -> Value:
        """An int, with its number if the data fix that outside any loop."""
        return value if value.known is not None else replace(value, known=self.out.numbers(value))

    def subscripts(self, trees: list[ParseTree]) -> list[Value | Range]:
        return [
            Range(*(end and self.value(end).size for end in tree.children))
            if tree.data in ("range", "everything")
            else self.value(tree)
            for tree in trees
        ]

    def _operation(self, name: str, left: Value, right: ParseTree) -> Value:
        if name not in ("&&", "||"):
            return operation(self.out, name, left, self.value(right))
        is_needed = truth(left) if name == "&&" else negation(left)
        return truth(left) if is_needed.known == 0 else operation(self.out, name, left, self._if_so(is_needed, right))

    def _choice(self, test: Value, yes: ParseTree, no: ParseTree) -> Value:
        if test.known is not None:
            taken = self.value(yes if test.known else no)
            return (
                taken if taken.kind != "int" or self._is_int(no if test.known else yes) else replace(taken, kind="real")
            )
        options = self._if_so(test, yes), self._if_so(negation(test), no)
        require_same(options[0].sizes, options[1].sizes, *options)
        return selected(test.text, *options)

    def _is_int(self, tree: ParseTree) -> bool:
        """Whether an expression is of ints. It is not translated, since it may be one that Stan never evaluates."""
        first, *rest = parts = tree.children
        match tree.data:
            case "number":
                return bool(first.isdigit())
            case "name":
                return self.variable(str(first)).value.kind == "int"
            case "operation" if rest[0] in ("+", "-", "*", "/", "%", "%/%"):
                return self._is_int(first) and self._is_int(rest[1])
            case "operation" | "prefix":
                return self._is_int(rest[0]) if first in ("+", "-") else rest[0] not in ("^", ".^", ".*", "./", "\\")
            case "indexed" | "array" | "choice":
                return all(map(self._is_int, {"indexed": [first], "array": parts, "choice": rest}[tree.data]))
            case "call" if first in self.functions:
                return self.functions[first][0].result.kind == "int"
            case "call" if first in ("sum", "prod", "min", "max", "abs"):
                return all(map(self._is_int, rest))
            case "call":
                density = DENSITIES.get(first.removesuffix("_rng"))
                return first in (*GIVING_INTS, *OF_SIZES) or bool(density and density.variate in ("int", "counts"))
        return False

    def _if_so(self, test: Value, tree: ParseTree) -> Value:
        """Translate an expression that Stan evaluates, and so can reject, only if the test gives 1."""
        if test.known:
            return self.value(tree)
        with self.out.provided(test.text):
            return self.value(tree)

    def _prefix(self, operator: str, x: Value) -> Value:
        if operator == "!":
            return negation(x)
        negated = elementwise("-{0:^}", x, keeps_int=True)
        return x if operator == "+" else replace(negated, known=None if x.known is None else -x.known)

    def own_call(self, name: str, arguments: list[Value]) -> Value | None:
        if not (function := suited(self.functions[name], arguments)):
            wanted = ", ".join(map(str, self.functions[name][0].arguments.values())) or "nothing"
            raise ModelError(f"`{name}` takes {wanted}, but is given {', '.join(map(str, arguments)) or 'nothing'}.")
        return self.inline(function, arguments)

    def _call(self, name: str, arguments: list[Value], target: Value | None = None) -> Value:
        own = re.sub(r"_lup([dm]f)$", r"_lp\1", name)
        if own in self.functions and (name not in FUNCTIONS or suited(self.functions[own], arguments)):
            if not (result := self.own_call(own, arguments)):
                raise ModelError(f"`{name}` does not return a value.")
            return result
        if name in FUNCTIONS:
            try:
                inspect.signature(FUNCTIONS[name]).bind(self.out, *arguments)
            except TypeError:
                raise ModelError(f"`{name}` does not take {len(arguments)} argument(s).") from None
            return FUNCTIONS[name](self.out, *arguments)
        if name.endswith("_rng"):
            return self._draw(name, arguments, target)
        if (found := re.fullmatch(rf"(\w+?)_({'|'.join(_SUFFIXES)})", name)) and arguments and name not in DENSITIES:
            return self._of_density(found[1], found[2], arguments)
        if name in DENSITIES:
            raise ModelError(f"`{name}` is a distribution, not a function. Write `x ~ {name}(...)`.")
        raise not_read("function", name, [*FUNCTIONS, *self.functions])

    def density(self, name: str, values: list[Value]) -> Vectorised:
        """A distribution with its variate, which is the first of the values, and its arguments."""
        if name in _GLMS:
            name, values = _GLMS[name][0], self._with_linear_predictor(name, values)
        variate, *arguments = values
        if variate.flattened and not density_named(name).rank and not any(each.sizes for each in arguments):
            variate = variate.flattened
        variable = self.declared.get((element_of(self.out.texts(variate)[0]) or ("",))[0])
        declared = variable.type if variable and variable.block == "parameters" else ""
        is_valid_by_type = declared != "real" and declared == density_named(name).variate
        return vectorised(self.out, name, arguments, variate, checks_variate=not is_valid_by_type)

    def _with_linear_predictor(self, name: str, values: list[Value]) -> list[Value]:
        """The arguments of a `_glm` as those of its plain distribution."""
        plain, start = _GLMS[name]
        end = start + (2 if plain == "ordered_logistic" else 3)
        if len(values) < end:
            raise ModelError(f"`{name}` needs a design matrix and its coefficients.")
        design, *intercept, slopes = values[start:end]
        predictor = product(self.out, design, slopes)
        if plain == "categorical_logit":
            rows = FUNCTIONS["rep_matrix"](self.out, transposed(intercept[0]), FUNCTIONS["rows"](self.out, design))
            predictor = replace(operation(self.out, "+", rows, predictor), kind="vector")
        elif intercept:
            predictor = operation(self.out, "+", intercept[0], predictor)
        return [*values[:start], predictor, *values[end:]]

    def _of_density(self, name: str, suffix: str, arguments: list[Value]) -> Value:
        """A call such as `normal_lpdf(y | mu, sigma)` or `normal_lccdf(y | mu, sigma)`."""
        if _SUFFIXES[suffix] == "logdensity":
            call = self.density(name, arguments)
            each = log_densities(self.out, call)
        else:
            call = vectorised(self.out, name, arguments[1:], arguments[0])
            template = as_function(name, _SUFFIXES[suffix])
            each = Value("real", call.plate, lambda row: call.fill(template, row))
        total = FUNCTIONS["sum"](self.out, each) if call.plate else each
        if suffix == "cdf":
            return elementwise("exp({0})", total)
        if _SUFFIXES[suffix] == "logdensity":
            return replace(total, terms=(Term(total.text, call),))
        if call.plate:
            return total
        ends = (None, call.variate) if _SUFFIXES[suffix] == "logcdf" else (call.variate, None)
        interval = Interval(call.fill(DENSITIES[name].template, []), *ends)
        return replace(total, terms=(Term(total.text, probability_of=interval),))

    def _draw(self, function: str, arguments: list[Value], target: Value | None) -> Value:
        """Translate a call such as `normal_rng(mu, sigma)` into a random node: the target, or else a new one."""
        name = function.removesuffix("_rng")
        density = density_named(name)
        if self.block not in ("transformed data", "generated quantities"):
            raise ModelError(
                f"`{function}` belongs in generated quantities or transformed data. Here, write `x ~ {name}(...)`."
            )
        if name == "lkj_corr_cholesky":
            return FUNCTIONS["cholesky_decompose"](self.out, self._draw("lkj_corr_rng", arguments, None))
        if density.variate.startswith("cholesky") or not density.template:
            raise ModelError(f"Stan's `{function}` is not read.")
        template = density.template
        if density.variate == "counts" and arguments:
            template = template.replace("sum({x})", arguments.pop().size.text)
        if name == "lkj_corr" and arguments:
            call = replace(vectorised(self.out, name, arguments[1:], None), event=(arguments[0].size,) * 2)
            template = template.replace("{size}", arguments[0].text)
        else:
            call = vectorised(self.out, name, arguments, None)
        kind = {"int": "int", "counts": "int"}.get(density.variate, ("real", "vector", "matrix")[density.rank])
        drawn = Value(kind, call.plate + call.event, str)
        target = target or self.out.temporary("draw", kind, drawn.sizes)
        require_assignable(target, drawn)
        for loops, indices in self.out.each(call.plate):
            left = target.at([*indices, *(size.span for size in call.event)])
            self.out.write(loops, left, "~", call.fill(template, indices))
        return target
