"""Any table of results, set for a paper: as LaTeX, Markdown or HTML."""

from __future__ import annotations

import html
import math
import re
import unicodedata
from collections.abc import Callable
from typing import TYPE_CHECKING

from fullcond.arguments import count, one_of
from fullcond.errors import FullcondError
from fullcond.expr.latex import GREEK, escaped
from fullcond.results.io.files import path_from, replacing

if TYPE_CHECKING:
    import pandas as pd
    from pandas.io.formats.style import Styler

    from fullcond.results.predictive.contrasts import Contrast

_MOST_CELLS = 200_000
_DECIMALS = {  # of the columns of comparisons and sensitivities
    **dict.fromkeys(("waic", "loo", "kfold", "dic", "difference", "difference_se"), 1),
    **dict.fromkeys(("log_bf", "log_bf_narrower"), 2),
    **dict.fromkeys(("weight", "probability", "prior", "likelihood", "log_bf_se", "P(>0)", "P(>1)"), 3),
}


class Table:
    """A DataFrame of results as `.latex`, `.markdown` or `.html`. Names and labels stay text in each.

    Args:
        frame: What a `summary`, `fixef`, `ranef`, `sensitivity` or `compare` gave, any other DataFrame, or a
            contrast, of which the mean, sd and 95% interval are shown.
        digits: The decimals to show. By default a row with an `sd` or an `se` shows two digits of that.
        caption: A title. With one, the LaTeX is a floating `table`.

    Examples:
        >>> import pandas as pd
        >>> print(Table(pd.DataFrame({"mean": [251.405], "sd": [6.82]}, ["(Intercept)"])).markdown)
        |  | mean | sd |
        | :-- | --: | --: |
        | (Intercept) | 251.4 | 6.8 |
    """

    def __init__(
        self, frame: pd.DataFrame | Contrast, *, digits: int | None = None, caption: str | None = None
    ) -> None:
        import pandas as pd

        from fullcond.results.predictive.contrasts import Contrast

        if isinstance(frame, Contrast):
            frame = frame.summary().drop(columns=["25%", "50%", "75%"])
        if not isinstance(frame, pd.DataFrame):
            raise FullcondError(
                "`Table` takes a DataFrame, such as `fit.summary()` or `fit.ranef()[group]`, or a contrast; "
                f"not a {type(frame).__name__}."
            )
        if frame.size > _MOST_CELLS:
            raise FullcondError(f"The table has {frame.size:,} cells, and the limit is {_MOST_CELLS:,}. Use `to_csv`.")
        self.caption = None if caption is None else _one_line(caption)
        digits = None if digits is None else count("digits", digits, least=0, most=17)
        is_unlabelled = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
        levels = [] if is_unlabelled else range(frame.index.nlevels)
        self._headings = [_one_line(frame.index.names[level] or "") for level in levels]
        columns = [list(map(_one_line, frame.index.get_level_values(level))) for level in levels]
        self._alignment = "l" * len(columns)
        numbers = {name: column.astype(float).tolist() for name, column in frame.items() if column.dtype.kind in "fiu"}
        errors = numbers.get("sd") or numbers.get("se") or [math.nan] * len(frame)
        for name, column in frame.items():
            if is_decimal := column.dtype.kind == "f":
                values = column.astype(float).tolist()
                cells = [_number(x, str(name), error, digits) for x, error in zip(values, errors, strict=True)]
            elif not any(cells := list(map(_one_line, column.astype(object).where(column.notna(), "")))):
                continue  # such as the warnings of a comparison that has none
            self._headings.append(_one_line(name))
            self._alignment += "r" if is_decimal or column.dtype.kind in "iu" else "l"
            columns.append(cells)
        self._rows = list(zip(*columns, strict=True))

    @property
    def latex(self) -> str:
        r"""A `tabular`, which needs `\usepackage{booktabs}`."""
        style = self._styled(_as_latex)
        return style.to_latex(
            column_format=self._alignment,
            hrules=True,
            caption=self.caption and _as_latex(self.caption),
            position_float="centering" if self.caption else None,
        )

    @property
    def markdown(self) -> str:
        """A pipe table, as GitHub, Jupyter, Quarto and pandoc read it."""
        rule = [":--" if side == "l" else "--:" for side in self._alignment]
        rows = [map(_as_markdown, self._headings), rule, *(map(_as_markdown, row) for row in self._rows)]
        caption = f"\n\nTable: {_as_markdown(self.caption)}" if self.caption else ""
        return "\n".join(f"| {' | '.join(row)} |" for row in rows) + caption

    @property
    def html(self) -> str:
        """A `<table>`, which a word processor opens too."""
        style = self._styled(html.escape)
        sides = {
            f".col{k}": f"text-align: {'left' if side == 'l' else 'right'}; padding: 0.1em 0.6em"
            for k, side in enumerate(self._alignment)
        }
        style = style.set_table_styles([{"selector": selector, "props": rule} for selector, rule in sides.items()])
        page = style.to_html(table_uuid=self._alignment, caption=self.caption and html.escape(self.caption))
        return page.encode("ascii", "xmlcharrefreplace").decode()  # a fragment cannot name its encoding

    def save(self, path: object) -> None:
        """Write the table to a file whose name ends in .tex, .md or .html."""
        forms = {".tex": "latex", ".md": "markdown", ".html": "html"}
        text = getattr(self, forms[one_of("suffix", path_from(path).suffix.lower(), forms)])
        with replacing(path) as stream:
            stream.write(f"{text.rstrip()}\n".encode())

    def __repr__(self) -> str:
        return self.markdown

    def _repr_html_(self) -> str:
        return self.html

    def _styled(self, escape: Callable[[str], str]) -> Styler:
        import pandas as pd

        cells = pd.DataFrame([list(map(escape, row)) for row in self._rows], columns=range(len(self._headings)))
        return cells.style.hide(axis="index").format_index(lambda k: escape(self._headings[int(str(k))]), axis=1)


def _one_line(value: object) -> str:
    if isinstance(value, tuple):  # a heading with several levels
        return " ".join(map(_one_line, value)).strip()
    return " ".join((f"{value:.6g}" if isinstance(value, float) else str(value)).split())


def _number(value: float, heading: str, error: float, digits: int | None) -> str:
    """A number, rounded as suits its column and its row's standard error."""
    if math.isnan(value):
        return ""
    if heading.startswith("ess_") or heading == "rhat":
        return f"{value:.3f}" if heading == "rhat" else f"{value:.0f}"
    digits = _DECIMALS.get(heading) if digits is None else digits
    if digits is None:
        if heading == "mcse":
            error = value
        elif not re.fullmatch(r"mean|estimate|s[de]|[\d.]+%|hdi_\w+|log_evidence", heading) or not 0 < error < math.inf:
            error = abs(value) / 10
        digits = max(0, 1 - math.floor(math.log10(error))) if 0 < error < math.inf else 0
        if digits > 8 or abs(value) >= 1e9:
            return f"{value:.3g}"
    return f"{round(value, digits) + 0.0:.{digits}f}"  # adding 0 takes the sign from -0


def _as_latex(text: str) -> str:
    if re.fullmatch(r"-[\d.]+", text):
        return f"${text}$"  # a minus, not a hyphen
    cell = "".join(map(_latex_character, text))
    return f"{{}}{cell}" if cell.startswith(("[", "*")) else cell  # which the line break before it would read


def _latex_character(character: str) -> str:
    script, _, letter = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").rpartition(" ")
    if script.startswith("GREEK") and (name := letter.title() if "CAPITAL" in script else letter.lower()) in GREEK:
        return f"$\\{name}$"
    is_accented = character.isalpha() and "À" <= character <= "ž"
    return character if is_accented else escaped(character)


def _as_markdown(text: str) -> str:
    return re.sub(r"[\\`*<>$|~&^@]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[{]", lambda found: f"\\{found[0]}", text)
