# %% [markdown]
# # A first Gibbs sampler
#
# Ten students sat a test. What is the mean score of students like them, and how much do scores vary?
#
# We take the scores to be normal, with mean `mu` and precision `tau`, which is one over the variance. Before seeing
# them we expect a mean of about 75, give or take 7, and a variance of about 30.

# %%
import numpy as np

import fullcond as fc

scores = np.array([91, 85, 72, 87, 71, 77, 88, 94, 84, 92])
data = {"score": scores, "n": len(scores), "m": 75, "p": 1 / 50, "a": 5, "b": 150}
model = fc.Model.from_bugs(
    """model {
      mu ~ dnorm(m, p)
      tau ~ dgamma(a, b)
      for (i in 1:n) {
        score[i] ~ dnorm(mu, tau)
      }
    }""",
    data,
)

# %% [markdown]
# ## Derive it yourself
#
# The joint posterior of `mu` and `tau` is no standard distribution, but each one *given the other* is. Write down
# the prior times the likelihood, keep only what involves `tau`, and name the result. Here is a first attempt, with
# a common slip in it.

# %%
print(model.check("tau", "dgamma(a + n, b + sum((score[] - mu)^2) / 2)"))

# %% [markdown]
# When you have mended it, and tried `mu` too, compare your working with this.

# %%
print(model.explain("tau"))
print(model.explain("mu"))

# %% [markdown]
# ## The sampler by hand
#
# Draw each from its conditional in turn, always using the newest value of the other. numpy wants a standard
# deviation where BUGS has a precision, and a scale where BUGS has a rate.

# %%
rng, n = np.random.default_rng(1), len(scores)
mu, by_hand = 50.0, []
for _ in range(5000):
    tau = rng.gamma(data["a"] + n / 2, 1 / (data["b"] + np.sum((scores - mu) ** 2) / 2))
    precision = data["p"] + n * tau
    mu = rng.normal((data["p"] * data["m"] + tau * scores.sum()) / precision, 1 / np.sqrt(precision))
    by_hand.append(mu)
by_hand = np.array(by_hand[100:])  # the first draws still remember the start
print(f"mu has mean {by_hand.mean():.2f} and sd {by_hand.std():.2f}")

# %% [markdown]
# fullcond takes the same steps. Watch two sweeps, and then let it run.

# %%
print(model.steps(seed=1).sweeps(2))
fit = model.sample(seed=1)
print(fit)

# %% [markdown]
# ## What it means
#
# An R-hat near 1 says that four chains from different starts agree, and the effective sample sizes say how many
# independent draws they are worth. The posterior mean of `mu` lies between the prior's 75 and the scores' own mean
# of 84.1, nearer the scores, since ten of them are more precise than the prior. Any function of the draws is a draw
# from that function's posterior:

# %%
print(f"The sd of scores is about {fit['1 / sqrt(tau)'].mean():.1f}.")
print(f"The chance that the mean is above 80 is {fit['mu > 80'].mean():.2f}.")

# %% [markdown]
# ## Exercises
#
# 1. Derive the conditional of the variance, and mark it with `model.check("1 / tau", "dinvgamma(..., ...)")`.
# 2. Change the prior to `mu ~ dnorm(m, p * tau)`. Which conditional gains a term, and why? Mark your answer.
