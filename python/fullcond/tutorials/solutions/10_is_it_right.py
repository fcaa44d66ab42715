# %% [markdown]
# ## Solutions
#
# **1.** Each child multiplies the kernel by $\theta^{-1} e^{-\log(y_i / c) / \theta}$. There are no halves this time.

# %%
print(losses().check("theta", "dinvgamma(a + n, b + sum(log(y / c)))"))

# %% [markdown]
# **2.** The reciprocal of $\theta$ is gamma, with our scale as its *rate*.


# %%
def draw(s, rng):
    return 1 / rng.gamma(s["a"] + s["n"], 1 / (s["b"] + np.log(s["y"] / s["c"]).sum()))


print(losses().check("theta", draw=draw))

# %% [markdown]
# **3.** The pair's arithmetic is done on formulas and not on numbers, which is why it needs `log` and not `np.log`.

# %%
from fullcond.extend import Pareto, log


class InverseGammaPareto(Conjugacy):
    prior, likelihood, through = InverseGamma, Pareto, divided("shape")

    def contribution(self, child):
        return InverseGammaTerms(shape=1, scale=child.slope * log(child.value / child.distribution.minimum))


print(losses().check_pair("theta"))
