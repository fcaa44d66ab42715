"""lme4's three tables, with the data's own labels: for a posterior here, and for a likelihood fit in `estimates`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fullcond.errors import FullcondError

if TYPE_CHECKING:
    import pandas as pd

    from fullcond.dataflow.tables import Floats
    from fullcond.language.lme4.design import Design


def design_of(model: Any, asked: str) -> Design:
    design: Design | None = model.regression
    if design is None:
        raise FullcondError(f"`{asked}` is for a model made by `Model.from_formula`, whose terms have names.")
    return design


def by_group(design: Design, effects: Sequence[Floats]) -> dict[str, pd.DataFrame]:
    """A table for each grouping factor, of its levels by the coefficients that vary with it."""
    import pandas as pd

    tables: dict[str, pd.DataFrame] = {}
    for term, values in zip(design.varying, effects, strict=True):
        table = tables.setdefault(term.group, pd.DataFrame(index=pd.Index(term.levels, name=term.group)))
        for name, column in zip(term.names, np.reshape(values, (len(term.levels), -1)).T, strict=True):
            table[name] = table.get(name, 0.0) + column
    return tables


def with_fixed(fixed: pd.Series[float], varying: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each level's own coefficients: what is common to all levels, plus its departure from that."""

    def tables() -> Iterator[tuple[str, pd.DataFrame]]:
        for group, table in varying.items():
            names = [*(name for name in table.columns if name not in fixed.index), *fixed.index]
            yield group, table.reindex(columns=names, fill_value=0.0) + fixed.reindex(names, fill_value=0.0)

    return dict(tables())


class FormulaTables:
    """The methods of `Fit` for a model that was made from a formula."""

    if TYPE_CHECKING:
        model: Any

        def __getitem__(self, name: str) -> Floats: ...
        def summary(self, names: Any = None) -> pd.DataFrame: ...

    def fixef(self) -> pd.DataFrame:
        """The posterior summary of the fixed effects, with a row for each column of `model.design`."""
        design = design_of(self.model, "fixef()")
        return self.summary([term.node for term in design.fixed]).set_axis(design.names)

    def ranef(self) -> dict[str, pd.DataFrame]:
        """For each grouping factor, the posterior mean of each level's departure from the fixed effects."""
        design = design_of(self.model, "ranef()")
        return by_group(design, [self[term.node].mean(axis=(0, 1)) for term in design.varying])

    def group_coef(self) -> dict[str, pd.DataFrame]:
        """lme4's `coef`: for each grouping factor, the posterior mean of each level's fixed plus random effects."""
        import pandas as pd

        design = design_of(self.model, "group_coef()")
        means = [mean for term in design.fixed for mean in self[term.node].mean(axis=(0, 1)).ravel()]
        return with_fixed(pd.Series(means, design.names, float), self.ranef())
