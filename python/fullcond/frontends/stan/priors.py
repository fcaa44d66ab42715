"""The distribution that defines a node, within its declared bounds; and flat priors for parameters that have none.

A declared bound only confines a parameter, as BUGS's `C(,)` does. If the bound and the prior are fixed, the truncated
prior `T(,)` differs from that by a constant, so it gives the same posterior, and it is easier to sample.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fullcond.frontends.stan.densities import DENSITIES, Limits, log_densities, vectorised
from fullcond.frontends.stan.output import Output
from fullcond.frontends.stan.texts import INFINITY, fill, renamed
from fullcond.frontends.stan.values import RANKS, Loop, Size, Value, Vectorised, filled_with, scalar, stored
from fullcond.frontends.stan.variables import KINDS, Variable
from fullcond.indexing import Flags

# A family for each constrained type. A parameter with no prior gets it, divided out again unless it is flat.
_FAMILIES = {
    "simplex": "dirichlet",
    "corr_matrix": "lkj_corr",
    "cholesky_factor_corr": "lkj_corr_cholesky",
    "cov_matrix": "inv_wishart",
    "cholesky_factor_cov": "inv_wishart_cholesky",
}
_FLAT = ("dirichlet", "lkj_corr")


def distribution(
    out: Output, call: Vectorised, row: Sequence[str], variable: Variable | None, indices: list[str], written: Limits
) -> str | None:
    """The right side of `~` for an element of the variable, in a row of the plate. None if BUGS has none for it."""
    density, declared = DENSITIES[call.name], ("", "")
    assert call.variate
    if variable and variable.block == "parameters":
        declared = _limits(variable, indices)
        is_whole = indices[len(indices) - density.rank :] == [size.span for size in _event(variable, density.rank)]
        if variable.type == "sum_to_zero_vector" or (density.rank and any(declared)):
            return None
        if (variable.type in _FAMILIES or density.variate in _FAMILIES) and (
            variable.type != density.variate or not is_whole
        ):
            return None
    elif density.variate.startswith("cholesky") or (
        density.variate in _FAMILIES and out.is_random(*out.texts(call.variate))
    ):
        return None
    template = density.template
    if density.variate == "counts":
        template = template.replace("sum({x})", _totals(out, call.variate).at(row))
    right = call.fill(template, row)
    support = [limit and call.fill(limit, row) for limit in (density.lower, density.upper)]
    bounds = _bounds(out, right, declared, written, support)
    return None if bounds is None else right + bounds


def _event(variable: Variable, rank: int) -> tuple[Size, ...]:
    return variable.value.sizes[len(variable.value.sizes) - rank :]


def _limits(variable: Variable, indices: Sequence[str]) -> Limits:
    lower, upper = (
        bound.at(indices[: len(bound.sizes)]) if bound else "" for bound in (variable.lower, variable.upper)
    )
    return lower, upper


def _totals(out: Output, counts: Value) -> Value:
    """The multinomial's number of trials, computed as data, since in BUGS it must not depend on the node itself."""
    out.is_data = True
    counts = out.sliceable(counts, 1)
    totals = out.kept(Value("int", counts.sizes[:-1], lambda indices: f"sum({counts.at([*indices, ''])})"), "trials")
    out.is_data = False
    return totals


def _bounds(out: Output, right: str, declared: Limits, written: Limits, support: Sequence[str | None]) -> str | None:
    """The `T(, )` or `C(, )` for the limits that the support does not imply. None if both would be needed."""
    needed = [
        "" if _implies(own, limit, side) or _implies(cut, limit, side) else limit
        for limit, own, cut, side in zip(declared, support, written, (1, -1), strict=True)
    ]
    if any(needed) and out.is_random(right, *needed, *written):
        return None if any(written) else " C({}, {})".format(*needed)
    both = [
        f"{tighter}({limit}, {cut})" if limit and cut else limit or cut
        for limit, cut, tighter in zip(needed, written, ("max", "min"), strict=True)
    ]
    return " T({}, {})".format(*both) if any(both) else ""


def _implies(known: str | None, limit: str, side: int) -> bool:
    """Whether a known bound is at least as tight as the limit. `side` is 1 for lower bounds and -1 for upper."""
    try:
        return known == limit or side * float(known or "nan") >= side * float(limit)
    except ValueError:
        return False


def complete(out: Output, variable: Variable) -> list[tuple[tuple[Loop, ...], str]]:
    """Give a flat prior to each element of a parameter that has no other. Return any factors that this needs."""
    value, factors = variable.value, []
    rank = RANKS[KINDS[variable.type]] if variable.type in _FAMILIES else 0
    outer = value.sizes[: len(value.sizes) - rank]
    if variable.type == "sum_to_zero_vector":
        _last_from_others(out, variable)
    for loops, indices in _bare(out, variable, outer):
        if not rank:
            lower, upper = _limits(variable, indices)
            right = f"dflat() C({lower}, {upper})" if lower or upper else "dflat()"
            if lower and upper and not out.is_random(lower, upper):
                right = f"dunif({lower}, {upper})"
            variable.lines.append(out.write(loops, value.at(indices), "~", right))
            continue
        event = _event(variable, rank)
        part = Value(value.kind, event, lambda inner, i=indices: value.at([*i, *inner]), rank)  # type: ignore[misc]
        with out.inside(loops):
            call = vectorised(out, _FAMILIES[variable.type], _flat_arguments(variable.type, event), part)
            left = part.at([size.span for size in event])
            variable.lines.append(out.write((), left, "~", call.fill(DENSITIES[call.name].template, [])))
            if call.name not in _FLAT:
                factors.append((loops, fill("-{:^}", log_densities(out, call).text)))
    if variable.type.startswith("cholesky"):  # its distribution is that of L L', from which it is computed
        for line in list(variable.lines):
            left, line.left = line.left, renamed(line.left, {variable.name: f"{variable.name}.squared"})
            out.random.add(line.name)
            variable.lines.remove(line)
            variable.lines.append(out.write(line.loops, left, "<-", f"cholesky({line.left})"))
    return factors


def _flat_arguments(type_: str, event: tuple[Size, ...]) -> list[Value]:
    if "corr" in type_:
        return [scalar("1", known=1.0)]
    if type_ == "simplex":
        return [filled_with("1", "vector", event)]
    identity = Value("matrix", event, lambda ij: "ifelse({} == {}, 1, 0)".format(*ij))
    return [scalar(event[0].text), identity]


def _last_from_others(out: Output, variable: Variable) -> None:
    """Define the last element of a vector that sums to 0."""
    value, size = variable.value, variable.value.sizes[-1]
    for loops, indices in out.each(value.sizes[:-1]):
        others = value.at([*indices, fill("1:({:+} - 1)", size.text)])
        variable.lines.append(out.write(loops, value.at([*indices, size.text]), "<-", f"-sum({others})"))


def _bare(out: Output, variable: Variable, sizes: tuple[Size, ...]) -> Iterator[tuple[tuple[Loop, ...], list[str]]]:
    """Loops and indices, over the variable's first dimensions, for what has no prior."""
    if any(map(variable.is_filled_by, variable.lines)) or (variable.lines and not sizes):
        return
    if not all(variable.shape):  # a statement with no rows still lets others name it
        yield from out.each(sizes) if not all(variable.shape[: len(sizes)]) else ()
        return
    is_bare = np.ones(variable.shape[: len(sizes)], bool)
    for table in out.elements(variable.lines) if variable.lines else ():
        inside = ((table >= 0) & (table < variable.shape)).all(axis=1)  # the graph reports the others
        is_bare[tuple(table[inside].T[: len(sizes)])] = False
    yield from out.each(sizes) if is_bare.all() else _runs(out, is_bare)


def _runs(out: Output, is_bare: Flags) -> Iterator[tuple[tuple[Loop, ...], list[str]]]:
    """Loops and indices for the marked elements, a stretch of the longest dimension at a time."""
    axis, counter = int(np.argmax(is_bare.shape)), next(out.each([Size.of(1)]))[1][0]
    lines = np.moveaxis(is_bare, axis, -1)
    for others in np.ndindex(lines.shape[:-1]):
        for before, last in np.flatnonzero(np.diff(lines[others], prepend=False, append=False)).reshape(-1, 2).tolist():
            indices = [str(index + 1) for index in others]
            indices.insert(axis, counter if last - before > 1 else str(last))
            loop = Loop(counter, Size.of(before + 1), Size.of(last))
            yield (loop,) if last - before > 1 else (), indices


def put_in_order(out: Output, variable: Variable) -> None:
    """Bound each element of an ordered vector below by the one before."""
    value, first = variable.value, "0" if variable.type == "positive_ordered" else f"-{INFINITY}"
    variable.lower = below = stored(f"{variable.name}.below", "vector", value.sizes)
    for loops, (*outer, k) in out.each(value.sizes):
        out.write(loops[:-1], below.at([*outer, "1"]), "<-", first)
        later = replace(loops[-1], first=Size.of(2))
        out.write((*loops[:-1], later), below.at([*outer, k]), "<-", value.at([*outer, f"{k} - 1"]))
