# %% [markdown]
# # A posterior that fools R-hat
#
# ## The question
#
# Thirty bags of flour are weighed, and each is within a few grams of 500. What is the mean weight? We will give this
# question to a Gibbs sampler that has no bug. Four chains from different starts will agree, with an R-hat of 1.00 and
# thousands of effective draws, that the answer is about 70 grams.
#
# How can that happen, and what could catch it?

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy import special, stats

import fullcond as fc
from fullcond.tutorials import play, show, solution

SEED = 1
rng = np.random.default_rng(SEED)

y = np.random.default_rng(0).normal(500, 4, 30).round(1)
print(f"The weights run from {y.min()} to {y.max()}.")

# %% [markdown]
# ## The model
#
# It is tutorial 1's, with the "vague" priors of countless examples. A precision of 0.001 looks tiny, but it means a
# standard deviation of 32. So this prior puts the mean weight 16 standard deviations from the data.

# %%
code = """model {
  mu ~ dnorm(0, p)
  tau ~ dgamma(a, b)
  for (i in 1:n) { y[i] ~ dnorm(mu, tau) }
}"""
n, p, a, b = len(y), 0.001, 0.001, 0.001
data = {"y": y, "n": n, "p": p, "a": a, "b": b}
model = fc.Model.from_bugs(code, data)

# %% [markdown]
# ## Derive it yourself
#
# Derive both conditionals. For `tau`, it is tempting to measure the spread about $\bar y$, as this attempt does. The
# whole trouble comes from the fact that this is wrong. Mend it, and run the cell again.

# %%
print(model.check("tau", "dgamma(a + n / 2, b + sum((y - mean(y))^2) / 2)"))
solution(model.explain("tau"))
solution(model.explain("mu"))

# %% [markdown]
# ## Step through it
#
# Start `mu` at 0, where the prior would. Every bag is then 500 grams out, so `tau` is drawn tiny. With a tiny `tau` the
# data weigh little against the prior, so `mu` stays near 0. Each node's value makes the other's reasonable.

# %%
mu = 0.0
for sweep in range(1, 7):
    tau = rng.gamma(a + n / 2, 1 / (b + np.sum((y - mu) ** 2) / 2))
    weight = n * tau / (p + n * tau)
    mu = rng.normal(weight * y.mean(), (p + n * tau) ** -0.5)
    print(f"sweep {sweep}: the sd is {tau**-0.5:3.0f}, so the data get {weight:3.0%} of the weight; mu = {mu:4.0f}")

steps = model.steps(SEED, inits={"mu": 0})
play(steps, "mu", "log(tau)")

# %% [markdown]
# ## Run it
#
# We follow the usual advice, and spread four chains widely over the prior.

# %%
starts = [{"mu": start, "tau": 1 / np.mean((y - start) ** 2)} for start in (-90, -30, 30, 90)]
fooled = model.sample(2000, plan="textbook", inits=starts, seed=SEED)
show(fooled.summary("mu"))
fooled.plot.trace("mu")
plt.show()

# %% [markdown]
# ## Read the diagnostics
#
# They could not be better. R-hat compares the chains with each other, and the effective sample size compares a chain
# with its own past. Neither looks at a place where no chain has been.
#
# This posterior is small enough to look at whole. The gamma integral removes $\tau$, and leaves
#
# $$p(\mu \mid y) \propto e^{-p \mu^2 / 2} \left( b + \tfrac12 \sum_i (y_i - \mu)^2 \right)^{-(a + n / 2)}.$$


# %%
def log_posterior(mu):
    squares = np.sum((y - y.mean()) ** 2) + n * (y.mean() - mu) ** 2
    return -p * mu**2 / 2 - (a + n / 2) * np.log(b + squares / 2)


grid = np.linspace(-150, 550, 7001)
exact = special.softmax(log_posterior(grid))[grid < 400].sum()
print(f"The chains' mode holds {exact:.1e} of the posterior.")

figure, panel = plt.subplots(figsize=(7, 3.2), layout="constrained")
panel.plot(grid, log_posterior(grid) - log_posterior(grid).max())
panel.axvspan(fooled["mu"].min(), fooled["mu"].max(), color="0.9", label="all the draws")
panel.set(xlabel="mu", ylabel="log posterior density")
panel.legend(loc="upper center")
plt.show()

# %% [markdown]
# There are two explanations of the data. Either the prior is far out, or the scales are useless and the bags only
# *happen* to read alike. The first is over 600 million times as probable. But a deep valley lies between them, and a
# chain that takes small steps does not cross it.
#
# ### Search, weigh, mend
#
# A grid is no use with ten unknowns. Here is what works instead, in three stages.
#
# **Search** from starts that owe nothing to the chains. Climbing from the prior's centre finds their mode. Climbing
# from the data's centre finds the other.


# %%
def climb(mu):
    for _ in range(100):  # alternate the two conditional means
        tau = (a + n / 2) / (b + np.sum((y - mu) ** 2) / 2)
        mu = n * tau * y.mean() / (p + n * tau)
    return stats.t(4, mu, (p + n * tau) ** -0.5)


peaks = [climb(0), climb(y.mean())]
print("There are peaks at", *(f"{peak.mean():.1f}" for peak in peaks))

# %% [markdown]
# **Weigh** them. Height is not enough, since a low peak may be wide. So draw from a mixture $q$ with a heavy-tailed
# component at each peak, and give each draw the importance weight $p(\mu \mid y) / q(\mu)$. The unknown constant
# cancels when the weights are scaled to sum to 1.

# %%
proposals = rng.permutation(np.concatenate([peak.rvs(2000, random_state=rng) for peak in peaks]))
log_weights = log_posterior(proposals) - np.log(sum(peak.pdf(proposals) for peak in peaks) / 2)
weighed = special.softmax(log_weights)[proposals < 400].sum()
print(f"The weights give the chains' mode {weighed:.1e}, and the chains gave it {np.mean(fooled['mu'] < 400):.0%}.")

# %% [markdown]
# **Mend** the sampler with a Metropolis-Hastings step that proposes from $q$, wherever the chain is. Its acceptance
# ratio is the ratio of two importance weights. It leaves the posterior invariant like any other step, and it does not
# have to walk through the valley.

# %%
at, chain = np.argmin(np.abs(proposals - fooled["mu"].mean())), []
for new in range(len(proposals)):
    if np.log(rng.random()) < log_weights[new] - log_weights[at]:
        at = new
    chain.append(proposals[at])
print(f"After {np.argmax(np.array(chain) > 400) + 1} proposals the chain has crossed.")

# %% [markdown]
# fullcond searches and weighs after each run. A plan that you name runs as it is, so there it only tells you:

# %%
print(fooled.converged)
print(*fooled.warnings, sep="\n\n")

# %% [markdown]
# The default plan adds the step and samples again, even from the same bad starts.

# %%
fit = model.sample(inits=starts, seed=SEED)
show(fit.summary("mu"))
print(fit.plan)

# %% [markdown]
# ## Interpret
#
# Now we have the posterior of this model. Is it the model that we meant? Nobody believed that a bag of flour weighs
# between -60 and 60 grams. A prior on the scale of the data leaves one mode, which any sampler finds.

# %%
sensible = fc.Model.from_bugs(code, {**data, "p": 1000.0**-2}).sample(2000, plan="textbook", inits=starts, seed=SEED)
show(sensible.summary("mu"))

# %% [markdown]
# - A high R-hat proves that something is wrong. A low one does not prove that all is right.
# - No prior is vague in itself. Turn each precision into a standard deviation, and compare it with your data.
# - Ask whether the answer makes sense: a standard deviation of 440 grams, for bags that differ by 4, does not.
# - A search is not a proof either. It can miss a narrow mode, and it is harder the more unknowns there are that cannot
#   be integrated out.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 12 --solutions` has worked answers.
#
# **1.** Products give modes too. Here only `u * v` is measured. Give the conditional of `u`. If `(u, v)` is a mode,
# where is another?

# %%
product = fc.Model.from_bugs(
    """model {
      u ~ dnorm(0, p)
      v ~ dnorm(0, p)
      for (i in 1:n) { y[i] ~ dnorm(u * v, t) }
    }""",
    {"y": [24.1, 25.3, 26.0], "n": 3, "p": 0.1, "t": 2},
)
print(product.check("u", "dnorm(..., ...)"))

# %% [markdown]
# **2.** Under the next prior, the mean's precision is `k` times that of the data. Give the conditional of `tau`. Then
# integrate `tau` out, as we did above. Can this posterior have two modes?

# %%
linked = fc.Model.from_bugs(
    code.replace("dnorm(0, p)", "dnorm(0, k * tau)"), {"y": y, "n": n, "k": 0.01, "a": a, "b": b}
)
print(linked.check("tau", "dgamma(..., ...)"))

# %% [markdown]
# **3.** A prior with heavy tails gives way to the data. This one is a $t$ with `k` degrees of freedom, written as a
# normal with a precision `w` of its own. Give the conditional of `w`. What does `w` do when `mu` is near 500?

# %%
heavy = fc.Model.from_bugs(code.replace("dnorm(0, p)", "dnorm(0, p * w); w ~ dgamma(k / 2, k / 2)"), {**data, "k": 3})
print(heavy.check("w", "dgamma(..., ...)"))
