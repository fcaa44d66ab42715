# %% [markdown]
# # Why samplers are slow, and four cures
#
# ## The question
#
# A Gibbs sampler moves each unknown only as far as the others allow. If they are tightly bound together, every draw is
# exact and the chain still crawls. What can be done about it? We will write four cures by hand, and measure each.
#
# The measure is the effective sample size. If draws that are $k$ sweeps apart have the correlation $\rho_k$, then $N$
# of them are worth $N / (1 + 2 \rho_1 + 2 \rho_2 + \dots)$ independent ones. A cure makes a sweep dearer, so we count
# effective draws for each second as well as for each sweep.

# %%
import time

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtr, ndtri

import fullcond as fc
from fullcond.tutorials import play, show, solution

SEED = 1
rng = np.random.default_rng(SEED)


def effective_size(chain):
    centred = chain - chain.mean()
    rho = np.correlate(centred, centred, "full")[len(chain) :] / (centred @ centred)
    return len(chain) / (1 + 2 * rho[: np.argmax(rho < 0)].sum())  # beyond the first negative one, they are noise


def race(sweeps, start, watch, length=10_000):
    """Run each sweep from the same state, plot what `watch` reads from the state, and measure it."""
    _, panels = plt.subplots(
        len(sweeps), sharex=True, sharey=True, figsize=(7, 1.4 * len(sweeps)), layout="constrained"
    )
    results = {}
    for panel, sweep in zip(panels, sweeps, strict=True):
        state, chain, began = dict(start), np.empty(length), time.perf_counter()
        for number in range(length):
            sweep(state)
            chain[number] = watch(state)
        seconds, chain = time.perf_counter() - began, chain[500:]
        size = effective_size(chain)
        results[sweep.__name__] = chain.mean(), chain.std(), 1000 * size / len(chain), size / seconds
        panel.plot(chain[:1000], linewidth=0.7)
        panel.set_title(sweep.__name__, loc="left")
    panels[-1].set_xlabel("sweep")
    plt.show()
    table = pd.DataFrame(results, ["mean", "sd", "ESS per 1,000 sweeps", "ESS per second"]).T
    show(table.round(2))
    return table


# %% [markdown]
# ## The model
#
# Eight schools each tried coaching for a test, and estimated its effect $y_j$ with a standard error $\sigma_j$ (Rubin
# 1981). We put flat priors on the mean $\mu$ of their true effects, and on the standard deviation $\tau$:
#
# $$y_j \sim \text{Normal}(\theta_j, \sigma_j^{-2}), \qquad \theta_j \sim \text{Normal}(\mu, \tau^{-2}).$$

# %%
y, se, J = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18]), 8
model = fc.Model.from_bugs(
    """model {
      mu ~ dflat()
      tau ~ dunif(0, 1000)
      for (j in 1:J) {
        theta[j] ~ dnorm(mu, pow(tau, -2))
        y[j] ~ dnorm(theta[j], pow(se[j], -2))
      }
    }""",
    {"y": y, "se": se, "J": J},
)

# %% [markdown]
# ## Derive it yourself
#
# You have met all three conditionals, in tutorials 3 and 4. Derive them again. Here the flat prior is on a standard
# deviation, which this attempt at `tau` forgets; mend it, and run the cell again.

# %%
print(model.check("tau", "tau^-2 ~ dgamma(J / 2, sum((theta - mu)^2) / 2) T(1e-6, )"))
solution(model.explain("theta[j]"))
solution(model.explain("mu"))
solution(model.explain("tau"))

# %% [markdown]
# ## Step through it
#
# Start with the schools close together.

# %%
start = {"y": y, "se": se, "theta": 8 + np.linspace(-0.3, 0.3, J), "mu": 8.0, "tau": 0.2}
steps = model.steps(SEED, inits={name: start[name] for name in ("theta", "mu", "tau")})
play(steps, "mu", "log(tau)")
print(steps.sweeps(1))

# %% [markdown]
# Look at the precisions. A small $\tau$ pins every $\theta_j$ to $\mu$. Then $\mu$ is pinned to the $\theta_j$, and
# since they are close together, $\tau$ is small again. The data hardly get a word in. There are two traps here, one for
# $\mu$ and one for $\tau$.
#
# ## Run it
#
# Here are the three draws as code. Each reads a state `s`. (The bound of 1,000 is so far out that we ignore it.)


# %%
def draw_theta(s, rng):
    precision = s["tau"] ** -2 + s["se"] ** -2.0
    mean = (s["mu"] / s["tau"] ** 2 + s["y"] / s["se"] ** 2) / precision
    return mean + rng.standard_normal(J) / np.sqrt(precision)


def draw_mu(s, rng):
    return rng.normal(s["theta"].mean(), s["tau"] / np.sqrt(J))


def draw_tau(s, rng):
    return rng.gamma((J - 1) / 2, 2 / np.sum((s["theta"] - s["mu"]) ** 2)) ** -0.5


for node, draw in {"theta": draw_theta, "mu": draw_mu, "tau": draw_tau}.items():
    print(model.check(node, draw=draw).headline)

# %% [markdown]
# ### Blocking: draw together what is bound together
#
# To see the first trap alone, hold $\tau$ at 1. We can draw $\mu$ and $\theta$ as one block, in two stages: $\mu$ with
# $\theta$ integrated out, and then $\theta$ given $\mu$. The first is easy, since $y_j$ is $\mu$ plus two independent
# normal errors, with a total variance of $v_j = \sigma_j^2 + \tau^2$.


# %%
def draw_mu_and_theta(s):
    weights = 1 / (s["se"] ** 2 + s["tau"] ** 2)
    s["mu"] = rng.normal(weights @ s["y"] / weights.sum(), weights.sum() ** -0.5)
    s["theta"] = draw_theta(s, rng)


def one_at_a_time(s):
    s["mu"] = draw_mu(s, rng)
    s["theta"] = draw_theta(s, rng)


blocking = race([one_at_a_time, draw_mu_and_theta], {**start, "tau": 1.0}, watch=lambda s: s["mu"])

# %% [markdown]
# The block's draws of $\mu$ are independent, and each sweep is worth dozens of the others, or more.
#
# ### Collapsing: integrate out what holds you back
#
# Now set $\tau$ free. It is still tied to $\theta$, so integrate out the whole block, and update $\tau$ from
# $p(\tau \mid y)$. No integral need be done. By the definition of a conditional, for *any* value of $\mu$,
#
# $$p(\tau \mid y) = \frac{p(\tau, \mu \mid y)}{p(\mu \mid \tau, y)},$$
#
# and we know both parts. At $\mu$'s conditional mean $\hat\mu$, the lower one is just $\sqrt{\sum_j v_j^{-1} / 2 \pi}$.
# The result has no name, so we take a Metropolis step on $\log \tau$. Then we must draw the block afresh, *before*
# anything else uses it.


# %%
def log_marginal(tau, s):
    weights = 1 / (s["se"] ** 2 + tau**2)
    mu_hat = weights @ s["y"] / weights.sum()
    return (np.log(weights).sum() - weights @ (s["y"] - mu_hat) ** 2 - np.log(weights.sum())) / 2


def blocked(s):
    s["tau"] = draw_tau(s, rng)
    draw_mu_and_theta(s)


def collapsed(s):
    old, new = s["tau"], s["tau"] * np.exp(2.5 * rng.normal())
    if np.log(rng.uniform()) < log_marginal(new, s) - log_marginal(old, s) + np.log(new / old):
        s["tau"] = new
    draw_mu_and_theta(s)


def log_tau(s):
    return np.log(s["tau"])


collapsing = race([blocked, collapsed], start, watch=log_tau)

# %% [markdown]
# We watch $\log \tau$, since that is where the trouble shows. For the first chain, small values take a long time to
# reach, and as long to leave. The collapsed one dips and soon returns. A mere Metropolis step, freed from $\theta$, has
# beaten an exact draw that is tied to it.
#
# ### Interweaving: use two forms at once
#
# Often the integral cannot be done. Tutorial 8 offered the non-centred form instead: $\theta_j = \mu + \tau z_j$. Hold
# the $z_j$ still, and $\tau$ is the slope in a regression of $y_j - \mu$ on $z_j$, so it has a normal conditional. (A
# negative slope is the same as a positive one with the signs of $z$ changed.)
#
# Which form is better depends on the data. *Interweaving* (Yu and Meng 2011) does not choose. It updates $\tau$ in one
# form, changes variables, and updates it again in the other. We race them on the real data, and again as if the
# standard errors were a tenth of the size.


# %%
def redraw_tau_given_z(s):
    z = (s["theta"] - s["mu"]) / s["tau"]
    precision = np.sum((z / s["se"]) ** 2)
    slope = rng.normal(np.sum(z * (s["y"] - s["mu"]) / s["se"] ** 2) / precision, precision**-0.5)
    s["tau"], s["theta"] = abs(slope), s["mu"] + slope * z


def centred(s):
    draw_mu_and_theta(s)
    s["tau"] = draw_tau(s, rng)


def non_centred(s):
    draw_mu_and_theta(s)
    redraw_tau_given_z(s)


def interwoven(s):
    centred(s)
    redraw_tau_given_z(s)


forms = [centred, non_centred, interwoven]
weak_data = race(forms, start, watch=log_tau)
strong_data = race(forms, {**start, "se": se / 10, "tau": 10.0}, watch=log_tau)

# %% [markdown]
# With weak data the non-centred form wins, and with strong data the centred one. The interwoven sampler is about as
# good as the winner, or better, both times.
#
# ### Augmenting: add unknowns that make the rest conjugate
#
# The last cure goes the other way. In a *probit* regression $P(y_i = 1) = \Phi(x_i \cdot \beta)$, and $\beta$ is not
# conjugate. But suppose that each answer comes from a hidden score $u_i \sim \text{Normal}(x_i \cdot \beta, 1)$, and is
# 1 if that is positive (Albert and Chib 1993). Given the scores, this is tutorial 4's regression. Given $\beta$, each
# score is a normal cut off at zero. We simulate 300 answers with 10 coefficients, and race a well-tuned random walk.

# %%
world = np.random.default_rng(0)
X = world.standard_normal((300, 10))
sign = np.sign(X @ np.linspace(-0.4, 0.4, 10) + world.standard_normal(300))  # +1 for yes, and -1 for no
covariance = np.linalg.inv(np.eye(10) + X.T @ X)  # of beta given the scores, under standard normal priors
root = np.linalg.cholesky(covariance)


def log_posterior(beta):
    return log_ndtr(sign * (X @ beta)).sum() - beta @ beta / 2


def random_walk(s):
    proposal = s["beta"] + 0.06 * rng.standard_normal(10)  # about a quarter are accepted, which is best here
    if np.log(rng.uniform()) < (new := log_posterior(proposal)) - s["log_posterior"]:
        s["beta"], s["log_posterior"] = proposal, new


def augmented(s):
    mean = X @ s["beta"]
    scores = mean - sign * ndtri(rng.uniform(size=300) * ndtr(sign * mean))  # by inverting the normal's CDF
    s["beta"] = covariance @ X.T @ scores + root @ rng.standard_normal(10)


at_zero = {"beta": np.zeros(10), "log_posterior": log_posterior(np.zeros(10))}
augmenting = race([random_walk, augmented], at_zero, watch=lambda s: s["beta"][0])

# %% [markdown]
# Three hundred more unknowns have made the sampler several times as good, and left nothing to tune. It has a weakness:
# if nearly all the answers are the same, the scores and $\beta$ bind each other tightly, and it crawls in its turn.
#
# ## Read the diagnostics
#
# A cure may change the speed, and never the answer. In each table, the means agree as well as their effective sample
# sizes allow. Check that whenever you make a sampler cleverer; tutorial 10 has sharper tests. Here is fullcond on the
# eight schools, with and without its cures.

# %%
fits = {plan: model.sample(2500, plan=plan, seed=SEED) for plan in ["textbook", "auto"]}
engine = pd.concat({plan: fit.summary(["mu", "log(tau)"]) for plan, fit in fits.items()})
show(engine[["mean", "sd", "mcse", "ess_bulk", "rhat"]].round(2))
print(fits["auto"].plan)

# %% [markdown]
# ## Interpret
#
# | What you see | Why | The cure |
# | --- | --- | --- |
# | Two unknowns drift together | A ridge | Block them |
# | A standard deviation sticks near zero | A funnel | Collapse the effects |
# | The same, but they cannot be integrated out | A funnel | Non-centre, or interweave |
# | Many coefficients take Metropolis steps | No conjugacy | Augment, or use gradients |
#
# The default plan looks for these in the structure of your model, and `fit.plan` says what it did. Thinning is not on
# the list. Keeping every tenth draw saves memory, and never adds an effective draw.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 9 --solutions` has worked answers.
#
# **1.** This is the eight schools with `theta` integrated out. Give the conditional of `mu`, the first stage of the
# block.

# %%
marginal = fc.Model.from_bugs(
    """model {
      mu ~ dflat()
      tau ~ dunif(0, 1000)
      for (j in 1:J) { y[j] ~ dnorm(mu, 1 / (se[j]^2 + tau^2)) }
    }""",
    model.data,
)
print(marginal.check("mu", "dnorm(..., ...)"))

# %% [markdown]
# **2.** Collapse tutorial 2. With `lambda[i]` integrated out, each count is negative binomial, with a probability
# proportional to
# $\frac{\Gamma(\alpha + y_i)}{\Gamma(\alpha)} \left( \frac{\beta}{\beta + 1} \right)^\alpha (\beta + 1)^{-y_i}$.
# Give the log kernel of `alpha`.

# %%
marriages = fc.Model.from_bugs(
    """model {
      alpha ~ dgamma(1, 1)
      beta ~ dgamma(1, 1)
      for (i in 1:n) { y[i] ~ dnegbin(beta / (beta + 1), alpha) }
    }""",
    {"y": [7, 9, 8, 7, 7, 6, 6, 5, 5, 7, 9, 10, 8, 8, 8, 7], "n": 16},
)
print(marriages.check("alpha", log_kernel="..."))

# %% [markdown]
# **3.** Augment a model with heavy tails. A Student's $t$ error is a normal one whose precision `w[i]` is gamma. Give
# the conditional of `w[i]`. What does it do to an outlier?

# %%
robust = fc.Model.from_bugs(
    """model {
      mu ~ dnorm(0, 0.01)
      for (i in 1:n) {
        w[i] ~ dgamma(nu / 2, nu / 2)
        y[i] ~ dnorm(mu, w[i])
      }
    }""",
    {"y": [0.2, -0.5, 0.9, 0.1, 12], "n": 5, "nu": 4},
)
print(robust.check("w[i]", "dgamma(..., ...)"))
