"""Tables as LaTeX, Markdown and HTML."""

import html
import re

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import fullcond as fc

LABELS = ["[0,5)", "a_b & 50% {x}", "<b>*c*</b> | $1", r"\input{x}", "[a](b) _d_ `e`", "Zürich λ"]
FRAME = pd.DataFrame({"mean": [-251.405] * 6, "sd": [6.82] * 6, "{0} <i>": LABELS}, LABELS)


def cells(page):
    return [html.unescape(cell) for cell in re.findall(r"<t[dh](?: [^>]*)?>([^<]*)</t[dh]>", page)]


def test_labels_stay_text_in_markdown_and_html():
    wanted = ["", "mean", "sd", "{0} <i>", *(cell for label in LABELS for cell in (label, "-251.4", "6.8", label))]
    assert cells(fc.Table(FRAME).html) == wanted
    assert cells(MarkdownIt().enable("table").render(fc.Table(FRAME).markdown)) == wanted


def test_labels_stay_text_in_latex(tmp_path):
    fc.Table(FRAME, caption="5% of it").save(tmp_path / "a.tex")
    text = (tmp_path / "a.tex").read_text("utf-8")
    for piece in ("{}[0,5) & $-251.4$ & 6.8", r"a\_b \& 50\% \{x\}", r"Zürich $\lambda$", r"\caption{5\% of it}"):
        assert piece in text
    assert r"\input" not in text


def test_each_row_is_rounded_by_its_own_spread():
    frame = pd.DataFrame({"mean": [1234.5, -0.00001], "sd": [150, 0.0123], "rhat": [1.0012, None], "warning": ""})
    assert fc.Table(frame).markdown.splitlines()[2:] == ["| 1234 | 150 | 1.001 |", "| 0.000 | 0.012 |  |"]
    assert fc.Table(frame, digits=1).markdown.splitlines()[2] == "| 1234.5 | 150.0 | 1.001 |"


def test_mistakes(tmp_path):
    with pytest.raises(fc.FullcondError, match="takes a DataFrame"):
        fc.Table({"g": FRAME})
    with pytest.raises(fc.FullcondError, match=r"\.tex"):
        fc.Table(FRAME).save(tmp_path / "a.docx")
