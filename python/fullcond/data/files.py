"""Reading a data file. Its format is told from its contents, since `.txt` is used for all of them."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

from fullcond.data.cells import Inexact
from fullcond.data.delimited import read_delimited
from fullcond.data.entries import MAX_BYTES, MAX_DIMENSIONS, Entry, LimitError, Reading
from fullcond.data.objects import read_pairs
from fullcond.data.r_text import read_r
from fullcond.data.storage_order import only_r_reads
from fullcond.data.tables import COLUMN_NAME, read_table
from fullcond.errors import DataError
from fullcond.frontends.bugs.dialect import Dialect
from fullcond.frontends.text import Text, blank, decode, read_bytes

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_TABLES = {".csv", ".tsv"}
_JSON = re.compile(r"\s*[\[{]")
# A list or an assignment, but not the `sep=;` that some spreadsheets put first.
_R = re.compile(r"""^[^\S\n]*(?:(?:list|structure)\s*\(|\S?[\w.]+\S?\s*(?:<-|=(?![;,|])))|\blist\(""", re.MULTILINE)
_RECTANGULAR_HEADER = re.compile(rf"^[^\S\n]*{COLUMN_NAME}(?:[^\S\n]+{COLUMN_NAME})*[^\S\n]*$", re.MULTILINE)


@dataclass
class FileReading(Reading):
    """A set of named values from a file."""

    dialect: Dialect | None = None  # the program that the file's format belongs to, if any


def read_file(path: Path) -> list[Reading]:
    """The sets of values in a file. Every message and note about them names the file."""
    contents = read_bytes(path, MAX_BYTES, DataError)

    def naming_file(error: DataError) -> DataError:
        return DataError(f"{path.name}: {error.message}", error.place)

    def from_file(entry: Entry | DataError) -> Entry | DataError:
        if isinstance(entry, DataError):
            return naming_file(entry)
        return replace(entry, file=f"{path.name}: ") if isinstance(entry, Inexact) else entry

    try:
        readings, dialect = _read(contents, path.suffix.lower())
    except DataError as error:
        raise naming_file(error) from None
    return [
        FileReading(
            {name: from_file(entry) for name, entry in reading.entries.items()},
            [f"{path.name}: {note}" for note in reading.notes],
            dialect,
        )
        for reading in readings
    ]


def read_text(text: str) -> FileReading:
    """One set of values that is written out in a model's own file."""
    readings, dialect = _read(text.encode(errors="replace"), "")
    reading = only_one(readings)
    return FileReading(reading.entries, reading.notes, dialect)


def _read(contents: bytes, suffix: str) -> tuple[list[Reading], Dialect | None]:
    if suffix in _WORKBOOKS:
        from fullcond.data.workbooks import read_excel  # pandas takes longer to load than most models take to run

        return [read_excel(contents)], None
    if b"\0" in contents:
        raise DataError("This is not UTF-8 text. Save it as UTF-8; from R, write it with `dump` or `write.csv`.")
    text = Text(decode(contents), DataError)
    if suffix not in _TABLES:
        if suffix == ".json" or _JSON.match(text.string):
            return _read_json(text), None
        code = re.sub(r"#[^\n]*", blank, text.string)
        if header := _RECTANGULAR_HEADER.search(code):
            return [_read_rectangular(text, code, header.start())], Dialect.WINBUGS
        if suffix == ".r" or _R.search(code):
            return read_r(text), _dialect_of_r(code)
    return [read_delimited(text)], None


class _JsonObject(dict[str, object]):
    """Remembers all its pairs, where a plain dict would silently keep the last value of a repeated name."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _read_json(text: Text) -> list[Reading]:
    """An object of names and values, or a list of such objects."""
    try:
        document = json.loads(text.string, object_pairs_hook=_JsonObject)
    except json.JSONDecodeError as failure:
        remedy = "JSON has straight double quotes, `null` for a missing value, no comments and no trailing commas."
        raise text.error(f"This is not valid JSON: {failure.msg.lower()}. {remedy}", failure.pos) from None
    except ValueError:  # Python declines to convert an integer of thousands of digits
        raise LimitError("A number is larger than the limit of about 1e308.") from None
    except RecursionError:
        raise LimitError(f"Brackets are nested past the limit of {MAX_DIMENSIONS} dimensions.") from None
    objects = document if isinstance(document, list) else [document]
    if not objects or not all(isinstance(item, _JsonObject) for item in objects):
        raise DataError('The values have no names. Write them as in `{"N": 3, "y": [1.2, null, 0.4]}`.')
    return [read_pairs(item.pairs) for item in objects]


def _dialect_of_r(code: str) -> Dialect | None:
    """The program that the text is for: JAGS reads only assignments, and WinBUGS only a bare list."""
    if not re.search(r"\b(?:list|data\.frame)\s*\(", code):
        return Dialect.JAGS
    is_bare_list = re.match(r"\s*list\s*\(", code) and not re.search(r"""["']|\bdim\s*=""", code)
    return Dialect.WINBUGS if is_bare_list and not only_r_reads(code) else None


def _read_rectangular(text: Text, code: str, start: int) -> Reading:
    """WinBUGS's table: from a header such as `age[] Y[,1] Y[,2]` to `END`, perhaps after a list of its sizes."""
    table, *rest = re.split(r"(?m)^[^\S\n]*END\b", code[start:], maxsplit=1)
    if after := "".join(rest).lstrip():
        raise text.error("Nothing may follow a table's `END`. Put this in a file of its own.", len(code) - len(after))
    lines = [""] * code.count("\n", 0, start) + table.split("\n")
    reading = read_table([re.findall(r"[^\s\[]+(?:\[[^\]]*\])?", line) for line in lines])
    if _R.search(code, 0, start):
        reading.include(only_one(read_r(Text(text.string[:start], DataError))))
    elif code[:start].strip():
        raise text.error("Text above this header cannot be read. Make it a comment, with `#`.", start)
    return reading


def only_one(readings: list[Reading], name: str = "The file") -> Reading:
    """Refuse several sets of values: one may be initial values, which as data would silently fix the parameters."""
    if len(readings) > 1:
        raise DataError(
            f"{name} holds {len(readings)} separate sets of values. Data must be one set, "
            "with each name once and all its values after it. Keep initial values in a file of their own."
        )
    return readings[0]
