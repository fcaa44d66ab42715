from concurrent.futures import ThreadPoolExecutor
from math import exp, log

import numpy as np
import pytest

import fullcond as fc
from fullcond.teach.calibration import calibrate
from fullcond.teach.sweeps.geweke import check_sampler
from teach.classroom import model


def words(verdict):
    return " ".join(str(verdict).split())


def draw_mu(s, rng, power=-0.5):
    precision = s["p"] + s["n"] * s["tau"]
    return rng.normal((s["p"] * s["m"] + s["tau"] * s["y"].sum()) / precision, precision**power)


def draw_tau(s, rng, short=0, power=-1):
    return rng.gamma(s["a"] + s["n"] / 2 - short, (s["b"] + ((s["y"] - s["mu"]) ** 2).sum() / 2) ** power)


def draw_rates(s, rng, power=-1):
    return rng.gamma(s["alpha"] + s["y"], (s["beta"] + s["t"]) ** power)


def draw_alpha(s, rng, prior_rate=2):
    from scipy.special import gammaln

    grid = np.arange(0.01, 40, 0.02)
    logs = 5 * np.log(grid) + grid * (np.log(s["beta"] * s["rate"]).sum() - prior_rate) - s["N"] * gammaln(grid)
    weights = np.exp(logs - logs.max()).cumsum()
    return grid[np.searchsorted(weights, rng.random() * weights[-1])] + rng.uniform(-0.01, 0.01)


def draw_labels(s, rng, weight=1):
    logs = np.log(s["q"]) - weight * (s["y"][:, None] - s["mu"]) ** 2 / 2
    return 1 + np.argmax(logs + rng.gumbel(size=logs.shape), axis=1)


def draw_precision_matrix(s, rng, df=4):
    root = np.linalg.cholesky(np.linalg.inv(s["R"] + (s["v"] - s["mu"]).T @ (s["v"] - s["mu"])))
    z = root @ rng.normal(size=(2, df + s["J"]))
    return z @ z.T


DRAWS = [
    ("normal", "mu", draw_mu, {"power": -1}, "sd equals the variance"),
    ("normal", "tau", draw_tau, {"power": 1}, "take a scale"),
    ("normal", "tau", draw_tau, {"short": 1}, "shape is 1 short"),
    ("counts", "rate", draw_rates, {"power": 1}, "take a scale"),
    ("counts", "alpha", draw_alpha, {"prior_rate": 1}, "too high"),
    ("mixture", "z", draw_labels, {"weight": 2}, "Not right"),
    ("vectors", "Omega", draw_precision_matrix, {"df": 5}, "df is 1 too large"),
]


@pytest.mark.parametrize(("name", "node", "draw", "slip", "expected"), DRAWS)
def test_right_draws_pass_and_a_slip_in_them_is_diagnosed(name, node, draw, slip, expected):
    right = model(name).check(node, draw=draw)
    assert right.ok, right
    assert "once in 10,000" in words(right)
    wrong = model(name).check(node, draw=lambda s, rng: draw(s, rng, **slip))
    assert not wrong.ok
    assert expected in words(wrong)


def normal_sweep(s, rng):
    s["mu"] = draw_mu(s, rng)
    s["tau"] = draw_tau(s, rng)


def pair_sweep(s, rng):
    x = rng.normal(s["r"] * s["y"], 0.6)
    return {"x": x, "y": rng.normal(s["r"] * x, 0.6)}


def walking(node, log_f, propose=lambda x, rng: x + rng.normal(), accept=lambda log_u, new, old: log_u < new - old):
    def step(s, rng):
        proposal = propose(s[node], rng)
        if accept(log(rng.random()), log_f(proposal, s), log_f(s[node], s)):
            s[node] = proposal

    return step


def until_accepted(step, node):
    def again(s, rng):
        old = s[node]
        while s[node] == old:
            step(s, rng)

    return again


def redrawn(x, rng, sd=1.0):
    while (proposal := x + sd * rng.normal()) <= 0:
        pass
    return proposal


def on_logs(x, rng):
    return x * exp(rng.normal())


def log_gamma(x, s):
    return 2 * log(x) - x if x > 0 else -np.inf


def log_beta(q, s):
    return (
        (s["a"] + s["y"].sum() - 1) * log(q) + (s["b"] + (s["n"] - s["y"]).sum() - 1) * log(1 - q)
        if 0 < q < 1
        else -np.inf
    )


def log_tau(tau, s):
    return (
        (s["a"] + s["n"] / 2 - 1) * log(tau) - tau * (s["b"] + ((s["y"] - s["mu"]) ** 2).sum() / 2)
        if tau > 0
        else -np.inf
    )


def after_mu(step):
    def sweep(s, rng):
        s["mu"] = draw_mu(s, rng)
        step(s, rng)

    return sweep


@pytest.mark.parametrize(
    ("name", "sweep"),
    [
        ("normal", normal_sweep),
        ("gaps", lambda s, rng: (normal_sweep(s, rng), s["y"].put(2, rng.normal(s["mu"], s["tau"] ** -0.5)))[0]),
        ("pair", pair_sweep),
        ("gamma", walking("x", log_gamma)),
        ("gamma", walking("x", lambda x, s: log_gamma(x, s) + log(x), on_logs)),
    ],
)
def test_right_sweeps_pass(name, sweep):
    verdict = check_sampler(model(name), sweep, replicates=2000)
    assert verdict.ok, verdict


VAGUE_PRIORS = {
    "mu ~ dnorm(0, 1.0E-6); tau ~ dgamma(0.001, 0.001)": {"p": 1e-6, "a": 0.001, "b": 0.001},
    "mu ~ dflat(); tau ~ dreciprocal()": {"p": 0, "a": 0, "b": 0},
}


@pytest.mark.parametrize("priors", VAGUE_PRIORS)
@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        (normal_sweep, "no fault shows in this sweep"),
        (lambda s, rng: {"mu": draw_mu(s, rng), "tau": draw_tau(s, rng)}, "stale values"),
        (after_mu(lambda s, rng: s.update(tau=draw_tau(s, rng, short=0.5))), "No fault shows in the update of `mu`"),
    ],
)
def test_sweeps_are_judged_under_vague_and_flat_priors(priors, sweep, expected):
    data = {"y": [2.1, 3.4, 0.7, 1.2, 4.4, 2.9], "n": 6, "m": 0} | VAGUE_PRIORS[priors]
    vague = fc.Model.from_bugs(f"model {{ for (i in 1:n) {{ y[i] ~ dnorm(mu, tau) }}; {priors} }}", data)
    verdict = check_sampler(vague, sweep, replicates=6000)
    assert verdict.ok == (sweep is normal_sweep)
    assert expected in words(verdict), verdict


WRONG_SWEEPS = [
    ("pair", lambda s, rng: {"x": rng.normal(0.8 * s["y"], 0.6), "y": rng.normal(0.8 * s["x"], 0.6)}, "stale values"),
    ("normal", lambda s, rng: {"mu": draw_mu(s, rng), "tau": draw_tau(s, rng)}, "stale values"),
    ("gamma", until_accepted(walking("x", log_gamma, lambda x, rng: x + 2 * rng.normal()), "x"), "never repeats"),
    ("normal", after_mu(until_accepted(walking("tau", log_tau), "tau")), "`tau` never repeats"),
    ("gamma", walking("x", log_gamma, redrawn), "asymmetric"),
    ("normal", after_mu(walking("tau", log_tau, redrawn)), "asymmetric"),
    ("gamma", walking("x", log_gamma, on_logs), "add log(x)"),
    ("normal", after_mu(walking("tau", log_tau, on_logs)), "add log(tau)"),
    ("gamma", walking("x", log_gamma, accept=lambda log_u, new, old: True), "every proposal is accepted"),
    ("coin", walking("q", log_beta, accept=lambda log_u, new, old: True), "every proposal is accepted"),
    ("gamma", walking("x", log_gamma, accept=lambda log_u, new, old: -log_u < new - old), "No downhill move"),
    ("coin", walking("q", log_beta, accept=lambda log_u, new, old: -log_u < new - old), "No downhill move"),
    (
        "normal",
        after_mu(lambda s, rng: s.update(tau=draw_tau(s, rng, short=1))),
        "No fault shows in the update of `mu`",
    ),
    ("normal", after_mu(lambda s, rng: None), "never changes `tau`"),
]


@pytest.mark.parametrize(("name", "sweep", "expected"), WRONG_SWEEPS)
def test_wrong_sweeps_are_caught_and_diagnosed(name, sweep, expected):
    verdict = check_sampler(model(name), sweep)
    assert not verdict.ok
    assert expected in words(verdict), verdict


@pytest.mark.parametrize(
    ("tried", "sweep", "expected"),
    [
        (
            lambda: fc.Model.from_bugs("model { m ~ dgamma(0.001, 0.001) }"),
            print,
            "moderate priors",
        ),
        (lambda: model("normal"), lambda s, rng: 3, "returns a mapping"),
        (lambda: model("normal"), lambda s, rng: {"mu": [1, 2]}, "`mu` as numbers of shape ()"),
        (lambda: model("normal"), lambda s, rng: s["tua"], "Did you mean `tau`"),
    ],
)
def test_what_cannot_be_tested_is_refused(tried, sweep, expected):
    with pytest.raises(fc.FullcondError) as raised:
        check_sampler(tried(), sweep)
    assert expected in str(raised.value)


def test_our_own_sampler_is_calibrated():
    result = calibrate(model("coin"), 30, plan="textbook", warmup=5, thin=1, seed=1)
    assert result.ok, result
    assert len(result.plot()) == 2


def test_an_executor_changes_no_rank():
    alone = calibrate(model("coin"), 10, seed=2)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(calibrate(model("coin"), 10, seed=2, executor=pool).ranks["q"], alone.ranks["q"])


@pytest.mark.parametrize(
    ("update", "culprit"),
    [
        (lambda s, rng: rng.beta(9 * (s["a"] + s["y"].sum()), 9 * (s["b"] + (s["n"] - s["y"]).sum())), "q"),
        (lambda s, rng: rng.beta(s["a"], s["b"]), "log joint"),
    ],
)
def test_calibration_catches_a_wrong_update_even_one_that_ignores_the_data(update, culprit):
    result = calibrate(
        model("coin"), 40, plan=lambda m: m.plan("textbook").replace("q", update), warmup=0, thin=1, seed=1
    )
    assert culprit in result.faults


def levels_conditional(s):
    precision = s["w"] + s["n"] * s["tau"]
    return (s["w"] * s["mu"] + s["tau"] * s["y"].sum(axis=0)) / precision, precision**-0.5


def test_one_random_number_for_a_whole_plate_is_caught():
    def draw(s, rng, size):
        mean, sd = levels_conditional(s)
        return mean + sd * rng.normal(size=size)

    assert model("levels").check("theta", draw=lambda s, rng: draw(s, rng, 5)).ok
    assert "share one random number" in words(model("levels").check("theta", draw=lambda s, rng: draw(s, rng, None)))


X = np.array([[1, 0.2, 1.1], [1, 1.3, 0.7], [1, 0.9, -0.4], [1, 2.2, 1.6], [1, 1.4, 0.3]])
Y = np.array([0.4, 1.9, 1.1, 3.2, 0.8])
Q, SHIFT = X.T @ X + np.eye(3), X.T @ Y
COVARIANCE = np.linalg.inv(Q)


def regression():
    code = "model { for (i in 1:5) { y[i] ~ dnorm(inprod(X[i, ], b[]), 1) }\n for (j in 1:3) { b[j] ~ dnorm(0, 1) } }"
    return fc.Model.from_bugs(code, {"X": X, "y": Y})


def one_coefficient(b, j, rng):
    return b[j] + (SHIFT[j] - Q[j] @ b) / Q[j, j] + rng.normal() / np.sqrt(Q[j, j])


def in_turn(s, rng):
    b = s["b"].copy()
    for j in range(3):
        b[j] = one_coefficient(b, j, rng)
    return b


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda s, rng: COVARIANCE @ SHIFT + np.linalg.cholesky(COVARIANCE) @ rng.normal(size=3), "Right"),
        (in_turn, "Right"),
        (lambda s, rng: [one_coefficient(s["b"], j, rng) for j in range(3)], "cannot all be drawn like that at once"),
        (lambda s, rng: rng.normal(COVARIANCE @ SHIFT, np.sqrt(np.diag(COVARIANCE))), "neither from their joint"),
        (lambda s, rng: COVARIANCE @ SHIFT + rng.normal(size=3) @ np.linalg.cholesky(COVARIANCE), "Not right"),
    ],
)
def test_nodes_that_depend_on_one_another_are_drawn_as_a_block_or_in_turn(draw, expected):
    assert expected in words(regression().check("b", draw=draw))


def test_a_plate_may_be_given_one_joint_density():
    from scipy.stats import multivariate_normal

    assert regression().check("b", lambda s: multivariate_normal(COVARIANCE @ SHIFT, COVARIANCE)).ok
    assert not regression().check("b", lambda s: multivariate_normal(COVARIANCE @ SHIFT, np.diag(COVARIANCE))).ok
    assert regression().check("b", log_kernel=lambda b, s: b @ SHIFT - b @ Q @ b / 2).ok


def test_a_sweep_with_the_data_written_in_is_tested_on_those_data():
    model = fc.Model.from_bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", {"y": 7})
    assert fc.check_sampler(model, lambda s, rng: {"p": rng.beta(8, 4)}, replicates=1000, own_data=True).ok
    assert not fc.check_sampler(model, lambda s, rng: {"p": rng.beta(8, 11)}, replicates=1000, own_data=True).ok


@pytest.mark.parametrize(("excess", "size", "is_right"), [(0, None, True), (0.5, None, False), (0, 2000, True)])
def test_a_slip_in_a_draw_that_many_rows_hide_shows_in_a_few(excess, size, is_right):
    code = "model { for (i in 1:n) { y[i] ~ dnorm(0, tau) }; tau ~ dgamma(a, b) }"
    data = {"y": np.random.default_rng(1).normal(size=2000), "n": 2000, "a": 2.5, "b": 1.5}

    def draw(s, rng):
        return rng.gamma(s["a"] + (size or s["n"]) / 2 + excess, 1 / (s["b"] + s["y"] @ s["y"] / 2))

    assert fc.Model.from_bugs(code, data).check("tau", draw=draw).ok == is_right
