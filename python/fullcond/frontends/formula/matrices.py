"""From a formula and its data to the response, the design matrices and the groups, as data for a BUGS model."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from fullcond.data import Data
from fullcond.data.entries import check_shape
from fullcond.errors import DataError
from fullcond.frontends.formula.centring import Column
from fullcond.frontends.formula.design import COLLINEAR, INTERCEPT, Design, Fixed, Smooth, Varying, independent
from fullcond.frontends.formula.factors import Factor, as_factor, with_levels
from fullcond.frontends.formula.families import PARAMETER_LINKS
from fullcond.frontends.formula.frame import Frame, first_ten
from fullcond.frontends.formula.parsing import Call, FormulaError, Tree, parse_formula, spelling
from fullcond.frontends.formula.response import Response
from fullcond.frontends.formula.terms import Terms, varying_terms
from fullcond.indexing import Floats

_MOST_COLUMNS = 2000


def build(design: Design, data: Data) -> tuple[Design, Data]:
    """Fill in the design and make its arrays. If it was built before, these are new rows and need no response."""
    return build_with_columns(design, data)[:2]


def build_with_columns(design: Design, data: Data) -> tuple[Design, Data, dict[str, Column]]:
    """As `build`, and also what each column is the product of, by its name."""
    try:
        with np.errstate(all="ignore"):  # what is not finite is reported, with its row
            builder = _Builder(design, data)
    except RecursionError:
        raise FormulaError("It is too long or nested too deeply.") from None
    notes = (*data.only(builder.read).notes, *builder.notes)
    return builder.design, Data(builder.arrays, builder.labels, notes), builder.columns


def _is_smooth(tree: Tree) -> bool:
    return isinstance(tree, Call) and tree.function == "s"


def _within(parameter: str, name: str) -> str:
    """A column's name in a parameter's formula, such as `zi_Intercept`, as in brms."""
    return f"{parameter}_{'Intercept' if name == INTERCEPT else name}" if parameter else name


class _Builder(Frame):
    """Evaluates a formula on a table, as R's `model.matrix` does."""

    def __init__(self, design: Design, data: Data) -> None:
        super().__init__(design, data)
        self.labels: dict[str, tuple[str, ...]] = {}
        self.columns = {INTERCEPT: Column()}
        self.values: dict[str, Any] = {}
        self.groups: dict[str, Any] = {}
        self._references: dict[str, str] = {}

        left, rights = parse_formula(design.formula)
        response = Response(self, left)
        self.memory.setdefault("response columns", list(self.variables.used))
        others = [name for name in (*data.arrays, *data.unreadable) if name not in self.memory["response columns"]]
        sides = {name: Terms.of(right, self.memory.get("other columns", others)) for name, right in rights.items()}
        self.memory.setdefault("other columns", others if any(terms.has_dot for terms in sides.values()) else [])
        for parameter, terms in sides.items():
            self._evaluate(parameter, terms)
        if response.label in self.values | self.groups:
            raise FormulaError(f"`{response.label}` is the response, so it cannot also be a predictor.")
        offsets = [self.variables.numbers(offset.args[0]) for offset in sides[""].offsets]
        self.read = list(self.variables.used)  # without the columns that `-` takes away, of which only the gaps count
        for terms in () if self.is_new else sides.values():
            for label, tree in terms.variables.items():
                if label not in self.values:
                    self.variables.leave_out_gaps(tree)

        self.keep_complete_rows()
        if not self.is_new:
            self.variables.remember_spellings(self.rows)
        response.add()
        if offsets:
            total = self.finite(" + ".join(map(spelling, sides[""].offsets)), sum(offsets) + np.zeros(self.size))
            self.design.offset = self.store("offset", "offset", total)
        for parameter, terms in sides.items():
            self._add_terms(parameter, terms)
        if self._references:
            shown = "; ".join(f"`{level}` for `{label}`" for label, level in self._references.items())
            self.notes.append(f"The reference level, with which the others are compared, is {shown}.")

    def _evaluate(self, parameter: str, terms: Terms) -> None:
        """Find the values of the variables in one right side."""
        if any(len(offset.args) != 1 for offset in terms.offsets):
            raise FormulaError("`offset` takes one argument, as in `offset(log(exposure))`.")
        if parameter and terms.offsets:
            raise FormulaError(f"An offset belongs in the formula of the mean, not that of `{parameter}`.")
        varying = [part for bar in terms.bars for part in varying_terms(bar)]
        for part in (terms, *(part for part, _ in varying)):
            for term in part.terms:
                for label in term:
                    self.values[label] = self.variables.value(tree := part.variables[label])
                    is_alone = part is terms and len(term) == 1 and _is_smooth(tree)
                    if re.search(r"(?<![\w.])s\(", re.sub('`.*?`|".*?"', "", label)) and not is_alone:
                        raise FormulaError(f"`s()` is a term by itself. Where `{label}` is, use `ns(x, df = 4)`.")
        self.groups |= {spelling(tree): self.variables.groups(tree) for _, group in varying for tree in group}

    def _add_terms(self, parameter: str, terms: Terms) -> None:
        design = self.design
        allowed = [name for name in design.parameters if name in PARAMETER_LINKS]
        if parameter and parameter not in allowed:
            others = " and ".join(f"`{name}`" for name in allowed) or "nothing else"
            raise FormulaError(f"`{parameter}` cannot have a formula. With {design.family}, the mean and {others} can.")
        has_thresholds = design.family == "cumulative"
        if has_thresholds and not terms.has_intercept:
            raise FormulaError(
                "The thresholds are an ordinal model's intercepts, so `0 +` or `- 1` cannot remove them."
            )
        self._add_fixed(parameter, terms)
        if has_thresholds:
            del design.fixed[0]
        for part, group in (part for bar in terms.bars for part in varying_terms(bar)):
            self._add_varying(parameter, part, [spelling(variable) for variable in group])
        for label, *_ in terms.terms:
            if isinstance(tree := terms.variables[label], Call) and _is_smooth(tree):
                name = self.name("fixed node", _within(parameter, label))
                array = self.store("smooth", f"{label} basis", self.variables.wiggles(tree, self.rows))
                design.smooths.append(Smooth(f"u.{name}", array, label, parameter))
        if not (has_thresholds or design.part(parameter).fixed or design.part(parameter).varying):
            raise FormulaError(f"It has no coefficients. For an intercept alone, write `{parameter or 'y'} ~ 1`.")

    def _coded(self, label: str, with_first: bool) -> tuple[Floats, list[str]]:
        """A variable's columns and their names. A factor has an indicator for each level, or each but the first."""
        value = self.values[label]
        if not isinstance(value, Factor):
            values = self.finite(label, value).reshape(len(self.rows), -1)
            return values, [label] if values.shape[1] == 1 else [f"{label}{k + 1}" for k in range(values.shape[1])]
        present = self.present(label, value)
        levels = tuple(self.memory.setdefault(f"levels {label}", present.levels))
        if unseen := sorted(set(present.levels) - set(levels)):
            raise DataError(f"`{label}` has the level `{unseen[0]}`, which the fitted data did not have.")
        if not 2 <= len(levels) <= _MOST_COLUMNS:
            remedy = f"Leave it out, or write `(1 | {label})` if it names groups."
            raise DataError(f"`{label}` has {len(levels)} level(s), but a factor needs 2 to {_MOST_COLUMNS}. {remedy}")
        check_shape((len(self.rows), len(levels)))
        if not with_first:
            self._references[label] = levels[0]
        shown = np.arange(0 if with_first else 1, len(levels))
        indicators = with_levels(present, levels).codes[self.rows, None] == shown + 1
        return indicators.astype(float), [label + levels[k] for k in shown]

    def _blocks(self, terms: Terms) -> Iterator[tuple[str, Floats, list[str]]]:
        """Each term's columns. A factor drops its first level if the term without it is covered by earlier ones."""
        has_constant, width = terms.has_intercept, 0
        if has_constant:
            yield INTERCEPT, np.ones((len(self.rows), 1)), [INTERCEPT]
        for position, term in enumerate(terms.terms):
            block, names, columns = np.ones((len(self.rows), 1)), [""], [Column()]
            for label in term:
                rest = set(term) - {label}
                is_covered = not rest or any(rest <= set(earlier) for earlier in terms.terms[:position])
                is_factor = isinstance(self.values[label], Factor)
                if is_factor and not has_constant:
                    is_covered, has_constant = False, True
                values, labels = self._coded(label, with_first=not is_covered)
                if width + len(names) * len(labels) > _MOST_COLUMNS:
                    raise FormulaError(f"It expands to more than the limit of {_MOST_COLUMNS:,} columns.")
                check_shape((len(self.rows), width + len(names) * len(labels)))
                block = (values[:, :, None] * block[:, None, :]).reshape(len(self.rows), -1)
                names = [f"{old}:{new}" if old else new for new in labels for old in names]
                parts = [
                    Column(frozenset([name])) if is_factor else Column.numeric(terms.variables[label], k)
                    for k, name in enumerate(labels)
                ]
                columns = [old.times(new) for new in parts for old in columns]
            width += len(names)
            self.columns.update(zip(names, columns, strict=True))
            self.require(":".join(term), block, np.isfinite(block**2), "smaller in size. Change its units")
            yield ":".join(term), block, names

    def _add_fixed(self, parameter: str, terms: Terms) -> None:
        blocks, key = list(self._blocks(terms)), f"kept {parameter}".strip()
        every = [name for *_, names in blocks for name in names]
        if len(set(every)) < len(every):
            raise FormulaError("Two columns of the design would have the same name. Rename a column or a level.")
        if key not in self.memory:
            matrix = np.column_stack([np.zeros((len(self.rows), 0)), *(block for _, block, _ in blocks)])
            shares = {every[position]: share for position, share in independent(matrix).items()}
            self.memory[key] = list(shares)
            if close := [name for name, share in shares.items() if share < COLLINEAR]:
                self.notes.append(
                    f"The column `{close[0]}` is so nearly a combination of earlier ones that R would leave it out. "
                    "If the chains do not converge, subtract a typical value from the predictor, or use `poly`."
                )
            if dropped := [f"`{name}`" for name in every if name not in self.memory[key]]:
                shown = first_ten(dropped)
                self.notes.append(f"These columns are combinations of earlier ones, and were left out: {shown}.")
        for label, block, names in blocks:
            kept = [k for k, name in enumerate(names) if name in self.memory[key]]
            if not kept:
                continue
            label, block = (names[kept[0]], block[:, kept[0]]) if len(kept) == 1 else (label, block[:, kept])
            tree = terms.variables.get(label)
            column = spelling(tree.args[0]) if isinstance(tree, Call) and _is_smooth(tree) else label
            array = None if label == INTERCEPT else self.store("column", column, block)
            node = f"b.{self.name('fixed node', _within(parameter, label))}"
            self.design.fixed.append(Fixed(node, array, self._named(parameter, [names[k] for k in kept]), parameter))

    def _named(self, parameter: str, names: list[str]) -> list[str]:
        self.columns |= {_within(parameter, name): self.columns[name] for name in names}
        return [_within(parameter, name) for name in names]

    def _add_varying(self, parameter: str, terms: Terms, labels: list[str]) -> None:
        group = ":".join(labels)
        codes, levels = self._groups(labels)
        found = [(name, x) for _, block, names in self._blocks(terms) for name, x in zip(names, block.T, strict=True)]
        names = self._named(parameter, [name for name, _ in found])
        earlier = [term for term in self.design.varying if set(term.group.split(":")) == set(group.split(":"))]
        if repeated := [name for name in names if any(name in term.names for term in earlier)]:
            remedy = f"For a slope with no intercept of its own, write `(0 + x | {group})`."
            raise FormulaError(f"`{repeated[0]}` varies by `{group}` twice, and the two cannot be told apart. {remedy}")
        if not self.is_new and len(independent(np.column_stack([x for _, x in found]))) < len(found):
            raise DataError(f"Of the columns that vary by `{group}` ({', '.join(names)}), one repeats the others.")
        index = self.store("group", group, codes)
        self.labels[index], self.arrays[f"J.{index}"] = tuple(levels), np.array(float(len(levels)))
        node = self.name("varying node", f"{group} {names[0]}" if earlier else group)
        arrays = [None if name == INTERCEPT else self.store("column", name, x) for name, x in found]
        self.design.varying.append(Varying(f"u.{node}", group, index, f"J.{index}", levels, arrays, names, parameter))

    def _groups(self, labels: list[str]) -> tuple[Floats, list[str]]:
        """The combinations of levels that occur. In new rows, any that were not seen before are numbered last."""
        group = ":".join(labels)
        codes, levels = np.zeros(len(self.rows), np.int64), [""]
        for position, label in enumerate(labels):
            value = self.groups[label]
            if self.finite(label, getattr(value, "codes", value)).ndim > 1:
                raise FormulaError(f"`{label}` has several columns, so it cannot name groups.")
            factor = as_factor(value)
            count = len(factor.levels)
            pairs, codes = np.unique(codes * count + factor.codes[self.rows].astype(np.int64) - 1, return_inverse=True)
            joint = ":" if position else ""
            levels = [levels[pair // count] + joint + factor.levels[pair % count] for pair in pairs]
        if len(set(levels)) < len(levels):
            raise DataError(f"Two groups of `{group}` would have the same name. Take the colons out of the labels.")
        known = tuple(dict.fromkeys((*self.memory.setdefault(f"groups {group}", levels), *levels)))
        if len(known) < 2:
            raise DataError(f"`{group}` has only one level, so nothing can vary with it.")
        return with_levels(Factor(codes.astype(float) + 1, tuple(levels)), known).codes, list(known)
