"""An inverse gamma node that scales the covariance matrix of multivariate normal children."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import InverseGammaTerms
from fullcond.conditionals.patterns import Child, divided
from fullcond.distributions import InverseGamma, MultivariateNormal
from fullcond.expr.functions import length, quadratic


class InverseGammaVectorNormal(Conjugacy):
    """v ~ InverseGamma(a, b) and y ~ Normal(mu, C / v)  give  v | y ~ InverseGamma(a + sum K / 2, b + sum d' C d / 2).

    With K elements in y, and d = y - mu:

        prior       v^(-a - 1) exp(-b / v)
        likelihood  det(C / v)^(1/2) exp(-d' C d / (2 v))    is proportional to  v^(-K / 2) exp(-d' C d / (2 v))
        product     v^(-(a + sum K / 2) - 1) exp(-(b + sum d' C d / 2) / v)

    The covariance is v inverse(C). The coefficients of a regression are such a child under the normal-inverse-gamma
    prior, and under Zellner's g-prior, where C = X'X / g.

    Source: It is `GammaVectorNormal`, for the precision 1 / v.
    """

    prior, likelihood, through = InverseGamma, MultivariateNormal, divided("precision")

    def contribution(self, child: Child) -> InverseGammaTerms:
        d = child.value - child.distribution.mean
        return InverseGammaTerms(shape=length(d) / 2, scale=quadratic(d, child.slope) / 2)
