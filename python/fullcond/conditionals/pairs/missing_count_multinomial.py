"""A missing cell of a multinomial vector whose other cells are observed."""

from dataclasses import dataclass

from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.natural_parameters import Terms
from fullcond.conditionals.patterns import Child, shared_cells
from fullcond.distributions import Binomial, Distribution, MissingCount, Multinomial
from fullcond.expr.formula import Quantity


@dataclass(frozen=True)
class SplitTerms(Terms):
    """The child multiplies the kernel by own^z other^(n - z) / (z! (n - z)!)."""

    family = MissingCount
    own: Quantity
    other: Quantity
    n: Quantity
    children: Quantity

    @classmethod
    def of(cls, prior: Distribution) -> Terms:
        return cls(0, 0, 0, 0)

    @property
    def child_count(self) -> Quantity:
        return self.children

    def distribution(self) -> Distribution:
        return Binomial(self.own / (self.own + self.other), self.n)


class MissingCountMultinomial(Conjugacy):
    """(z, m - z, ...) ~ Multinomial(p, n)  gives  z | m ~ Binomial(p[1] / (p[1] + p[2]), m).

        likelihood  is proportional to  p[1]^z p[2]^(m - z) / (z! (m - z)!)

    The missing cells share what the observed ones leave of n, so the last of them follows from the others.

    Source: Tanner and Wong (1987), JASA 82, 528-540, split the first cell of the linkage model in this way.
    """

    prior, likelihood, through = MissingCount, Multinomial, shared_cells("p")

    def contribution(self, child: Child) -> SplitTerms:
        own, other = child.slope
        return SplitTerms(own, other, n=child.offset, children=1)
