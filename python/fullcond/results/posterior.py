"""The draws of a run and what is known about them. `Fit` is its public face."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from fullcond.arguments import Names, seed_from
from fullcond.results.checkpoint import Checkpoint, Settings
from fullcond.results.diagnostics import Diagnostics, diagnose
from fullcond.results.findings import Finding
from fullcond.results.findings.chains import FATAL, chain_findings
from fullcond.results.findings.default_priors import default_prior_findings
from fullcond.results.findings.priors import prior_findings
from fullcond.results.labels import Labels
from fullcond.results.parts import Part, parts_of
from fullcond.results.predictive.prior import from_prior
from fullcond.run.draws import Draws
from fullcond.run.driver import Run
from fullcond.spec import ModelSpec


@dataclass(eq=False)
class Posterior:
    """A model's draws, how they were made, and where the chains stopped. All else is computed when it is needed."""

    spec: ModelSpec
    draws: Draws
    settings: Settings
    stop: Run | Checkpoint  # the chains themselves, or what a saved fit recorded of them
    known_diagnostics: Diagnostics | None = None

    @property
    def chains(self) -> int:
        return int(self.draws.values.shape[0])

    @property
    def length(self) -> int:
        """The number of draws of each chain."""
        return int(self.draws.values.shape[1])

    @property
    def shown(self) -> tuple[str, ...]:
        """The nodes that a formula or a Stan program reports, if they can be computed."""
        return self.spec.shown if self.draws.is_whole else ()

    def parts(self, names: Names) -> list[Part]:
        """What these names ask for; with no names, what the model reports or else all that was kept."""
        return parts_of(self.draws, (self.shown or None) if names is None else names)

    @property
    def diagnostics(self) -> Diagnostics:
        """R-hat and the effective sample sizes of all that was kept."""
        if self.known_diagnostics is None:
            self.known_diagnostics = diagnose(self.draws.values, self.draws.cores)
        return self.known_diagnostics

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.draws.graph, self.spec.regression)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.of(self.stop, self.draws, self.settings.thin) if isinstance(self.stop, Run) else self.stop

    @property
    def converged(self) -> bool:
        return not any(finding.kind in FATAL for finding in self._chain_findings)

    @property
    def findings(self) -> list[Finding]:
        """What is wrong with the chains, and then what is doubtful about the priors."""
        return self._chain_findings + self._prior_findings

    @cached_property
    def _chain_findings(self) -> list[Finding]:
        return list(chain_findings(self.draws, self.diagnostics, self.checkpoint, self.settings, self.spec))

    @cached_property
    def _prior_findings(self) -> list[Finding]:
        moved = default_prior_findings(self.draws, self.spec.regression, self.spec.shown)
        return [*prior_findings(self.draws, self.checkpoint.states[0]), *moved]

    def seed_for(self, seed: object, purpose: str) -> int:
        """A seed for simulating from the draws. By default it follows from the run's, so the result is repeatable."""
        return seed_from(f"{purpose} {self.settings.seed if seed is None else seed_from(seed)}")

    def prior_draws(self, seed: object, names: list[str] | None = None, most: int | None = None) -> Draws:
        """Draws from the prior: as many as there are from the posterior, or at `most` so many."""
        draws = self.draws if most is None else self.draws.at_most(most)
        return from_prior(draws, self.seed_for(seed, "prior"), self.spec.is_stan, names)
