"""What a classical fit gives, and how it is printed."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from fullcond.classical.tables import with_fixed


@dataclass(frozen=True, repr=False, eq=False)
class Estimates:
    """The result of `model.mle()`.

    `coef`, `se` and `vcov` are for the fixed effects or, in a BUGS model, all the parameters. `group_sd` and
    `group_cor` are lme4's `VarCorr`, and `family_parameters` has sigma and the like. Of `minus_2_log_likelihood` and
    `reml_criterion`, the one that was not minimised is None. `singular` and `notes` tell of a variance estimated as
    zero, estimates that are infinite or that the data leave open, or an optimiser that stopped early.

    Example:
        >>> found = fc.Model.from_formula("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 4, 5, 9]}).mle()
        >>> found.coef.round(1).to_dict()
        {'(Intercept)': -0.5, 'x': 2.2}
    """

    method: str
    coef: pd.Series[float]
    vcov: pd.DataFrame
    parameter_count: int
    minus_2_log_likelihood: float | None = None
    reml_criterion: float | None = None
    residual_df: int | None = None  # for least squares, whose tests are exact
    family_parameters: dict[str, float] = field(default_factory=dict)
    covariances: dict[str, pd.DataFrame] = field(default_factory=dict)  # lme4's VarCorr, with a key for each term
    effects: dict[str, pd.DataFrame] = field(default_factory=dict)
    is_regression: bool = True
    singular: bool = False
    notes: tuple[str, ...] = ()

    @property
    def se(self) -> pd.Series[float]:
        """The standard errors of `coef`."""
        return pd.Series(np.sqrt(np.diag(self.vcov)), self.coef.index)

    @property
    def sigma(self) -> float | None:
        """The residual standard deviation, if the family has one."""
        return self.family_parameters.get("sigma")

    @property
    def aic(self) -> float | None:
        """Akaike's criterion; None after REML, which cannot compare models with different fixed effects."""
        return None if self.minus_2_log_likelihood is None else self.minus_2_log_likelihood + 2 * self.parameter_count

    @property
    def group_sd(self) -> dict[str, pd.Series[float]]:
        return {term: pd.Series(np.sqrt(np.diag(table)), table.index) for term, table in self.covariances.items()}

    @property
    def group_cor(self) -> dict[str, pd.DataFrame]:
        return {term: self.covariances[term] / np.outer(sd, sd) for term, sd in self.group_sd.items()}

    def fixef(self) -> pd.DataFrame:
        """Estimates, standard errors and their ratios; and, as in R, p-values for a regression with no groups."""
        if not self.is_regression:  # a test against zero would mean nothing for a scale
            return pd.DataFrame({"estimate": self.coef, "se": self.se})
        ratio, is_linear = self.coef / self.se, bool(self.residual_df or (self.covariances and self.sigma))
        table = pd.DataFrame({"estimate": self.coef, "se": self.se, "t" if is_linear else "z": ratio})
        if not self.covariances:
            distance = -np.abs(np.asarray(ratio, float))
            table["p"] = 2 * (stdtr(self.residual_df, distance) if self.residual_df else ndtr(distance))
        return table

    def ranef(self) -> dict[str, pd.DataFrame]:
        """For each grouping factor, the conditional mode of each level's departure from the fixed effects."""
        return {group: table.copy() for group, table in self.effects.items()}

    def group_coef(self) -> dict[str, pd.DataFrame]:
        """lme4's `coef`: for each grouping factor, each level's fixed plus random effects."""
        return with_fixed(self.coef, self.effects)

    def __repr__(self) -> str:
        criteria = {"REML criterion": self.reml_criterion, "-2 log likelihood": self.minus_2_log_likelihood}
        found = [f"{name} {value:.2f}" for name, value in {**criteria, "AIC": self.aic}.items() if value is not None]
        parts = [f"Fitted by {self.method}: {', '.join(found)}"]
        if len(self.coef):
            parts.append(self.fixef().to_string(float_format="{:.5g}".format))
        if self.covariances:
            rows = [
                (term, name, sd, " ".join(f"{value:.2f}" for value in self.group_cor[term].to_numpy()[k, :k]))
                for term, sds in self.group_sd.items()
                for k, (name, sd) in enumerate(sds.items())
            ]
            table = pd.DataFrame(rows, columns=["group", "varies", "sd", "correlations"])
            table = table if any(row[3] for row in rows) else table.drop(columns="correlations")
            parts.append(table.to_string(index=False, float_format="{:.5g}".format))
        if self.family_parameters:
            freedom = f" on {self.residual_df} degrees of freedom" if self.residual_df else ""
            parts.append(", ".join(f"{name} {value:.5g}" for name, value in self.family_parameters.items()) + freedom)
        return "\n\n".join([*parts, *(f"Note: {note}" for note in self.notes)])
