"""Making the BUGS text short, once all of it has been written."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from fullcond.frontends.stan.output import Line, Output
from fullcond.frontends.stan.requirements import open_claims
from fullcond.frontends.stan.texts import element_of, names_in, renamed


def drop_unused(out: Output) -> None:
    """Drop the versions that nothing reads, and move all that the `data` block reads into it."""
    kept = [line for line in out.lines if line.arrow == "~" or "." not in line.name]
    used = {line.name for line in kept}.union(*(line.reads for line in kept))
    used = used.union(*(names_in(sized) for name, (sized, _) in out.declarations.items() if name in used))
    for claim in open_claims(out).values():
        used |= names_in(" ".join([claim.condition, claim.left, claim.right, *map(str, claim.loops)]))
    needed = {*kept, *out.definitions_of(used)}
    out.lines = [line for line in out.lines if line in needed]
    for line in out.definitions_of(set().union(*(line.reads for line in out.lines if line.is_data))):
        line.is_data = True


def merge_copies(out: Output) -> None:
    """Where one array is just a copy of a version, as in `mu[i] <- mu.2[i]`, let the version take its name."""
    by_name, copies = defaultdict(list), set()
    names: dict[str, str] = {}
    for line in out.lines:
        by_name[line.name].append(line)
    for line in reversed(out.lines):
        source, indices = element_of(line.right) or ("", [])
        is_copy = line.arrow == "<-" and "." in source and indices == line.indices and source not in names
        is_all = len(by_name[line.name]) == len(by_name[source]) == 1 and source != line.name
        if is_copy and is_all and _extent(line) == _extent(by_name[source][0]):
            names[source] = names.get(line.name, line.name)
            copies.add(line)
    out.lines = [line for line in out.lines if line not in copies]
    for line in out.lines:
        line.rename(names)
        line.left = renamed(line.left, names)
    out.declarations = {
        names.get(name, name): (renamed(sized, names), place) for name, (sized, place) in out.declarations.items()
    }
    for key, claim in out.claims.items():
        texts = {part: renamed(getattr(claim, part), names) for part in ("condition", "left", "right")}
        out.claims[key] = replace(claim, loops=tuple(loop.renamed(names) for loop in claim.loops), **texts)  # type: ignore[arg-type]


def _extent(line: Line) -> tuple[str, bool]:
    """What the line defines, whatever its counters are called."""
    counters = {loop.counter: f"counter.{k}" for k, loop in enumerate(line.loops)}
    return renamed(" ".join([*map(str, line.loops), *line.indices]), counters), line.is_data
