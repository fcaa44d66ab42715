# %% [markdown]
# # Party and ideology: shrinkage as a weighted average
#
# ## The question
#
# In 1996 the American National Election Studies asked people to place themselves on a scale from 1 (extremely liberal)
# to 7 (extremely conservative). How far apart were Democrats, independents and Republicans? And what should we have
# said if only a handful of each had been asked?
#
# The data are in the public domain, and come with statsmodels: `pip install statsmodels`. We count those who
# only lean towards a party as independents.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.datasets import anes96

import fullcond as fc
from fullcond.tutorials import play, show, solution

SEED = 1

PARTIES = ["Democrat", "independent", "Republican"]
answers = anes96.load_pandas().data
survey = pd.DataFrame({"y": answers.selfLR, "party": np.digitize(answers.PID, [2, 5]) + 1})  # BUGS counts from 1
show(survey.groupby("party").y.agg(["size", "mean", "std"]).set_axis(PARTIES).round(2))

# %% [markdown]
# ## The model
#
# We could give each party a mean of its own, unrelated to the others: **no pooling**. We could give everyone one mean:
# **complete pooling**. The hierarchical normal model lies between, and lets the data say where:
#
# $$y_i \sim \text{Normal}(\mu_{j[i]}, \tau_{j[i]}), \qquad \mu_j \sim \text{Normal}(\theta, \omega).$$
#
# Here $j[i]$ is the party of person $i$. The precision $\tau_j$ says how alike the members of a party are, and the
# precision $\omega$ how alike the parties are. A seven-point scale is not really normal, but we are after its means.

# %%
code = """model {
  theta ~ dnorm(4, 0.01)
  omega ~ dgamma(0.1, 0.1)
  for (j in 1:J) {
    mu[j] ~ dnorm(theta, omega)
    tau[j] ~ dgamma(0.1, 0.1)
  }
  for (i in 1:length(y)) {
    y[i] ~ dnorm(mu[party[i]], tau[party[i]])
  }
}"""
model = fc.Model.from_bugs(code, [survey, {"J": 3}])
show(model.graph())

# %% [markdown]
# ## Derive it yourself
#
# There is no new algebra here. Each $\mu_j$ is tutorial 1's mean, with its own party's members as data, and
# $\theta$ and $\omega$ as its prior. One level up, $\theta$ and $\omega$ are tutorial 1 again, with the $\mu_j$ as
# data. The skill is in finding each node's children.
#
# In an answer, `party == j` is 1 for the members of party `j` and 0 for everyone else, so `sum(party == j)` counts
# them. This attempt at `mu[j]` is right. The one at `omega` is not; can you see why before you run it?

# %%
precision = "omega + tau[j] * sum(party == j)"
total = "omega * theta + tau[j] * sum((party == j) * y)"
print(model.check("mu[j]", f"dnorm(({total}) / ({precision}), {precision})"))

attempt = model.check("omega", "dgamma(0.1 + length(y) / 2, 0.1 + sum((mu - theta)^2) / 2)")
print(attempt)

# %%
solution(model.explain("mu[j]"))

# %% [markdown]
# With $n_j$ members whose mean is $\bar y_j$, this says that
#
# $$E(\mu_j \mid \text{rest}) = w_j \, \theta + (1 - w_j) \, \bar y_j, \qquad
# w_j = \frac{\omega}{\omega + n_j \tau_j}.$$
#
# Each party's own mean is pulled, or **shrunk**, towards the common centre. The pull $w_j$ is strong if the parties are
# alike, or if the party is small or noisy.
#
# ## Step through it
#
# In one sweep, compare the shapes of the gammas. Each $\tau_j$ has hundreds of children, and $\omega$ has three.

# %%
steps = model.steps(SEED, inits={"mu": [4, 4, 4], "tau": [1, 1, 1], "theta": 4, "omega": 1})
play(steps, "theta", "log(omega)")
print(steps.sweeps(1))

# %% [markdown]
# ## Run it

# %%
fit = model.sample(seed=SEED)
print(fit)

# %% [markdown]
# ## Read the diagnostics
#
# The table shows nothing amiss. A *rank plot* is a sharper check than a trace: rank all the draws together, and make
# a histogram of each chain's ranks. If the chains explore the same distribution, all the histograms are roughly flat.

# %%
fit.plot.rank(["mu[1]", "theta", "omega"])
plt.show()

# %% [markdown]
# ## Interpret

# %%
fit.plot.intervals(["mu", "theta"])
plt.show()
show(fit.summary(["mu[3] - mu[1]"]).round(2))

# %% [markdown]
# Republicans stand about 1.9 points to the right of Democrats, give or take 0.2, with independents between. The centre
# $\theta$ is far less certain than any party's mean. However many people we ask, it is learnt from three parties.
#
# And how much shrinkage was there? Let us compare the whole survey with a tiny poll, of the first four in each party.


# %%
def shrinkage(fit, people):
    own = people.groupby("party").y.agg(n="size", own_mean="mean").set_axis(PARTIES)
    omega = fit["omega"][..., None]
    pull = omega / (omega + own.n.to_numpy() * fit["tau"])
    return own.assign(pull=pull.mean(axis=(0, 1)), posterior_mean=fit["mu"].mean(axis=(0, 1)))


poll = survey.groupby("party").head(4)
poll_fit = fc.Model.from_bugs(code, [poll, {"J": 3}]).sample(seed=SEED)
show(shrinkage(fit, survey).round(3))
show(shrinkage(poll_fit, poll).round(3))

# %% [markdown]
# In the survey the pull is under 1%: hundreds of people speak for themselves. In the poll it is many times stronger,
# and the three means are drawn together. Nothing in the model changed.
#
# ### The two limits
#
# A node that is given in the data is held fixed. So fix $\omega$ at one value after another, and fit the poll each
# time. We plot against the standard deviation between parties, $1 / \sqrt\omega$.

# %%
between = np.geomspace(0.02, 20, 13)
fits = [fc.Model.from_bugs(code, [poll, {"J": 3, "omega": sd**-2}]).sample(2000, seed=SEED) for sd in between]
means = np.array([each["mu"].mean(axis=(0, 1)) for each in fits])

plt.figure(figsize=(6.5, 3.8), layout="constrained")
for party, curve, own_mean in zip(PARTIES, means.T, poll.groupby("party").y.mean(), strict=True):
    (line,) = plt.semilogx(between, curve, "o-", label=party)
    plt.axhline(own_mean, color=line.get_color(), linestyle=":")
plt.axvspan(*np.quantile(poll_fit["1 / sqrt(omega)"], [0.1, 0.9]), color="0.9", label="80% of the posterior")
plt.xlabel("standard deviation between parties")
plt.ylabel("posterior mean of mu[j]")
plt.legend()
plt.show()

# %% [markdown]
# On the left $\omega \to \infty$, so $w_j \to 1$ and the parties share one mean: complete pooling. On the right
# $\omega \to 0$, so $w_j \to 0$ and each party has its own sample mean, the dotted line: no pooling. The hierarchical
# model does not choose a point on this axis. It averages over the posterior, most of which lies in the grey band.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 3 --solutions` has worked answers.
#
# **1.** Give the conditional of `theta`. Does `y` appear in it?

# %%
print(model.check("theta", "dnorm(..., ...)"))

# %% [markdown]
# **2.** Give the conditional of `tau[j]`.

# %%
print(model.check("tau[j]", "dgamma(..., ...)"))

# %% [markdown]
# **3.** Now let all the parties share one `tau`, and give its conditional. `mu[party]` is each person's party's mean.

# %%
shared = fc.Model.from_bugs(
    """model {
      theta ~ dnorm(4, 0.01)
      omega ~ dgamma(0.1, 0.1)
      tau ~ dgamma(0.1, 0.1)
      for (j in 1:J) { mu[j] ~ dnorm(theta, omega) }
      for (i in 1:length(y)) { y[i] ~ dnorm(mu[party[i]], tau) }
    }""",
    [survey, {"J": 3}],
)
print(shared.check("tau", "dgamma(..., ...)"))
