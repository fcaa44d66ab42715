# %% [markdown]
# # Inside the sampler, and a distribution of your own
#
# ## The question
#
# In tutorial 1 you wrote a Gibbs sampler for one model. fullcond writes one for any model. How? And what must you tell
# it, for it to sample a distribution that it has never heard of?
#
# We will take its sampler apart, put a piece of our own in, and get the very same draws. Then we will teach it the
# distribution of the speeds of molecules in a gas. Everything here runs in numpy, so none of it needs Rust.

# %%
import inspect
from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import fullcond as fc
from fullcond.conditionals import GammaNormal
from fullcond.extend import (
    POSITIVE,
    Child,
    Conjugacy,
    Distribution,
    Gamma,
    GammaTerms,
    Normal,
    Quantity,
    log,
    parameter,
    scaled,
    sqrt,
)
from fullcond.gibbs.conjugate import ConjugateStep
from fullcond.gibbs.sampler import sweep
from fullcond.tutorials import show, solution

SEED = 1

# %% [markdown]
# ## The model
#
# It is tutorial 1's: ten test scores, which are normal with mean $\mu$ and precision $\tau$.

# %%
y = np.array([91, 85, 72, 87, 71, 77, 88, 94, 84, 92])
n, m, p, a, b = len(y), 75, 1 / 50, 5, 150
model = fc.Model.from_bugs(
    """model {
      mu ~ dnorm(m, p)
      tau ~ dgamma(a, b)
      for (i in 1:n) { y[i] ~ dnorm(mu, tau) }
    }""",
    {"y": y, "n": n, "m": m, "p": p, "a": a, "b": b},
)

# %% [markdown]
# ## Derive it yourself
#
# What does *one* score multiply the kernel of $\tau$ by? What does it add to a gamma's shape, and to its rate?

# %%
solution(model.explain("tau"))

# %% [markdown]
# Those two amounts are all that fullcond has been told about a gamma prior with normal children. Such a piece of
# algebra is a **conjugate pair**, and here is its source.

# %%
print(inspect.getsource(GammaNormal))

# %% [markdown]
# `through` says that the child's precision must be the node times some number $c$, which is `child.slope`; here it
# is 1. What a child adds is called its *terms*. The textbooks say *natural parameters*, and they are useful because
# multiplying kernels adds them. So start with the prior's, and add each child's. Suppose that $\mu = 80$:

# %%
terms = GammaTerms.of(Gamma(a, b))
for score in y:
    child = Child(value=score, distribution=Normal(mean=80, precision=None))  # the precision is the unknown
    terms += GammaNormal().contribution(child)
print(terms.distribution())

# %% [markdown]
# fullcond makes the same sum, in `conditionals/derive.py`. But it hands the pair the *symbols* `y[i]` and `mu` where we
# handed it numbers, so it gets a formula, which holds for every $\mu$. It does that once, before any sampling.
#
# ## Step through it
#
# The sampler is in the folder `fullcond/gibbs`, and has three ideas.
#
# - A **state** is a dict of the unknowns' values.
# - A **step** is a function that takes a state and a random generator, and returns a new state.
# - A **sweep** takes each step in turn.

# %%
print(inspect.getsource(sweep))

# %% [markdown]
# The *plan* chooses a step for each unknown, and `in_numpy` makes the function that takes it. It makes a list of them,
# since some nodes of a loop cannot be updated together.

# %%
plan = model.plan("textbook")
print(plan)
steps = {step.name: step for planned in plan.steps for step in planned.in_numpy(model.spec.graph)}
start = {"mu": np.array(80.0), "tau": np.array(0.001)}
print(steps["tau"](start, np.random.default_rng(SEED)))

# %% [markdown]
# The step changed `tau`, and left `mu` alone. It is a `ConjugateStep`. When it is made, it asks the conditional how it
# is drawn, which gives one more formula. Each time that it is called, it evaluates that formula at the state.

# %%
print(inspect.getsource(ConjugateStep))

# %% [markdown]
# So there is nothing in it that you could not have written. To prove that, write it, and run the sampler twice from one
# seed: with fullcond's step for `tau`, and with yours.


# %%
def my_step(state, rng):
    shape = a + n / 2
    rate = b + np.sum((y - state["mu"]) ** 2) / 2
    return state | {"tau": np.array(rng.standard_gamma(shape) / rate)}


def chain(step_for_tau, sweeps=60):
    state, rng, draws = start, np.random.default_rng(SEED), []
    for _ in range(sweeps):
        state = sweep([steps["mu"], step_for_tau], state, rng)
        draws.append(state["tau"])
    return np.array(draws)


theirs, mine = chain(steps["tau"]), chain(my_step)
figure, panel = plt.subplots(figsize=(7, 2.8), layout="constrained")
panel.plot(theirs, label="fullcond's step")
panel.plot(mine, "o", markersize=4, label="your step")
panel.set(xlabel="sweep", ylabel="tau")
figure.legend(loc="outside upper center", ncols=2, frameon=False)
plt.show()

# %% [markdown]
# They agree in every draw. `model.sample(engine="numpy")` is this loop, with starting values, warm-up and several
# chains. The Rust engine runs the same formulas, compiled.
#
# ## A distribution of your own
#
# The velocity of a molecule in a gas has three components, each normal with mean 0 and precision $\tau$. The hotter the
# gas, the lower $\tau$ is. We can measure only the *speed* $v$, the length of that vector, which has the **Maxwell**
# distribution:
#
# $$p(v \mid \tau) = \sqrt{2 / \pi} \; \tau^{3/2} \, v^2 \, e^{-\tau v^2 / 2}.$$
#
# BUGS has no such distribution. To add one, give its name, its support, its parameters and its log density. `draw` is
# for predictions, and uses the fact that $v^2$ is Gamma(3/2, rate $\tau / 2$).
#
# These methods will be handed symbols, as the pair was. That is why `log` and `sqrt` come from `fullcond.extend`, and
# not from numpy. They work on numbers too, so compare the density with scipy's, whose scale is $1 / \sqrt{\tau}$.


# %%
@dataclass(frozen=True)
class Maxwell(Distribution):
    """The length of a vector of three independent normals, each with mean 0 and this precision."""

    family, names, support = "Maxwell", ("dmaxwell",), POSITIVE
    precision: Quantity = parameter(POSITIVE)

    def log_density(self, x):
        return log(2 / np.pi) / 2 + 3 / 2 * log(self.precision) + 2 * log(x) - self.precision * x**2 / 2

    def draw(self, dice):
        return sqrt(dice.sample("gamma", 3 / 2, self.precision / 2))


print(Maxwell(precision=4.0).log_density(0.7), stats.maxwell(scale=0.5).logpdf(0.7))

# %% [markdown]
# Here are twelve made-up speeds, in kilometres a second, such as nitrogen has in a room. The model can already be
# sampled, but only by Metropolis, and the plan says why.

# %%
v = np.array([0.31, 0.52, 0.44, 0.78, 0.23, 0.60, 0.39, 0.47, 0.91, 0.35, 0.56, 0.42])


def gas():
    return fc.Model.from_bugs(
        """model {
          tau ~ dgamma(a, b)
          for (i in 1:n) { v[i] ~ dmaxwell(tau) }
        }""",
        {"v": v, "n": len(v), "a": 2, "b": 0.2},
    )


untaught = gas()
print(untaught.plan("textbook"))

# %% [markdown]
# As a function of $\tau$, the density is a gamma's kernel. So write the pair. This one is a copy of `GammaNormal` with
# the mean taken out, and `check_pair` compares the conditional that it gives with the model's joint density.


# %%
class GammaMaxwell(Conjugacy):
    prior, likelihood, through = Gamma, Maxwell, scaled("precision")

    def contribution(self, child):
        return GammaTerms(shape=1 / 2, rate=child.slope * child.value**2 / 2)


first_try = gas().check_pair(GammaMaxwell)
print(first_try)

# %% [markdown]
# The power of $\tau$ is $3/2$: a speed holds three normal components, and each brings its half. Define the class again.
# A model keeps the classes that there were when it was made, so make the model again too.


# %%
class GammaMaxwell(Conjugacy):
    prior, likelihood, through = Gamma, Maxwell, scaled("precision")

    def contribution(self, child):
        return GammaTerms(shape=3 / 2, rate=child.slope * child.value**2 / 2)


taught = gas()
print(taught.check_pair(GammaMaxwell))
show(taught.explain("tau"))

# %% [markdown]
# ## Run it
#
# Sample both models for the same number of sweeps.

# %%
fits = {
    "Metropolis": untaught.sample(1000, warmup=200, engine="numpy", seed=SEED),
    "your pair": taught.sample(1000, warmup=200, engine="numpy", seed=SEED),
}
for fit in fits.values():
    print(fit.plan, fit, sep="\n", end="\n\n")

# %% [markdown]
# ## Read the diagnostics
#
# The means agree, but the effective sample sizes do not. Metropolis rejects about half of its proposals, and the rest
# stay near where it was. With one unknown, your pair's draws are independent, so all 4,000 count.
#
# With one unknown, the full conditional is also the posterior itself. So for once there is an exact answer to compare
# with. And `predict` uses your `draw`, to simulate the speeds of other molecules.

# %%
exact = stats.gamma(2 + 3 * len(v) / 2, scale=1 / (0.2 + np.sum(v**2) / 2))
predicted = fits["your pair"].predict()["v"]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
grid = np.linspace(*exact.ppf([0.0002, 0.9998]), 200)
for name, fit in fits.items():
    left.hist(fit["tau"].ravel(), bins=grid[::6], density=True, histtype="step", label=name)
left.plot(grid, exact.pdf(grid), color="black", label="exact")
left.set(xlabel="tau", ylabel="posterior density")
left.legend(frameon=False)
right.hist(predicted.ravel(), bins=50, density=True, color="lightgrey", label="predicted")
right.plot(v, np.full(len(v), 0.1), "|", color="black", markersize=14, label="measured")
right.set(xlabel="speed, km/s", ylabel="density")
right.legend(frameon=False)
plt.show()

# %% [markdown]
# ## Interpret
#
# Both samplers are right. The density alone was enough for that, and the pair made the sampler better: one line of
# algebra gave four or five times the effective draws, and a printed derivation.
#
# | You wrote | fullcond's own are in | They are used by |
# | --- | --- | --- |
# | A log density | `distributions/` | `gibbs/metropolis.py`, and the checks |
# | A pair | `conditionals/pairs/` | `conditionals/derive.py`, and then `gibbs/conjugate.py` |
# | A `draw` | `distributions/` | `gibbs/forward.py`, for predictions |
#
# The manual's page "Reading the source" goes through the files one by one.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 11 --solutions` has worked answers.
#
# **1.** Another instrument measures one component `u` of the velocity, for other molecules of the same gas. Terms add,
# whichever pair they come from. Give the conditional of `tau`.

# %%
both = fc.Model.from_bugs(
    """model {
      tau ~ dgamma(a, b)
      for (i in 1:n) { v[i] ~ dmaxwell(tau) }
      for (j in 1:k) { u[j] ~ dnorm(0, tau) }
    }""",
    {"v": v, "n": len(v), "u": [0.12, -0.41, 0.27], "k": 3, "a": 2, "b": 0.2},
)
print(both.check("tau", "dgamma(..., ...)"))

# %% [markdown]
# **2.** Write the other half of the scores' sampler: a function `draw(state, rng)` that returns a new `mu`. Its pair is
# `NormalNormal`, in `fullcond.conditionals`; read its source first.

# %%
print(model.check("mu", draw=...))

# %% [markdown]
# **3.** A physicist would put the prior on the temperature, in kelvins. For nitrogen, $\tau = 3370 / T$. Write the pair
# at the top of the next cell. From `fullcond.extend` you will need `InverseGamma`, `InverseGammaTerms` and `divided`.


# %%
def thermometer():
    return fc.Model.from_bugs(
        """model {
          temperature ~ dinvgamma(a, b)
          for (i in 1:n) { v[i] ~ dmaxwell(3370 / temperature) }
        }""",
        {"v": v, "n": len(v), "a": 3, "b": 600},
    )


print(thermometer().check_pair("temperature"))
