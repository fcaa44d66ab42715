"""Running statements on symbols: assignments, branches, loops, jumps and calls of the program's own functions."""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from fullcond.data import Data
from fullcond.errors import ModelError
from fullcond.frontends.grammars import ParseTree
from fullcond.frontends.stan import effects
from fullcond.frontends.stan.declarations import Compute, Declarations
from fullcond.frontends.stan.effects import FLAGS, RESULT, Assignment
from fullcond.frontends.stan.operators import negation, operation, truth
from fullcond.frontends.stan.output import Hindsight, Restart
from fullcond.frontends.stan.requirements import ONE, ZERO
from fullcond.frontends.stan.signatures import Function
from fullcond.frontends.stan.texts import NAN, element_of, simplified
from fullcond.frontends.stan.values import Loop, Range, Size, Value, require_assignable, scalar, stored, subscripted
from fullcond.frontends.stan.variables import Variable, repeating
from fullcond.frontends.stan.versions import Carried, is_regular, replaced, selected, shortened, version
from fullcond.frontends.text import Text

_NO_RESULT = scalar(NAN)  # of a function, until it reaches a `return`
MOST_CALLS = 20  # one inside another
MOST_PASSES = 20_000  # of a `while`, over all the passes of the loops around it
FEW_PASSES = 64  # which a `while` may make in each of those, however many they are


class Statements(Declarations):
    """Runs the statements that change variables. `Program` adds those that change the density."""

    def __init__(self, text: Text, data: Data, compute: Compute, hindsight: Hindsight) -> None:
        super().__init__(text, data, compute, hindsight)
        self.calls: list[Function] = []
        self.unchecked: dict[Variable, None] = {}  # arrays that may have had an element assigned twice
        self.unended: list[tuple[ParseTree, Value]] = []  # each `while`, and whether its passes were too few

    def run(self, tree: ParseTree) -> None:
        """Run one statement of any kind."""
        raise NotImplementedError

    def _run_all(self, statements: Sequence[ParseTree]) -> None:
        for k, statement in enumerate(statements):
            self.run(statement)
            if flags := effects.jumps(statement):
                self._unless(flags, partial(self._run_all, statements[k + 1 :]))
                return

    @contextmanager
    def _local_scope(self, *flags: str) -> Iterator[None]:
        variables = {flag: Variable(flag, "int", self.block, ZERO, None, has_versions=True) for flag in flags}
        self.scope = self.scope.new_child(variables)
        yield
        self.scope = self.scope.parents

    def _block(self, tree: ParseTree) -> None:
        with self._local_scope():
            self._run_all(tree.children if tree.data == "block" else [tree])

    def _check_finished_loops(self) -> None:
        """Outside all loops the data can be computed, and so can test what the translation has assumed."""
        hindsight, unchecked, unended = self.out.hindsight, self.unchecked, self.unended
        self.unchecked, self.unended, self.out.unfinished = {}, [], set()
        for variable in unchecked:
            if repeating(self.out, variable.lines):
                hindsight.reassigned.add(variable.position)
                raise Restart
        for tree, flag in unended:
            name = (element_of(flag.text) or ("",))[0]
            flags = self.out.computed(names=[name]).get(name, np.zeros(0))
            if np.nansum(flags):
                hindsight.passes[tree.meta.start_pos] *= 4
                if hindsight.passes[tree.meta.start_pos] > max(FEW_PASSES, MOST_PASSES / flags.size):
                    place = self.text.place(tree.meta.start_pos, tree.meta.end_pos)
                    raise ModelError(f"This `while` has not ended within the limit of {MOST_PASSES:,} passes.", place)
                raise Restart

    # Assignments

    def _assignment(self, left: ParseTree, operator: str, right: ParseTree) -> None:
        if not (found := effects.named(left)):
            raise ModelError(f"The left of `{operator}` must be a variable, or a part of one.")
        variable, subscripts = self.variable(found[0]), self._subscripts_of(left)
        if operator == "=":
            self._assign(variable, subscripts, right)
        else:
            self._assign(variable, subscripts, operation(self.out, operator[:-1], self.value(left), self.value(right)))

    def _subscripts_of(self, left: ParseTree) -> list[Value | Range]:
        before = self._subscripts_of(left.children[0]) if left.data == "indexed" else None
        if before and any(isinstance(each, Range) or each.sizes for each in before):
            raise ModelError("On the left of `=`, only the last pair of brackets may hold a range or an array.")
        return [] if before is None else before + self.subscripts(left.children[1:])

    def _assign(self, variable: Variable, subscripts: list[Value | Range], right: ParseTree | Value) -> None:
        out = self.out
        if variable.block != self.block or self.block in ("data", "parameters"):
            raise ModelError(f"`{variable.name}` cannot be assigned here. Compute it in a transformed block.")
        target, start = subscripted(variable.value, subscripts), len(out.lines)
        if not variable.has_versions and (out.conditions or not self._are_fixed(subscripts)):
            out.hindsight.reassigned.add(variable.position)
            raise Restart
        value = right if isinstance(right, Value) else self.value(right, None if variable.has_versions else target)
        require_assignable(target, value)
        variable.has_value = True
        variable.is_assigned_definite &= value.is_definite
        if variable.has_versions:
            part = replace(version(out, value, variable.name), kind=target.kind)
            whole = replaced(out, variable.value, subscripts, part) if subscripts else part
            variable.value = shortened(out, whole, variable.name) if subscripts else whole
            return
        if value is not target:  # as it is for a draw, which is written in place
            out.assign(target, value)
        variable.lines += [line for line in out.lines[start:] if line.name == variable.name]
        self.unchecked[variable] = None
        if not subscripts and out.loops == variable.loops:
            known = value.known if variable.type == "int" else None
            is_definite = variable.value.is_definite or value.is_definite
            variable.value = replace(variable.value, known=known, is_definite=is_definite, terms=value.terms)

    def _are_fixed(self, subscripts: Sequence[Value | Range]) -> bool:
        indices = (text for each in subscripts if isinstance(each, Value) for text in self.out.texts(each))
        return not self.out.is_random(*indices)

    # Branches

    def _if(self, condition: ParseTree, yes: ParseTree, no: ParseTree | None) -> None:
        self._branch(self.value(condition), lambda: self._block(yes), lambda: self._block(no) if no else None)

    def _unless(self, flags: set[str], action: Callable[[], None]) -> None:
        """Run what the jumps with these flags pass over."""
        has_jumped = ZERO
        for flag in sorted(flags):
            has_jumped = operation(self.out, "||", has_jumped, self.scope[flag].value)
        self._branch(has_jumped, lambda: None, action)

    def _branch(self, condition: Value, yes: Callable[[], None], no: Callable[[], None]) -> None:
        """Run the branch that is taken. If that is not known, run both, and select between their results."""
        test = self.decided(truth(condition))
        if test.known is not None:
            (yes if test.known else no)()
            return
        variables = [variable for variable in self.scope.values() if variable.has_versions]
        before, ends = [variable.value for variable in variables], []
        for action, passes in ((yes, test), (no, negation(test))):
            for variable, value in zip(variables, before, strict=True):
                variable.value = value
            with self.out.provided(passes.text):
                action()
            ends.append([variable.value for variable in variables])
        for variable, a, b in zip(variables, *ends, strict=True):
            if a is b or _NO_RESULT in (a, b):
                variable.value = b if a is _NO_RESULT else a
            else:
                is_test = not a.sizes and (a.text, b.text) == ("1", "0")
                merged = replace(test, kind=a.kind) if is_test else selected(test.text, a, b)
                variable.value = shortened(self.out, merged, variable.name)

    def _jump(self, word: str, result: ParseTree | None) -> None:
        if word not in self.scope or (result and word != "return"):
            raise ModelError(f"`{word}` belongs in a {'function' if word == 'return' else 'loop, with no value'}.")
        if result:
            value = self.calls[-1].returned(self.value(result))
            self.scope[RESULT].value = version(self.out, value, self.calls[-1].name)
        self.scope[word].value = ONE

    # Loops

    def _for(self, name: str, first: ParseTree, last: ParseTree, body: ParseTree) -> None:
        loop = Loop(self._new_name(name), self._fixed(first), self._fixed(last))
        counters = {str(name): scalar(loop.counter, "int")}
        if (assignment := effects.scattering(body, name)) and self._scatter(loop, counters, *assignment.children):
            return
        with self._local_scope(*effects.jumps(body) & {"break"}):
            self._loop(loop, body, counters)

    def _scatter(self, loop: Loop, counters: dict[str, Value], left: ParseTree, _: str, right: ParseTree) -> bool:
        """Run a loop of `x[at[i]] = y[i]` as `x[at] = y`, which needs no `x` for each pass. Say whether it could be."""
        out, variable = self.out, self.variable(left.children[0].children[0])
        if out.loops or out.conditions or not (loop.passes and variable.has_versions and len(variable.shape) == 1):
            return False
        with out.inside((loop,)), self._local_scope():
            self.scope.update({name: Variable(name, v.kind, "fixed", v, None) for name, v in counters.items()})
            index, element = self.value(left.children[1]), self.value(right)
            require_assignable(subscripted(variable.value, [index]), element)
            if index.sizes:
                return False
            count = Size(loop.position_of(loop.last.text), loop.passes)
            indices = stored(out.fresh("index"), "int", (count,))
            elements = stored(out.fresh(variable.name), variable.value.kind, (count,))
            out.write((), indices.at([loop.position]), "<-", index.text)
            out.write((), elements.at([loop.position]), "<-", element.text)
        self._assign(variable, [indices], elements)
        return True

    def _for_each(self, name: str, container: ParseTree, body: ParseTree) -> None:
        self._new_name(name)
        items = self.value(container)
        if not items.sizes:
            raise ModelError(f"A loop runs over a range, such as `1:N`, or over an array or a vector, not {items}.")
        items = items if items.array_rank else self._call("to_vector", [items])
        loop = Loop(self.out.fresh("item"), Size.of(1), items.sizes[0])
        with self._local_scope(*effects.jumps(body) & {"break"}):
            self._loop(loop, body, {str(name): subscripted(items, [scalar(loop.counter, "int")])})

    def _while(self, tree: ParseTree) -> None:
        """Run it as a `for` loop that breaks when the condition fails, and is made longer until it does."""
        condition, body = tree.children
        node = type(tree)
        body = node("if", [condition, body, node("jump", ["break", None], tree.meta)], tree.meta)
        passes = self.out.hindsight.passes.setdefault(tree.meta.start_pos, 4)
        with self._local_scope("break"):
            self._loop(Loop(self.out.fresh("pass"), Size.of(1), Size.of(passes)), body, {})
            is_unended = negation(self.scope["break"].value)
            if "return" in effects.jumps(body):
                is_unended = operation(self.out, "&&", is_unended, negation(self.scope["return"].value))
        if self.out.is_random(is_unended.text, *self.out.conditions):
            raise ModelError("A `while` is read only if the data fix its number of passes. This one's is random.")
        self.unended.append((tree, self.out.kept(is_unended, "unended")))

    def _loop(self, loop: Loop, body: ParseTree, counters: dict[str, Value]) -> None:
        """Run the body once, for any pass."""
        out, jumps, changes = self.out, effects.jumps(body), list(effects.assignments(body))
        has_versions = any(self.scope[each.name].has_versions for each in changes if each.name in self.scope)
        if loop.passes == 0 and (has_versions or not (out.is_generated or out.is_data)):
            return  # but a loop that only fills arrays for predictions is kept, since new data may give it passes
        with out.inside((*out.loops, loop)), self._local_scope(*jumps & {"continue"}):
            self.scope.update({name: Variable(name, v.kind, "fixed", v, None) for name, v in counters.items()})
            carried = self._carried(changes, body, jumps - {"continue"})
            self._unless(jumps - {"continue"}, lambda: self._block(body))
            for variable, carry in carried.items():
                variable.value = carry.finish(variable.value)

    def _carried(self, changes: list[Assignment], body: ParseTree, flags: set[str]) -> dict[Variable, Carried]:
        """Give each variable that the loop assigns the value that it has as a pass begins."""
        out, by_name, mentions = self.out, defaultdict(list), effects.reads(body)
        for change in changes:
            if change.name in self.scope and change.name not in FLAGS - flags:
                by_name[change.name].append(change)
        random = {name for name in mentions if name.endswith("_rng")}
        random |= {name for name in {*mentions, *by_name} if name in self.scope and self._is_random(name)}
        random = set() if out.is_data else effects.influenced(changes, random)
        fixed, carried = self.scope.keys() - {change.name for change in changes}, {}
        for name, own in by_name.items():
            variable, stored_name = self.scope[name], self.scope[name].name
            if variable.has_versions:
                if variable.value is _NO_RESULT:
                    variable.value = self.calls[-1].placeholder(NAN)
                stored_name = out.fresh(variable.name)
                only_adds = all(change.adds for change in own) and mentions.count(name) == _mentions_in(body, name)
                indices = [self._index(own, axis, fixed) for axis in range(len(variable.value.sizes))]
                carried[variable] = Carried(out, stored_name, variable.value, indices, only_adds)
            out.unfinished.add(stored_name)
            out.random |= {stored_name} if name in random else set()
        for variable, carry in carried.items():
            variable.value = carry.at_start()
        return carried

    def _is_random(self, name: str) -> bool:
        return self.out.is_random(*self.out.texts(self.scope[name].value))

    def _index(self, changes: list[Assignment], axis: int, fixed: set[str]) -> str:
        """The one index that all these assignments have in a dimension, or a blank if there is no simple one."""
        trees = [change.indices[axis] if axis < len(change.indices) else None for change in changes]
        first = trees[0]
        if not first or first.data in ("range", "everything") or any(tree != first for tree in trees):
            return ""
        if set(effects.reads(first)) - fixed or any(first.find_data("call")):
            return ""
        index = self.value(first)
        return "" if index.sizes or not is_regular(index.text, self.out.loops[-1].counter) else simplified(index.text)

    # The program's own functions

    def inline(self, function: Function, arguments: Sequence[Value]) -> Value | None:
        if len(self.calls) >= MOST_CALLS:
            raise ModelError(f"Calls of `{function.name}` are nested past the limit of {MOST_CALLS}. Use a loop.")
        around, self.scope = (self.scope, self.block), ChainMap()
        if self.block in ("data", "parameters"):  # for a size or a bound; its own variables are neither
            self.block = "transformed data"
        for name, value in function.bound(arguments).items():
            self.scope[name] = Variable(name, value.kind, "fixed", shortened(self.out, value, name), None)
        result = self.scope[RESULT] = Variable(function.name, "real", self.block, _NO_RESULT, None, has_versions=True)
        self.calls.append(function)
        with self._local_scope("return"):
            self._block(function.body)
        self.calls.pop()
        self.scope, self.block = around
        return None if result.value is _NO_RESULT else result.value


def _mentions_in(body: ParseTree, name: str) -> int:
    """How often a variable must be mentioned, if all that the body does with it is to add to it."""
    own = (tree.children for tree in body.find_data("assignment"))
    return sum(1 + (operator == "=") for left, operator, _ in own if (effects.named(left) or ("",))[0] == name)
