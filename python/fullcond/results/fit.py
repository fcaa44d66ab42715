"""The result of sampling. Nothing is computed until it is asked for, and heavy libraries are imported only then."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fullcond.classical.tables import FormulaTables
from fullcond.dataflow.tables import Floats
from fullcond.engine.draws import Draws
from fullcond.engine.driver import Run
from fullcond.engine.sampler import Sampler
from fullcond.results import criteria, tables
from fullcond.results.arguments import one_of, probability
from fullcond.results.chain_checks import FATAL, chain_findings
from fullcond.results.diagnostics import Diagnostics, diagnose
from fullcond.results.finding import Finding
from fullcond.results.history import Checkpoint, Settings
from fullcond.results.labels import Labels
from fullcond.results.parts import Part, names_of, parts_of
from fullcond.results.prior_checks import prior_findings
from fullcond.results.summary import summarise

if TYPE_CHECKING:
    import pandas as pd

Names = str | Iterable[str] | None


class Fit(FormulaTables):
    """Draws from a model's posterior. It never changes: `extend` gives a new one.

    Wherever a method takes names, each may be a node (`"b"`), some of its elements (`"B[1,2]"`, `"B[,1]"`),
    `"deviance"`, or a BUGS expression (`"b[2] > 0"`). With no names it takes all that was kept.
    """

    def __init__(
        self,
        model: Any,
        draws: Draws,
        settings: Settings,
        stop: Run | Checkpoint,
        sampler: Sampler | None = None,
        diagnostics: Diagnostics | None = None,
    ) -> None:
        self.model, self._draws, self._settings, self._stop, self._sampler = model, draws, settings, stop, sampler
        self._known = diagnostics
        self.chains, self.draws = draws.values.shape[:2]
        self.seed, self.warmup, self.thin = settings.seed, settings.warmup, settings.thin

    def __getitem__(self, name: str) -> Floats:
        """Draws of shape (chain, draw, *the node's shape). Those that the fit itself holds are read-only."""
        return Part.named(self._draws, name).values

    def __iter__(self) -> Any:
        """The names of the nodes that were kept."""
        return (part.title for part in parts_of(self._draws, None))

    def __contains__(self, name: object) -> bool:
        return name == "deviance" or name in self._draws.graph.variables

    def __repr__(self) -> str:
        return tables.fit_text(self)

    @property
    def _shown(self) -> tuple[str, ...]:
        """A formula or a Stan program says which nodes its reader wants."""
        return tuple(getattr(self.model, "shown", ())) if self._draws.is_whole else ()

    def _parts(self, names: Names) -> list[Part]:
        return parts_of(self._draws, (self._shown or None) if names is None else names)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return self._known or diagnose(self._draws.values)

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self._draws.graph)

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint.of(self._stop, self._draws, self.thin) if isinstance(self._stop, Run) else self._stop

    @cached_property
    def _chain_findings(self) -> list[Finding]:
        return list(chain_findings(self._draws, self._diagnostics, self._checkpoint.steps, self._settings))

    @cached_property
    def _prior_findings(self) -> list[Finding]:
        return list(prior_findings(self._draws, self._checkpoint.states[0]))

    @property
    def converged(self) -> bool:
        """Whether every kept node has R-hat below 1.01 and enough effective draws, and every step has worked.

        Enough is 400, or 1,000 if `sample` was left to choose the length.
        """
        return not any(finding.kind in FATAL for finding in self._chain_findings)

    @property
    def warnings(self) -> list[Finding]:
        """What is wrong with the chains or doubtful about the priors, each with its nodes and a remedy."""
        return self._chain_findings + self._prior_findings

    def summary(
        self, names: Names = None, *, prob: float = 0.95, hdi: bool = False, labels: bool = False
    ) -> pd.DataFrame:
        """A row for each element: mean, sd, quantiles, Monte Carlo error, effective sample sizes and R-hat.

        The outer quantiles bound the equal-tailed interval of probability `prob`. `hdi` adds the highest-density
        interval, and `labels` a column with the words that the indices stand for.
        """
        import pandas as pd

        parts = self._parts(names)
        is_all_kept = names is None and not self._shown
        columns = summarise(parts, probability("prob", prob), hdi, self._diagnostics if is_all_kept else None)
        frame = pd.DataFrame(columns, index=names_of(parts))
        if labels:
            frame.insert(0, "label", self.labels(names))
        return frame

    def labels(self, names: Names = None) -> list[str]:
        """For each element, the words of the text columns that index it; empty where there are none."""
        return [label for part in self._parts(names) for label in part.labels(self._labels)]

    def table(self, names: Names = None, *, style: str = "fullcond") -> str:
        """What `print(fit)` shows, with no row left out; or, with `style="r2jags"`, what R2jags would print."""
        if one_of("style", style, ("fullcond", "r2jags")) == "r2jags":
            return tables.r2jags_text(self, names)
        return tables.fit_text(self, names, most_rows=float("inf"))

    def dic(self, rule: str = "r2jags") -> criteria.Dic:
        """The deviance information criterion, with pD by the rule of "r2jags" (variance) or "winbugs" (plug-in)."""
        return criteria.dic(self._draws, one_of("rule", rule, criteria.DIC_RULES))

    def waic(self) -> criteria.Waic:
        """The widely applicable information criterion: `.waic`, `.p`, `.elpd`, `.se`, `.pointwise`."""
        return criteria.waic(self._draws)

    def loo(self) -> criteria.Loo:
        """Leave-one-out cross-validation: `.looic`, `.p`, `.elpd`, `.se`, `.pointwise`, `.pareto_k`. Needs ArviZ."""
        return criteria.loo(self._draws)
