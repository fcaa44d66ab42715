"""The result of sampling. Nothing is computed until it is asked for, and heavy libraries are imported only then."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from fullcond.arguments import Names, count, one_of, probability
from fullcond.classical.tables import by_group, with_fixed
from fullcond.indexing import Floats
from fullcond.plan.plan import Plan
from fullcond.results import tables
from fullcond.results.comparing import criteria
from fullcond.results.comparing.evidence import Evidence, evidence
from fullcond.results.findings import Finding
from fullcond.results.parts import Part, names_of, parts_of
from fullcond.results.posterior import Posterior
from fullcond.results.summary import effect_intervals, summarise
from fullcond.run.driver import driving
from fullcond.spec import ModelSpec

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd
    from numpy.typing import NDArray

    from fullcond.results.plots import Plots
    from fullcond.results.predictive.contrasts import Contrast
    from fullcond.results.predictive.expected import Expectation

FilePath = str | os.PathLike[str]


class _Markdown(Protocol):
    @property
    def markdown(self) -> str: ...


class _Explainable(Protocol):
    """What a fit needs of `Model`, which this module cannot name, since a model makes fits."""

    def explain(self) -> _Markdown: ...

    def plan(self, kind: str) -> Plan: ...


_Model = TypeVar("_Model", bound=_Explainable)


class Fit(Generic[_Model]):
    """Draws from a model's posterior. It never changes: `extend` gives a new one.

    Wherever a method takes names, each may be a node (`"b"`), some of its elements (`"B[1,2]"`, `"B[,1]"`, or by
    label `"theta['A']"`), `"deviance"`, or a BUGS expression (`"b[2] > 0"`). The methods' examples use these two fits.

    Examples:
        >>> import fullcond as fc
        >>> from fullcond import examples
        >>> fit = fc.Model.from_bugs(*examples.files("schools")).sample(1000, seed=1)
        >>> rows = {"y": [1, 3, 2, 6, 7, 9, 4, 4, 6], "x": [1, 2, 3] * 3, "g": list("aaabbbccc")}
        >>> mixed = fc.Model.from_formula("y ~ x + (1 | g)", rows).sample(1000, seed=1)
    """

    def __init__(self, model: _Model, posterior: Posterior) -> None:
        self.model, self.posterior = model, posterior
        self.chains, self.draws = posterior.chains, posterior.length
        settings = posterior.settings
        self.seed, self.warmup, self.thin = settings.seed, settings.warmup, settings.thin

    def __getitem__(self, name: str) -> Floats:
        """Draws of shape (chain, draw, *the node's shape). Those that the fit itself holds are read-only.

        Args:
            name: A node, some of its elements, or an expression.

        Examples:
            >>> fit["theta"].shape, fit["theta[1] > theta[2]"].shape
            ((4, 1000, 8), (4, 1000))
        """
        return Part.named(self.posterior.draws, name).values

    def __iter__(self) -> Iterator[str]:
        """The names of the nodes that were kept."""
        return (part.title for part in parts_of(self.posterior.draws, None))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name == "deviance" or name in self.posterior.draws.graph.variables)

    def __repr__(self) -> str:
        return tables.fit_text(self.posterior)

    @property
    def converged(self) -> bool:
        """Whether every kept node has R-hat below 1.01 and enough effective draws, and every step has worked.

        Enough is 400, or 1,000 if `sample` was left to choose the length.
        """
        return self.posterior.converged

    @property
    def warnings(self) -> list[Finding]:
        """What is wrong with the chains or doubtful about the priors, each with its nodes and a remedy."""
        return self.posterior.findings

    def summary(
        self, names: Names = None, *, prob: float = 0.95, hdi: bool = False, labels: bool = False
    ) -> pd.DataFrame:
        """A row for each element: mean, sd, quantiles, Monte Carlo error, effective sample sizes and R-hat.

        Args:
            names: The nodes, elements or expressions; by default, all that were kept.
            prob: The probability of the equal-tailed interval that the outer quantiles bound.
            hdi: Whether to add the highest-density interval.
            labels: Whether to add a column with the words that the indices stand for.

        Examples:
            >>> list(fit.summary("mu", prob=0.9))
            ['mean', 'sd', '5%', '25%', '50%', '75%', '95%', 'mcse', 'ess_bulk', 'ess_tail', 'rhat']
        """
        import pandas as pd

        parts = self.posterior.parts(names)
        known = self.posterior.diagnostics if names is None else self.posterior.known_diagnostics
        columns = summarise(parts, probability("prob", prob), hdi, known)
        frame = pd.DataFrame(columns, index=names_of(parts))
        if labels:
            frame.insert(0, "label", self.labels(names))
        return frame

    def labels(self, names: Names = None) -> list[str]:
        """For each element, the words of the text columns that index it; empty where there are none.

        Args:
            names: The nodes, elements or expressions; by default, all that were kept.

        Examples:
            >>> fit.labels("theta[1:2]")
            ['A', 'B']
        """
        return [label for part in self.posterior.parts(names) for label in part.labels(self.posterior.labels)]

    def table(self, names: Names = None, *, style: str = "fullcond", prob: float = 0.95, hdi: bool = False) -> str:
        """What `print(fit)` shows, with no row left out.

        Args:
            names: The nodes, elements or expressions; by default, all that were kept.
            style: "fullcond", or "r2jags" for what R2jags would print.
            prob: The probability of the equal-tailed interval.
            hdi: Whether to add the highest-density interval.

        Examples:
            >>> print(fit.table(["mu", "tau"]))
            4 chains of 1,000 draws, ...
        """
        if one_of("style", style, ("fullcond", "r2jags")) == "r2jags":
            return tables.r2jags_text(self.posterior, names)
        return tables.fit_text(self.posterior, names, float("inf"), probability("prob", prob), bool(hdi))

    def fixef(self) -> pd.DataFrame:
        """The posterior summary of the fixed effects, with a row for each column of `model.design`.

        Examples:
            >>> list(mixed.fixef().index)
            ['(Intercept)', 'x']
        """
        design = self.posterior.spec.formula_design("fixef()")
        nodes = [term.node for term in design.fixed]
        return self.summary(nodes).set_axis(design.names) if nodes else self.summary().iloc[:0]

    def ranef(self, prob: float | None = None) -> dict[str, pd.DataFrame]:
        """For each grouping factor, the posterior mean of each level's departure from the fixed effects.

        Args:
            prob: The probability of an interval. With it, there is a row for each level and coefficient, with the mean,
                the sd and the ends of the interval.

        Examples:
            >>> list(mixed.ranef()["g"].index), list(mixed.ranef(0.9)["g"])
            (['a', 'b', 'c'], ['mean', 'sd', '5%', '95%'])
        """
        design = self.posterior.spec.formula_design("ranef()")
        if prob is not None:
            return effect_intervals(design, [self[term.node] for term in design.varying], probability("prob", prob))
        return by_group(design, [self[term.node].mean(axis=(0, 1)) for term in design.varying])

    def group_coef(self) -> dict[str, pd.DataFrame]:
        """lme4's `coef`: for each grouping factor, the posterior mean of each level's fixed plus random effects.

        Examples:
            >>> list(mixed.group_coef()["g"].columns)
            ['(Intercept)', 'x']
        """
        import pandas as pd

        design = self.posterior.spec.formula_design("group_coef()")
        means = [mean for term in design.fixed for mean in self[term.node].mean(axis=(0, 1)).ravel()]
        return with_fixed(pd.Series(means, design.names, float), self.ranef())

    def dic(self, rule: str = "r2jags") -> criteria.Dic:
        """The deviance information criterion: `.dic` and `.pd`.

        Args:
            rule: How pD is found: "r2jags" (from the variance of the deviance) or "winbugs" (plug-in).

        Examples:
            >>> effective_parameters = fit.dic("winbugs").pd
        """
        return criteria.dic(self.posterior.draws, one_of("rule", rule, criteria.DIC_RULES))

    def log_likelihood(self, data: Any = None) -> Floats:
        """The log likelihood of each observation at each draw, as (chain, draw, observation).

        A censored value counts by its interval, and a vector by its observed elements. Nodes that belong to one
        observation alone, such as its label or its own effect, are integrated out.

        Args:
            data: Held-out rows to score in place of the fitted ones, as for `predict` but with their responses.

        Examples:
            >>> mixed.log_likelihood({"y": [5, 8], "x": [2, 3], "g": ["a", "b"]}).shape
            (4, 1000, 2)
        """
        from fullcond.results.pointwise.scoring import log_likelihood_of

        return log_likelihood_of(self.posterior, data)

    def waic(self) -> criteria.Waic:
        """The widely applicable information criterion: `.waic`, `.p`, `.elpd`, `.se`, `.pointwise`.

        Examples:
            >>> len(fit.waic().pointwise)
            8
        """
        return criteria.waic(self.posterior.draws, self.posterior.spec.data).from_fit(self.converged)

    def loo(
        self,
        *,
        response: str | None = None,
        refit: bool = False,
        cores: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> criteria.Loo:
        """Leave-one-out cross-validation: `.looic`, `.p`, `.elpd`, `.se`, `.pointwise`, `.pareto_k`. Needs ArviZ.

        Args:
            response: In a model of several, the one to score, given the others.
            refit: Whether to fit the model again without each observation whose Pareto k is high.
            cores: As for `kfold`.
            executor: As for `kfold`.
            progress: As for `kfold`.

        Examples:
            >>> len(fit.loo().pareto_k)
            8
        """
        from fullcond.results.comparing.refitting import Refitter

        with driving(cores, executor, progress, "refits") as driver:
            exact = Refitter(self.posterior, type(self.model), driver).left_out if refit else None
            found = criteria.loo(self.posterior.draws, self.posterior.spec.data, response, exact)
        return found.from_fit(self.converged)

    def kfold(
        self,
        k: int = 10,
        by: Any = None,
        *,
        response: str | None = None,
        seed: Any = 0,
        cores: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> criteria.Kfold:
        """Cross-validation by refitting: the fields of `loo`, and `.folds`.

        Args:
            k: The number of folds. With fewer rows or groups than this, each is a fold.
            by: Groups to hold out whole: a column's name, a loop's counter, or an array with a value for each row.
            response: In a model of several, the one to hold out and score.
            seed: Fixes the folds, which are then the same for every model of these data.
            cores: As for `Model.sample`.
            executor: Any `concurrent.futures.Executor`, which gets each refit as a job.
            progress: As for `Model.sample`.

        Examples:
            >>> len(fit.kfold(2).pointwise)
            8
        """
        from fullcond.results.comparing.refitting import Refitter

        with driving(cores, executor, progress, "refits") as driver:
            return Refitter(self.posterior, type(self.model), driver).kfold(k, by, response, seed)

    def sensitivity(self, names: Names = None, *, priors: Names = None) -> pd.DataFrame:
        """How far each posterior moves when the prior or the likelihood is raised to a power. Needs ArviZ.

        From 0.05 on, a value in `prior` or `likelihood` counts as sensitive; `diagnosis` says what that means.

        Args:
            names: The nodes, elements or expressions; by default, the top-level parameters.
            priors: The nodes whose priors are scaled; by default, the top-level parameters.

        Examples:
            >>> list(fit.sensitivity().index)
            ['mu', 'tau']
        """
        from fullcond.results.comparing.sensitivity import sensitivity

        return sensitivity(self.posterior, names, priors)

    def evidence(self) -> Evidence:
        """The marginal likelihood of the data: `.log`, and its Monte Carlo standard error `.se`.

        It needs proper priors, and is refused where importance sampling cannot be trusted.

        Examples:
            >>> counts = fc.Model.from_bugs("model { p ~ dbeta(1, 1); y ~ dbin(p, 9) }", {"y": 4}).sample(seed=1)
            >>> round(counts.evidence().log, 3)  # each of the ten counts has probability 1/10
            -2.303
        """
        return evidence(self.posterior)

    def prior(self, name: str, *, seed: Any = None) -> Floats:
        """Draws from the prior, shaped like `fit[name]`.

        Args:
            name: A node, some of its elements, or an expression.
            seed: Fixes the random numbers; by default, it follows from the fit's.

        Examples:
            >>> fit.prior("tau").shape
            (4, 1000)
        """
        return Part.named(self.posterior.prior_draws(seed, [name]), name).values

    def predict(
        self, data: Any = None, *, names: Names = None, new: Names = None, prior: bool = False, seed: Any = None
    ) -> dict[str, NDArray[Any]]:
        """Draws from the posterior predictive distribution, as (chain, draw, ...) by name.

        A formula's ordinal response is given as its levels.

        Args:
            data: New data, which replace the fit's own name by name; with none, the observations are replicated. Groups
                that the fit did not have are drawn from their population. A node of a row or a group whose distribution
                reads changed data is drawn afresh.
            names: What to return; by default, the observed nodes. In an expression or a computed node, a response that
                `data` give stands for those values.
            new: Nodes of which every element is drawn from its population.
            prior: Whether to draw from the prior predictive distribution instead.
            seed: Fixes the random numbers; by default, it follows from the fit's.

        Examples:
            >>> mixed.predict({"x": [2, 4], "g": ["a", "another"]})["y"].shape
            (4, 1000, 2)
        """
        from fullcond.results.predictive.forecast import predict

        draws = self.posterior.prior_draws(seed) if prior else self.posterior.draws
        return predict(self.posterior.spec, draws, data, names, new, self.posterior.seed_for(seed, "predict"))

    def predict_summary(
        self,
        data: Any = None,
        *,
        new: Names = None,
        prior: bool = False,
        prob: float = 0.95,
        hdi: bool = False,
        seed: Any = None,
    ) -> pd.DataFrame:
        """The mean, sd and quantiles of each prediction. Its memory does not grow with rows times draws.

        For a formula's ordinal response, it has each level's share of the draws.

        Args:
            data: As for `predict`.
            new: As for `predict`.
            prior: As for `predict`.
            prob: The probability of the equal-tailed interval.
            hdi: Whether to add the highest-density interval.
            seed: Fixes the random numbers; by default, it follows from the fit's.

        Examples:
            >>> list(mixed.predict_summary({"x": [2], "g": ["a"]}))
            ['mean', 'sd', '2.5%', '25%', '50%', '75%', '97.5%']
        """
        import pandas as pd

        from fullcond.results.predictive.forecast import predict_summary

        prob = probability("prob", prob)
        draws = self.posterior.prior_draws(seed) if prior else self.posterior.draws
        names, columns = predict_summary(
            self.posterior.spec, draws, data, new, self.posterior.seed_for(seed, "predict"), prob, hdi
        )
        return pd.DataFrame(columns, names)

    def expected(self, data: Any = None, effects: str = "fitted", *, response: str | None = None) -> Floats:
        """Draws of the response's mean, as (chain, draw, row); for a category, of (chain, draw, row, category).

        A binomial's mean is a count. Truncation counts and censoring does not. A label that belongs to one row
        alone is averaged over.

        Args:
            data: New data, as for `predict`; by default, the fitted rows.
            effects: "fitted" uses each group's own effects, "zero" is a typical group, and "population" averages over
                new groups. The last two need no column of groups.
            response: The observed node, if the model has several.

        Examples:
            >>> mixed.expected({"x": [2, 4]}, effects="population").shape
            (4, 1000, 2)
        """
        return self._expectation(response, effects).values(data)

    def contrast(
        self,
        column: str,
        levels: Sequence[Any] | None = None,
        *,
        kind: str | None = None,
        pairwise: bool = False,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        data: Any = None,
        effects: str = "fitted",
        response: str | None = None,
    ) -> Contrast:
        """How the expected response, averaged over the rows, changes with one column: `.draws` and `.summary()`.

        Every row is set to each level in turn, and keeps its other columns. A binomial is compared per trial.

        Args:
            column: A predictor, by its name in the data.
            levels: The values to compare with the first of them; by default, all of a factor's.
            kind: "difference" or "ratio" of the averages; "mean", for the averages themselves; or "slope", which is the
                default for a numeric column.
            pairwise: Whether to compare every pair of levels.
            by: Columns within whose groups the rows are averaged.
            at: Values to which other columns are set, as in `{"age": [30, 60]}`; or, for a slope, this column.
            data: The rows to average over; by default, the fitted ones.
            effects: As for `expected`.
            response: As for `expected`.

        Examples:
            >>> mixed.contrast("x").draws.shape, list(mixed.contrast("g").summary().index)
            ((4, 1000, 1), ['b - a', 'c - a'])
        """
        from fullcond.results.predictive.contrasts import contrast

        return contrast(self._expectation(response, effects), column, levels, kind, pairwise, by, at, data)

    def r_squared(self, effects: str = "fitted", *, response: str | None = None) -> Floats:
        """Draws of Bayesian R-squared, as (chain, draw): var(expected) / (var(expected) + var(residuals)).

        Args:
            effects: As for `expected`. With "zero" or "population", what the groups explain does not count.
            response: As for `expected`.

        Examples:
            >>> bool(mixed.r_squared().mean() > mixed.r_squared("zero").mean())
            True
        """
        from fullcond.results.predictive.expected import r_squared

        return r_squared(self._expectation(response, effects))

    def _expectation(self, response: str | None, effects: str) -> Expectation:
        from fullcond.results.predictive.expected import Expectation

        posterior = self.posterior
        return Expectation(posterior.spec, posterior.draws, posterior.seed_for(None, "predict"), response, effects)

    def pooling(self, names: Names = None) -> pd.Series[float]:
        """Pooling factors, from 0 for none to 1 for complete.

        Args:
            names: Group effects, to have a factor each; by default, there is one for each batch of effects.

        Examples:
            >>> len(fit.pooling()), len(fit.pooling("theta"))
            (1, 8)
        """
        from fullcond.results.pooling import pooling_factors

        return pooling_factors(self.posterior.draws, names)

    @property
    def plot(self) -> Plots:
        """`fit.plot.trace()`, `.density()`, `.intervals()` and the rest."""
        from fullcond.results.plots import Plots

        return Plots(self.posterior)

    def report(self, path: FilePath) -> None:
        """Write one self-contained HTML page with the model, its diagram and derivations, the table and plots.

        Args:
            path: The file to write.

        Examples:
            >>> fit.report("schools.html")
        """
        from fullcond.results.report import write_report

        write_report(self.posterior, lambda: self.model.explain().markdown, path)

    @property
    def plan(self) -> Plan:
        """The plan that ran: where several raced in warm-up, the winner."""
        from fullcond.results.resume import plan_that_ran

        return plan_that_ran(self.posterior)

    @property
    def steps(self) -> pd.DataFrame:
        """For each step of the sweep: its method, its rate of acceptance, and its failures and divergences."""
        import pandas as pd

        steps = self.posterior.checkpoint.steps
        rows = [(s.method, s.accepted / s.proposals if s.proposals else 1.0, s.failures, s.divergences) for s in steps]
        return pd.DataFrame(rows, [s.nodes for s in steps], ["method", "acceptance", "failures", "divergences"])

    def extend(
        self,
        draws: int | None = None,
        *,
        cores: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Fit[_Model]:
        """A new fit with more draws, just as if the run had not stopped.

        Args:
            draws: How many to add to each chain; by default, enough to converge.
            cores: As for `Model.sample`.
            executor: As for `Model.sample`.
            progress: As for `Model.sample`.

        Examples:
            >>> fit.extend(500).draws
            1500
        """
        from fullcond.results.resume import extended

        draws = None if draws is None else count("draws", draws)
        if self.posterior.spec.graph.registry.extensions:
            self.model.plan("textbook")  # which refuses a pair of the user's that has been redefined wrongly
        with driving(cores, executor, progress) as driver:
            return Fit(self.model, extended(self.posterior, draws, driver))

    def save(self, path: FilePath, *, all_data: bool = False) -> None:
        """Write the model, data, draws and the chains' state to one file, which `fullcond.load` opens.

        Args:
            path: The file to write.
            all_data: Whether to keep data that the model does not read. Without them, the file is safer to share.

        Examples:
            >>> fit.save("schools.fit")
        """
        from fullcond.results.io import archive
        from fullcond.results.io.files import replacing

        with replacing(path) as stream:
            archive.write(stream, self.posterior, all_data)

    @staticmethod
    def _read(stream: IO[bytes], name: str, make_model: Callable[[ModelSpec], _Model]) -> Fit[_Model]:
        """Pickles call this by name, so the name is part of their format."""
        from fullcond.results.io import archive

        posterior = archive.read(stream, name)
        return Fit(make_model(posterior.spec), posterior)

    def __reduce__(self) -> tuple[object, ...]:
        from fullcond.results.io import archive

        archive.write(stream := io.BytesIO(), self.posterior)
        return Fit._read, (io.BytesIO(stream.getvalue()), "the pickled fit", type(self.model))

    def to_frame(self, names: Names = None) -> pd.DataFrame:
        """A column for each element, and a row for each (chain, draw), both counted from 1.

        Args:
            names: The nodes, elements or expressions; by default, all that were kept.

        Examples:
            >>> fit.to_frame(["mu", "tau"]).shape
            (4000, 2)
        """
        from fullcond.results.io.exports import to_frame

        return to_frame(self.posterior.parts(names))

    def to_csv(self, path: FilePath, names: Names = None) -> None:
        """Write `to_frame()`, with every digit.

        Args:
            path: The file to write.
            names: The nodes, elements or expressions; by default, all that were kept.

        Examples:
            >>> fit.to_csv("draws.csv", "theta")
        """
        from fullcond.results.io.exports import write_draws

        write_draws(self.posterior.parts(names), path)

    def to_coda(self, stem: FilePath = "CODA", names: Names = None) -> None:
        """Write STEMindex.txt, STEMchain1.txt and so on, as JAGS does, for R's `coda::read.coda`.

        Args:
            stem: The start of the files' paths.
            names: The nodes, elements or expressions; by default, all that were kept.

        Examples:
            >>> fit.to_coda("schools-")
        """
        from fullcond.results.io.exports import write_coda

        write_coda(self.posterior.parts(names), stem, self.warmup, self.thin)

    def to_arviz(
        self, names: Names = None, *, log_likelihood: bool | None = None, predictive: bool | None = None
    ) -> Any:
        """ArviZ's InferenceData, or from ArviZ 1.0 on a DataTree. Indices count from 1, or are the data's labels.

        Args:
            names: The nodes, elements or expressions; by default, all that were kept.
            log_likelihood: Whether to include it, a number for each draw and observation. By default it is left out,
                with a warning, only if it would take more than a gigabyte.
            predictive: The same, for the predictive draws.

        Examples:
            >>> fit.to_arviz().posterior["theta"].shape
            (4, 1000, 8)
        """
        from fullcond.results.io.arviz_export import to_arviz

        return to_arviz(self.posterior, names, log_likelihood, predictive)
