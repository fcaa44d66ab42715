"""Plots, diagrams and the report: what is drawn is what the draws say."""

import doctest
import io
import re
import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats

import fullcond as fc
from fullcond.results.diagram import Diagram
from fullcond.results.diagram.content import BLANKET, Arrow, Content, Shape
from fullcond.results.diagram.layout import placed
from fullcond.results.plots import Plots

PANELS = ["trace", "rank", "autocorrelation", "gelman_rubin", "pairs", "density", "prior_posterior"]
ROWS = ["areas", "intervals", "box"]
AWKWARD = ["$x^$", '<b onclick="1">', "a\\N&amp;"]


def plots(fit):
    return Plots(fit.posterior, Figure)


def line(axes, label):
    return next(found for found in axes.lines if found.get_label() == label).get_xydata()


@pytest.fixture(scope="module")
def awkward_fit():
    """Labels that look like markup, a discrete node, a constant, an undefined value and a flat prior."""
    code = """model { # </pre><script>alert(1)</script>
      m ~ dflat()\n z ~ dbern(0.5)\n one <- 1\n root <- sqrt(a[1])
      for (j in 1:3) { a[j] ~ dnorm(m, 1) }
      for (i in 1:3) { y[i] ~ dnorm(a[g[i]] + z, 1) } }"""
    return fc.Model.from_bugs(code, {"y": [0, 1, 2], "g": AWKWARD}).sample(50, seed=1)


@pytest.mark.parametrize("kind", PANELS + ROWS)
def test_every_plot_of_nodes_survives_awkward_ones(awkward_fit, kind):
    axes = getattr(plots(awkward_fit), kind)(["a[1]", "z", "one", "root"])
    assert np.size(axes) == {"pairs": 16}.get(kind, 4 if kind in PANELS else 1)
    np.ravel(axes)[0].figure.savefig(io.BytesIO(), format="png", dpi=30)


def test_plots_draw_on_the_axes_given(marriages_fit):
    axes = Figure().subplots(1, 2)
    assert list(marriages_fit.plot.trace(["alpha", "beta"], ax=axes)) == list(axes)
    assert (line(axes[1], "chain 2")[:, 1] == marriages_fit["beta"][1]).all()
    with pytest.raises(fc.FullcondError, match="2 panels"):
        marriages_fit.plot.trace(["alpha", "beta"], ax=axes[0])


@pytest.mark.parametrize("kind", ["trace", "rank", "density", "intervals", "box"])
def test_the_margins_hold_all_the_labels(marriages_fit, kind):
    names = ["alpha * -1e-4", "beta * 1e5", "lambda[1] + lambda[2] + lambda[3] + lambda[4]", "lambda[5:7]"]
    figure = np.ravel(getattr(plots(marriages_fit), kind)(names))[0].figure
    drawn = figure.get_tightbbox()
    assert (drawn.min >= 0).all()
    assert (drawn.max <= figure.get_size_inches()).all()


def test_long_labels_stay_distinct_and_on_the_page():
    rng, arms = np.random.default_rng(0), [f"the new treatment, given twice a day at dose {k}" for k in range(3)]
    data = {"y": rng.normal(size=30), "x": rng.normal(size=30), "arm": arms * 10}
    fit = fc.Model.from_formula("y ~ x + (1 | arm)", data).sample(20, warmup=50, chains=12, seed=1, cores=1)
    assert sorted(tick.get_text()[-1] for tick in plots(fit).intervals("u.arm").get_yticklabels()) == ["0", "1", "2"]
    by_arm, by_chain = plots(fit).conditional_effects("x", by="arm"), plots(fit).density("sigma", by_chain=True)
    for axes, entries in (by_arm, 3), (by_chain, 7):
        panel = np.ravel(axes)[0]
        panel.figure.draw_without_rendering()
        (legend,) = panel.figure.legends
        box = legend.get_window_extent()
        assert len(legend.get_texts()) == entries
        assert 0 <= box.x0 < box.x1 <= panel.figure.bbox.x1
        assert box.y0 > panel.bbox.y1


def test_with_no_names_the_scalars_are_among_those_shown(marriages_fit):
    axes = plots(marriages_fit).density()
    assert len(axes) == 12
    assert {"alpha", "beta", "lambda[1]"} <= {panel.get_title("left") for panel in axes}
    assert "12 of 18" in axes[0].figure.get_supxlabel()


def test_intervals_are_the_quantiles(marriages_fit):
    axes = plots(marriages_fit).intervals("alpha")
    ends = [collection.get_segments()[0][:, 0] for collection in axes.collections]
    np.testing.assert_allclose(ends, np.quantile(marriages_fit["alpha"], [[0.025, 0.975], [0.1, 0.9]]))


def test_prior_posterior_and_estimate_are_the_exact_ones(known_variance_fit):
    (axes,) = plots(known_variance_fit).prior_posterior()
    x, height = line(axes, "posterior").T
    np.testing.assert_allclose(height, stats.norm.pdf(x, 1.6, 5**-0.5), atol=0.05)
    x, height = line(axes, "prior").T
    np.testing.assert_allclose(height, stats.norm.pdf(x))
    assert line(axes, "maximum likelihood")[0, 0] == pytest.approx(2, abs=1e-4)


def test_an_estimate_at_infinity_does_not_squash_the_posterior(marriages_fit):
    (axes,) = plots(marriages_fit).prior_posterior("alpha")
    assert axes.get_xlim()[1] < 100
    assert axes.get_title("right") == "estimate far above"


def test_the_regression_line_is_the_posterior_mean(cars_fit):
    x, y = line(plots(cars_fit).regression(), "fitted").T
    assert (x[0], x[-1]) == (4, 25)
    np.testing.assert_allclose(y, cars_fit["a"].mean() + cars_fit["b"].mean() * x, atol=0.6)


def test_a_squared_column_bends_the_line():
    x = np.linspace(-2, 2, 20)
    fit = fc.Model.from_formula("y ~ x + I(x^2)", {"x": x, "y": x**2 + np.tile([0.01, -0.01], 10)}).sample(100, seed=1)
    x, y = line(plots(fit).regression("x"), "fitted").T
    np.testing.assert_allclose(y, x**2, atol=0.05)


def test_regression_lines_for_chosen_groups(groups_fit):
    x, y = line(plots(groups_fit).regression("x", groups=["g2", 5]), "group g5").T
    np.testing.assert_allclose(y, groups_fit["B[5,1]"].mean() + groups_fit["B[5,2]"].mean() * x, atol=0.1)
    with pytest.raises(fc.FullcondError, match="no column"):
        plots(groups_fit).regression("sigma")


def test_shrinkage_in_one_and_two_dimensions(marriages_fit, groups_fit):
    counts = np.sort(marriages_fit.model.data.arrays["marriages"])
    np.testing.assert_allclose(line(plots(marriages_fit).shrinkage(), "unpooled")[:, 1], counts, atol=0.01)
    axes = plots(groups_fit).shrinkage("B")
    np.testing.assert_allclose(line(axes, "posterior mean"), groups_fit["B"].mean(axis=(0, 1)))
    assert axes.get_title("right").startswith("1 of 8 groups")


def test_shrinkage_can_mark_a_formulas_classical_effects(groups_fit):
    model = fc.Model.from_formula("y ~ x + (1 + x | group)", groups_fit.model.data)
    axes = plots(model.sample(200, seed=1)).shrinkage(mle=True)
    np.testing.assert_allclose(line(axes, "classical"), model.mle().ranef()["group"])
    with pytest.raises(fc.FullcondError, match="from_formula"):
        plots(groups_fit).shrinkage(mle=True)


def test_the_predictive_check_sees_underdispersion(marriages_fit, cars_fit):
    assert plots(marriages_fit).predictive(statistic=np.std).get_title().endswith(("1.00", "0.99"))
    assert sum(bar.get_height() for bar in plots(marriages_fit).predictive().patches) == 16
    assert len(plots(cars_fit).predictive(prior=True).lines[0].get_xdata()) == 50


def test_the_dag_has_its_edges_and_plates(marriages):
    content = marriages.graph().content
    edges = {(content.shapes[arrow.parent].label, content.shapes[arrow.child].label) for arrow in content.arrows}
    assert edges == {("alpha", "lambda[i]"), ("beta", "lambda[i]"), ("lambda[i]", "marriages[i]")}
    assert list(content.plates.values()) == ["i in 1:n"]
    assert {shape.label for shape in content.shapes if shape.plates} == {"lambda[i]", "marriages[i]"}
    assert marriages.graph().dot.count("->") == 3


@pytest.mark.parametrize("seed", range(20))
def test_shapes_keep_apart_and_inside_their_own_plates(seed):
    rng, plates = np.random.default_rng(seed), [(), ("a",), ("a", "b"), ("a", "c"), ("d",)]
    shapes = [Shape("x", plates[k % 5], "ellipse", "white", False, False) for k in rng.permutation(12)]
    arrows = [Arrow(*rng.integers(12, size=2).tolist(), False, False) for _ in range(14)]  # with cycles too
    content = Content(shapes, list(dict.fromkeys(arrows)), dict.fromkeys(plates[1:], "i"))
    placing = placed(content, [40.0] * 12, dict.fromkeys(plates[1:], 30.0))
    for a, b in combinations(range(12), 2):
        assert placing.rows[a] != placing.rows[b] or abs(placing.x[a] - placing.x[b]) > 40
    for plate, (left, right) in placing.sides.items():
        is_member = np.array([shape.plates[: len(plate)] == plate for shape in shapes])
        rows, x = np.array(placing.rows[:12]), placing.x[:12]
        is_level = (rows >= rows[is_member].min()) & (rows <= rows[is_member].max())
        assert ((left < x - 20) & (x + 20 < right))[is_member].all()
        assert ((x + 20 < left) | (right < x - 20))[is_level & ~is_member].all()
    assert Diagram(content).svg


def test_the_markov_blanket_passes_through_deterministic_nodes(groups_fit):
    shapes = groups_fit.model.graph(blanket="sigma").content.shapes
    assert {shape.label for shape in shapes if shape.fill == BLANKET} == {"y[i]", "B", "x[i]", "group[i]"}
    with pytest.raises(fc.FullcondError, match="stochastic"):
        groups_fit.model.graph(blanket="mu")


def placements(code, data):
    return {shape.label: shape.plates for shape in fc.Model.from_bugs(code, data).graph().content.shapes}


def test_a_shape_is_in_the_plates_of_its_own_counters():
    crossed = """model { for (i in 1:2) { a[i] ~ dnorm(0, 1) }
      for (j in 1:2) { b[j] ~ dnorm(0, 1) }
      c[1:2] <- a[] + b[] }"""
    assert placements(crossed, {}) == {"a[i]": ("i in 1:2",), "b[j]": ("j in 1:2",), "c[]": ()}
    ragged = "model { for (j in 1:2) { for (i in first[j]:last[j]) { y[i] ~ dnorm(x[i], 1) } } }"
    found = placements(ragged, {"first": [1, 3], "last": [2, 3], "x": [1, 2, 3]})
    assert found["x[i]"] == found["y[i]"] == ("j in 1:2", "i in first[j]:last[j]")


@pytest.mark.parametrize("statement", ["x ~ dnorm(0, 1) T(0, )", "x ~ dnorm(0, 1) C(0, 2)"])
def test_a_bounded_node_has_one_statement_with_its_bounds(statement):
    [shape] = fc.Model.from_bugs(f"model {{ {statement} }}").graph("specification").content.shapes
    assert shape.label.split() == statement.split()


def test_diagrams_render_their_text_as_it_is(tmp_path):
    model = fc.Model.from_bugs(
        "model { node ~ dnorm(0, 1)\n edge <- node < 1 && node > 0\n y ~ dnorm(edge, 1) }", {"y": 1}
    )
    diagram = model.graph("specification")
    words = " ".join(ElementTree.fromstring(diagram.svg).itertext())
    assert "node ~ dnorm(0, 1)" in words
    assert "node < 1" in words
    diagram.save(tmp_path / "model.png")
    assert (tmp_path / "model.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(fc.FullcondError, match=r"\.svg"):
        diagram.save(tmp_path / "model.txt")


@pytest.fixture(scope="module")
def report(awkward_fit, tmp_path_factory):
    awkward_fit.report(path := tmp_path_factory.mktemp("report") / "report.html")
    return path


def test_the_report_is_self_contained_and_shows_text_as_text(report):
    page = report.read_text(encoding="utf-8")
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.count("<img") >= 5
    assert "<script" not in page
    assert "<b onclick" not in page
    assert "&lt;b onclick" in page
    assert "NOT CONVERGED" in page


def test_a_browser_reads_the_report(report, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
    ]
    page = subprocess.run(
        [browser, *options, report.as_uri()], capture_output=True, text=True, timeout=120, check=True
    ).stdout
    assert re.findall(r'<h2 id="(\w+)"', page) == ["model", "posterior", "plots", "conditionals", "sampler"]
    assert "<math" in page


def test_the_example_in_the_docstring_of_the_plots_runs():
    (example,) = doctest.DocTestFinder(recurse=False).find(Plots)
    result = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert result.attempted
    assert not result.failed
