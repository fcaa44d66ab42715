# %% [markdown]
# ## Solutions
#
# **1.** It is the logarithm of the weight that is normal. The density's factor of 1 / weight has no unknown in it.

# %%
answer = """Q <- 1 + N / sigma^2
b.Intercept ~ dnorm((4 + sum(log(weight) - mu + b.Intercept) / sigma^2) / Q, Q)"""
print(model.check("b.Intercept", answer))

# %% [markdown]
# **2.** A row at time $t$ measures the rate with precision $t^2 / \sigma^2$, so the day of hatching says nothing of it.

# %%
answer = """Q <- 100 + sum(Time^2) / sigma^2
b.Time ~ dnorm(sum(Time * (log(weight) - mu + b.Time * Time)) / sigma^2 / Q, Q)"""
print(model.check("b.Time", answer))

# %% [markdown]
# **3.** The same, over one chick's rows, and with the population of chicks as the prior.

# %%
answer = """Q <- 1 / sd.Chick^2 + sum((Chick == 1) * Time^2) / sigma^2
u.Chick[1] ~ dnorm(sum((Chick == 1) * Time * (log(weight) - mu + u.Chick[1] * Time)) / sigma^2 / Q, Q)"""
print(model.check("u.Chick[1]", answer))
