"""A gamma node that scales the covariance matrix of a multivariate normal child, as in the group lasso."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import ReciprocalInverseGaussianTerms
from fullcond.conditionals.patterns import Child, divided
from fullcond.distributions import MultivariateNormal, ReciprocalInverseGaussian
from fullcond.expr.functions import length, quadratic


class GroupLassoVariance(Conjugacy):
    """v ~ Gamma((K + 1) / 2, r) and y ~ Normal(mu, C / v)  give  1 / v | y ~ InverseGaussian(sqrt(2 r / S), 2 r).

    With K elements in y, and d = y - mu:

        prior       v^((K - 1) / 2) exp(-r v)
        likelihood  is proportional to  v^(-K / 2) exp(-S / (2 v)),  where S = d' C d
        product     v^(-1/2) exp(-r v - S / (2 v))

    Source: The product is that of `LassoVariance`.
    """

    prior, likelihood, through = ReciprocalInverseGaussian, MultivariateNormal, divided("precision")

    def contribution(self, child: Child) -> ReciprocalInverseGaussianTerms:
        d = child.value - child.distribution.mean
        return ReciprocalInverseGaussianTerms(power=-length(d) / 2, rate=0, scale=quadratic(d, child.slope) / 2)
