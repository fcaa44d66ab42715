"""Stan's `target`, the log density to which `~` and `target +=` add.

A density whose variate is a parameter or the data defines that node, as `~` does in BUGS, so that conjugacy and
prediction work. But a node has one definition, so whatever cannot be one is a factor: an observed `dloglik`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from fullcond.errors import Place
from fullcond.frontends.stan import priors
from fullcond.frontends.stan.densities import DENSITIES, Limits, log_densities, within
from fullcond.frontends.stan.output import Line, Output
from fullcond.frontends.stan.texts import all_of, element_of, fill
from fullcond.frontends.stan.values import Loop, Term, Value, Vectorised, stored
from fullcond.frontends.stan.variables import KINDS, Variable, repeating


class Target:
    """Collects the terms of the log density, and then settles which of them define nodes."""

    def __init__(self, out: Output, variables: Mapping[str, Variable]) -> None:
        self.out, self.variables = out, variables
        self.definitions: dict[str, dict[Line, str]] = defaultdict(dict)  # by name, each with its log density

    def add(self, value: Value) -> None:
        """`target += value`. Constants are left out."""
        out, by_loops = self.out, defaultdict(list)
        counters = {loop.counter for loop in out.loops}
        is_clashing = any(loop.counter in counters for term in value.terms for loop in term.loops)
        for term in [Term(value.text)] if is_clashing else value.addends:
            if out.is_random(term.total, *out.conditions):
                by_loops[term.loops].append(term)
        for loops, terms in by_loops.items():
            with out.inside(out.loops + loops):
                if terms[0].density and len(terms) == 2 and (limits := self._truncation(terms[0].density, terms[1])):
                    self.sample(terms[0].density, limits)
                else:
                    self._add_terms(terms)

    def _add_terms(self, terms: Sequence[Term]) -> None:
        # Data whose density is corrected by another term do not have that distribution.
        is_corrected = not all(term.density for term in terms)
        rest = []
        for term in terms:
            is_of_data = term.density and not self._is_random(term.density.variate)
            if term.density and not (is_of_data and is_corrected):
                self.sample(term.density)
            else:
                rest.append(fill("{:+}", term.total))
        if rest:
            self._factor(self.out.loops, " + ".join(rest))

    def _truncation(self, call: Vectorised, correction: Term) -> Limits | None:
        """The limits, if the term divides the density of an observation by the probability of an interval around it."""
        density, interval = DENSITIES[call.name], correction.truncates_to
        if not interval or call.plate or interval.distribution != call.fill(density.template, []):
            return None
        lower, upper = (end.text if end else "" for end in (interval.lower, interval.upper))
        if lower and density.variate == "int":
            lower = fill("floor({}) + 1", lower)
        # `T(,)` refuses a value outside its limits, and the formula does not.
        return (lower, upper) if self.out.always_holds(call.fill(within(lower, upper), [])) else None

    def _is_random(self, value: Value | None) -> bool:
        return bool(value and self.out.is_random(*self.out.texts(value)))

    def _factor(self, loops: tuple[Loop, ...], text: str) -> None:
        text = f"ifelse({all_of(*self.out.conditions)}, {text}, 0)" if self.out.conditions else text
        self.out.observe(loops, "target", "0", f"dloglik({text})")

    def sample(self, call: Vectorised, truncation: Limits = ("", "")) -> None:
        """`variate ~ name(arguments) T[truncation]`."""
        out, density = self.out, DENSITIES[call.name]
        around, out.place = out.place, call.place
        may_define = density.template and not out.conditions
        node = self._node(call) if may_define else None
        terms = log_densities(out, call, truncation)
        for loops, indices in out.each(call.plate):
            term, right = terms.at(indices), None
            if node and (element := element_of(left := node.at([*indices, *(size.span for size in call.event)]))):
                right = priors.distribution(out, call, indices, self.variables.get(element[0]), element[1], truncation)
            if node and right:
                line = Line(out.loops + loops, left, "~", right, out.place, is_data=False)
                out.lines.append(line)
                self.definitions[line.name][line] = term
            else:
                self._factor(out.loops + loops, term)
        out.place = around

    def _node(self, call: Vectorised) -> Value | None:
        """The variate as an array that can stand on the left of `~`."""
        out, variate = self.out, call.variate
        assert variate
        if len(variate.sizes) != len(call.plate) + len(call.event):  # one value has several densities
            return None
        indices = next(out.each(call.plate))[1]
        element = element_of(variate.at([*indices, *(size.span for size in call.event)]))
        if self._is_random(variate):
            return variate
        variable = element and self.variables.get(element[0])
        if variable and variable.block.endswith("data"):
            return variate
        was_data, out.is_data = out.is_data, True
        out.assign(copy := out.temporary("observed", variate.kind, variate.sizes), variate)
        out.is_data = was_data
        return copy

    def settle(self, at: Callable[[Place | None], AbstractContextManager[None]]) -> None:
        """Leave each element of a parameter with just one definition, and each of the data with at most one."""
        out = self.out
        if out.hindsight.cycles > 1:
            self._make_factors(self._in_cycles())
        computed = {line.name for line in out.lines if line.arrow == "<-" and line.name in out.random}
        for name, lines in self.definitions.items():
            self._make_factors(repeating(out, list(lines)))
            if name in self.variables and self.variables[name].block == "parameters":
                self.variables[name].lines = list(lines)
        for name in [name for name in self.definitions if name in computed]:
            if not self._reverse_copies(name):
                self._make_factors(list(self.definitions[name]))
        parameters = [variable for variable in self.variables.values() if variable.block == "parameters"]
        for variable in parameters:
            with at(variable.place):
                for loops, term in priors.complete(out, variable):
                    self._factor(loops, term)
        prior_lines = [line for variable in parameters for line in variable.lines]
        above = out.definitions_of(set().union(*(line.reads for line in prior_lines)))
        self._read_copies_of_data(list(out.lines) if out.hindsight.cycles else prior_lines + above)

    def _make_factors(self, lines: Sequence[Line]) -> None:
        for line in lines:
            self.out.lines.remove(line)
            self.out.place = line.place
            self._factor(line.loops, self.definitions[line.name].pop(line))

    def _reverse_copies(self, name: str) -> bool:
        """Let an array that only collects parameters, as `v[j] = [a[j], b[j]]'` does, be the random node.

        The parameters are then copied out of it. Returns whether that could be done.
        """
        out = self.out
        copies = [line for line in out.lines if line.name == name and line.arrow == "<-"]
        reversed_lines = defaultdict(list)
        for line in copies:
            source = self.variables.get((element_of(line.right) or ("",))[0])
            if not source or source.block != "parameters" or source.type not in KINDS.values():
                return False
            if source.lower or source.upper:
                return False
            reversed_lines[source].append(replace(line, left=line.right, right=line.left))
        defined, copied = (sum(map(len, out.elements(lines))) for lines in (list(self.definitions[name]), copies))
        if defined != copied or any(repeating(out, [*source.lines, *new]) for source, new in reversed_lines.items()):
            return False
        for line in copies:
            line.left, line.right = line.right, line.left
            self.variables[line.name].lines.append(line)
        return True

    def _read_copies_of_data(self, lines: Sequence[Line]) -> None:
        """Make these lines, and all loops, read fixed copies of the observed nodes, which are not their parents."""
        out = self.out
        copies = {name: f"{name}.given" for name in self.definitions.keys() & self.variables.keys() - out.random}
        for line in out.lines:
            line.loops = line.loops if line.is_data else tuple(loop.renamed(copies) for loop in line.loops)
        for line in lines:
            line.rename({} if line.is_data else copies)
        for name in sorted(copies):
            original = self.variables[name].value
            for line in out.assign(stored(copies[name], original.kind, original.sizes), original):
                line.is_data = True

    def _in_cycles(self) -> list[Line]:
        """The definitions of arrays that depend on themselves, directly or through other random arrays."""
        parents: dict[str, set[str]] = defaultdict(set)
        for line in self.out.lines:
            parents[line.name] |= line.reads
        found: list[Line] = []
        for name, lines in self.definitions.items():
            ancestors = set(parents[name])
            while more := set().union(*(parents[each] for each in ancestors)) - ancestors:
                ancestors |= more
            found += lines if name in ancestors else []
        return found
