"""The Bayesian lasso written with a precision, which has an inverse gamma prior."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import InverseGaussianTerms
from fullcond.conditionals.patterns import Child, scaled
from fullcond.distributions import InverseGaussian, Normal


class LassoPrecision(Conjugacy):
    """w ~ InverseGamma(1, r) and y ~ Normal(mu, c w)  give  w | y ~ InverseGaussian(sqrt(2 r / S), 2 r).

        prior       w^(-2) exp(-r / w)
        likelihood  (c w)^(1/2) exp(-S w / 2),  where S = c (y - mu)^2
        product     w^(-3/2) exp(-S w / 2 - r / w)

    Source: It is `LassoVariance`, for w = 1 / v.
    """

    prior, likelihood, through = InverseGaussian, Normal, scaled("precision")

    def contribution(self, child: Child) -> InverseGaussianTerms:
        square = child.slope * (child.value - child.distribution.mean) ** 2
        return InverseGaussianTerms(power=1 / 2, rate=square / 2, scale=0)
