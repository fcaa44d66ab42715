"""An inverse gamma node as the variance of the logs of log-normal children."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import InverseGammaTerms
from fullcond.conditionals.patterns import Child, divided
from fullcond.distributions import InverseGamma, LogNormal
from fullcond.expr.functions import log


class InverseGammaLogNormal(Conjugacy):
    """v ~ InverseGamma(a, b) and y ~ LogNormal(mu, c / v)  give  v | y ~ InverseGamma(a + n / 2, b + S / 2).

        prior       v^(-a - 1) exp(-b / v)
        likelihood  (c / v)^(1/2) exp(-c (log y - mu)^2 / (2 v)) / y
        product     v^(-(a + n / 2) - 1) exp(-(b + S / 2) / v),  where S = sum c (log y - mu)^2

    Source: A case of `InverseGammaNormal`, with log y for the data.
    """

    prior, likelihood, through = InverseGamma, LogNormal, divided("precision")

    def contribution(self, child: Child) -> InverseGammaTerms:
        return InverseGammaTerms(shape=1 / 2, scale=child.slope * (log(child.value) - child.distribution.mean) ** 2 / 2)
