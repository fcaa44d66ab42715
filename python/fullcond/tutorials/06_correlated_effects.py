# %% [markdown]
# # Correlated effects: rho, the Wishart, and the scaled inverse-Wishart
#
# ## The question
#
# In tutorial 5 each group of island societies had an intercept and a slope, drawn independently. But do the groups with
# more tools also gain more from population? To ask that, we must draw the two together, from a population with a
# *covariance matrix*. What prior should a matrix have?
#
# There are only three groups, so the data will not hide anything that a prior does. That makes them a good test bench.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fullcond as fc
from fullcond.tutorials import islands, play, show, solution

SEED = 1

societies = islands()  # from Kline and Boyd (2010)
X = np.column_stack([np.ones(10), societies.log_pop - societies.log_pop.mean()])
data = {"tools": societies.tools, "group": societies.group, "X": X, "n": 10, "J": 3, "K": 2}

# %% [markdown]
# ## The model
#
# Row $j$ of $B$ holds group $j$'s intercept and slope:
#
# $$\text{tools}_i \sim \text{Normal}(X_i \cdot B_{j[i]}, \; \sigma^{-2}), \qquad B_j \sim \text{Normal}_2(\mu, \; T),
# \qquad T^{-1} = \Sigma = \begin{pmatrix} s_1^2 & \rho s_1 s_2 \\ \rho s_1 s_2 & s_2^2 \end{pmatrix}.$$
#
# `dmnorm` takes the precision matrix $T$, which is `Tau` in the code. All our models share the next lines, and differ
# in where `B` comes from.

# %%
regression = """
  sigma ~ dunif(0, 50)
  for (k in 1:K) { mu[k] ~ dnorm(0, 1.0E-4) }
  for (i in 1:n) { tools[i] ~ dnorm(inprod(X[i,], B[group[i],]), pow(sigma, -2)) }
"""


def model_with(effects, **more_data):
    return fc.Model.from_bugs("model {" + regression + effects + "}", {**data, **more_data})


# %% [markdown]
# ### First prior: one for each element
#
# With two coefficients, give the two standard deviations and the correlation a prior each, and build $\Sigma$.

# %%
by_element = model_with("""
  for (j in 1:J) { B[j,1:2] ~ dmnorm(mu[], inverse(Sigma[,])) }
  for (k in 1:2) {
    s[k] ~ dunif(0, 30)
    Sigma[k,k] <- s[k]^2
  }
  rho ~ dunif(-1, 1)
  Sigma[1,2] <- rho * s[1] * s[2]
  Sigma[2,1] <- Sigma[1,2]
""")

# %% [markdown]
# That is easy to understand, but it stops at two. With three coefficients, not every three correlations can go
# together: A cannot be close to B, and B close to C, while A is opposite to C. The matrix must be *positive definite*.

# %%
correlations = np.random.default_rng(SEED).uniform(-1, 1, (3, 100_000))
determinant = 1 - (correlations**2).sum(axis=0) + 2 * correlations.prod(axis=0)
print(f"{np.mean(determinant <= 0):.0%} of uniform triples are not the correlations of anything.")

# %% [markdown]
# ### Second prior: the Wishart
#
# The Wishart is the gamma distribution for $K \times K$ precision matrices, and all its draws are positive definite:
#
# $$p(T) \propto |T|^{(\nu - K - 1) / 2} \exp\{-\operatorname{tr}(W T) / 2\}.$$
#
# It is as if we had seen $\nu$ earlier groups, whose sums of squares and products were $W$. The covariance $\Sigma$ is
# then *inverse-Wishart*. The usual choice is the identity for $W$, and $\nu = K + 1$, which makes each correlation
# uniform.

# %%
wishart = model_with(
    """
  for (j in 1:J) { B[j,1:K] ~ dmnorm(mu[], Tau[,]) }
  Tau[1:K,1:K] ~ dwish(W[,], nu)
  Sigma[1:K,1:K] <- inverse(Tau[,])
  for (k in 1:K) { s[k] <- sqrt(Sigma[k,k]) }
  rho <- Sigma[1,2] / (s[1] * s[2])
""",
    W=np.eye(2),
    nu=3,
)

# %% [markdown]
# ### Third prior: the scaled inverse-Wishart
#
# Keep the Wishart for the correlations, but set the scales free: multiply coefficient $k$'s deviations by an unknown
# $\xi_k$. Neither $\xi$ nor $T$ means anything alone. We read only the standard deviations and correlations that they
# make together.

# %%
scaled_effects = """
  for (j in 1:J) {
    raw[j,1:K] ~ dmnorm(zero[], Tau[,])
    for (k in 1:K) { B[j,k] <- mu[k] + xi[k] * raw[j,k] }
  }
  Tau[1:K,1:K] ~ dwish(W[,], K + 1)
  V[1:K,1:K] <- inverse(Tau[,])
  for (k in 1:K) {
    zero[k] <- 0
    xi[k] ~ dunif(0, 30)
    s[k] <- xi[k] * sqrt(V[k,k])
    for (l in 1:K) { R[k,l] <- V[k,l] / sqrt(V[k,k] * V[l,l]) }
  }
  rho <- R[1,2]
"""
scaled = model_with(scaled_effects, W=np.eye(2))

# %% [markdown]
# ## Derive it yourself
#
# Take `Tau` in the Wishart model. With $d_j = B_j - \mu$, each child gives
# $|T|^{1/2} \exp\{-d_j^\top T d_j / 2\}$. One trick does the rest: a number is its own trace, and a trace can be
# rotated, so $d^\top T d = \operatorname{tr}(d d^\top T)$. Now collect terms, as you did for `tau` in tutorial 1.
#
# This attempt has the right matrix. What about the degrees of freedom?

# %%
deviations = "for (j in 1:J) { for (k in 1:K) { d[j,k] <- B[j,k] - mu[k] } }"
attempt = wishart.check("Tau", deviations + "\n Tau ~ dwish(W + t(d) %*% d, nu + J / 2)")
print(attempt)

# %%
solution(wishart.explain("Tau"))

# %% [markdown]
# ## Step through it
#
# In the Wishart model each group's pair of coefficients is one draw, and the whole matrix is another. That convenience
# is why the prior became popular.

# %%
start = {"B": [[35, 10]] * 3, "mu": [35, 10], "Tau": np.eye(2), "sigma": 10}
steps = wishart.steps(SEED, inits=start)
play(steps, "mu[1]", "mu[2]")
print(steps.sweeps(1))

# %% [markdown]
# In the first model, `rho` has no such luck, and takes a Metropolis step. Here is its conditional if the three groups
# were known to lie nearly on a rising line.

# %%
by_element.conditional("rho", at={"B": [[28, 5], [36, 9], [41, 16]], "mu": [35, 10], "s": [6, 5]}).plot()
plt.show()

# %% [markdown]
# ## Run it

# %%
models = {"by element": by_element, "Wishart": wishart, "scaled Wishart": scaled}
fits = {name: model.sample(seed=SEED) for name, model in models.items()}
summaries = pd.concat({name: fit.summary(["mu", "s", "rho"]) for name, fit in fits.items()})
show(summaries[["2.5%", "50%", "97.5%", "ess_bulk", "rhat"]].round(2))

# %% [markdown]
# ## Read the diagnostics
#
# All three have converged, so where they differ, it is the priors that differ. The Wishart model says that the groups'
# intercepts vary by about one tool. The other two allow ten times that. To see why, draw from the priors themselves.

# %%
figure, panels = plt.subplots(2, 3, sharex=True, sharey=True, figsize=(9, 5.2), layout="constrained")
for column, (name, fit) in zip(panels.T, fits.items(), strict=True):
    column[0].plot(fit.prior("s[1]").ravel(), fit.prior("rho").ravel(), ".", color="C1", markersize=2, alpha=0.4)
    column[1].plot(fit["s[1]"].ravel(), fit["rho"].ravel(), ".", color="C0", markersize=2, alpha=0.4)
    column[0].set_title(f"{name}: prior")
    column[1].set(title="posterior", xlabel="s[1]", xscale="log", xlim=(0.05, 200))
for panel in panels[:, 0]:
    panel.set_ylabel("rho")
plt.show()

# %% [markdown]
# The Wishart with $W = I$ is anything but vague. It keeps a standard deviation near 1, in whatever units you happen to
# use, and almost forbids one below 0.3. It also ties scale to correlation: the large standard deviations come with
# correlations near $\pm 1$. Its one parameter $\nu$ cannot loosen the scales without moving the correlations. The
# scaled version covers a wide range of scales at every correlation.
#
# ## Interpret
#
# Under every prior, the posterior of $\rho$ still runs from near $-1$ to near $1$. Three groups are three points, and
# noisy ones. The honest answer to our question is that these data cannot say. Tutorial 7 has enough groups.
#
# The choice still matters, since it sets how far the groups are pooled, and how sure we are of the population's mean.

# %%
figure, panels = plt.subplots(1, 3, sharex=True, sharey=True, figsize=(9, 2.8), layout="constrained")
for panel, (name, fit) in zip(panels, fits.items(), strict=True):
    fit.plot.intervals(["B[,2]", "mu[2]"], ax=panel)
    panel.set_title(name)
plt.show()

# %% [markdown]
# The Wishart prior has made the three slopes almost one, and so gives the narrowest interval for their mean.
#
# The scaled model works unchanged for any number of coefficients. Let the effect of contact vary too.

# %%
three = model_with(scaled_effects, X=np.column_stack([X, societies.contact]), W=np.eye(3), K=3).sample(seed=SEED)
show(three.summary(["mu", "s", "R[1,2]", "R[1,3]", "R[2,3]"]).round(2))

# %% [markdown]
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 6 --solutions` has worked answers.
#
# **1.** In the Wishart model, give the conditional of `mu[1]`. The $J$ pairs are its children, and `mu[2]` is known.

# %%
print(wishart.check("mu[1]", "dnorm(..., ...)"))

# %% [markdown]
# **2.** In the scaled model, give the conditional of `Tau`. Do the $\xi_k$ appear in it?

# %%
print(scaled.check("Tau", "dwish(..., ...)"))

# %% [markdown]
# **3.** In the first model, give the log kernel of `rho`. It is short in terms of these standardised deviations.

# %%
standardised = "for (j in 1:J) { u[j] <- (B[j,1] - mu[1]) / s[1]; v[j] <- (B[j,2] - mu[2]) / s[2] }"
print(by_element.check("rho", standardised + "\n rho ~ logkernel(...)"))
