"""`Model`: the front door. Each method checks its arguments and hands the work on.

What a method needs is imported when it is called, so that `import fullcond` and a first fit are quick.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any

from fullcond import sampling
from fullcond.arguments import one_of, seed_from
from fullcond.data import Data, read_data
from fullcond.distributions.normalisation import warn_unless_normalised
from fullcond.errors import FullcondError, within_nesting_limit
from fullcond.extension import HAS_RUST, require_rust
from fullcond.frontends import read_model
from fullcond.indexing import Floats
from fullcond.plan.custom import OwnUpdate
from fullcond.plan.plan import Plan
from fullcond.registry import Registry, is_built_in
from fullcond.results.fit import Fit
from fullcond.run.engines import DEFAULT_ENGINE, ENGINES
from fullcond.spec import ModelSpec
from fullcond.spec.from_document import separated
from fullcond.teach.teacher import Teacher

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd

    from fullcond.classical.estimates import Estimates
    from fullcond.conditionals.conjugacy import Conjugacy
    from fullcond.results.diagram import Diagram
    from fullcond.results.plots import PriorPlots
    from fullcond.teach.checking.verdict import Verdict
    from fullcond.teach.closed_form.result import ClosedForm
    from fullcond.teach.conditional import FullConditional
    from fullcond.teach.document import Derivation
    from fullcond.teach.explain.derivation import Constants
    from fullcond.teach.hastings.ratio import MetropolisRatio
    from fullcond.teach.leapfrog import Trajectory
    from fullcond.teach.stepping import Steps


class Model:
    """A model with its data. It does not change once it is made, and it can be pickled.

    Make one with `from_bugs`, `from_formula` or `from_stan`. The methods' examples use these two.

    Examples:
        >>> import fullcond as fc
        >>> code = "model { rate ~ dgamma(2, 1); for (i in 1:3) { y[i] ~ dpois(rate) } }"
        >>> model = fc.Model.from_bugs(code, {"y": [1, 4, 3]})
        >>> rows = {"y": [1, 3, 2, 6, 7, 9, 4, 4, 6], "x": [1, 2, 3] * 3, "g": list("aaabbbccc")}
        >>> mixed = fc.Model.from_formula("y ~ x + (1 | g)", rows)
    """

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self._teacher = Teacher(spec)

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self.spec,)

    @classmethod
    def from_bugs(cls, code: str | Path, data: Any = None, *, extensions: list[type] | None = None) -> Model:
        """Read a model that was written for JAGS, WinBUGS, OpenBUGS or NIMBLE.

        Args:
            code: Its text, or its file's `Path`.
            data: A mapping from names to numbers or arrays (None or NaN for missing), a DataFrame, a file's path, or a
                list of these. Indices count from 1.
            extensions: The distributions and pairs of your own that it may use; by default, all that are defined.

        Examples:
            >>> coin = fc.Model.from_bugs("model { p ~ dbeta(1, 1); heads ~ dbin(p, 10) }", {"heads": 7})
        """
        spec = ModelSpec.built(*separated(_text_of(code), data), Registry.of(extensions))
        for factor in spec.graph.factors:
            family = type(factor.distribution.untruncated)
            if not is_built_in(family):
                warn_unless_normalised(family)  # type: ignore[arg-type]
        return cls(spec)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        family: str = "gaussian",
        priors: Mapping[str, str] | None = None,
        *,
        link: str | None = None,
        covariance: str = "lkj",
    ) -> Model:
        """Write a regression from the notation of lme4 and brms. `model.code` is its BUGS text.

        Args:
            formula: Such as "y ~ x + (1 + x | group)".
            data: The columns, as a DataFrame, a mapping or a file's path.
            family: Such as "gaussian", "binomial", "poisson", "cumulative" or "weibull"; docs/formulas.md has them all.
            priors: BUGS text by parameter or class, in place of the defaults that `model.priors` lists.
            link: "probit" or "cloglog", in place of a family's logit.
            covariance: The prior for coefficients that vary together: "lkj", "inverse-wishart" or
                "scaled-inverse-wishart".

        Examples:
            >>> line = fc.Model.from_formula("y ~ x", rows, priors={"sigma": "dunif(0, 100)"})
        """
        from fullcond.spec.from_formula import formula_model

        return cls(formula_model(formula, data, family, link, priors, covariance))

    @classmethod
    def from_stan(cls, code: str | Path, data: Any = None) -> Model:
        """Read a Stan program. `model.code` is its translation into BUGS.

        Args:
            code: Its text, or its file's `Path`.
            data: As for `from_bugs`.

        Examples:
            >>> program = "data { real y; } parameters { real m; } model { m ~ normal(0, 5); y ~ normal(m, 1); }"
            >>> translated = fc.Model.from_stan(program, {"y": 1.2})
        """
        from fullcond.spec.from_stan import stan_model

        text, given = _text_of(code), read_data(data)
        return cls(stan_model(text, given).translated_from(given))

    @property
    def code(self) -> str:
        """The model as BUGS text."""
        return self.spec.code

    @property
    def data(self) -> Data:
        """The data as they were read: `.arrays` by name, the `.labels` of text columns, and `.notes`."""
        return self.spec.data

    @property
    def priors(self) -> Mapping[str, str]:
        """A formula's priors, as BUGS text by parameter."""
        return self.spec.priors

    def plan(self, kind: str = "auto") -> Plan:
        """How the model will be sampled, and why. Print it, or edit it with `replace`.

        Args:
            kind: "auto" is the fastest way found, and "textbook" is what a course teaches. "nuts" uses NUTS throughout,
                in non-centred form where that helps; "nuts-centred" takes the model as it is written. Without the Rust
                extension, "auto" is the textbook plan.

        Examples:
            >>> print(model.plan("textbook").steps[0])
            rate: draw from its gamma conditional
        """
        self._teacher.require_sound_pairs()
        return self.spec.planner.plan(kind)

    def sample(
        self,
        draws: int | None = None,
        *,
        warmup: int | None = None,
        chains: int = 4,
        thin: int = 1,
        seed: int | None = None,
        inits: Any = None,
        keep: Iterable[str] | None = None,
        plan: str | Plan = "auto",
        engine: str | None = None,
        cores: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Fit[Model]:
        """Draw from the posterior. One seed gives the same draws whatever `cores` or `executor` is.

        Args:
            draws: How many to keep from each chain. By default, sampling goes on until every node has R-hat below 1.01
                and 1,000 effective draws, or until a limit on work; the fit then says which nodes fall short.
            warmup: The sweeps of each chain that adapt and are discarded; by default 1,000, or 300 for a large model.
            chains: How many chains to run.
            thin: Keep one sweep in so many.
            seed: Fixes the random numbers; by default a fresh one, which is left in `fit.seed`.
            inits: Starting values: a mapping, a file's path, a function, or a list with one for each chain.
            keep: The nodes or elements to store. By default all unobserved random nodes are, and everything else is
                computed from them on demand.
            plan: A plan, or its kind, as for `Model.plan`.
            engine: "rust" if the extension is installed, and otherwise "numpy", which runs the textbook plan.
            cores: How many threads to use; by default, one for each core.
            executor: A `concurrent.futures.Executor` to run the chains on.
            progress: Whether to show a bar; by default, after a second on a terminal or in a notebook.

        Examples:
            >>> model.sample(500, chains=2, seed=1)["rate"].shape
            (2, 500)
        """
        engine = DEFAULT_ENGINE if engine is None else one_of("engine", engine, ENGINES)
        if engine == "rust":
            require_rust('`engine="rust"`', "Leave `engine` out to sample in numpy.")
        if not isinstance(plan, Plan):
            plan = self.plan("textbook" if engine == "numpy" and plan == "auto" else plan)
        if any(isinstance(step, OwnUpdate) for step in plan.steps):
            engine = "numpy"
        with within_nesting_limit():
            posterior = sampling.sample(
                self.spec,
                plan,
                engine,
                draws,
                warmup=warmup,
                chains=chains,
                thin=thin,
                seed=seed,
                inits=inits,
                keep=keep,
                cores=cores,
                executor=executor,
                progress=progress,
            )
        return Fit(self, posterior)

    def log_density(self, values: Mapping[str, Any]) -> float:
        """The log of the joint density of the data and the unknowns, with all its constants.

        Args:
            values: The unknowns by name. Nodes with no data below them may be left out, and are integrated out.

        Examples:
            >>> round(model.log_density({"rate": 1}), 2)
            -8.97
        """
        return self.spec.log_density(values)

    def simulate(self, seed: int | None = None) -> dict[str, Floats]:
        """Every node, the observed ones too, drawn from the model: parameters from their priors, then new data.

        Args:
            seed: Fixes the random numbers; by default, a fresh one.

        Examples:
            >>> model.simulate(seed=1)["y"].shape
            (3,)
        """
        return self.spec.simulated(seed_from(seed))

    @property
    def plot(self) -> PriorPlots:
        """What the priors say about the data, before any fit: `model.plot.predictive()`, `.conditional_effects()`."""
        from fullcond.results.plots import PriorPlots

        return PriorPlots(self.spec)

    def graph(self, kind: str = "dag", *, blanket: str | None = None) -> Diagram:
        """The model as a picture, which a notebook shows and `.save("model.svg")` writes (or .png, .pdf, .dot).

        Args:
            kind: "dag" is the directed graph with its plates; "specification" adds each distribution or formula.
            blanket: A node whose Markov blanket is highlighted: all that its full conditional depends on.

        Examples:
            >>> model.graph(blanket="rate").save("model.svg")
        """
        from fullcond.results.diagram import diagram

        return diagram(self.spec.graph, kind, blanket)

    def explain(
        self,
        node: str | Sequence[str] | None = None,
        *,
        constants: Constants = "written",
        integrate: str | Sequence[str] = (),
        symbols: Mapping[str, str] | None = None,
    ) -> Derivation:
        """The derivation of a node's full conditional or, with no node, the whole Gibbs sampler as one handout.

        Args:
            node: Such as "rate", "rate[3]" or "rate[i]"; or a list of nodes, for their joint conditional.
            constants: "written" leaves them as they are. With "symbols" the numbers in the node's prior become letters,
                and with "numbers" every named constant becomes its value.
            integrate: Nodes to integrate out, for a collapsed conditional.
            symbols: Your own symbols for some names, such as `{"tau.c": "omega", "s2": "sigma_0^2"}`.

        Examples:
            >>> print(model.explain("rate"))
            The full conditional of rate ... Gamma(shape = 2 + sum_i y[i], rate = 4) ...
        """
        from fullcond.teach.explain.handout import explain_node, handout
        from fullcond.teach.explain.symbols import with_symbols
        from fullcond.teach.integrating.derivation import explain_collapsed

        if integrate or not isinstance(node, str | None):
            derivation = explain_collapsed(self._teacher.trial_models, node, integrate, constants)
        elif node is None:
            derivation = handout(self._teacher.trial_models, self.plan().steps if HAS_RUST else (), constants)
        else:
            derivation = explain_node(self._teacher.trial_models, node, constants)
        return derivation if symbols is None else with_symbols(derivation, symbols)

    def check(
        self,
        node: str | Sequence[str],
        answer: str | Callable[..., Any] | EllipsisType | None = None,
        general: bool = False,
        *,
        log_kernel: str | Callable[..., Any] | EllipsisType | None = None,
        draw: Callable[..., Any] | EllipsisType | None = None,
        integrate: str | Sequence[str] = (),
        notation: str | Mapping[str, str] | None = None,
    ) -> Verdict:
        """Mark a full conditional that was derived by hand, and say what is wrong with it.

        Give one of `answer`, `log_kernel` and `draw`. A state maps names to values, data included. An answer that is
        `...`, or has such a blank in it, is an exercise that has not been done yet.

        Args:
            node: Such as "rate" or "rate[i]"; or a list of nodes, for their joint conditional.
            answer: A distribution in BUGS, LaTeX, plain mathematics or R, or a function of the state that returns a
                scipy distribution.
            general: Whether a formula must also hold for other data.
            log_kernel: The log density up to a constant, as BUGS text or a function of (x, state).
            draw: A function of (state, rng) that returns a draw.
            integrate: Nodes that the answer has integrated out.
            notation: What books disagree on, such as "hoff" or {"normal": "variance"}. What it leaves open is asked.

        Examples:
            >>> model.check("rate", "dgamma(2 + sum(y), 1 + 3)").ok
            True
        """
        from fullcond.teach.checking.collapsed import check_request, request_for
        from fullcond.teach.checking.verdict import Verdict, has_blanks, judged, question_of
        from fullcond.teach.selection import unknown_behind

        if request := request_for(self._teacher.derivations.graph, node, answer, integrate):
            verdict = check_request(self._teacher.trial_models, request, answer, log_kernel, draw, general, notation)
            return replace(verdict, explain=partial(self.explain, request.asked, integrate=integrate))
        assert isinstance(node, str)
        if any(map(has_blanks, (answer, log_kernel, draw))):
            verdict = Verdict(False, f"Not answered yet: put your answer for {node} in place of the `...`.")
        else:
            models = self._teacher.trial_models
            verdict = judged(models, question_of(models, node, answer, log_kernel, draw, notation), node, general)
        return replace(verdict, explain=partial(self.explain, unknown_behind(self._teacher.derivations.graph, node)))

    def check_derivation(
        self, node: str, steps: str, general: bool = False, *, notation: str | Mapping[str, str] | None = None
    ) -> Verdict:
        """Check a derivation line by line. The verdict's `line` is the first that does not follow, if any.

        Args:
            node: Such as "rate" or "rate[i]".
            steps: A chain of proportionalities, as text with a step on each line or as LaTeX.
            general: Whether each step must also hold for other data.
            notation: As for `check`.

        Examples:
            >>> model.check_derivation("rate", "p(y | rate) p(rate) \\n rate^sum(y) exp(-3 rate)").line
            2
        """
        from fullcond.teach.checking.chain import checked_derivation
        from fullcond.teach.selection import unknown_behind

        verdict = checked_derivation(self._teacher.trial_models, node, steps, general, notation)
        return replace(verdict, explain=partial(self.explain, unknown_behind(self._teacher.derivations.graph, node)))

    def closed_form(self) -> ClosedForm:
        """The posterior, marginal likelihood and predictive distribution of a conjugate model, with their derivation.

        Examples:
            >>> float(model.closed_form().posterior("rate").mean())
            2.5
        """
        from fullcond.teach.closed_form.result import ClosedForm

        self._teacher.require_sound_pairs()
        return ClosedForm(self._teacher.trial_models)

    def metropolis(self, node: str, proposal: str = "random walk") -> MetropolisRatio:
        """The Metropolis-Hastings ratio for a proposal, with its derivation. Its `check` marks one derived by hand.

        Args:
            node: Such as "rate" or "rate[i]".
            proposal: "random walk", or "log" or "logit" for one on that scale; or a distribution in BUGS, in which the
                node stands for its current value, such as "dgamma(10, 10 / rate)" or "log(rate) ~ dnorm(0, 1)".

        Examples:
            >>> print(model.metropolis("rate", "log"))
            The Metropolis-Hastings ratio for rate ... r = (rate.new / rate)^(2 + sum_i y[i]) ...
        """
        from fullcond.teach.hastings.ratio import MetropolisRatio

        return MetropolisRatio(self._teacher.trial_models, node, proposal)

    def check_pair(self, node: str | type[Conjugacy]) -> Verdict:
        """Test conjugate pairs against the log joint.

        Args:
            node: A node's name, to test whichever pairs the model uses for it; or a pair's class, to test that at every
                node that it applies to.

        Examples:
            >>> model.check_pair("rate").ok
            True
        """
        from fullcond.teach.checking.pairs import judged_class, judged_node

        if isinstance(node, str):
            return judged_node(self._teacher.trial_models, node)
        return judged_class(self.code, self._teacher.derivations, node)

    def script(self) -> str:
        """The textbook sampler as a commented numpy script that stands alone, data included.

        Examples:
            >>> with open("sampler.py", "w", encoding="utf-8") as file:
            ...     print(model.script(), file=file)
        """
        from fullcond.teach.script.program import script_of

        self._teacher.require_sound_pairs()
        return script_of(
            self._teacher.derivations, self.code, lambda: self.sample(10, chains=1, seed=1, progress=False).posterior
        )

    def steps(
        self,
        seed: int | None = None,
        *,
        inits: Any = None,
        metropolis: Iterable[str] = (),
        scale: float | None = None,
        plan: Plan | None = None,
    ) -> Steps:
        """The textbook sampler, one node at a time, in numpy alone. A notebook shows it as a page to play with.

        Args:
            seed: Fixes the random numbers; by default, a fresh one.
            inits: Starting values by name. Those that are left out are found.
            metropolis: Nodes that take Metropolis steps even if they could be drawn directly.
            scale: The sd of the proposals, on the unconstrained scale; by default it adapts.
            plan: The textbook plan with some steps replaced, by slice steps or your own updates.

        Examples:
            >>> next(model.steps(seed=1)).node
            'rate'
        """
        from fullcond.teach.stepping import Steps

        self._teacher.require_sound_pairs()
        return Steps(self._teacher, seed, inits, metropolis, scale, plan)

    def leapfrog(
        self, step_size: float = 0.1, steps: int = 20, *, seed: int | None = None, inits: Any = None
    ) -> Trajectory:
        """One Hamiltonian trajectory through all the unknowns, with unit masses and a random momentum.

        Args:
            step_size: The length of each leapfrog step.
            steps: How many to take. A trajectory that diverges stops early.
            seed: Fixes the random numbers; by default, a fresh one.
            inits: Starting values by name. Those that are left out are found.

        Examples:
            >>> model.leapfrog(0.1, 20, seed=1).divergent
            False
        """
        from fullcond.teach.leapfrog import trajectory

        return trajectory(self._teacher.derivations, step_size, steps, seed, inits)

    def conditional(self, node: str, at: Any) -> FullConditional:
        """A node's full conditional at one state, with its parameters, its density and its draws.

        Args:
            node: Such as "rate" or "rate[3]".
            at: A mapping with the values of the unknowns that it depends on.

        Examples:
            >>> model.conditional("rate", at={}).params
            {'shape': 10.0, 'rate': 4.0}
        """
        from fullcond.teach.conditional import conditional_at

        self._teacher.require_sound_pairs()
        return conditional_at(self._teacher.derivations, node, at)

    @property
    def design(self) -> pd.DataFrame:
        """R's `model.matrix`: the columns of the fixed effects, for the rows that are used, counted from 0."""
        import pandas as pd

        design = self.spec.formula_design("design")
        matrix = design.matrix(self.data)
        rows = pd.RangeIndex(len(matrix) + len(design.left_out)).delete(design.left_out)
        return pd.DataFrame(matrix, rows, design.names)

    def mle(self, reml: bool = True) -> Estimates:
        """The classical fit, which ignores the priors: what `lm`, `glm`, `lmer` or `glmer` gives for a formula.

        In a BUGS or Stan model the parameters are the nodes with no unknown parents, and the likelihood is maximised
        with the other unknown nodes integrated out.

        Args:
            reml: Whether a linear mixed model is fitted by REML, rather than by maximum likelihood.

        Examples:
            >>> model.mle().coef.round(2).to_dict()
            {'rate': 2.67}
        """
        from fullcond.spec.mle import classical_fit

        return classical_fit(self.spec, reml)

    def pooling(self, group: str | None = None) -> pd.DataFrame:
        """Each group's coefficients under complete pooling, no pooling, the two-step estimate and partial pooling.

        Args:
            group: The formula's grouping factor, if it has several.

        Examples:
            >>> len(mixed.pooling("g"))
            3
        """
        from fullcond.classical.pooling import pooling_table

        return pooling_table(self.spec.formula_design("pooling()"), self.data, group)


def _text_of(code: object) -> str:
    if not isinstance(code, str | Path):
        raise FullcondError(f"A model is given as its text or as the Path of its file, not as {type(code).__name__}.")
    return read_model(code) if isinstance(code, Path) else code
