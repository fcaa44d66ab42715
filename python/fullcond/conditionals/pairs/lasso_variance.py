"""An exponential node as the variance of one normal child, as in the Bayesian lasso."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import ReciprocalInverseGaussianTerms
from fullcond.conditionals.patterns import Child, divided
from fullcond.distributions import Normal, ReciprocalInverseGaussian


class LassoVariance(Conjugacy):
    """v ~ Exponential(r) and y ~ Normal(mu, c / v)  give  1 / v | y ~ InverseGaussian(sqrt(2 r / S), 2 r).

        prior       v^(a - 1) exp(-r v),  where a = 1
        likelihood  (c / v)^(1/2) exp(-S / (2 v)),  where S = c (y - mu)^2
        product     v^(-1/2) exp(-r v - S / (2 v))

    For w = 1 / v, with Jacobian 1 / w^2, that is w^(-3/2) exp(-S w / 2 - r / w), the inverse Gaussian's kernel. Any
    gamma prior whose shape a is (n + 1) / 2, for n children, gives the same power.

    Source: Park and Casella (2008), The Bayesian Lasso, JASA 103, 681-686, where r = lambda^2 / 2.
    """

    prior, likelihood, through = ReciprocalInverseGaussian, Normal, divided("precision")

    def contribution(self, child: Child) -> ReciprocalInverseGaussianTerms:
        square = child.slope * (child.value - child.distribution.mean) ** 2
        return ReciprocalInverseGaussianTerms(power=-1 / 2, rate=0, scale=square / 2)
