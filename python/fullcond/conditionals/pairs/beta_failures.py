"""A beta node as the probability of failure of binomial or Bernoulli children."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import BetaTerms
from fullcond.conditionals.patterns import Child, complement
from fullcond.distributions import Beta, Binomial


class BetaFailures(Conjugacy):
    """theta ~ Beta(a, b) and y ~ Binomial(1 - theta, n)  give  theta | y ~ Beta(a + sum (n - y), b + sum y).

        prior       theta^(a - 1) (1 - theta)^(b - 1)
        likelihood  is proportional to  (1 - theta)^y theta^(n - y)
        product     theta^(a + sum (n - y) - 1) (1 - theta)^(b + sum y - 1)

    The specificity of a test is such a node, for the positive results among the healthy.

    Source: It is `BetaBinomial`, with n - y for the data.
    """

    prior, likelihood, through = Beta, Binomial, complement("p")

    def contribution(self, child: Child) -> BetaTerms:
        return BetaTerms(a=child.distribution.n - child.value, b=child.value)
