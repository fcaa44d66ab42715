# %% [markdown]
# # Italian marriages: a hierarchy, and a Metropolis step
#
# ## The question
#
# Here are the marriages per 1,000 people in Italy in each year from 1936 to 1951 (Gill 2002, *Bayesian Methods*). Italy
# was at war from 1940 to 1945. Did the marriage rate fall in the war?
#
# On the way we meet a model with a level above its parameters, and a full conditional that has no name.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import gammaln

import fullcond as fc
from fullcond.tutorials import play, show, solution

SEED = 1

year = np.arange(1936, 1952)
y = np.array([7, 9, 8, 7, 7, 6, 6, 5, 5, 7, 9, 10, 8, 8, 8, 7])
war = (year >= 1940) & (year <= 1945)

plt.figure(figsize=(6, 2.8), layout="constrained")
plt.axvspan(1939.5, 1945.5, color="0.9", label="war")
plt.plot(year, y, "o-")
plt.ylabel("marriages per 1,000")
plt.legend()
plt.show()

# %% [markdown]
# ## The model
#
# Treat each figure as a count among 1,000 people, Poisson with that year's own rate $\lambda_i$. One rate for all years
# would assume the answer. Sixteen unrelated rates would leave each to be estimated from a single count.
#
# There is a middle way. Suppose that we knew nothing to tell one year from another, so that shuffling the rates would
# not change our prior for them. They are then **exchangeable**, and the natural way to say so is that they are
# independent draws from one population, whose own parameters are unknown:
#
# $$y_i \sim \text{Poisson}(\lambda_i), \qquad \lambda_i \sim \text{Gamma}(\alpha, \beta), \qquad
# \alpha \sim \text{Gamma}(1, 1), \qquad \beta \sim \text{Gamma}(1, 1).$$
#
# This is a **hierarchical** model. Every year informs $\alpha$ and $\beta$, and through them every other year.

# %%
model = fc.Model.from_bugs(
    """model {
      alpha ~ dgamma(1, 1)
      beta ~ dgamma(1, 1)
      for (i in 1:n) {
        lambda[i] ~ dgamma(alpha, beta)
        y[i] ~ dpois(lambda[i])
      }
    }""",
    {"y": y, "n": len(y)},
)
show(model.graph())

# %% [markdown]
# ## Derive it yourself
#
# There are 18 unknowns, but only three conditionals to find. The graph says which factors each one needs: its own
# prior, and its children. Use
#
# $$p(y \mid \lambda) \propto \lambda^y e^{-\lambda}, \qquad
# p(\lambda \mid \alpha, \beta) = \frac{\beta^\alpha}{\Gamma(\alpha)} \lambda^{\alpha - 1} e^{-\beta \lambda}.$$
#
# The fraction in front is a constant when you derive $\lambda_i$, but not when you derive $\alpha$ or $\beta$.
# Try all three. Here are attempts at the first two, each with a slip for you to mend.

# %%
attempts = [
    model.check("lambda[i]", "dgamma(alpha + y[i], 1 / (beta + 1))"),
    model.check("beta", "dgamma(1 + alpha, 1 + sum(lambda))"),
]
print(*attempts, sep="\n")

# %%
solution(model.explain("lambda[i]"))
solution(model.explain("beta"))

# %% [markdown]
# The counts do not appear in the conditional of $\beta$: once the rates are given, they have nothing more to tell it.
# The third derivation ends differently.

# %%
solution(model.explain("alpha"))

# %% [markdown]
# No standard distribution has $\Gamma(\alpha)^n$ below the line. We can still compute the log of the kernel, and
# `check` marks that too, whatever constant has been dropped.


# %%
def log_kernel(alpha, s):
    return -alpha + s["n"] * (alpha * np.log(s["beta"]) - gammaln(alpha)) + alpha * np.log(s["lambda"]).sum()


print(model.check("alpha", log_kernel=log_kernel))

# %% [markdown]
# ## Step through it
#
# A kernel $f$ is all that a **Metropolis** step needs. From the present value $x$:
#
# 1. Propose $x' = x + \text{scale} \times z$, where $z$ is standard normal.
# 2. Accept it with probability $\min(1, f(x') / f(x))$. The unknown constant cancels in this ratio.
# 3. If it is rejected, *record $x$ again*.
#
# The flow from $x$ to $x'$ is then proportional to $\min(f(x), f(x'))$, and so is the flow back. So the step leaves the
# conditional as it is, and can take the place of a direct draw in a sweep.
#
# $\alpha$ must stay positive, so we walk on $\log \alpha$. The density of $\log \alpha$ is $f(\alpha) \, \alpha$, where
# the extra $\alpha$ is the *Jacobian* of the change of variable.


# %%
def metropolis(alpha, scale, s, rng):
    proposal = alpha * np.exp(scale * rng.normal())
    log_ratio = log_kernel(proposal, s) + np.log(proposal) - log_kernel(alpha, s) - np.log(alpha)
    return proposal if np.log(rng.uniform()) < log_ratio else alpha


# %% [markdown]
# fullcond's textbook sampler takes the same step. Play it, and watch what is recorded after a rejection; then
# try a `scale` of 0.02, and of 2. The text and the figure are the end of its first sweep.

# %%
steps = model.steps(SEED, inits={"alpha": 5, "beta": 0.7}, scale=0.2)
play(steps, "alpha", "beta")

updates = steps.sweeps(1)
print(*updates[-3:], sep="\n")
updates[-1].plot()
plt.show()

# %% [markdown]
# ### Tuning
#
# Any scale gives the right answer in the end, but not equally soon. Hold the other unknowns still, and try three.

# %%
rng, state = np.random.default_rng(SEED), {"n": len(y), "lambda": y, "beta": 0.7}
figure, panels = plt.subplots(3, sharex=True, sharey=True, figsize=(7, 5), layout="constrained")
accepted = {}
for panel, scale in zip(panels, [0.01, 0.25, 5], strict=True):
    chain = [5.5]
    for _ in range(2000):
        chain.append(metropolis(chain[-1], scale, state, rng))
    accepted[scale] = np.mean(np.diff(chain) != 0)
    panel.plot(chain[:500], linewidth=1)
    panel.set(title=f"scale {scale}: {accepted[scale]:.0%} accepted", ylabel="alpha")
panels[-1].set_xlabel("step")
plt.show()

# %% [markdown]
# Tiny steps are nearly all accepted, and the chain creeps. Huge ones are nearly all rejected, and it stands still. In
# one dimension the best scale accepts about 44%. fullcond tunes the scale towards that during warm-up.
#
# ## Run it
#
# `plan="textbook"` runs just the sampler that we have derived.

# %%
textbook = model.sample(1000, plan="textbook", seed=SEED)
print(textbook.table(["alpha", "beta", "lambda[1]"]))
show(textbook.steps.round(2))

# %% [markdown]
# ## Read the diagnostics
#
# The step for $\alpha$ is well tuned, and yet its 4,000 draws are worth fewer than 400 independent ones, so the fit
# says that it has not converged. The plots show why.

# %%
textbook.plot.trace(["alpha", "beta"])
textbook.plot.pairs(["alpha", "beta"])
plt.show()

# %% [markdown]
# The data fix the mean rate, $\alpha / \beta$, far better than either parameter, so the posterior is a narrow ridge.
# With $\beta$ held still, $\alpha$ can only cross the ridge, and the chain shuffles along it in small steps.
#
# One remedy is to run for longer. The default plan has a better one, which tutorial 9 explains.

# %%
fit = model.sample(seed=SEED)
print(fit.plan)
print(fit.table(["alpha", "beta", "alpha / beta"]))

# %% [markdown]
# ## Interpret
#
# The conditional mean of $\lambda_i$ is $(\alpha + y_i) / (\beta + 1)$, a weighted average of the year's own count and
# the population's mean. So each year is pulled towards the others.

# %%
fit.plot.shrinkage("lambda")
plt.show()

# %% [markdown]
# For the war, work out in *each draw* the mean rate in peace less the mean rate in war.

# %%
rates = fit["lambda"]  # (chain, draw, year)
fall = rates[..., ~war].mean(axis=-1) - rates[..., war].mean(axis=-1)
print(f"The rate fell by {fall.mean():.1f}, with 95% interval {np.quantile(fall, [0.025, 0.975]).round(1)}.")
print(f"The probability that it fell at all is {(fall > 0).mean():.2f}.")

# %% [markdown]
# It probably fell, but the interval includes zero. That seems timid beside the first figure. When an answer surprises
# you, check the model: simulate new data from the fit, and see whether they look like the real ones.

# %%
fit.plot.predictive(statistic=np.std)
plt.show()

# %% [markdown]
# Nearly every simulated series varies more than the real one. A Poisson count of 7 has a standard deviation of 2.6,
# but these are national rates, worked out from millions of people, and have hardly any sampling noise. The model has
# put most of the dip down to chance. Besides, we *did* know something that tells the years apart, so they were never
# quite exchangeable. Here is a model that knows about the war, and learns the size of the noise from the data.

# %%
direct = fc.Model.from_formula("y ~ war", {"y": y, "war": war.astype(int)}).sample(seed=SEED)
show(direct.summary("b.war").round(2))  # the change in the rate in wartime

# %% [markdown]
# Now the fall is about 2 marriages per 1,000, and hardly in doubt. (This model still ignores that each year is like
# the one before.) Both fits converged. Convergence says that you have the posterior of your model, and nothing about
# whether the model is a good one.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 2 --solutions` has worked answers.
#
# In this model the war multiplies the rate by `rho`, and in year `i` we watch `t[i]` thousand people.

# %%
wartime = fc.Model.from_bugs(
    """model {
      alpha ~ dgamma(1, 1)
      beta ~ dgamma(1, 1)
      rho ~ dgamma(2, 2)
      for (i in 1:n) {
        lambda[i] ~ dgamma(alpha, beta)
        effect[i] <- 1 - war[i] + war[i] * rho
        y[i] ~ dpois(t[i] * effect[i] * lambda[i])
      }
    }""",
    {"y": 10 * y, "t": np.full(len(y), 10), "war": war, "n": len(y)},
)

# %% [markdown]
# **1.** Give the conditional of `lambda[i]`.

# %%
print(wartime.check("lambda[i]", "dgamma(..., ...)"))

# %% [markdown]
# **2.** Give the conditional of `rho`. Which years are its children? `sum(war * y)` is a sum over the war alone.

# %%
print(wartime.check("rho", "dgamma(..., ...)"))

# %% [markdown]
# **3.** In the first model, give the log kernel of `log(alpha)` as BUGS text, in which $\log \Gamma$ is `loggam`.

# %%
print(model.check("log(alpha)", log_kernel="..."))
