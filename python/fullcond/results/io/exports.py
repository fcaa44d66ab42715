"""Draws for other tools: pandas, CSV and R's coda."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd

from fullcond.extension import HAS_RUST
from fullcond.indexing import Floats
from fullcond.results.io.files import path_from, replacing, spreadsheet_text
from fullcond.results.parts import Part, names_of, values_of

if HAS_RUST:
    from fullcond import _kernels


def to_frame(parts: Sequence[Part]) -> pd.DataFrame:
    values = values_of(parts)
    index = pd.MultiIndex.from_product([range(1, n + 1) for n in values.shape[:2]], names=["chain", "draw"])
    return pd.DataFrame(values.reshape(len(index), -1), index, names_of(parts), copy=False)


def write_csv(frame: pd.DataFrame, path: object) -> None:
    """Write a CSV file. Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def as_text(cell: Any) -> Any:
        return spreadsheet_text(cell) if isinstance(cell, str) else cell

    frame = frame.rename(index=as_text, columns=as_text)
    for heading in frame.select_dtypes(exclude="number"):
        frame[heading] = frame[heading].map(as_text)
    with replacing(path) as stream:
        frame.to_csv(stream, na_rep="NA", lineterminator="\n", encoding="utf-8")


def write_draws(parts: Sequence[Part], path: object) -> None:
    """Write `to_frame` as a CSV file, several times faster than pandas would."""
    values, heading = values_of(parts), io.StringIO()
    csv.writer(heading, lineterminator="\n").writerow(["chain", "draw", *map(spreadsheet_text, names_of(parts))])
    with replacing(path) as stream:
        stream.write(heading.getvalue().encode())
        for chain, draw in np.ndindex(values.shape[:2]):
            stream.write(f"{chain + 1},{draw + 1},{_as_text(values[chain, draw])}\n".encode())


def write_coda(parts: Sequence[Part], stem: Any, warmup: int, thin: int) -> None:
    """Write CODA files: an index of each node's first and last line, and each chain's sweeps and values."""
    values, stem = values_of(parts), path_from(stem)
    stem, draws = stem / "CODA" if stem.is_dir() else stem, values.shape[1]
    sweeps = range(warmup + thin, warmup + thin * draws + 1, thin)
    with ExitStack() as files:  # none takes its place until all are written, so old and new are never mixed
        names = ["index", *(f"chain{k + 1}" for k in range(len(values)))]
        index, *streams = (files.enter_context(replacing(f"{stem}{name}.txt")) for name in names)
        for stream, chain in zip(streams, values, strict=True):
            for column in chain.T:
                lines = "".join(map("{} {}\n".format, sweeps, _as_text(column).split(",")))
                stream.write(lines.replace("inf", "Inf").encode())
            stream.flush()
        for k, name in enumerate(names_of(parts)):
            index.write(f"{''.join(name.split())} {k * draws + 1} {(k + 1) * draws}\n".encode())
        index.flush()


def _as_text(numbers: Floats) -> str:
    """The numbers with commas between them, each with the fewest digits that give it back exactly, or NA."""
    if HAS_RUST:
        return _kernels.lines(numbers[None])[0].replace("NaN", "NA")
    return ",".join(map(repr, numbers.tolist())).replace("nan", "NA")
