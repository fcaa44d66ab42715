"""A model and its data, in two forms: BUGS text for a sampler, and a density for quadrature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .statements import log_density


@dataclass(frozen=True)
class Case:
    """The unknowns in `priors` are judged. Any others are integrated out by `marginal`."""

    priors: Sequence[str]  # statements, with at most three unknowns
    rows: Sequence[str]  # statements for each `y[i]`
    data: dict
    others: Sequence[str] = ()  # any BUGS text
    marginal: Callable | None = None  # from the values by name to the log likelihood, in place of that of `rows`

    @property
    def code(self):
        loop = f"for (i in 1:{len(self.data['y'])}) {{ {'; '.join(self.rows)} }}"
        return "\n  ".join(["model {", *self.priors, *self.others, loop]) + "\n}\n"

    @property
    def arrays(self):
        return {name: np.asarray(x, float) for name, x in self.data.items()}

    def log_joint(self, unknowns):
        """At many points. Each unknown is a column, so that it broadcasts over the rows."""
        values = {**self.arrays, "i": np.arange(1, len(self.data["y"]) + 1), **unknowns}
        log_prior = log_density(self.priors, values)
        log_likelihood = self.marginal(values) if self.marginal else log_density(self.rows, values)
        return log_prior.sum(axis=-1) + log_likelihood.sum(axis=-1)
