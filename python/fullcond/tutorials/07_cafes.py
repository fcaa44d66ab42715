# %% [markdown]
# # Cafes: the LKJ prior, and shrinkage in two dimensions
#
# ## The question
#
# How long will you wait for a coffee? Some cafes are busier than others, and most are quieter in the afternoon. A cafe
# with a long morning queue has more room to improve, so its two numbers should be related. Can we learn that relation,
# and does knowing it improve our estimate for each cafe?
#
# The example is from McElreath's *Statistical Rethinking*. The data are simulated, so for once we know the truth: 20
# cafes, with 5 morning and 5 afternoon visits to each.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import fullcond as fc
from fullcond.tutorials import play, show, solution

SEED = 1

world = np.random.default_rng(5)  # the data have a seed of their own, since the text describes them
true_mean, true_sd, true_rho = np.array([3.5, -1]), np.array([1, 0.5]), -0.7
covariance = np.outer(true_sd, true_sd) * [[1, true_rho], [true_rho, 1]]
noise = stats.zscore(world.standard_normal((20, 2)), ddof=1)
noise = np.linalg.solve(np.linalg.cholesky(np.cov(noise.T)), noise.T)  # now exactly uncorrelated, with sd 1
truth = true_mean + (np.linalg.cholesky(covariance) @ noise).T  # so these 20 have just the population's moments

cafe, afternoon = np.repeat(np.arange(20), 10), np.tile([0, 1], 100)
wait = world.normal(truth[cafe, 0] + truth[cafe, 1] * afternoon, 0.5)
visits = pd.DataFrame({"cafe": cafe + 1, "afternoon": afternoon, "wait": wait})

averages = visits.groupby(["cafe", "afternoon"]).wait.mean().unstack()
plt.figure(figsize=(4.5, 3.6), layout="constrained")
plt.plot(["morning", "afternoon"], averages.T, "o-", color="C0", alpha=0.6)
plt.ylabel("each cafe's mean wait, in minutes")
plt.show()

# %% [markdown]
# ## The model
#
# Cafe $j$ has a morning wait $B_{j1}$, and a change in the afternoon $B_{j2}$. As in tutorial 6 they come from a
# bivariate normal, but now we split its covariance into standard deviations and a *correlation matrix* $R$:
#
# $$\text{wait}_i \sim \text{Normal}(B_{j[i],1} + B_{j[i],2} \, \text{afternoon}_i, \; \sigma^{-2}), \qquad
# B_j \sim \text{Normal}_2(\mu, \; \Sigma^{-1}), \qquad \Sigma_{kl} = s_k R_{kl} s_l.$$
#
# The **LKJ** prior, after Lewandowski, Kurowicka and Joe (2009), is a distribution on correlation matrices of any size:
#
# $$p(R) \propto |R|^{\eta - 1}.$$
#
# With $\eta = 1$ every valid matrix is as likely as any other. The determinant is largest for the identity, and falls
# to zero as a correlation nears $\pm 1$, so a larger $\eta$ is more doubtful of strong correlations. A model with no
# data samples its prior, so we can look.

# %%
figure, panels = plt.subplots(1, 3, sharex=True, sharey=True, figsize=(9, 2.5), layout="constrained")
for panel, eta in zip(panels, [1, 2, 8], strict=True):
    prior = fc.Model.from_bugs("model { R[1:2,1:2] ~ dlkj(2, eta) }", {"eta": eta}).sample(5000, seed=SEED)
    panel.hist(prior["R[1,2]"].ravel(), np.linspace(-1, 1, 31), density=True)
    panel.set(title=f"eta = {eta}", xlabel="correlation")
plt.show()

# %% [markdown]
# We take $\eta = 2$. Unlike the Wishart, this says nothing about the scales, which get priors of their own. `dlkj` is
# fullcond's addition to BUGS, and `dmnorm.vcov` is the normal that takes a covariance.

# %%
model = fc.Model.from_bugs(
    """model {
      mu[1] ~ dnorm(5, pow(2, -2))
      mu[2] ~ dnorm(-1, pow(0.5, -2))
      R[1:2,1:2] ~ dlkj(2, 2)
      for (k in 1:2) {
        s[k] ~ dexp(1)
        for (l in 1:2) { Sigma[k,l] <- s[k] * R[k,l] * s[l] }
      }
      for (j in 1:J) { B[j,1:2] ~ dmnorm.vcov(mu[], Sigma[,]) }
      sigma ~ dexp(1)
      for (i in 1:n) {
        wait[i] ~ dnorm(B[cafe[i],1] + B[cafe[i],2] * afternoon[i], pow(sigma, -2))
      }
    }""",
    [visits, {"n": len(visits), "J": 20}],
)

# %% [markdown]
# ## Derive it yourself
#
# Given the population, each cafe is a small regression with a normal prior: tutorial 4's block. Let $X_j$ have a row
# $(1, \text{afternoon}_i)$ for each of its visits. Find the precision and the mean of $B_j$. This attempt, for the
# first cafe, has a slip in it; mend it, and run the cell again.


# %%
def first_cafe(s):
    own = s["cafe"] == 1
    X = np.column_stack([np.ones(own.sum()), s["afternoon"][own]])
    prior_precision = np.linalg.inv(s["Sigma"])
    covariance = np.linalg.inv(prior_precision + X.T @ X / s["sigma"] ** 2)
    mean = covariance @ X.T @ s["wait"][own] / s["sigma"] ** 2
    return stats.multivariate_normal(mean, covariance)


print(model.check("B[1,]", first_cafe))
solution(model.explain("B[j,]"))

# %% [markdown]
# The mean is tutorial 3's weighted average, of $\mu$ and the cafe's own estimate, with matrices for weights.
#
# ## Step through it
#
# The weights are matrices, so what we know about one coefficient moves the other. Take the cafe with the longest
# morning wait, hold the population at its true mean and scales, and change nothing but the correlation.

# %%
unpooled = np.column_stack([averages[0], averages[1] - averages[0]])
busiest = unpooled[:, 0].argmax()
print(f"Cafe {busiest + 1} alone says {unpooled[busiest].round(2)}.")

pulled_to = {}
for rho in [0.7, 0, -0.7]:
    state = {"mu": true_mean, "s": true_sd, "R": [[1, rho], [rho, 1]], "sigma": 0.5}
    pulled_to[rho] = model.conditional(f"B[{busiest + 1},]", at=state).params["mean"]
    print(f"With a correlation of {rho:4}, its conditional mean is {pulled_to[rho].round(2)}.")

# %% [markdown]
# The more negative the correlation, the larger the afternoon drop that we expect of so busy a cafe. In a sweep, each
# cafe takes such a draw. The scales and the correlation have no conjugate prior here, so they take Metropolis steps.

# %%
steps = model.steps(SEED, inits=state)
play(steps, "mu[1]", "mu[2]")
for update in steps.sweeps(1):
    if update.node in ("B[1,1:2]", "R[1:2,1:2]", "s[1]", "mu[1]"):
        print(update)

# %% [markdown]
# ## Run it

# %%
fit = model.sample(seed=SEED)
population = ["mu", "s", "R[1,2]", "sigma"]
summary = fit.summary(population)[["mean", "2.5%", "97.5%", "ess_bulk", "rhat"]]
summary.insert(0, "truth", [*true_mean, *true_sd, true_rho, 0.5])
show(summary.round(2))

# %% [markdown]
# ## Read the diagnostics
#
# The chains agree, and every interval covers the truth. Trying a model on data simulated from known values is a good
# habit: if it cannot find those, it will not find real ones.

# %%
fit.plot.trace(["s", "R[1,2]"])
fit.plot.prior_posterior("R[1,2]", mle=False)
plt.show()

# %% [markdown]
# The correlation is very probably negative, but twenty cafes leave its size quite uncertain.
#
# ## Interpret

# %%
fit.plot.shrinkage("B")
plt.show()

# %% [markdown]
# Each line joins a cafe's own estimate to its posterior mean, and the ellipses are the population that the model has
# learnt. The estimates do not simply head for the centre: a cafe that lies off the ellipses' long axis is pulled
# towards that axis. They move further up or down than sideways, since an afternoon's change is measured less well, and
# differs less between cafes, than a morning's wait.
#
# Is that an improvement? We know the truth, so we can measure it.

# %%
estimates = {
    "no pooling": unpooled,
    "complete pooling": unpooled.mean(axis=0),
    "partial pooling": fit["B"].mean(axis=(0, 1)),
}
errors = pd.DataFrame(
    {name: np.sqrt(((estimate - truth) ** 2).mean(axis=0)) for name, estimate in estimates.items()},
    index=["morning wait", "afternoon change"],
)
show(errors.round(3))  # root mean squared errors

# %% [markdown]
# The morning waits were well measured already, and pooling makes little difference to them. For the afternoon change it
# cuts the error by about a fifth. It does not improve every cafe, but where the data are noisy it wins on average.
#
# What should you expect at a cafe that nobody has visited? Draw new cafes from the population, and then visits to them.

# %%
new_cafes = fit.predict(new="B")["wait"]
for name, is_afternoon in {"morning": 0, "afternoon": 1}.items():
    low, high = np.quantile(new_cafes[..., afternoon == is_afternoon], [0.05, 0.95])
    print(f"In the {name}, nine waits in ten are between {low:.1f} and {high:.1f} minutes.")

# %% [markdown]
# Afternoons are not only quicker but more alike, which is the negative correlation at work.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 7 --solutions` has worked answers.
#
# **1.** An exponential prior on a standard deviation is not conjugate. Give the log kernel of `sigma`. Each visit's
# mean is `m[i]`.

# %%
means = "for (i in 1:n) { m[i] <- B[cafe[i],1] + B[cafe[i],2] * afternoon[i] }"
print(model.check("sigma", means + "\n sigma ~ logkernel(...)"))

# %% [markdown]
# **2.** Give the conditional of `mu[2]`. The precision matrix is `P`.

# %%
print(model.check("mu[2]", "P <- inverse(Sigma) \n mu[2] ~ dnorm(..., ...)"))

# %% [markdown]
# **3.** Give the log kernel of `R`, as a function `log_kernel(R, s)` of the matrix and the state. Build the covariance
# from the `R` that you are given. `stats.multivariate_normal` has a `logpdf`.

# %%
print(model.check("R", log_kernel=...))
