"""Every sweep that the planner can emit leaves the posterior alone: the first choice, and each of its rivals."""

from dataclasses import dataclass, field, replace

import pytest

from fullcond.conditionals import rotation
from fullcond.conditionals.gaussian_block import GaussianConditional
from fullcond.plan import blocked_gibbs, blocks, laplace, reparameterised, replicates, structure
from fullcond.plan.transforms import Unconstrained
from support.geweke import assert_converges, assert_invariant, with_simulated

GROUPS = {"g": [1, 1, 2, 3, 3], "h": [1, 2, 2, 1, 2], "x": [0, 1, -1, 0.5, 2]}

MANY = ((structure, "FEW", 3), (structure, "MANY", 1))


@dataclass
class Case:
    says: str  # what the printed plan must say, so that the case keeps testing what it was written for
    code: str
    data: dict = field(default_factory=lambda: GROUPS)
    settings: tuple = ()  # thresholds lowered, so that a model small enough to test counts as large


LOGIT = """
    for (i in 1:5) { y[i] ~ dbin(LINK(a + b * x[i] + u[g[i]]), TRIALS) }
    for (j in 1:3) { u[j] ~ dnorm(0, pow(s, -2)) }
    a ~ dnorm(0, 1); b ~ dnorm(0.5, 2); s ~ dexp(1)"""
COUNTS = """
    for (i in 1:4) { y[i] ~ dpois(0.7 * exp(a + b * x[i] + u[g[i]])) }
    for (j in 1:3) { u[j] ~ dnorm(0, pow(s, -2)) }
    a ~ dnorm(0, 4); b ~ dnorm(0, 4); s ~ dexp(2)"""
LOGIT_OF_LOGS = """
    for (i in 1:5) { y[i] ~ dbern(ilogit(log(u[g[i]]) + b * x[i])) }
    for (j in 1:3) { u[j] ~ dlnorm(0, pow(s, -2)) }
    b ~ dnorm(0.5, 2); s ~ dexp(1)"""
CASES = {
    "collapsed normal": Case(
        "integrate out u[j], a, b",
        """for (i in 1:5) { y[i] ~ dnorm(u[g[i]] + b * x[i], tau) }
        for (j in 1:3) { u[j] ~ dnorm(a, pow(s, -2)) }
        a ~ dnorm(1, 1); b ~ dnorm(0, 2); s ~ dunif(0, 2); tau ~ dgamma(4, 8)""",
    ),
    "collapsed vectors with unknown slopes": Case(
        "integrate out B[j,]",
        """for (i in 1:5) { y[i] ~ dnorm(k * B[g[i], 1] + B[g[i], 2] * x[i], 0.3) }
        for (j in 1:3) { B[j, 1:2] ~ dmnorm(m[], T[,]) }
        m[1] ~ dnorm(0, 1); m[2] <- 1; k ~ dgamma(4, 4); T[1:2, 1:2] ~ dwish(R[,], 5)""",
        GROUPS | {"R": [[3, 1], [1, 4]]},
    ),
    "log-normal children": Case(
        "integrate out u[j], a, b",
        """for (i in 1:4) { y[i] ~ dlnorm(u[g[i]] + b * x[i], tau) }
        for (j in 1:3) { u[j] ~ dnorm(a, pow(s, -2)) }
        a ~ dnorm(1, 1); b ~ dnorm(0, 2); s ~ dunif(0, 2); tau ~ dgamma(4, 8)""",
    ),
    "squares written out": Case(
        "integrate out u[j]; move a, s",
        """for (j in 1:3) { u[j] ~ dnorm(0, 1)
        g[j] ~ dloglik(-((x[j] - u[j] - a) / s)^2 / 2 - s * a^2 * u[j]^2 - a^4) }
        a ~ dnorm(1, 1); s ~ dgamma(4, 4)""",
        {"g": [0, 0, 0], "x": [1, -1, 2]},
    ),
    "a multiplier of more than squares": Case(
        "integrate out u[j]; move a, s",
        """for (j in 1:3) { u[j] ~ dnorm(0, 1); weight[j] <- s; term[j] <- (x[j] - u[j] - a)^2 }
        weight[4] <- 2 * a; term[4] <- ilogit(s)
        for (i in 1:4) { zero[i] ~ dloglik(-weight[i] * term[i]) }
        a ~ dnorm(1, 1); s ~ dgamma(4, 4)""",
        {"zero": [0] * 4, "x": [1, -1, 2]},
    ),
    "collapsed random walk": Case(
        "integrate out",
        """u[1] ~ dnorm(0, 1)
        for (t in 2:5) { u[t] ~ dnorm(r * u[t - 1], pow(s, -2)) }
        for (t in 1:5) { y[t] ~ dnorm(u[t], 0.5) }
        r ~ dunif(-1, 1); s ~ dexp(1)""",
    ),
    "log-normal states": Case(
        "jointly normal after a change of variables",
        """for (t in 2:4) { u[t] ~ dlnorm(r * log(u[t - 1]) + a, pow(s, -2)); y[t] ~ dlnorm(log(u[t]), 1) }
        u[1] <- 2; a ~ dnorm(0, 2); r ~ dunif(-1, 1); s ~ dexp(1)""",
    ),
    "log-normal effects on either side of 1": Case(
        "integrate out a; move u[j]",
        """for (i in 1:4) { y[i] ~ dnorm(abs(log(u[g[i]])) + step(u[g[i]] - 1), 1) }
        for (j in 1:3) { u[j] ~ dlnorm(a, 2) }
        a ~ dnorm(0, 2)""",
    ),
    "log-normal effects on binary data": Case("standardise u[j]", LOGIT_OF_LOGS, settings=MANY),
    "log-normal effects on counts": Case(
        "standardise u[j]",
        """for (i in 1:4) { y[i] ~ dpois(u[g[i]] * exp(b * x[i])) }
        for (j in 1:3) { u[j] ~ dlnorm(0, pow(s, -2)) }
        b ~ dnorm(0, 4); s ~ dexp(2)""",
    ),
    "innovations of two recursions": Case(
        "jointly normal after a change of variables",
        """u[1] <- a + e[1]; v[1] <- 0
        for (t in 2:5) { m[t] <- r * u[t - 1] + v[t - 1]; u[t] <- m[t] + s * e[t]; v[t] <- v[t - 1] / 2 + d[t] }
        for (t in 1:5) { e[t] ~ dnorm(0, 1); d[t] ~ dnorm(0.3, tau) }
        for (t in 1:4) { y[t] ~ dnorm(u[t], 0.5) }
        a ~ dnorm(0, 1); r ~ dunif(-1, 1); s ~ dnorm(0.5, 1); tau ~ dgamma(4, 2)""",
        settings=((blocks, "FEW", 1),),
    ),
    "bounds that matter": Case(
        "standardise u[j], b[k]",
        """for (i in 1:4) { y[i] ~ dnorm(u[g[i]] + b[h[i]] + b[2 + g[i]], tau) T(-1, ) }
        for (j in 1:3) { u[j] ~ dnorm(0, pow(s, -2)) T(-1, 2) }
        for (k in 1:5) { b[k] ~ dunif(-1, 2) }
        s ~ dexp(1); tau ~ dgamma(4, 8)""",
        settings=((structure, "FEW", 2),),
    ),
    "squares in the zeros trick": Case(
        "But for some bounds",
        """for (i in 1:4) { zero[i] ~ dpois(0.5 + tau * (x[i] - u[g[i]] - b * h[i])^2 / 2 - log(tau) / 2) }
        for (j in 1:3) { u[j] ~ dnorm(0, pow(s, -2)) }
        b ~ dnorm(0, 4); s ~ dexp(2); tau ~ dgamma(8, 8)""",
        GROUPS | {"zero": [0] * 4},
        settings=((structure, "FEW", 2),),
    ),
    "counts written out": Case(
        "standardise u[j]",
        """for (i in 1:4) { eta[i] <- u[g[i]] + b * x[i]; zero[i] ~ dpois(2 + exp(eta[i]) - h[i] * eta[i]) }
        for (j in 1:3) { u[j] ~ dnorm(0, pow(s, -2)) }
        b ~ dnorm(0, 4); s ~ dexp(2)""",
        GROUPS | {"zero": [0] * 4},
    ),
    "rotated coefficients": Case(
        "integrate out b[k], a",
        """for (i in 1:4) { y[i] ~ dnorm(a + b[1] * x[i] + b[2] * g[i] + b[3] * h[i], tau) }
        for (k in 1:3) { b[k] ~ dnorm(0.2, pow(s, -2)) }
        a ~ dnorm(0, 1); s ~ dgamma(4, 8); tau ~ dgamma(6, 12)""",
        settings=((rotation, "_LEAST_SIZE", 1), (rotation, "_BORDER_SHARE", 0.5)),
    ),
    "factor scores": Case(
        "groups that differ only in their data",
        """for (i in 1:5) { f[i] ~ dnorm(0, 1); for (j in 1:2) { y[i, j] ~ dnorm(a[j] + b[j] * f[i], tau[j]) } }
        for (j in 1:2) { a[j] ~ dnorm(0, 1); b[j] ~ dnorm(0.5, 2); tau[j] ~ dgamma(6, 12) }""",
        settings=((structure, "FEW", 3), (replicates, "_LEAST_GROUPS", 0)),
    ),
    "collapsed gamma": Case(
        "integrate out rate[i]",
        """for (i in 1:4) { y[i] ~ dpois(rate[i] * g[i]); rate[i] ~ dgamma(a, b) }
        a ~ dgamma(4, 2); b ~ dgamma(4, 2)""",
    ),
    "collapsed precisions": Case(
        "integrate out tau[j]",
        """for (i in 1:5) { y[i] ~ dnorm(exp(m), tau[g[i]]) }
        for (j in 1:3) { tau[j] ~ dgamma(3, b) }
        b ~ dgamma(6, 1); m ~ dnorm(0, 2)""",
    ),
    "collapsed truncated beta": Case(
        "integrate out p[i]",
        """for (i in 1:3) { y[i] ~ dbin(p[i], 4); p[i] ~ dbeta(a, 2) T(0.2, 0.9) }
        a ~ dgamma(3, 1)""",
    ),
    "collapsed Dirichlet": Case(
        "integrate out p[i,]",
        """for (i in 1:2) { y[i, 1:3] ~ dmulti(p[i,], 4); p[i, 1:3] ~ ddirch(a[]) }
        for (k in 1:3) { a[k] <- k * s }
        s ~ dgamma(3, 2)""",
    ),
    "collapsed censored times": Case(
        "integrate out t[i]",
        """for (i in 1:3) { late[i] ~ dinterval(t[i], 1); t[i] ~ dweib(v, exp(a)) }
        v ~ dgamma(6, 4); a ~ dnorm(0, 1)""",
        {"late": [1, 0, 1], "t": [None, 0.6, None]},
    ),
    "summed labels": Case(
        "integrate out z[i]",
        """for (i in 1:4) { z[i] ~ dcat(w[]); y[i] ~ dnorm(m[z[i]], 0.7) }
        for (k in 1:2) { m[k] ~ dnorm(k, 1) }
        w[1:2] ~ ddirch(c(2, 3))""",
        {"z": [2, None, None, None]},
    ),
    "broken sticks": Case(
        "swap neighbouring components",
        """for (i in 1:5) { z[i] ~ dcat(w[]); y[i] ~ dnorm(m[z[i]], 1) }
        for (k in 1:3) { v[k] ~ dbeta(k, 2); w[k + 1] <- v[k + 1] * prod(1 - v[1:k]) }
        for (k in 1:4) { m[k] ~ dnorm(k / 2, 1) }
        w[1] <- v[1]; v[4] <- 1""",
    ),
    "tied labels": Case(
        "carrying z[i] along",
        """for (i in 1:4) { z[i] ~ dcat(w[]); y[i] ~ dnorm(m[z[i]], 0.7) }
        for (k in 1:3) { m[k] ~ dnorm(k, 1) }
        w[1:3] ~ ddirch(c(2, 3, 2)); large ~ dinterval(sum(z[]), 7); count ~ dpois(z[1] * z[2])""",
        {"large": 1, "count": 2},
    ),
    "hidden Markov chain": Case(
        "chains of finitely many states",
        """z[1] ~ dcat(c(1, 2))
        for (t in 2:5) { z[t] ~ dcat(P[z[t - 1],]) }
        for (t in 1:5) { y[t] ~ dpois(rate[z[t]]) }
        for (k in 1:2) { P[k, 1:2] ~ ddirch(c(2, 1)); rate[k] ~ dgamma(3 * k, 3) }""",
    ),
    "capture and recapture": Case(
        "chains of finitely many states",
        """for (i in 1:3) {
          z[i, 1] <- 1
          for (t in 2:4) { z[i, t] ~ dbern(stay * z[i, t - 1]); seen[i, t - 1] ~ dbern(p * z[i, t]) }
        }
        stay ~ dbeta(3, 2); p ~ dbeta(2, 2)""",
        {"seen": [[1, 0, 0], [0, 1, 0], [0, 0, 0]]},
    ),
    "labels alone": Case(
        "draw together from their joint conditional",
        """z[1] ~ dbern(0.3)
        for (t in 2:5) { z[t] ~ dbern(0.2 + 0.6 * z[t - 1]) }
        for (t in 1:5) { y[t] ~ dnorm(z[t], 1) }""",
    ),
    "crossed factors": Case(
        "integrate out u[j], a and move",
        """for (i in 1:4) { y[i] ~ dnorm(a + u[g[i]] + v[h[i]], pow(s[3], -2)) }
        for (j in 1:3) { u[j] ~ dnorm(0, pow(s[1], -2)); s[j] ~ dgamma(20, 12) }
        for (j in 1:2) { v[j] ~ dnorm(0, pow(s[2], -2)) }
        a ~ dnorm(0, 1)""",
        settings=(
            *MANY,
            (blocked_gibbs, "SMALL_BLOCK", 1),
            (blocks, "FREE_FLOPS", 20),
            (blocks, "FLOPS_A_ROW", 0),
        ),
    ),
    "Polya-gamma": Case("Polya-gamma", LOGIT.replace("LINK", "ilogit").replace("TRIALS", "h[i]"), settings=MANY),
    "probit": Case("latent normal", LOGIT.replace("LINK", "phi").replace("TRIALS", "1"), settings=MANY),
    "standardised, small": Case("move everything", COUNTS),
    "standardised, large": Case("carrying them along", COUNTS, settings=((reparameterised, "FEW", 2),)),
    "standardised, cloglog": Case("standardise", LOGIT.replace("LINK", "icloglog").replace("TRIALS", "2")),
    "standardised, ordinal": Case(
        "standardise u[j] by",
        """for (i in 1:4) {
          for (k in 1:2) { logit(below[i, k]) <- (k - 1.5) * gap - u[g[i]] }
          y[i] ~ dcat(c(below[i, 1], below[i, 2] - below[i, 1], 1 - below[i, 2]))
        }
        for (j in 1:3) { u[j] ~ dnorm(0, pow(s, -2)) }
        gap ~ dgamma(4, 2); s ~ dexp(1)""",
    ),
    "standardised, a mean and a precision": Case(
        "standardise u[j], v[j] by",
        """for (i in 1:5) { y[i] ~ dnorm(s * u[g[i]], exp(v[g[i]] + x[i] / 2)) }
        for (j in 1:3) { u[j] ~ dnorm(0, 1); v[j] ~ dnorm(0, 4) }
        s ~ dgamma(4, 4)""",
        settings=((laplace, "FEW", 2), (reparameterised, "FEW", 2), (structure, "FEW", 2)),
    ),
    "regression": Case(
        "only 2 coordinates",
        "for (i in 1:5) { y[i] ~ dpois(exp(a + b * x[i])) }\n a ~ dnorm(0, 2); b ~ dnorm(0, 4)",
    ),
    "products and unknown bounds": Case(
        "slice sampling",
        "for (i in 1:3) { y[i] ~ dt(a * b * x[i], 1, 4) }\n a ~ dunif(0, 2); b ~ dunif(-a, a + 1)",
    ),
    "a gamma prior with a long tail towards 0": Case(
        "move together", "for (i in 1:3) { y[i] ~ dpois(exp(a) + r * g[i]) }\n a ~ dnorm(0, 2); r ~ dgamma(0.025, 0.1)"
    ),
    "a proposal for each node": Case(
        "u[j]: Metropolis with proposals",
        "for (i in 1:5) { y[i] ~ dpois(exp(u[g[i]])) }\n for (j in 1:3) { u[j] ~ dt(0, 4, 8) }",
    ),
    "correlated effects": Case(
        "non-centred",
        """for (i in 1:5) { y[i] ~ dbern(ilogit(pow(v[g[i], h[i]], 3) + w[g[i]])) }
        for (j in 1:3) { v[j, 1:3] ~ dmnorm.vcov(c(0, 0, 0), S[,]); w[j] ~ dt(0, pow(s[j], -2), 5) }
        for (j in 1:3) { s[j] ~ dgamma(4, 4) }
        for (k in 1:3) { for (l in 1:3) { S[k, l] <- s[k] * R[k, l] * s[l] } }
        R[1:3, 1:3] ~ dlkj(3, 2)""",
    ),
    "sorted cutpoints": Case(
        "moves those and then shuffles them",
        """for (i in 1:3) { y[i] ~ dnorm(cut[i] + b * x[i], 1); raw[i] ~ dgamma(2, 1) }
        cut <- sort(raw); b ~ dt(0, 1, 5)""",
    ),
    "sorted, but with priors that differ": Case(
        "guard against a thin ridge. If",
        "for (i in 1:3) { y[i] ~ dnorm(cut[i], 1); raw[i] ~ dnorm(i / 2, 1) }\n cut <- sort(raw)",
    ),
    "volatility": Case(
        "standardise v[1], v[t], m",
        """v[1] ~ dnorm(m, 2)
        for (t in 2:13) { v[t] ~ dnorm(m + r * (v[t - 1] - m), pow(s, -2)) }
        for (t in 1:4) { y[t] ~ dnorm(0, pow(exp(v[3 * t + 1] / 2), -2)) }
        m ~ dnorm(0, 2); r ~ dunif(0, 1); s ~ dgamma(4, 8)""",
    ),
    "a spike and a slab": Case(
        "move on[k] by slice sampling",
        """for (i in 1:4) { y[i] ~ dnorm(b[1] + on[2] * b[2] * x[i], tau) }
        for (k in 1:2) { on[k] ~ dbern(q); b[k] ~ dnorm(0, 1 + 100 * (1 - on[k])) }
        q ~ dbeta(2, 2); tau ~ dgamma(4, 6)""",
    ),
    "a switch above counts": Case(
        "move on[k] again by slice sampling, stretching b[k]",
        """for (i in 1:3) { y[i] ~ dpois(exp(b[1] + b[2] * x[i])) }
        for (k in 1:2) { on[k] ~ dcat(c(2, 1, 1)); b[k] ~ dnorm(0, precision[on[k]]) }""",
        GROUPS | {"precision": [2, 50, 1000]},
    ),
    "switches above binary data": Case(
        "move on[k] by slice sampling, carrying them along",
        """for (i in 1:4) { y[i] ~ dbin(ilogit(a + on[1] * b[1] * x[i] + on[2] * b[2] * g[i]), 2) }
        for (k in 1:2) { on[k] ~ dbern(0.4); b[k] ~ dnorm(0, pow(s, -2)) }
        a ~ dnorm(0, 1); s ~ dgamma(4, 4)""",
    ),
    "switches with heavy tails": Case(
        "standardise b[k], a by",
        """for (i in 1:4) { y[i] ~ dt(a + on[1] * b[1] * x[i] + on[2] * b[2] * g[i], 1, 8) }
        for (k in 1:2) { on[k] ~ dbern(0.4); b[k] ~ dt(0.3, 2, 7) }
        a ~ dnorm(0, 1)""",
    ),
    "switches on log-normal ratios": Case(
        "standardise b[k] by",
        """for (i in 1:4) { y[i] ~ dpois(exp(on[1] * log(b[1]) * x[i] + on[2] * log(b[2]))) }
        for (k in 1:2) { on[k] ~ dbern(0.4); b[k] ~ dlnorm(0, tau) }
        tau ~ dgamma(8, 2)""",
    ),
    "a change point that turns either rate off": Case(
        "integrate out late; move first by slice sampling",
        """for (i in 1:3) { y[i] ~ dpois(ifelse(i < first, early, late)) }
        early ~ dgamma(2, 2); late ~ dgamma(3, 1); first ~ dcat(c(1, 2, 2, 1))""",
    ),
    "bounds that depend on a label": Case(
        "z: draw by enumeration", "z ~ dcat(c(1, 1)); u ~ dunif(0, 4 * z - 3); y[1] ~ dt(u, 1, 5)"
    ),
    "bounds that depend on effects": Case(
        "move together",
        """for (j in 1:3) { u[j] ~ dnorm(0, pow(s, -2)); v[j] ~ dunif(0, exp(u[j])); y[j] ~ dt(v[j], 4, 4) }
        s ~ dexp(2)""",
    ),
    "a recursion": Case(
        "NUTS",
        """level[1] <- e[1]
        for (t in 2:13) { level[t] <- r * tanh(level[t - 1]) + e[t] }
        for (t in 1:13) { e[t] ~ dnorm(0, tau) }
        for (t in 1:3) { y[t] ~ dnorm(level[4 * t], 1) }
        r ~ dunif(0, 2); tau ~ dgamma(5, 3)""",
    ),
}


def prepared(case, monkeypatch):
    for setting in case.settings:
        monkeypatch.setattr(*setting)
    return f"model {{ {case.code} }}", case.data, ["y"] if "y[" in case.code else []


def only(choice, kind="auto"):
    """One candidate of a plan, with no rivals to take its place."""

    def plan(model):
        whole = model.plan(kind)
        return replace(whole, steps=whole.alternatives[choice - 1]() if choice else whole.steps, alternatives=())

    return plan


@pytest.mark.parametrize("name", CASES)
def test_every_candidate_leaves_the_posterior_invariant(name, monkeypatch):
    arguments = prepared(CASES[name], monkeypatch)
    plan = with_simulated(*arguments, seed=0).plan()
    assert CASES[name].says in " ".join(str(plan).split())
    for choice in range(len(plan.alternatives) + 1):
        assert_invariant(*arguments, plan=only(choice), replicates=3000, sweeps=4)


@pytest.mark.parametrize("name", CASES)
def test_the_automatic_plan_reaches_the_posterior_after_adapting(name, monkeypatch):
    assert_converges(*prepared(CASES[name], monkeypatch), chains=60, warmup=300, draws=150)


@pytest.mark.parametrize("kind", ["nuts", "nuts-centred"])
@pytest.mark.parametrize(
    "name", ["collapsed vectors with unknown slopes", "collapsed Dirichlet", "hidden Markov chain"]
)
def test_nuts_on_the_whole_model(name, kind, monkeypatch):
    assert_invariant(*prepared(CASES[name], monkeypatch), plan=only(0, kind))


@pytest.mark.parametrize("step", ["draw", "metropolis", "slice", "independence", "nuts"])
def test_a_step_that_was_replaced(step, monkeypatch):
    assert_invariant(
        *prepared(CASES["collapsed normal"], monkeypatch), plan=lambda model: model.plan().replace("u[2]", step)
    )


def test_collapsing_without_the_determinant_is_caught(monkeypatch):
    correct = GaussianConditional.log_density_at_mean.fget
    monkeypatch.setattr(GaussianConditional, "log_density_at_mean", property(lambda self: correct(self).scaled(0.5)))
    with pytest.raises(AssertionError, match="drifted"):
        assert_invariant(*prepared(CASES["collapsed normal"], monkeypatch), plan=only(0))


def test_a_lost_jacobian_is_caught(monkeypatch):
    correct = Unconstrained.place

    def careless(self, position, lowering):
        placed = correct(self, position, lowering)
        return replace(placed, log_weight=placed.log_weight.scaled(0))

    monkeypatch.setattr(Unconstrained, "place", careless)
    with pytest.raises(AssertionError, match="drifted"):
        assert_invariant(*prepared(CASES["collapsed gamma"], monkeypatch), plan=only(0))
