# %% [markdown]
# # Technology and population: from least squares to varying slopes
#
# ## The question
#
# Do larger populations keep up more complex technology? Kline and Boyd (2010) counted the kinds of tool in ten island
# societies of Oceania, and noted whether each had much contact with other islands. To have groups to work with, we sort
# the societies into three classes by size.
#
# We will go through the classical fits one by one, to see what problem a multilevel model solves. Then we will see how
# priors that look harmless, and runs that look long enough, can change the answer.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fullcond as fc
from fullcond.tutorials import islands, play, show, solution

SEED = 1

data = islands()
show(data)

# %% [markdown]
# ## The models
#
# ### One line
#
# `from_formula` reads the formulas of R and its package lme4, and `mle()` gives the classical fit. This is R's `lm`.


# %%
def classical(formula, family="gaussian"):
    return fc.Model.from_formula(formula, data, family=family).mle()


line = classical("tools ~ log_pop")
print(line)

# %% [markdown]
# Each unit of log population, which is a factor of 2.7 in people, goes with about 10 more tools, with a standard error
# of 2. Remember that number.
#
# ### An interaction
#
# Does contact change the slope? `a * b` stands for `a + b + a:b`, and the product `a:b` is the change in the slope.

# %%
print(classical("tools ~ log_pop * contact"))

# %% [markdown]
# Ten points cannot say. The societies with much contact are all of about the same size, so `contact` and its product
# with `log_pop` are nearly the same column, and both have huge standard errors.
#
# ### A Poisson regression
#
# Tools are counted, so try $\text{tools}_i \sim \text{Poisson}(\lambda_i)$, with $\log \lambda_i$ linear. This is
# `glm`.

# %%
glm = classical("tools ~ log_pop * contact", "poisson")
print(glm)

# %% [markdown]
# With little contact, a unit of log population multiplies the tools by $e^{0.26} = 1.3$.
#
# ### Indicators, and two steps
#
# So far we have ignored the groups, which is complete pooling. For no pooling, give each group an indicator, and so an
# intercept of its own.

# %%
print(classical("tools ~ 0 + factor(group) + log_pop"))

# %% [markdown]
# To learn about the *population* of groups, an old method takes two steps: estimate each group's intercept, and then
# treat those estimates as data. Their standard deviation is about 5. But the second step forgets that the estimates are
# noisy: they would differ even if the groups did not.
#
# ### A mixed model
#
# `(1 | group)` does both steps at once, with intercepts that are drawn from a normal population. This is `lmer`.

# %%
mixed = fc.Model.from_formula("tools ~ log_pop + (1 | group)", data)
print(mixed.mle())
show(mixed.pooling().round(1))

# %% [markdown]
# The groups differ no more than noise would make them, so the most likely standard deviation between them is exactly
# zero, and `partial` pooling comes out as `complete`. Yet three groups can hardly prove that groups never differ. The
# trouble is that one best value is plugged in. A posterior averages over all the plausible ones.
#
# ### Varying intercepts, in BUGS
#
# $$\text{tools}_i \sim \text{Normal}(a_{j[i]} + b \, x_i, \; \sigma^{-2}), \qquad
# a_j \sim \text{Normal}(\mu_a, \; \sigma_a^{-2}).$$
#
# We start with the priors that course notes often carry from one example to the next: `dnorm(0, 0.01)` for
# coefficients, and `dunif(0, 10)` for standard deviations.

# %%
code = """model {
  mu.a ~ dnorm(0, p)
  b ~ dnorm(0, p)
  sigma.a ~ dunif(0, top)
  sigma ~ dunif(0, top)
  for (j in 1:3) { a[j] ~ dnorm(mu.a, pow(sigma.a, -2)) }
  for (i in 1:10) { tools[i] ~ dnorm(a[group[i]] + b * x[i], pow(sigma, -2)) }
}"""
habitual = fc.Model.from_bugs(code, [data, {"x": data.log_pop, "p": 0.01, "top": 10}])

# %% [markdown]
# ## Derive it yourself
#
# `a[j]` is tutorial 3's group mean, once you have taken the slope's part off each child. This attempt forgets to.

# %%
Q = "(pow(sigma.a, -2) + sum(group == j) / sigma^2)"
attempt = habitual.check("a[j]", f"dnorm((mu.a / sigma.a^2 + sum((group == j) * tools) / sigma^2) / {Q}, {Q})")
print(attempt)

# %%
solution(habitual.explain("a[j]"))

# %% [markdown]
# ## Step through it
#
# Every node has a direct draw. The standard deviations' conditionals are cut off at 10, where their priors end.

# %%
start = {"a": [-50, -50, -50], "b": 10, "mu.a": -50, "sigma.a": 5, "sigma": 9}
steps = habitual.steps(SEED, inits=start)
play(steps, "a[1]", "b")
print(steps.sweeps(1))

# %% [markdown]
# ## Run it

# %%
habitual_fit = habitual.sample(seed=SEED)
print(habitual_fit)

# %% [markdown]
# ## Read the diagnostics
#
# ### What the priors did
#
# The chains have converged, and the slope is about 5. It was 10. The findings under the table say why.

# %%
habitual_fit.plot.prior_posterior(["mu.a", "b", "sigma"])
plt.show()

# %% [markdown]
# The intercept is the number of tools at a log population of zero: in a society of one person. The line puts it at
# $-56$, but a precision of 0.01 is a standard deviation of only 10. The prior drags the intercept up, and the slope has
# to fall to keep the line among the points. Meanwhile `sigma` is pressed against a bound that nobody meant.
#
# No prior is vague in itself, only beside a scale. So centre the predictor, which makes the intercept the tools of a
# middling society, and choose priors that cover the range of the data.

# %%
data["x"] = data.log_pop - data.log_pop.mean()
wide = {"p": 100.0**-2, "top": 50}
intercepts = fc.Model.from_bugs(code, [data, wide]).sample(seed=SEED)
show(intercepts.summary().round(2))

# %% [markdown]
# The slope is back to about 11, and is less certain than `lm` said, since the groups may account for some of the trend.
#
# The Poisson regression has the same trap. Here it is with three priors for its intercept. The first leaves the
# intercept out, and the second was meant to be vague by someone who took 100 for a variance.

# %%
poisson = """model {
  b0 PRIOR
  for (k in 1:3) { b[k] ~ dnorm(0, 1) }
  for (i in 1:10) {
    log(lambda[i]) <- b0 + b[1] * log_pop[i] + b[2] * contact[i] + b[3] * log_pop[i] * contact[i]
    tools[i] ~ dpois(lambda[i])
  }
}"""
poisson_fits = {
    f"b0 {prior}": fc.Model.from_bugs(poisson.replace("PRIOR", prior), data).sample(seed=SEED)
    for prior in ["<- 0", "~ dnorm(0, 100)", "~ dnorm(0, 0.01)"]
}
for prior, fit in poisson_fits.items():
    print(f"{prior:20} gives the slope {fit['b[1]'].mean():.3f}, with sd {fit['b[1]'].std():.3f}")

# %% [markdown]
# Only the third agrees with `glm`'s 0.26. The others are higher, and, worse, at least twice as sure of themselves.
#
# ### What a short run does
#
# Now take the good priors, and run the textbook sampler as one might to save time: one chain of 1,000 draws, after a
# warm-up of 500. Do it eight times.

# %%
good = poisson_fits["b0 ~ dnorm(0, 0.01)"]
short = [good.model.sample(1000, warmup=500, chains=1, plan="textbook", seed=8 * SEED + k) for k in range(8)]

plt.figure(figsize=(6, 3.4), layout="constrained")
plt.axhspan(*np.quantile(good["b[2]"], [0.025, 0.975]), color="0.9", label="the true 95% interval")
for run, fit in enumerate(short, 1):
    plt.plot([run] * 3, np.quantile(fit["b[2]"], [0.025, 0.5, 0.975]), "o-", color="C0", markevery=[1])
plt.xlabel("short run")
plt.ylabel("b[2]: median and 95% interval")
plt.legend()
plt.show()
print("Effective sample sizes:", [round(fit.summary("b[2]").ess_bulk.item()) for fit in short])

# %% [markdown]
# Each run has seen a small part of a long ridge, as in tutorial 4. The intervals are mostly too short, and they
# disagree with one another. Nothing in a table of means would warn you, but the effective sample sizes do.
#
# ## Interpret
#
# Let the slopes vary as well.

# %%
slopes = fc.Model.from_bugs(
    """model {
      mu.a ~ dnorm(0, p)
      mu.b ~ dnorm(0, p)
      sigma.a ~ dunif(0, top)
      sigma.b ~ dunif(0, top)
      sigma ~ dunif(0, top)
      for (j in 1:3) {
        a[j] ~ dnorm(mu.a, pow(sigma.a, -2))
        b[j] ~ dnorm(mu.b, pow(sigma.b, -2))
      }
      for (i in 1:10) { tools[i] ~ dnorm(a[group[i]] + b[group[i]] * x[i], pow(sigma, -2)) }
    }""",
    [data, wide],
).sample(seed=SEED)
slopes.plot.regression("x", by="group", groups=[1, 2, 3])
plt.show()

# %% [markdown]
# The three lines are almost one. The societies of group 2 are nearly of a size, so its slope could be anything.
#
# Is it worth it? The *deviance* is $-2 \log p(\text{data} \mid \text{parameters})$, so less is a closer fit. **DIC** is
# its posterior mean plus a penalty $p_D$, the effective number of parameters, and estimates how badly a model would
# predict new data from the same groups. Differences of 2 or 3 mean little. The counts are one apart, so a normal
# density is close to a probability, and we can rank the Poisson models with the rest.

# %%
fits = {
    "one line": fc.Model.from_formula("tools ~ x", data).sample(seed=SEED),
    "varying intercepts": intercepts,
    "varying intercepts, habitual priors": habitual_fit,
    "varying intercepts and slopes": slopes,
    "Poisson": good,
    "Poisson, varying intercepts": fc.Model.from_formula(
        "tools ~ x * contact + (1 | group)", data, family="poisson"
    ).sample(seed=SEED),
}
dic = fc.compare(fits, criterion="dic")
dic["WinBUGS dic"] = pd.Series({name: fit.dic("winbugs").dic for name, fit in fits.items()})
show(dic[["dic", "p", "WinBUGS dic"]].round(1))

# %% [markdown]
# The two columns are two rules for $p_D$. R2jags takes half the variance of the deviance. WinBUGS takes its mean less
# its value at the posterior means. With ten observations they differ by several points, which is a warning in itself.
#
# By both rules, the varying slopes do worse than one line: they add parameters, and hardly improve the fit. The Poisson
# model with varying intercepts comes first, though not by much. And DIC does not notice that the habitual priors halved
# the slope. It is no substitute for reading the fit.
#
# So larger populations do have more tools, about 10 for each factor of 2.7 in people. Whether contact or the size class
# changes that, ten societies cannot tell us.
#
# ## Exercises
#
# Put your answer in place of each `...`. `fullcond example 5 --solutions` has worked answers.
#
# **1.** In the model with varying slopes, give the conditional of `mu.b`.

# %%
print(slopes.model.check("mu.b", "dnorm(..., ...)"))

# %% [markdown]
# **2.** And that of `b[j]`. It combines tutorial 4's slope with tutorial 3's groups.

# %%
print(slopes.model.check("b[j]", "dnorm(..., ...)"))

# %% [markdown]
# **3.** No coefficient of the Poisson regression is conjugate. Give the log kernel of `b0`, whose prior is
# `dnorm(0, 0.01)`. You may use `lambda`.

# %%
print(good.model.check("b0", log_kernel="..."))
