"""What the player is given to show. tests/browser/ tries the page itself."""

import html
import json
import re
from itertools import count

import numpy as np
import pytest
from scipy import stats

import fullcond as fc
from fullcond import examples
from fullcond.cli import main
from fullcond.teach.player.notation import _mathml
from teach.classroom import MODELS, model


def recorded(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def curve(frame):
    heights = np.array(frame["curve"]["heights"])
    return np.linspace(*frame["curve"]["ends"], len(heights)), heights / 1000 * frame["curve"]["peak"]


@pytest.mark.parametrize("name", MODELS)
def test_it_shows_the_updates_that_come_next_and_changes_none(name):
    watched, alone = model(name).steps(1), model(name).steps(1)
    assert str(next(watched)) == str(next(alone))
    recording = recorded(watched.player(sweeps=2).html)
    walk = watched.sweeps(3)
    assert str(walk) == str(alone.sweeps(3))
    updates = {(update.sweep, update.node): update for update in walk}
    for frame in recording["frames"]:
        update = updates[frame["sweep"], recording["nodes"][frame["node"]]["name"]]
        assert frame["value"] == pytest.approx(np.ravel(update.value))
        assert frame["conditional"] in str(update)
    assert all(node["formula"] for node in recording["nodes"])


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        ("dgamma(3, 1e9)", stats.gamma(3, scale=1e-9)),
        ("dnorm(1e6, 1e4)", stats.norm(1e6, 0.01)),
        ("dnorm(0, 1e-10)", stats.norm(0, 1e5)),
        ("dbeta(30, 2)", stats.beta(30, 2)),
        ("dpois(3)", stats.poisson(3)),
        ("dbin(0.5, 100000)", stats.binom(100000, 0.5)),
    ],
)
@pytest.mark.parametrize("metropolis", [[], ["x"]])
def test_a_curve_is_the_conditional_at_any_scale(prior, law, metropolis):
    steps = fc.Model.from_bugs(f"model {{ x ~ {prior} }}").steps(1, metropolis=metropolis)
    x, heights = curve(steps.player(sweeps=1).recording["frames"][0])
    exact = law.pmf(x) if hasattr(law, "pmf") else law.pdf(x)
    np.testing.assert_allclose(heights, exact, atol=0.02 * exact.max())
    assert law.cdf(x[-1]) - law.cdf(x[0] - hasattr(law, "pmf")) > 0.99


def test_a_curve_with_an_infinite_peak_still_shows_its_mass():
    x, _ = curve(fc.Model.from_bugs("model { x ~ dgamma(0.3, 1) }").steps(1).player(sweeps=1).recording["frames"][0])
    assert stats.gamma.cdf(x[-1], 0.3) > 0.9


def test_a_model_in_variances_shows_the_variance():
    code = "model { mu ~ dnorm(0, 1 / v); tau ~ dgamma(3, 2); s2 <- 1 / tau; y ~ dnorm(mu, 1 / s2) }"
    steps = fc.Model.from_bugs(code, {"y": 1, "v": 4}).steps(1)
    frames = recorded(steps.player(sweeps=1).html)["frames"]
    frame, update = next(pair for pair in zip(frames, steps.sweeps(1), strict=True) if pair[1].node == "mu")
    assert f"variance = {1 / (1 / 4 + update.state['tau']):.4g})" in frame["conditional"]
    assert f"s2 = {1 / update.state['tau']:.4g}" in frame["given"]


def test_traces_blankets_and_rejections():
    steps = model("counts").steps(1, scale=2)
    recording = steps.player("log(alpha)", "beta", sweeps=8).recording
    shown, trace = {node["name"] for node in recording["nodes"]}, recording["traces"][0]
    walk = [update for update in steps.sweeps(8) if update.node in shown]
    assert trace["values"][1:] == pytest.approx([np.log(update.state["alpha"]) for update in walk])
    rejected = {k: np.log(update.proposal) for k, update in enumerate(walk, 1) if update.accepted is False}
    assert rejected
    assert trace["rejected"] == pytest.approx(rejected)
    assert sorted(recording["highlights"]["alpha"]["blanket"]) == ["beta", "rate"]
    assert any(recording["contours"])


def test_slice_steps_show_their_intervals_and_leave_the_posterior():
    gamma = fc.Model.from_bugs("model { x ~ dgamma(2, 1); y ~ dpois(x) }", {"y": 4})
    steps = gamma.steps(1, plan=gamma.plan("textbook").replace("x", "slice"))
    frames = steps.player(sweeps=20).recording["frames"]
    for frame in frames:
        (left, right), misses = frame["interval"], np.ravel(frame["rejected"])
        assert all(left < x < right for x in [*frame["before"], *frame["value"], *misses])
    assert any(frame["rejected"] for frame in frames)
    assert stats.kstest([update.value for update in steps.take(900)[::3]], stats.gamma(6, scale=0.5).cdf).pvalue > 1e-5


def test_your_own_update_is_called_once_for_each_sweep_and_fails_where_it_would_have():
    counts, calls = model("counts"), count(1)
    plan = counts.plan("textbook").replace("rate", lambda state, rng: np.full(7, 4.0 - next(calls)))
    steps = counts.steps(1, plan=plan)
    assert steps.player(sweeps=2).recording["frames"][1]["working"] == ["your update gives 3"]
    with pytest.raises(fc.FullcondError, match="gave `rate"):
        steps.player()
    assert [update.value for update in steps.sweeps(3) if update.node == "rate[2]"] == [3, 2, 1]
    with pytest.raises(fc.FullcondError, match="gave `rate"):
        steps.sweeps(3)


def test_a_large_plate_is_shown_by_a_few_nodes_and_those_that_are_asked_for():
    code = "model { for (i in 1:20000) { y[i] ~ dnorm(m[i], 1); m[i] ~ dnorm(mu, 1) }; mu ~ dnorm(0, 1) }"
    player = fc.Model.from_bugs(code, {"y": np.zeros(20000)}).steps(1).player("m[700]", sweeps=3)
    assert {node["name"] for node in player.recording["nodes"]} == {"m[1]", "m[2]", "m[3]", "m[700]", "mu"}
    assert len(player.html) < 100_000


def test_the_page_stands_alone_and_text_stays_text():
    steps = model("pair").steps(1)
    page = html.unescape(re.fullmatch(r'<iframe [^>]*srcdoc="([^"<]*)"[^>]*>[^<]*</iframe>', steps._repr_html_())[1])
    assert page == steps.player().html
    assert not re.search(r"\b(src|href)=|@import", page)
    assert "<b>" not in _mathml(r"\text{<b>}")


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda steps: steps.player("alhpa"), "alhpa"),
        (lambda steps: steps.player("rate"), "one number"),
        (lambda steps: steps.player(sweeps=10**6), "at most 1,000"),
        (lambda steps: steps.save("steps.png"), "ends in .html"),
        (lambda steps: model("counts").steps(plan=model("coin").plan("textbook")), "this model's"),
    ],
)
def test_a_bad_request_is_refused(ask, words):
    with pytest.raises(fc.FullcondError, match=words):
        ask(model("counts").steps(1))


def test_the_command_line_writes_the_same_page(tmp_path):
    files, out = examples.files("marriages"), tmp_path / "steps.html"
    options = ["--seed", "1", "--sweeps", "2", "--slice", "alpha", "--axes", "alpha", "beta", "--out", str(out)]
    assert main(["step", *map(str, files), *options]) == 0
    marriages = fc.Model.from_bugs(*files)
    steps = marriages.steps(1, plan=marriages.plan("textbook").replace("alpha", "slice"))
    assert out.read_text("utf-8") == steps.player("alpha", "beta", sweeps=2).html
