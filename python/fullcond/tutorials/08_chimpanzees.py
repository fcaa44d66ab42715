# %% [markdown]
# # Chimpanzees: crossed effects, divergences and the non-centred form
#
# ## The question
#
# Will a chimpanzee do a neighbour a favour that costs it nothing? In an experiment by Silk and others (2005, *Nature*
# 437, 1357), an animal pulled one of two levers. Both brought it food, and one also sent food across the table. There
# were four treatments: the generous lever was on the right or on the left, and the far seat was empty or held a
# partner. If chimpanzees are generous, the side of the generous lever should matter more when there is a partner.
#
# **The data here are simulated.** They copy the design: 7 animals, or *actors*, 6 blocks of trials, and 504 pulls. Our
# actors have strong habits of hand, a slight liking for the lever with more food on it, and no care for a partner. For
# the real data, set `DATA_FILE` to the path of `chimpanzees.csv` from McElreath's R package `rethinking`. The numbers
# that the text quotes are those of the simulation.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

import fullcond as fc
from fullcond.tutorials import show, solution

SEED = 1
DATA_FILE = None

if DATA_FILE:
    pulls = pd.read_csv(DATA_FILE, sep="[;,]", engine="python").rename(columns=lambda name: name.strip('"'))
else:
    design = {"actor": range(1, 8), "block": range(1, 7), "condition": [0, 1], "prosoc_left": [0, 1], "trial": range(3)}
    pulls = pd.MultiIndex.from_product(design.values(), names=design).to_frame(index=False)
    habit = np.array([-0.6, 3.5, -0.9, -0.9, -0.5, 0.3, 1.8])
    chance = expit(habit[pulls.actor - 1] + 0.5 * pulls.prosoc_left)
    pulls["pulled_left"] = (np.random.default_rng(1).uniform(size=len(pulls)) < chance).astype(int)

TREATMENTS = ["right, alone", "left, alone", "right, partner", "left, partner"]
pulls["treatment"] = 1 + pulls.prosoc_left + 2 * pulls.condition
shares = pulls.groupby(["actor", "treatment"]).pulled_left.mean().unstack()
show(shares.set_axis(TREATMENTS, axis=1).round(2))

# %% [markdown]
# ## The model
#
# Each pull belongs to an actor and to a block, and every actor appears in every block. Such groups are **crossed**,
# where pupils in schools are nested. With $t$ for the treatment, the log odds of pulling the left lever are
#
# $$\operatorname{logit} p_i = g_{t[i]} + \alpha_{\text{actor}[i], \, t[i]} + \beta_{\text{block}[i], \, t[i]}.$$
#
# Each actor has four effects, one for each treatment, which are correlated as the cafes' two were in tutorial 7. So
# does each block.

# %%
common = """
  for (i in 1:n) {
    logit(p[i]) <- g[treatment[i]] + alpha[actor[i], treatment[i]] + beta[block[i], treatment[i]]
    pulled_left[i] ~ dbern(p[i])
  }
  for (k in 1:4) {
    g[k] ~ dnorm(0, 1)
    s.actor[k] ~ dexp(1)
    s.block[k] ~ dexp(1)
  }
  R.actor[1:4,1:4] ~ dlkj(4, 2)
  R.block[1:4,1:4] ~ dlkj(4, 2)
"""
centred_effects = """
  for (j in 1:7) { alpha[j,1:4] ~ dmnorm.vcov(zero[], Sigma.actor[,]) }
  for (j in 1:6) { beta[j,1:4] ~ dmnorm.vcov(zero[], Sigma.block[,]) }
  for (k in 1:4) {
    for (l in 1:4) {
      Sigma.actor[k,l] <- s.actor[k] * R.actor[k,l] * s.actor[l]
      Sigma.block[k,l] <- s.block[k] * R.block[k,l] * s.block[l]
    }
  }
"""
data = [pulls[["pulled_left", "actor", "block", "treatment"]], {"n": len(pulls), "zero": np.zeros(4)}]
model = fc.Model.from_bugs("model {" + common + centred_effects + "}", data)

# %% [markdown]
# Count the parameters: 4 treatment effects, $7 \times 4$ for the actors, $6 \times 4$ for the blocks, 8 standard
# deviations, and 6 correlations in each of two matrices. That is 76.
#
# ## Derive it yourself
#
# A pull has the log probability $y_i \operatorname{logit} p_i + \log(1 - p_i)$. Write
# the log kernel of $g_k$. This attempt has left something out.

# %%
attempt = model.check("g[k]", log_kernel="sum((treatment == k) * (pulled_left * g[k] + log(1 - p)))")
print(attempt)

# %%
solution(model.explain("g[k]"))

# %% [markdown]
# Nothing in this model is conjugate, and 76 random walks would be slow. We need a better way to propose.
#
# ## Step through it
#
# **Hamiltonian Monte Carlo** treats $-\log p$ as a landscape, gives the whole state a random push, and follows it as it
# slides without friction. The gradient steers it, so it can travel far and still be accepted. The path is computed in
# *leapfrog* steps. The true motion conserves energy, so the error in the energy shows whether the steps are short
# enough.
#
# Here are two paths with the same step size. One starts where the blocks differ, and one where they hardly do.

# %%
paths = {}
for spread in [0.5, 0.005]:
    start = {"g": np.zeros(4), "alpha": np.zeros((7, 4)), "s.actor": np.ones(4), "R.actor": np.eye(4)}
    start |= {"beta": spread * np.resize([1, -1, -1], (6, 4)), "s.block": np.full(4, spread), "R.block": np.eye(4)}
    paths[spread] = model.leapfrog(step_size=0.02, steps=25, inits=start, seed=SEED)

paths[0.5].plot("beta[1,1]", "log(s.block[1])")
plt.show()
print(paths[0.005])

# %% [markdown]
# On the first path the energy hardly changes. On the second it explodes: a **divergence**. When a standard deviation is
# tiny, the effects that it governs are held in a narrow valley, and a step that suits the open country overshoots the
# walls. The posterior is a *funnel*, and no one step size fits both its mouth and its neck.
#
# ## Run it
#
# NUTS, the no-U-turn sampler, is Hamiltonian Monte Carlo that chooses its own step size and length of path.
# `plan="nuts-centred"` runs it on the model just as we wrote it.

# %%
centred = model.sample(500, warmup=500, plan="nuts-centred", seed=SEED)
print(centred.table(["s.actor", "s.block"]))

# %% [markdown]
# ## Read the diagnostics
#
# There are divergences, and the blocks' standard deviations have few effective draws. That is worse than slow. The
# sampler cannot enter the neck, so it leaves out a part of the posterior, and a longer run is no sure remedy.
#
# The cure is to change the variables. Instead of $\beta \sim \text{Normal}(0, s^{-2})$, write $\beta = s z$, with $z$
# standard normal. It is the same model, but the prior of $z$ is the same whatever $s$ is, so the funnel has gone. This
# is the **non-centred** form. For a vector, the part of $s$ is played by the *Cholesky factor*, the lower triangular
# matrix $L$ for which $L L^\top = R$:
#
# $$\beta_j = \operatorname{diag}(s) \, L \, z_j \quad \text{has the covariance} \quad
# \operatorname{diag}(s) \, L L^\top \operatorname{diag}(s) = \Sigma.$$

# %%
non_centred_effects = """
  L.actor[1:4,1:4] <- cholesky(R.actor[,])
  L.block[1:4,1:4] <- cholesky(R.block[,])
  for (k in 1:4) {
    for (j in 1:7) {
      z.actor[j,k] ~ dnorm(0, 1)
      alpha[j,k] <- s.actor[k] * inprod(L.actor[k,], z.actor[j,])
    }
    for (j in 1:6) {
      z.block[j,k] ~ dnorm(0, 1)
      beta[j,k] <- s.block[k] * inprod(L.block[k,], z.block[j,])
    }
  }
"""
rewritten = fc.Model.from_bugs("model {" + common + non_centred_effects + "}", data)
non_centred = rewritten.sample(500, warmup=500, plan="nuts-centred", seed=SEED)  # again, just as it is written
fit = model.sample(seed=SEED)  # the default plan is free to change the variables for you

fits = {"centred": centred, "non-centred": non_centred, "default plan": fit}
health = pd.DataFrame(
    [
        (each.draws * each.chains, each.steps.divergences.sum(), each.summary("s.block").ess_bulk.min())
        for each in fits.values()
    ],
    index=list(fits),
    columns=["draws", "divergences", "least ESS of s.block"],
)
show(health.round())

# %%
figure, panels = plt.subplots(1, 3, sharey=True, figsize=(10, 3.4), layout="constrained")
views = [("centred", "beta[1,1]"), ("non-centred", "beta[1,1]"), ("non-centred", "z.block[1,1]")]
for panel, (name, effect) in zip(panels, views, strict=True):
    panel.plot(fits[name][effect].ravel(), fits[name]["log(s.block[1])"].ravel(), ".", markersize=3, alpha=0.4)
    panel.set(title=f"{name} draws", xlabel=effect)
panels[0].set_ylabel("log(s.block[1])")
plt.show()

# %% [markdown]
# The middle panel is the whole funnel, and on the left its neck is cut off. The right shows the same draws as the
# middle, in the variables that the sampler moved: an easy shape, with no neck.
#
# Non-centring is not always better. With much data in each group it is the centred form that mixes well, as tutorial 9
# shows. So write the natural, centred model, and leave the choice to the default plan.
#
# ## Interpret
#
# Are 76 parameters too many for 504 yes-or-no answers? Ask how many the model really uses.

# %%
effective = {"WAIC": fit.waic().p, "DIC": fit.dic("winbugs").pd}
print(*(f"By {name} there are {p:.0f} effective parameters." for name, p in effective.items()), sep="\n")
fit.plot.intervals(["s.actor", "s.block"])
plt.show()

# %% [markdown]
# Fewer than half. The actors differ a good deal, so their effects are left fairly free. The blocks differ much less, so
# their 24 effects are shrunk hard towards zero, and cost little. The model has learnt how flexible it needs to be.
#
# Now the question. The pull of the generous lever is $g_2 - g_1$ alone, and $g_4 - g_3$ with a partner.

# %%
generosity = "(g[4] - g[3]) - (g[2] - g[1])"
show(fit.summary(["g[2] - g[1]", "g[4] - g[3]", generosity])[["mean", "sd", "2.5%", "97.5%"]].round(2))

fitted = expit(fit["g"][:, :, None, :] + fit["alpha"]).mean(axis=(0, 1))  # (actor, treatment), in an average block
figure, panels = plt.subplots(1, 7, sharey=True, figsize=(10, 3), layout="constrained")
for actor, panel in enumerate(panels):
    panel.plot(["R", "L", "R+", "L+"], shares.iloc[actor], "o", fillstyle="none", color="C1", label="observed")
    panel.plot(["R", "L", "R+", "L+"], fitted[actor], "o-", color="C0", markersize=4, label="fitted")
    panel.set(title=f"actor {actor + 1}", ylim=(0, 1.05))
panels[0].set_ylabel("share of left pulls")
panels[1].legend()
figure.supxlabel("side of the generous lever; + is with a partner", fontsize="medium")
plt.show()

# %% [markdown]
# The interval for the partner's effect is wide, and holds zero, which is the value that we simulated. What stands out
# is handedness: the actors differ from one another far more than the treatments do.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 8 --solutions` has worked answers.
#
# Here is a funnel that is small enough for pencil and paper, in both forms.

# %%
small = {"y": [0.3, -0.8, 1.1, 0.2], "J": 4}
funnel = fc.Model.from_bugs(
    """model {
      s ~ dexp(1)
      for (j in 1:J) { b[j] ~ dnorm(0, pow(s, -2)); y[j] ~ dnorm(b[j], 1) }
    }""",
    small,
)
opened = fc.Model.from_bugs(
    """model {
      s ~ dexp(1)
      for (j in 1:J) { z[j] ~ dnorm(0, 1); y[j] ~ dnorm(s * z[j], 1) }
    }""",
    small,
)

# %% [markdown]
# **1.** Give the conditionals of `b[j]` and of `z[j]`. What happens to each one's precision as `s` goes to zero?

# %%
print(funnel.check("b[j]", "dnorm(..., ...)"))
print(opened.check("z[j]", "dnorm(..., ...)"))

# %% [markdown]
# **2.** In the second form, `s` is a regression coefficient. Give its conditional, which is a normal cut off at zero.

# %%
print(opened.check("s", "dnorm(..., ...) T(0, )"))

# %% [markdown]
# **3.** Mend the log kernel of `g[k]`.

# %%
print(model.check("g[k]", log_kernel="..."))
