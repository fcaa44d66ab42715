"""A gamma node as the shape of inverse Gaussian children."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import GammaTerms
from fullcond.conditionals.patterns import Child, scaled
from fullcond.distributions import Gamma, InverseGaussian


class GammaInverseGaussian(Conjugacy):
    """theta ~ Gamma(a, b) and y ~ InverseGaussian(mu, c theta)  give  theta | y ~ Gamma(a + n / 2, b + S / 2).

        prior       theta^(a - 1) exp(-b theta)
        likelihood  is proportional to  theta^(1/2) exp(-c theta (y / mu - 1)^2 / (2 y))
        product     theta^(a + n / 2 - 1) exp(-(b + S / 2) theta),  where S = sum c (y / mu - 1)^2 / y

    Source: It is `GammaNormal`, with (y / mu - 1)^2 / y for the squared error.
    """

    prior, likelihood, through = Gamma, InverseGaussian, scaled("shape")

    def contribution(self, child: Child) -> GammaTerms:
        y, mu = child.value, child.distribution.mean
        return GammaTerms(shape=1 / 2, rate=child.slope * (y / mu - 1) ** 2 / y / 2)
