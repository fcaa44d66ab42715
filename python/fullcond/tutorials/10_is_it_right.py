# %% [markdown]
# # Is my sampler right?
#
# ## The question
#
# A sampler with a bug seldom crashes. It converges, with a fine R-hat, to the wrong distribution. And you cannot
# compare it with the right answer, since that is what you wrote it to find. How can you test it?
#
# There are three tests, for three things that can be wrong: a formula, a sweep, and a whole run. We will build them,
# and then use them on a conjugate pair of our own.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import fullcond as fc
from fullcond.extend import Conjugacy, InverseGamma, InverseGammaTerms, Weibull, divided
from fullcond.tutorials import show

SEED = 1
rng = np.random.default_rng(SEED)

# %% [markdown]
# ## The model
#
# It is tutorial 1's, with other numbers. A good test case has little data, so that the priors matter; proper priors
# that are not too wide, so that we can simulate from them; and no constant that is 0 or 1, since bugs hide behind
# those.

# %%
data = {"y": np.array([2.1, 3.4, 0.7]), "n": 3, "m": 0.5, "p": 0.3, "a": 3.0, "b": 2.0}
model = fc.Model.from_bugs(
    """model {
      mu ~ dnorm(m, p)
      tau ~ dgamma(a, b)
      for (i in 1:n) { y[i] ~ dnorm(mu, tau) }
    }""",
    data,
)

# %% [markdown]
# ## Derive it yourself
#
# ### The ratio identity tests a formula
#
# A full conditional is the joint density divided by something that does not contain the node. So for any two values
# $\tau$ and $\tau'$, with everything else held still,
#
# $$\log p(\tau' \mid \text{rest}) - \log p(\tau \mid \text{rest}) =
# \log p(\tau', \text{rest}) - \log p(\tau, \text{rest}).$$
#
# The left is your derivation. The right is just the model, and needs no algebra (Grosse and Duvenaud 2014). There is no
# sampling in this test, so the two must agree to rounding.
#
# Derive the conditional of $\tau$, and decide which of these two it is before you run the cell.


# %%
def about_mu(s):
    return stats.gamma(s["a"] + s["n"] / 2, scale=1 / (s["b"] + np.sum((s["y"] - s["mu"]) ** 2) / 2))


def about_ybar(s):
    return stats.gamma(s["a"] + s["n"] / 2, scale=1 / (s["b"] + np.sum((s["y"] - s["y"].mean()) ** 2) / 2))


rise = model.log_density({"mu": 1.2, "tau": 2.5}) - model.log_density({"mu": 1.2, "tau": 0.4})
print(f"the joint  {rise:.10f}")
for answer in (about_mu, about_ybar):
    conditional = answer({**data, "mu": 1.2})
    print(f"{answer.__name__:10} {conditional.logpdf(2.5) - conditional.logpdf(0.4):.10f}")

# %% [markdown]
# That is all that `model.check` does to mark an answer, at many states. Then it looks for the cause.

# %%
print(model.check("tau", about_ybar))

# %% [markdown]
# ## Step through it
#
# ### Geweke's test tests a sweep
#
# Right formulas can be put together wrongly. Here are three sweeps. The second gives numpy a variance where it wants a
# standard deviation. The third draws `tau` given the *old* `mu`.


# %%
def draw_mu(s, rng, power=-0.5):
    precision = s["p"] + s["n"] * s["tau"]
    return rng.normal((s["p"] * s["m"] + s["tau"] * s["y"].sum()) / precision, precision**power)


def draw_tau(s, rng):
    return rng.gamma(s["a"] + s["n"] / 2, 1 / (s["b"] + np.sum((s["y"] - s["mu"]) ** 2) / 2))


def good(s, rng):
    s["mu"] = draw_mu(s, rng)
    s["tau"] = draw_tau(s, rng)


def variance_for_sd(s, rng):
    s["mu"] = draw_mu(s, rng, power=-1)
    s["tau"] = draw_tau(s, rng)


def stale(s, rng):
    s["mu"], s["tau"] = draw_mu(s, rng), draw_tau(s, rng)


# %% [markdown]
# Draw parameters from the prior, and then data given them. Read the other way, those parameters are an *exact draw from
# the posterior* of those data. So a right sweep must leave the joint distribution of parameters and data as it was
# (Geweke 2004). Do this many times, and compare any statistic before and after. The best ones mix parameters with data,
# such as the squared standardised error of $\bar y$, whose mean must be 1.


# %%
def statistic(s):
    return s["n"] * s["tau"] * (s["y"].mean() - s["mu"]) ** 2


def geweke(sweep, replicates=10_000):
    changes = np.empty(replicates)
    for replicate in range(replicates):
        s = {**data, "mu": rng.normal(data["m"], data["p"] ** -0.5), "tau": rng.gamma(data["a"], 1 / data["b"])}
        s["y"] = rng.normal(s["mu"], s["tau"] ** -0.5, s["n"])
        before = statistic(s)
        sweep(s, rng)
        changes[replicate] = statistic(s) - before
    return changes.mean() / stats.sem(changes)


z_scores = {sweep.__name__: geweke(sweep) for sweep in (good, variance_for_sd, stale)}
for name, z in z_scores.items():
    print(f"{name:16} changes the statistic by {z:5.1f} standard errors")

# %% [markdown]
# The good sweep is within a few standard errors of no change, and the others are far outside. `fc.check_sampler` does
# the same with many statistics, and then tries to place the fault.

# %%
verdicts = {sweep.__name__: fc.check_sampler(model, sweep, seed=SEED) for sweep in (good, variance_for_sd, stale)}
print(*(f"{name}: {verdict}" for name, verdict in verdicts.items()), sep="\n\n")

# %% [markdown]
# ## Run it
#
# Would the usual diagnostics have caught the bug? `plan.replace` puts your own update into fullcond's sampler.


# %%
def buggy_plan(model):
    return model.plan("textbook").replace("mu", lambda s, rng: draw_mu(s, rng, power=-1))


fit, buggy = model.sample(seed=SEED), model.sample(1000, warmup=50, plan=buggy_plan(model), seed=SEED)
for name, each in {"right": fit, "buggy": buggy}.items():
    mu = each.summary("mu").iloc[0]
    print(f"{name}: mu has mean {mu['mean']:.2f} and sd {mu['sd']:.2f}, with R-hat {mu['rhat']:.3f}")

# %% [markdown]
# ## Read the diagnostics
#
# No. The buggy chains agree with each other perfectly well, on a posterior that is too narrow.
#
# ### Calibration tests a whole run
#
# Geweke's test starts from exact draws, so it says nothing of warm-up, tuning or mixing. **Simulation-based
# calibration** (Talts and others 2018) tests everything. Simulate parameters and data, fit the data, and see where the
# true value ranks among the draws. It is one more draw from the same posterior, so every rank must be equally likely.

# %%
calibrations = {
    "right": fc.calibrate(model, 50, plan="textbook", warmup=20, thin=2, seed=SEED),
    "buggy": fc.calibrate(model, 100, plan=buggy_plan, warmup=20, thin=1, seed=SEED),
}
figure, panels = plt.subplots(2, 3, figsize=(9, 4.6), layout="constrained")
for row, (name, calibration) in zip(panels, calibrations.items(), strict=True):
    print(f"{name}: {calibration}")
    calibration.plot(ax=row)
    row[0].set_ylabel(name)
plt.show()

# %% [markdown]
# ## Interpret
#
# A flat histogram, with its bars in or near the grey band, is a pass. A U means that the truth is too often out in the
# tails, so the draws are too narrow. A hump means too wide, and a slope means biased.
#
# | Test | Finds | Cannot find |
# | --- | --- | --- |
# | The ratio identity | Any wrong formula, exactly | A right formula that is drawn from wrongly |
# | Geweke's | Wrong draws, stale values, a wrong Metropolis ratio | Slow mixing |
# | Calibration | All of those, if they are large enough to matter | Small errors, without very many fits |
#
# The last two are statistical, so once in a long while they fail a right sampler. None of the three says that the
# *model* is right.
#
# ### A conjugate pair of your own
#
# Lifetimes are often taken to be Weibull, with a known shape $k$ and an unknown $\theta$:
#
# $$p(y \mid \theta) = \frac{k}{\theta} \, y^{k - 1} e^{-y^k / \theta}, \qquad
# p(\theta) \propto \theta^{-a - 1} e^{-b / \theta}.$$
#
# As a function of $\theta$ the two have the same form, so the inverse gamma is conjugate. fullcond does not know that,
# and falls back on Metropolis.


# %%
def lifetimes():
    return fc.Model.from_bugs(
        """model {
          theta ~ dinvgamma(a, b)
          for (i in 1:n) { y[i] ~ dweib(k, 1 / theta) }
        }""",
        {"y": [1.2, 0.4, 2.3, 1.7], "n": 4, "k": 1.5, "a": 3, "b": 2},
    )


print(lifetimes().plan("textbook"))

# %% [markdown]
# Teach it. A pair names the prior, the likelihood, and the way in: here the child's rate is some `child.slope`
# *divided* by the node. Then it says what one child adds to the prior's two parameters. It applies to models that are
# made from then on.
#
# `check_pair` puts the conditional that a pair gives through the ratio identity. The sampler does so too, before it
# first uses a pair of yours, and stops if it fails.


# %%
class InverseGammaWeibull(Conjugacy):
    prior, likelihood, through = InverseGamma, Weibull, divided("rate")

    def contribution(self, child):
        return InverseGammaTerms(shape=1, scale=child.slope * child.value)


first_try = lifetimes().check_pair(InverseGammaWeibull)
print(first_try)

# %% [markdown]
# We forgot the power $k$. Define the class again.


# %%
class InverseGammaWeibull(Conjugacy):
    prior, likelihood, through = InverseGamma, Weibull, divided("rate")

    def contribution(self, child):
        return InverseGammaTerms(shape=1, scale=child.slope * child.value**child.distribution.shape)


taught = lifetimes()
print(taught.check_pair(InverseGammaWeibull))
show(taught.explain("theta"))
taught_fit = taught.sample(plan="textbook", seed=SEED)
show(taught_fit.steps)

# %% [markdown]
# That one line of algebra is now printed in derivations, and run by the Rust engine. Every pair in fullcond is written
# this way, in `fullcond/conditionals/pairs`.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 10 --solutions` has worked answers.
#
# **1.** Losses above $c$ are often given a Pareto distribution, with the density $(y / c)^{-1 / \theta} / \theta y$.
# Give the conditional of `theta`.


# %%
def losses():
    return fc.Model.from_bugs(
        """model {
          theta ~ dinvgamma(a, b)
          for (i in 1:n) { y[i] ~ dpar(1 / theta, c) }
        }""",
        {"y": [2.3, 1.7, 9.0], "n": 3, "c": 1.5, "a": 3, "b": 2},
    )


print(losses().check("theta", "dinvgamma(..., ...)"))

# %% [markdown]
# **2.** Write a function `draw(s, rng)` that draws from it. numpy has no inverse gamma.

# %%
print(losses().check("theta", draw=...))

# %% [markdown]
# **3.** Write the pair at the top of the next cell. From `fullcond.extend` you will need `log`, and `Pareto`, whose
# parameters are `shape` and `minimum`.

# %%
print(losses().check_pair("theta"))
