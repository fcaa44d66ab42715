# %% [markdown]
# ## Solutions
#
# **1.** Given `v`, this is a regression on the predictor `v`. Changing both signs changes nothing, so `(-u, -v)` is a
# mode too. The conditional mean of `u` has the sign of `v`, so a Gibbs sampler hardly ever crosses.

# %%
print(product.check("u", "dnorm(t * v * sum(y) / (p + n * t * v^2), p + n * t * v^2)"))

# %% [markdown]
# **2.** `mu` is now a child of `tau`, and adds a half to the shape and $k \mu^2 / 2$ to the rate. Integrating `tau` out
# leaves a power of that rate, which is one quadratic in $\mu$. That is a $t$ density, with one mode. A conflict between
# prior and data widens it, and cannot split it.

# %%
print(linked.check("tau", "dgamma(a + (n + 1) / 2, b + (sum((y - mu)^2) + k * mu^2) / 2)"))

# %% [markdown]
# **3.** Its only child is `mu`. Near 500 the conditional mean of `w` is about $4 / 253$, so the prior's standard
# deviation grows eightfold, and it lets go.

# %%
print(heavy.check("w", "dgamma((k + 1) / 2, (k + p * mu^2) / 2)"))
