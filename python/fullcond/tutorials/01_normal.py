# %% [markdown]
# # A first Gibbs sampler: a normal mean and precision
#
# ## The question
#
# Ten students sat a test. What is the mean score of students like them, and how much do their scores vary?
#
# That is two unknowns, and Bayes' rule gives their joint posterior only up to a constant. In this tutorial you will
# draw from it anyway, with fifteen lines of numpy. You need Bayes' rule and a little numpy, and nothing else.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import fullcond as fc
from fullcond.tutorials import play, show, solution

SEED = 1  # change it: the digits will move, and the conclusions will not

y = np.array([91, 85, 72, 87, 71, 77, 88, 94, 84, 92])
print(f"The scores have mean {y.mean():.1f} and standard deviation {y.std(ddof=1):.1f}.")

# %% [markdown]
# ## The model
#
# We take the scores to be normal, with mean $\mu$ and **precision** $\tau = 1 / \sigma^2$. A high precision means a
# small spread. The BUGS language writes every normal with its precision, and so do these tutorials:
#
# $$y_i \sim \text{Normal}(\mu, \tau), \qquad \mu \sim \text{Normal}(m, p), \qquad \tau \sim \text{Gamma}(a, b).$$
#
# Before seeing the scores we expect a mean of about 75, with a variance of 50, so $m = 75$ and $p = 1/50$. We expect
# the scores to have a variance of about 30, and hold to that as firmly as if we had seen 10 of them. You will see below
# why this makes the shape $a = 10/2$ and the rate $b = 10 \times 30 / 2$.

# %%
n, m, p, a, b = len(y), 75, 1 / 50, 5, 150
data = {"y": y, "n": n, "m": m, "p": p, "a": a, "b": b}
model = fc.Model.from_bugs(
    """model {
      mu ~ dnorm(m, p)
      tau ~ dgamma(a, b)
      for (i in 1:n) {
        y[i] ~ dnorm(mu, tau)
      }
    }""",
    data,
)
show(model.graph())

# %% [markdown]
# Each name is a *node*. An arrow runs from a *parent* to a *child* whose distribution mentions it. Shaded nodes are
# known, and the box, or *plate*, is the loop.
#
# ## Derive it yourself
#
# The posterior is proportional to the priors times the likelihood:
#
# $$p(\mu, \tau \mid y) \propto e^{-p (\mu - m)^2 / 2} \times \tau^{a - 1} e^{-b \tau} \times
# \prod_{i=1}^n \tau^{1/2} e^{-\tau (y_i - \mu)^2 / 2}.$$
#
# This is no standard distribution. But suppose that someone told you $\mu$. The distribution of one unknown given all
# the others and the data is its **full conditional**, and one recipe finds it every time:
#
# 1. Keep the factors that contain the unknown: its own prior, and its children.
# 2. Drop whatever does not contain it. What is left is called the *kernel*.
# 3. Collect terms, and see whether you know the kernel.
#
# Try it on paper for $\tau$. A Gamma(shape, rate) has the kernel $\tau^{\text{shape} - 1} e^{-\text{rate} \, \tau}$.
# `model.check` marks an answer. Here is one with a common slip in it; mend it, and run the cell again.

# %%
attempt = model.check("tau", "dgamma(a + n, b + sum((y - mu)^2) / 2)")
print(attempt)

# %% [markdown]
# When you have it, open this and compare your working.

# %%
solution(model.explain("tau"))

# %% [markdown]
# Compare what the prior and the data each give to the shape and to the rate: our prior is indeed worth 10 scores with a
# variance of 30. A prior that gives a conditional of its own family is called **conjugate**.
#
# Now $\mu$. Its kernel is the exponential of a quadratic, so complete the square.

# %%
solution(model.explain("mu"))

# %% [markdown]
# Precisions add, and the mean is an average of $m$ and $\bar y$, each weighted by its precision. That is the reason
# for working with precisions, and you will meet it in nearly every tutorial.
#
# ## The sampler by hand
#
# The **Gibbs sampler** draws each unknown from its full conditional in turn, always given the newest values of the
# others. One such round is a *sweep*. If $(\mu, \tau)$ is a draw from the posterior before a sweep, it still is one
# afterwards; and from any other start, the sweeps drift towards the posterior.
#
# Take care in two places. numpy wants a scale, $1 / \text{rate}$, for the gamma, and a standard deviation,
# $1 / \sqrt{\text{precision}}$, for the normal.


# %%
def gibbs(sweeps, mu, rng):
    draws = np.empty((sweeps, 2))
    for sweep in range(sweeps):
        shape = a + n / 2
        rate = b + np.sum((y - mu) ** 2) / 2
        tau = rng.gamma(shape, 1 / rate)

        precision = p + n * tau
        mean = (p * m + tau * y.sum()) / precision
        mu = rng.normal(mean, 1 / np.sqrt(precision))

        draws[sweep] = mu, tau
    return draws


by_hand = gibbs(5000, mu=40, rng=np.random.default_rng(SEED))
by_hand = by_hand[100:]  # the first draws remember the start, so discard them as "warm-up"
print(f"mu has mean {by_hand[:, 0].mean():.2f} and sd {by_hand[:, 0].std():.2f}.")

# %% [markdown]
# ## Step through it
#
# `model.steps` takes the same steps, one at a time, with the numbers put in. We start it far from the scores.

# %%
far_away = {"mu": 40, "tau": 0.05}
steps = model.steps(SEED, inits=far_away)
play(steps, "mu", "tau")

# %% [markdown]
# Click the player, and press the right arrow for each update. Before you do, say where the next curve will lie. Here
# are the same updates as text, and as a figure.

# %%
updates = steps.sweeps(30)
print(updates[:4])
updates.plot("mu", "tau")
plt.show()

# %% [markdown]
# Every move is parallel to an axis, since one unknown changes at a time. Within a few sweeps the path has found the
# shaded region, which is the posterior, and from then on it wanders about there.
#
# ## Run it
#
# `model.sample` runs four chains from different starts, discards their warm-up, and stops when it has enough draws.

# %%
fit = model.sample(seed=SEED)
print(fit)

# %% [markdown]
# ## Read the diagnostics
#
# Read the right of the table first.
#
# - `rhat` compares the spread of all the chains together with the spread within each. It is below 1.01 if they agree.
# - `ess_bulk` and `ess_tail` are **effective sample sizes**: how many independent draws these are worth, for the middle
#   of the posterior and for its tails. You want at least 400.
# - `mcse` is the Monte Carlo standard error of the mean, about $\text{sd} / \sqrt{\text{ESS}}$. More draws shrink it.
#   They do not shrink `sd`, which is your uncertainty about the unknown itself; only more data would do that.
#
# Then look. The traces of healthy chains lie over one another, and go nowhere.

# %%
fit.plot.trace()
plt.show()

# %% [markdown]
# ## Interpret
#
# Put the prior, the posterior and the maximum-likelihood estimate on one scale.

# %%
fit.plot.prior_posterior(["mu", "tau"])
plt.show()

# %% [markdown]
# The posterior mean of $\mu$ is about 83, as our own sampler found. It lies between the prior's 75 and the estimate of
# 84.1, and much nearer the estimate, since ten scores are about ten times as precise as the prior. The posterior of
# $\tau$ is a compromise too.
#
# A function of the draws is a draw from the posterior of that function, so other questions need no more sampling.

# %%
show(fit.summary(["1 / sqrt(tau)"]).round(2))
print(f"The probability that the mean is above 80 is {fit['mu > 80'].mean():.2f}.")
print(f"The probability that one more student scores above 80 is {(fit.predict()['y'] > 80).mean():.2f}.")

# %% [markdown]
# The second is lower, since a student varies about the mean, and the mean is itself uncertain.
#
# ### Precision, variance or standard deviation?
#
# If $\tau \sim \text{Gamma}(a, b)$, the variance $1 / \tau$ is *inverse-gamma* with the same $a$ and $b$. That is the
# same model in other words. But put the same numbers on the *standard deviation*, as is easily done when moving to
# Stan, whose normal takes a standard deviation, and you have a different model.

# %%
variance_form = fc.Model.from_bugs(
    """model {
      mu ~ dnorm(m, p)
      variance ~ dinvgamma(a, b)
      for (i in 1:n) { y[i] ~ dnorm(mu, 1 / variance) }
    }""",
    data,
)
sd_form = fc.Model.from_stan(
    """data { int n; vector[n] y; }
    parameters { real mu; real<lower=0> sigma; }
    model {
      mu ~ normal(75, 50);
      sigma ~ inv_gamma(5, 150);
      y ~ normal(mu, sigma);
    }""",
    data,
)
sigmas = {
    "gamma on the precision": fit["1 / sqrt(tau)"],
    "inverse gamma on the variance": variance_form.sample(seed=SEED)["sqrt(variance)"],
    "inverse gamma on the sd": sd_form.sample(seed=SEED)["sigma"],
}
for prior, sigma in sigmas.items():
    print(f"{prior:30} gives sigma a posterior mean of {sigma.mean():4.1f}")

# %% [markdown]
# The first two agree. The third prior expects a standard deviation of $150 / 4 = 37.5$, and doubles the answer.
# Whenever you copy a prior, ask what it is a prior *on*.
#
# ## Exercises
#
# Put your answer in place of each `...`, and run the cell. `fullcond example 1 --solutions` has worked answers.
#
# **1.** Give the full conditional of `variance` in `variance_form`. The kernel of an inverse gamma is
# $x^{-\text{shape} - 1} e^{-\text{scale} / x}$.

# %%
print(variance_form.check("variance", "dinvgamma(..., ...)"))

# %% [markdown]
# **2.** In the next model the prior of `mu` is as precise as `k` scores, whatever `tau` may be. Give the full
# conditional of `tau`. Who are its children now?

# %%
linked = fc.Model.from_bugs(
    """model {
      mu ~ dnorm(m, k * tau)
      tau ~ dgamma(a, b)
      for (i in 1:n) { y[i] ~ dnorm(mu, tau) }
    }""",
    {**data, "k": 2},
)
print(linked.check("tau", "dgamma(..., ...)"))

# %% [markdown]
# **3.** An answer can be Python too: a function from the state `s`, which holds every node by name, to a scipy
# distribution. Give the conditional of `mu` in `linked` that way, modelled on this one for `tau` in the first model.


# %%
def tau_given_the_rest(s):
    return stats.gamma(s["a"] + s["n"] / 2, scale=1 / (s["b"] + np.sum((s["y"] - s["mu"]) ** 2) / 2))


print(model.check("tau", tau_given_the_rest))
print(linked.check("mu", ...))
