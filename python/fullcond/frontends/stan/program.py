"""A Stan program, block by block and statement by statement."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from fullcond.data import Data
from fullcond.errors import ModelError
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.stan import effects
from fullcond.frontends.stan.declarations import Compute
from fullcond.frontends.stan.functions import FUNCTIONS
from fullcond.frontends.stan.output import Hindsight
from fullcond.frontends.stan.requirements import NUMBER, ZERO, Comparison, impose, require
from fullcond.frontends.stan.signatures import Function
from fullcond.frontends.stan.statements import Statements
from fullcond.frontends.stan.target import Target
from fullcond.frontends.stan.tidy import drop_unused, merge_copies
from fullcond.frontends.stan.variables import Variable
from fullcond.frontends.text import Text
from fullcond.frontends.translation import Translation

MOST_STEPS = 10_000  # statements that are run, counting each call of a function anew and each loop once


class Program(Statements):
    """Translates a whole Stan program, once."""

    def __init__(self, text: Text, data: Data, compute: Compute, hindsight: Hindsight) -> None:
        super().__init__(text, data, compute, hindsight)
        self.target, self.steps = Target(self.out, self.declared), 0

    def translated(self, blocks: list[tuple[str, ParseTree]]) -> Translation:
        out = self.out
        for name, block in blocks:
            outer = (tree for tree in block.children if tree.data == "declaration" and name != "model")
            self.outer_names |= {str(declared.children[0]) for tree in outer for declared in tree.children[4:]}
            out.hindsight.reassigned |= _plainly_reassigned(block)
        for name, block in blocks:
            self.block = name
            out.is_data, out.is_generated = self.block.endswith("data"), self.block == "generated quantities"
            if self.block == "functions":
                for function in (Function.of(tree) for tree in block.children if tree.data == "function"):
                    self.functions.setdefault(function.name, []).append(function)
            elif self.block == "model":
                self._block(block)
            else:
                self._run_all(block.children)
                self._close([variable for variable in self.variables.values() if variable.block == self.block])
        out.is_data = out.is_generated = False
        self.target.settle(self._at)
        for variable in self.declared.values():
            self._declare_size(variable)
        drop_unused(out)
        merge_copies(out)
        if all(line.is_data for line in out.lines):
            raise ModelError("The program has no parameters or generated quantities, so there is nothing to sample.")
        return out.text(out.lines)

    def run(self, tree: ParseTree) -> None:
        if not tree.children:
            return
        with self._at(self.text.place(tree.meta.start_pos, tree.meta.end_pos)):
            self.steps += 1
            if self.steps > MOST_STEPS:
                raise ModelError(f"With its calls written out, the program passes the limit of {MOST_STEPS:,} steps.")
            if self.block in ("data", "parameters") and tree.data != "declaration":
                raise ModelError(f"The {self.block} block holds only declarations.")
            self._dispatch(tree, *tree.children)
            if not self.out.loops and not self.out.conditions:
                self._check_finished_loops()

    def _dispatch(self, tree: ParseTree, *parts: ParseTree) -> None:
        match tree.data:
            case "declaration":
                for variable, initial in self._declared(*parts):
                    if initial:
                        self._assign(variable, [], initial)
            case "assignment" if parts[1] == "+=" and self._is_target(parts[0]):
                self._increment(str(parts[0].children[0]), parts[2])
            case "assignment":
                self._assignment(*parts)
            case "sampling":
                self._sampling(*parts)
            case "action":
                self._action(*parts[0].children)
            case "if":
                self._if(*parts)
            case "loop":
                self._for(*parts)
            case "foreach":
                self._for_each(*parts)
            case "while":
                self._while(tree)
            case "jump":
                self._jump(*parts)
            case _:
                self._block(tree)

    def _is_target(self, left: ParseTree) -> bool:
        return left.data == "name" and left.children[0] in {"target", "jacobian"} - self.scope.keys()

    def _increment(self, name: str, tree: ParseTree) -> None:
        may_add = self.block == "model" or (self.block == "transformed parameters" and (self.calls or name != "target"))
        if not may_add:
            raise ModelError(f"`{name} +=` belongs in the model block.")
        value = self.value(tree)
        self.target.add(FUNCTIONS["sum"](self.out, value) if value.sizes else value)

    def _sampling(self, left: ParseTree, call: ParseTree, truncation: ParseTree | None) -> None:
        if self.block != "model" and not (self.block == "transformed parameters" and self.calls):
            raise ModelError("A `~` statement belongs in the model block. To draw a value, write `normal_rng(...)`.")
        name, values = str(call.children[0]), [self.value(tree) for tree in (left, *call.children[1:])]
        ends = [self.value(end) if end else None for end in (truncation.children if truncation else (None, None))]
        if ends[0] and ends[1]:
            impose(self.out, Comparison(ends[1], ">=", ends[0]), "it must not be below the start of `T[,]`", ends[1])
        for end in filter(None, ends):
            require(self.out, end, NUMBER, "an end of `T[,]`")
        own = next((name + suffix for suffix in ("_lpdf", "_lpmf", "_log") if name + suffix in self.functions), None)
        if own and truncation:
            raise ModelError("`T[,]` is not read after a distribution of your own. Subtract its `_lccdf` or `_lcdf`.")
        if own:
            self.target.add(self._call(own, values))
        else:
            lower, upper = (end.text if end else "" for end in ends)
            self.target.sample(self.density(name, values), (lower, upper))

    def _action(self, name: str, *arguments: ParseTree) -> None:
        """A call that stands as a statement."""
        if name == "increment_log_prob" and len(arguments) == 1:
            self._increment("target", arguments[0])
        elif name in ("reject", "fatal_error"):
            impose(self.out, Comparison(ZERO, ">"), f"With these data, the program reaches this `{name}`.", ZERO)
        elif name in self.functions:
            self.own_call(name, list(map(self.value, arguments)))
        elif name != "print":
            self._call(name, list(map(self.value, arguments)))
            raise ModelError(f"The value of `{name}` is not used. Assign it, or add it with `target +=`.")

    def _close(self, variables: list[Variable]) -> None:
        """At the end of a block, store each last version under its variable's name, and check the declarations."""
        for variable in variables:
            if variable.has_versions and variable.has_value:
                last, self.out.place = variable.value, variable.place
                array = self.out.array(variable.name, last.kind, last.sizes)
                variable.lines, variable.has_versions = self.out.assign(array, last), False
                variable.value = replace(array, known=last.known, is_definite=last.is_definite, terms=last.terms)
        if self.block == "transformed data":
            self._settle_transformed_data()
        for variable in variables:
            if self.block.startswith("transformed") and variable.lines:
                self._impose_declaration(variable)

    def _declare_size(self, variable: Variable) -> None:
        """Declare the size of an array that is filled in piece by piece."""
        sizes, is_filled = variable.value.sizes, any(map(variable.is_filled_by, variable.lines))
        if sizes and variable.lines and all(variable.shape) and not (is_filled or variable.loops):
            self.out.declarations[variable.name] = variable.value.at([size.text for size in sizes]), variable.place


def _plainly_reassigned(block: ParseTree) -> set[int]:
    """The declarations, at any depth, of variables that are assigned whole or added to, and assigned elsewhere too."""
    found = set()
    for scope in block.find_data("block"):
        declared = [
            each.children[0] for tree in scope.children if tree.data == "declaration" for each in tree.children[4:]
        ]
        changes = list(effects.assignments(scope)) if declared else []
        counts = Counter(change.name for change in changes)
        again = {change.name for change in changes if change.adds or (not change.indices and counts[change.name] > 1)}
        found |= {name.start_pos for name in declared if name in again}
    return found
