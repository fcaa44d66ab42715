"""A standard deviation whose square scales the covariance matrix of multivariate normal children."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import RootInverseGammaTerms
from fullcond.conditionals.patterns import Child, divided_twice
from fullcond.distributions import MultivariateNormal, RootInverseGamma
from fullcond.expr.functions import length, quadratic


class StandardDeviationVectorNormal(Conjugacy):
    """s ~ Uniform(0, A) and y ~ Normal(mu, C / s^2)  give  1 / s^2 | y ~ Gamma((sum K - 1) / 2, S / 2), for s below A.

    With K elements in y, and d = y - mu:

        prior       s^(-2 a - 1) exp(-b / s^2),  which is constant for a = -1/2 and b = 0
        likelihood  is proportional to  s^(-K) exp(-d' C d / (2 s^2))
        product     s^(-2 (a + sum K / 2) - 1) exp(-(b + S / 2) / s^2),  where S = sum d' C d

    Source: It is `GammaVectorNormal`, for the precision 1 / s^2.
    """

    prior, likelihood, through = RootInverseGamma, MultivariateNormal, divided_twice("precision")

    def contribution(self, child: Child) -> RootInverseGammaTerms:
        d = child.value - child.distribution.mean
        return RootInverseGammaTerms(shape=length(d) / 2, scale=quadratic(d, child.slope) / 2)
