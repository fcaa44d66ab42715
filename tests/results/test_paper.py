"""Tables as LaTeX, Markdown and HTML."""

import html
import re

import numpy as np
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


def test_effects_by_label_and_with_intervals():
    rows = {"y": [1, 3, 2, 6, 7, 9, 4, 4, 6], "x": [1, 2, 3] * 3, "g": ["a, b"] * 3 + ["1"] * 3 + ["c"] * 3}
    fit = fc.Model.from_formula("y ~ x + (x | g)", rows).sample(200, seed=1, cores=1)
    slopes = fit["u.g"][..., 1]  # of the levels 1, "a, b" and c
    assert (fit["u.g['a, b', 'x']"] == slopes[..., 1]).all()
    assert fit["u.g[c, x] - u.g['1', 2]"] == pytest.approx(slopes[..., 2] - slopes[..., 0])
    wanted = [slopes[..., 2].mean(), slopes[..., 2].std(ddof=1), *np.quantile(slopes[..., 2], [0.05, 0.95])]
    assert fit.ranef(0.9)["g"].loc["c", "x"].tolist() == pytest.approx(wanted)
    with pytest.raises(fc.FullcondError, match="no label `d`"):
        fit["u.g['d', 1]"]


def test_frames_of_the_users_own():
    days = pd.DataFrame({"sd": ["a"], "mean": [1.5]}, pd.RangeIndex(7, 8, name="day"))
    assert fc.Table(days).markdown.splitlines()[-1] == "| 7 | a | 1.50 |"
    stacked = pd.DataFrame([[1.0, 2.0]], columns=pd.MultiIndex.from_product([["time"], ["mean", "sd"]]))
    assert fc.Table(stacked).markdown.splitlines()[0] == "| time mean | time sd |"


def test_standard_deviations_and_correlations_by_label():
    rows = {"y": np.sin(np.arange(24)), "x": np.tile([1, 2, 1], 8), "g": np.arange(24) // 3}
    fit = fc.Model.from_formula("y ~ x + (x | g)", rows).sample(20, seed=1, cores=1)
    np.testing.assert_array_equal(fit["sd.g[x]"], fit["sd.g[2]"])
    np.testing.assert_array_equal(fit["cor.g['(Intercept)', 'x']"], fit["cor.g[1, 2]"])
