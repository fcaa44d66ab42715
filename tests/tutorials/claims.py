"""What each tutorial's text says of its numbers and figures, as a function of the names that it leaves behind.

The bands are wide enough for any seed. Those round a posterior mean are the text's own rounding, or five Monte Carlo
standard errors if that is more.
"""

import numpy as np
from pytest import approx  # noqa: PT013
from scipy import stats


def ess(fit, name):
    return fit.summary(name).ess_bulk.min()


def kinds(fit):
    return {(finding.kind, node) for finding in fit.warnings for node in finding.nodes}


def normal(t):
    assert "a half is lost" in str(t.attempt)
    assert t.fit.converged
    assert t.fit["mu"].mean() == approx(83, abs=0.5)
    assert t.by_hand[:, 0].mean() == approx(t.fit["mu"].mean(), abs=0.25)
    assert t.n * t.fit["tau"].mean() / t.p == approx(10, abs=1)
    assert 1 / t.y.var() < t.fit["tau"].mean() < t.a / t.b
    assert (t.fit.predict()["y"] > 80).mean() < t.fit["mu > 80"].mean()
    on_precision, on_variance, on_sd = (sigma.mean() for sigma in t.sigmas.values())
    assert on_variance == approx(on_precision, abs=0.2)
    assert on_sd / on_precision == approx(2, abs=0.2)


def marriages(t):
    assert not any(t.attempts)
    assert list(t.accepted.values()) == approx([0.97, 0.44, 0.03], abs=0.07)
    assert t.textbook.steps.acceptance["alpha"] == approx(0.44, abs=0.1)
    assert ess(t.textbook, "alpha") < 400
    assert not t.textbook.converged
    assert t.fit.converged
    assert t.direct.converged
    ratio, alpha = (np.log(t.fit[name]).std() for name in ("alpha / beta", "alpha"))
    assert ratio < alpha / 2
    assert 0.8 < (t.fall > 0).mean() < 0.95
    assert (t.fit.predict()["y"].std(axis=-1) > t.y.std()).mean() > 0.98
    assert t.direct["b.war"].mean() == approx(-2, abs=0.2)
    assert t.direct["b.war < 0"].mean() > 0.99


def ideology(t):
    assert "wrong level" in str(t.attempt)
    assert t.fit.converged
    assert not t.fit.warnings
    assert np.quantile(t.fit["mu[3] - mu[1]"], [0.025, 0.975]) == approx([1.7, 2.1], abs=0.06)
    assert t.fit["theta"].std() > 5 * t.fit["mu"].std(axis=(0, 1)).max()
    survey, poll = t.shrinkage(t.fit, t.survey), t.shrinkage(t.poll_fit, t.poll)
    assert survey.pull.max() < 0.01 < 0.1 < poll.pull.min()
    assert np.ptp(poll.posterior_mean) < np.ptp(poll.own_mean)
    assert np.ptp(t.means[0]) < 0.02
    assert t.means[-1] == approx(poll.own_mean.to_numpy(), abs=0.15)


def rail_trail(t):
    assert "your precision leaves out" in str(t.attempt)
    one_at_a_time, centred, block = (ess(fit, "c") for fit in t.fits.values())
    assert one_at_a_time < 400 < 2000 < min(centred, block)
    assert t.fit["c"].mean() == approx(5, abs=0.5)
    assert t.fit["b[2]"].mean() == approx(-50, abs=3)
    hottest = t.trail.temp.to_numpy() > 88
    assert (t.trail.users < t.fit["mu"].mean(axis=(0, 1)))[hottest].all()
    for one_day in (t.one_day, t.predicted):
        assert [one_day.mean(), t.average.mean()] == approx([440, 440], abs=12)
        assert one_day.std() / t.average.std() == approx(5, abs=0.9)


def technology(t):
    assert [t.line.coef["log_pop"], t.line.se["log_pop"]] == approx([10, 2], abs=0.2)
    assert t.line.coef["(Intercept)"] == approx(-56, abs=0.5)
    assert t.glm.coef["log_pop"] == approx(0.26, abs=0.005)
    assert t.mixed.pooling().none.std() == approx(5, abs=0.5)
    assert t.mixed.mle().singular
    assert "not taken off" in str(t.attempt)
    assert t.habitual_fit.converged
    assert t.habitual_fit["b"].mean() == approx(5, abs=0.5)
    assert {("prior conflict", "mu.a"), ("prior bound", "sigma")} <= kinds(t.habitual_fit)
    assert t.intercepts["b"].mean() == approx(11, abs=0.6)
    assert t.intercepts["b"].std() > t.line.se["log_pop"]
    *others, good = (fit["b[1]"] for fit in t.poisson_fits.values())
    assert good.mean() == approx(0.26, abs=0.012)
    assert all(slope.mean() > 0.33 and slope.std() < good.std() / 2 for slope in others)
    assert np.median([fit["b[2]"].std() for fit in t.short]) < t.good["b[2]"].std()
    assert np.ptp([fit["b[2]"].mean() for fit in t.short]) > t.good["b[2]"].std() / 2
    assert not any(fit.converged for fit in t.short)
    for dic in (t.dic["dic"], t.dic["WinBUGS dic"]):
        assert dic["varying intercepts and slopes"] > dic["one line"]
        assert dic.idxmin() == "Poisson, varying intercepts"
        assert dic["varying intercepts, habitual priors"] < dic["varying intercepts"] + 3
    assert (t.dic["dic"] - t.dic["WinBUGS dic"]).max() > 3


def correlated_effects(t):
    assert "so is your inverse scale" in str(t.attempt)
    by_element, wishart, scaled = t.fits.values()
    for fit in t.fits.values():
        assert fit.converged
        assert np.quantile(fit["rho"], [0.025, 0.975]) == approx([-0.9, 0.9], abs=0.1)
    assert np.median(wishart["s[1]"]) == approx(1, abs=0.25)
    assert min(fit["s[1] > 10"].mean() for fit in (by_element, scaled)) > 0.2
    s, rho = wishart.prior("s[1]"), wishart.prior("rho")
    assert (s < 0.3).mean() < 0.01
    assert np.median(np.abs(rho[s > 3])) > 0.85
    assert wishart["mu[2]"].std() < min(by_element["mu[2]"].std(), scaled["mu[2]"].std())
    assert np.ptp(wishart["B[,2]"].mean(axis=(0, 1))) < 0.5


def cafes(t):
    assert t.pulled_to[0.7][1] > t.pulled_to[0][1] > t.pulled_to[-0.7][1]
    assert t.fit.converged
    assert ((t.summary["2.5%"] < t.summary.truth) & (t.summary.truth < t.summary["97.5%"])).all()
    assert t.fit["R[1,2] < 0"].mean() > 0.95
    sideways, vertically = np.abs(t.estimates["partial pooling"] - t.unpooled).mean(axis=0)
    assert vertically > sideways
    assert (t.errors["partial pooling"] / t.errors["no pooling"]).tolist() == approx([1, 0.8], abs=0.05)
    morning, afternoon = (t.new_cafes[..., t.afternoon == time] for time in (0, 1))
    assert afternoon.mean() < morning.mean()
    assert afternoon.std() < morning.std()


def chimpanzees(t):
    assert len(t.pulls) == 504
    assert "left out the prior" in str(t.attempt)
    assert len(t.paths[0.5][0].position) == 76
    assert max(abs(leap.energy_error) for leap in t.paths[0.5]) < 1
    assert t.paths[0.005].divergent
    assert t.health.divergences["centred"] > 5 * t.health.divergences["non-centred"]
    assert ess(t.centred, "s.block") < 400
    assert t.centred["s.block[1]"].min() > t.non_centred["s.block[1]"].min()
    assert t.fit.converged
    assert max(t.effective.values()) < 76 / 2
    assert t.fit["s.actor"].mean() > 2 * t.fit["s.block"].mean()
    assert 0.2 < (t.fit[t.generosity] > 0).mean() < 0.8
    assert t.fitted.mean(axis=1).std() > 3 * t.fitted.mean(axis=0).std()


def slow_samplers(t):
    speed = "ESS per 1,000 sweeps"
    assert t.blocking[speed].iloc[1] > max(850, 24 * t.blocking[speed].iloc[0])
    assert t.collapsing[speed].collapsed > t.collapsing[speed].blocked
    assert t.weak_data[speed].non_centred > t.weak_data[speed].centred
    assert t.strong_data[speed].centred > t.strong_data[speed].non_centred
    for table in (t.weak_data, t.strong_data):
        assert table[speed].interwoven > 0.75 * table[speed].max()
    assert t.augmenting[speed].augmented > 3 * t.augmenting[speed].random_walk
    state, moves = dict(t.at_zero), []
    for _ in range(3000):
        before = state["beta"]
        t.random_walk(state)
        moves.append(state["beta"] is not before)
    assert np.mean(moves[500:]) == approx(0.25, abs=0.07)
    for table in (t.blocking, t.collapsing, t.weak_data, t.strong_data, t.augmenting):
        errors = table.sd.max() / np.sqrt(9.5 * table[speed])
        assert np.ptp(table["mean"]) < 5 * np.hypot(errors.max(), errors.min())
    exact = t.fits["auto"]["log(tau)"].mean()
    assert [t.collapsing["mean"].collapsed, t.weak_data["mean"].interwoven] == approx([exact, exact], abs=0.2)
    assert ess(t.fits["auto"], "log(tau)") > ess(t.fits["textbook"], "log(tau)")


def is_it_right(t):
    answers = t.about_mu, t.about_ybar
    right, wrong = (np.diff(answer({**t.data, "mu": 1.2}).logpdf([0.4, 2.5])).item() for answer in answers)
    assert right == approx(t.rise)
    assert wrong != approx(t.rise)
    good, *bad = map(abs, t.z_scores.values())
    assert good < 5 < min(bad)
    assert [verdict.ok for verdict in t.verdicts.values()] == [True, False, False]
    assert "`mu`" in t.verdicts["variance_for_sd"].findings[-1]
    assert "stale" in str(t.verdicts["stale"])
    assert t.buggy.summary("mu").rhat.item() < 1.01
    assert t.buggy["mu"].std() < 0.8 * t.fit["mu"].std()
    assert [calibration.ok for calibration in t.calibrations.values()] == [True, False]
    assert not t.first_try.ok
    assert t.taught.check_pair("theta").ok
    assert "inverse gamma conditional" in t.taught_fit.steps.method["theta"]


def inside(t):
    assert t.terms.values == approx([t.a + t.n / 2, t.b + np.sum((t.y - 80) ** 2) / 2])
    assert t.mine == approx(t.theirs, rel=1e-9)
    assert t.Maxwell(4.0).log_density(t.v) == approx(stats.maxwell(scale=0.5).logpdf(t.v))
    assert not t.first_try.ok
    metropolis, pair = t.fits.values()
    assert metropolis.steps.acceptance["tau"] == approx(0.45, abs=0.1)
    assert "gamma conditional" in pair.steps.method["tau"]
    assert ess(pair, "tau") == approx(4000, rel=0.2)
    assert 3 < ess(pair, "tau") / ess(metropolis, "tau") < 7
    for fit in (metropolis, pair):
        assert fit["tau"].mean() == approx(t.exact.mean(), abs=5 * fit.summary("tau").mcse.item())
        assert fit["tau"].std() == approx(t.exact.std(), rel=0.15)
    standardised = t.predicted * np.sqrt(pair["tau"])[..., None]
    assert stats.kstest(standardised.ravel(), stats.maxwell.cdf).pvalue > 1e-6


def fooling_rhat(t):
    mu = t.fooled.summary("mu").iloc[0]
    assert mu["mean"] == approx(70, abs=5)
    assert mu["rhat"] < 1.005
    assert mu["ess_bulk"] > 2000
    assert np.mean(t.fooled["tau"] ** -0.5) == approx(440, abs=15)
    assert t.mu < 250
    assert 1e-9 < t.exact < 1 / 6e8
    assert t.weighed == approx(t.exact, rel=0.2)
    assert min(t.chain[100:]) > 400
    assert "missed region" in dict(kinds(t.fooled))
    assert not t.fooled.converged
    assert "jump" in t.fit.plan.steps[0].method
    for fit in (t.fit, t.sensible):
        assert fit.converged
        assert fit["mu"].mean() == approx(t.y.mean(), abs=0.5)


def to_a_paper(t):
    assert t.fit.converged
    assert t.sensitivity.prior.max() < 0.02
    assert t.by_row.difference.max() < 4
    assert t.by_chick.difference["without"] == approx(100, abs=30)
    assert t.by_chick.difference["without"] / t.by_chick.difference_se["without"] == approx(2, abs=0.5)
    gains = t.gains.summary().droplevel("at Time")
    assert gains["mean"][["3 - 1", "4 - 1"]].min() > 100
    assert gains.sd[["3 - 1", "4 - 1"]].tolist() == approx([40, 40], abs=5)
    assert 0.2 < gains["P(>0)"]["4 - 3"] < 0.8
    assert t.means.draws[..., 0].mean() == approx(160, abs=5)
    assert {path.name for path in t.folder.iterdir()} == {"chicks.csv", "diets.tex", "growth.pdf", "chicks.fit"}
