"""A beta node in the cell probabilities of multinomial children, as in genetic linkage."""

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import BetaTerms
from fullcond.conditionals.patterns import Child, monomials
from fullcond.distributions import Beta, Multinomial
from fullcond.expr.formula import Quantity, at, number
from fullcond.expr.functions import length


class BetaMultinomial(Conjugacy):
    """theta ~ Beta(a, b) and y ~ Multinomial(p, n)  give  theta | y ~ Beta(a + sum r[k] y[k], b + sum s[k] y[k]).

    Each p[k] is a multiple of theta^r[k] (1 - theta)^s[k], and their sum does not depend on theta.

        prior       theta^(a - 1) (1 - theta)^(b - 1)
        likelihood  is proportional to the product of theta^(r[k] y[k]) (1 - theta)^(s[k] y[k])
        product     theta^(a + sum r[k] y[k] - 1) (1 - theta)^(b + sum s[k] y[k] - 1)

    In genetic linkage the cell 1/2 + theta / 4 is no monomial, so data augmentation splits it into two that are.

    Source: Tanner and Wong (1987), JASA 82, 528-540, augment the linkage model in this way.
    """

    prior, likelihood, through = Beta, Multinomial, monomials("p")

    def contribution(self, child: Child) -> BetaTerms:
        def counted(powers: Quantity) -> Quantity:
            cells = range(1, int(number(length(powers)) or 0) + 1)
            return sum(at(powers, k) * at(child.value, k) for k in cells)

        return BetaTerms(a=counted(child.slope), b=counted(child.offset))
