"""A beta node in the probabilities of categorical children, such as genotypes."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import BetaTerms
from fullcond.conditionals.patterns import Child, monomials
from fullcond.distributions import Beta, Categorical
from fullcond.expr.formula import Quantity, at, number
from fullcond.expr.functions import equal, length


class BetaCategorical(Conjugacy):
    """theta ~ Beta(a, b) and y ~ Categorical(p)  give  theta | y ~ Beta(a + sum r[y], b + sum s[y]).

    Each p[k] is a multiple of theta^r[k] (1 - theta)^s[k], and their sum does not depend on theta.

        prior       theta^(a - 1) (1 - theta)^(b - 1)
        likelihood  is proportional to  theta^r[y] (1 - theta)^s[y]
        product     theta^(a + sum r[y] - 1) (1 - theta)^(b + sum s[y] - 1)

    Source: It is `BetaMultinomial`, with one trial.
    """

    prior, likelihood, through = Beta, Categorical, monomials("p")

    def contribution(self, child: Child) -> BetaTerms:
        def counted(powers: Quantity) -> Quantity:
            cells = range(1, int(number(length(powers)) or 0) + 1)
            return sum(at(powers, k) * equal(child.value, k) for k in cells)

        return BetaTerms(a=counted(child.slope), b=counted(child.offset))
