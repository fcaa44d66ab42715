"""Delimited text and Excel workbooks, cut into cells by pandas. The cells stay text, for `tables` to judge."""

from __future__ import annotations

import csv
import io
import math
import re
import warnings
import zipfile
from collections import Counter
from itertools import chain

import pandas as pd

from fullcond.data.entries import MAX_BYTES, LimitError, Reading, check_shape
from fullcond.data.tables import COLUMN_NAME, is_figure, read_table
from fullcond.errors import DataError
from fullcond.language.text import Text

_SEPARATORS = "\t;,|"  # on a tie the earlier wins, since a comma may be a decimal mark
_SAMPLE_LINES = 100
_BARE_COLUMN_NAME = re.compile(rf"(?<![^\s{_SEPARATORS}]){COLUMN_NAME}(?![^\s{_SEPARATORS}])")


def read_delimited(text: Text) -> Reading:
    # People type the header `Y[,1],Y[,2]` without the quotes that its commas need.
    head = _BARE_COLUMN_NAME.sub(r'"\g<0>"', "\n".join(text.lines[:_SAMPLE_LINES])).split("\n")
    lines = [line.strip(" ") for line in head + text.lines[_SAMPLE_LINES:]]
    try:
        separator, width = _layout(lines[:_SAMPLE_LINES])
        check_shape([len(lines), width])
        frame = pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=separator,
            names=range(width),
            dtype=object,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            engine="python",  # it tells the cells that a short line lacks from cells that are blank
        )
    except (csv.Error, ValueError) as failure:
        raise DataError(f"The table cannot be read: {failure}. Look for a stray quote or separator.") from None
    rows = [[cell for cell in row if isinstance(cell, str)] for row in frame.to_numpy().tolist()]
    return read_table(rows, separator)


def _layout(lines: list[str]) -> tuple[str, int]:
    """The separator, and the most cells in a line. Labels hold spaces too, so those must cut every line to count."""
    widths = {
        separator: [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
        for separator in _SEPARATORS + " "
    }
    separator = max(_SEPARATORS, key=lambda candidate: _agreement(widths[candidate]))
    if not _agreement(widths[separator]):
        separator = " " if min(widths[" "], default=1) > 1 else ","
    return separator, max(widths[separator], default=1)


def _agreement(widths: list[int]) -> int:
    """How many lines a separator cuts into the commonest number of cells; none if that number is one."""
    width, lines = Counter(reversed(widths)).most_common(1)[0] if widths else (1, 0)
    return lines if width > 1 else 0


def read_excel(contents: bytes) -> Reading:
    """The first sheet that has a number on it, so that a cover sheet is passed over."""
    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise LimitError(f"Unpacked, the workbook is larger than the limit of {MAX_BYTES:,} bytes.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl warns of styles and other things that are not values
            sheets = pd.read_excel(io.BytesIO(contents), sheet_name=None, header=None, dtype=object, na_filter=False)
    except LimitError:
        raise
    except Exception as failure:  # a damaged workbook can fail in zipfile, the XML parser or openpyxl
        raise DataError(f"This is not a readable workbook ({failure}). Save it as .xlsx or as CSV.") from None
    tables = {name: sheet.map(_cell_text).to_numpy().tolist() for name, sheet in sheets.items()}
    with_numbers = (name for name, rows in tables.items() if any(map(is_figure, chain(*rows))))
    chosen = next(with_numbers, next(iter(tables), ""))
    reading = read_table(tables.get(chosen, []))
    if len(tables) > 1:
        reading.notes.append(f"Only the sheet `{chosen}` was read.")
    return reading


def _cell_text(cell: object) -> str:
    """With `na_filter` off, NaN comes only from a formula's error, which must not pass for a missing value."""
    return "#ERROR" if isinstance(cell, float) and math.isnan(cell) else str(cell)
