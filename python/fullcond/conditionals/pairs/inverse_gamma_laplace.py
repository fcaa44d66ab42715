"""An inverse gamma node as the scale of double exponential children."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import InverseGammaTerms
from fullcond.conditionals.patterns import Child, divided
from fullcond.distributions import InverseGamma, Laplace
from fullcond.expr.functions import absolute


class InverseGammaLaplace(Conjugacy):
    """s ~ InverseGamma(a, b) and y ~ Laplace(mu, c / s)  give  s | y ~ InverseGamma(a + n, b + sum c |y - mu|).

        prior       s^(-a - 1) exp(-b / s)
        likelihood  c exp(-c |y - mu| / s) / (2 s)
        product     s^(-(a + n) - 1) exp(-(b + sum c |y - mu|) / s)

    Source: A case of `GammaLaplace`, for the rate 1 / s.
    """

    prior, likelihood, through = InverseGamma, Laplace, divided("rate")

    def contribution(self, child: Child) -> InverseGammaTerms:
        return InverseGammaTerms(shape=1, scale=child.slope * absolute(child.value - child.distribution.mean))
